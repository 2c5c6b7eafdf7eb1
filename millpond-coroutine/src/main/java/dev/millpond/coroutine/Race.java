package dev.millpond.coroutine;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** One run of {@link Co#race}. Jobs keep their failures from the scope, since one failure must not end the others. */
final class Race<T extends @Nullable Object> {
    private record Success<T extends @Nullable Object>(T value) {}

    // Guarded by this.
    private @Nullable Success<T> first;
    private final List<Throwable> failures = new ArrayList<>();

    T run(Iterable<? extends Callable<? extends T>> jobs) {
        var all = new ArrayList<Callable<? extends T>>();
        Objects.requireNonNull(jobs, "jobs").forEach(job -> all.add(Objects.requireNonNull(job, "job")));
        if (all.isEmpty()) {
            throw new IllegalArgumentException("Co.race needs at least one job");
        }
        try (var scope = new RunningScope(Scope.DEFAULT)) {
            all.forEach(job -> scope.start(new Coroutine<Boolean>(scope, scope.owner, () -> enter(job, scope), null)));
        }
        return outcome();
    }

    private boolean enter(Callable<? extends T> job, RunningScope scope) throws Exception {
        try {
            succeed(job.call());
            scope.cancel();
            return true;
        } catch (Exception e) {
            if (Failures.hasUnknownOutcome(e) || (Co.isCancelled() && (Failures.isInterruption(e) || !isWon()))) {
                throw e;
            }
            lose(e);
            return false;
        }
    }

    private synchronized void succeed(T value) {
        if (first == null) {
            first = new Success<>(value);
        }
    }

    private synchronized boolean isWon() {
        return first != null;
    }

    private synchronized void lose(Exception failure) {
        failures.add(failure);
        if (first != null) {
            Failures.log(Level.WARNING, "A job of Co.race failed after another had won", failure);
        }
    }

    private synchronized T outcome() {
        if (first != null) {
            return first.value();
        }
        // With no failure either, every job cancelled itself.
        throw CoroutineException.unchecked(failures.stream()
                .reduce(Failures::combine)
                .orElseGet(() -> new CancellationException("Every job of Co.race was cancelled")));
    }
}
