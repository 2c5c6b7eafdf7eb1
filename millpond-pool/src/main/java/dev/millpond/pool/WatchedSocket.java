package dev.millpond.pool;

import dev.millpond.pool.internal.socket.ChannelStreams;
import dev.millpond.pool.internal.socket.Socks;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A TCP or Unix socket for pooled connections. It differs from {@link Socket} in two ways. {@link #probe()} tells,
 * with no round trip, whether the peer has gone. And an interrupt, of a virtual or a platform thread, ends a read or
 * write with {@link InterruptedIOException} and leaves the socket open and the flag set. The read timeout also
 * bounds a write that makes no progress, until {@link #setWriteTimeout} is called. TLS can be layered on top.
 * TCP keep-alive starts on, and the JVM's SOCKS settings hold as they do for any socket.
 *
 * {@snippet :
 * var socket = new WatchedSocket();
 * socket.connect(new InetSocketAddress("localhost", 6379), 2_000);
 * if (socket.probe() == WatchedSocket.Probe.QUIET) {
 *     socket.getOutputStream().write(request);
 * }
 * }
 */
public final class WatchedSocket extends Socket {
    /** What {@link #probe()} found. */
    public enum Probe {
        /** Nothing has arrived. The peer is there, unless the network lost it without a word. */
        QUIET,
        /** Bytes have arrived, and are kept for the next read. */
        DATA,
        /** Either side has closed the connection. Bytes that came before that can still be read. */
        CLOSED
    }

    /** Asks the peer to give up the current request, typically over another connection. */
    @FunctionalInterface
    public interface Canceller {
        /**
         * Called on the interrupted thread, with its flag clear, and again at growing intervals while the peer stays
         * silent. Returns whether to keep waiting.
         *
         * @param attempt 0 for the first call of an interrupted wait
         */
        boolean cancel(int attempt);
    }

    /** In seconds, seconds and probes. The system's own settings take two hours to find a silent peer. */
    private static final Map<String, Integer> KEEP_ALIVE =
            Map.of("TCP_KEEPIDLE", 60, "TCP_KEEPINTERVAL", 10, "TCP_KEEPCOUNT", 6);

    private final @Nullable UnixDomainSocketAddress unixAddress;
    private final ChannelStreams streams;
    private volatile boolean connected;
    /** Not the channel's peer, if that is a proxy. */
    private volatile @Nullable InetSocketAddress remote;

    /** An unconnected TCP socket. */
    @SuppressWarnings("unchecked") // Found by name, so as not to need the jdk.net module.
    public WatchedSocket() throws IOException {
        this(SocketChannel.open(), null);
        setKeepAlive(true);
        for (SocketOption<?> option : supportedOptions()) {
            if (KEEP_ALIVE.get(option.name()) instanceof Integer value) {
                streams.setOption((SocketOption<Integer>) option, value);
            }
        }
    }

    private WatchedSocket(SocketChannel channel, @Nullable UnixDomainSocketAddress unixAddress) throws IOException {
        super((SocketImpl) null);
        this.unixAddress = unixAddress;
        this.streams = new ChannelStreams(channel);
    }

    /** An unconnected Unix socket. Its {@code connect} goes to {@code path}, whatever address it is given. */
    public static WatchedSocket unix(Path path) throws IOException {
        return new WatchedSocket(SocketChannel.open(StandardProtocolFamily.UNIX), UnixDomainSocketAddress.of(path));
    }

    /** Looks, without blocking, at what has arrived.  */
    public Probe probe() {
        return streams.probe();
    }

    /**
     * Makes an interrupt cancel the request instead of abandoning it: the read or write goes on until the peer answers
     * or the canceller gives up, and the interrupt flag is set again when it returns.
     */
    public void onInterrupt(Canceller canceller) {
        streams.setCanceller(canceller);
    }

    /** Runs {@code observer} on the writing thread before each write, until it is replaced. Null is for none. */
    public void onWrite(@Nullable Runnable observer) {
        streams.setWriteObserver(observer);
    }

    /** How many bytes have arrived so far. It is exact only on the thread that reads. */
    public long bytesReceived() {
        return streams.bytesReceived();
    }

    /**
     * For a peer that sends a long reply in many small pieces: lets them gather, for up to half a millisecond at a time,
     * instead of waking the reader for each.
     */
    public void gatherReplies() {
        streams.gatherReplies();
    }

    @Override
    public void connect(SocketAddress address) throws IOException {
        connect(address, 0);
    }

    @Override
    public void connect(SocketAddress address, int timeoutMillis) throws IOException {
        try {
            if (unixAddress == null && address instanceof InetSocketAddress host) {
                Socks.connect(streams, host, timeoutMillis);
                remote = host;
            } else {
                streams.connect(unixAddress == null ? address : unixAddress, timeoutMillis);
            }
            connected = true;
        } catch (IOException | RuntimeException | Error e) {
            close();
            if (unixAddress != null && e instanceof SocketException) {
                // Drivers name the host in their URL, which is not where this went.
                var named = new ConnectException(
                        "Cannot connect to the Unix socket " + unixAddress + ": " + e.getMessage());
                named.initCause(e);
                throw named;
            }
            throw e;
        }
    }

    @Override
    public void bind(@Nullable SocketAddress local) throws IOException {
        if (unixAddress == null) {
            streams.channel().bind(local);
        }
    }

    @Override
    public InputStream getInputStream() {
        return streams.input();
    }

    @Override
    public OutputStream getOutputStream() {
        return streams.output();
    }

    @Override
    public void setSoTimeout(int millis) {
        if (millis < 0) {
            throw new IllegalArgumentException("The read timeout is " + millis + ", but must be zero or more.");
        }
        streams.setReadTimeout(millis);
    }

    @Override
    public int getSoTimeout() {
        return streams.readTimeout();
    }

    /**
     * Sets how long a write may make no progress, where zero means for ever. From then on {@link #setSoTimeout} affects
     * only reads.
     */
    public void setWriteTimeout(int millis) {
        if (millis < 0) {
            throw new IllegalArgumentException("The write timeout is " + millis + ", but must be zero or more.");
        }
        streams.setWriteTimeout(millis);
    }

    @Override
    public void shutdownInput() throws IOException {
        streams.channel().shutdownInput();
    }

    @Override
    public void shutdownOutput() throws IOException {
        streams.channel().shutdownOutput();
    }

    @Override
    public void close() throws IOException {
        streams.close();
    }

    @Override
    public boolean isClosed() {
        return !streams.channel().isOpen();
    }

    @Override
    public boolean isConnected() {
        return connected;
    }

    // Addresses and options. A Unix socket poses as loopback, and ignores the options of TCP.

    @Override
    public boolean isBound() {
        return unixAddress == null ? streams.channel().socket().isBound() : isConnected();
    }

    @Override
    public boolean isInputShutdown() {
        return unixAddress == null && streams.channel().socket().isInputShutdown();
    }

    @Override
    public boolean isOutputShutdown() {
        return unixAddress == null && streams.channel().socket().isOutputShutdown();
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        InetSocketAddress peer = remote;
        return unixAddress != null ? InetAddress.getLoopbackAddress() : peer == null ? null : peer.getAddress();
    }

    @Override
    public InetAddress getLocalAddress() {
        return unixAddress == null ? streams.channel().socket().getLocalAddress() : InetAddress.getLoopbackAddress();
    }

    @Override
    public int getPort() {
        return remote instanceof InetSocketAddress peer ? peer.getPort() : 0;
    }

    @Override
    public int getLocalPort() {
        return unixAddress == null ? streams.channel().socket().getLocalPort() : 0;
    }

    @Override
    public <V> Socket setOption(SocketOption<V> option, V value) throws IOException {
        streams.setOption(option, value);
        return this;
    }

    @Override
    public <V> V getOption(SocketOption<V> option) throws IOException {
        return streams.channel().getOption(option);
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return streams.channel().supportedOptions();
    }

    @Override
    public void setTcpNoDelay(boolean on) throws SocketException {
        set(StandardSocketOptions.TCP_NODELAY, on);
    }

    @Override
    public boolean getTcpNoDelay() throws SocketException {
        return get(StandardSocketOptions.TCP_NODELAY, true);
    }

    @Override
    public void setKeepAlive(boolean on) throws SocketException {
        set(StandardSocketOptions.SO_KEEPALIVE, on);
    }

    @Override
    public boolean getKeepAlive() throws SocketException {
        return get(StandardSocketOptions.SO_KEEPALIVE, false);
    }

    @Override
    public void setReuseAddress(boolean on) throws SocketException {
        set(StandardSocketOptions.SO_REUSEADDR, on);
    }

    @Override
    public boolean getReuseAddress() throws SocketException {
        return get(StandardSocketOptions.SO_REUSEADDR, false);
    }

    @Override
    public void setSoLinger(boolean on, int seconds) throws SocketException {
        set(StandardSocketOptions.SO_LINGER, on ? seconds : -1);
    }

    @Override
    public int getSoLinger() throws SocketException {
        return get(StandardSocketOptions.SO_LINGER, -1);
    }

    @Override
    public void setSendBufferSize(int bytes) throws SocketException {
        set(StandardSocketOptions.SO_SNDBUF, bytes);
    }

    @Override
    public int getSendBufferSize() throws SocketException {
        return get(StandardSocketOptions.SO_SNDBUF, 0);
    }

    @Override
    public void setReceiveBufferSize(int bytes) throws SocketException {
        set(StandardSocketOptions.SO_RCVBUF, bytes);
    }

    @Override
    public int getReceiveBufferSize() throws SocketException {
        return get(StandardSocketOptions.SO_RCVBUF, 0);
    }

    @Override
    public void setTrafficClass(int trafficClass) throws SocketException {
        set(StandardSocketOptions.IP_TOS, trafficClass);
    }

    @Override
    public int getTrafficClass() throws SocketException {
        return get(StandardSocketOptions.IP_TOS, 0);
    }

    @Override
    public String toString() {
        return "WatchedSocket[" + (unixAddress == null ? getRemoteSocketAddress() : unixAddress) + "]";
    }

    private <V> void set(SocketOption<V> option, V value) throws SocketException {
        try {
            if (supportedOptions().contains(option)) {
                streams.setOption(option, value);
            }
        } catch (IOException e) {
            throw new SocketException("Cannot set " + option, e);
        }
    }

    private <V> V get(SocketOption<V> option, V ifUnsupported) throws SocketException {
        try {
            return supportedOptions().contains(option) ? streams.channel().getOption(option) : ifUnsupported;
        } catch (IOException e) {
            throw new SocketException("Cannot read " + option, e);
        }
    }
}
