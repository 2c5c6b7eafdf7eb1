package dev.millpond.pool.internal;

import java.util.Deque;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * The platform threads that run blocking tasks.
 *
 * <p>A fixed number would let one hung server hold up every pool, and a thread for each task would make a thousand
 * when a thousand pools close together. So the first few start on demand, and the {@link Clock} adds more only while
 * tasks are kept waiting. The worker that rested last is woken first, so that the others can end.
 */
final class Workers {
    static final String NAME = "millpond-worker";

    private static final int ON_DEMAND = 16;
    private static final long PATIENCE = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long LINGER = TimeUnit.SECONDS.toNanos(2);

    private final Queue<Entry> backlog = new ConcurrentLinkedQueue<>();
    private final Deque<Thread> resting = new ConcurrentLinkedDeque<>();
    private final AtomicInteger count = new AtomicInteger();

    // The clock thread's own.
    private long lastLook = System.nanoTime();
    private long lastLate;

    private record Entry(Runnable task, long since) {}

    void submit(Runnable task) {
        long now = System.nanoTime();
        backlog.add(new Entry(task, now));
        if (!wakeOne()) {
            Background.CLOCK.wakeBy(now + PATIENCE);
            if (count.get() < ON_DEMAND) {
                start();
            }
        }
    }

    boolean hasBacklog() {
        return !backlog.isEmpty();
    }

    void wakeAll() {
        resting.forEach(LockSupport::unpark);
    }

    /** Adds workers if tasks are kept waiting, and returns how soon to look again. */
    long supervise(long now) {
        Entry first = backlog.peek();
        if (first == null) {
            return Long.MAX_VALUE;
        }
        if (now - first.since >= PATIENCE && now - lastLook >= PATIENCE) {
            lastLook = now;
            boolean stuck = lastLate == first.since;
            lastLate = first.since;
            try {
                for (int i = stuck ? Math.min(count.get() / 4 + 1, backlog.size()) : 1; i > 0 && !wakeOne(); i--) {
                    start();
                }
            } catch (OutOfMemoryError noMoreThreads) {
                // Timers must go on, and the next look tries again.
            }
        }
        return PATIENCE;
    }

    private boolean wakeOne() {
        Thread worker = resting.pollFirst();
        LockSupport.unpark(worker);
        return worker != null;
    }

    private void start() {
        Background.newThread(NAME, this::work).start();
        count.incrementAndGet();
    }

    private void work() {
        for (boolean wanted = true; wanted; ) {
            try {
                Thread.interrupted();
                wanted = runNext() || rest();
            } catch (Throwable outOfMemory) {
                LockSupport.parkNanos(this, PATIENCE);
            }
        }
        count.decrementAndGet();
    }

    private boolean runNext() {
        Entry entry = backlog.poll();
        if (entry != null) {
            entry.task.run();
        }
        return entry != null;
    }

    /** Returns whether to go on. A submitter adds and then looks for a worker; this does the reverse. */
    private boolean rest() {
        Thread self = Thread.currentThread();
        long since = System.nanoTime();
        resting.addFirst(self);
        if (backlog.isEmpty() && Background.hasOwners()) {
            LockSupport.parkNanos(this, LINGER);
        }
        boolean woken = !resting.remove(self);
        return woken || hasBacklog() || (Background.hasOwners() && System.nanoTime() - since < LINGER);
    }
}
