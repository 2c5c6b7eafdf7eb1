package dev.millpond.lock;

/** A mutex or a spin lock. It repeats the two hottest methods so that they compile with no virtual call. */
final class MutexView extends LockView implements ProcessMutex {
    private final ExclusiveAccess access;

    MutexView(Handle handle) {
        super(handle, handle.seat.accesses.getFirst(), null);
        access = (ExclusiveAccess) handle.seat.accesses.getFirst();
    }

    @Override
    public void lock() {
        if (!tryAtOnce(access)) {
            await(WaitQueue.FOREVER, false);
        }
    }

    @Override
    public void unlock() {
        access.release(true);
    }

    @Override
    public void close() {
        handle.close();
    }
}
