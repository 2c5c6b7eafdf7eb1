package dev.millpond.pool;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The resources above the maximum, which go to waiters that the {@link StallWatch} has chosen.
 *
 * <p>A spare is doomed from the start, so it always comes back through the engine, and nothing checks or renews it. Where
 * any other doomed slot would close, one spare is parked here, in no list of idle ones. So spares take nothing from the
 * other waiters, who cannot take them. Guarded by the engine's lock.
 */
final class Spares<T> {
    /** A borrower may keep its spare and go on to wait for a second lock, whose owner then needs another. */
    static final int MOST = 8;

    private static final long LONGEST_PARK = TimeUnit.SECONDS.toNanos(5);
    private static final long AFTER_FAILURE = TimeUnit.SECONDS.toNanos(1);

    /** It may have left the queue since. */
    LockOwners.@Nullable Owner<T> wantedBy;

    @Nullable
    Job opening;

    private @Nullable Slot<T> parked;
    private long parkedAt;

    /** How many the queue had served in their turn when a spare was last lent. */
    private long servedThen = -1;

    private boolean failing;
    private boolean rejected;
    private long failedAt;

    /** A rejected login may count towards locking the account, so only a caller who came later brings another. */
    boolean mayOpenFor(Waiter<T> waiter, long now) {
        return !failing || (now - failedAt >= AFTER_FAILURE && (!rejected || waiter.since - failedAt >= 0));
    }

    void forgetFailure() {
        failing = false;
    }

    void opened() {
        opening = null;
        failing = false;
    }

    /** Returns whether the open before it had succeeded. */
    boolean failed(boolean wasRejected, long now) {
        boolean first = !failing;
        opening = null;
        failing = true;
        rejected = wasRejected;
        failedAt = now;
        return first;
    }

    /** Keeps the slot if it is a spare and no other is kept, and says whether it did. */
    boolean park(Slot<T> slot, long now) {
        if (!slot.spare || parked != null) {
            return false;
        }
        slot.forgetHolder();
        parkedAt = now;
        parked = slot;
        return true;
    }

    @Nullable
    Slot<T> parked() {
        return parked;
    }

    boolean isUnused(long now) {
        return now - parkedAt >= LONGEST_PARK;
    }

    /** Takes the parked spare, if there is one, for a loan. {@code served} is the queue's count. */
    @Nullable
    Slot<T> takeFor(LockOwners.Owner<T> owner, long served) {
        Slot<T> taken = parked;
        if (taken != null) {
            parked = null;
            wantedBy = null;
            taken.chosenFor = owner.stack();
            taken.firstInStall = served != servedThen;
            servedThen = served;
        }
        return taken;
    }

    /** From here on the slot closes like any other. Returns whether it was parked, and so has to be closed now. */
    boolean dismiss(Slot<T> slot) {
        slot.spare = false;
        if (slot != parked) {
            return false;
        }
        parked = null;
        return true;
    }
}
