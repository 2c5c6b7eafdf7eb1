package dev.millpond.spring;

import dev.millpond.redis.MillpondRedis;
import dev.millpond.redis.MillpondRedisBuilder;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer;
import org.springframework.core.Ordered;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration.JedisClientConfigurationBuilder;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.builders.AbstractClientBuilder;
import redis.clients.jedis.builders.ClusterClientBuilder;
import redis.clients.jedis.builders.SentinelClientBuilder;
import redis.clients.jedis.executors.CommandExecutor;

/**
 * Lets Boot, Spring Data and the application's customizers configure Jedis's client builder, then makes a {@link
 * MillpondRedis} with the same server, login, TLS and timeouts, and runs the Jedis client on that.
 *
 * <p>Each Jedis client owns one and closes it, as it would its pool. A factory makes a new client whenever it starts, and
 * several factories may share this customizer, so no two clients need have the same server.
 */
final class JedisTakeover implements JedisClientConfigurationBuilderCustomizer, Ordered {
    private final Binder binder;
    private final RedisPools pools;

    /** Makes choosing a name and taking it one step. */
    private final Lock naming = new ReentrantLock();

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
            naming.lock();
            try {
                takeOver(jedis, given);
            } finally {
                naming.unlock();
            }
        }
    }

    private void takeOver(AbstractClientBuilder<?, ?> jedis, DirectFieldAccessor given) {
        MillpondRedis redis;
        try {
            redis = create(given, jedis instanceof SentinelClientBuilder<?>);
        } catch (IllegalArgumentException refusal) {
            leaveAlone("Millpond refuses one of its settings. Change that to switch. " + refusal.getMessage());
            return;
        }
        try {
            redis.forEachPool(pools::add); // This runs the application's meter filters.
            redis.attachTo(jedis).commandExecutor(new Owner(redis));
        } catch (RuntimeException | Error e) {
            redis.close();
            throw e;
        }
        Log.info("Spring Data Redis runs on Millpond's connections.");
    }

    private static void leaveAlone(String reason) {
        Log.warn("Redis stays on Jedis's connections: " + reason);
    }

    private MillpondRedis create(DirectFieldAccessor given, boolean sentinel) {
        var settings = new JedisSettings(binder);
        MillpondRedisBuilder builder = MillpondRedis.builder()
                .clientConfig(settings.adapt(field(given, "clientConfig")))
                .name(pools.freeName());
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

    /** A Jedis client closes only its executor. */
    private record Owner(MillpondRedis redis) implements CommandExecutor {
        @Override
        public <T> T executeCommand(CommandObject<T> command) {
            return redis.executeCommand(command);
        }

        @Override
        public void close() {
            redis.close();
        }
    }
}
