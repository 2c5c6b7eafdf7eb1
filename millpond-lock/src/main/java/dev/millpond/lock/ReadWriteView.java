package dev.millpond.lock;

/** A read-write lock or a file lock. It is its own write lock, which only {@link ProcessFileLock} makes public. */
final class ReadWriteView extends LockView implements ProcessFileLock {
    private final LockView readLock;

    ReadWriteView(Handle handle) {
        super(handle, handle.seat.accesses.getFirst(), handle.seat.accesses.getLast());
        readLock = new LockView(handle, handle.seat.accesses.getLast(), null);
    }

    @Override
    public ProcessLock readLock() {
        return readLock;
    }

    @Override
    public ProcessLock writeLock() {
        return this;
    }

    @Override
    public void close() {
        handle.close();
    }
}
