package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.SHORT;
import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.through;
import static dev.millpond.redis.Fixtures.to;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.DefaultJedisClientConfig;

class BlockingTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final MillpondRedis redis = to(server).maximumSize(4).build();

    private void awaitBlocked(int clients) {
        await().until(() -> info(server, "blocked_clients") == clients);
    }

    @Test
    void blockedCallersNeverHoldUpOrdinaryCommands() {
        var typed =
                Fixtures.start(5, unused -> assertThat(redis.blpop(0, "queue")).contains("job"));
        var raw = Fixtures.start(
                5,
                unused -> assertThat(redis.executeCommand(CommandKindTest.raw("blpop queue 0")))
                        .isNotNull());
        awaitBlocked(4);
        assertThat(redis.ping()).isEqualTo("PONG");
        inParallel(10, unused -> redis.rpush("queue", "job"));
        typed.forEach(Task::join);
        raw.forEach(Task::join);
    }

    @Test
    void aBlockingCommandMayOutlastTheTimeout() {
        try (var hasty = to(server).timeout(SHORT).build()) {
            assertThat(hasty.blpop(1.2, "queue")).isNull();
        }
    }

    @Test
    void aCancelledPopConsumesNothingAndKeepsTheInterrupt() {
        var pop = Task.call(() -> {
            assertThatThrownBy(() -> redis.blpop(0, "queue")).isInstanceOf(CommandNotRunException.class);
            return Thread.currentThread().isInterrupted();
        });
        awaitBlocked(1);
        pop.thread().interrupt();
        assertThat(pop.join()).isTrue();
        redis.rpush("queue", "job");
        assertThat(redis.llen("queue")).isEqualTo(1);
    }

    @Test
    void anElementThatIsAlreadyOnItsWayReachesTheCancelledCaller() {
        try (var relay = FaultRelay.to(server);
                var distant = through(relay).build()) {
            var pop = Task.call(() -> distant.blpop(0, "queue"));
            awaitBlocked(1);
            relay.delay(Duration.ofMillis(150));
            redis.rpush("queue", "job");
            pop.thread().interrupt();
            assertThat(pop.join()).containsExactly("queue", "job");
        }
    }

    @Test
    void cancellationsRacingWithPushesLoseNoElement() {
        long popped = 0;
        var random = new Random(1);
        for (int i = 0; i < 300; i++) {
            String queue = "queue" + i;
            var pop = Task.call(() -> redis.blpop(0, queue));
            LockSupport.parkNanos(random.nextInt(1_500_000));
            var push = Task.call(() -> redis.rpush(queue, "job"));
            pop.thread().interrupt();
            push.join();
            popped += pop.failure() == null ? 1 : 0;
        }
        assertThat(popped + redis.dbSize()).isEqualTo(300);
    }

    @Test
    void aPopThatPassesTheBlockingSocketTimeoutIsCalledOff() {
        var config = DefaultJedisClientConfig.builder()
                .socketTimeoutMillis(30_000)
                .blockingSocketTimeoutMillis(100)
                .build();
        try (var limited = to(server).clientConfig(config).build()) {
            assertThatThrownBy(() -> limited.blpop(0, "queue")).isInstanceOf(CommandNotRunException.class);
            assertThat(info(server, "blocked_clients")).isZero();
        }
    }

    @Test
    void cancellingAPopAtTheEndOfAPipelineDoesNotDisownTheEarlierCommands() {
        var sync = Task.run(() -> {
            try (var pipeline = redis.pipelined()) {
                pipeline.incr("counter");
                pipeline.blpop(0, "queue");
            }
        });
        awaitBlocked(1);
        sync.thread().interrupt();
        assertThat(sync.failure()).isInstanceOf(OutcomeUnknownException.class);
        assertThat(redis.get("counter")).isEqualTo("1");
    }

    @Test
    void withoutTheRightToUnblockTheConnectionIsClosed() {
        server.cli("ACL", "SETUSER", "worker", "on", ">secret", "~*", "+@all", "-@admin");
        try (var worker = to(server).user("worker", "secret").build()) {
            var pop = Task.call(() -> worker.blpop(0, "queue"));
            awaitBlocked(1);
            pop.thread().interrupt();
            assertThat(pop.failure()).isInstanceOf(OutcomeUnknownException.class);
            awaitBlocked(0);
        }
    }

    @Test
    void anEndlessPopAfterTheClientsCloseTakesNothingEvenWithoutTheRightToUnblock() {
        server.cli("RPUSH", "queue", "job");
        server.cli("ACL", "SETUSER", "default", "-@dangerous");
        try (var jedis = redis.borrow()) {
            redis.close();
            assertThatThrownBy(() -> jedis.blpop(0, "queue")).isInstanceOf(CommandNotRunException.class);
            assertThat(jedis.blpop(1, "queue")).contains("job");
        }
    }

    @Test
    void aPopWithALimitNoticesAFrozenConnection() {
        try (var relay = FaultRelay.to(server);
                var distant = through(relay).timeout(SHORT).build()) {
            await().ignoreExceptions().until(() -> distant.blpop(0.01, "queue") == null);
            relay.freeze();
            assertThatThrownBy(() -> distant.blpop(0.1, "queue")).isInstanceOf(OutcomeUnknownException.class);
        }
    }
}
