package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.through;
import static dev.millpond.redis.Fixtures.to;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.DefaultRedisCredentials;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.Transaction;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.resps.Tuple;

class ExclusivePoolTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final MillpondRedis redis = to(server).database(1).maximumSize(1).build();

    private long nextConnectionId() {
        try (var jedis = redis.borrow()) {
            return jedis.clientId();
        }
    }

    @Test
    void fillOpensSixtyFourAndTheNextBorrowerTimesOut() {
        try (var full = to(server).borrowTimeout(Duration.ofSeconds(2)).build()) {
            full.fill();
            assertThat(info(server, "connected_clients")).isEqualTo(64 + 1);
            List<BorrowedJedis> held = Stream.generate(full::borrow).limit(64).toList();
            assertThat(Task.call(full::borrow).failure())
                    .isInstanceOf(CommandNotRunException.class)
                    .hasMessageContaining("64");
            assertThat(full.ping()).isEqualTo("PONG");
            held.forEach(BorrowedJedis::close);
        }
    }

    @Test
    void fillWaitsForNoConnectionToComeBack() {
        var loggingIn = new CompletableFuture<Boolean>();
        var mayLogIn = new CompletableFuture<Boolean>();
        try (var busy = to(server)
                .maximumSize(1)
                .borrowTimeout(Duration.ofSeconds(30))
                .credentials(() -> {
                    loggingIn.complete(true);
                    mayLogIn.join();
                    return new DefaultRedisCredentials(null, (String) null);
                })
                .build()) {
            // The pool is not full yet, but its only place is spoken for.
            var borrower = Task.call(busy::borrow);
            await().until(loggingIn::isDone);
            var filler = Task.run(busy::fill).awaitParked();
            mayLogIn.complete(true);
            try (var held = borrower.join()) {
                filler.join();
                busy.fill();
                assertThat(held.ping()).isEqualTo("PONG");
            }
        }
    }

    @Test
    void aBorrowerThatSavesAndRestoresItsDatabaseIsBackInTheClientsOwn() {
        try (var jedis = redis.borrow()) {
            int saved = jedis.getDB();
            jedis.select(5);
            assertThat(jedis.getDB()).isEqualTo(5);
            jedis.select(saved);
            jedis.set("key", "value");
        }
        assertThat(redis.get("key")).isEqualTo("value");
    }

    @Test
    void aCommandsHookRunsOnAConnectionThatOthersDoNotShare() {
        redis.set("key", "own");
        var get = new CommandObject<>(new CommandArguments(Command.GET).key("key"), BuilderFactory.STRING);
        assertThat(redis.executeCommand(get.withPreProcessHook(connection -> connection.select(5))))
                .isNull();
        assertThat(redis.executeCommand(get)).isEqualTo("own");
        try (var jedis = redis.borrow()) {
            assertThat(jedis.get("key")).isEqualTo("own");
        }
    }

    @Test
    void aConnectionIsReusedUntilItIsDiscarded() {
        long first = nextConnectionId();
        try (var jedis = redis.borrow()) {
            assertThat(jedis.clientId()).isEqualTo(first);
            jedis.discard();
        }
        assertThat(nextConnectionId()).isNotEqualTo(first);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT 2",
                "WATCH watched",
                "MULTI",
                "MULTI;SET stray 1",
                "WATCH watched;EXEC",
                "WATCH watched;MULTI;UNWATCH",
                "MULTI;SELECT 2;EXEC",
                "WATCH watched;MULTI x;DISCARD",
                "MULTI;EXEC x"
            })
    void databaseWatchAndMultiAreUndoneOnTheSameConnection(String script) {
        long id = nextConnectionId();
        try (var jedis = redis.borrow()) {
            List<String> lines = List.of(script.split(";", -1));
            lines.forEach(line -> jedis.getConnection().sendCommand(CommandKindTest.raw(line)));
            jedis.getConnection().getMany(lines.size());
        }
        assertNextBorrowerFindsNoTrace();
        assertThat(nextConnectionId()).isEqualTo(id);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"SUBSCRIBE news", "CLIENT SETNAME stray", "CLIENT TRACKING ON", "HELLO 3", "MONITOR", "RESET"})
    void otherStateIsNotInherited(String line) {
        try (var jedis = redis.borrow()) {
            jedis.getConnection().executeCommand(CommandKindTest.raw(line));
        }
        assertNextBorrowerFindsNoTrace();
    }

    @Test
    void unreadRepliesAreNotInherited() {
        try (var jedis = redis.borrow()) {
            jedis.getConnection().sendCommand(Command.ECHO, "first");
            jedis.getConnection().sendCommand(Command.BLPOP, "nothing", "0.2");
            assertThat(jedis.getConnection().getBulkReply()).isEqualTo("first");
        }
        assertNextBorrowerFindsNoTrace();
    }

    private void assertNextBorrowerFindsNoTrace() {
        try (var jedis = redis.borrow()) {
            assertThat(jedis.clientInfo()).contains("name= ", "flags=N ", "db=1", "sub=0", "resp=2");
            redis.incr("watched");
            Transaction transaction = jedis.multi();
            transaction.exists("stray");
            assertThat(transaction.exec()).containsExactly(false);
        }
    }

    @Test
    void anUnsyncedPipelineIsSyncedOnReturnAsInJedis() {
        try (var jedis = redis.borrow()) {
            jedis.pipelined().set("key", "value");
        }
        assertThat(redis.get("key")).isEqualTo("value");
    }

    @Test
    void oneConnectionServesBothProtocolsInTurn() {
        redis.zadd("scores", 1, "a");
        for (int i = 0; i < 2; i++) {
            try (var jedis = redis.borrow()) {
                assertThat(jedis.zrangeWithScores("scores", 0, -1)).containsExactly(new Tuple("a", 1.0));
            }
            try (var transaction = redis.multi()) {
                transaction.zrangeWithScores("scores", 0, -1);
                assertThat(transaction.exec()).containsExactly(List.of(new Tuple("a", 1.0)));
            }
        }
    }

    @Test
    void handlesThrowAfterReturnAndSendNothing() {
        BorrowedJedis stale = redis.borrow();
        Pipeline pipeline = stale.pipelined();
        Transaction transaction = stale.multi();
        stale.close();
        var finished = redis.multi();
        finished.exec();
        finished.close();
        try (var next = redis.borrow()) {
            assertThatIllegalStateException().isThrownBy(() -> transaction.set("stray", "1"));
            assertThatIllegalStateException().isThrownBy(() -> pipeline.set("stray", "1"));
            assertThatIllegalStateException().isThrownBy(() -> finished.set("stray", "1"));
            assertThatIllegalStateException().isThrownBy(() -> stale.set("stray", "1"));
            stale.disconnect();
            stale.discard();
            stale.close();
            assertThat(next.echo("mine")).isEqualTo("mine");
        }
        assertThat(info(server, "cmdstat_set")).isZero();
    }

    @Test
    void aConnectionThatDiedWhileIdleCostsTheBorrowerNothing() {
        nextConnectionId();
        server.cli("CLIENT", "KILL", "TYPE", "normal");
        try (var transaction = redis.multi()) {
            transaction.incr("counter");
            assertThat(transaction.exec()).containsExactly(1L);
        }
    }

    @Test
    void aTransactionKilledBetweenQueuedWritesAppliesNothing() {
        try (var transaction = redis.multi()) {
            transaction.set("first", "x".repeat(100_000)); // Too large to stay in the buffer.
            await().until(() -> server.cli("CLIENT", "LIST").contains("flags=x"));
            server.cli("CLIENT", "KILL", "TYPE", "normal");
            transaction.set("second", "x");
            assertThatThrownBy(transaction::exec)
                    .isInstanceOf(CommandNotRunException.class)
                    .hasMessageContaining("before EXEC");
        }
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void aConnectionsFirstTransactionFindsOutAtMultiThatItWasKilled() {
        try (var jedis = redis.borrow()) {
            jedis.watch("balance");
            server.cli("CLIENT", "KILL", "TYPE", "normal");
            assertThatThrownBy(jedis::multi).isInstanceOf(CommandNotRunException.class);
        }
    }

    @Test
    void aTransactionKilledAfterWatchAppliesNothing() {
        try (var jedis = redis.borrow()) {
            jedis.multi().exec();
            jedis.watch("balance");
            server.cli("CLIENT", "KILL", "TYPE", "normal");
            Transaction transaction = jedis.multi();
            transaction.set("balance", "0");
            assertThatThrownBy(transaction::exec).isInstanceOf(CommandNotRunException.class);
            assertThatThrownBy(() -> transaction.set("balance", "0")).isInstanceOf(JedisConnectionException.class);
        }
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void afterACancelledExecLaterCommandsAreNotQuietlyQueued() {
        Task.run(this::cancelAnExec).join();
    }

    private void cancelAnExec() {
        try (var jedis = redis.borrow()) {
            jedis.getConnection().executeCommand(CommandKindTest.raw("MULTI"));
            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> jedis.getConnection().executeCommand(CommandKindTest.raw("EXEC")))
                    .isInstanceOf(CommandNotRunException.class);
            assertThat(Thread.interrupted()).isTrue();
            assertThatThrownBy(() -> jedis.set("key", "value")).isInstanceOf(JedisConnectionException.class);
        }
    }

    @Test
    void watchGuardsConcurrentTransactions() {
        try (var few = to(server).maximumSize(4).build()) {
            few.set("total", "0");
            inParallel(40, unused -> {
                List<Object> result = null;
                while (result == null) {
                    try (var transaction = few.transaction(false)) {
                        transaction.watch("total");
                        long total = Long.parseLong(few.get("total"));
                        transaction.multi();
                        transaction.set("total", "" + (total + 1));
                        result = transaction.exec();
                    }
                }
            });
            assertThat(few.get("total")).isEqualTo("40");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"close", "disconnect", "discard"})
    void bufferedWritesGoOutBeforeTheConnectionEnds(String ending) {
        try (var jedis = redis.borrow()) {
            jedis.ping();
            new Pipeline(jedis).incr("counter");
            switch (ending) {
                case "disconnect" -> jedis.disconnect();
                case "discard" -> jedis.discard();
                default -> {}
            }
        }
        assertNextBorrowerFindsNoTrace();
        await().atMost(Duration.ofSeconds(10)).until(() -> "1".equals(redis.get("counter")));
    }

    @Test
    void closingWaitsForALongRunOfWritesThatNobodySynced() {
        Pipeline pipeline;
        try (var jedis = redis.borrow()) {
            pipeline = new Pipeline(jedis);
            for (int i = 0; i < 50_000; i++) {
                pipeline.incr("counter");
            }
        }
        assertThat(redis.get("counter")).isEqualTo("50000");
        assertThatIllegalStateException().isThrownBy(pipeline::sync).withMessageContaining("may have run");
    }

    /** A borrower whose close() would outlast the test if it waited for a reply that does not come. */
    private BorrowedJedis borrowWithoutTimeout() {
        BorrowedJedis jedis = redis.borrow();
        jedis.getConnection().setSoTimeout(0);
        return jedis;
    }

    private static void buffer(BorrowedJedis jedis, String line, int times) {
        for (int i = 0; i < times; i++) {
            jedis.getConnection().sendCommand(CommandKindTest.raw(line));
        }
    }

    private static void assertEnds(Runnable ending) {
        assertThat(Task.run(ending).result()).succeedsWithin(Duration.ofSeconds(20));
    }

    @ParameterizedTest
    @CsvSource({
        "CLIENT SETNAME mine, PING",
        "AUTH default any, PING",
        "PING, WAIT 1 0",
        "PING, BLPOP nothing 0",
        "PING, CLIENT REPLY OFF"
    })
    void closingAwaitsEveryReplyThatNothingHoldsUp(String before, String after) {
        try (var relay = FaultRelay.to(server);
                var distant = through(relay).build()) {
            BorrowedJedis jedis = distant.borrow();
            jedis.getConnection().setSoTimeout(0);
            jedis.getConnection().executeCommand(CommandKindTest.raw(before));
            buffer(jedis, "INCR counter", 100);
            buffer(jedis, after, 1);
            relay.freeze();
            var closer = Task.run(jedis::close);
            awaitWaitingForReplies(closer);
            relay.thaw();
            assertThat(closer.result()).succeedsWithin(Duration.ofSeconds(20));
            assertThat(server.cli("GET", "counter")).isEqualTo("100");
        }
    }

    private static void awaitWaitingForReplies(Task<?> closer) {
        await().until(() -> closer.result().isDone()
                || Stream.of(closer.thread().getStackTrace())
                        .anyMatch(frame -> frame.getClassName().equals(ReplyReader.class.getName())));
        assertThat(closer.result()).isNotDone();
    }

    @ParameterizedTest
    @ValueSource(strings = {"OFF", "SKIP"})
    void closingSendsWritesWhoseRepliesAreTurnedOff(String mode) {
        BorrowedJedis jedis = borrowWithoutTimeout();
        buffer(jedis, "CLIENT REPLY " + mode, 1);
        buffer(jedis, "INCR counter", 1);
        assertEnds(jedis::close);
        await().until(() -> "1".equals(redis.get("counter")));
    }

    @Test
    void closingGivesUpOnAFrozenServerAndFreesItsPlace() {
        try (var relay = FaultRelay.to(server);
                var distant = through(relay).maximumSize(1).build()) {
            BorrowedJedis jedis = distant.borrow();
            jedis.ping();
            jedis.getConnection().setSoTimeout(200);
            buffer(jedis, "INCR counter", 500);
            relay.freeze();
            assertEnds(jedis::close);
            try (var next = distant.borrow()) {
                assertThat(next.echo("mine")).isEqualTo("mine");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptedThreadsCloseSendsItsWritesAndKeepsTheFlag(boolean virtual) {
        Callable<Boolean> borrower = () -> {
            try (var jedis = redis.borrow()) {
                buffer(jedis, "INCR counter", 100);
                Thread.currentThread().interrupt();
            }
            return Thread.currentThread().isInterrupted();
        };
        assertThat((virtual ? Task.call(borrower) : Task.onPlatform(borrower)).join())
                .isTrue();
        await().until(() -> "100".equals(redis.get("counter")));
        assertNextBorrowerFindsNoTrace();
    }

    @ParameterizedTest
    @ValueSource(strings = {"close", "disconnect", "discard"})
    void aBufferedPopAloneIsNotSent(String ending) {
        redis.rpush("jobs", "job");
        BorrowedJedis jedis = borrowWithoutTimeout();
        long id = jedis.clientId();
        new Pipeline(jedis).blpop(0, "jobs");
        assertEnds(() -> {
            switch (ending) {
                case "disconnect" -> jedis.disconnect();
                case "discard" -> jedis.discard();
                default -> jedis.close();
            }
        });
        await().until(() -> server.cli("CLIENT", "LIST").lines().noneMatch(line -> line.startsWith("id=" + id + " ")));
        assertThat(redis.llen("jobs")).isOne();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPipelinesOwnerCannotCutShortAnotherThreadsDeliveryOfIt(boolean discards) {
        try (var relay = FaultRelay.to(server);
                var distant = through(relay).build()) {
            BorrowedJedis jedis = distant.borrow();
            var pipeline = new Pipeline(jedis);
            pipeline.incr("counter");
            relay.freeze();
            var closer = Task.run(discards ? jedis::discard : jedis::close);
            awaitWaitingForReplies(closer);
            assertThatIllegalStateException().isThrownBy(pipeline::sync).withMessageContaining("may have run");
            jedis.close();
            assertThat(distant.pools().getLast().stats().size()).isOne();
            relay.thaw();
            closer.join();
            assertThat(server.cli("GET", "counter")).isEqualTo("1");
        }
    }
}
