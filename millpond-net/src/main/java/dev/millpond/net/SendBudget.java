package dev.millpond.net;

import io.netty.util.concurrent.EventExecutor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;

/**
 * Bounds the unsent output of a whole server, in four steps.
 *
 * <ol>
 *   <li>From half the limit, a connection that already has a backlog counts as full. That slows the senders of long
 *       streams, which are then no reason to abort anyone.
 *   <li>From three quarters, the clients that have fallen behind their {@link Pace} are aborted, the slowest first. Only
 *       making senders wait would let clients that never read lock out those that do.
 *   <li>At the limit senders wait in line, until clients have read or been aborted.
 *   <li>Their replies wait on the heap. When those come to the limit as well, no more handlers begin, and clients get
 *       less time to show that they read.
 * </ol>
 */
final class SendBudget {
    /** The shared count changes only when a connection's own crosses a KiB, so small replies never touch it. */
    private static final int UNIT_SHIFT = 10;

    /** How far behind a client may be: a few round trips to a distant one. */
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private static final long PATIENCE_IN_A_FLOOD_NANOS = PATIENCE_NANOS / 4;

    private static final long BETWEEN_SWEEPS_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private record Candidate(StreamConnection connection, long behind, long unsent) {}

    private final long limit;
    private final boolean sendersCanWait;
    private final AtomicLong used = new AtomicLong();

    /** The bytes that waiting senders have in hand. */
    private final AtomicLong waiting = new AtomicLong();

    /** Lets the waiting senders go one at a time, since together they would overrun the limit. */
    private final Semaphore firstInLine = new Semaphore(1, true);

    private final Semaphore firstHandler = new Semaphore(1, true);

    private final AtomicBoolean sweepIsSet = new AtomicBoolean();

    /** Connections with output that cannot move. Guarded by this. */
    private final Set<StreamConnection> stalled = new HashSet<>();

    /** Aborted, but their I/O threads have yet to free their output. Guarded by this. */
    private final Set<StreamConnection> leaving = new HashSet<>();

    SendBudget(long limit, boolean sendersCanWait) {
        this.limit = limit;
        this.sendersCanWait = sendersCanWait;
    }

    /** One of a connection's counts of bytes has just changed by {@code change}, to {@code now}. */
    void count(long now, long change) {
        long units = (now >> UNIT_SHIFT) - ((now - change) >> UNIT_SHIFT);
        if (units != 0 && used.addAndGet(units << UNIT_SHIFT) < limit && waiting.get() > 0) {
            wakeWaiters();
        }
    }

    boolean isTight() {
        return used.get() > limit / 2;
    }

    private boolean isOverdrawn(long bytes) {
        return bytes > limit - limit / 4;
    }

    /** Whether a send must wait that would leave its connection with this much unsent. */
    boolean stops(long unsent) {
        return isCounted(unsent) && used.get() >= limit;
    }

    /** Whether the limit is reached even without the connections that are on their way out. */
    synchronized boolean staysFull() {
        return staying() >= limit;
    }

    private long staying() {
        return used.get()
                - leaving.stream().mapToLong(each -> each.outbox.unsent()).sum();
    }

    static boolean isCounted(long bytes) {
        return bytes >> UNIT_SHIFT > 0;
    }

    /** Runs a send of this length when its turn has come and there is room, and returns its result. */
    boolean whenRoom(int length, BooleanSupplier send) throws InterruptedException {
        waiting.addAndGet(length + 1L); // An empty send must be woken too.
        try {
            firstInLine.acquire();
            try {
                awaitRoom();
                return send.getAsBoolean();
            } finally {
                firstInLine.release();
            }
        } finally {
            if (waiting.getAndAdd(-(length + 1L)) > limit) {
                wakeWaiters();
            }
        }
    }

    private synchronized void awaitRoom() throws InterruptedException {
        while (used.get() >= limit) {
            wait();
        }
    }

    /** Holds a handler back while so many replies wait in line that one more might not fit the heap. */
    void awaitShorterLine() throws InterruptedException {
        if (waiting.get() > limit) {
            firstHandler.acquire();
            try {
                synchronized (this) {
                    while (waiting.get() > limit) {
                        wait();
                    }
                }
            } finally {
                firstHandler.release();
            }
        }
    }

    private synchronized void wakeWaiters() {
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

    /** Called by an I/O thread after each change that it makes to a connection, whose output may have grown. */
    void enforce(EventExecutor loop, boolean grew) {
        if (!isOverdrawn(used.get())) {
            return;
        }
        if (grew && !sendersCanWait && used.get() >= limit) {
            sweep(0); // Or else the very next send would cost its connection, however well that one reads.
        }
        if (!sweepIsSet.get() && sweepIsSet.compareAndSet(false, true)) {
            Runnable later = () -> {
                sweepIsSet.set(false);
                enforce(loop, false);
                sweep(waiting.get() > limit ? PATIENCE_IN_A_FLOOD_NANOS : PATIENCE_NANOS);
            };
            var _ = loop.schedule(later, BETWEEN_SWEEPS_NANOS, TimeUnit.NANOSECONDS);
        }
    }

    private void sweep(long patienceNanos) {
        slowest(patienceNanos)
                .forEach(connection -> connection.evict("it was among the slowest readers when the"
                        + " server's unsent output neared the totalSendBuffer of " + limit + " bytes"));
    }

    /**
     * Replies that wait for an earlier handler are not their client's fault. They cost connections only if they alone
     * overdraw the budget, and then the largest go first.
     */
    private synchronized List<StreamConnection> slowest(long patienceNanos) {
        long now = System.nanoTime();
        var unread = new ArrayList<Candidate>();
        var heldBack = new ArrayList<Candidate>();
        long held = 0;
        for (StreamConnection each : stalled) {
            long unsent = each.outbox.unsent();
            if (isCounted(unsent) && !leaving.contains(each)) {
                boolean awaitsClient = each.outbox.hasQueued();
                held += awaitsClient ? 0 : unsent;
                long behind = each.outbox.pace.behind(now);
                if (behind >= patienceNanos) {
                    (awaitsClient ? unread : heldBack).add(new Candidate(each, behind, unsent));
                }
            }
        }
        var chosen = new ArrayList<StreamConnection>();
        choose(unread, Comparator.comparingLong(Candidate::behind), staying(), chosen);
        choose(heldBack, Comparator.comparingLong(Candidate::unsent), held, chosen);
        leaving.addAll(chosen);
        return chosen;
    }

    private void choose(List<Candidate> from, Comparator<Candidate> worse, long total, List<StreamConnection> into) {
        from.sort(worse.reversed());
        for (int i = 0; i < from.size() && isOverdrawn(total); i++) {
            into.add(from.get(i).connection());
            total -= from.get(i).unsent();
        }
    }
}
