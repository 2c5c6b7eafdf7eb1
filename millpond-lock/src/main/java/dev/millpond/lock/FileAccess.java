package dev.millpond.lock;

/**
 * One side of a file lock: the same side of the companion's read-write lock, which does the queueing and notices
 * deaths, plus the kernel's lock on the file itself, which is all that other programs see.
 */
final class FileAccess extends Access {
    private final Access companion;
    private final RecordLock recordLock;

    FileAccess(Seat seat, Access companion, RecordLock recordLock) {
        super(seat);
        this.companion = companion;
        this.recordLock = recordLock;
    }

    /** The kernel's lock comes first, so that waiting for another program leaves the companion alone. */
    @Override
    boolean tryTake() {
        if (!looksFree() || !recordLock.tryAdd(isShared())) {
            return false;
        }
        if (companion.tryTake()) {
            return true;
        }
        recordLock.remove(isShared());
        seat.released();
        return false;
    }

    @Override
    boolean tryReenter() {
        // The caller's hold already covers this one, so the kernel is not asked and cannot refuse.
        return companion.tryReenter() && recordLock.tryAdd(isShared());
    }

    @Override
    void release(boolean used) {
        if (!isHeldByCurrentThread()) {
            throw notHeld();
        }
        try {
            recordLock.remove(isShared());
        } finally {
            companion.release(used);
        }
    }

    @Override
    boolean isHeldByCurrentThread() {
        return companion.isHeldByCurrentThread();
    }

    @Override
    boolean previousHolderDied() {
        return companion.previousHolderDied();
    }

    @Override
    boolean looksFree() {
        return companion.looksFree();
    }

    @Override
    boolean isShared() {
        return companion.isShared();
    }

    @Override
    boolean isHeldInThisProcess() {
        return companion.isHeldInThisProcess();
    }
}
