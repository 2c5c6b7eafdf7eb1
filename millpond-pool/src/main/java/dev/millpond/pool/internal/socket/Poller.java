package dev.millpond.pool.internal.socket;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Carriers;
import dev.millpond.pool.internal.SpinLock;
import dev.millpond.pool.internal.Timer;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Wakes the virtual threads that wait on sockets, for many sockets at once. It ends with its last socket.
 *
 * <p>The JDK registers a socket anew for each wait. Here a socket stays registered, so a wait is a store and a park.
 * The poller is itself a virtual thread that yields to those it has woken: under load it never sleeps, and one system
 * call finds several replies.
 *
 * <p>A socket that stays ready with nobody waiting would keep the poller busy, so it is then disarmed until the next
 * wait. The poller disarms and then looks for a waiter; a waiter announces itself and then looks whether the socket is
 * armed. One of them sees the other. Closing follows the same rule.
 *
 * <p>Nothing depends on the poller for long, since every carrier may be pinned. A wait that lasts is ended from the
 * platform's clock, and its thread goes on to look for itself at growing intervals. One that finds what the poller
 * overlooked marks it as stalled, and threads do without it until it has run again.
 */
final class Poller {
    /** A wait with no timer of its own lasts between one and two of these. */
    private static final long NUDGE = TimeUnit.MILLISECONDS.toNanos(25);

    private static final long LONGEST_WAIT = TimeUnit.SECONDS.toNanos(5);
    private static final int CORES_PER_POLLER = 8;
    /** A ready socket is disarmed after this many rounds with nobody waiting. */
    private static final int PATIENCE = 16;

    private static final SpinLock LOCK = new SpinLock();
    /** The last serves writes and connects. Guarded by the lock. */
    private static final @Nullable Poller[] RUNNING =
            new Poller[Math.ceilDiv(Runtime.getRuntime().availableProcessors(), CORES_PER_POLLER) + 1];

    private final int index;
    private final Selector selector = Selector.open();
    /** Added to under the lock. */
    private final Set<Watch> watches = ConcurrentHashMap.newKeySet();

    private final Timer nudge = Background.SHARED.timer(this::nudge);
    private volatile boolean stalled;

    private Poller(int index) throws IOException {
        this.index = index;
    }

    /**
     * Null if no poller can be started, or while it is stalled: a socket that it knows keeps its descriptor until it
     * runs, if it ever does.
     */
    static @Nullable Watch watch(SocketChannel channel, int operations) throws IOException {
        int last = RUNNING.length - 1;
        int index =
                operations == SelectionKey.OP_READ ? ThreadLocalRandom.current().nextInt(last) : last;
        Watch watch = LOCK.<@Nullable Watch>call(
                () -> running(index) instanceof Poller poller ? poller.add(operations) : null);
        if (watch == null) {
            return null;
        }
        try {
            watch.register(channel);
            return watch;
        } catch (IOException | RuntimeException | Error e) {
            watch.close();
            throw e;
        }
    }

    private static @Nullable Poller running(int index) {
        Poller poller = RUNNING[index];
        if (poller == null) {
            try {
                poller = new Poller(index);
            } catch (IOException noDescriptors) {
                return null;
            }
            Carriers.startPoller("millpond-poller", poller::run);
            RUNNING[index] = poller;
        }
        return poller;
    }

    private @Nullable Watch add(int operations) {
        if (stalled) {
            return null;
        }
        var watch = new Watch(operations);
        watches.add(watch);
        return watch;
    }

    private void run() {
        for (int round = 1; selector.isOpen(); round++) {
            try {
                if (watches.isEmpty() && LOCK.call(this::endIfUnused)) {
                    nudge.cancel();
                    selector.close();
                    return;
                }
                selector.select(Poller::onReady);
                if (stalled) {
                    stalled = false;
                }
                Carriers.makeWay(round);
            } catch (IOException | RuntimeException | Error e) {
                LockSupport.parkNanos(this, NUDGE); // Waiters look for themselves meanwhile.
            }
        }
    }

