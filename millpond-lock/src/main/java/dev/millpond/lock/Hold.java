package dev.millpond.lock;

/**
 * One hold of a lock or one permit, for try-with-resources. The thread that took it must close it.
 *
 * {@snippet :
 * try (Hold hold = lock.hold()) {
 *     if (hold.previousHolderDied()) {
 *         repair();
 *     }
 *     update();
 * }
 * }
 */
public final class Hold implements AutoCloseable {
    private final LockView lock;
    private final boolean previousHolderDied;
    private final Thread owner = Thread.currentThread();
    private boolean closed;

    Hold(LockView lock, boolean previousHolderDied) {
        this.lock = lock;
        this.previousHolderDied = previousHolderDied;
    }

    /** What {@link ProcessLock#previousHolderDied()} said when this hold was taken. */
    public boolean previousHolderDied() {
        return previousHolderDied;
    }

    /**
     * Releases the hold. Closing it again does nothing.
     *
     * @throws IllegalMonitorStateException if another thread took it
     */
    @Override
    public void close() {
        if (!owner.equals(Thread.currentThread())) {
            throw new IllegalMonitorStateException(
                    Thread.currentThread() + " cannot close the hold that " + owner + " has on " + lock);
        }
        if (!closed) {
            closed = true;
            lock.unlock();
        }
    }
}
