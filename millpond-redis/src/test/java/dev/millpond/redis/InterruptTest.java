package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.through;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.Builder;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.StreamEntryID;
import redis.clients.jedis.params.XReadParams;

class InterruptTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final FaultRelay relay = FaultRelay.to(server);

    @AutoClose
    private final MillpondRedis redis = through(relay).maximumSize(4).build();

    /** The ways to add one to a counter. */
    enum Increment {
        SHARED(redis -> redis.incr("counter")),
        BORROWED(redis -> {
            try (var jedis = redis.borrow()) {
                jedis.incr("counter");
            }
        }),
        TRANSACTION(redis -> {
            try (var transaction = redis.multi()) {
                transaction.incr("counter");
                transaction.exec();
            }
        }),
        PIPELINE(redis -> {
            try (var pipeline = redis.pipelined()) {
                pipeline.get("counter");
                pipeline.incr("counter");
                pipeline.sync();
            }
        });

        @SuppressWarnings("ImmutableEnumChecker") // The lambdas have no state.
        final Consumer<MillpondRedis> action;

        Increment(Consumer<MillpondRedis> action) {
            this.action = action;
        }
    }

    /** What a scope takes for a cancellation: an interrupt behind it and all that it suppressed, and nothing unknown. */
    static void assertCleanEnd(Throwable thrown) {
        assertThat(thrown).isNotNull().isNotInstanceOf(OutcomeUnknownException.class);
        assertThat(thrown).hasRootCauseInstanceOf(InterruptedException.class);
        List.of(thrown.getSuppressed()).forEach(InterruptTest::assertCleanEnd);
    }

    static Task<Boolean> untilCancelled(Runnable step) {
        return Task.run(() -> {
            assertCleanEnd(catchThrowable(() -> {
                while (true) {
                    step.run();
                }
            }));
            assertThat(Thread.currentThread().isInterrupted()).isTrue();
        });
    }

    static void cancel(List<Task<Boolean>> tasks) {
        tasks.forEach(task -> task.thread().interrupt());
        tasks.forEach(Task::join);
    }

    @ParameterizedTest
    @EnumSource
    void anInterruptedPlatformThreadStillSendsAndKeepsItsFlag(Increment increment) {
        relay.delay(Duration.ofMillis(2));
        IntStream.range(0, 10)
                .mapToObj(i -> Task.onPlatform(() -> {
                    Thread.currentThread().interrupt();
                    increment.action.accept(redis);
                    return Thread.currentThread().isInterrupted();
                }))
                .toList()
                .forEach(task -> assertThat(task.join()).isTrue());
        assertThat(redis.get("counter")).isEqualTo("10");
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 10})
    void aPlatformThreadsCommandOutlastsAnInterrupt(int callers) {
        redis.ping();
        relay.freeze();
        var tasks = IntStream.range(0, callers)
                .mapToObj(i -> Task.onPlatform(() -> {
                    redis.incr("counter");
                    return true;
                }))
                .toList();
        tasks.forEach(task -> task.thread().interrupt());
        relay.delay(Duration.ofMillis(100));
        relay.thaw();
        tasks.forEach(Task::join);
        assertThat(redis.get("counter")).isEqualTo("" + callers);
    }

    @Test
    void aPlatformThreadsPopIsCalledOffAndItsConnectionCanStillUnlock() {
        redis.set("lock", "mine");
        var worker = Task.onPlatform(() -> {
            try (var jedis = redis.borrow()) {
                assertCleanEnd(catchThrowable(() -> jedis.blpop(0, "queue")));
                return jedis.del("lock") == 1 && Thread.currentThread().isInterrupted();
            }
        });
        await().until(() -> info(server, "blocked_clients") == 1);
        worker.thread().interrupt();
        assertThat(worker.join()).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void cancelledLoopsEndCleanlyAndKnowWhatTheyWrote(Increment increment) {
        var counted = new AtomicLong();
        relay.delay(Duration.ofMillis(1));
        for (int callers : new int[] {1, 1, 1, 20, 20}) {
            long before = counted.get();
            var loops = IntStream.range(0, callers)
                    .mapToObj(i -> untilCancelled(() -> {
                        increment.action.accept(redis);
                        counted.incrementAndGet();
                    }))
                    .toList();
            await().until(() -> counted.get() > before + callers);
            cancel(loops);
        }
        assertThat(redis.get("counter")).isEqualTo("" + counted);
        assertThat(redis.pools().getLast().stats().active()).isZero();
    }

    @Test
    void aTransactionThatIsCancelledAsItBeginsKeepsNoConnection() {
        redis.borrow().close();
        Task.run(() -> {
                    Thread.currentThread().interrupt();
                    assertCleanEnd(catchThrowable(redis::multi));
                })
                .join();
        assertThat(redis.pools().getLast().stats().active()).isZero();
    }

    @Test
    void everyKindOfWaitEndsCleanly() {
        var listener = new Listener();
        var waits = List.of(
                untilCancelled(() -> redis.blpop(0, "queue")),
                untilCancelled(() -> redis.xread(XReadParams.xReadParams().block(0), Map.of("s", new StreamEntryID()))),
                untilCancelled(() -> redis.subscribe(listener, "news")),
                untilCancelled(() -> {
                    try (var jedis = redis.borrow()) {
                        jedis.waitReplicas(1, 0);
                    }
                }));
        listener.awaitEvent("+news");
        await().until(() -> info(server, "blocked_clients") == 3);
        cancel(List.of(untilCancelled(redis::borrow).awaitParked()));
        cancel(waits);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 10})
    void onASilentServerAReadEndsCleanlyAndASentWriteIsUnknown(int callers) {
        redis.ping();
        server.cli("CLIENT", "PAUSE", "60000", "WRITE");
        var writes = Fixtures.start(callers, unused -> redis.incr("counter"));
        await().until(() -> info(server, "blocked_clients") >= Math.min(callers, 3));
        writes.forEach(task -> task.thread().interrupt());
        assertThat(writes)
                .map(Task::failure)
                .hasAtLeastOneElementOfType(OutcomeUnknownException.class)
                .allSatisfy(failure -> assertThat(failure).hasRootCauseInstanceOf(InterruptedException.class));
        server.cli("CLIENT", "UNPAUSE");

        inParallel(callers, unused -> redis.ping());
        relay.freeze();
        relay.swallowLogins(Integer.MAX_VALUE);
        var reads = IntStream.range(0, callers)
                .mapToObj(i -> untilCancelled(() -> redis.get("counter")).awaitParked())
                .toList();
        cancel(reads);
        relay.cutAll();
    }

    @Test
    void aPopIsNeverCalledOffOnAnotherServer() {
        try (var other = RedisServer.start();
                var strangers = Fixtures.to(other).maximumSize(8).build()) {
            // They take the other server's first numbers, which our connection has on its own.
            strangers.fill();
            var blocked = Fixtures.start(
                    8, unused -> assertThat(strangers.blpop(0, "theirs")).contains("job"));
            await().until(() -> info(other, "blocked_clients") == 8);
            var pop = Task.call(() -> redis.blpop(0, "queue"));
            await().until(() -> info(server, "blocked_clients") == 1);
            relay.switchTo(other);
            pop.thread().interrupt();
            assertThat(pop.failure()).isInstanceOf(OutcomeUnknownException.class);
            assertThat(info(other, "cmdstat_client|unblock")).isZero();
            inParallel(8, unused -> strangers.rpush("theirs", "job"));
            blocked.forEach(Task::join);
        }
    }

    @Test
    void aCancelledCoroutineCanUnlockOnceItHasClearedItsFlag() {
        redis.set("lock", "mine");
        Task.run(() -> {
                    try (var jedis = redis.borrow()) {
                        Thread.currentThread().interrupt();
                        assertThatThrownBy(() -> jedis.del("lock")).isInstanceOf(CommandNotRunException.class);
                        assertThat(Thread.interrupted()).isTrue(); // As Co.defer does.
                        assertThat(jedis.del("lock")).isEqualTo(1);
                    }
                })
                .join();
    }

    @Test
    void aCommittedTransactionGivesItsResultThoughTheUnwatchAfterItIsCancelled() {
        // Jedis decodes the replies after it has read EXEC's, and before it sends UNWATCH.
        var cancelling = new Builder<Long>() {
            @Override
            public Long build(Object reply) {
                relay.freeze();
                Thread.currentThread().interrupt();
                return BuilderFactory.LONG.build(reply);
            }
        };
        var committer = Task.call(() -> {
            try (var jedis = redis.borrow()) {
                jedis.watch("counter");
                var transaction = jedis.multi();
                transaction.executeCommand(new CommandObject<>(CommandKindTest.raw("INCR counter"), cancelling));
                List<Object> results = transaction.exec();
                assertThatThrownBy(jedis::ping)
                        .hasMessageContaining("borrow another")
                        .hasRootCauseInstanceOf(InterruptedException.class);
                return results;
            }
        });
        assertThat(committer.join()).containsExactly(1L);
        assertThat(server.cli("GET", "counter")).isEqualTo("1");
    }

    @Test
    void aCommittedTransactionGivesItsResultThoughTheUnwatchAfterItIsCut() {
        try (var jedis = redis.borrow()) {
            jedis.watch("counter");
            var transaction = jedis.multi();
            transaction.incr("counter");
            relay.cutAfter("UNWATCH");
            assertThat(transaction.exec()).containsExactly(1L);
            assertThatThrownBy(jedis::ping).hasMessageContaining("borrow another");
        }
    }

    @Test
    void writesBehindARefusedMultiAreNotSaidToBeCalledOff() {
        server.cli("ACL", "SETUSER", "default", "-multi");
        var caller = Task.call(() -> {
            try (var transaction = redis.multi()) {
                transaction.incr("counter");
                Thread.currentThread().interrupt();
                return transaction.exec();
            }
        });
        assertThat(caller.failure()).isNotNull().isNotInstanceOf(CommandNotRunException.class);
        assertThat(redis.get("counter")).isEqualTo("1");
    }

    @Test
    void aHooksWriteOnABorrowedConnectionIsNotSaidToBeCalledOff() {
        var get = new CommandObject<>(CommandKindTest.raw("GET counter"), BuilderFactory.STRING)
                .withPreProcessHook(connection -> {
                    connection.executeCommand(CommandKindTest.raw("INCR counter"));
                    Thread.currentThread().interrupt();
                });
        var caller = Task.call(() -> {
            try (var jedis = redis.borrow()) {
                return jedis.getConnection().executeCommand(get);
            }
        });
        assertThat(caller.failure()).isInstanceOf(OutcomeUnknownException.class);
    }

    @Test
    void oneUsersRightToMultiIsNotAssumedOfTheNext() {
        server.cli("ACL", "SETUSER", "plain", "on", ">secret", "~*", "+@all", "-multi");
        var caller = Task.call(() -> {
            try (var jedis = redis.borrow()) {
                jedis.multi().exec();
                jedis.auth("plain", "secret");
                var transaction = jedis.multi();
                transaction.incr("counter");
                jedis.getConnection().getMany(0); // Sends what is buffered.
                await().until(() -> server.cli("GET", "counter").equals("1"));
                Thread.currentThread().interrupt();
                return transaction.exec();
            }
        });
        assertThat(caller.failure()).isNotNull().isNotInstanceOf(CommandNotRunException.class);
        assertThat(redis.get("counter")).isEqualTo("1");
    }
}