    private boolean endIfUnused() {
        boolean unused = watches.isEmpty();
        if (unused && RUNNING[index] == this) {
            RUNNING[index] = null;
        }
        return unused;
    }

    private static void onReady(SelectionKey key) {
        if (key.attachment() instanceof Watch watch) {
            watch.onReady();
        }
    }

    /** One timer ends every wait that lasts. A timer for each would cost as much as the wait. */
    private void nudge() {
        for (Watch watch : watches) {
            if (watch.age > 0 && watch.waiter.get() instanceof Thread thread) {
                if (watch.age++ > 1) {
                    LockSupport.unpark(thread);
                }
                nudge.runWithin(NUDGE);
            }
        }
    }

    /** One socket's place with the poller. One thread waits on it at a time. */
    final class Watch {
        private final int operations;
        /** Taken by whoever wakes it with news of the socket. */
        private final AtomicReference<@Nullable Thread> waiter = new AtomicReference<>();

        private volatile @Nullable SelectionKey key;
        /** If true, the key asks for the operations, or the poller is about to look for a waiter. */
        private volatile boolean armed;
        /** Zero for a wait with its own timer, or else one more than the nudges that have seen it. Races only delay. */
        private int age;
        /** The poller's own count. */
        private int unneededRounds;

        private Watch(int operations) {
            this.operations = operations;
        }

        private void register(SocketChannel channel) throws IOException {
            key = channel.register(selector, 0, this);
        }

        boolean isArmed() {
            return armed;
        }

        boolean isStalled() {
            return stalled;
        }

        /** Sleeps for {@code nanos} at most, and returns false if that ended without news. */
        boolean await(long nanos, long waitedSoFar) {
            boolean untimed = waitedSoFar < NUDGE && nanos > 4 * NUDGE;
            Thread self = Thread.currentThread();
            age = untimed ? 1 : 0;
            waiter.set(self);
            try {
                if (!armed) {
                    armed = true;
                    ask(operations);
                    selector.wakeup();
                }
                if (key == null || !key.isValid()) {
                    return true;
                }
                if (untimed) {
                    nudge.runWithin(NUDGE);
                    LockSupport.park(this);
                } else {
                    LockSupport.parkNanos(this, Math.min(nanos, Math.clamp(waitedSoFar / 4, 2 * NUDGE, LONGEST_WAIT)));
                }
                return waiter.get() == null;
            } finally {
                waiter.setRelease(null);
            }
        }

        /** Notes that the socket was found ready with no news of it. After a short wait, that is only a race. */
        void overlookedFor(long nanos) {
            if (nanos >= NUDGE) {
                stalled = true;
                selector.wakeup();
            }
        }

        /** For a reader that does without the poller, which would otherwise be woken for each reply. */
        void rest() {
            if (armed) {
                disarm();
                selector.wakeup();
            }
        }

        /** Call after closing the channel. The poller has to run for the descriptor to be released. */
        void close() {
            watches.remove(this);
            selector.wakeup();
            if (waiter.get() instanceof Thread thread) {
                Carriers.wake(thread);
            }
        }

        private void onReady() {
            // A socket is nearly always ready for writing, and a woken reader may take some rounds to get its turn.
            boolean reading = operations == SelectionKey.OP_READ;
            if (reading && wake()) {
                unneededRounds = 0;
            } else if (!reading || ++unneededRounds >= PATIENCE) {
                unneededRounds = 0;
                disarm();
                wake();
            }
        }

        private void disarm() {
            ask(0);
            armed = false;
        }

        private void ask(int interest) {
            try {
                if (key instanceof SelectionKey registered) {
                    registered.interestOps(interest);
                }
            } catch (CancelledKeyException e) {
                // Whoever cancelled it wakes the waiter.
            }
        }

        private boolean wake() {
            Thread thread = waiter.get() == null ? null : waiter.getAndSet(null);
            LockSupport.unpark(thread);
            return thread != null;
        }
    }
}
