package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.pool.Pool;
import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisCluster;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisShardedPubSub;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.Response;
import redis.clients.jedis.Transaction;
import redis.clients.jedis.exceptions.JedisClusterOperationException;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.util.JedisClusterCRC16;

class ClusterTest {
    @AutoClose
    private static final RedisCluster cluster = RedisCluster.start();

    @AutoClose
    private final MillpondRedis redis = client().build();

    private static MillpondRedisBuilder client() {
        var seed = new HostAndPort(cluster.node(0).host(), cluster.node(0).port());
        return MillpondRedis.builder().cluster(Set.of(seed)).timeout(Duration.ofSeconds(30));
    }

    /** A client that reaches node 0 by this relay. */
    private static MillpondRedisBuilder through(FaultRelay relay) {
        return client().clientConfig(DefaultJedisClientConfig.builder()
                .timeoutMillis(30_000)
                .hostAndPortMapper(node ->
                        node.getPort() == cluster.node(0).port() ? new HostAndPort(relay.host(), relay.port()) : node)
                .build());
    }

    /** A key in one of the slots that a reshard from node 0 takes first. */
    private static String keyInSlotsBelow(int limit, int skip) {
        return IntStream.iterate(0, i -> i + 1)
                .mapToObj(i -> "key" + i)
                .filter(key -> JedisClusterCRC16.getSlot(key) < limit)
                .skip(skip)
                .findFirst()
                .orElseThrow();
    }

    @BeforeEach
    void empty() {
        redis.flushAll();
    }

    @Test
    void aPipelineThatIsBeingFilledOutlastsItsClientAndKeepsNoEndlessWaitGoing() {
        MillpondRedis closing = client().build();
        var listener = new Listener();
        var subscriber = Task.run(() -> closing.subscribe(listener, "news"));
        var blocked = Task.call(() -> closing.blpop(0, "{b}queue"));
        listener.awaitEvent("+news");
        await().until(() -> info(cluster.node(0), "blocked_clients") == 1);
        try (var pipeline = closing.pipelined()) {
            pipeline.incr("a");
            closing.close();
            assertThatThrownBy(() -> closing.incr("a")).isInstanceOf(CommandNotRunException.class);
            assertThat(blocked.failure()).isInstanceOf(CommandNotRunException.class);
            assertThat(subscriber.failure()).isInstanceOf(JedisConnectionException.class);
            pipeline.incr("b");
        }
        assertThat(redis.mget("a", "b")).containsExactly("1", "1");
        await().until(() -> closing.pools().stream().allMatch(Pool::isClosed));
    }

    @Test
    void aPopDoesNotWaitOutItsLimitOnANodeThatHasLeft() {
        var blocked = Task.call(() -> redis.blpop(30, "b"));
        await().until(() -> info(cluster.node(0), "blocked_clients") == 1);
        ((ClusterRouter) redis.router)
                .retire(new HostAndPort(cluster.node(0).host(), cluster.node(0).port()));
        assertThat(blocked.failure())
                .isInstanceOf(CommandNotRunException.class)
                .hasMessageContaining("left the cluster");
    }

    @Test
    void waitOnTheClientIsRefusedBecauseItWouldCoverNoWrite() {
        assertThatThrownBy(() -> redis.waitReplicas("a", 0, 1)).hasMessageContaining("borrow()");
    }

    @Test
    void multiKeyAndBroadcastCommandsReachEveryNode() {
        assertThat(redis.mset("a", "1", "b", "2", "c", "3")).isEqualTo("OK");
        assertThat(IntStream.range(0, 3).mapToObj(i -> cluster.node(i).cli("DBSIZE")))
                .containsOnly("1");
        assertThat(redis.mget("c", "a", "missing", "b")).containsExactly("3", "1", null, "2");
        assertThat(redis.dbSize()).isEqualTo(3);
        assertThat(redis.scanIteration(10, "*").collect(new HashSet<>())).containsOnly("a", "b", "c");
        String script = redis.scriptLoad("return redis.call('GET', KEYS[1])");
        assertThat(Stream.of("a", "b", "c").map(key -> redis.evalsha(script, 1, key)))
                .containsExactly("1", "2", "3");
        assertThatThrownBy(() -> redis.rename("a", "b"))
                .isInstanceOf(JedisClusterOperationException.class)
                .hasMessageContaining("hash tag");
        assertThat(redis.exists("a", "b", "missing")).isEqualTo(2);
        assertThat(redis.del("a", "b", "c")).isEqualTo(3);
    }

