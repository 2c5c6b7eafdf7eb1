package dev.millpond.pool;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.SpinLock;
import dev.millpond.pool.internal.Timer;

/** Where a pool's background work runs, and its lock. Tests substitute threads that they can schedule, or make fail. */
class PoolThreads {
    private final Background background;

    PoolThreads(String pool) {
        background = new Background(pool);
    }

    SpinLock newLock() {
        return new SpinLock();
    }

    void execute(Runnable task) {
        background.execute(task);
    }

    void executeVirtual(Runnable task) {
        background.executeVirtual(task);
    }

    Timer timer(Runnable task) {
        return background.timer(task);
    }

    void set(Timer timer, long nanos) {
        timer.runWithin(nanos);
    }

    void close() {
        background.close();
    }
}
