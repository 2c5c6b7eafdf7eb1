package dev.millpond.lock;

import java.nio.file.Path;

/** One opening of a lock, which closes independently of the others. */
final class Handle {
    final Seat seat;
    private volatile boolean closed;

    Handle(Seat seat) {
        this.seat = seat;
    }

    static IllegalStateException closed(Path path) {
        return new IllegalStateException("The lock " + path + " is closed");
    }

    boolean isClosed() {
        return closed;
    }

    void requireOpen() {
        if (closed) {
            throw closed(seat.path());
        }
    }

    void close() {
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
        }
        for (Access access : seat.accesses) {
            access.queue.wakeAll(this);
        }
        OpenSeats.handleClosed(seat);
    }
}
