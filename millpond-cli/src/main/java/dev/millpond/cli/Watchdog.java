package dev.millpond.cli;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.LongSupplier;

/**
 * Gives up on queries that do not end. Its failure makes the command close the backend, and that cancels them: an
 * interrupt would not, on H2 and SQLite.
 */
final class Watchdog {
    private static final Duration GRACE = Duration.ofSeconds(5);

    private Watchdog() {}

    /** Runs {@code queries}, which should be over by the {@link System#nanoTime} that {@code due} gives. That may move. */
    static void run(LongSupplier due, Runnable queries) {
        var outcome = new FutureTask<>(queries, true);
        Thread.ofPlatform().daemon().start(outcome);
        try {
            while (true) {
                long awaited = due.getAsLong();
                try {
                    outcome.get(awaited + GRACE.toNanos() - System.nanoTime(), TimeUnit.NANOSECONDS);
                    return;
                } catch (TimeoutException _) {
                    if (due.getAsLong() == awaited) {
                        throw new Failure("A query was still running " + GRACE.toSeconds() + " s after the time was up,"
                                + " and was cancelled. See whether it waits for a lock; if it is only slow, raise"
                                + " --duration.");
                    }
                }
            }
        } catch (ExecutionException e) {
            throw e.getCause() instanceof RuntimeException failure ? failure : new IllegalStateException(e.getCause());
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new Failure("The run was interrupted.");
        }
    }
}
