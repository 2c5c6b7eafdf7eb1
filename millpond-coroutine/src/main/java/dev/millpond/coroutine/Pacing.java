package dev.millpond.coroutine;

import java.util.concurrent.locks.LockSupport;

/**
 * Decides when one channel's or scope's waiters spin, and when they make way for other threads. These are hints: threads update
 * them without a lock, and a lost update costs only time.
 */
final class Pacing {
    /** About the time that a cache line takes to reach another core. */
    static final int SHORTEST_PAUSE_NANOS = 100;

    /** Still less than waking a sleeping carrier takes. */
    private static final int LONGEST_PAUSE_NANOS = 4_000;

    /** About what a push or pop takes in a loop that does little else. */
    private static final int OPERATION_NANOS = 32;

    private static final int FASTEST_CLOCK_READ_NANOS = 16;

    private static final int SPIN_NANOS = 10_000;
    private static final int MOST_SKIPS = 255;
    private static final int MESSAGES_BETWEEN_CLOCK_READS = 255;
    private static final long YIELD_EVERY_NANOS = 500_000;
    private static final long NAP_EVERY_NANOS = 8_000_000;
    private static final int FORGIVEN_FAILURES = 2;

    /** Waits to go before the next spin. A channel that is made for one reply never gets there. */
    private int skips = 8;

    private int spinNanos = SPIN_NANOS;
    private int failures;
    private int checkedAt;
    private long yieldedAt;
    private long nappedAt;

    /** Keeps the core for about this long, and returns the time at the end. A spin-wait hint has no set length. */
    static long pause(int nanos) {
        long start = System.nanoTime();
        long now = start;
        // The count ends the pause only if the clock is coarse.
        for (int reads = nanos / FASTEST_CLOCK_READ_NANOS; reads > 0 && now - start < nanos; reads--) {
            Thread.onSpinWait();
            now = System.nanoTime();
        }
        return now;
    }

    /** One step of a spin that began at {@code start}: false once parking would have been cheaper. */
    boolean spinsOn(long start) {
        Thread.onSpinWait();
        return System.nanoTime() - start < spinNanos;
    }

    /**
     * How long the next pause should be, when the other side got {@code batch} items ahead during the last one. A stream
     * lengthens it, up to the time that the ring takes to fill; requests and replies, which come singly, keep it short.
     */
    static int pauseAfter(int batch, int capacity) {
        long pause = Math.min((long) batch * SHORTEST_PAUSE_NANOS, (long) capacity * OPERATION_NANOS);
        return (int) Math.min(SHORTEST_PAUSE_NANOS + pause, LONGEST_PAUSE_NANOS);
    }

    /** For model checks, whose clock stands still: waits spin from the first one on, for a single look. */
    void spinOnlyOnce() {
        skips = 0;
        spinNanos = 0;
    }

    boolean shouldSpin() {
        if (skips <= 0) {
            return true;
        }
        skips--;
        return false;
    }

    /** Spinning pays only while the other side is running on another core, so each failure makes it rarer. */
    void spun(boolean served) {
        if (!served) {
            failures = Math.min(failures + 1, 20);
            skips = failures <= FORGIVEN_FAILURES ? 0 : Math.min(1 << (failures - FORGIVEN_FAILURES), MOST_SKIPS);
        } else if (failures != 0) {
            failures = 0;
        }
    }

    /**
     * Called after a wait, with the channel's count of messages. Nothing preempts a virtual thread, so two that spin
     * for each other would keep their carriers for ever: a yield lets the carrier's own queue run. Threads that wake
     * each other would in turn keep that queue from ever emptying, and only then does a carrier look at the shared
     * queue, where timers and sockets put theirs. A timed park, however short, sends the caller through the shared one.
     */
    @SuppressWarnings("ThreadPriorityCheck") // Yielding is how a virtual thread gives up its carrier.
    void makeWay(int messages) {
        if (messages - checkedAt < MESSAGES_BETWEEN_CLOCK_READS
                || !Thread.currentThread().isVirtual()) {
            return;
        }
        checkedAt = messages;
        long now = System.nanoTime();
        if (Math.abs(now - nappedAt) > NAP_EVERY_NANOS) {
            nappedAt = now;
            // A permit left over from a hand-off would skip the park. Make sure that there is one, and use it up.
            LockSupport.unpark(Thread.currentThread());
            LockSupport.parkNanos(1);
            LockSupport.parkNanos(1);
        } else if (Math.abs(now - yieldedAt) > YIELD_EVERY_NANOS) {
            yieldedAt = now;
            Thread.yield();
        }
    }
}
