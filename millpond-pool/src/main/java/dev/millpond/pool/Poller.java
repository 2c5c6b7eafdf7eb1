package dev.millpond.pool;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Wakes the virtual threads that wait to read, for many sockets at once.
 *
 * <p>The JDK registers a socket anew for each wait, and a virtual thread on a selector of its own is woken through a
 * platform thread. Here a socket stays registered, so a wait is a store and a park. The poller is itself a virtual
 * thread that yields to those it has woken: under load it never sleeps, and one system call finds several replies.
 *
 * <p>A socket that stays readable with nobody waiting would keep the poller busy, so it is then disarmed until the next
 * wait. The poller disarms and then looks for a waiter; a waiter announces itself and then looks whether the socket is
 * armed. One of them sees the other. Closing follows the same rule.
 *
 * <p>A wait here is brief, and its caller goes on with a selector of its own. So no timeout depends on the poller, and
 * nothing hangs while it has no carrier, as when every carrier is pinned by a class that is being initialised.
 *
 * <p>A poller ends with its last socket.
 */
final class Poller {
    /** The longest that a wait lasts, if timers are on time. */
    static final long BRIEF = TimeUnit.MILLISECONDS.toNanos(50);

    private static final int CORES_PER_POLLER = 8;
    /** Rounds for which a readable socket may go unread. A woken thread seldom takes longer to get its turn. */
    private static final int PATIENCE = 16;

    private static final int ROUNDS_BETWEEN_DETOURS = 256;
    private static final ThreadFactory THREADS = Thread.ofVirtual()
            .name("millpond-poller")
            .inheritInheritableThreadLocals(false)
            .factory();

    private static final Executor LATER = CompletableFuture.delayedExecutor(BRIEF, TimeUnit.NANOSECONDS, Runnable::run);

    // Guarded by the class.
    private static final @Nullable Poller[] RUNNING =
            new Poller[Math.ceilDiv(Runtime.getRuntime().availableProcessors(), CORES_PER_POLLER)];
    private static int next;

    private final int index;
    private final Selector selector = Selector.open();
    /** Added to under the class's lock. */
    private final Set<Watch> watches = ConcurrentHashMap.newKeySet();

    private final AtomicBoolean nudgeComing = new AtomicBoolean();

    private Poller(int index) throws IOException {
        this.index = index;
    }

    static synchronized Watch watch(SocketChannel channel) throws IOException {
        next = (next + 1) % RUNNING.length;
        Poller poller = RUNNING[next];
        if (poller == null) {
            poller = new Poller(next);
            // It cannot end before the channel has registered, or failed to: ending takes this lock.
            Thread thread = THREADS.newThread(poller::run);
            thread.setContextClassLoader(Poller.class.getClassLoader());
            thread.start();
            RUNNING[next] = poller;
        }
        var watch = poller.new Watch(channel);
        poller.watches.add(watch);
        return watch;
    }

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on what the scheduler does.
    private void run() {
        try {
            for (int round = 1; !endIfUnused(); round++) {
                selector.select(Poller::onReadable);
                if (round % ROUNDS_BETWEEN_DETOURS == 0) {
                    // This thread and those that it wakes could keep a carrier to themselves for ever. A timer
                    // brings it back through the scheduler's shared queue, behind whoever waits there.
                    LockSupport.parkNanos(this, 1);
                } else {
                    Thread.yield();
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            end();
        }
    }

    private static void onReadable(SelectionKey key) {
        if (key.attachment() instanceof Watch watch) {
            watch.onReadable();
        }
    }

    private boolean endIfUnused() {
        if (!watches.isEmpty()) {
            return false;
        }
        synchronized (Poller.class) {
            boolean unused = watches.isEmpty();
            if (unused) {
                RUNNING[index] = null;
            }
            return unused;
        }
    }

    /** If it ends by a failure, its sockets move to another poller at their next wait. */
    private void end() {
        synchronized (Poller.class) {
            if (RUNNING[index] == this) {
                RUNNING[index] = null;
            }
        }
        try {
            selector.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            watches.forEach(Watch::wake);
        }
    }

    /** One timer, on a platform thread, ends every wait. A timer for each would cost as much as the wait. */
    private void nudgeSoon() {
        if (!nudgeComing.get() && nudgeComing.compareAndSet(false, true)) {
            LATER.execute(() -> {
                nudgeComing.set(false);
                watches.forEach(Watch::nudge);
            });
        }
    }

    /** One socket's place with the poller. One thread waits on it at a time. */
    final class Watch {
        final SelectionKey key;
        /** Taken by whoever wakes it with news of the socket. */
        private final AtomicReference<@Nullable Thread> waiter = new AtomicReference<>();

        /** If true, the key asks for reads, or the poller is about to look for a waiter. */
        private volatile boolean armed;
        /** The poller's own count. */
        private int unread;

        private Watch(SocketChannel channel) throws IOException {
            key = channel.register(selector, 0);
            key.attach(this);
        }

        /** False once the socket has closed or the poller has failed. */
        boolean isValid() {
            return key.isValid();
        }

        /** Returns whether the socket is worth a look, after {@link #BRIEF} at most. */
        boolean await() {
            waiter.set(Thread.currentThread());
            try {
                nudgeSoon();
                if (!armed) {
                    armed = true;
                    ask(SelectionKey.OP_READ);
                    selector.wakeup();
                }
                if (!key.isValid()) {
                    return true;
                }
                LockSupport.park(this);
                return waiter.get() == null;
            } finally {
                waiter.setRelease(null);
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
        void closed() {
            watches.remove(this);
            wake();
            selector.wakeup();
        }

        private void onReadable() {
            if (wake()) {
                unread = 0;
            } else if (++unread >= PATIENCE) {
                unread = 0;
                disarm();
                wake();
            }
        }

        private void disarm() {
            ask(0);
            armed = false;
        }

        private void ask(int operations) {
            try {
                key.interestOps(operations);
            } catch (CancelledKeyException _) {
                // Whoever cancelled it wakes the waiter.
            }
        }

        private boolean wake() {
            Thread thread = waiter.get() == null ? null : waiter.getAndSet(null);
            LockSupport.unpark(thread);
            return thread != null;
        }

        private void nudge() {
            LockSupport.unpark(waiter.get());
        }
    }
}
