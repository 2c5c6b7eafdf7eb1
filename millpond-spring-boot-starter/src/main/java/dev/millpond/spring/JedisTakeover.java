package dev.millpond.spring;

import dev.millpond.redis.MillpondRedis;
import dev.millpond.redis.MillpondRedisBuilder;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer;
import org.springframework.core.Ordered;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration.JedisClientConfigurationBuilder;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.builders.AbstractClientBuilder;
import redis.clients.jedis.builders.ClusterClientBuilder;
import redis.clients.jedis.builders.SentinelClientBuilder;

/**
 * Lets Boot, Spring Data and the application's customizers configure Jedis's client builder, then makes a {@link
 * MillpondRedis} with the same server, login, TLS and timeouts, and runs the Jedis client on that.
 */
final class JedisTakeover implements JedisClientConfigurationBuilderCustomizer, Ordered, AutoCloseable {
    private final Binder binder;
    private final RedisPools pools;
    private final Lock lock = new ReentrantLock();

    // Guarded by lock. It outlives the Jedis client, which Spring makes anew when the context is restarted.
    private @Nullable MillpondRedis redis;

    JedisTakeover(Binder binder, RedisPools pools) {
        this.binder = binder;
        this.pools = pools;
    }

    @Override
    public void customize(JedisClientConfigurationBuilder configuration) {
        // There is room for only one client customizer, so ours calls the application's.
        var theirs = configuration.build().getClientCustomizer();
        configuration.customizeClient(jedis -> {
            theirs.ifPresent(customizer -> customizer.customize(jedis));
            attach(jedis);
        });
    }

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    private void attach(AbstractClientBuilder<?, ?> jedis) {
        // Jedis's builders have no getters.
        var given = new DirectFieldAccessor(jedis);
        if (jedis instanceof ClusterClientBuilder<?>) {
            leaveAlone("its cluster client accepts no others. To switch, use MillpondRedis directly.");
        } else if (Stream.of("cache", "cacheConfig", "connectionProvider", "commandExecutor")
                .anyMatch(field -> given.getPropertyValue(field) != null)) {
            leaveAlone("a customizer gives its client a cache, provider or executor. Remove that to switch.");
        } else {
            lock.lock();
            try {
                if (redis == null) {
                    redis = create(given, jedis instanceof SentinelClientBuilder<?>);
                    redis.forEachPool(pools::add);
                    Log.info("Spring Data Redis runs on Millpond's connections.");
                }
                redis.attachTo(jedis);
            } catch (IllegalArgumentException refusal) {
                leaveAlone("Millpond refuses one of its settings. Change that to switch. " + refusal.getMessage());
            } finally {
                lock.unlock();
            }
        }
    }

    private static void leaveAlone(String reason) {
        Log.warn("Redis stays on Jedis's connections: " + reason);
    }

    private MillpondRedis create(DirectFieldAccessor given, boolean sentinel) {
        var settings = new JedisSettings(binder);
        MillpondRedisBuilder builder = MillpondRedis.builder()
                .clientConfig(settings.adapt(field(given, "clientConfig")))
                .name("redis");
        if (sentinel) {
            Set<HostAndPort> sentinels = field(given, "sentinels");
            builder.sentinel(
                    field(given, "masterName"), sentinels, settings.adapt(field(given, "sentinelClientConfig")));
        } else {
            HostAndPort server = field(given, "hostAndPort");
            builder.server(server.getHost(), server.getPort());
        }
        settings.limit(builder);
        return builder.build();
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // The caller's variable has the field's type.
    private static <T> T field(DirectFieldAccessor builder, String name) {
        return (T) Objects.requireNonNull(builder.getPropertyValue(name), name);
    }

    @Override
    public void close() {
        lock.lock();
        try {
            if (redis != null) {
                redis.close();
            }
        } finally {
            lock.unlock();
        }
    }
}
