package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static dev.millpond.redis.Fixtures.to;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.pool.Pool;
import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.Tls;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.ClientSetInfoConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.DefaultRedisCredentials;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.SslOptions;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.resps.Tuple;
import redis.clients.jedis.util.PrefixedKeyArgumentPreProcessor;

@Isolated // It sets the JVM's proxy, and reads the log that all clients share.
class ConnectingTest {
    @AutoClose
    private final RedisServer server = RedisServer.start("--user", "shop", "on", ">p@ss+w:rd", "~*", "&*", "+@all");

    private final String address = server.host() + ":" + server.port();

    private static String clientInfo(MillpondRedis redis) {
        return new String((byte[]) redis.executeCommand(CommandKindTest.raw("CLIENT INFO")), UTF_8);
    }

    @Test
    void aUriGivesLoginDatabaseAndProtocol() {
        try (var redis = MillpondRedis.create("redis://shop:p%40ss+w:rd@" + address + "/3?protocol=2")) {
            assertThat(clientInfo(redis)).contains("user=shop", "db=3", "resp=2");
        }
        try (var redis = MillpondRedis.create(URI.create("redis://" + address))) {
            assertThat(clientInfo(redis)).contains("user=default", "db=0", "resp=3");
        }
    }

    @Test
    void aUnixSocketWorksLikeTcp() {
        try (var redis = MillpondRedis.create("unix://shop:p%40ss+w:rd@" + server.unixSocket() + "?db=2");
                var jedis = redis.borrow()) {
            assertThat(clientInfo(redis)).contains("flags=U", "user=shop", "db=2");
            assertThat(jedis.clientInfo()).contains("flags=U", "user=shop", "db=2");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "http://:hunter2@h",
                "redis://:hunter2 @h",
                "redis://hunter2@h",
                "redis://:hunter2@",
                "redis://h/hunter2",
                "redis://:hunter2/x@h",
                "redis://:hunter2#x@h",
                "redis://user:12#hunter2@h",
                "redis://h?password=hunter2",
                "unix://hunter2/path",
                "redis:hunter2",
                "hunter2"
            })
    void aBadUriIsRefusedWithoutQuotingIt(String uri) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> MillpondRedis.builder().uri(uri))
                .withMessageContaining("URI is invalid")
                .withMessageNotContaining("hunter2")
                .withNoCause();
    }

    @Test
    void aBadSettingIsNamed() {
        assertThatThrownBy(() -> to(server).timeout(Duration.ZERO)).hasMessageStartingWith("timeout");
        assertThatThrownBy(() -> to(server).maximumSize(0)).hasMessageStartingWith("maximumSize");
        assertThatThrownBy(() -> to(server).database(-1)).hasMessageStartingWith("database");
        assertThatThrownBy(() -> to(server).clientName("two words")).hasMessageStartingWith("clientName");
        assertThatThrownBy(() -> to(server).server(server.host(), 70_000)).hasMessageStartingWith("port");
        assertThatThrownBy(
                        () -> to(server).unixSocket(server.unixSocket()).tls().build())
                .hasMessageContaining("no TLS");
    }

    @Test
    void aJedisConfigurationCarriesOver() {
        var config = DefaultJedisClientConfig.builder()
                .database(4)
                .clientName("moved")
                .commandKeyArgumentPreProcessor(new PrefixedKeyArgumentPreProcessor("app:"))
                .build();
        try (var redis = to(server).clientConfig(config).build()) {
            redis.set("key", "value");
            assertThat(clientInfo(redis)).contains("name=moved");
        }
        assertThat(server.cli("-n", "4", "GET", "app:key")).isEqualTo("value");
    }

    @Test
    void aWrongPasswordOrDatabaseFailsEveryCallerPromptly() {
        try (var redis =
                to(server).user("shop", "hunter2").timeout(Duration.ofHours(1)).build()) {
            inParallel(
                    20,
                    unused -> assertThatThrownBy(redis::ping)
                            .isInstanceOf(JedisAccessControlException.class)
                            .hasMessageContaining("WRONGPASS")
                            .hasMessageNotContaining("hunter2"));
            assertThatThrownBy(redis::borrow).isInstanceOf(JedisAccessControlException.class);
            assertThat(redis.toString()).doesNotContain("hunter2");
        }
        try (var redis = to(server).database(99).timeout(Duration.ofHours(1)).build()) {
            assertThatThrownBy(redis::ping).hasMessageContaining("DB index is out of range");
        }
    }

    @Test
    void aServerWithoutHelloIsRefusedOnlyIfResp3WasAskedForAndThePasswordStaysOutOfTheError() {
        try (var old = RedisServer.start("--rename-command", "HELLO", "", "--requirepass", "hunter2");
                var flexible = to(old).password("hunter2").build();
                var modern = to(old).password("hunter2")
                        .protocol(RedisProtocol.RESP3)
                        .build()) {
            assertThat(flexible.ping()).isEqualTo("PONG");
            for (Runnable use : List.<Runnable>of(modern::ping, modern::multi)) {
                assertThatThrownBy(use::run)
                        .isInstanceOf(CommandNotRunException.class)
                        .hasMessageContaining("Set protocol to RESP2")
                        .rootCause()
                        .hasMessageNotContaining("hunter2");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"CLIENT", "INFO", "HELLO CLIENT INFO"})
    void aProxyThatHangsUpOnTheHandshakeGetsAPlainOne(String commands) throws Exception {
        try (var proxy = new Proxy(server);
                var redis = proxy.client().build()) {
            proxy.unknownCommands = List.of(commands.split(" ", -1));
            assertThat(redis.zadd("scores", 1, "a")).isEqualTo(1);
            try (var jedis = redis.borrow();
                    var pipeline = redis.pipelined()) {
                assertThat(jedis.incr("counter")).isEqualTo(1);
                var scores = pipeline.zrangeWithScores("scores", 0, -1);
                pipeline.sync();
                assertThat(scores.get()).containsExactly(new Tuple("a", 1.0));
            }
            int before = proxy.flows.get();
            redis.fill();
            assertThat(proxy.flows.get() - before).isLessThanOrEqualTo(64);
        }
    }

    @Test
    void theJvmsSocksProxyCarriesEveryConnection() throws Exception {
        try (var proxy = new Proxy(server)) {
            proxy.socks = true;
            // Loopback is exempt unless the list of exemptions is empty.
            var settings = Map.of(
                    "socksProxyHost", server.host(), "socksProxyPort", "" + proxy.port(), "socksNonProxyHosts", "");
            settings.forEach(System::setProperty);
            try (var redis = to(server).build();
                    var jedis = redis.borrow()) {
                assertThat(redis.ping() + jedis.ping()).isEqualTo("PONGPONG");
            } finally {
                settings.keySet().forEach(System::clearProperty);
            }
            assertThat(proxy.flows).hasValue(2);
        }
    }

    @Test
    void oneCutDuringTheHandshakeCostsNoFeature() {
        try (var relay = FaultRelay.to(server);
                var redis = Fixtures.through(relay).build()) {
            relay.cutAfter("HELLO");
            assertThat(clientInfo(redis)).contains("resp=3");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aPasswordThatTheServerDoesNotAskForIsTaken(RedisProtocol protocol) {
        for (String password : List.of("", "hunter2")) {
            List<String> warnings = Fixtures.warningsOf(() -> {
                try (var redis =
                                to(server).protocol(protocol).password(password).build();
                        var jedis = redis.borrow()) {
                    assertThat(redis.ping() + jedis.ping()).isEqualTo("PONGPONG");
                }
            });
            // With HELLO, the server does not say.
            assertThat(warnings.isEmpty()).isEqualTo(protocol == RedisProtocol.RESP3);
            assertThat(warnings)
                    .allSatisfy(text -> assertThat(text).contains("ignored").doesNotContain("hunter2"));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "?timeout=10s, the option timeout is ignored",
        "/0?family=0&protocol=3, the option family is ignored",
        "?hunter2, an option is ignored",
        "?token=hunter2, the option token is ignored",
        "?ssl=false, Only rediss:// uses TLS",
        "#insecure, always checks the certificate",
        "?,",
        "/#,"
    })
    void otherClientsOptionsAreIgnoredWithAWarning(String ending, String warning) {
        List<String> warnings = Fixtures.warningsOf(() -> {
            try (var redis = MillpondRedis.builder()
                    .uri("redis://" + address + ending)
                    .timeout(Duration.ofSeconds(30))
                    .build()) {
                assertThat(redis.ping()).isEqualTo("PONG");
            }
        });
        assertThat(warnings).hasSize(warning == null ? 0 : 1);
        assertThat(warnings)
                .allSatisfy(text -> assertThat(text).contains(warning).doesNotContain("hunter2"));
    }

    @Test
    void noUriWeakensTls() {
        try (var secure = RedisServer.startWithTls()) {
            String plain = secure.url().replace("rediss", "redis");
            for (String uri : List.of(secure.url() + "?ssl=false&verifyPeer=NONE#insecure", plain + "?ssl=true")) {
                try (var redis = to(secure)
                        .clientConfig(DefaultJedisClientConfig.builder()
                                .timeoutMillis(30_000)
                                .build())
                        .uri(uri)
                        .build()) {
                    assertThatThrownBy(redis::ping).hasMessageContaining("PKIX");
                }
            }
        }
    }

    @Test
    void callersThatRetryAtOnceRecoverWhenThePasswordIsPutRight() {
        var password = new AtomicReference<>("wrong");
        var rejections = new AtomicInteger();
        try (var redis = to(server)
                .credentials(() -> new DefaultRedisCredentials("shop", password.get()))
                .build()) {
            var callers = Fixtures.start(300, unused -> {
                while (Task.call(redis::ping).failure() instanceof JedisAccessControlException) {
                    rejections.incrementAndGet();
                }
                assertThat(password).doesNotHaveValue("wrong");
            });
            await().until(() -> rejections.get() > 1000);
            password.set("p@ss+w:rd");
            callers.forEach(Task::join);
            assertThat(redis.ping()).isEqualTo("PONG");
        }
    }

    @Test
    void reconnectingUsesTheNewPasswordAndRestoresDatabaseAndName() {
        var password = new AtomicReference<>("p@ss+w:rd");
        try (var redis = to(server)
                .credentials(() -> new DefaultRedisCredentials("shop", password.get()))
                .database(5)
                .clientName("till")
                .build()) {
            redis.ping();
            server.cli("ACL", "SETUSER", "shop", "resetpass", ">next");
            password.set("next");
            assertThat(server.cli("CLIENT", "KILL", "USER", "shop")).isNotEqualTo("0");
            assertThat(clientInfo(redis)).contains("user=shop", "db=5", "name=till");
        }
    }

    @Test
    void tlsCarriesEveryKindOfCallAndSurvivesAnIdleDeath() {
        try (var secure = RedisServer.startWithTls();
                var redis = to(secure).tls(Tls.clientContext()).build()) {
            String large = "x".repeat(300_000);
            inParallel(20, caller -> {
                redis.set("key" + caller, caller + large);
                assertThat(redis.get("key" + caller)).isEqualTo(caller + large);
            });
            var cancelled = Task.call(() -> redis.blpop(0, "queue"));
            await().until(() -> info(secure, "blocked_clients") == 1);
            cancelled.thread().interrupt();
            assertThat(cancelled.failure()).isInstanceOf(CommandNotRunException.class);
            secure.cli("CLIENT", "KILL", "TYPE", "normal");
            assertThat(redis.incr("counter")).isEqualTo(1);
        }
    }

    @Test
    void aTlsLoginThatSendsNoCommandIsNotTakenForDead() {
        var silent = DefaultJedisClientConfig.builder()
                .clientSetInfoConfig(ClientSetInfoConfig.DISABLED)
                .timeoutMillis(30_000)
                .build();
        try (var secure = RedisServer.startWithTls();
                var redis = to(secure)
                        .clientConfig(silent)
                        .protocol(RedisProtocol.RESP2)
                        .tls(Tls.clientContext())
                        .build()) {
            Pool<?> shared = redis.pools().getFirst();
            shared.resize(1, 1);
            await().until(() -> shared.stats().idle() == 1);
            secure.cli("PING"); // By its answer, the server has also sent the session tickets.
            assertThat(redis.incr("counter")).isEqualTo(1);
            assertThat(shared.stats().opened()).isEqualTo(1);
        }
    }

    @Test
    void tlsChecksTheIssuerAndTheHost() {
        var options = SslOptions.builder()
                .truststore(Tls.trustStore().toFile(), Tls.STORE_PASSWORD.toCharArray())
                .build();
        var config = DefaultJedisClientConfig.builder()
                .sslOptions(options)
                .timeoutMillis(30_000)
                .build();
        try (var secure = RedisServer.startWithTls("--bind", "127.0.0.1", "127.0.0.2");
                var trusting = to(secure).clientConfig(config).build();
                var untrusting = to(secure).build();
                var misnamed = to(secure)
                        .tls(Tls.clientContext())
                        .server("127.0.0.2", secure.port())
                        .build()) {
            assertThat(trusting.ping()).isEqualTo("PONG");
            assertThatThrownBy(untrusting::ping)
                    .isInstanceOf(CommandNotRunException.class)
                    .hasMessageContaining("PKIX");
            assertThatThrownBy(misnamed::ping).hasMessageContaining("No subject alternative names matching");
        }
    }

    @Test
    void aBorrowedJedisAddsNoKeyPrefixAndTheRefusalOfWaitSaysSo() {
        var config = DefaultJedisClientConfig.builder()
                .timeoutMillis(30_000)
                .commandKeyArgumentPreProcessor(new PrefixedKeyArgumentPreProcessor("app:"))
                .build();
        try (var redis = to(server).clientConfig(config).build();
                var jedis = redis.borrow();
                var pipeline = (Pipeline) redis.pipelined()) {
            jedis.set("borrowed", "1");
            pipeline.set("pipelined", "1");
            pipeline.waitReplicas(0, 1);
            pipeline.sync();
            assertThat(jedis.keys("*")).containsOnly("borrowed", "app:pipelined");
            assertThatThrownBy(() -> redis.waitAOF("key", 0, 0, 1)).hasMessageContaining("no key prefix");
        }
    }

    @Test
    void aBorrowerMayLogInByItselfAndNobodyElseGainsByIt() {
        try (var locked = RedisServer.start("--requirepass", "hunter2");
                var redis = to(locked).maximumSize(1).build()) {
            List<Runnable> others = List.of(redis::ping, redis::multi, () -> redis.blpop(1, "queue"), () -> {
                try (var pipeline = redis.pipelined()) {
                    pipeline.incr("counter");
                }
            });
            long count = 0;
            for (Runnable other : others) {
                try (var jedis = redis.borrow()) {
                    assertThatThrownBy(jedis::ping).hasMessageContaining("NOAUTH");
                    jedis.auth("hunter2");
                    assertThat(jedis.incr("counter")).isEqualTo(++count);
                }
                assertThatThrownBy(other::run)
                        .isInstanceOf(JedisAccessControlException.class)
                        .hasMessageContaining("NOAUTH");
            }
        }
    }

    @Test
    void lettucesNameForTheDatabaseIsTaken() {
        try (var redis = to(server).uri("redis://" + address + "?database=3").build()) {
            assertThat(clientInfo(redis)).contains("db=3");
        }
    }

    @Test
    void aPasswordThatIsSuppliedLateReachesTheNextBorrower() {
        var password = new AtomicReference<String>();
        try (var locked = RedisServer.start("--requirepass", "hunter2");
                var redis = to(locked)
                        .credentials(() -> new DefaultRedisCredentials(null, password.get()))
                        .maximumSize(1)
                        .build()) {
            try (var jedis = redis.borrow()) {
                assertThatThrownBy(jedis::ping).hasMessageContaining("NOAUTH");
            }
            password.set("hunter2");
            try (var jedis = redis.borrow()) {
                assertThat(jedis.ping()).isEqualTo("PONG");
            }
        }
    }

    @Test
    void fillReportsAMissingPassword() {
        try (var locked = RedisServer.start("--requirepass", "hunter2");
                var redis = to(locked).build()) {
            assertThatThrownBy(redis::fill)
                    .isInstanceOf(JedisAccessControlException.class)
                    .hasMessageContaining("NOAUTH");
        }
    }

    @Test
    void aBorrowerCannotLogInByItselfWhereTheHandshakeNeedsTheLogin() {
        try (var locked = RedisServer.start("--requirepass", "hunter2");
                var selecting = to(locked).database(1).build();
                var insisting = to(locked).protocol(RedisProtocol.RESP3).build()) {
            assertThatThrownBy(selecting::borrow).hasMessageContaining("NOAUTH");
            assertThatThrownBy(insisting::borrow).hasMessageContaining("NOAUTH");
        }
    }
}
