package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.pool.Action;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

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
 * A pooled client works only until its lease ends, and then throws {@link IllegalStateException}.
 */
public final class Client implements AutoCloseable {
    static final System.Logger LOG = System.getLogger(Client.class.getName());

    private final ClientConnection connection;

    /** Whether this object may still use the connection. Once false it stays so, and {@code whyEnded} explains. */
    private final BooleanSupplier lasts;

    private final String whyEnded;

    Client(ClientConnection connection) {
        this(connection, () -> true, "");
    }

    private Client(ClientConnection connection, BooleanSupplier lasts, String whyEnded) {
        this.connection = connection;
        this.lasts = lasts;
        this.whyEnded = whyEnded;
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
        enter();
        try {
            connection.send(bytes, false);
        } finally {
            leave();
        }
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
        enter();
        try {
            connection.send(message, true);
        } finally {
            leave();
        }
    }

    /** Writes the text in UTF-8, with the framing added. */
    public void sendFrame(String text) throws IOException {
        sendFrame(text.getBytes(UTF_8));
    }

    /** Like {@link #receive(Duration)}, with the builder's timeout. */
    public byte[] receive() throws IOException {
        enter();
        try {
            return connection.receive();
        } finally {
            leave();
        }
    }

    /**
     * Waits for the next message, and returns it without its framing.
     *
     * @throws SocketTimeoutException if it has not all arrived in time; the next call takes it up again
     * @throws java.io.EOFException if the server closed the connection
     * @throws java.net.ProtocolException if the frame is oversized or malformed
     */
    public byte[] receive(Duration timeout) throws IOException {
        enter();
        try {
            return connection.receive(Checks.positiveNanos("timeout", timeout));
        } finally {
            leave();
        }
    }

    /**
     * Sends a frame and waits for its reply. It is never sent twice. If the wait fails the connection closes, so that
     * the late reply cannot answer another request; a UDP client moves to a new port instead.
     *
     * @throws IllegalStateException if the reply to an earlier message has not been received
     */
    public byte[] request(byte[] message) throws IOException {
        enter();
        try {
            return connection.request(message);
        } finally {
            leave();
        }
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
        enter();
        try {
            connection.markSettled();
        } finally {
            leave();
        }
    }

    /** Tells the server that nothing more will be sent. Replies can still be received. */
    public void shutdownOutput() throws IOException {
        enter();
        try {
            connection.shutdownOutput();
        } finally {
            leave();
        }
    }

    /** False once it was closed, a call found it broken, or its lease has ended. */
    public boolean isOpen() {
        return lasts.getAsBoolean() && connection.isOpen();
    }

    /**
     * Closes the connection, which ends any other coroutine's wait on it. If output may still be on its way, this waits
     * up to a second for the server to close too, and delivery goes on in the background for up to the timeout.
     * Once its lease has ended, this does nothing.
     */
    @Override
    public void close() {
        if (tryEnter()) {
            try {
                connection.close("close() was called");
            } finally {
                leave();
            }
        }
    }

    private void enter() {
        if (!tryEnter()) {
            throw new IllegalStateException(this + " cannot be used: " + whyEnded);
        }
    }

    /**
     * A call is counted and then looks at its loan; a return ends the loan and then looks at the count. So either the
     * call is refused or the connection is not lent again. The first look keeps stale calls out of a later loan's count.
     */
    private boolean tryEnter() {
        if (!lasts.getAsBoolean()) {
            return false;
        }
        connection.calls.incrementAndGet();
        if (lasts.getAsBoolean()) {
            return true;
        }
        leave();
        return false;
    }

    private void leave() {
        connection.calls.decrementAndGet();
    }

    // What a pool does with the client that it keeps, which no borrower sees.

    Client lend(BooleanSupplier leased) {
        connection.beginLoan();
        return new Client(connection, leased, "its lease has ended; borrow again, and keep no client beyond its lease");
    }

    void lendTo(Action<Client> onConnect) throws Exception {
        var running = new AtomicBoolean(true);
        try {
            onConnect.run(new Client(connection, running::get, "it was lent to onConnect, which has returned"));
        } finally {
            running.set(false);
        }
        if (connection.calls.get() > 0) {
            throw new IOException("onConnect returned while another coroutine was still using " + this);
        }
    }

    void handOver() throws IOException {
        connection.handOver();
    }

    void retire() {
        connection.close("its lease has ended");
    }

    boolean isQuiet() {
        return connection.isQuiet();
    }

    @Override
    public String toString() {
        return connection.toString();
    }
}
