package dev.millpond.lock;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * An open semaphore whose permits are shared between processes, and come back if their holder's process dies. Unlike
 * the JDK's, a permit belongs to the thread that took it. Each acquisition takes one more permit.
 *
 * {@snippet :
 * try (Hold _ = encoders.hold()) {
 *     encode(video);
 * }
 * }
 */
public final class ProcessSemaphore implements AutoCloseable {
    private final PermitAccess permits;
    private final LockView view;

    ProcessSemaphore(Handle handle) {
        permits = (PermitAccess) handle.seat.accesses.getFirst();
        view = new LockView(handle, permits, null);
    }

    /** Waits for a permit. */
    public void acquire() throws InterruptedException {
        view.lockInterruptibly();
    }

    /** Waits for a permit through any interrupts, and keeps the interrupt status. */
    public void acquireUninterruptibly() {
        view.lock();
    }

    /** Takes a permit if one is free and no waiter is due to get it. */
    public boolean tryAcquire() {
        return view.tryLock();
    }

    /** Waits for a permit, and returns false when the time is up. */
    public boolean tryAcquire(long time, TimeUnit unit) throws InterruptedException {
        return view.tryLock(time, unit);
    }

    /**
     * Returns the caller's newest permit.
     *
     * @throws IllegalMonitorStateException if the caller has none
     */
    public void release() {
        permits.release(true);
    }

    /** Waits for a permit, for try-with-resources. */
    public Hold hold() throws InterruptedException {
        return view.hold();
    }

    /** Waits for a permit for try-with-resources, or throws when the time is up. */
    public Hold hold(Duration timeout) throws InterruptedException, TimeoutException {
        return view.hold(timeout);
    }

    /**
     * Whether the caller's newest permit was last held by a process that ended without releasing it.
     *
     * @throws IllegalMonitorStateException if the caller has none
     */
    public boolean previousHolderDied() {
        return view.previousHolderDied();
    }

    /** The permits that no live process holds at this moment. */
    public int availablePermits() {
        view.handle.requireOpen();
        view.handle.seat.evictTheDead();
        return permits.available();
    }

    /** Closes this handle, as {@link ProcessMutex#close()} does. */
    @Override
    public void close() {
        view.handle.close();
    }

    @Override
    public String toString() {
        return "ProcessSemaphore[" + view.handle.seat.path() + "]";
    }
}
