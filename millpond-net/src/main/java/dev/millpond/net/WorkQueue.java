package dev.millpond.net;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.jspecify.annotations.Nullable;

/** Jobs in arrival order, and the workers that take them. Unbounded: the callers limit what they submit. */
abstract sealed class WorkQueue {
    /** Adds a worker, which starts out idle. Called before any job is submitted. */
    abstract void enlist(WorkerThread worker);

    abstract void submit(Runnable job);

    /** Whether there are jobs that no worker has looked at. */
    abstract boolean hasNewJobs();

    /** The worker's next job; or null, and then the worker counts as idle and must wait to be woken. */
    abstract @Nullable Runnable next(WorkerThread worker, boolean justWoken);

    /**
     * The queue of one worker. With a thousand workers each is cold in the cache when its turn comes, so one word holds
     * both the stack of new jobs and whether the worker is idle, and a submit is one compare-and-set.
     */
    static final class Own extends WorkQueue {
        private static final Node IDLE = new Node(() -> {});
        private static final AtomicReferenceFieldUpdater<Own, @Nullable Node> NEWEST =
                AtomicReferenceFieldUpdater.newUpdater(Own.class, Node.class, "newest");

        private volatile @Nullable Node newest = IDLE;

        /** The jobs that the worker has taken off the stack, oldest first. */
        private @Nullable Node taken;

        @SuppressWarnings("NullAway.Init") // Set by enlist.
        private WorkerThread owner;

        private static final class Node {
            final Runnable job;

            @Nullable
            Node next;

            Node(Runnable job) {
                this.job = job;
            }
        }

        @Override
        void enlist(WorkerThread worker) {
            owner = worker;
        }

        @Override
        void submit(Runnable job) {
            var node = new Node(job);
            Node before;
            do {
                before = newest;
                node.next = IDLE.equals(before) ? null : before;
            } while (!NEWEST.compareAndSet(this, before, node));
            if (IDLE.equals(before)) {
                owner.wake();
            }
        }

        @Override
        @Nullable
        Runnable next(WorkerThread worker, boolean justWoken) {
            while (taken == null) {
                if (newest == null && NEWEST.compareAndSet(this, null, IDLE)) {
                    return null;
                }
                for (Node node = NEWEST.getAndSet(this, null); node != null; ) {
                    Node older = node.next;
                    node.next = taken;
                    taken = node;
                    node = older;
                }
            }
            Runnable job = taken.job;
            taken = taken.next;
            return job;
        }

        @Override
        boolean hasNewJobs() {
            Node node = newest;
            return node != null && !IDLE.equals(node);
        }
    }

    /**
     * The queue of all workers. While a job waits and a worker is idle, one worker is on its way; as it takes a job it
     * wakes the next. So no job waits behind a busy worker, and yet a burst of quick jobs wakes few.
     */
    static final class Shared extends WorkQueue {
        private final Queue<Runnable> jobs = new ConcurrentLinkedQueue<>();
        private final boolean longestIdleFirst;
        private final ArrayDeque<WorkerThread> idle = new ArrayDeque<>(); // Guarded by this.
        private volatile boolean anyIdle = true; // Written under this.
        private final AtomicBoolean waking = new AtomicBoolean();

        Shared(boolean longestIdleFirst) {
            this.longestIdleFirst = longestIdleFirst;
        }

        @Override
        synchronized void enlist(WorkerThread worker) {
            idle.add(worker);
        }

        @Override
        void submit(Runnable job) {
            jobs.add(job);
            wakeIfNeeded();
        }

        @Override
        @Nullable
        Runnable next(WorkerThread worker, boolean justWoken) {
            Runnable job = jobs.poll();
            if (job == null) {
                rest(worker);
            }
            if (justWoken) {
                waking.set(false);
            }
            wakeIfNeeded();
            return job;
        }

        @Override
        boolean hasNewJobs() {
            return !jobs.isEmpty();
        }

        /** Follows every change to the three conditions, so whoever makes the last of them true sees them all. */
        private void wakeIfNeeded() {
            while (!waking.get() && anyIdle && !jobs.isEmpty() && waking.compareAndSet(false, true)) {
                WorkerThread worker = takeIdle();
                if (worker != null) {
                    worker.wake();
                    return;
                }
                waking.set(false);
            }
        }

        private synchronized void rest(WorkerThread worker) {
            if (longestIdleFirst) {
                idle.addLast(worker);
            } else {
                idle.addFirst(worker);
            }
            anyIdle = true;
        }

        private synchronized @Nullable WorkerThread takeIdle() {
            WorkerThread worker = idle.poll();
            anyIdle = !idle.isEmpty();
            return worker;
        }
    }
}
