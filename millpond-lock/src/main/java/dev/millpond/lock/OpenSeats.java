package dev.millpond.lock;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One seat for each lock file that this process has open, whatever names it was opened by. */
final class OpenSeats {
    /** Guarded by itself. Nothing waits for another process while holding it. */
    private static final Map<Descriptor.Identity, Seat> SEATS = new HashMap<>();

    private OpenSeats() {}

    /** Takes over the record lock, also when it throws. */
    static Handle open(Path path, Format format, int mode, @Nullable RecordLock recordLock) {
        LockFile file = null;
        boolean seated = false;
        try {
            file = LockFile.open(path, format, mode);
            synchronized (SEATS) {
                Seat seat = SEATS.get(file.file().identity());
                if (seat == null) {
                    seat = new Seat(file, recordLock);
                    seated = true;
                    SEATS.put(seat.identity(), seat);
                }
                seat.handles++;
                seat.unused = false;
                return new Handle(seat);
            }
        } finally {
            if (!seated && file != null) {
                file.close();
            }
            if (!seated && recordLock != null) {
                recordLock.close();
            }
        }
    }

    static void handleClosed(Seat seat) {
        synchronized (SEATS) {
            if (--seat.handles == 0) {
                seat.unused = true;
                freeIfIdle(seat);
            }
        }
    }

    static void freeIfIdle(Seat seat) {
        synchronized (SEATS) {
            if (seat.unused && seat.equals(SEATS.get(seat.identity())) && !seat.holdsAnything()) {
                SEATS.remove(seat.identity());
                seat.free();
            }
        }
    }
}
