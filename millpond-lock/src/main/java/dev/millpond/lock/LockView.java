package dev.millpond.lock;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Condition;
import org.jspecify.annotations.Nullable;

/** The blocking, try, timed and interruptible forms of one {@link Access}, through one handle. */
sealed class LockView implements ProcessLock permits MutexView, ReadWriteView {
    private static final int MAX_PAUSES = 64;

    final Handle handle;
    private final Access access;

    /** The read side, if this is the write side of a read-write lock. */
    private final @Nullable Access readSide;

    LockView(Handle handle, Access access, @Nullable Access readSide) {
        this.handle = handle;
        this.access = access;
        this.readSide = readSide;
    }

    @Override
    public void lock() {
        if (!tryAtOnce()) {
            await(WaitQueue.FOREVER, false);
        }
    }

    @Override
    public final void lockInterruptibly() throws InterruptedException {
        var _ = tryLock(WaitQueue.FOREVER, TimeUnit.NANOSECONDS);
    }

    @Override
    public final boolean tryLock() {
        if (tryAtOnce()) {
            return true;
        }
        // Try again whatever this finds: another thread may have been evicting at the same moment.
        handle.seat.evictTheDead();
        return tryAtOnce();
    }

    @Override
    public final boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        long nanos = unit.toNanos(time);
        throwIfInterrupted();
        if (tryAtOnce() || (nanos > 0 && await(nanos, true))) {
            return true;
        }
        throwIfInterrupted();
        return tryLock();
    }

    private boolean tryAtOnce() {
        handle.requireOpen();
        return (handle.seat.turn.allows(Turn.NO_TICKET) && access.tryTake() && keep()) || access.tryReenter();
    }

    /** Backs out of a hold that raced with a close, which may not have seen it. */
    final boolean keep() {
        if (handle.isClosed()) {
            access.release(false);
            handle.requireOpen();
        }
        return true;
    }

    private boolean await(long nanos, boolean interruptible) {
        if (readSide != null && readSide.isHeldByCurrentThread()) {
            throw new IllegalStateException(Thread.currentThread() + " holds the read lock of " + handle.seat.path()
                    + ", so it would wait for the write lock forever. Release the read lock first");
        }
        return (access.queue.isEmpty() && spin(Math.min(nanos, access.spinNanos())))
                || (access.queue.await(handle, nanos, interruptible) && keep());
    }

    /** Backs off between tries, because each takes the cache line away from the holder. */
    private boolean spin(long nanos) {
        long start = System.nanoTime();
        for (int pauses = 4; System.nanoTime() - start < nanos; pauses = Math.min(2 * pauses, MAX_PAUSES)) {
            for (int i = 0; i < pauses; i++) {
                Thread.onSpinWait();
            }
            if (tryAtOnce()) {
                return true;
            }
        }
        return false;
    }

    private void throwIfInterrupted() throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException("Interrupted while waiting for " + handle.seat.path());
        }
    }

    @Override
    public void unlock() {
        access.release(true);
    }

    @Override
    public final Hold hold() throws InterruptedException {
        lockInterruptibly();
        return new Hold(this, access.previousHolderDied());
    }

    @Override
    public final Hold hold(Duration timeout) throws InterruptedException, TimeoutException {
        if (!tryLock(TimeUnit.NANOSECONDS.convert(timeout), TimeUnit.NANOSECONDS)) {
            throw new TimeoutException(
                    handle.seat.path() + " was still held after " + TimeUnit.MILLISECONDS.convert(timeout) + " ms");
        }
        return new Hold(this, access.previousHolderDied());
    }

    @Override
    public final boolean isHeldByCurrentThread() {
        return access.isHeldByCurrentThread();
    }

    @Override
    public final boolean previousHolderDied() {
        if (!access.isHeldByCurrentThread()) {
            throw access.notHeld();
        }
        return access.previousHolderDied();
    }

    @Override
    public final Condition newCondition() {
        throw new UnsupportedOperationException("Locks between processes have no conditions");
    }

    @Override
    public final String toString() {
        return "ProcessLock[" + handle.seat.path() + "]";
    }
}
