package dev.millpond.pool.internal.socket;

import dev.millpond.pool.WatchedSocket.Canceller;
import dev.millpond.pool.internal.Carriers;
import dev.millpond.pool.internal.Classes;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Waits until a channel that never blocks can be read, or written. The JDK closes a socket when it interrupts a thread
 * that blocks on it; a thread that waits here is only woken. One thread waits at a time.
 *
 * <p>A virtual thread waits on the shared {@link Poller}. A platform thread sleeps in the kernel on a {@link
 * SelectorLease}, so that the reply wakes it directly and no carrier is involved. So does a virtual thread while the
 * poller has no carrier, and briefly on a socket whose replies seldom need a wait: each would wake the poller for nothing.
 *
 * <p>Both need descriptors, which the JDK's socket does not. While the process has none to spare, a thread naps and tries.
 */
final class Readiness {
    private static final long FOR_EVER = Long.MAX_VALUE;
    private static final long FIRST_CANCEL_PAUSE = TimeUnit.MILLISECONDS.toNanos(50);

    private static final long BRIEF = TimeUnit.MILLISECONDS.toNanos(20);
    private static final int MOSTLY_LATE = 8;

    private static final long SHORTEST_NAP = TimeUnit.MICROSECONDS.toNanos(100);
    private static final long LONGEST_NAP = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long UNTIL_NEXT_SELECTOR = TimeUnit.SECONDS.toNanos(1);

    static {
        Classes.initialize(Poller.class, SelectorLease.class);
    }

    /** One try at the channel. Zero means that it was not ready. */
    @FunctionalInterface
    interface Attempt {
        int run(ByteBuffer buffer) throws IOException;
    }

    private final SocketChannel channel;
    private final int operations;

    // Each is made on first need, and published before it is relied on: a racing close() either sees it, or has
    // already closed the channel.
    private volatile @Nullable SelectorLease lease;
    private volatile Poller.@Nullable Watch watch;

    // The reader's own. Lateness climbs only while virtual threads wait for more than four replies in five.
    private int lateness = 2 * MOSTLY_LATE;
    private boolean prompt;

    Readiness(SocketChannel channel, boolean reading) {
        this.channel = channel;
        this.operations = reading ? SelectionKey.OP_READ : SelectionKey.OP_WRITE | SelectionKey.OP_CONNECT;
    }

    /**
     * Sleeps and tries in turn, and returns the first result that is not zero. A result that is there beats an interrupt
     * and a timeout. A timeout of zero is none.
     */
    int await(Attempt attempt, ByteBuffer buffer, int timeoutMillis, @Nullable Canceller canceller) throws IOException {
        // Before the poller knows the socket, which then stays open until the poller has a carrier.
        if (canceller == null && Thread.currentThread().isInterrupted()) {
            throw interrupted();
        }
        long start = System.nanoTime();
        long timeout = timeoutMillis == 0 ? FOR_EVER : TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        int cancels = 0;
        try {
            for (long waited = 0, pause = timeout; ; ) {
                boolean virtual = Thread.currentThread().isVirtual();
                boolean brief = virtual && prompt && waited == 0 && Carriers.SELECTORS_UNMOUNT;
                Poller.Watch polled = virtual && !brief ? watchIfRunning() : null;
                boolean overlooked = false;
                int result;
                if (polled != null) {
                    overlooked = !polled.await(pause, waited);
                    result = attempt.run(buffer);
                } else if (select(brief ? Math.min(pause, BRIEF) : pause)) {
                    result = attempt.run(buffer);
                } else {
                    result = napAndTry(attempt, buffer, Math.min(pause, UNTIL_NEXT_SELECTOR), start);
                }
                if (result != 0) {
                    if (overlooked && polled != null) {
                        polled.overlookedFor(System.nanoTime() - start);
                    }
                    return result;
                }
                waited = System.nanoTime() - start;
                pause = timeout == FOR_EVER ? FOR_EVER : timeout - waited;
                if (pause <= 0) {
                    throw new SocketTimeoutException(doing() + " timed out");
                }
                if (Thread.interrupted() || cancels > 0) {
                    int tries = cancels++;
                    if (canceller == null || !canceller.cancel(tries)) {
                        throw interrupted();
                    }
                    pause = Math.min(pause, FIRST_CANCEL_PAUSE << Math.min(tries, 6));
                }
            }
        } finally {
            if (cancels > 0) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Notes whether a reply has to be waited for. */
    void noteReply(boolean late) {
        lateness = Math.clamp(lateness + (late && Thread.currentThread().isVirtual() ? 1 : -4), 0, 2 * MOSTLY_LATE);
        prompt = lateness == 0 || (prompt && lateness < MOSTLY_LATE);
        if (lateness == 0 && watch instanceof Poller.Watch known) {
            known.rest();
        }
    }

    /** Call after closing the channel. Wakes the waiting thread, and lets the descriptor be released. */
    void close() throws IOException {
        if (watch instanceof Poller.Watch open) {
            open.close();
        }
        if (lease instanceof SelectorLease open) {
            open.close();
        }
    }

    static InterruptedIOException interrupted() {
        return new InterruptedIOException("Interrupted while waiting for the peer");
    }

    private String doing() {
        return operations == SelectionKey.OP_READ ? "Read" : channel.isConnected() ? "Write" : "Connect";
    }

    private Poller.@Nullable Watch watchIfRunning() throws IOException {
        Poller.Watch known = watch;
        if (known == null) {
            known = Poller.watch(channel, operations);
            if (known == null) {
                return null;
            }
            watch = known;
            if (!channel.isOpen()) {
                known.close();
            }
        }
        return known.isStalled() ? null : known;
    }

    /** False, at once, if no selector can be had. */
    private boolean select(long nanos) throws IOException {
        SelectorLease own = lease;
        if (own == null || !own.enter()) {
            own = SelectorLease.obtain(channel, operations);
            if (own == null) {
                return false;
            }
            lease = own;
            if (!channel.isOpen()) {
                own.close();
            }
        }
        own.selectAndLeave(nanos == FOR_EVER ? 0 : Math.ceilDiv(nanos, 1_000_000));
        return true;
    }

    /** Ends with a result, an interrupt or after {@code nanos}. The naps grow, so each adds a quarter to a wait at most. */
    private static int napAndTry(Attempt attempt, ByteBuffer buffer, long nanos, long waitingSince) throws IOException {
        long now = System.nanoTime();
        long end = now + nanos;
        int result;
        do {
            long nap = Math.clamp((now - waitingSince) / 4, SHORTEST_NAP, LONGEST_NAP);
            LockSupport.parkNanos(attempt, Math.min(nap, end - now));
            result = attempt.run(buffer);
            now = System.nanoTime();
        } while (result == 0 && end - now > 0 && !Thread.currentThread().isInterrupted());
        return result;
    }
}
