package dev.millpond.net;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** The sender of one datagram, in the shape of a connection. */
record DatagramSource(DatagramChannel channel, long id, InetSocketAddress remoteAddress, Engine engine)
        implements ServerConnection {
    /** The most that UDP carries over IPv4. */
    static final int LARGEST = 65_507;

    /** Writes to the socket itself, which never blocks. Netty would add a queue, and skip empty datagrams. */
    @Override
    public boolean send(byte[] bytes) {
        Checks.between("A datagram's length", bytes.length, 0, LARGEST);
        try {
            if (channel.send(ByteBuffer.wrap(bytes), remoteAddress) == bytes.length) {
                engine.counters.bytesSent.add(bytes.length);
                return true;
            }
        } catch (IOException e) {
            Server.LOG.log(Level.DEBUG, () -> "Replying to " + this + " failed", e);
        }
        engine.counters.droppedDatagrams.increment();
        return false;
    }

    @Override
    public boolean sendFrame(byte[] message) {
        return send(message);
    }

    @Override
    public boolean trySend(byte[] bytes) {
        return send(bytes);
    }

    @Override
    public boolean trySendFrame(byte[] message) {
        return send(message);
    }

    @Override
    public Server server() {
        return engine.server;
    }

    @Override
    public Optional<CloseReason> closeReason() {
        return isOpen() ? Optional.empty() : Optional.of(CloseReason.SERVER_CLOSED);
    }

    @Override
    public void bind(String uid) {
        throw noSession();
    }

    @Override
    public Optional<String> uidText() {
        return Optional.empty();
    }

    @Override
    public void bind(long uid) {
        throw noSession();
    }

    @Override
    public OptionalLong uid() {
        return OptionalLong.empty();
    }

    @Override
    public void attach(@Nullable Object attachment) {
        throw noSession();
    }

    @Override
    public @Nullable Object attachment() {
        return null;
    }

    private static UnsupportedOperationException noSession() {
        return new UnsupportedOperationException(
                "UDP has no connection that outlives a datagram; keep such state in a map by remoteAddress()");
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    @Override
    public void close(CloseReason reason) {
        // The socket is shared by all sources.
    }

    @Override
    public void abort() {
        close();
    }

    @Override
    public String toString() {
        return "datagram " + id + " from " + remoteAddress;
    }
}
