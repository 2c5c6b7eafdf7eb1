package dev.millpond.net;

import java.util.concurrent.TimeUnit;

/**
 * Whether a client keeps up with output that its socket would not take at once. Each byte that it takes buys it time,
 * so one that reads in bursts is not mistaken for one that has stopped, and one that only sips falls behind. The
 * connection's I/O thread writes it.
 */
final class Pace {
    /** About 250 kB a second. */
    private static final long NANOS_PER_BYTE = 4_000;

    private static final long MOST_AHEAD_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** By {@link System#nanoTime}. */
    private volatile long paidUntil = System.nanoTime();

    /** The client has taken all that it was given so far. */
    void caughtUp(long now) {
        if (behind(now) > 0) {
            paidUntil = now;
        }
    }

    /** The client has made room for bytes that had to wait. */
    void took(int bytes, long now) {
        paidUntil = now + Math.min(bytes * NANOS_PER_BYTE - behind(now), MOST_AHEAD_NANOS);
    }

    /** In nanoseconds, and negative if the client is ahead. */
    long behind(long now) {
        return now - paidUntil;
    }
}
