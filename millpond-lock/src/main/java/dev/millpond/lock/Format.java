package dev.millpond.lock;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * Version 1 of the lock file, as docs/locks.md specifies it. Different releases share one file at the same time, so
 * nothing here may change.
 *
 * @param permits the number of cells: 1 for every kind but a semaphore
 */
record Format(Kind kind, int permits) {
    static final int VERSION = 1;
    static final int MAX_SEATS = 1024;
    static final int MAX_PERMITS = 65_536;

    static final int HEADER_SIZE = 64;
    static final long TURN = 64;
    static final long TICKETS = 72;
    static final long BELL = 80;
    static final long HIGHEST_SEAT = 84;
    static final long READER_DIED = 88;
    static final long CELLS = 128;

    /** The byte that is locked while a new file is filled in. Seat n locks byte n. */
    static final long SET_UP_BYTE = 0;

    private static final byte[] MAGIC = "MPNDLOCK".getBytes(US_ASCII);

    static long cell(int index) {
        return CELLS + 4L * index;
    }

    /** Each seat counts its readers on a cache line of its own. */
    static long readers(int seat) {
        return CELLS + 64L * seat;
    }

    static boolean hasMagic(byte[] start) {
        return start.length >= MAGIC.length && Arrays.equals(start, 0, MAGIC.length, MAGIC, 0, MAGIC.length);
    }

    long size() {
        return kind.hasReaders() ? readers(MAX_SEATS + 1) : cell(permits);
    }

    byte[] header() {
        return ByteBuffer.allocate(HEADER_SIZE)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(MAGIC)
                .putInt(VERSION)
                .putInt(kind.code)
                .putInt(permits)
                .array();
    }

    /** Refuses a file that is neither empty nor of this format. */
    void check(Descriptor file) {
        byte[] start = file.readStart(HEADER_SIZE);
        if (start.length == 0) {
            return;
        }
        if (start.length < HEADER_SIZE || !hasMagic(start)) {
            throw file.refusal("it is not a Millpond lock file. Name a path that is missing or empty, or use"
                    + " ProcessLocks.file to lock a file that holds other data");
        }
        ByteBuffer header = ByteBuffer.wrap(start).order(ByteOrder.LITTLE_ENDIAN);
        int itsVersion = header.getInt(8);
        int itsKind = header.getInt(12);
        int itsPermits = header.getInt(16);
        if (itsVersion != VERSION) {
            throw file.refusal("it has format version " + itsVersion + ", and this release reads version " + VERSION
                    + ". Upgrade Millpond or name another path");
        }
        if (itsKind != kind.code) {
            throw file.refusal("it is " + Kind.describe(itsKind) + ", not " + kind.description
                    + ". Open it as that kind or name another path");
        }
        if (itsPermits != permits) {
            throw file.refusal("its permit count is " + itsPermits + ", not " + permits
                    + ". Ask for the same count, or delete the file while no process has it open");
        }
    }
}
