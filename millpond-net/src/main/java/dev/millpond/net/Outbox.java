package dev.millpond.net;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One connection's output on its way from any thread to the I/O thread, and the count of all its unsent bytes. */
final class Outbox {
    private static final int FIRST_CAPACITY = 128;

    private final int limit;

    /** Bytes in line for the socket: here, or in Netty's queue. */
    private final AtomicLong queued = new AtomicLong();

    /** Bytes that {@link Request}s hold back until their turn. */
    private final AtomicLong held = new AtomicLong();

    private @Nullable Bytes pending; // Guarded by this.
    private volatile boolean closed; // Written under this.
    private volatile int waiters; // Written under this.

    Outbox(int limit) {
        this.limit = limit;
    }

    /** Puts bytes in line, unless closed. */
    synchronized boolean add(byte[] bytes, int length) {
        if (closed) {
            return false;
        }
        if (pending == null) {
            pending = new Bytes(Math.max(length, FIRST_CAPACITY));
        }
        pending.add(bytes, length);
        queued.addAndGet(length);
        return true;
    }

    synchronized @Nullable Bytes take() {
        Bytes taken = pending;
        pending = null;
        return taken;
    }

    void countHeld(int change) {
        held.addAndGet(change);
    }

    void countWritten(int length) {
        queued.addAndGet(-length);
        wakeSenders();
    }

    /** Whether so much is unsent that no more messages should be handled. Far below the limit, to spare the workers. */
    boolean isCongested() {
        return queued.get() + held.get() > limit / 8 && !closed;
    }

    /** Whether a send may go ahead. Replies held back wait for the one whose turn it is, so they never stop that one. */
    boolean hasRoom(boolean itsTurn) {
        long inLine = queued.get();
        return inLine + held.get() < limit || (itsTurn && inLine == 0) || closed;
    }

    synchronized void awaitRoom(BooleanSupplier itsTurn) throws InterruptedException {
        waiters = waiters + 1;
        try {
            while (!hasRoom(itsTurn.getAsBoolean())) {
                wait();
            }
        } finally {
            waiters = waiters - 1;
        }
    }

    void wakeSenders() {
        if (waiters > 0) {
            synchronized (this) {
                notifyAll();
            }
        }
    }

    /** Accepts no more. What is already in line can still be taken. */
    synchronized void close() {
        closed = true;
        wakeSenders();
    }

    boolean isClosed() {
        return closed;
    }

    /** Whether it is closed, and everything has reached the socket. */
    boolean isFinished() {
        return closed && queued.get() == 0;
    }
}
