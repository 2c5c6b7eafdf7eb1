package dev.millpond.pool;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The one resource above the maximum, which a stalled pool opens for {@linkplain Loan#borrowBriefly brief borrowers}.
 *
 * <p>It is doomed from the start, so it always comes back through the engine, and nothing checks or renews it. Where any
 * other doomed slot would close, it is parked here, in no list of idle ones. So it takes nothing from the other waiters,
 * and they cannot take it. Guarded by the engine's lock.
 */
final class Spare<T> {
    /** How long it stays unused, and how long after a failure no other is tried. */
    private static final long PAUSE = TimeUnit.SECONDS.toNanos(1);

    private @Nullable Job opening;
    private @Nullable Slot<T> slot;
    private boolean parked;
    private long parkedAt;
    private long failedAt = System.nanoTime() - PAUSE;

    @Nullable
    Slot<T> slot() {
        return slot;
    }

    /** A failed login may count towards locking the account, so only a caller who came later brings another. */
    boolean mayOpenFor(Waiter<T> newest, long now) {
        return now - failedAt >= PAUSE && newest.since - failedAt >= 0;
    }

    void opensIn(Job job) {
        opening = job;
    }

    boolean isOpenedBy(Job job) {
        return job == opening;
    }

    void opened(Slot<T> opened) {
        slot = opened;
        opening = null;
    }

    void failed(long now) {
        failedAt = now;
        opening = null;
    }

    /** Keeps the slot if it is the spare, and says whether it did. */
    boolean park(Slot<T> returned, long now) {
        if (returned != slot) {
            return false;
        }
        returned.forgetHolder();
        parkedAt = now;
        parked = true;
        return true;
    }

    boolean isParked() {
        return parked;
    }

    boolean isUnused(long now) {
        return parked && now - parkedAt >= PAUSE;
    }

    /** Null unless it is parked. */
    @Nullable
    Slot<T> take() {
        Slot<T> taken = parked ? slot : null;
        parked = false;
        return taken;
    }

    /** From here on the slot closes like any other. Returns whether it was parked, and so has to be closed now. */
    boolean dismiss(Slot<T> dismissed) {
        if (dismissed != slot) {
            return false;
        }
        boolean wasParked = parked;
        parked = false;
        slot = null;
        return wasParked;
    }
}
