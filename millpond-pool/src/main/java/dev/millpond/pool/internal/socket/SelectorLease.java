package dev.millpond.pool.internal.socket;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One socket's use of a selector. A selector is two descriptors and 12 kB, so a socket has one only while it is busy:
 * then a wait is one system call, and writes nothing that other sockets read. Once it pauses, another socket may take
 * the selector over, and one that nobody has used for a second is closed.
 */
final class SelectorLease {
    private static final long PAUSED = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long UNUSED = TimeUnit.SECONDS.toNanos(1);
    private static final int LOOKS = 16;

    private static final int IDLE = 0;
    private static final int SELECTING = 1;
    private static final int ENDED = 2;

    private static final Queue<SelectorLease> ALL = new ConcurrentLinkedQueue<>();
    private static final Timer SWEEP = Background.SHARED.timer(SelectorLease::sweep);

    private final Selector selector;
    private final AtomicInteger state = new AtomicInteger(SELECTING);
    private @Nullable SelectionKey key;
    /** Read racily, as a hint. */
    private long lastEntered = System.nanoTime();

    private SelectorLease(Selector selector) {
        this.selector = selector;
    }

    /** A lease that has been entered, or null if the process may open no more files. */
    static @Nullable SelectorLease obtain(SocketChannel channel, int operations) throws IOException {
        Selector selector = takeOver();
        if (selector == null) {
            try {
                selector = Selector.open();
            } catch (IOException noDescriptors) {
                return null;
            }
        }
        try {
            var lease = new SelectorLease(selector);
            ALL.add(lease);
            SWEEP.runWithin(UNUSED);
            lease.key = channel.register(selector, operations);
            return lease;
        } catch (IOException | RuntimeException | Error e) {
            selector.close();
            throw e;
        }
    }

    private static @Nullable Selector takeOver() throws IOException {
        long now = System.nanoTime();
        var leases = ALL.iterator();
        for (int i = 0; i < LOOKS && leases.hasNext(); i++) {
            SelectorLease other = leases.next();
            if (other.key instanceof SelectionKey old && other.endIfIdleFor(PAUSED, now)) {
                leases.remove();
                old.cancel();
                try {
                    // Only a selection forgets the key, and the same channel may be about to register.
                    other.selector.selectNow();
                } catch (IOException | RuntimeException | Error e) {
                    other.selector.close();
                    throw e;
                }
                return other.selector;
            }
        }
        return null;
    }

    /** False if the lease has ended. */
    boolean enter() {
        lastEntered = System.nanoTime();
        return state.compareAndSet(IDLE, SELECTING);
    }

    /** Zero is no limit. */
    void selectAndLeave(long millis) throws IOException {
        try {
            if (state.get() == SELECTING) {
                selector.select(ready -> {}, millis);
            }
        } catch (ClosedSelectorException | CancelledKeyException e) {
            throw new ClosedChannelException();
        } finally {
            state.compareAndSet(SELECTING, IDLE);
        }
    }

    void close() throws IOException {
        int was = state.getAndSet(ENDED);
        if (was == SELECTING) {
            // Closing a selector waits for the thread in it, which may have no carrier to leave on.
            selector.wakeup();
            Background.SHARED.execute(this::release);
        } else if (was == IDLE) {
            release();
        }
    }

    private boolean endIfIdleFor(long nanos, long now) {
        return now - lastEntered >= nanos && state.compareAndSet(IDLE, ENDED);
    }

    private void release() {
        try {
            selector.close();
        } catch (IOException e) {
            // Nothing is left to do with a selector that will not close.
        }
        ALL.remove(this);
    }

    private static void sweep() {
        long now = System.nanoTime();
        for (SelectorLease lease : ALL) {
            if (!lease.selector.isOpen() || lease.endIfIdleFor(UNUSED, now)) {
                lease.release();
            }
        }
        if (!ALL.isEmpty()) {
            SWEEP.runWithin(UNUSED);
        }
    }
}
