package dev.millpond.spring.boot4;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.spring.Logged;
import dev.millpond.spring.TestRedis;
import dev.millpond.testkit.RedisCluster;
import dev.millpond.testkit.RedisSentinel;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.Tls;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer;
import org.springframework.context.ApplicationContext;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.ScanOptions;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;
import redis.clients.jedis.RedisClient;

class SpringDataRedisTest {
    private static final byte[] KEY = {'k'};

    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final Logged logged = new Logged();

    @Test
    void aCrowdSharesAFewConnectionsWhichCloseWithTheApplication() {
        TestRedis.application(server).run(context -> {
            var values = template(context).opsForValue();
            try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
                var replies = threads.invokeAll(IntStream.range(0, 500)
                        .<Callable<Long>>mapToObj(i -> () -> values.increment("k" + i, i))
                        .toList());
                assertThat(replies)
                        .map(Future::resultNow)
                        .isEqualTo(
                                IntStream.range(0, 500).mapToObj(i -> (long) i).toList());
            }
            assertThat(gauge(context, "redis-shared", "size")).isBetween(1.0, 6.0);
        });
        await().until(() -> server.cli("CLIENT", "LIST").strip().lines().count() == 1);
    }

    @Test
    void transactionsPipelinesScriptsScansAndBlockingCallsWork() {
        TestRedis.application(server).run(context -> {
            var redis = template(context);
            assertThat(incrementWatched(context, () -> {})).containsExactly(1L);
            assertThat(incrementWatched(context, () -> server.cli("SET", "k", "10")))
                    .isNullOrEmpty();
            assertThat(redis.executePipelined((RedisCallback<?>) connection -> {
                        connection.stringCommands().incr(KEY);
                        connection.stringCommands().incr(KEY);
                        return null;
                    }))
                    .containsExactly(11L, 12L);
            assertThat(redis.execute(RedisScript.of("return redis.call('INCR', KEYS[1])", Long.class), List.of("k")))
                    .isEqualTo(13);
            try (var keys = redis.scan(ScanOptions.NONE)) {
                assertThat(keys.stream()).containsExactly("k");
            }
            var job = CompletableFuture.supplyAsync(() -> redis.opsForList().leftPop("jobs", Duration.ofSeconds(60)));
            await().until(() -> server.cli("INFO", "clients").contains("blocked_clients:1"));
            redis.opsForList().rightPush("jobs", "job");
            assertThat(job.join()).isEqualTo("job");
            assertThat(gauge(context, "redis-exclusive", "active")).isZero();
        });
    }

    @Test
    void aRawWaitAndTheNativeClientsPoolWork() {
        TestRedis.application(server).run(context -> {
            try (RedisConnection connection =
                    context.getBean(JedisConnectionFactory.class).getConnection()) {
                assertThat(connection.execute("WAIT", new byte[] {'0'}, new byte[] {'1'}))
                        .isEqualTo(0L);
                assertThat(((RedisClient) connection.getNativeConnection())
                                .getPool()
                                .getNumIdle())
                        .isPositive();
            }
        });
    }

    @Test
    void aListenerContainerHearsMessages() {
        TestRedis.application(server).run(context -> {
            var heard = new CompletableFuture<byte[]>();
            var container = new RedisMessageListenerContainer();
            container.setConnectionFactory(context.getBean(JedisConnectionFactory.class));
            container.afterPropertiesSet();
            container.addMessageListener(
                    (message, pattern) -> heard.complete(message.getBody()), ChannelTopic.of("news"));
            container.start();
            await().until(() -> template(context).convertAndSend("news", "k") == 1);
            assertThat(heard.join()).isEqualTo(KEY);
            container.destroy();
            await().until(() -> gauge(context, "redis-exclusive", "active") == 0);
        });
    }

    @Test
    void aPopAndATransactionThatAreUnderWayOutlastTheApplication() {
        TestRedis.application(server).run(context -> {
            var redis = template(context);
            var job = CompletableFuture.supplyAsync(() -> redis.opsForList().leftPop("jobs", Duration.ofSeconds(60)));
            await().until(() -> server.cli("INFO", "clients").contains("blocked_clients:1"));
            assertThat(incrementWatched(context, context::close)).containsExactly(1L);
            server.cli("RPUSH", "jobs", "job");
            assertThat(job.join()).isEqualTo("job");
        });
        await().until(() -> server.cli("CLIENT", "LIST").strip().lines().count() == 1);
        assertThat(logged.warnings()).isEmpty();
    }

    @Test
    void keepsBootsSettingsAndTheApplicationsCustomizerAcrossARestart() {
        server.cli("ACL", "SETUSER", "shop", "on", ">secret", "~*", "+@all");
        var customized = new AtomicBoolean();
        TestRedis.application(server)
                .withBean(
                        JedisClientConfigurationBuilderCustomizer.class,
                        () -> builder -> builder.customizeClient(client -> customized.set(true)))
                .withPropertyValues(
                        "spring.data.redis.username=shop",
                        "spring.data.redis.password=secret",
                        "spring.data.redis.database=3",
                        "spring.data.redis.client-name=till",
                        "spring.data.redis.jedis.pool.max-active=5",
                        "spring.data.redis.jedis.pool.max-idle=2")
                .run(context -> {
                    context.stop();
                    context.start();
                    template(context).opsForValue().set("k", "v");
                    assertThat(server.cli("CLIENT", "LIST")).containsPattern("name=till .* db=3 .* user=shop");
                    assertThat(gauge(context, "redis-exclusive", "max")).isEqualTo(5);
                    assertThat(customized).isTrue();
                    assertThat(logged.warnings())
                            .anyMatch(text -> text.startsWith("spring.data.redis.jedis.pool.max-idle has no effect"));
                });
    }

    @Test
    void aPauseClosesTheConnectionsAndARestartTakesUpNewSettings() {
        TestRedis.application(server).run(context -> {
            var registry = new SimpleMeterRegistry();
            context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));
            assertRunsOnMillpond(context);
            context.pause();
            await().until(() -> server.cli("CLIENT", "LIST").strip().lines().count() == 1);
            context.restart();
            assertRunsOnMillpond(context);

            var factory = context.getBean(JedisConnectionFactory.class);
            factory.stop();
            factory.getStandaloneConfiguration().setDatabase(2);
            factory.afterPropertiesSet();
            template(context).opsForValue().set("k", "moved");
            assertThat(server.cli("-n", "2", "GET", "k")).isEqualToIgnoringWhitespace("moved");
            assertThat(registry.get("millpond.pool.size")
                            .tag("pool", "redis-shared")
                            .gauge()
                            .value())
                    .isPositive();
        });
        assertThat(logged.warnings()).isEmpty();
    }

    @Test
    void aRestartThatAMeterFilterBreaksLeavesNoConnections() {
        TestRedis.application(server)
                .withPropertyValues("spring.data.redis.jedis.pool.min-idle=3")
                .run(context -> {
                    var refusing = new AtomicBoolean();
                    var registry = new SimpleMeterRegistry();
                    registry.config().meterFilter(MeterFilter.deny(id -> {
                        if (refusing.get()) {
                            throw new IllegalArgumentException("no more meters");
                        }
                        return false;
                    }));
                    context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));
                    context.stop();
                    refusing.set(true);
                    assertThatThrownBy(context::start).hasRootCauseMessage("no more meters");
                    await().until(() ->
                            server.cli("CLIENT", "LIST").strip().lines().count() == 1);
                });
    }

    @Test
    void aSecondFactoryWithBootsClientConfigurationReachesItsOwnDatabase() {
        TestRedis.application(server).run(context -> {
            var elsewhere = new RedisStandaloneConfiguration(server.host(), server.port());
            elsewhere.setDatabase(2);
            var second = new JedisConnectionFactory(
                    elsewhere, context.getBean(JedisConnectionFactory.class).getClientConfiguration());
            second.afterPropertiesSet();
            try {
                new StringRedisTemplate(second).opsForValue().set("k", "second");
                assertThat(server.cli("-n", "2", "GET", "k")).isEqualToIgnoringWhitespace("second");
                assertThat(gauge(context, "redis-2-shared", "size")).isPositive();
            } finally {
                second.destroy();
            }
            assertRunsOnMillpond(context);
        });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            timeout=0                                     | timeout               | 64
            connect-timeout=0                             |                       | 64
            jedis.pool.minIdle=10 jedis.pool.max-active=8 | jedis.pool.minIdle    | 8
            jedis.pool.min-idle=100                       | jedis.pool.min-idle   | 64
            jedis.pool.min-idle=-1 jedis.pool.max-wait=-1 |                       | 64
            jedis.pool.max-active=-1                      | jedis.pool.max-active | 10000
            jedis.pool.max-wait=100d password=            |                       | 64
            """)
    void startsOnWhatJedisStartsOn(String block, String warnedOf, int limit) {
        TestRedis.application(server)
                .withPropertyValues(Stream.of(block.split(" "))
                        .map(line -> "spring.data.redis." + line)
                        .toArray(String[]::new))
                .run(context -> {
                    assertRunsOnMillpond(context);
                    assertThat(incrementWatched(context, () -> server.cli("SET", "k", "1")))
                            .isNullOrEmpty();
                    assertThat(gauge(context, "redis-exclusive", "max")).isEqualTo(limit);
                });
        assertThat(logged.warnings())
                .hasSize(warnedOf == null ? 0 : 1)
                .allMatch(warning -> warning.startsWith("spring.data.redis." + warnedOf + " "));
    }

    @Test
    void aPlaceholderConfigurersPropertiesCount() {
        var properties = new Properties();
        properties.setProperty("spring.data.redis.jedis.pool.max-active", "5");
        var configurer = new PropertySourcesPlaceholderConfigurer();
        configurer.setProperties(properties);
        TestRedis.application(server)
                .withBean(PropertySourcesPlaceholderConfigurer.class, () -> configurer)
                .run(context -> {
                    assertThat(incrementWatched(context, () -> {})).containsExactly(1L);
                    assertThat(gauge(context, "redis-exclusive", "max")).isEqualTo(5);
                });
    }

    @Test
    void usesAnSslBundle() {
        try (var secure = RedisServer.startWithTls()) {
            for (boolean verify : List.of(true, false)) {
                TestRedis.application(secure)
                        .withConfiguration(AutoConfigurations.of(SslAutoConfiguration.class))
                        .withPropertyValues(
                                "spring.ssl.bundle.pem.redis.truststore.certificate=file:" + Tls.caCertificate(),
                                "spring.data.redis.ssl.bundle=redis",
                                "spring.data.redis.ssl.verify-hostname=" + verify)
                        .run(SpringDataRedisTest::assertRunsOnMillpond);
            }
        }
    }

    @Test
    void findsThePrimaryThroughSentinel() {
        try (var sentinel = RedisSentinel.start()) {
            TestRedis.application(server)
                    .withPropertyValues(
                            "spring.data.redis.sentinel.master=" + RedisSentinel.GROUP,
                            "spring.data.redis.sentinel.nodes=" + sentinel.host() + ":" + sentinel.port())
                    .run(SpringDataRedisTest::assertRunsOnMillpond);
            assertThat(sentinel.primary().cli("GET", "k")).isEqualToIgnoringWhitespace("v");
        }
    }

    @Test
    void aClusterStaysOnJedisAndSaysSo() {
        try (var cluster = RedisCluster.start()) {
            RedisServer node = cluster.node(0);
            TestRedis.application(server)
                    .withPropertyValues("spring.data.redis.cluster.nodes=" + node.host() + ":" + node.port())
                    .run(context -> assertThat(template(context).opsForValue().increment("k"))
                            .isEqualTo(1));
            assertThat(logged.warnings()).anyMatch(text -> text.startsWith("Redis stays on Jedis's connections"));
        }
    }

    private static void assertRunsOnMillpond(ApplicationContext context) {
        template(context).opsForValue().set("k", "v");
        assertThat(gauge(context, "redis-shared", "size")).isPositive();
    }

    private static List<Object> incrementWatched(ApplicationContext context, Runnable meanwhile) {
        try (RedisConnection connection =
                context.getBean(JedisConnectionFactory.class).getConnection()) {
            connection.watch(KEY);
            meanwhile.run();
            connection.multi();
            connection.stringCommands().incr(KEY);
            return connection.exec();
        }
    }

    private static StringRedisTemplate template(ApplicationContext context) {
        return context.getBean(StringRedisTemplate.class);
    }

    private static double gauge(ApplicationContext context, String pool, String name) {
        var registry = new SimpleMeterRegistry();
        context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));
        return registry.get("millpond.pool." + name).tag("pool", pool).gauge().value();
    }
}
