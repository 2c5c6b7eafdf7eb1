package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Wakes waiters after a release, in this process and in others. It is a counter in the lock file that a waiter makes
 * odd ("armed") and a releaser makes even again, so a release that nobody waits for makes no system call.
 *
 * <p>A futex wait would hold a coroutine's carrier and ignore interrupts, so waiters only park, and a platform thread
 * waits in the kernel for them. The bell is only for speed: a ring that is lost, because the releaser was killed or
 * every watcher is busy, costs one poll interval.
 */
final class Bell {
    private static final int FUTEX_WAIT = 0;
    private static final int FUTEX_WAKE = 1;
    private static final int MAX_WATCHERS = 64;
    private static final long WATCH_NANOS = 200_000_000;
    private static final VarHandle INT = JAVA_INT.varHandle();
    private static final Executor WATCHERS =
            new ThreadPoolExecutor(0, MAX_WATCHERS, 2, SECONDS, new SynchronousQueue<>(), Bell::newWatcher);

    private final MemorySegment memory;
    private final Runnable wakeWaiters;
    private final AtomicBoolean watching = new AtomicBoolean();
    private volatile boolean listening;

    Bell(MemorySegment memory, Runnable wakeWaiters) {
        this.memory = memory;
        this.wakeWaiters = wakeWaiters;
    }

    private static Thread newWatcher(Runnable task) {
        Thread thread = Thread.ofPlatform()
                .name("millpond-lock-watcher")
                .daemon()
                .inheritInheritableThreadLocals(false)
                .unstarted(task);
        thread.setContextClassLoader(null);
        return thread;
    }

    /** Asks for a wake-up at the next ring in this process. Try the lock once more before parking. */
    void listen() {
        listening = true;
    }

    /** Asks other processes to ring. Try the lock once more, then pass the result to {@link #watch}. */
    int arm() {
        return (int) INT.getAndBitwiseOr(memory, Format.BELL, 1) | 1;
    }

    /** Passes on to the listeners any ring since {@link #arm}. */
    void watch(int armed) {
        if (watching.compareAndSet(false, true)) {
            try {
                WATCHERS.execute(() -> awaitRing(armed));
            } catch (RejectedExecutionException everyWatcherIsBusy) {
                watching.set(false);
            }
        }
    }

    private void awaitRing(int armed) {
        try (Arena scratch = Arena.ofConfined()) {
            long timeout = scratch.allocateFrom(JAVA_LONG, 0, WATCH_NANOS).address();
            Syscall.FUTEX.call(address(), FUTEX_WAIT, armed, timeout, 0, 0);
        } finally {
            watching.set(false);
            wakeListeners();
        }
    }

    void ring() {
        int count = (int) INT.getVolatile(memory, Format.BELL);
        if ((count & 1) != 0 && INT.compareAndSet(memory, Format.BELL, count, count + 1)) {
            Syscall.FUTEX.call(address(), FUTEX_WAKE, Integer.MAX_VALUE, 0, 0, 0);
        }
        wakeListeners();
    }

    private void wakeListeners() {
        if (listening) {
            listening = false;
            wakeWaiters.run();
        }
    }

    private long address() {
        return memory.address() + Format.BELL;
    }
}
