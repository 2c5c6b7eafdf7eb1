package dev.millpond.pool.internal.socket;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Lets a reply that comes in many small pieces gather. MariaDB sends each result of a batch by itself, and waking the
 * reader for each costs both sides more than the query did. The reader's own.
 */
final class Trickle {
    private static final int SMALL = 1024;
    private static final int PIECES = 3;
    /** A quick reply would lose more by the nap than it saves. */
    private static final long SHORTEST_NAP = TimeUnit.MICROSECONDS.toNanos(150);

    private static final long LONGEST_NAP = TimeUnit.MICROSECONDS.toNanos(500);
    /** What still arrives this long after a request is a stream, whose every message should be seen at once. */
    private static final long LONGEST_REPLY = TimeUnit.MILLISECONDS.toNanos(10);

    private int pieces;
    private long since;

    void noteRequest() {
        pieces = 0;
    }

    /** Notes bytes that had to be waited for. */
    void notePiece(int bytes) {
        if (pieces == 0) {
            since = System.nanoTime();
        }
        pieces = bytes < SMALL ? Math.min(pieces + 1, PIECES) : 1;
    }

    /** Sleeps, if the reply trickles, for as long as it has taken so far. Returns whether it did. */
    boolean nap() {
        if (pieces < PIECES) {
            return false;
        }
        long elapsed = System.nanoTime() - since;
        if (elapsed < SHORTEST_NAP || elapsed > LONGEST_REPLY) {
            return false;
        }
        LockSupport.parkNanos(this, Math.min(elapsed, LONGEST_NAP));
        return true;
    }
}
