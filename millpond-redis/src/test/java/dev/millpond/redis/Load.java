package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.Pool;
import dev.millpond.redis.Fixtures.Task;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Callers that each write and read back values of their own, and count on a counter of their own, until stopped.
 * Connection failures are allowed; a foreign value, or a count outside what was attempted and acknowledged, is not.
 */
final class Load {
    final List<Task<Boolean>> callers;
    final Queue<JedisException> failures = new ConcurrentLinkedQueue<>();

    private final MillpondRedis redis;
    private final AtomicLongArray attempted;
    private final AtomicLongArray acknowledged;
    private volatile boolean stopped;

    /** One of several ways to increment a counter and read the new count. */
    interface Increment {
        long apply(String key, Random random);
    }

    Load(MillpondRedis redis, int size, long seed, Increment increment) {
        this.redis = redis;
        attempted = new AtomicLongArray(size);
        acknowledged = new AtomicLongArray(size);
        callers = Fixtures.start(size, caller -> {
            var random = new Random(seed + caller);
            for (long round = 0; !stopped; round++) {
                try {
                    checkValue(caller, round, random);
                    count(caller, increment, random);
                } catch (JedisConnectionException e) {
                    failures.add(e);
                    if (redis.pools().stream().allMatch(Pool::isClosed)) {
                        return; // The test has failed, and this loop must not starve the next ones.
                    }
                }
                Thread.interrupted();
            }
        });
    }

    static String counter(int caller) {
        return "counter:" + caller;
    }

    private void checkValue(int caller, long round, Random random) {
        // A new key each time, since a write that was given up on may land late.
        String key = "value:" + caller + ":" + round;
        String value = key.repeat(random.nextInt(100) == 0 ? 3000 : 1);
        redis.set(key, value);
        assertThat(redis.getDel(key)).isEqualTo(value);
    }

    private void count(int caller, Increment increment, Random random) {
        attempted.incrementAndGet(caller);
        try {
            long count = increment.apply(counter(caller), random);
            assertThat(count).isBetween(acknowledged.incrementAndGet(caller), attempted.get(caller));
        } catch (CommandNotRunException e) {
            attempted.decrementAndGet(caller); // Holds the exception to its word.
            throw e;
        }
    }

    /** Waits until every caller has counted once more. */
    void awaitProgress() {
        long[] before =
                IntStream.range(0, callers.size()).mapToLong(acknowledged::get).toArray();
        await().until(() -> IntStream.range(0, callers.size())
                .allMatch(i -> acknowledged.get(i) > before[i]
                        || callers.get(i).result().isDone()));
    }

    void stopAndVerify() {
        stopped = true;
        callers.forEach(Task::join);
        for (int caller = 0; caller < callers.size(); caller++) {
            String key = counter(caller);
            String count =
                    await().ignoreException(OutcomeUnknownException.class).until(() -> redis.get(key), unused -> true);
            assertThat(Long.parseLong(count)).as(key).isBetween(acknowledged.get(caller), attempted.get(caller));
        }
    }
}
