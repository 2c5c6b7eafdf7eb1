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
        if (!lockWithoutSleeping()) {
            sleepUntilLocked();
        }
    }

    /** Gives up after some tens of microseconds, and keeps its carrier until then. */
    final boolean lockWithoutSleeping() {
        return HELD.compareAndSet(this, 0, 1) || spinForLock();
    }

    final void unlock() {
        HELD.setRelease(this, 0);
    }

    /** Keeps off the cache line between attempts, so that the holder gets a run of operations at full speed. */
    private boolean spinForLock() {
        int pause = pauseNanos();
        // Where items come singly there is no run to wait out, and the holder is about to let go.
        for (int look = 0; pause == Pacing.SHORTEST_PAUSE_NANOS && look < QUICK_LOOKS; look++) {
            if (tryLock()) {
                return true;
            }
            Thread.onSpinWait();
        }
        for (; pause <= LONGEST_PAUSE_NANOS; pause *= 2) {
            Pacing.pause(pause);
            if (tryLock()) {
                return true;
            }
        }
        return false;
    }

    /**
     * The holder has been suspended, and may need this core or carrier to resume. An interrupt is set aside until the
     * end: both its status and the permit that comes with restoring it would turn the parks into a spin.
     */
    @SuppressWarnings("ThreadPriorityCheck") // The yield is a courtesy: nothing depends on it.
    private void sleepUntilLocked() {
        boolean interrupted = false;
        int yields = 0;
        do {
            if (yields < YIELDS) {
                yields++;
                Thread.yield();
            } else {
                interrupted |= Thread.interrupted();
                LockSupport.parkNanos(this, NAP_NANOS);
            }
        } while (!tryLock());
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean tryLock() {
        return held == 0 && HELD.compareAndSet(this, 0, 1);
    }
}
