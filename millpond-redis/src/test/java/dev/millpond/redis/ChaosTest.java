package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.through;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.Response;

class ChaosTest {
    private static final long SEED = Long.getLong("millpond.seed", 5);

    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final FaultRelay relay = FaultRelay.to(server);

    @ParameterizedTest
    @CsvSource({"3, RESP2", "300, RESP3"})
    void repliesNeverCrossAndNoWriteIsLostOrRepeated(int callers, RedisProtocol protocol) throws InterruptedException {
        try (var redis = through(relay)
                .protocol(protocol)
                .database(1)
                .maximumSize(8)
                .timeout(Duration.ofMillis(250))
                .build()) {
            var load = new Load(redis, callers, SEED, (key, random) -> increment(redis, key, random));
            var random = new Random(SEED);
            load.awaitProgress();
            for (int step = 0; step < 100; step++) {
                disturb(load, random);
                Thread.sleep(random.nextInt(40)); // The pace of the faults; nothing is waited for.
            }
            relay.thaw();
            relay.delay(Duration.ZERO);
            load.awaitProgress();
            load.stopAndVerify();
            assertThat(load.failures).hasAtLeastOneElementOfType(OutcomeUnknownException.class);
        }
    }

    private void disturb(Load load, Random random) {
        switch (random.nextInt(10)) {
            case 0 -> relay.cutAll();
            case 1 -> relay.cutAfter("INCR");
            case 2 -> relay.freeze();
            case 3, 4 -> relay.thaw();
            case 5 -> relay.delay(Duration.ofMillis(random.nextInt(3)));
            case 6 -> server.cli("CLIENT", "KILL", "TYPE", "normal");
            default ->
                load.callers.stream()
                        .filter(unused -> random.nextInt(3) == 0)
                        .forEach(task -> task.thread().interrupt());
        }
    }

    private static long increment(MillpondRedis redis, String key, Random random) {
        switch (random.nextInt(12)) {
            case 0 -> {
                try (var transaction = redis.multi()) {
                    transaction.incr(key);
                    return (Long) transaction.exec().getFirst();
                }
            }
            case 1 -> {
                try (var pipeline = redis.pipelined()) {
                    Response<Long> count = pipeline.incr(key);
                    pipeline.sync();
                    return count.get();
                }
            }
            case 2 -> {
                try (var jedis = redis.borrow()) {
                    long count = jedis.incr(key);
                    // Left for the pool to clear away.
                    Task.call(() -> random.nextBoolean() ? jedis.select(2) : jedis.watch(key))
                            .failure();
                    return count;
                }
            }
            default -> {
                return redis.incr(key);
            }
        }
    }
}
