package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One connection's output on its way from any thread to the I/O thread, and the count of all its unsent bytes. */
final class Outbox {
    private static final int FIRST_CAPACITY = 128;
    private static final int LARGE = 8 << 10;

    /** Output is written in pieces, so that a slow reader's progress shows and frees memory. */
    private static final int PIECE = 64 << 10;

    private final int limit;
    private final SendBudget budget;

    final Pace pace = new Pace();

    /** Bytes in line for the socket: here, or in Netty's queue. */
    private final AtomicLong queued = new AtomicLong();

    /** Bytes that {@link Request}s hold back until their turn. */
    private final AtomicLong held = new AtomicLong();

    private @Nullable List<ByteBuf> pending; // Guarded by this.
    private @Nullable ByteBuf gathered; // The last pending piece, if small sends may add to it. Guarded by this.
    private volatile boolean closed; // Written under this.
    private volatile int waiters; // Written under this.

    Outbox(int limit, SendBudget budget) {
        this.limit = limit;
        this.budget = budget;
    }

    /** Puts a copy of the bytes in line, unless closed. */
    boolean add(byte[] bytes, int length) {
        return !closed && (length < LARGE ? gather(bytes, length) : addLarge(bytes, length));
    }

    /** Small sends share a heap buffer, which is quicker to get than a pooled one. */
    private synchronized boolean gather(byte[] bytes, int length) {
        if (closed) {
            return false;
        }
        if (gathered == null || gathered.readableBytes() + length > PIECE) {
            gathered = Buffers.onHeap(Math.max(length, FIRST_CAPACITY));
            pending().add(gathered);
        }
        gathered.writeBytes(bytes, 0, length);
        count(queued, length);
        return true;
    }

    /** Copies straight to the buffers that the socket is written from, and all or nothing if memory runs out. */
    private boolean addLarge(byte[] bytes, int length) {
        var pieces = new ArrayList<ByteBuf>();
        boolean added = false;
        try {
            for (int from = 0; from < length; from += PIECE) {
                int size = Math.min(PIECE, length - from);
                pieces.add(ByteBufAllocator.DEFAULT.ioBuffer(size).writeBytes(bytes, from, size));
            }
            synchronized (this) {
                if (!closed) {
                    added = pending().addAll(pieces);
                    gathered = null;
                    count(queued, length);
                }
            }
            return added;
        } finally {
            if (!added) {
                pieces.forEach(ByteBuf::release);
            }
        }
    }

    private List<ByteBuf> pending() {
        if (pending == null) {
            pending = new ArrayList<>(1);
        }
        return pending;
    }

    /** The pieces that are in line, which the caller must write or release. */
    synchronized @Nullable List<ByteBuf> take() {
        List<ByteBuf> taken = pending;
        pending = null;
        gathered = null;
        return taken;
    }

    /** Closes, and drops what is in line. */
    void discard() {
        close();
        List<ByteBuf> pieces = take();
        if (pieces != null) {
            count(queued, -pieces.stream().mapToLong(ByteBuf::readableBytes).sum());
            pieces.forEach(ByteBuf::release);
        }
    }

    void countHeld(int change) {
        count(held, change);
    }

    private void count(AtomicLong bytes, long change) {
        budget.count(bytes.addAndGet(change), change);
    }

    long unsent() {
        return queued.get() + held.get();
    }

    /** Whether any output waits for the socket, and not just for an earlier reply. */
    boolean hasQueued() {
        return queued.get() > 0;
    }

    /** Whether enough is held back to matter to the {@link SendBudget}. */
    boolean holdsMuch() {
        return SendBudget.isCounted(held.get());
    }

    void countWritten(int length) {
        count(queued, -length);
        wakeSenders();
    }

    /** Whether so much is unsent that no more messages should be handled. Far below the limit, to spare the workers. */
    boolean isCongested() {
        return mayBeCongested() && (unsent() > limit / 8 || budget.isTight()) && !closed;
    }

    /** The part of {@link #isCongested} that no other connection can change. */
    boolean mayBeCongested() {
        return unsent() > Math.min(limit / 8, PIECE);
    }

    /** Whether a send may go ahead. Replies held back wait for the one whose turn it is, so they never stop that one. */
    boolean hasRoom(boolean itsTurn) {
        return isBelow(unsent() > PIECE && budget.isTight() ? Math.min(limit, PIECE) : limit, itsTurn);
    }

    /** Like {@link #hasRoom}, however much the server's other connections have unsent. */
    boolean isBelowLimit(boolean itsTurn) {
        return isBelow(limit, itsTurn);
    }

    private boolean isBelow(int most, boolean itsTurn) {
        long inLine = queued.get();
        return inLine + held.get() < most || (itsTurn && inLine == 0) || closed;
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
