package dev.millpond.lock;

/** A read lock: one count in this seat's tally for each reading thread. */
final class ReadAccess extends Access {
    private static final class Reader {
        long holds;
        boolean writerDied;
    }

    private final ExclusiveAccess write;

    @SuppressWarnings("ThreadLocalUsage") // Holds are per lock. A Reader refers to nothing, so it pins nothing.
    private final ThreadLocal<Reader> readers = ThreadLocal.withInitial(Reader::new);

    ReadAccess(Seat seat, ExclusiveAccess write) {
        super(seat);
        this.write = write;
    }

    @Override
    boolean tryTake() {
        if (!looksFree()) {
            return false;
        }
        Reader reader = readers.get();
        if (reader.holds == 0) {
            seat.holders.addReaders(seat.number, 1);
            int cell = seat.holders.cell(0);
            if (Holders.isHeld(cell)) {
                leave();
                return false;
            }
            // A reader cannot repair anything, so the news stays in the cell until a writer has had it.
            reader.writerDied = cell != Holders.FREE;
        }
        reader.holds++;
        return true;
    }

    @Override
    boolean tryReenter() {
        Reader reader = readers.get();
        if (reader.holds == 0) {
            if (!write.isHeldByCurrentThread()) {
                return false;
            }
            seat.holders.addReaders(seat.number, 1);
            reader.writerDied = write.previousHolderDied();
        }
        reader.holds++;
        return true;
    }

    @Override
    void release(boolean used) {
        Reader reader = readers.get();
        if (reader.holds == 0) {
            throw notHeld();
        }
        if (--reader.holds == 0) {
            leave();
        }
    }

    private void leave() {
        seat.holders.addReaders(seat.number, -1);
        seat.released();
    }

    @Override
    boolean isHeldByCurrentThread() {
        return readers.get().holds > 0;
    }

    @Override
    boolean previousHolderDied() {
        return readers.get().writerDied;
    }

    @Override
    boolean looksFree() {
        return !Holders.isHeld(seat.holders.cell(0));
    }

    @Override
    boolean isShared() {
        return true;
    }

    @Override
    boolean isHeldInThisProcess() {
        return write.isHeldInThisProcess();
    }
}
