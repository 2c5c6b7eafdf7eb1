package dev.millpond.net;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Bounds the unsent output of a whole server, in three steps and with no timer.
 *
 * <ol>
 *   <li>From half the limit, a connection that already has a backlog counts as full. That slows the senders of long
 *       streams, which are then no reason to abort anyone.
 *   <li>From three quarters, the connections whose output has stood still longest are aborted. Making senders wait
 *       instead would let clients that never read lock out those that do.
 *   <li>At the limit senders wait, but only for the I/O threads to write or abort.
 * </ol>
 */
final class SendBudget {
    /** The shared count changes only when a connection's own crosses a KiB, so small replies never touch it. */
    private static final int UNIT_SHIFT = 10;

    private record Candidate(StreamConnection connection, long stillFor, long unsent) {}

    private final long limit;
    private final AtomicLong used = new AtomicLong();

    /** Connections with output that cannot move. Guarded by this. */
    private final Set<StreamConnection> stalled = new HashSet<>();

    /** Aborted, but their I/O threads have yet to free their output. Guarded by this. */
    private final Set<StreamConnection> leaving = new HashSet<>();

    private volatile int waiters; // Written under this.

    SendBudget(long limit) {
        this.limit = limit;
    }

    /** One of a connection's counts of bytes has just changed by {@code change}, to {@code now}. */
    void count(long now, long change) {
        long units = (now >> UNIT_SHIFT) - ((now - change) >> UNIT_SHIFT);
        if (units != 0 && used.addAndGet(units << UNIT_SHIFT) < limit && waiters > 0) {
            wakeSenders();
        }
    }

    boolean isTight() {
        return used.get() > limit / 2;
    }

    private boolean isOverdrawn() {
        return used.get() > limit - limit / 4;
    }

    /** Whether a send must wait that would leave its connection with this much unsent. */
    boolean stops(long unsent) {
        return isCounted(unsent) && used.get() >= limit;
    }

    static boolean isCounted(long bytes) {
        return bytes >> UNIT_SHIFT > 0;
    }

    synchronized void awaitRoom() throws InterruptedException {
        waiters = waiters + 1;
        try {
            while (used.get() >= limit) {
                wait();
            }
        } finally {
            waiters = waiters - 1;
        }
    }

    private synchronized void wakeSenders() {
        notifyAll();
    }

    /** The connection's output waits, for the client or for an earlier reply. */
    synchronized void stalled(StreamConnection connection) {
        stalled.add(connection);
    }

    /** The connection's output has all moved on, or been dropped. */
    synchronized void cleared(StreamConnection connection) {
        stalled.remove(connection);
        leaving.remove(connection);
    }

    /** Called by an I/O thread after each change that it makes. */
    void enforce() {
        if (isOverdrawn()) {
            slowest()
                    .forEach(connection -> connection.evict("it was among the slowest readers when the"
                            + " server's unsent output neared the totalSendBuffer of " + limit + " bytes"));
        }
    }

    /** Frees an eighth of the limit more than is needed, so that the sorting is rare. */
    private synchronized List<StreamConnection> slowest() {
        if (!leaving.isEmpty() || !isOverdrawn()) {
            return List.of();
        }
        long now = System.nanoTime();
        List<Candidate> candidates = stalled.stream()
                .map(each -> new Candidate(each, now - each.outbox.movedAt, each.outbox.unsent()))
                .sorted(Comparator.comparingLong(Candidate::stillFor).reversed())
                .toList();
        long excess = used.get() - limit / 8 * 5;
        for (Candidate candidate : candidates) {
            if (excess > 0 && isCounted(candidate.unsent())) {
                leaving.add(candidate.connection());
                excess -= candidate.unsent();
            }
        }
        return List.copyOf(leaving);
    }
}
