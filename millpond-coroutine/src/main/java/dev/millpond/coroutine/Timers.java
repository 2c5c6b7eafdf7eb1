package dev.millpond.coroutine;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Timers. Each is a sleeping coroutine, so its scope waits for it and cancels it like any other. */
final class Timers {
    /** Safe to add to {@link System#nanoTime}, and still 73 years. */
    private static final long LONGEST_NANOS = Long.MAX_VALUE / 4;

    private Timers() {}

    static Coroutine<@Nullable Void> after(Duration delay, Task task) {
        Objects.requireNonNull(task, "task");
        long due = System.nanoTime() + nanos(Objects.requireNonNull(delay, "delay"));
        return start("Co.after", () -> {
            sleepUntil(due, false);
            task.run();
        });
    }

    static Coroutine<@Nullable Void> every(Duration period, Task task) {
        Objects.requireNonNull(task, "task");
        if (!Objects.requireNonNull(period, "period").isPositive()) {
            throw new IllegalArgumentException("The period of Co.every must be positive, but is " + period);
        }
        long nanos = nanos(period);
        long first = System.nanoTime() + nanos;
        return start("Co.every", () -> {
            for (long due = first; ; due += ((System.nanoTime() - due) / nanos + 1) * nanos) {
                sleepUntil(due, true);
                runOnce(task);
            }
        });
    }

    /** In a coroutine of its own, so that its clean-ups run at its end and a supervised timer outlives its failure. */
    private static void runOnce(Task task) throws InterruptedException {
        Coroutine<?> run = Co.go(task);
        try {
            run.join();
        } catch (InterruptedException e) {
            run.cancel();
            Co.defer(run::join); // Whoever joins the timer then knows that no run is left.
            throw e;
        }
    }

    private static void sleepUntil(long due, boolean repeats) throws InterruptedException {
        Coroutine<?> timer = Coroutine.require("A timer");
        Supervisor supervisor = timer.scope.supervisor;
        while (true) {
            if (supervisor != null && !supervisor.allowsTimer(due, repeats)) {
                timer.cancel();
            }
            Waits.throwIfInterrupted();
            long left = due - System.nanoTime();
            if (left <= 0) {
                return;
            }
            LockSupport.parkNanos(left);
        }
    }

    private static long nanos(Duration time) {
        return Math.min(Waits.nanos(time), LONGEST_NANOS);
    }

    private static Coroutine<@Nullable Void> start(String operation, Task body) {
        return Co.<@Nullable Void>start(operation, Co.returningNull(body), null);
    }
}
