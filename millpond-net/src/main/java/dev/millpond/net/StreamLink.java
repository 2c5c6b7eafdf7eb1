package dev.millpond.net;

import dev.millpond.pool.WatchedSocket;
import dev.millpond.pool.WatchedSocket.Probe;
import io.netty.buffer.ByteBuf;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.System.Logger.Level;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.UnixDomainSocketAddress;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.jspecify.annotations.Nullable;

/** A TCP or Unix connection, with or without TLS. */
final class StreamLink implements Link {
    private static final int SMALLEST_READ = 8 << 10;
    private static final int LARGEST_KEPT_BUFFER = 256 << 10;
    private static final int GOODBYE_MILLIS = 100;

    private final WatchedSocket wire;
    private final @Nullable DeadlineSocket underTls;
    private final @Nullable SSLSocket tls;
    private final InputStream input;
    private final OutputStream output;
    private final FrameFormat.Decoder decoder;
    private final long timeoutNanos;
    private final long closeWaitNanos;
    private ByteBuf arrived = Buffers.onHeap(SMALLEST_READ);

    /** Set by the first close, so that a second cannot reset a socket that lingers. */
    private final AtomicBoolean closing = new AtomicBoolean();

    // A call sets its flag and then looks at closing, so it either stays off the socket or is seen by the close.
    private volatile boolean beingRead;
    private volatile boolean beingWritten;

    private StreamLink(WatchedSocket wire, ClientSettings settings, long connectDeadline) throws IOException {
        this.wire = wire;
        if (settings.tls() instanceof SSLContext context) {
            underTls = new DeadlineSocket(wire, connectDeadline);
            tls = shakeHands(context, underTls, settings.serverName());
        } else {
            underTls = null;
            tls = null;
        }
        input = (tls == null ? wire : tls).getInputStream();
        output = (tls == null ? wire : tls).getOutputStream();
        decoder = settings.framing().newDecoder();
        timeoutNanos = settings.timeoutNanos();
        closeWaitNanos = settings.closeWait().toNanos();
        wire.setWriteTimeout(Link.millis(timeoutNanos));
    }

    static StreamLink open(ClientSettings settings) throws IOException {
        SocketAddress address = settings.endpoint().resolve();
        WatchedSocket wire = address instanceof UnixDomainSocketAddress unix
                ? WatchedSocket.unix(unix.getPath())
                : new WatchedSocket();
        try {
            long deadline = System.nanoTime() + settings.connectTimeoutNanos();
            wire.setTcpNoDelay(true);
            wire.setKeepAlive(true);
            wire.connect(address, Link.millis(settings.connectTimeoutNanos()));
            wire.setSoTimeout(Link.millis(deadline - System.nanoTime())); // For the handshake's first write.
            return new StreamLink(wire, settings, deadline);
        } catch (IOException | RuntimeException e) {
            wire.close();
            throw e;
        }
    }

    private static SSLSocket shakeHands(SSLContext context, Socket wire, String serverName) throws IOException {
        var tls = (SSLSocket) context.getSocketFactory().createSocket(wire, serverName, wire.getPort(), true);
        SSLParameters parameters = tls.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS"); // Without it, any trusted certificate would pass.
        tls.setSSLParameters(parameters);
        tls.startHandshake();
        return tls;
    }

    @Override
    public void write(byte[] bytes) throws IOException {
        beingWritten = true;
        try {
            requireOpen();
            output.write(bytes);
        } finally {
            beingWritten = false;
        }
    }

    private void requireOpen() throws SocketException {
        if (closing.get()) {
            throw new SocketException("Socket closed");
        }
    }

    @Override
    public byte[] read(long timeoutNanos) throws IOException {
        byte[] message = arrived.isReadable() ? decoder.next(arrived) : null;
        long deadline = message == null ? System.nanoTime() + timeoutNanos : 0;
        while (message == null) {
            fill(deadline);
            message = decoder.next(arrived);
            if (message == null && deadline - System.nanoTime() <= 0) {
                throw new SocketTimeoutException();
            }
        }
        if (!arrived.isReadable() && arrived.capacity() > LARGEST_KEPT_BUFFER) {
            arrived = Buffers.onHeap(SMALLEST_READ);
        }
        return message;
    }

    private void fill(long deadline) throws IOException {
        beingRead = true;
        try {
            requireOpen();
            if (underTls == null) {
                wire.setSoTimeout(Link.millis(deadline - System.nanoTime()));
            } else {
                underTls.waitNoLaterThan(deadline);
            }
            Buffers.readyFor(arrived.discardSomeReadBytes(), SMALLEST_READ).ensureWritable(SMALLEST_READ);
            if (arrived.writeBytes(input, arrived.writableBytes()) < 0) {
                throw new EOFException("The server closed the connection"
                        + (arrived.isReadable() ? " " + arrived.readableBytes() + " bytes into a message" : ""));
            }
        } finally {
            beingRead = false;
        }
    }

    @Override
    public boolean isQuiet() {
        try {
            if (arrived.isReadable() || (tls != null && input.available() > 0)) {
                return false;
            }
            Probe probe = wire.probe();
            if (tls == null || probe != Probe.DATA) {
                return probe == Probe.QUIET;
            }
            fill(System.nanoTime()); // The bytes may be TLS's own, such as a session ticket.
            return false;
        } catch (IOException e) {
            return e instanceof SocketTimeoutException;
        }
    }

    @Override
    public void shutdownOutput() throws IOException {
        beingWritten = true;
        try {
            requireOpen();
            (tls == null ? wire : tls).shutdownOutput();
        } finally {
            beingWritten = false;
        }
    }

    @Override
    public @Nullable Thread closeAfterDelivery(Ledger ledger) {
        if (closing.getAndSet(true)) {
            return null;
        }
        boolean midWrite = beingWritten;
        // A little has reached the server's kernel already, so it is not worth anyone's wait.
        long written = ledger.bytesOfLastExchange();
        boolean little = written <= Farewell.LITTLE;
        // With input unread, the replies may have been no replies. The probe also takes in a TLS session ticket.
        boolean answered = wire.probe() != Probe.DATA && ledger.isAnswered();
        if (wire.isClosed() || written == 0 || answered || (little && beingRead)) {
            closeNow(!midWrite);
            return null;
        }
        Thread linger = null;
        try {
            wire.setWriteTimeout(GOODBYE_MILLIS);
            // Ending the socket's output fails a write in progress. TLS's goodbye would queue behind that write.
            (tls == null || midWrite ? wire : tls).shutdownOutput();
            linger = new Linger(wire, () -> beingRead, () -> beingWritten)
                    .start(closeWaitNanos, little ? closeWaitNanos : timeoutNanos);
        } catch (IOException e) {
            Client.LOG.log(Level.DEBUG, () -> "Ending the output of " + wire + " failed", e);
        } finally {
            if (linger == null) {
                closeNow(false);
            }
        }
        return little ? null : linger;
    }

    @Override
    public void close() {
        if (!closing.getAndSet(true)) {
            closeNow(false);
        }
    }

    private void closeNow(boolean politely) {
        try (wire) {
            if (politely && tls != null && !wire.isClosed()) {
                wire.setWriteTimeout(GOODBYE_MILLIS);
                tls.shutdownOutput();
            }
            // Closing with input unread, if only a TLS session ticket, resets the connection and drops unsent output.
            var _ = wire.probe();
        } catch (IOException e) {
            Client.LOG.log(Level.DEBUG, () -> "Closing " + wire + " failed", e);
        }
    }
}
