package dev.millpond.lock;

/** A mutex, a spin lock or a write lock: the file's only cell. */
final class ExclusiveAccess extends Access {
    private static final long LONG_SPIN_NANOS = 50_000;
    private static final long NOBODY = 0;

    private final Holders holders;
    private final int number;
    private final boolean hasReaders;
    private final long spinNanos;

    // Guarded by the cell. Others read the owner without it, but can never see their own id there. It is an id because
    // storing a reference would cost a garbage collector barrier.
    private long owner = NOBODY;
    private long reentries;
    private boolean previousHolderDied;

    ExclusiveAccess(Seat seat, Kind kind) {
        super(seat);
        holders = seat.holders;
        number = seat.number;
        hasReaders = kind.hasReaders();
        spinNanos = kind == Kind.SPIN ? LONG_SPIN_NANOS : BRIEF_SPIN_NANOS;
    }

    @Override
    boolean tryTake() {
        int cell = holders.cell(0);
        if (Holders.isHeld(cell) || (hasReaders && holders.hasReaders()) || !holders.swapCell(0, cell, number)) {
            return false;
        }
        boolean died = cell != Holders.FREE;
        if (hasReaders) {
            // A reader counts itself and then reads the cell; a writer does the opposite. One sees the other.
            if (holders.hasReaders()) {
                holders.releaseCell(0, died);
                seat.released();
                return false;
            }
            died |= holders.takeReaderDeath();
        }
        return own(died);
    }

    /** {@link #tryTake} for a lock without readers that is probably free: it skips the look before the swap. */
    boolean tryTakeFree() {
        return holders.swapCell(0, Holders.FREE, number) && own(false);
    }

    private boolean own(boolean died) {
        owner = Thread.currentThread().threadId();
        previousHolderDied = died;
        return true;
    }

    @Override
    boolean tryReenter() {
        if (!isHeldByCurrentThread()) {
            return false;
        }
        reentries++;
        return true;
    }

    @Override
    void release(boolean used) {
        if (!isHeldByCurrentThread()) {
            throw notHeld();
        }
        if (reentries > 0) {
            reentries--;
            return;
        }
        owner = NOBODY;
        holders.releaseCell(0, !used && previousHolderDied);
        seat.released();
    }

    @Override
    boolean isHeldByCurrentThread() {
        return owner == Thread.currentThread().threadId();
    }

    @Override
    boolean previousHolderDied() {
        return previousHolderDied;
    }

    @Override
    boolean looksFree() {
        return !Holders.isHeld(holders.cell(0)) && !(hasReaders && holders.hasReaders());
    }

    @Override
    boolean isHeldInThisProcess() {
        return holders.cell(0) == number;
    }

    @Override
    long spinNanos() {
        return spinNanos;
    }
}
