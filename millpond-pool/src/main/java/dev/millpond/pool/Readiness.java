package dev.millpond.pool;

import dev.millpond.pool.WatchedSocket.Canceller;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Waits until a channel that never blocks can connect, read or write. The JDK closes a socket when it interrupts a
 * thread that blocks on it; a thread that waits here is only woken. One thread waits at a time.
 */
final class Readiness {
    private static final long FIRST_CANCEL_PAUSE = TimeUnit.MILLISECONDS.toNanos(50);

    private static final int MOSTLY_LATE = 8;
    private static final int CROWD = 4;
    /** The threads that wait on any socket. */
    private static final AtomicInteger WAITING = new AtomicInteger();

    private final SocketChannel channel;
    private final int operation;
    private final String timeoutMessage;

    // Each is made on first need, and published before it is relied on: a racing close() either sees it, or has
    // already closed the channel.
    private volatile @Nullable Selector selector;
    private volatile Poller.@Nullable Watch watch;

    // The reader's own. Lateness climbs only while more than four replies in five are waited for in a crowd.
    private int lateness;
    private boolean polled;

    Readiness(SocketChannel channel, int operation, String timeoutMessage) {
        this.channel = channel;
        this.operation = operation;
        this.timeoutMessage = timeoutMessage;
    }

    /** Returns when the channel is worth a try. A timeout of zero is none. */
    void await(int timeoutMillis, @Nullable Canceller canceller) throws IOException {
        WAITING.incrementAndGet();
        try {
            block(timeoutMillis, canceller);
        } finally {
            WAITING.decrementAndGet();
        }
    }

    private void block(int timeoutMillis, @Nullable Canceller canceller) throws IOException {
        long start = timeoutMillis == 0 ? 0 : System.nanoTime();
        long timeout = TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        boolean usesPoller =
                polled && Thread.currentThread().isVirtual() && (timeout == 0 || timeout > 2 * Poller.BRIEF);
        // A reply that is already there beats an interrupt and a timeout, so the selector has a look in any case.
        if ((usesPoller && watch().await()) || select(usesPoller ? -1 : timeout)) {
            return;
        }
        int cancels = 0;
        try {
            long pause;
            do {
                if (!channel.isOpen()) {
                    throw new ClosedChannelException();
                }
                pause = timeout == 0 ? Long.MAX_VALUE : timeout - (System.nanoTime() - start);
                if (pause <= 0) {
                    throw new SocketTimeoutException(timeoutMessage);
                }
                if (Thread.interrupted() || cancels > 0) {
                    int attempt = cancels++;
                    if (canceller == null || !canceller.cancel(attempt)) {
                        throw new InterruptedIOException("Interrupted while waiting for the peer");
                    }
                    pause = Math.min(pause, FIRST_CANCEL_PAUSE << Math.min(attempt, 6));
                }
            } while (!select(pause == Long.MAX_VALUE ? 0 : pause));
        } finally {
            if (cancels > 0) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /**
     * Notes whether a reply has to be waited for. The poller pays off for a socket that mostly waits in a crowd. Any
     * other would wake it for nothing, or to pass on one wake-up.
     */
    void noteReply(boolean late) {
        lateness = Math.clamp(lateness + (late && WAITING.get() >= CROWD ? 1 : -4), 0, 2 * MOSTLY_LATE);
        if (lateness >= MOSTLY_LATE) {
            polled = true;
        } else if (lateness == 0 && polled) {
            polled = false;
            if (watch instanceof Poller.Watch idle) {
                idle.rest();
            }
        }
    }

    /** Call after closing the channel. Wakes the waiting thread, and releases the descriptor. */
    void close() throws IOException {
        if (watch instanceof Poller.Watch open) {
            open.closed();
        }
        if (selector instanceof Selector open) {
            open.close();
        }
    }

    private Poller.Watch watch() throws IOException {
        Poller.Watch known = watch;
        if (known == null || !known.isValid()) {
            known = Poller.watch(channel);
            watch = known;
            if (!channel.isOpen()) {
                known.closed();
            }
        }
        return known;
    }

    /** Zero is no limit, and less does not wait. */
    private boolean select(long nanos) throws IOException {
        try {
            Selector own = selector();
            return (nanos < 0 ? own.selectNow(key -> {}) : own.select(key -> {}, Math.ceilDiv(nanos, 1_000_000))) > 0;
        } catch (ClosedSelectorException | CancelledKeyException e) {
            throw new ClosedChannelException();
        }
    }

    private Selector selector() throws IOException {
        Selector open = selector;
        if (open == null) {
            open = Selector.open();
            selector = open;
            try {
                channel.register(open, operation);
            } catch (IOException | RuntimeException e) {
                open.close();
                throw e;
            }
        }
        return open;
    }
}
