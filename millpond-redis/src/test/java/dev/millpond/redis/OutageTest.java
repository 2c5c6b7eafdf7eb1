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
import java.net.ConnectException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** Tests that take a number of callers run once on a lone caller's own connection, and once through the lanes. */
class OutageTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final FaultRelay relay = FaultRelay.to(server);

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void aCancelledCallsReplyGoesToNobodyElse(int callers) {
        try (var redis = through(relay).build()) {
            redis.mset("a", "a's", "b", "b's");
            relay.delay(Duration.ofMillis(100));
            var cancelled = Fixtures.start(callers, unused -> {
                assertThatThrownBy(() -> {
                            while (true) {
                                assertThat(redis.get("a")).isEqualTo("a's");
                            }
                        })
                        .isInstanceOf(JedisConnectionException.class)
                        .hasMessageContaining("interrupted");
                assertThat(Thread.interrupted()).isTrue();
                assertThat(redis.get("b")).isEqualTo("b's");
            });
            var bystanders = Fixtures.start(
                    callers - 1, unused -> assertThat(redis.get("b")).isEqualTo("b's"));
            await().until(() -> info(server, "cmdstat_get") >= callers);
            cancelled.forEach(task -> task.thread().interrupt());
            cancelled.forEach(Task::join);
            bystanders.forEach(Task::join);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void anErrorWhileDecodingDiscardsTheConnection(int callers) throws Exception {
        try (var faulty = new OversizedReplyServer();
                var redis = MillpondRedis.builder()
                        .server("127.0.0.1", faulty.port())
                        .protocol(RedisProtocol.RESP2)
                        .timeout(Duration.ofSeconds(30))
                        .build()) {
            inParallel(callers, caller -> {
                for (int i = 0; i < 10; i++) {
                    String text = caller + "/" + i;
                    if (caller == 0) {
                        assertThatThrownBy(() -> redis.echo(OversizedReplyServer.POISON))
                                .isInstanceOf(OutcomeUnknownException.class)
                                .hasRootCauseInstanceOf(OutOfMemoryError.class);
                    }
                    try {
                        assertThat(redis.echo(text)).isEqualTo(text);
                    } catch (OutcomeUnknownException sameBatch) {
                        assertThat(caller).isNotZero();
                    }
                }
            });
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void aConnectionThatDiedWhileIdleCostsNothing(int callers) {
        try (var redis = to(server).build()) {
            inParallel(callers, unused -> redis.ping());
            server.restart();
            inParallel(callers, unused -> redis.incr("counter"));
            assertThat(redis.get("counter")).isEqualTo("" + callers);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void commandsNotYetSentWaitForTheServerToComeBack(int callers) {
        try (var redis = to(server).build()) {
            redis.ping();
            server.kill();
            var waiting = Fixtures.start(callers, unused -> redis.incr("counter"));
            waiting.forEach(Task::awaitParked);
            server.restart();
            waiting.forEach(Task::join);
            assertThat(redis.get("counter")).isEqualTo("" + callers);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void aCommandWhoseReplyIsLostIsNotResentAndSaysSo(int callers) {
        try (var redis = through(relay).build()) {
            relay.delay(Duration.ofMillis(20));
            relay.cutAfter("counter" + (callers - 1));
            var calls = Fixtures.start(callers, caller -> redis.incr("counter" + caller));
            assertThat(calls.getLast().failure())
                    .isInstanceOf(OutcomeUnknownException.class)
                    .hasMessageContaining("INCR may have run and was not resent");
            calls.forEach(Task::failure);
            assertThat(redis.get("counter" + (callers - 1))).isEqualTo("1");
            assertThat(info(server, "cmdstat_incr")).isLessThanOrEqualTo(callers);
        }
    }

    /** Restarts the server so that it loads its data until {@link #finishLoading}. */
    private static void restartSlowly(RedisServer slow) {
        slow.cli("DEBUG", "POPULATE", "20000");
        slow.cli("SAVE");
        slow.restartUntilLoading();
    }

    static void finishLoading(RedisServer slow) {
        slow.cli("CONFIG", "SET", "key-load-delay", "0");
    }

    static RedisServer slowLoader() {
        return RedisServer.start(
                "--enable-debug-command",
                "yes",
                "--key-load-delay",
                "3000",
                "--loading-process-events-interval-bytes",
                "1024");
    }

    @Test
    void everyKindOfCallWaitsForAServerThatIsLoading() {
        try (var slow = slowLoader();
                var redis = to(slow).borrowTimeout(Duration.ofSeconds(30)).build()) {
            restartSlowly(slow);
            var ways = InterruptTest.Increment.values();
            var callers = Fixtures.start(40, caller -> ways[caller % ways.length].action.accept(redis));
            var script = Task.call(() -> redis.eval("return redis.call('INCR', 'counter')"));
            var pop = Task.call(() -> redis.blpop(0.01, "queue"));
            await().until(() -> info(slow, "errorstat_LOADING") >= 40);
            assertThat(redis.info("persistence")).contains("loading:1");
            finishLoading(slow);
            callers.forEach(Task::join);
            script.join();
            pop.join();
            assertThat(redis.get("counter")).isEqualTo("41");
        }
    }

    @Test
    void theWaitForALoadingServerEndsAtTheTimeout() {
        try (var slow = slowLoader();
                var redis = to(slow).timeout(Duration.ofSeconds(2)).build()) {
            restartSlowly(slow);
            await().untilAsserted(() -> assertThatThrownBy(() -> redis.incr("counter"))
                    .isInstanceOf(CommandNotRunException.class)
                    .hasMessageContaining("still loading"));
        }
    }

    @Test
    void aScriptThatOnlySaysLoadingIsNotRunAgain() {
        try (var redis = to(server).build()) {
            assertThatThrownBy(
                            () -> redis.eval(
                                    "redis.call('INCR', 'counter'); return {err='LOADING Redis is loading the dataset in memory'}"))
                    .hasMessageStartingWith("LOADING");
            assertThat(redis.get("counter")).isEqualTo("1");
        }
    }

    @Test
    void aTransactionWhoseReplyIsLostIsNotResentAndSaysSo() {
        try (var redis = through(relay).build()) {
            relay.cutAfter("EXEC");
            try (var transaction = redis.multi()) {
                transaction.incr("counter");
                assertThatThrownBy(transaction::exec)
                        .isInstanceOf(OutcomeUnknownException.class)
                        .hasMessageContaining("EXEC");
            }
            assertThat(redis.get("counter")).isEqualTo("1");
        }
    }

    @Test
    void commandsBehindARefusedMultiAreNotReportedAsNotRun() {
        server.cli("ACL", "SETUSER", "worker", "on", ">secret", "~*", "+@all", "-multi");
        try (var redis = through(relay).user("worker", "secret").build();
                var jedis = redis.borrow()) {
            relay.cutAfter("INCR");
            var connection = jedis.getConnection();
            connection.sendCommand(CommandKindTest.raw("MULTI"));
            connection.sendCommand(CommandKindTest.raw("INCR counter"));
            assertThatThrownBy(() -> connection.getMany(2)).isInstanceOf(OutcomeUnknownException.class);
            await().until(() -> "1".equals(redis.get("counter")));
        }
    }

    @Test
    void aReadOnlyReplyReconnectsEveryConnection() {
        try (var promoted = RedisServer.start();
                var redis = through(relay).build()) {
            inParallel(40, unused -> redis.ping());
            redis.borrow().close();
            server.cli("REPLICAOF", promoted.host(), "" + promoted.port());
            relay.switchTo(promoted);
            assertThatThrownBy(() -> redis.incr("counter")).hasMessageStartingWith("READONLY");
            inParallel(40, unused -> redis.incr("counter"));
            try (var jedis = redis.borrow()) {
                assertThat(jedis.incr("counter")).isEqualTo(41);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void frozenConnectionsAreReplacedWithinAFewTimeouts(int callers) {
        try (var redis = through(relay).timeout(SHORT).build()) {
            await().ignoreExceptions().untilAsserted(() -> inParallel(40, unused -> redis.ping()));
            relay.freeze();
            var failures = new AtomicInteger();
            inParallel(callers, caller -> {
                while (Task.run(() -> assertThat(redis.echo("" + caller)).isEqualTo("" + caller))
                                .failure()
                        instanceof Throwable e) {
                    assertThat(e).isInstanceOf(JedisConnectionException.class);
                    assertThat(failures.incrementAndGet()).isLessThanOrEqualTo(3 * callers);
                }
            });
            assertThat(failures).hasPositiveValue();
        }
    }

    @Test
    void withTheServerStalledEveryCallerTimesOutEvenInALargeWrite() {
        byte[] value = new byte[40_000_000];
        try (var redis = through(relay).timeout(Duration.ofSeconds(1)).build()) {
            await().ignoreExceptions().untilAsserted(() -> inParallel(40, unused -> redis.ping()));
            // Only writes stall at first, so that the large one is sent even if its connection is checked beforehand.
            server.cli("CLIENT", "PAUSE", "60000", "WRITE");
            var large = Task.call(() -> redis.set(new byte[1], value));
            await().until(() -> info(server, "total_net_input_bytes") > 1_000_000
                    || large.result().isDone());
            relay.swallowLogins(Integer.MAX_VALUE);
            relay.freeze();
            long start = System.nanoTime();
            inParallel(
                    2000,
                    unused -> assertThatThrownBy(() -> redis.incr("counter"))
                            .isInstanceOfAny(OutcomeUnknownException.class, CommandNotRunException.class));
            assertThat(large.failure())
                    .isInstanceOf(OutcomeUnknownException.class)
                    .hasMessageContaining("silent for 1000 ms");
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(Duration.ofSeconds(20));
        }
    }

    @Test
    void pastMaximumPendingCallersAreRefusedAndWithdrawnCallsNeverRun() {
        try (var redis = to(server).maximumPending(10).build()) {
            server.kill();
            var waiting = Fixtures.start(10, unused -> redis.incr("counter"));
            waiting.forEach(Task::awaitParked);
            assertThatThrownBy(redis::ping)
                    .isInstanceOf(CommandNotRunException.class)
                    .hasMessageContaining("maximumPending");
            waiting.forEach(task -> task.thread().interrupt());
            waiting.forEach(task -> assertThat(task.failure()).isInstanceOf(CommandNotRunException.class));
            server.restart();
            await().ignoreExceptions()
                    .untilAsserted(() -> inParallel(10, unused -> redis.blpop(0.001, "none" + redis.ping())));
            assertThat(redis.get("counter")).isNull();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 40})
    void withTheServerDownTheErrorGivesTheCause(int callers) {
        server.kill();
        try (var redis = to(server).timeout(SHORT).build()) {
            inParallel(
                    callers,
                    unused -> assertThatThrownBy(redis::ping)
                            .isInstanceOf(CommandNotRunException.class)
                            .hasRootCauseInstanceOf(ConnectException.class));
        }
    }
}
