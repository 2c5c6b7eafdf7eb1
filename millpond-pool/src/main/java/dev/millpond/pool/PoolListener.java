package dev.millpond.pool;

/**
 * Hears what a pool does. Methods run on whichever thread caused the event, never under the pool's lock, and should be
 * quick. What they throw is logged. Times are in nanoseconds.
 *
 * {@snippet :
 * pool.addListener(new PoolListener() {
 *     public void timedOut(long waitNanos) { alarms.increment(); }
 * });
 * }
 */
public interface PoolListener {
    /**
     * Whether to call {@link #borrowed} and {@link #returned}. They cost each loan two clock reads; the other events
     * cost an uncontended borrow nothing.
     */
    default boolean timesEveryLoan() {
        return false;
    }

    /** A resource was lent. Needs {@link #timesEveryLoan}. */
    default void borrowed(long waitNanos) {}

    /** A loan ended. Needs {@link #timesEveryLoan}. */
    default void returned(long heldNanos) {}

    /** A caller had to queue, and was served. */
    default void waited(long waitNanos) {}

    /** A caller's wait ran out. */
    default void timedOut(long waitNanos) {}

    /** A holder found its resource dead, and got another. */
    default void replaced(long waitNanos) {}

    /** A resource was opened. */
    default void opened(long openNanos) {}

    /** An attempt to open a resource failed. */
    default void openFailed(Throwable failure) {}

    /** A resource was closed. */
    default void closed(CloseReason reason) {}

    /** A loan outlasted the leak warning. The stack trace of {@code borrowedFrom} shows the borrow. */
    default void leaked(Throwable borrowedFrom) {}
}