    @Test
    void transactionsBlockingCommandsAndShardChannelsFindTheirNode() {
        for (String key : List.of("a", "b", "c")) {
            try (var jedis = redis.borrow(key)) {
                Transaction transaction = jedis.multi();
                transaction.rpush(key, "job");
                assertThat(transaction.exec()).containsExactly(1L);
            }
            assertThat(redis.blpop(1, key)).containsExactly(key, "job");
            var subscriber = Task.run(() -> redis.ssubscribe(
                    new JedisShardedPubSub() {
                        @Override
                        public void onSMessage(String channel, String message) {
                            sunsubscribe();
                        }
                    },
                    key));
            await().until(() -> redis.spublish(key, "stop") == 1);
            subscriber.join();
        }
        assertThatThrownBy(redis::multi).hasMessageContaining("borrow(key)");
        List<Pool<?>> seen = new ArrayList<>();
        redis.forEachPool(seen::add);
        assertThat(seen).hasSize(6);
    }

    @Test
    void reshardingUnderLoadFailsNoCallAndLosesNoCount() {
        String moving = "{" + keyInSlotsBelow(20, 0) + "}";
        var load = new Load(redis, 20, 1, (key, random) -> {
            if (random.nextInt(10) > 0) {
                return redis.incr(key);
            }
            try (var pipeline = redis.pipelined()) {
                Response<Long> count = pipeline.incr(key);
                pipeline.sync();
                return count.get();
            }
        });
        var stopped = new AtomicBoolean();
        var movers = Fixtures.start(20, caller -> {
            String key = keyInSlotsBelow(20, caller);
            for (long count = 1; !stopped.get(); count++) {
                assertThat(redis.incr(key)).isEqualTo(count);
                assertThat(redis.incr(moving + caller + ":" + count % 50)).isEqualTo((count + 49) / 50);
            }
        });
        load.awaitProgress();
        cluster.reshard(0, 1, 20);
        load.awaitProgress();
        cluster.reshard(1, 0, 20);
        stopped.set(true);
        movers.forEach(Task::join);
        load.stopAndVerify();
        assertThat(load.failures).isEmpty();
        assertThat(info(cluster.node(0), "errorstat_MOVED")).isPositive();
    }

    @Test
    void everyKindOfCallFollowsAnAskRedirection() {
        String key = keyInSlotsBelow(20, 0);
        String slot = "" + JedisClusterCRC16.getSlot(key);
        RedisServer source = cluster.node(0);
        RedisServer target = cluster.node(2);
        assertThat(target.cli("CLUSTER", "SETSLOT", slot, "IMPORTING", source.cli("CLUSTER", "MYID")))
                .isEqualTo("OK");
        assertThat(source.cli("CLUSTER", "SETSLOT", slot, "MIGRATING", target.cli("CLUSTER", "MYID")))
                .isEqualTo("OK");
        try {
            inParallel(40, unused -> redis.rpush(key, "job"));
            try (var pipeline = redis.pipelined()) {
                Response<Long> length = pipeline.llen(key);
                pipeline.sync();
                assertThat(length.get()).isEqualTo(40);
            }
            assertThat(redis.blpop(1, key)).containsExactly(key, "job");
            assertThat(target.cli("DBSIZE")).isEqualTo("1");
        } finally {
            target.cli("FLUSHALL");
            List.of(source, target).forEach(node -> node.cli("CLUSTER", "SETSLOT", slot, "STABLE"));
        }
    }

    @Test
    void aHooksWriteIsNotRepeatedWhenItsCommandIsRedirected() {
        // The two keys are on different nodes.
        var get = new CommandObject<>(new CommandArguments(Command.GET).key("b"), BuilderFactory.STRING)
                .withPreProcessHook(
                        connection -> connection.executeCommand(new CommandArguments(Command.INCR).key("a")));
        assertThatThrownBy(() -> redis.executeCommand(get))
                .isInstanceOf(OutcomeUnknownException.class)
                .hasMessageContaining("hook");
        assertThat(redis.get("a")).isEqualTo("1");
    }

