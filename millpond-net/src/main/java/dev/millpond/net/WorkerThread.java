package dev.millpond.net;

import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A worker's virtual thread, which starts when it is first woken, and runs jobs from its queue until stopped. */
final class WorkerThread {
    /** Virtual threads are not preempted, so one whose queue never runs empty has to make room for others itself. */
    private static final int JOBS_PER_YIELD = 128;

    private final Workers owner;
    private final WorkQueue queue;
    private final int id;
    private volatile @Nullable Thread thread;
    private volatile boolean woken;

    WorkerThread(Workers owner, WorkQueue queue, int id) {
        this.owner = owner;
        this.queue = queue;
        this.id = id;
    }

    /** Called by the one thread that took this worker out of its queue's idle state. */
    void wake() {
        IoThread.wake(this::wakeNow);
    }

    private void wakeNow() {
        Thread running = thread;
        if (running == null) {
            running = Thread.ofVirtual()
                    .name("millpond-worker-" + id)
                    .inheritInheritableThreadLocals(false)
                    .unstarted(() ->
                            owner.supervisor.host(() -> owner.newWorker(id).live(this::work)));
            thread = running;
            running.start();
        } else {
            woken = true;
            LockSupport.unpark(running);
        }
    }

    @Nullable
    Thread thread() {
        return thread;
    }

    @SuppressWarnings("ThreadPriorityCheck") // A virtual thread's yield is no hint: it goes to the back of the queue.
    private void work() {
        do {
            int streak = 0;
            for (Runnable job = queue.next(this, true); job != null; job = queue.next(this, false)) {
                job.run();
                if (++streak % JOBS_PER_YIELD == 0) {
                    Thread.yield();
                }
            }
        } while (awaitWake());
    }

    private boolean awaitWake() {
        while (true) {
            Thread.interrupted(); // An interrupt meant for a handler that has ended would keep park from parking.
            if (woken) {
                woken = false;
                return true;
            }
            if (owner.isStopped()) {
                return false;
            }
            LockSupport.park(this);
        }
    }
}
