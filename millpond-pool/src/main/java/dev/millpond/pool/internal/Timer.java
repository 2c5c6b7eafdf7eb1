package dev.millpond.pool.internal;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** A task that the shared clock runs once each time that it is set. Any thread may set or cancel it. */
public final class Timer {
    /** About 36 years: short enough that sums with {@code System.nanoTime()} still compare correctly. */
    private static final long LONGEST = 1L << 60;

    private static final long RETRY_NANOS = 50_000_000;

    private final Background owner;
    private final Runnable task;
    private final AtomicReference<Clock.@Nullable Alarm> pending = new AtomicReference<>();
    /** The clock thread's own. */
    private boolean failing;

    Timer(Background owner, Runnable task) {
        this.owner = owner;
        this.task = task;
    }

    /** Makes the task run in {@code nanos}, unless it is already set to run sooner. The task itself may call this. */
    public void runWithin(long nanos) {
        long due = System.nanoTime() + Math.clamp(nanos, 0, LONGEST);
        while (!owner.isClosed()) {
            Clock.Alarm old = pending.get();
            if (old != null && old.due - due <= 0) {
                Background.CLOCK.wakeBy(old.due);
                return;
            }
            // In this order, an error part way leaves a needless alarm, and never a timer that has none.
            var alarm = new Clock.Alarm(this, due);
            Background.CLOCK.add(alarm);
            boolean won = pending.compareAndSet(old, alarm);
            Background.CLOCK.remove(won ? old : alarm);
            if (won && !alarm.missed) {
                Background.CLOCK.wakeBy(due);
                break;
            }
            if (won) {
                pending.compareAndSet(alarm, null);
            }
        }
        if (owner.isClosed()) {
            cancel();
        }
    }

    /** Unsets the timer. A run that has begun goes on. */
    public void cancel() {
        Background.CLOCK.remove(pending.getAndSet(null));
    }

    boolean belongsTo(Background background) {
        return owner == background;
    }

    /** Called by the clock, and again for the same alarm if this throws. */
    void ring(Clock.Alarm alarm) {
        // Either this sees the alarm as pending, or the thread that is setting it sees that it was missed.
        alarm.missed = true;
        if (!alarm.ringing && !pending.compareAndSet(alarm, null)) {
            return;
        }
        alarm.ringing = true;
        alarm.missed = false;
        try {
            task.run();
            failing = false;
        } catch (Throwable failure) {
            runWithin(RETRY_NANOS);
            if (!failing) {
                failing = true;
                owner.execute(() -> owner.report(failure));
            }
        }
    }
}
