package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.SHORT;
import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.through;
import static dev.millpond.redis.Fixtures.to;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisProtocol;

class SubscriptionTest {
    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final FaultRelay relay = FaultRelay.to(server);

    private final Listener listener = new Listener();
    private final List<SubscriptionGap> gaps = new CopyOnWriteArrayList<>();

    private MillpondRedisBuilder client() {
        return through(relay).heartbeat(Duration.ofMillis(20)).onSubscriptionGap(gaps::add);
    }

    private Task<Boolean> subscribe(MillpondRedis redis, String... channels) {
        var subscriber = Task.run(() -> redis.subscribe(listener, channels));
        listener.awaitEvent("+" + channels[channels.length - 1]);
        return subscriber;
    }

    @ParameterizedTest
    @EnumSource
    void heartbeatsAreHiddenFromTheListener(RedisProtocol protocol) {
        try (var redis = client().protocol(protocol).build()) {
            var subscriber = subscribe(redis, "news");
            await().until(() -> info(server, "cmdstat_ping") >= 3);
            redis.publish("news", "hello");
            listener.awaitEvent("news: hello");
            listener.unsubscribe();
            subscriber.join();
            listener.unsubscribe();
            assertThat(listener.events).containsExactly("+news", "news: hello", "-news");
            assertThat(gaps).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource
    void afterACutThePresentChannelsAndPatternsComeBackAndTheGapIsReported(RedisProtocol protocol) {
        try (var redis = client().protocol(protocol).maximumSize(1).build()) {
            subscribe(redis, "news", "dropped");
            listener.unsubscribe("dropped");
            listener.psubscribe("sp\u00f6rt.*");
            listener.awaitEvent("+sp\u00f6rt.*");
            relay.cutAll();
            await().until(() -> !gaps.isEmpty());
            assertThat(gaps).singleElement().satisfies(gap -> {
                assertThat(gap.channels()).containsExactlyInAnyOrder("news", "sp\u00f6rt.*");
                assertThat(gap.from()).isBeforeOrEqualTo(gap.to());
            });
            assertThat(redis.publish("dropped", "x")).isZero();
            redis.publish("news", "again");
            redis.publish("sp\u00f6rt.ski", "too");
            listener.awaitEvent("news: again");
            listener.awaitEvent("sp\u00f6rt.*: too");
        }
    }

    @Test
    void theHeartbeatFindsAFrozenConnection() {
        try (var redis = client().timeout(SHORT).build()) {
            subscribe(redis, "news");
            relay.freeze();
            await().until(() -> !gaps.isEmpty());
            assertThat(gaps.getFirst().cause()).hasMessageContaining("heartbeat");
            await().until(() ->
                    !server.cli("PUBLISH", "news", "thawed").isEmpty() && listener.events.contains("news: thawed"));
        }
    }

    @Test
    void changesMadeDuringAnOutageTakeEffectAfterIt() {
        try (var redis = client().build()) {
            subscribe(redis, "old");
            server.kill();
            listener.subscribe("new");
            listener.unsubscribe("old");
            server.restart();
            await().until(() -> !gaps.isEmpty());
            assertThat(listener.events).contains("-old", "+new");
            assertThat(server.cli("PUBSUB", "CHANNELS")).isEqualTo("new");
        }
    }

    @Test
    void unsubscribingDuringAnOutageEndsTheSubscription() {
        try (var redis = to(server).timeout(SHORT).build()) {
            var subscriber = subscribe(redis, "a", "b");
            server.kill();
            listener.unsubscribe();
            subscriber.join();
            assertThat(listener.events).containsExactly("+a", "+b", "-a", "-b");
        }
    }

    @Test
    void anInterruptOrClosingTheClientEndsTheSubscription() {
        Task<Boolean> outlived;
        try (var redis = client().build()) {
            var interrupted = subscribe(redis, "first");
            interrupted.thread().interrupt();
            assertThat(interrupted.failure()).hasMessageContaining("interrupted");
            outlived = subscribe(redis, "second");
        }
        assertThat(outlived.failure()).hasMessageContaining("closed");
        await().until(() -> server.cli("PUBSUB", "CHANNELS").isEmpty());
    }

    @Test
    void aBorrowedConnectionIsUsableAfterItsSubscription() {
        try (var redis = client().build();
                var jedis = redis.borrow()) {
            jedis.select(2);
            relay.delay(Duration.ofMillis(60)); // So that a heartbeat is under way when it ends.
            var subscriber = Task.run(() -> jedis.subscribe(listener, "news"));
            listener.awaitEvent("+news");
            listener.unsubscribe();
            subscriber.join();
            assertThat(jedis.clientInfo()).contains("db=2");
        }
    }

    @Test
    void aUserWhoMayNotPingStaysSubscribed() {
        server.cli("ACL", "SETUSER", "reader", "on", ">secret", "&*", "+@pubsub");
        try (var redis = client().user("reader", "secret").build()) {
            subscribe(redis, "news");
            await().until(() -> info(server, "errorstat_NOPERM") >= 6);
            redis.publish("news", "hello");
            listener.awaitEvent("news: hello");
            assertThat(gaps).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aServerThatCannotSaveKeepsItsSubscribers(RedisProtocol protocol) throws IOException {
        try (var redis = client().protocol(protocol).build()) {
            var subscriber = subscribe(redis, "news");
            // No snapshot can be renamed to a directory.
            Files.createDirectory(server.unixSocket().resolveSibling("dump.rdb"));
            server.cli("CONFIG", "SET", "save", "3600 1");
            server.cli("BGSAVE");
            assertOutlasts(server, "MISCONF", subscriber);
        }
    }

    @Test
    void aReplicaThatHasLostItsPrimaryKeepsItsSubscribers() {
        try (var primary = RedisServer.start("--requirepass", "unknown");
                var redis = client().build()) {
            var subscriber = subscribe(redis, "news");
            server.cli("CONFIG", "SET", "replica-serve-stale-data", "no");
            server.cli("REPLICAOF", primary.host(), "" + primary.port());
            assertOutlasts(server, "MASTERDOWN", subscriber);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aServerThatReloadsItsDataKeepsItsSubscribers(RedisProtocol protocol) {
        try (var slow = OutageTest.slowLoader();
                var redis = to(slow).protocol(protocol)
                        .heartbeat(Duration.ofMillis(20))
                        .onSubscriptionGap(gaps::add)
                        .build()) {
            var subscriber = subscribe(redis, "news");
            slow.cli("DEBUG", "POPULATE", "20000");
            var reload = Task.call(() -> slow.cli("DEBUG", "RELOAD"));
            try {
                assertOutlasts(slow, "LOADING", subscriber);
            } finally {
                OutageTest.finishLoading(slow);
            }
            assertThat(reload.join()).isEqualTo("OK");
        }
    }

    private void assertOutlasts(RedisServer unwell, String error, Task<Boolean> subscriber) {
        await().until(() -> subscriber.result().isDone() || info(unwell, "errorstat_" + error) >= 3);
        assertThat(subscriber.result()).isNotDone();
        unwell.cli("PUBLISH", "news", "hello");
        listener.awaitEvent("news: hello");
        assertThat(gaps).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSubscriptionOutlastsABusyScript(boolean cut) {
        server.cli("CONFIG", "SET", "lua-time-limit", "10");
        try (var redis =
                        client().heartbeat(Duration.ofMillis(cut ? 60_000 : 20)).build();
                var direct = to(server).build()) {
            var subscriber = subscribe(redis, "news");
            var script = Task.call(() -> direct.eval("while true do end"));
            try {
                await().until(() -> server.cli("PING").startsWith("BUSY"));
                int flows = relay.acceptedFlows();
                long trips = relay.roundTrips();
                if (cut) {
                    relay.cutAll();
                }
                await().until(() -> subscriber.result().isDone()
                        || (cut ? relay.acceptedFlows() > flows + 1 : relay.roundTrips() > trips + 2));
            } finally {
                server.cli("SCRIPT", "KILL");
            }
            assertThat(script.failure()).hasMessageContaining("killed");
            assertThat(subscriber.result()).isNotDone();
            await().until(() -> gaps.size() == (cut ? 1 : 0));
            direct.publish("news", "hello");
            listener.awaitEvent("news: hello");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"CLIENT ID", "client info"})
    void aSubscriberThatKnowsItsIdIsNotRestoredUnderAnother(String question) {
        try (var redis = client().build();
                var jedis = redis.borrow()) {
            jedis.getConnection().executeCommand(CommandKindTest.raw(question));
            var subscriber = Task.run(() -> jedis.subscribe(listener, "__redis__:invalidate"));
            listener.awaitEvent("+__redis__:invalidate");
            relay.cutAll();
            await().until(() -> subscriber.result().isDone() || !gaps.isEmpty());
            assertThat(gaps).isEmpty();
            assertThat(subscriber.failure()).hasMessageContaining("cannot be restored");
        }
    }

    @Test
    void aRawUnsubscribeGetsItsReplyAndALateListenersIsDropped() {
        try (var redis = client().timeout(Duration.ofSeconds(5)).build();
                var jedis = redis.borrow();
                var pipeline = redis.pipelined()) {
            var raw = pipeline.sendCommand(new CommandArguments(Command.UNSUBSCRIBE));
            pipeline.sync();
            assertThat((List<?>) raw.get()).hasSize(3);

            var subscriber = Task.run(() -> jedis.subscribe(listener, "news"));
            listener.awaitEvent("+news");
            listener.unsubscribe();
            subscriber.join();
            listener.unsubscribe();
            listener.punsubscribe();
            assertThat(jedis.echo("mine")).isEqualTo("mine");
            assertThat((List<?>) jedis.sendCommand(Command.UNSUBSCRIBE)).hasSize(3);
            assertThat(jedis.echo("still")).isEqualTo("still");
        }
    }
}
