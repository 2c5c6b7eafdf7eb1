package dev.millpond.lock;

/**
 * An open lock on a file that other programs may lock too. Used as a plain lock, it is its own {@link #writeLock()}.
 * See {@link ProcessLocks#file}.
 */
public interface ProcessFileLock extends ProcessMutex, ProcessReadWriteLock {}
