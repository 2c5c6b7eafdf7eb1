package dev.millpond.coroutine;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * Starts and waits for coroutines. Each is a virtual thread, so any blocking call yields. Coroutines run in parallel,
 * and {@code go} does not run the child first.
 *
 * {@snippet :
 * int sum = Co.run(() -> {
 *     Coroutine<Integer> left = Co.go(() -> 20);
 *     Coroutine<Integer> right = Co.go(() -> 22);
 *     return left.result() + right.result();
 * });
 * }
 *
 * <p>{@code go}, {@code after}, {@code every}, {@code defer} and {@code waitAll} throw {@link IllegalStateException}
 * outside a coroutine. Everything else works on any thread.
 */
public final class Co {
    /**
     * Counts of coroutines. They are gathered while coroutines run, so they may not be from one moment.
     *
     * @param live started and not yet ended
     * @param waiting those of the live that are suspended
     * @param scopes scopes that have not ended
     * @param started all that were ever started
     */
    public record Stats(int live, int waiting, int scopes, long started) {}

    private Co() {}

    /** Like {@link #run(Callable)}, for a body that returns nothing. */
    public static void run(Task main) {
        Scope.DEFAULT.run(main);
    }

    /**
     * Runs {@code main} in a new scope, and waits for every coroutine started under it, at any depth. The first failure
     * cancels the rest and is thrown from here. {@link Scope#run(Callable)} has the details.
     */
    public static <T extends @Nullable Object> T run(Callable<T> main) {
        return Scope.DEFAULT.run(main);
    }

    /** The rules that {@link #run} uses, from which to make a scope with a deadline, supervision or an early exit. */
    public static Scope scope() {
        return Scope.DEFAULT;
    }

    /** Like {@link #go(Callable)}, for a body that returns nothing. */
    public static Coroutine<@Nullable Void> go(Task body) {
        return Co.<@Nullable Void>go(returningNull(body));
    }

    /** Starts a coroutine in the caller's scope, and returns without waiting for it to begin. */
    public static <T extends @Nullable Object> Coroutine<T> go(Callable<T> body) {
        return start("Co.go", body, null);
    }

    /** Starts a coroutine that runs {@code task} after {@code delay}, unless it or its scope is cancelled first. */
    public static Coroutine<@Nullable Void> after(Duration delay, Task task) {
        return Timers.after(delay, task);
    }

    /**
     * Starts a coroutine that runs {@code task} at the end of each {@code period}, until it or its scope is cancelled.
     * Runs never overlap, and those that fall due during a long one are skipped. Each is a coroutine of the caller's
     * scope, so in a supervised scope the timer goes on after one fails.
     */
    public static Coroutine<@Nullable Void> every(Duration period, Task task) {
        return Timers.every(period, task);
    }

    /** Suspends the caller. Zero or less only yields. */
    public static void sleep(Duration duration) throws InterruptedException {
        Thread.sleep(duration.isNegative() ? Duration.ZERO : duration);
    }

    /**
     * Runs {@code cleanUp} when the calling coroutine ends, also by failure or cancellation; the last one added runs
     * first. Cancellation does not interrupt a clean-up, and what one throws is a failure of the coroutine.
     */
    public static void defer(Task cleanUp) {
        Coroutine.require("Co.defer").defer(Objects.requireNonNull(cleanUp, "cleanUp"));
    }

    /** Waits until every other coroutine in the caller's scope has ended, or is itself in {@code waitAll}. */
    public static void waitAll() throws InterruptedException {
        Coroutine.require("Co.waitAll").scope.waitAll(Waits.FOREVER);
    }

    /** Like {@link #waitAll()}; false if the time ran out first, and then the others keep running. */
    public static boolean waitAll(Duration timeout) throws InterruptedException {
        return Coroutine.require("Co.waitAll").scope.waitAll(Waits.nanos(timeout));
    }

    /** Runs the jobs side by side and returns their results in order. Fails as {@link #map} does. */
    @SafeVarargs
    public static <T extends @Nullable Object> List<T> batch(Callable<? extends T>... jobs) {
        return Co.<T>batch(Arrays.asList(jobs));
    }

    /** Runs the jobs side by side and returns their results in order. Fails as {@link #map} does. */
    public static <T extends @Nullable Object> List<T> batch(Iterable<? extends Callable<? extends T>> jobs) {
        return Co.<T>batch(jobs, Integer.MAX_VALUE);
    }