    @Test
    void commandsWaitOutARestartOfTheirNodeWhileTheOtherNodesServe() {
        redis.exists("a", "b", "c");
        cluster.node(1).kill();
        var waiting = Fixtures.start(10, unused -> redis.incr("c"));
        try {
            assertThat(redis.incr("b")).isEqualTo(1);
        } finally {
            cluster.node(1).restart(); // It answers CLUSTERDOWN for its first two seconds.
        }
        waiting.forEach(Task::join);
        assertThat(redis.get("c")).isEqualTo("10");
    }

    @Test
    void cancelledCommandsThatSpanNodesEndCleanlyAndWhole() {
        var rounds = new AtomicInteger();
        List<Runnable> steps = List.of(
                () -> redis.mget("a", "b", "c"),
                redis::dbSize,
                () -> redis.mset("a", "" + rounds.get(), "b", "" + rounds.get(), "c", "" + rounds.getAndIncrement()),
                () -> {
                    try (var pipeline = redis.pipelined()) {
                        List.of("{a}n", "{b}n", "{c}n").forEach(pipeline::incr);
                    }
                });
        for (int i = 0; i < 10; i++) {
            int before = rounds.get();
            var loops = steps.stream().map(InterruptTest::untilCancelled).toList();
            await().until(() -> rounds.get() > before + 3);
            InterruptTest.cancel(loops);
            assertThat(redis.mget("a", "b", "c")).containsOnly(redis.get("a"));
            assertThat(redis.mget("{a}n", "{b}n", "{c}n")).containsOnly(redis.get("{a}n"));
        }
    }

    @Test
    void aShardSubscriptionFollowsItsSlotThroughAFailoverAndAReshard() {
        List<SubscriptionGap> gaps = new CopyOnWriteArrayList<>();
        List<String> heard = new CopyOnWriteArrayList<>();
        var listener = new JedisShardedPubSub() {
            @Override
            public void onSMessage(String channel, String message) {
                heard.add(message);
            }
        };
        String channel = keyInSlotsBelow(20, 0);
        try (var own = RedisCluster.start();
                var client = MillpondRedis.builder()
                        .cluster(Set.of(
                                new HostAndPort(own.node(0).host(), own.node(0).port())))
                        .timeout(Duration.ofSeconds(30))
                        .onSubscriptionGap(gaps::add)
                        .build()) {
            var subscriber = Task.run(() -> client.ssubscribe(listener, channel));
            await().until(listener::isSubscribed);
            own.reshard(0, 1, 20);
            await().until(() -> gaps.size() == 1);
            client.spublish(channel, "moved");
            await().until(() -> heard.contains("moved"));

            own.addReplicaOf(1).cli("CLUSTER", "FAILOVER", "TAKEOVER");
            await().until(() -> gaps.size() == 2);
            client.spublish(channel, "failed over");
            await().until(() -> heard.contains("failed over"));
            assertThat(gaps).allSatisfy(gap -> assertThat(gap.channels()).containsExactly(channel));
            listener.sunsubscribe();
            subscriber.join();
        }
    }

    @Test
    void aReadWhoseReplyIsLostIsSentAgainAndAWriteIsNot() {
        try (var relay = FaultRelay.to(cluster.node(0));
                var relayed = through(relay).build()) {
            relay.cutAfter("INCR");
            assertThatThrownBy(() -> relayed.incr("b")).isInstanceOf(OutcomeUnknownException.class);
            relay.cutAfter("INCR");
            try (var pipeline = relayed.pipelined()) {
                pipeline.incr("b");
                assertThatThrownBy(pipeline::sync).isInstanceOf(OutcomeUnknownException.class);
            }
            await().until(() -> "2".equals(redis.get("b")));
            relay.cutAfter("GET");
            assertThat(relayed.get("b")).isEqualTo("2");
            assertThat(relay.isCutPending()).isFalse();
        }
    }

    @Test
    void aReadThatBreaksEveryConnectionIsSentOnlyFiveTimes() {
        RedisServer owner = cluster.node(0);
        // Valkey does not count one large string against the limit.
        redis.rpush("b", Collections.nCopies(2_000, "x".repeat(1_000)).toArray(String[]::new));
        long before = info(owner, "cmdstat_lrange");
        owner.cli("CONFIG", "SET", "client-output-buffer-limit", "normal 1mb 0 0");
        try {
            assertThatThrownBy(() -> redis.lrange("b", 0, -1)).isInstanceOf(OutcomeUnknownException.class);
        } finally {
            owner.cli("CONFIG", "SET", "client-output-buffer-limit", "normal 0 0 0");
        }
        assertThat(info(owner, "cmdstat_lrange") - before).isEqualTo(5);
    }

