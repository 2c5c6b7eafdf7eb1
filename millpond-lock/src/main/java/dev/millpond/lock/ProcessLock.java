package dev.millpond.lock;

import java.time.Duration;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;

/**
 * A {@link Lock} that excludes other processes as well as other threads, and is freed if its holder's process dies.
 *
 * <p>It belongs to the thread that took it and is re-entrant, through any handle to the same file. {@link #unlock()} by
 * another thread throws {@link IllegalMonitorStateException}. {@link #tryLock()} does not overtake a waiter that has
 * been next in line for more than a millisecond. There are no conditions. Taking it through a closed handle throws
 * {@link IllegalStateException}.
 */
public interface ProcessLock extends Lock {
    /** Takes the lock like {@link #lockInterruptibly()}, for try-with-resources. */
    Hold hold() throws InterruptedException;

    /** Takes the lock for try-with-resources, or throws when the time is up. */
    Hold hold(Duration timeout) throws InterruptedException, TimeoutException;

    /**
     * Whether the caller got the lock because its last holder's process ended without releasing it, so that what it
     * guards may be half updated. A writer hears of dead readers and writers; readers hear of a dead writer until
     * another writer has held the lock.
     *
     * @throws IllegalMonitorStateException if the caller does not hold the lock
     */
    boolean previousHolderDied();

    /** Whether the calling thread holds this lock. */
    boolean isHeldByCurrentThread();
}
