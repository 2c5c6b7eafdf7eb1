package dev.millpond.lock;

/** An open exclusive lock. See {@link ProcessLocks#mutex}. */
public interface ProcessMutex extends ProcessLock, AutoCloseable {
    /**
     * Closes this handle and fails the threads that wait through it. It never releases a hold: a holder can still
     * unlock, and the file stays open until it has.
     */
    @Override
    void close();
}