    @Test
    void aBroadcastThatMayHaveWrittenOnOneNodeIsNotCalledOff() {
        redis.mset("a", "1", "b", "2", "c", "3");
        var first = new AtomicBoolean(true);
        var flush = new CommandObject<>(new CommandArguments(Command.FLUSHALL), BuilderFactory.STRING)
                .withPreProcessHook(connection -> {
                    if (first.getAndSet(false)) {
                        connection.executeCommand(Command.FLUSHALL);
                        Thread.currentThread().interrupt();
                        connection.disconnect();
                    }
                });
        assertThat(Task.call(() -> redis.executeCommand(flush)).failure())
                .isNotNull()
                .isNotInstanceOf(CommandNotRunException.class);
        assertThat(redis.dbSize()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPipelineServesTheHealthyNodesBeforeItReportsTheFailedOne(boolean failsBeforeSending) {
        try (var relay = FaultRelay.to(cluster.node(0))) {
            try (var relayed =
                            through(relay).borrowTimeout(Duration.ofSeconds(2)).build();
                    var pipeline = relayed.pipelined()) {
                if (failsBeforeSending) {
                    relay.swallowLogins(Integer.MAX_VALUE);
                } else {
                    relay.cutAfter("INCR");
                }
                pipeline.incr("b");
                var healthy = List.of(pipeline.incr("a"), pipeline.incr("c"));
                assertThatThrownBy(pipeline::sync).isInstanceOf(OutcomeUnknownException.class);
                assertThat(redis.mget("a", "b", "c")).containsExactly("1", failsBeforeSending ? null : "1", "1");
                assertThat(healthy).map(Response::get).containsOnly(1L);
                relay.cutAll();
            }
        }
    }

    @Test
    void whatAnyNodeCanServeWaitsOnlyOnceForOneThatIsDown() {
        var relay = FaultRelay.to(cluster.node(0));
        try (relay;
                var client = through(relay)
                        .timeout(Fixtures.SHORT)
                        .borrowTimeout(Duration.ofSeconds(5))
                        .build()) {
            relay.close();
            for (int i = 0; i < 40; i++) {
                client.borrow().close();
            }
            for (int i = 0; i < 40; i++) {
                client.echo("x");
            }
            String down = ":" + cluster.node(0).port() + "-";
            assertThat(client.pools())
                    .filteredOn(pool -> pool.name().contains(down))
                    .allMatch(pool -> pool.stats().timeouts() <= 1);
        }
    }

    @Test
    void aBorrowThatHasWaitedForASilentNodeTurnsToAnother() {
        try (var relay = FaultRelay.to(cluster.node(0));
                var client = through(relay).borrowTimeout(Duration.ofSeconds(3)).build()) {
            relay.swallowLogins(Integer.MAX_VALUE);
            inParallel(60, unused -> {
                try (var jedis = client.borrow()) {
                    assertThat(jedis.clusterMyId()).isNotEmpty();
                }
            });
            relay.cutAll();
        }
    }

    @Test
    void aPipelineWaitsOutOnlyOneUnreachableNode() {
        Duration borrowTimeout = Duration.ofSeconds(3);
        try (var relay = FaultRelay.to(cluster.node(0))) {
            relay.swallowLogins(Integer.MAX_VALUE);
            var unreachable = new AtomicBoolean();
            var config = DefaultJedisClientConfig.builder()
                    .timeoutMillis(1_000)
                    .hostAndPortMapper(node -> unreachable.get() ? new HostAndPort(relay.host(), relay.port()) : node)
                    .build();
            try (var cutOff = client().clientConfig(config)
                            .borrowTimeout(borrowTimeout)
                            .build();
                    var pipeline = cutOff.pipelined()) {
                unreachable.set(true);
                List.of("a", "b", "c").forEach(pipeline::incr);
                long start = System.nanoTime();
                assertThatThrownBy(pipeline::sync)
                        .isInstanceOf(CommandNotRunException.class)
                        .satisfies(
                                failure -> assertThat(failure.getSuppressed()).hasSize(2));
                assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(borrowTimeout.multipliedBy(3));
                relay.cutAll();
            }
        }
    }
}
