package dev.millpond.lock;

import java.util.concurrent.locks.ReadWriteLock;

/**
 * An open lock for many readers or one writer, where neither starves the other. A writer may also take the read lock.
 * A reader that would wait for the write lock gets an {@link IllegalStateException} instead of waiting forever.
 *
 * {@snippet :
 * try (Hold _ = lock.readLock().hold()) {
 *     return Files.readString(settings);
 * }
 * }
 */
public interface ProcessReadWriteLock extends ReadWriteLock, AutoCloseable {
    @Override
    ProcessLock readLock();

    @Override
    ProcessLock writeLock();

    /** Closes this handle, as {@link ProcessMutex#close()} does. */
    @Override
    void close();
}