    /** Like {@link #batch(Iterable)}, with at most {@code limit} jobs running at once. */
    public static <T extends @Nullable Object> List<T> batch(
            Iterable<? extends Callable<? extends T>> jobs, int limit) {
        return Co.<Callable<? extends T>, T>map(jobs, limit, Callable::call);
    }

    /** Like {@link #map(Iterable, int, Mapper)}, with no limit. */
    public static <T extends @Nullable Object, R extends @Nullable Object> List<R> map(
            Iterable<? extends T> items, Mapper<? super T, ? extends R> mapper) {
        return Co.<T, R>map(items, Integer.MAX_VALUE, mapper);
    }

    /**
     * Maps each item in a coroutine of its own, at most {@code limit} at once, and returns the results in the items'
     * order. The coroutines have their own scope: the first failure cancels those that run, starts no more, and is
     * thrown as from {@link #run}.
     */
    public static <T extends @Nullable Object, R extends @Nullable Object> List<R> map(
            Iterable<? extends T> items, int limit, Mapper<? super T, ? extends R> mapper) {
        Objects.requireNonNull(items, "items");
        Objects.requireNonNull(mapper, "mapper");
        if (limit < 1) {
            throw new IllegalArgumentException("The concurrency limit must be at least 1, but is " + limit);
        }
        var started = new ArrayList<Coroutine<R>>();
        var places = new Semaphore(limit);
        Coroutine<@Nullable Void> feeder = null;
        try (var scope = new RunningScope(Scope.DEFAULT)) {
            Task feed = () -> {
                for (T item : items) {
                    places.acquire();
                    if (scope.isCancelled()) {
                        break;
                    }
                    started.add(scope.start(
                            new Coroutine<R>(scope, scope.owner, () -> mapper.apply(item), places::release)));
                }
            };
            try {
                if (items instanceof Channel<?>) {
                    // A failure has to end the wait for the next item. Other iterables may be tied to this thread.
                    feeder = scope.startMain(returningNull(feed));
                } else {
                    feed.run();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt(); // Closing the scope answers it.
            } catch (Throwable iterationFailure) {
                scope.fail(iterationFailure);
            }
        }
        if (feeder != null) {
            feeder.outcome();
        }
        var results = new ArrayList<R>(started.size());
        started.forEach(coroutine -> results.add(coroutine.outcome()));
        return Collections.unmodifiableList(results);
    }

    /** Like {@link #race(Iterable)}. */
    @SafeVarargs
    public static <T extends @Nullable Object> T race(Callable<? extends T>... jobs) {
        return Co.<T>race(Arrays.asList(jobs));
    }

    /**
     * Runs the jobs side by side, cancels the rest when one succeeds, and returns its value once they have ended. If
     * all fail, the first failure is thrown as from {@link #run}. An {@link Error}, a failed clean-up or a write whose
     * outcome is unknown is thrown even if another job succeeds.
     */
    public static <T extends @Nullable Object> T race(Iterable<? extends Callable<? extends T>> jobs) {
        return new Race<T>().run(jobs);
    }

    /** The calling coroutine: empty on a thread that is not one. */
    public static Optional<Coroutine<?>> current() {
        return Optional.ofNullable(Coroutine.current());
    }

    /** Whether the calling coroutine was asked to stop. For long computations, which meet no wait that would throw. */
    public static boolean isCancelled() {
        Coroutine<?> current = Coroutine.current();
        return current != null && current.isCancelled();
    }

    /** How many coroutines are alive in this JVM. */
    public static int count() {
        return RunningScope.open().stream().mapToInt(RunningScope::size).sum();
    }

    /** Counts for the whole JVM. This looks at every live coroutine, which {@link #count} does not. */
    public static Stats stats() {
        return Census.stats();
    }

    /**
     * The live coroutines of this JVM, each under its parent, with what it waits on and where. It shows the first
     * thousand, and is meant for people: the format may change.
     */
    public static String tree() {
        return Census.tree();
    }

    static <T extends @Nullable Object> Coroutine<T> start(
            String operation, Callable<T> body, @Nullable Runnable afterEnd) {
        Coroutine<?> parent = Coroutine.require(operation);
        return parent.scope.start(new Coroutine<T>(parent.scope, parent, body, afterEnd));
    }

    static Callable<@Nullable Void> returningNull(Task body) {
        Objects.requireNonNull(body, "body");
        return () -> {
            body.run();
            return null;
        };
    }
}
