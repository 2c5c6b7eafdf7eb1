package dev.millpond.lock;

import java.util.Arrays;

/** A semaphore: one cell for each permit. */
final class PermitAccess extends Access {
    /** A thread's permits, newest last: the cell's index, complemented if its previous holder died. */
    private static final class Permits {
        int[] cells = new int[2];
        int count;
    }

    private final int permits;

    @SuppressWarnings("ThreadLocalUsage") // Holds are per lock. Permits refers to nothing, so it pins nothing.
    private final ThreadLocal<Permits> held = ThreadLocal.withInitial(Permits::new);

    /** Where a free cell is likely. Any index will do, so races on it are harmless. */
    private int hint;

    PermitAccess(Seat seat, int permits) {
        super(seat);
        this.permits = permits;
        // Processes start a cache line apart.
        this.hint = (seat.number - 1) * 16 % permits;
    }

    @Override
    boolean tryTake() {
        Permits mine = held.get();
        if (mine.count == mine.cells.length) {
            mine.cells = Arrays.copyOf(mine.cells, mine.count * 2);
        }
        int index = hint;
        for (int left = permits; left > 0; left--) {
            int next = index + 1 == permits ? 0 : index + 1;
            int cell = seat.holders.cell(index);
            if (!Holders.isHeld(cell) && seat.holders.swapCell(index, cell, seat.number)) {
                mine.cells[mine.count++] = cell == Holders.FREE ? index : ~index;
                hint = next;
                return true;
            }
            index = next;
        }
        return false;
    }

    @Override
    boolean tryReenter() {
        return false;
    }

    @Override
    void release(boolean used) {
        Permits mine = held.get();
        if (mine.count == 0) {
            throw notHeld();
        }
        int entry = mine.cells[--mine.count];
        int index = entry < 0 ? ~entry : entry;
        hint = index;
        seat.holders.releaseCell(index, !used && entry < 0);
        seat.released();
    }

    @Override
    boolean isHeldByCurrentThread() {
        return held.get().count > 0;
    }

    @Override
    boolean previousHolderDied() {
        Permits mine = held.get();
        return mine.cells[mine.count - 1] < 0;
    }

    @Override
    boolean looksFree() {
        return available() > 0;
    }

    int available() {
        int free = 0;
        for (int index = 0; index < permits; index++) {
            free += Holders.isHeld(seat.holders.cell(index)) ? 0 : 1;
        }
        return free;
    }
}
