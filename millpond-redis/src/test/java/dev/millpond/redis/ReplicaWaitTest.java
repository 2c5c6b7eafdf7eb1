package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.to;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.RedisServer;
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
