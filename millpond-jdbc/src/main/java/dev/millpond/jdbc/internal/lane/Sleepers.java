package dev.millpond.jdbc.internal.lane;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The first part of a wait for a batch, which is nearly always the whole of it. A timed park costs a virtual thread a
 * scheduled task, so these park untimed, and one timer wakes whoever is left. Thread-safe.
 */
public final class Sleepers {
    private static final long LONGEST = TimeUnit.MILLISECONDS.toNanos(200);

    private final AtomicReference<@Nullable Sleeper> newest = new AtomicReference<>();
    private final Timer timer = Background.SHARED.timer(this::wakeAll);

    /** It stays listed until the timer runs, so it must not keep a read's rows alive. */
    static final class Sleeper {
        private volatile @Nullable Thread thread = Thread.currentThread();
        private @Nullable Sleeper older;

        void wake() {
            Thread sleeping = thread;
            thread = null;
            LockSupport.unpark(sleeping);
        }
    }

    /** Waits for part of {@code nanos}, until the read ends or the thread is interrupted. Returns what is left. */
    public long await(Read read, long nanos) {
        if (nanos < 2 * LONGEST || !Thread.currentThread().isVirtual()) {
            return nanos;
        }
        long started = System.nanoTime();
        var sleeper = new Sleeper();
        read.sleeper = sleeper;
        do {
            sleeper.older = newest.get();
        } while (!newest.compareAndSet(sleeper.older, sleeper));
        timer.runWithin(LONGEST);
        while (!read.isDone() && sleeper.thread instanceof Thread self && !self.isInterrupted()) {
            LockSupport.park(this);
        }
        sleeper.thread = null;
        return read.isDone() ? nanos : nanos - (System.nanoTime() - started);
    }

    private void wakeAll() {
        for (Sleeper sleeper = newest.getAndSet(null); sleeper != null; sleeper = sleeper.older) {
            sleeper.wake();
        }
    }
}
