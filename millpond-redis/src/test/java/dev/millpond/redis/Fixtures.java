package dev.millpond.redis;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

final class Fixtures {
    /** A timeout for tests that wait it out. */
    static final Duration SHORT = Duration.ofMillis(500);

    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private Fixtures() {}

    /** A client that no slow machine makes time out. */
    static MillpondRedisBuilder to(RedisServer server) {
        return MillpondRedis.builder().uri(server.url()).timeout(PATIENCE);
    }

    static MillpondRedisBuilder through(FaultRelay relay) {
        return MillpondRedis.builder().server(relay.host(), relay.port()).timeout(PATIENCE);
    }

    static ConditionFactory await() {
        return Awaitility.await()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .atMost(PATIENCE);
    }

    /** The first number of a line of INFO, such as "blocked_clients" or "cmdstat_get"; zero if there is none. */
    static long info(RedisServer server, String field) {
        var line = Pattern.compile("(?m)^" + Pattern.quote(field) + ":\\D*(\\d+)")
                .matcher(server.cli("INFO", "everything"));
        return line.find() ? Long.parseLong(line.group(1)) : 0;
    }

    /** The warnings that the client logs during an action. */
    static List<String> warningsOf(Runnable action) {
        List<String> warnings = new CopyOnWriteArrayList<>();
        Logger log = Logger.getLogger("dev.millpond.redis");
        var handler = new StreamHandler() {
            @Override
            public void publish(LogRecord entry) {
                warnings.add(entry.getMessage());
            }
        };
        log.addHandler(handler);
        try {
            action.run();
        } finally {
            log.removeHandler(handler);
        }
        return warnings;
    }

    static void inParallel(int callers, IntConsumer body) {
        start(callers, body).forEach(Task::join);
    }

    static List<Task<Boolean>> start(int callers, IntConsumer body) {
        return IntStream.range(0, callers)
                .mapToObj(caller -> Task.run(() -> body.accept(caller)))
                .toList();
    }

    /** Work on a thread, virtual unless it says otherwise. */
    record Task<T>(Thread thread, CompletableFuture<T> result) {
        static <T> Task<T> call(Callable<T> body) {
            return on(Thread.ofVirtual(), body);
        }

        static <T> Task<T> onPlatform(Callable<T> body) {
            return on(Thread.ofPlatform().daemon(), body);
        }

        private static <T> Task<T> on(Thread.Builder threads, Callable<T> body) {
            var result = new CompletableFuture<T>();
            Thread thread = threads.start(() -> {
                try {
                    result.complete(body.call());
                } catch (Throwable e) {
                    result.completeExceptionally(e);
                }
            });
            return new Task<>(thread, result);
        }

        static Task<Boolean> run(Runnable body) {
            return call(() -> {
                body.run();
                return true;
            });
        }

        T join() {
            return result.orTimeout(90, TimeUnit.SECONDS).join();
        }

        /** What it threw, or null. */
        Throwable failure() {
            return result.orTimeout(90, TimeUnit.SECONDS)
                    .handle((value, failure) -> failure)
                    .join();
        }

        Task<T> awaitParked() {
            await().until(() ->
                    thread.getState() == Thread.State.WAITING || thread.getState() == Thread.State.TIMED_WAITING);
            return this;
        }
    }
}
