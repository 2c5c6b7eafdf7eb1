package dev.millpond.pool;

import dev.millpond.pool.internal.Carriers;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A caller in the queue. It leaves with a slot or a refusal, or by taking itself out. */
final class Waiter<T> {
    final Thread thread = Thread.currentThread();
    final long since;
    final long deadline;
    /** It may be lent a spare. See {@link Loan#borrowLate}. */
    final boolean late;

    /** An error took the caller away. A field, because a handler on a full stack cannot make a call. */
    volatile boolean abandoned;

    // The queue's own.
    @Nullable
    Waiter<T> previous;

    @Nullable
    Waiter<T> next;

    // Written under the engine's lock.
    private volatile @Nullable Slot<T> slot;
    /** Built by the waiter, so that the stack trace is its own. */
    private volatile @Nullable Supplier<PoolException> refusal;
    /** False while the waiter parks with no timer, and relies on the housekeeper to warn it of its deadline. */
    private volatile boolean timed;

    private volatile boolean expired;

    Waiter(long now, long timeout, boolean late) {
        this.late = late;
        since = now;
        deadline = now + timeout;
        // A timed park costs more than the rest of a hand-off, and few waits near their deadline.
        timed = timeout < 2 * Housekeeper.WARNING;
    }

    @Nullable
    Slot<T> slot() {
        return slot;
    }

    @Nullable
    Supplier<PoolException> refusal() {
        return refusal;
    }

    boolean isAnswered() {
        return slot != null || refusal != null;
    }

    boolean isTimed() {
        return timed;
    }

    long timeLeft(long now) {
        return expired ? 0 : deadline - now;
    }

    void serve(Slot<T> lent, boolean recalled) {
        lent.lend(this, recalled);
        slot = lent;
    }

    void refuse(Supplier<PoolException> reason) {
        refusal = reason;
        wake();
    }

    void warnOfDeadline() {
        timed = true;
        wake();
    }

    /** Makes the wait run out now. */
    void expire() {
        expired = true;
        warnOfDeadline();
    }

    void wake() {
        if (thread != Thread.currentThread()) {
            Carriers.wake(thread);
        }
    }
}
