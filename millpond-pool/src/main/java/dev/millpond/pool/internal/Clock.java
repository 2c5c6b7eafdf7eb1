package dev.millpond.pool.internal;

import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The thread that runs every {@link Timer}, and adds {@link Workers} when tasks wait too long.
 *
 * <p>The JDK's scheduled executor will not do. A virtual thread that is next in line for its lock, and has no carrier,
 * holds up every thread behind it; and a periodic task ends at its first error.
 */
final class Clock {
    /** Also bounds the delay when an error kept a thread from waking this one. */
    private static final long LONGEST_SLEEP = TimeUnit.SECONDS.toNanos(2);

    private static final long AFTER_ERROR = TimeUnit.MILLISECONDS.toNanos(10);

    private static final AtomicReferenceFieldUpdater<Clock, @Nullable Thread> THREAD =
            AtomicReferenceFieldUpdater.newUpdater(Clock.class, Thread.class, "thread");

    private final ConcurrentSkipListMap<Alarm, Timer> alarms = new ConcurrentSkipListMap<>();
    private volatile @Nullable Thread thread;
    /** The thread will look at its work by this time. */
    private volatile long wakesAt;
    /** The clock thread's own. */
    private boolean zonesRequested;

    static final class Alarm implements Comparable<Alarm> {
        private static final AtomicLong IDS = new AtomicLong();

        final Timer timer;
        final long due;
        private final long id = IDS.incrementAndGet();
        /** It fell due before its timer had adopted it. */
        volatile boolean missed;
        /** The clock thread's own. */
        boolean ringing;

        Alarm(Timer timer, long due) {
            this.timer = timer;
            this.due = due;
        }

        @Override
        public int compareTo(Alarm other) {
            return due == other.due ? Long.compare(id, other.id) : Long.signum(due - other.due);
        }
    }

    void add(Alarm alarm) {
        alarms.put(alarm, alarm.timer);
    }

    void remove(@Nullable Alarm alarm) {
        if (alarm != null) {
            alarms.remove(alarm);
        }
    }

    void cancelAll(Background owner) {
        alarms.values().removeIf(timer -> timer.belongsTo(owner));
        LockSupport.unpark(thread);
    }

    /** Call after adding the work. */
    void wakeBy(long due) {
        Thread running = thread;
        if (running == null) {
            Thread fresh = Background.newThread("millpond-clock", this::run);
            if (THREAD.compareAndSet(this, null, fresh)) {
                try {
                    fresh.start();
                } catch (Throwable e) {
                    thread = null;
                    throw e;
                }
            }
        } else if (due - wakesAt < 0) {
            LockSupport.unpark(running);
        }
    }

    private void run() {
        Thread self = Thread.currentThread();
        boolean rested = false;
        while (thread == self) {
            try {
                Thread.interrupted();
                if (!zonesRequested) { // From here, so that it costs whoever starts a pool nothing.
                    zonesRequested = true;
                    Background.SHARED.execute(TimeZones::load);
                }
                long now = System.nanoTime();
                wakesAt = now + LONGEST_SLEEP; // From here on, new work that this round may miss leaves a permit.
                long sleep = Math.min(Background.WORKERS.supervise(now), ringNext(now));
                if (isIdle() && (rested || !Background.hasOwners())) {
                    // Whoever adds work then looks for the thread, so one of the two sees the other.
                    if (THREAD.compareAndSet(this, self, null) && !isIdle()) {
                        THREAD.compareAndSet(this, null, self);
                    }
                } else if (sleep > 0) {
                    wakesAt = now + sleep;
                    LockSupport.parkNanos(this, sleep);
                    rested = System.nanoTime() - now >= LONGEST_SLEEP;
                }
            } catch (Throwable outOfMemory) {
                LockSupport.parkNanos(this, AFTER_ERROR);
            }
        }
    }

    private boolean isIdle() {
        return alarms.isEmpty() && !Background.WORKERS.hasBacklog();
    }

    /** Rings the first alarm if it is due, and returns how long there is nothing more to do. */
    private long ringNext(long now) {
        var first = alarms.firstEntry();
        if (first == null) {
            return LONGEST_SLEEP;
        }
        Alarm alarm = first.getKey();
        if (alarm.due - now > 0) {
            return Math.min(alarm.due - now, LONGEST_SLEEP);
        }
        alarm.timer.ring(alarm);
        alarm.ringing = false;
        alarms.remove(alarm);
        return 0;
    }
}
