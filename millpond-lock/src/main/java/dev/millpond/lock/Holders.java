package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.HashSet;
import java.util.Set;

/**
 * The record in the lock file of which seat holds what: a cell for each permit or exclusive hold, and for read-write
 * kinds a count of readers for each seat.
 */
final class Holders {
    static final int FREE = 0;

    /** Free, because its holder died. */
    private static final int ORPHANED = -1;

    private static final VarHandle INT = JAVA_INT.varHandle();

    private final MemorySegment memory;
    private final Format format;

    Holders(MemorySegment memory, Format format) {
        this.memory = memory;
        this.format = format;
    }

    static boolean isHeld(int cell) {
        return cell > FREE;
    }

    int cell(int index) {
        return (int) INT.getVolatile(memory, Format.cell(index));
    }

    boolean swapCell(int index, int expected, int value) {
        return INT.compareAndSet(memory, Format.cell(index), expected, value);
    }

    void releaseCell(int index, boolean orphaned) {
        INT.setVolatile(memory, Format.cell(index), orphaned ? ORPHANED : FREE);
    }

    void addReaders(int seat, int change) {
        var _ = (int) INT.getAndAdd(memory, Format.readers(seat), change);
    }

    boolean hasReaders() {
        for (int seat = highestReadingSeat(); seat > 0; seat--) {
            if (isReading(seat)) {
                return true;
            }
        }
        return false;
    }

    /** Whether a reader has died since the last call. Only a writer that holds the lock asks. */
    boolean takeReaderDeath() {
        return (int) INT.getVolatile(memory, Format.READER_DIED) != 0
                && (int) INT.getAndSet(memory, Format.READER_DIED, 0) != 0;
    }

    /** Makes writers look at this seat's readers from now on. */
    void admit(int seat) {
        int highest;
        do {
            highest = (int) INT.getVolatile(memory, Format.HIGHEST_SEAT);
        } while (highest < seat && !INT.compareAndSet(memory, Format.HIGHEST_SEAT, highest, seat));
    }

    /** The seats that hold anything. */
    Set<Integer> seats() {
        Set<Integer> seats = new HashSet<>();
        int previous = FREE;
        for (int index = 0; index < format.permits(); index++) {
            int cell = cell(index);
            if (isHeld(cell) && cell != previous) {
                seats.add(cell);
                previous = cell;
            }
        }
        for (int seat = highestReadingSeat(); seat > 0; seat--) {
            if (isReading(seat)) {
                seats.add(seat);
            }
        }
        return seats;
    }

    /**
     * Frees what a dead seat held, and returns whether there was anything. The caller has the seat's byte locked. If
     * it dies part of the way through, the next caller does the rest.
     */
    boolean evict(int seat) {
        boolean found = false;
        for (int index = 0; index < format.permits(); index++) {
            found |= cell(index) == seat && swapCell(index, seat, ORPHANED);
        }
        if (seat <= highestReadingSeat() && isReading(seat)) {
            INT.setVolatile(memory, Format.READER_DIED, 1);
            INT.setVolatile(memory, Format.readers(seat), 0);
            found = true;
        }
        return found;
    }

    private boolean isReading(int seat) {
        return (int) INT.getVolatile(memory, Format.readers(seat)) != 0;
    }

    private int highestReadingSeat() {
        return format.kind().hasReaders()
                ? Math.min((int) INT.getVolatile(memory, Format.HIGHEST_SEAT), Format.MAX_SEATS)
                : 0;
    }
}
