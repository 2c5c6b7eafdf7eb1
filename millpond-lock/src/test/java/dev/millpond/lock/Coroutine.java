package dev.millpond.lock;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import org.awaitility.Awaitility;

/** A virtual thread with a result. */
record Coroutine<T>(Thread thread, FutureTask<T> task) {
    interface Action {
        void run() throws Exception;
    }

    static <T> Coroutine<T> call(Callable<T> body) {
        FutureTask<T> task = new FutureTask<>(body);
        return new Coroutine<>(Thread.startVirtualThread(task), task);
    }

    static Coroutine<Boolean> run(Action body) {
        return call(() -> {
            body.run();
            return true;
        });
    }

    /** Takes and releases the lock. The result is whether the previous holder died. */
    static Coroutine<Boolean> passThrough(ProcessLock lock) {
        return call(() -> {
            try (Hold hold = lock.hold()) {
                return hold.previousHolderDied();
            }
        });
    }

    /** Whether another thread can take the lock right now. It releases it again. */
    static boolean canTake(ProcessLock lock) throws Exception {
        return call(() -> {
                    boolean taken = lock.tryLock();
                    if (taken) {
                        lock.unlock();
                    }
                    return taken;
                })
                .join();
    }

    static void until(Callable<Boolean> condition) {
        Awaitility.await()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(1))
                .atMost(Duration.ofSeconds(60))
                .until(condition);
    }

    boolean isWaiting() {
        return LockSupport.getBlocker(thread) instanceof WaitQueue;
    }

    /** Returns once it waits for a lock. */
    Coroutine<T> waiting() {
        until(this::isWaiting);
        return this;
    }

    T join() throws Exception {
        try {
            return task.get(60, SECONDS);
        } catch (ExecutionException e) {
            if (e.getCause() instanceof Exception failure) {
                throw failure;
            }
            throw e;
        }
    }
}
