package dev.millpond.coroutine;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;

/**
 * A lock for sections of a few dozen instructions that never block. It is a superclass so that the lock and the fields
 * that it guards arrive in one cache line.
 */
abstract class SpinLock {
    private static final VarHandle HELD = Waits.intField(MethodHandles.lookup(), "held");
    private static final int LONGEST_PAUSE_NANOS = 16_000;
    private static final int YIELDS = 8;
    private static final long NAP_NANOS = 50_000;
    private static final int QUICK_LOOKS = 50;

    private volatile int held;

    /** How long to leave another thread alone with the guarded state. More than zero. */
    abstract int pauseNanos();

    final void lock() {
        if (!HELD.compareAndSet(this, 0, 1)) {
            lockContended();
        }
    }

    final void unlock() {
        HELD.setRelease(this, 0);
    }

    /** Keeps off the cache line between attempts, so that the holder gets a run of operations at full speed. */
    @SuppressWarnings("ThreadPriorityCheck") // The yield is a courtesy: nothing depends on it.
    private void lockContended() {
        int pause = pauseNanos();
        // Where items come singly there is no run to wait out, and the holder is about to let go.
        for (int look = 0; pause == Pacing.SHORTEST_PAUSE_NANOS && look < QUICK_LOOKS; look++) {
            if (tryLock()) {
                return;
            }
            Thread.onSpinWait();
        }
        int yields = 0;
        do {
            if (pause <= LONGEST_PAUSE_NANOS) {
                Pacing.pause(pause);
                pause *= 2;
            } else if (yields < YIELDS) {
                yields++;
                Thread.yield();
            } else {
                // The holder has been suspended, and may need this core or carrier to resume.
                nap();
            }
        } while (!tryLock());
    }

    /** Sets any interrupt aside, since it would turn the park into a spin that keeps the carrier from the holder. */
    private void nap() {
        boolean interrupted = Thread.interrupted();
        LockSupport.parkNanos(this, NAP_NANOS);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean tryLock() {
        return held == 0 && HELD.compareAndSet(this, 0, 1);
    }
}
