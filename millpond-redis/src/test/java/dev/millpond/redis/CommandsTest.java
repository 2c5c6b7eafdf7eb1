package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.through;
import static dev.millpond.redis.Fixtures.to;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.Response;
import redis.clients.jedis.StreamEntryID;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.params.XReadParams;
import redis.clients.jedis.params.ZParams;
import redis.clients.jedis.resps.Tuple;

class CommandsTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final MillpondRedis redis = to(server).build();

    @ParameterizedTest
    @EnumSource
    void typedAndRawRepliesAreTheSameAsJedissOwn(RedisProtocol protocol) {
        var config = DefaultJedisClientConfig.builder()
                .protocol(protocol)
                .database(1)
                .timeoutMillis(30_000)
                .build();
        try (var ours = to(server).protocol(protocol).build();
                var theirs = RedisClient.builder()
                        .hostAndPort(server.host(), server.port())
                        .clientConfig(config)
                        .build()) {
            assertThat(sample(ours)).usingRecursiveComparison().isEqualTo(sample(theirs));
        }
    }

    @Test
    void soAreThoseOfAServerWithoutHello() {
        var config = DefaultJedisClientConfig.builder()
                .database(1)
                .timeoutMillis(30_000)
                .build();
        try (var old = RedisServer.start("--rename-command", "HELLO", "");
                var ours = to(old).build();
                var theirs = RedisClient.builder()
                        .hostAndPort(old.host(), old.port())
                        .clientConfig(config)
                        .build()) {
            assertThat(sample(ours)).usingRecursiveComparison().isEqualTo(sample(theirs));
        }
    }

    private static List<Object> sample(UnifiedJedis client) {
        List<Object> replies = new ArrayList<>();
        replies.add(client.set("text", "h\u00e9\r\n$3"));
        replies.add(client.mget("text", "missing"));
        replies.add(client.hset("hash", Map.of("a", "1")));
        replies.add(client.hgetAll("hash"));
        replies.add(client.hgetAll("missing"));
        replies.add(client.hrandfieldWithValues("hash", 1));
        replies.add(client.zadd("scores", Map.of("a", 1.5, "b", 2.0)));
        replies.add(client.zrangeWithScores("scores", 0, -1));
        replies.add(client.executeCommand(CommandKindTest.raw("ZRANGE scores 0 -1 WITHSCORES")));
        replies.add(client.zunionWithScores(new ZParams(), "scores"));
        replies.add(client.zadd("more", Map.of("a", 1.0, "b", 2.0, "c", 3.0)));
        replies.add(client.zpopmin("more"));
        replies.add(client.zpopmax("more", 2));
        replies.add(client.bzpopmin(1, "scores"));
        replies.add(client.sadd("set", "x"));
        replies.add(client.smembers("set"));
        replies.add(client.xadd("stream", new StreamEntryID(1, 1), Map.of("f", "v")));
        replies.add(client.xread(XReadParams.xReadParams().block(10), Map.of("stream", new StreamEntryID())));
        replies.add(client.eval("redis.setresp(3); return {1, 'two', {map={}}, {double=2.5}, true}"));
        replies.add(client.executeCommand(new CommandArguments(Command.HGETALL).add("hash")));
        replies.add(client.scanIteration(2, "*").collect(new TreeSet<>()));
        try (var transaction = client.multi()) {
            transaction.zrangeWithScores("scores", 0, -1);
            transaction.incr("counter");
            replies.add(transaction.exec());
        }
        try (var pipeline = client.pipelined()) {
            Response<List<Tuple>> scores = pipeline.zrangeWithScores("scores", 0, -1);
            pipeline.sync();
            replies.add(scores.get());
        }
        return replies;
    }

    @Test
    void aThousandCallersShareAFewConnectionsAndFewerRoundTrips() {
        try (var relay = FaultRelay.to(server);
                var shared = through(relay).build()) {
            relay.delay(Duration.ofMillis(5));
            inParallel(1000, caller -> {
                for (int i = 0; i < 5; i++) {
                    shared.set("key" + caller, caller + "/" + i);
                    assertThat(shared.get("key" + caller)).isEqualTo(caller + "/" + i);
                }
            });
            assertThat(relay.acceptedFlows()).isLessThanOrEqualTo(4 + Pipeliner.LONE_CALLERS);
            assertThat(relay.roundTrips()).isLessThan(5000);
        }
    }

    @Test
    void platformThreadsGetTheirOwnLargeAndSmallValues() throws InterruptedException {
        var matches = new AtomicInteger();
        List<Thread> threads = IntStream.range(0, 12)
                .mapToObj(caller -> Thread.ofPlatform().start(() -> {
                    var random = new Random(caller);
                    for (int size : new int[] {0, 16_383, 16_384, 100_000, 5_000_000, 7}) {
                        byte[] key = {(byte) caller};
                        byte[] value = new byte[size];
                        random.nextBytes(value);
                        redis.set(key, value);
                        matches.addAndGet(Arrays.equals(redis.get(key), value) ? 1 : 0);
                    }
                }))
                .toList();
        for (Thread thread : threads) {
            thread.join();
        }
        assertThat(matches).hasValue(12 * 6);
    }

    @Test
    void anErrorReplyFailsOnlyItsOwnCallerAndShowsItsStack() {
        redis.set("text", "x");
        inParallel(50, caller -> {
            assertThatThrownBy(() -> redis.incr("text"))
                    .isInstanceOf(JedisDataException.class)
                    .hasStackTraceContaining("CommandsTest");
            assertThat(redis.echo("" + caller)).isEqualTo("" + caller);
        });
    }

    @Test
    void anErrorInsideAMapDoesNotShiftLaterReplies() {
        var script = new CommandArguments(Command.EVAL)
                .add("return {{map={a={err='no'}, b='stray'}}, 'last'}")
                .add(0);
        inParallel(50, caller -> {
            assertThat((List<?>) redis.executeCommand(script)).last().isEqualTo("last".getBytes(UTF_8));
            assertThat(redis.echo("" + caller)).isEqualTo("" + caller);
        });
    }

    @ParameterizedTest
    @CsvSource({
        "select 1, database()",
        "MULTI, multi()",
        "Watch key, transaction(false)",
        "WAITAOF 1 0 0, borrow()",
        "SUBSCRIBE news, subscribe()",
        "CLIENT reply OFF, borrow()",
        "AUTH hunter2, builder"
    })
    void aRawCommandThatWouldChangeASharedConnectionIsRefused(String line, String pointer) {
        assertThatThrownBy(() -> redis.executeCommand(CommandKindTest.raw(line)))
                .isInstanceOf(JedisException.class)
                .hasMessageContainingAll("was not sent", pointer)
                .hasMessageNotContaining("hunter2");
        assertThat(info(server, "total_connections_received")).isEqualTo(1); // That of INFO itself.
    }

    @Test
    void hashImportsRunAwayFromTheSharedConnections() {
        // Older servers answer with an error, newer ones with OK; the route is the same.
        Task.call(() -> redis.executeCommand(CommandKindTest.raw("HIMPORT PREPARE fields a")))
                .failure();
        assertThat(server.cli("CLIENT", "LIST").lines()).hasSize(2);
        assertThat(redis.pools().getFirst().stats().opened()).isZero();
    }

    @Test
    void theHookOfAHashImportLeavesNothingOnItsConnection() {
        redis.set("key", "own");
        var prepare = CommandKindTest.raw("HIMPORT PREPARE fields a");
        Task.call(() -> redis.executeCommand(new CommandObject<>(prepare, BuilderFactory.RAW_OBJECT)
                        .withPreProcessHook(connection -> connection.select(5))))
                .failure();
        try (var jedis = redis.borrow()) {
            assertThat(jedis.get("key")).isEqualTo("own");
        }
    }

    @Test
    void aJedisClientCanRunOnOurConnections() {
        try (RedisClient attached = redis.attachTo(RedisClient.builder()).build()) {
            attached.zadd("scores", 1, "a");
            try (var transaction = attached.multi()) {
                Response<List<Tuple>> scores = transaction.zrangeWithScores("scores", 0, -1);
                transaction.exec();
                assertThat(scores.get()).containsExactly(new Tuple("a", 1.0));
            }
        }
        var sentinelBuilder = RedisSentinelClient.builder()
                .masterName("unused")
                .sentinels(Set.of(new HostAndPort(server.host(), server.port())));
        try (var attached = redis.attachTo(sentinelBuilder).build()) {
            assertThat(attached.zcard("scores")).isEqualTo(1);
        }
        assertThat(redis.zcard("scores")).isEqualTo(1);
        assertThatIllegalArgumentException().isThrownBy(() -> redis.attachTo(RedisClusterClient.builder()));
    }

    @Test
    void anAttachedClientsPoolLendsAndCountsOurExclusiveConnections() throws Exception {
        try (RedisClient attached = redis.attachTo(RedisClient.builder()).build()) {
            var pool = attached.getPool();
            try (var connection = pool.getResource()) {
                assertThat(connection.ping()).isTrue();
                assertThat(List.of(pool.getNumActive(), pool.getNumIdle(), pool.getMaxTotal()))
                        .containsExactly(1, 0, 64);
            }
            pool.setMinIdle(2);
            pool.preparePool();
            pool.returnResource(pool.getResource());
            pool.returnBrokenResource(pool.getResource());
            await().until(() -> pool.getNumActive() == 0);
            attached.set("k", "v");
            assertThat(attached.scanIteration(10, "*").collect(new ArrayList<>()))
                    .containsExactly("k");
        }
    }

    @Test
    void borrowersCarryOnAfterClosingWhichDoesNotWaitForThem() {
        var job = Task.call(() -> redis.blpop(30, "jobs"));
        await().until(() -> info(server, "blocked_clients") == 1);
        try (var transaction = redis.multi();
                var pipeline = redis.pipelined()) {
            transaction.incr("n");
            pipeline.rpush("jobs", "job");
            redis.close();
            assertThatThrownBy(redis::ping).isInstanceOf(CommandNotRunException.class);
            assertThatThrownBy(redis::borrow).isInstanceOf(CommandNotRunException.class);
            assertThat(transaction.exec()).containsExactly(1L);
        }
        assertThat(job.join()).containsExactly("jobs", "job");
        await().until(() -> info(server, "connected_clients") == 1);
    }

    @Test
    void aPopThatTheEndOfTheGraceWouldCutIsCalledOff() {
        try (var jedis = redis.borrow()) {
            jedis.ping();
            redis.close();
            assertThatThrownBy(() -> jedis.blpop(60, "jobs")).isInstanceOf(CommandNotRunException.class);
        }
    }

    @Test
    void closingEndsEveryConnectionAndLaterCallsFail() {
        inParallel(20, unused -> redis.ping());
        var blocked = Task.call(() -> redis.blpop(0, "queue"));
        await().until(() -> info(server, "blocked_clients") == 1);
        redis.close();
        assertThat(blocked.failure()).isInstanceOf(CommandNotRunException.class).hasMessageContaining("closed");
        await().until(() -> info(server, "connected_clients") == 1);
        inParallel(
                20,
                unused -> assertThatThrownBy(redis::ping)
                        .isInstanceOf(CommandNotRunException.class)
                        .hasMessageContaining("closed"));
        assertThatThrownBy(redis::borrow).hasMessageContaining("closed");
    }
}
