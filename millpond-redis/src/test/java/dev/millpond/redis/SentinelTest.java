package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.pool.Pool;
import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisSentinel;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;

class SentinelTest {
    @Test
    void commandsBorrowsAndSubscriptionsFollowAFailover() {
        List<SubscriptionGap> gaps = new CopyOnWriteArrayList<>();
        try (var sentinel = RedisSentinel.start();
                var redis = MillpondRedis.builder()
                        .sentinel(RedisSentinel.GROUP, Set.of(new HostAndPort(sentinel.host(), sentinel.port())))
                        .clientConfig(DefaultJedisClientConfig.builder()
                                .hostAndPortMapper(address -> {
                                    assertThat(address.getPort())
                                            .as("a mapped port")
                                            .isNotEqualTo(sentinel.port());
                                    return address;
                                })
                                .build())
                        .database(2)
                        .onSubscriptionGap(gaps::add)
                        .build()) {
            var listener = new Listener();
            Task.run(() -> redis.subscribe(listener, "news"));
            listener.awaitEvent("+news");
            List<Pool<?>> pools = redis.pools();

            // Replication is asynchronous, so a crash may lose acknowledged writes. It must never repeat one.
            var stopped = new AtomicBoolean();
            var callers = Fixtures.start(30, caller -> {
                for (long attempts = 1; !stopped.get(); attempts++) {
                    try {
                        assertThat(redis.incr("counter" + caller)).isLessThanOrEqualTo(attempts);
                    } catch (CommandNotRunException e) {
                        attempts--;
                    } catch (OutcomeUnknownException e) {
                        assertThat(e).hasMessageContaining("INCR");
                    }
                }
            });
            await().until(() -> sentinel.replica().cli("-n", "2", "DBSIZE").equals("30"));
            sentinel.primary().kill();
            await().ignoreExceptionsInstanceOf(JedisConnectionException.class)
                    .until(() -> redis.set("after", "failover").equals("OK"));
            stopped.set(true);
            callers.forEach(Task::join);

            assertThat(sentinel.replica().cli("-n", "2", "GET", "after")).isEqualTo("failover");
            try (var jedis = redis.borrow()) {
                assertThat(jedis.incr("borrowed")).isEqualTo(1);
            }
            await().until(() -> !gaps.isEmpty());
            redis.publish("news", "hello");
            listener.awaitEvent("news: hello");
            assertThat(redis.pools()).isEqualTo(pools);
        }
    }

    @Test
    void aSilentConnectionToASentinelIsReplacedAndBadSettingsAreNamed() {
        try (var sentinel = RedisSentinel.start();
                var relay = FaultRelay.to(sentinel.port())) {
            var hosts = Set.of(new HostAndPort(relay.host(), relay.port()));
            assertThatThrownBy(() ->
                            MillpondRedis.builder().sentinel("other", hosts).build())
                    .hasMessageContaining("watches the group other");
            try (var redis = MillpondRedis.builder()
                    .sentinel(RedisSentinel.GROUP, hosts)
                    .heartbeat(Duration.ofMillis(50))
                    .timeout(Duration.ofSeconds(1))
                    .build()) {
                relay.freeze();
                sentinel.primary().kill();
                await().ignoreExceptionsInstanceOf(JedisConnectionException.class)
                        .until(() -> redis.info("server")
                                .contains("tcp_port:" + sentinel.replica().port()));
            }
        }
    }

    @Test
    void aPlannedFailoverLeavesTheOldPrimaryThoughItStillAnswers() {
        try (var sentinel = RedisSentinel.start();
                var control = new Jedis(sentinel.host(), sentinel.port(), 30_000);
                var redis = MillpondRedis.builder()
                        .sentinel(RedisSentinel.GROUP, Set.of(new HostAndPort(sentinel.host(), sentinel.port())))
                        .timeout(Duration.ofSeconds(30))
                        .build()) {
            inParallel(20, unused -> redis.ping());
            var blocked = Task.call(() -> redis.blpop(0, "queue"));
            await().until(() -> info(sentinel.primary(), "blocked_clients") == 1);
            control.sentinelFailover(RedisSentinel.GROUP);
            String newPort = "tcp_port:" + sentinel.replica().port();
            await().until(() ->
                    redis.pools().stream().allMatch(pool -> pool.stats().idle() == 0));
            await().until(() -> redis.info("server").contains(newPort));
            inParallel(20, unused -> assertThat(redis.info("server")).contains(newPort));
            assertThat(blocked.failure()).isInstanceOf(JedisException.class);
        }
    }
}
