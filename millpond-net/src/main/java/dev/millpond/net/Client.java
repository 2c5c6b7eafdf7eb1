package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;

/**
 * A blocking-style TCP, UDP or Unix client. Only the calling coroutine waits, and an interrupt ends its wait with
 * {@link InterruptedIOException}.
 *
 * {@snippet :
 * try (Client client = Client.tcp("127.0.0.1", 9501).framing(Framing.delimiter("\r\n")).connect()) {
 *     String reply = client.request("hello");
 * }
 * }
 *
 * <p>One coroutine at a time may receive, and a second gets {@link IllegalStateException}. Any number may send
 * meanwhile; their messages never mix. To share a server among many coroutines, use {@link ClientBuilder#pool()}.
 */
public final class Client implements AutoCloseable {
    static final System.Logger LOG = System.getLogger(Client.class.getName());

    private final ClientConnection connection;

    Client(ClientConnection connection) {
        this.connection = connection;
    }

    /** Starts describing a TCP connection. */
    public static ClientBuilder tcp(String host, int port) {
        return new ClientBuilder(Endpoint.tcp(host, port), host);
    }

    /** Starts describing a UDP client. Each datagram is one message, whatever the framing. */
    public static ClientBuilder udp(String host, int port) {
        return new ClientBuilder(Endpoint.udp(host, port), host);
    }

    /** Starts describing a connection to a Unix stream socket. */
    public static ClientBuilder unix(Path path) {
        return new ClientBuilder(Endpoint.unix(path), "localhost");
    }

    /** Writes the bytes as given. If that fails, some may have been sent, so the client closes. */
    public void send(byte[] bytes) throws IOException {
        connection.send(bytes, false);
    }

    /** Writes the text in UTF-8, as given. */
    public void send(String text) throws IOException {
        send(text.getBytes(UTF_8));
    }

    /**
     * Writes the message with the framing added.
     *
     * @throws IllegalArgumentException if the framing cannot carry this message
     */
    public void sendFrame(byte[] message) throws IOException {
        connection.send(message, true);
    }

    /** Writes the text in UTF-8, with the framing added. */
    public void sendFrame(String text) throws IOException {
        sendFrame(text.getBytes(UTF_8));
    }

    /** Like {@link #receive(Duration)}, with the builder's timeout. */
    public byte[] receive() throws IOException {
        return connection.receive();
    }

    /**
     * Waits for the next message, and returns it without its framing.
     *
     * @throws SocketTimeoutException if it has not all arrived in time; the next call takes it up again
     * @throws java.io.EOFException if the server closed the connection
     * @throws java.net.ProtocolException if the frame is oversized or malformed
     */
    public byte[] receive(Duration timeout) throws IOException {
        return connection.receive(Checks.positiveNanos("timeout", timeout));
    }

    /**
     * Sends a frame and waits for its reply. It is never sent twice. If the wait fails the connection closes, so that
     * the late reply cannot answer another request; a UDP client moves to a new port instead.
     *
     * @throws IllegalStateException if the reply to an earlier message has not been received
     */
    public byte[] request(byte[] message) throws IOException {
        return connection.request(message);
    }

    /** Like {@link #request(byte[])}, in UTF-8. */
    public String request(String text) throws IOException {
        return new String(request(text.getBytes(UTF_8)), UTF_8);
    }

    /**
     * Declares that no reply is outstanding. The client takes each message to have exactly one reply; call this after
     * an exchange that had none or several, or had no framing, so that a pool may lend the connection again.
     */
    public void markSettled() {
        connection.markSettled();
    }

    /** Tells the server that nothing more will be sent. Replies can still be received. */
    public void shutdownOutput() throws IOException {
        connection.shutdownOutput();
    }

    /** False once it was closed, or a call found it broken. */
    public boolean isOpen() {
        return connection.isOpen();
    }

    /**
     * Closes the connection, which ends any other coroutine's wait on it. If output may still be on its way, this waits
     * up to a second for the server to close too, and delivery goes on in the background for up to the timeout.
     */
    @Override
    public void close() {
        connection.close();
    }

    void handOver() throws IOException {
        connection.handOver();
    }

    boolean isQuiet() {
        return connection.isQuiet();
    }

    @Override
    public String toString() {
        return connection.toString();
    }
}
