package dev.millpond.net;

import dev.millpond.pool.Action;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.PortUnreachableException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** What is behind a {@link Client}: a {@link Link}, whose turn it is on it, and when it must be replaced. */
final class ClientConnection {
    /** The calls in progress, which each {@link Client} of this connection counts. */
    final AtomicInteger calls = new AtomicInteger();

    private final ClientSettings settings;
    private final Ledger ledger;
    private final AtomicReference<@Nullable Thread> reader = new AtomicReference<>();
    private final AtomicReference<@Nullable String> closedBecause = new AtomicReference<>();
    private final ReentrantLock writing = new ReentrantLock();

    /** Apart from {@code writing}, because a write may stall until the reader has got past this lock. */
    private final ReentrantLock renewing = new ReentrantLock();

    private volatile Link link; // Replaced under renewing.
    private volatile Trust trust = Trust.SOUND;
    private volatile @Nullable ClientConnection standIn;
    private volatile boolean pastOnConnect;
    private volatile boolean outputEnded;

    /** What must happen to the link before its next use. */
    private enum Trust {
        SOUND,
        CHECK,
        REPLACE
    }

    private ClientConnection(ClientSettings settings, Link link) {
        this.settings = settings;
        this.link = link;
        ledger = new Ledger(settings.framing());
    }

    static Client open(ClientSettings settings) throws IOException {
        return new ClientConnection(settings, connect(settings)).runOnConnect();
    }

    /** Returns the client that it ran on, or closes the connection if it fails. */
    private Client runOnConnect() throws IOException {
        var client = new Client(this);
        try {
            if (settings.onConnect() instanceof Action<Client> onConnect) {
                onConnect.run(client);
            }
            long unread = ledger.awaited();
            if (unread > 0) { // Every later request would get the reply to the one before it.
                throw new IOException("onConnect left the replies to " + unread + " messages unread on " + this
                        + "; receive them there, or call markSettled() if there are none");
            }
            markSettled(); // A greeting answers no message.
            pastOnConnect = true;
            return client;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw because(e, new InterruptedIOException("Interrupted in onConnect for " + this));
        } catch (Exception e) {
            throw e instanceof IOException io ? io : new IOException("onConnect failed for " + this, e);
        } finally {
            if (!pastOnConnect) {
                close("onConnect failed");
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

    byte[] request(byte[] message) throws IOException {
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

    void markSettled() {
        ledger.settle();
    }

    void shutdownOutput() throws IOException {
        lock(writing);
        try {
            usableLink().shutdownOutput();
            outputEnded = true;
        } finally {
            writing.unlock();
        }
    }

    boolean isOpen() {
        return closedBecause.get() == null;
    }

    /** Gives delivery a moment, since the program may be about to exit. */
    void close(String reason) {
        if (markClosed(reason) && link.closeAfterDelivery(ledger) instanceof Thread delivery) {
            try {
                delivery.join(settings.closeWait());
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }

    void send(byte[] message, boolean addFraming) throws IOException {
        write(message, addFraming, false);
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

    byte[] receive() throws IOException {
        return receive(settings.timeoutNanos());
    }

    byte[] receive(long timeoutNanos) throws IOException {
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
                link.closeAfterDelivery(ledger);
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
        var fresh = new ClientConnection(settings, link);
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

    /** Puts the link where {@link #close} finds it. Callers keep off it until it is trusted. */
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
            abort("an earlier call failed with " + cause);
        } else if (failed.equals(link)) {
            trust = Trust.REPLACE;
        }
    }

    private void abort(String reason) {
        if (markClosed(reason)) {
            link.close();
        }
    }

    /** True only for the first caller, so that a call which a close has failed cannot cut the delivery short. */
    private boolean markClosed(String reason) {
        if (!closedBecause.compareAndSet(null, reason)) {
            return false;
        }
        if (standIn instanceof ClientConnection loggingIn) {
            loggingIn.abort(reason);
        }
        return true;
    }

    private SocketException closed() {
        return new SocketException(this + " is closed: " + closedBecause.get());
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
        // The count comes first: once it is zero, no call can change the rest.
        if (calls.get() > 0 || !isOpen() || outputEnded || trust == Trust.REPLACE) {
            throw new IOException(this + " is closed, broken or still in use");
        }
        if (!ledger.isSettled()) {
            throw new IOException(this + " may have a reply outstanding");
        }
        trust = Trust.CHECK;
    }

    /** A clean-up or a check may have used it since it was handed over. */
    void beginLoan() {
        trust = trust != Trust.REPLACE && ledger.isSettled() ? Trust.CHECK : Trust.REPLACE;
    }

    boolean isQuiet() {
        return link.isQuiet();
    }

    @Override
    public String toString() {
        return "Client of " + settings.endpoint();
    }
}
