package dev.millpond.pool.internal;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A lock for short sections that never block. It is not reentrant.
 *
 * <p>A monitor or a {@code ReentrantLock} wakes one successor, and if that is a virtual thread with no carrier, the
 * platform threads behind it wait as well. Here each thread retries by itself, so none depends on another's turn.
 */
public class SpinLock {
    private static final AtomicIntegerFieldUpdater<SpinLock> HELD =
            AtomicIntegerFieldUpdater.newUpdater(SpinLock.class, "held");
    private static final int SPINS = Runtime.getRuntime().availableProcessors() > 1 ? 1024 : 1;
    private static final long SHORTEST_PAUSE = 10_000;
    private static final long LONGEST_PAUSE = 1_000_000;

    private volatile int held;

    /** An open lock. */
    public SpinLock() {}

    /** Runs the section under the lock, and returns its result. */
    public <R extends @Nullable Object> R call(Supplier<R> section) {
        if (!HELD.compareAndSet(this, 0, 1)) {
            acquire();
        }
        try {
            return section.get();
        } finally {
            held = 0; // Not a call, which a full stack could refuse.
        }
    }

    /** Runs the section under the lock. */
    public void run(Runnable section) {
        call(() -> {
            section.run();
            return true;
        });
    }

    private void acquire() {
        for (long pause = SHORTEST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
            for (int i = 0; i < SPINS; i++) {
                if (held == 0 && HELD.compareAndSet(this, 0, 1)) {
                    return;
                }
                Thread.onSpinWait();
            }
            // The holder has lost its core. This may use up a permit, so callers look at their state before they park.
            LockSupport.parkNanos(this, pause);
        }
    }
}
