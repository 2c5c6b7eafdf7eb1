package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.through;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class LargeValuesTest {
    private static final String LARGE = "x".repeat(2_000_000);

    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final MillpondRedis direct = Fixtures.to(server).build();

    /** Every small caller must go on while so many transfers are stuck. */
    private void assertNobodyWaitsFor(Proxy proxy, MillpondRedis redis, int transfers, IntConsumer transfer) {
        var load = new Load(redis, 48, 1, (key, random) -> redis.incr(key));
        load.awaitProgress();
        proxy.holdLarge();
        var stuck = Fixtures.start(transfers, transfer);
        await().until(() -> proxy.held.get() >= 3);
        load.awaitProgress();
        load.awaitProgress();
        proxy.release();
        stuck.forEach(Task::join);
        load.stopAndVerify();
        assertThat(load.failures).isEmpty();
    }

    @Test
    void afterOneLargeReplyTheLikeHoldUpNobody() throws Exception {
        inParallel(9, i -> direct.set("report:" + (char) ('a' + i), LARGE));
        try (var proxy = new Proxy(server);
                var redis = proxy.client().build()) {
            redis.get("report:i");
            assertNobodyWaitsFor(
                    proxy,
                    redis,
                    8,
                    i -> assertThat(redis.get("report:" + (char) ('a' + i))).hasSameSizeAs(LARGE));
        }
    }

    @Test
    void largeRequestsHoldUpNobody() throws Exception {
        try (var proxy = new Proxy(server);
                var redis = proxy.client().build()) {
            assertNobodyWaitsFor(proxy, redis, 8, i -> redis.set("report:" + i, LARGE));
        }
    }

    @Test
    void aReplyThatCostsTheConnectionSoonFailsOnlyItsOwnCaller() {
        // Not a string for GET, which Valkey 9 sends without a copy and does not count against the limit.
        direct.hset("report", "body", LARGE);
        server.cli("CONFIG", "SET", "client-output-buffer-limit", "normal 1mb 0 0");
        try (var redis = Fixtures.to(server).build()) {
            var load = new Load(redis, 48, 1, (key, random) -> redis.incr(key));
            load.awaitProgress();
            Runnable ask = () -> assertThat(
                            Task.call(() -> redis.hget("report", "body")).failure())
                    .isInstanceOf(OutcomeUnknownException.class);
            ask.run();
            ask.run(); // The first loss may have had many suspects.
            load.awaitProgress();
            load.awaitProgress();
            load.failures.clear();
            for (int i = 0; i < 20; i++) {
                ask.run();
            }
            load.stopAndVerify();
            assertThat(load.failures).isEmpty();
        }
    }

    @Test
    void smallValuesWithLikeKeysGoBackToSharingRoundTrips() {
        direct.set("user:0", LARGE);
        direct.set("user:1", "small");
        try (var relay = FaultRelay.to(server);
                var redis = through(relay).build()) {
            redis.get("user:0");
            redis.get("user:1");
            redis.get("user:0");
            relay.delay(Duration.ofMillis(20));
            inParallel(400, unused -> assertThat(redis.get("user:1")).isEqualTo("small"));
            assertThat(relay.roundTrips()).isLessThan(300);
        }
    }
}
