package dev.millpond.lock;

/** A mutex or a spin lock. Its two hottest methods have a short cut that compiles with no virtual call. */
final class MutexView extends LockView implements ProcessMutex {
    private final ExclusiveAccess access;

    MutexView(Handle handle) {
        super(handle, handle.seat.accesses.getFirst(), null);
        access = (ExclusiveAccess) handle.seat.accesses.getFirst();
    }

    @Override
    public void lock() {
        handle.requireOpen();
        if (!(handle.seat.turn.allows(Turn.NO_TICKET) && access.tryTakeFree() && keep())) {
            super.lock();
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
