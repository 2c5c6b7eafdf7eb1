package dev.millpond.pool;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A caller in the queue. It leaves with a slot or a refusal, or by taking itself out. */
final class Waiter<T> {
    final Thread thread = Thread.currentThread();
    final long since;
    final long deadline;

    // Written under the engine's lock.
    volatile @Nullable Slot<T> slot;
    /** Built by the waiter, so that the stack trace is its own. */
    volatile @Nullable Supplier<PoolException> refusal;
    /** False while the waiter parks with no timer, and relies on the housekeeper to warn it of its deadline. */
    volatile boolean timesItself;

    // Guarded by the engine's lock.
    @Nullable
    Waiter<T> previous;

    @Nullable
    Waiter<T> next;

    Waiter(long now, long timeout) {
        since = now;
        deadline = now + timeout;
        // A virtual thread's timed park costs more than the rest of a hand-off, and few waits near their deadline.
        timesItself = timeout < 2 * Housekeeper.WARNING || !thread.isVirtual();
    }

    boolean isAnswered() {
        return slot != null || refusal != null;
    }
}
