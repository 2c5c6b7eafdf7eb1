package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.pool.Action;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.PortUnreachableException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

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

    private final ClientSettings settings;
    private final Ledger ledger;
    private final AtomicReference<@Nullable Thread> reader = new AtomicReference<>();
    private final ReentrantLock writing = new ReentrantLock();

    /** Apart from {@code writing}, because a write may stall until the reader has got past this lock. */
    private final ReentrantLock renewing = new ReentrantLock();

    private volatile Link link; // Replaced under renewing.
    private volatile Trust trust = Trust.SOUND;
    private volatile @Nullable Client standIn;
    private volatile boolean pastOnConnect;
    private volatile boolean outputEnded;
    private volatile @Nullable String closedBecause;

    /** What must happen to the link before its next use. */
    private enum Trust {
        SOUND,
        CHECK,
        REPLACE
    }

    private Client(ClientSettings settings, Link link) {
        this.settings = settings;
        this.link = link;
        ledger = new Ledger(settings.framing());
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

    static Client open(ClientSettings settings) throws IOException {
        var client = new Client(settings, connect(settings));
        client.runOnConnect();
        return client;
    }

    /** Closes the client if it fails. */
    private void runOnConnect() throws IOException {
        try {
            if (settings.onConnect() instanceof Action<Client> onConnect) {
                onConnect.run(this);
            }
            long unread = ledger.awaited();
            if (unread > 0) { // Every later request would get the reply to the one before it.
                throw new IOException("onConnect left the replies to " + unread + " messages unread on " + this
                        + "; receive them there, or call markSettled() if there are none");
            }
            markSettled(); // A greeting answers no message.
            pastOnConnect = true;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw because(e, new InterruptedIOException("Interrupted in onConnect for " + this));
        } catch (Exception e) {
            throw e instanceof IOException io ? io : new IOException("onConnect failed for " + this, e);
        } finally {
            if (!pastOnConnect) {
                close();
            }
        }
    }

    private static Link connect(ClientSettings settings) throws IOException {
        String what = "Cannot connect to " + settings.endpoint();
        try {
            return settings.endpoint().isDatagram() ? new DatagramLink(settings) : StreamLink.open(settings);
        } catch (SocketTimeoutException e) {
            throw because(
                    e,
                    new SocketTimeoutException(what + " within the connectTimeout of "
                            + Link.millis(settings.connectTimeoutNanos()) + " ms"));
        } catch (SocketException e) {
            throw because(e, new ConnectException(what + ": " + e.getMessage()));
        }
    }

    /** Writes the bytes as given. If that fails, some may have been sent, so the client closes. */
    public void send(byte[] bytes) throws IOException {
        write(bytes, false, false);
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
        write(message, true, false);
    }

    /** Writes the text in UTF-8, with the framing added. */
    public void sendFrame(String text) throws IOException {
        sendFrame(text.getBytes(UTF_8));
    }

    /** Like {@link #receive(Duration)}, with the builder's timeout. */
    public byte[] receive() throws IOException {
        return receive(settings.timeoutNanos());
    }

    /**
     * Waits for the next message, and returns it without its framing.
     *
     * @throws SocketTimeoutException if it has not all arrived in time; the next call takes it up again
     * @throws java.io.EOFException if the server closed the connection
     * @throws java.net.ProtocolException if the frame is oversized or malformed
     */
    public byte[] receive(Duration timeout) throws IOException {
        return receive(Checks.positiveNanos("timeout", timeout));
    }

    /**
     * Sends a frame and waits for its reply. It is never sent twice. If the wait fails the connection closes, so that
     * the late reply cannot answer another request; a UDP client moves to a new port instead.
     *
     * @throws IllegalStateException if the reply to an earlier message has not been received
     */
    public byte[] request(byte[] message) throws IOException {
        startReading();
        try {
            write(message, true, true);
            Link used = link;
            try {
                return read(settings.timeoutNanos());
            } catch (IOException e) {
                abandon(used, e);
                throw e;
            }
        } finally {
            reader.set(null);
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
        ledger.settle();
    }

    /** Tells the server that nothing more will be sent. Replies can still be received. */
    public void shutdownOutput() throws IOException {
        lock(writing);
        try {
            usableLink().shutdownOutput();
            outputEnded = true;
        } finally {
            writing.unlock();
        }
    }

    /** False once it was closed, or a call found it broken. */
    public boolean isOpen() {
        return closedBecause == null;
    }

    /**
     * Closes the connection, which ends any other coroutine's wait on it. If output may still be on its way, this waits
     * up to a second for the server to close too, and delivery goes on in the background for up to the timeout.
     */
    @Override
    public void close() {
        closeBecause("close() was called", true);
    }

    private void write(byte[] message, boolean addFraming, boolean mustBeFirst) throws IOException {
        boolean isDatagram = settings.endpoint().isDatagram();
        if (isDatagram) {
            // The JDK's connected socket would skip an empty datagram without a word.
            Checks.between("A datagram's length", message.length, 1, DatagramSource.LARGEST);
        }
        byte[] bytes = addFraming && !isDatagram ? settings.framing().encode(message) : message;
        lock(writing);
        try {
            Link usable = usableLink();
            if (outputEnded) {
                throw new SocketException(this + " cannot send: shutdownOutput() was called");
            }
            if (mustBeFirst && ledger.awaited() > 0) {
                throw new IllegalStateException(this + " awaits the replies to " + ledger.awaited()
                        + " earlier messages; receive them first, or call markSettled() if there are none");
            }
            if (isDatagram || (addFraming && !settings.framing().isNone())) {
                ledger.sentMessage(bytes.length);
            } else {
                ledger.sentBytes(bytes);
            }
            try {
                usable.write(bytes);
            } catch (IOException e) {
                IOException failure = explain(e, "took no more of a message", settings.timeoutNanos());
                abandon(usable, failure);
                throw failure;
            }
        } finally {
            writing.unlock();
        }
    }

    private byte[] receive(long timeoutNanos) throws IOException {
        startReading();
        try {
            return read(timeoutNanos);
        } finally {
            reader.set(null);
        }
    }

    private byte[] read(long timeoutNanos) throws IOException {
        Link usable = usableLink();
        try {
            byte[] message = usable.read(timeoutNanos);
            ledger.received();
            return message;
        } catch (IOException e) {
            IOException failure = explain(e, "sent no whole message", timeoutNanos);
            if (!(e instanceof InterruptedIOException)) { // Timeouts are among them.
                abandon(usable, failure);
            }
            throw failure;
        }
    }

    private void startReading() {
        Thread other = reader.compareAndExchange(null, Thread.currentThread());
        if (other != null) {
            throw new IllegalStateException(this + " is already being read by " + other
                    + "; give each coroutine a client of its own, for example from a pool");
        }
    }

    private void lock(ReentrantLock lock) throws InterruptedIOException {
        try {
            lock.lockInterruptibly();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw because(e, new InterruptedIOException("Interrupted before using " + this));
        }
    }

    private Link usableLink() throws IOException {
        if (trust != Trust.SOUND && isOpen()) {
            renew();
        }
        if (!isOpen()) {
            throw closed();
        }
        return link;
    }

    /** Replaces a link that was dropped or spoken on while idle. Nothing has been sent yet, so nothing is repeated. */
    private void renew() throws IOException {
        lock(renewing);
        try {
            if (trust == Trust.REPLACE || (trust == Trust.CHECK && !link.isQuiet())) {
                trust = Trust.REPLACE;
                link.closeAfterDelivery(ledger, () -> false, false);
                adopt(connect(settings));
                if (pastOnConnect) { // Otherwise onConnect itself is asking again, over UDP.
                    rerunOnConnect();
                }
                ledger.settle();
            }
            trust = Trust.SOUND;
        } finally {
            renewing.unlock();
        }
    }

    /** Runs it on a stand-in, because this client's callers are in the middle of their own calls. */
    private void rerunOnConnect() throws IOException {
        var fresh = new Client(settings, link);
        standIn = fresh;
        try {
            if (isOpen()) {
                fresh.runOnConnect();
            }
        } catch (IOException e) {
            throw isOpen() ? e : because(e, closed());
        } finally {
            standIn = null;
        }
        adopt(fresh.link); // Over UDP it may have moved.
    }

    /** Puts the link where {@link #close()} finds it. Callers keep off it until it is trusted. */
    private void adopt(Link fresh) throws SocketException {
        link = fresh;
        if (!isOpen()) {
            fresh.close();
            throw closed();
        }
    }

    /** Gives up a link whose state is unknown. UDP has no session to lose, so there the client lives on. */
    private void abandon(Link failed, IOException cause) {
        if (!settings.endpoint().isDatagram()) {
            closeBecause("an earlier call failed with " + cause, false);
        } else if (failed.equals(link)) {
            trust = Trust.REPLACE;
        }
    }

    private void closeBecause(String reason, boolean deliver) {
        if (isOpen()) {
            closedBecause = reason;
        }
        if (standIn instanceof Client loggingIn) {
            loggingIn.closeBecause(reason, false);
        }
        if (deliver && !writing.isLocked() && !renewing.isLocked()) {
            link.closeAfterDelivery(ledger, () -> reader.get() != null, true);
        } else {
            link.close();
        }
    }

    private SocketException closed() {
        return new SocketException(this + " is closed: " + closedBecause);
    }

    private IOException explain(IOException failure, String silence, long timeoutNanos) {
        if (!isOpen()) {
            return because(failure, closed());
        }
        if (failure instanceof SocketTimeoutException) {
            return because(
                    failure,
                    new SocketTimeoutException(settings.endpoint() + " " + silence + " within the timeout of "
                            + Link.millis(timeoutNanos) + " ms"));
        }
        if (Thread.currentThread().isInterrupted()) {
            return because(failure, new InterruptedIOException("Interrupted while waiting for " + settings.endpoint()));
        }
        if (failure instanceof PortUnreachableException) { // The JDK's has no message.
            return because(failure, new PortUnreachableException("Nothing listens on " + settings.endpoint()));
        }
        return failure;
    }

    private static <E extends IOException> E because(Exception cause, E failure) {
        failure.initCause(cause);
        return failure;
    }

    /** Readies it for a pool's next borrower, or throws if that one could get what was meant for the last. */
    void handOver() throws IOException {
        if (!isOpen() || outputEnded || trust == Trust.REPLACE || reader.get() != null || writing.isLocked()) {
            throw new IOException(this + " is closed, broken or still in use");
        }
        if (!ledger.isSettled()) {
            throw new IOException(this + " may have a reply outstanding");
        }
        trust = Trust.CHECK;
    }

    boolean isQuiet() {
        return link.isQuiet();
    }

    @Override
    public String toString() {
        return "Client of " + settings.endpoint();
    }
}
