package dev.millpond.lock;

/** One way of holding a lock, and this process's record of which threads hold it that way. Nothing here waits. */
abstract sealed class Access permits ExclusiveAccess, ReadAccess, PermitAccess, FileAccess {
    /** About what it costs to park and be woken. */
    static final long BRIEF_SPIN_NANOS = 5_000;

    final Seat seat;
    final WaitQueue queue;

    Access(Seat seat) {
        this.seat = seat;
        this.queue = new WaitQueue(this, seat);
    }

    /** Takes a new hold for the calling thread if the lock is free, whoever's turn it is. */
    abstract boolean tryTake();

    /** Takes another hold if the caller's present hold entitles it to one. */
    abstract boolean tryReenter();

    /**
     * Gives up one of the caller's holds.
     *
     * @param used false if the user never got the hold, so that news of a dead holder must be kept for the next
     */
    abstract void release(boolean used);

    abstract boolean isHeldByCurrentThread();

    /** Only for a caller that holds the lock. */
    abstract boolean previousHolderDied();

    /** Whether {@link #tryTake} stands a chance. Writes nothing. */
    abstract boolean looksFree();

    /** Whether any number of threads can hold it at once. */
    boolean isShared() {
        return false;
    }

    /** Whether it is certain that the next release will come from this process. */
    boolean isHeldInThisProcess() {
        return false;
    }

    long spinNanos() {
        return BRIEF_SPIN_NANOS;
    }

    final IllegalMonitorStateException notHeld() {
        return new IllegalMonitorStateException(Thread.currentThread() + " does not hold " + seat.path());
    }
}
