package dev.millpond.net;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketTimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * The socket under TLS, whose reads share a deadline. A handshake, or one read of an {@code SSLSocket}, reads this many
 * times, so a plain socket timeout would start again with every piece. The rest forwards what TLS asks of a socket.
 */
final class DeadlineSocket extends Socket {
    private final WatchedSocket wire;

    /** The reader's own. */
    private long deadline;

    DeadlineSocket(WatchedSocket wire, long deadline) throws SocketException {
        super((SocketImpl) null);
        this.wire = wire;
        this.deadline = deadline;
    }

    /** After this {@link System#nanoTime}, reads take only what has already arrived. */
    void waitNoLaterThan(long nanoTime) {
        deadline = nanoTime;
    }

    @Override
    public InputStream getInputStream() {
        InputStream input = wire.getInputStream();
        return new InputStream() {
            @Override
            public int read() throws IOException {
                limitWait();
                return input.read();
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                limitWait();
                return input.read(bytes, offset, length);
            }

            @Override
            public int available() throws IOException {
                return input.available();
            }

            private void limitWait() throws IOException {
                long left = deadline - System.nanoTime();
                if (left <= 0 && input.available() == 0) {
                    throw new SocketTimeoutException(); // TLS keeps the part of the record that it has.
                }
                wire.setSoTimeout(Link.millis(left));
            }
        };
    }

    @Override
    public OutputStream getOutputStream() {
        return wire.getOutputStream();
    }

    @Override
    public void setSoTimeout(int millis) {
        wire.setSoTimeout(millis);
    }

    @Override
    public int getSoTimeout() {
        return wire.getSoTimeout();
    }

    @Override
    public int getSoLinger() throws SocketException {
        return wire.getSoLinger();
    }

    @Override
    public void shutdownInput() throws IOException {
        wire.shutdownInput();
    }

    @Override
    public void shutdownOutput() throws IOException {
        wire.shutdownOutput();
    }

    @Override
    public void close() throws IOException {
        wire.close();
    }

    @Override
    public boolean isConnected() {
        return wire.isConnected();
    }

    @Override
    public boolean isBound() {
        return wire.isBound();
    }

    @Override
    public boolean isClosed() {
        return wire.isClosed();
    }

    @Override
    public boolean isInputShutdown() {
        return wire.isInputShutdown();
    }

    @Override
    public boolean isOutputShutdown() {
        return wire.isOutputShutdown();
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        return wire.getInetAddress();
    }

    @Override
    public InetAddress getLocalAddress() {
        return wire.getLocalAddress();
    }

    @Override
    public int getPort() {
        return wire.getPort();
    }

    @Override
    public int getLocalPort() {
        return wire.getLocalPort();
    }

    @Override
    public String toString() {
        return wire.toString();
    }
}
