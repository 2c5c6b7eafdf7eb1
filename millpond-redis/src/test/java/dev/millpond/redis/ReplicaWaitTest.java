package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.through;
import static dev.millpond.redis.Fixtures.to;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReplicaWaitTest {
    @AutoClose
    private final RedisServer server = RedisServer.start("--repl-diskless-sync", "no");

    @AutoClose
    private final MillpondRedis redis = to(server).build();

    @Test
    void coversAWriteThatWentOnAnotherConnection() {
        try (var replica = RedisServer.start("--replicaof", server.host(), String.valueOf(server.port()))) {
            await().until(() -> redis.waitReplicas("k", 1, 50) == 1);
            replica.cli("CLIENT", "PAUSE", "30000", "WRITE");
            redis.set("k", "v");
            assertThat(redis.waitReplicas("k", 1, 50)).isZero();
            replica.cli("CLIENT", "UNPAUSE");
            assertThat(redis.waitReplicas("k", 1, 30_000)).isOne();
            assertThat(replica.cli("GET", "k")).isEqualTo("v");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void doesNotVouchForAWriteToAnEarlierServer(boolean othersReachTheNewOneFirst) {
        redis.set("k", "v");
        server.restart();
        if (othersReachTheNewOneFirst) {
            redis.ping();
            redis.borrow().close();
        }
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
        assertThat(redis.waitReplicas("k", 0, 1)).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void tellsEachThreadThatWroteToAnEarlierServerAndNoOther(boolean inTransaction) {
        redis.waitReplicas("k", 0, 1);
        if (inTransaction) {
            try (var transaction = redis.multi()) {
                transaction.set("k", "v");
                transaction.exec();
            }
        } else {
            redis.set("k", "v");
        }
        server.restart();
        Task.call(() -> redis.set("other", "v") + redis.waitReplicas("other", 0, 1))
                .join();
        assertThat(Task.run(() -> redis.waitReplicas("k", 0, 1)).failure()).isInstanceOf(OutcomeUnknownException.class);
        assertThat(redis.get("k")).isNull();
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
        redis.set("k", "v");
        assertThat(redis.waitReplicas("k", 0, 1)).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLaterWriteDoesNotHideOneThatWasLost(boolean onlyPublishes) {
        redis.waitReplicas("k", 0, 1);
        redis.set("k", "v");
        server.restart();
        if (onlyPublishes) {
            redis.publish("changes", "k");
        } else {
            redis.set("other", "v");
        }
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
        redis.set("k", "v");
        assertThat(redis.waitReplicas("k", 0, 1)).isZero();
        server.restart();
        redis.set("k", "v");
        assertThat(redis.waitReplicas("k", 0, 1)).isZero();
    }

    @Test
    void aWriteThatTooFewReplicasConfirmedIsStillToldOf() {
        redis.waitReplicas("k", 0, 1);
        redis.set("k", "v");
        assertThat(redis.waitReplicas("k", 1, 1)).isZero();
        server.restart();
        redis.set("other", "v");
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
    }

    @Test
    void aWaitThatIsRepeatedAfterAnOutageStillTellsOfIt() {
        try (var next = RedisServer.start();
                var relay = FaultRelay.to(server);
                var client =
                        through(relay).borrowTimeout(Duration.ofMillis(500)).build()) {
            client.set("k", "v");
            server.close();
            assertThatThrownBy(() -> client.waitReplicas("k", 0, 1)).isInstanceOf(CommandNotRunException.class);
            relay.switchTo(next);
            await().until(() ->
                    Task.run(() -> client.waitReplicas("k", 0, 1)).failure() instanceof OutcomeUnknownException);
            assertThatThrownBy(() -> client.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void doesNotVouchAcrossTwoLiveServersAndEndsUpOnOne(boolean writeGoesToTheNewOne) {
        try (var next = RedisServer.start();
                var relay = FaultRelay.to(server);
                var client = through(relay).build()) {
            if (writeGoesToTheNewOne) {
                client.borrow().close();
            } else {
                client.ping();
            }
            relay.switchTo(next);
            client.set("k", "v");
            assertThatThrownBy(() -> client.waitReplicas("k", 0, 1)).isInstanceOf(OutcomeUnknownException.class);
            client.set("k", "again");
            assertThat(client.waitReplicas("k", 0, 1)).isZero();
            assertThat(next.cli("GET", "k")).isEqualTo("again");
        }
    }

    @Test
    void worksOnAConnectionThatWasOpenedDuringASlowScript() {
        server.cli("CONFIG", "SET", "lua-time-limit", "20");
        redis.ping();
        var script = Task.run(() -> server.cli("EVAL", "while true do end", "0"));
        await().untilAsserted(() -> assertThatThrownBy(redis::ping).hasMessageStartingWith("BUSY"));
        redis.borrow().close();
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).hasMessageStartingWith("BUSY");
        server.cli("SCRIPT", "KILL");
        await().until(script.result()::isDone);
        assertThat(redis.waitReplicas("k", 0, 1)).isZero();
    }

    @Test
    void isRefusedWherePublishingIsTurnedOff() {
        try (var strict = RedisServer.start("--rename-command", "SPUBLISH", "hidden");
                var client = to(strict).build()) {
            assertThatThrownBy(() -> client.waitReplicas("k", 0, 1)).hasMessageContaining("was not sent");
        }
    }

    @Test
    void isRefusedWithoutTheRightToPublish() {
        server.cli("ACL", "SETUSER", "default", "resetchannels");
        assertThatThrownBy(() -> redis.waitReplicas("k", 0, 1)).hasMessageContaining("was not sent");
    }
}
