package dev.millpond.spring;

import dev.millpond.redis.MillpondRedis;
import dev.millpond.redis.MillpondRedisBuilder;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer;
import org.springframework.core.Ordered;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration.JedisClientConfigurationBuilder;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.builders.AbstractClientBuilder;
import redis.clients.jedis.builders.ClusterClientBuilder;
import redis.clients.jedis.builders.SentinelClientBuilder;

/**
 * Lets Boot, Spring Data and the application's customizers configure Jedis's client builder, then makes a {@link
 * MillpondRedis} with the same server, login, TLS and timeouts, and runs the Jedis client on that.
 */
final class JedisTakeover implements JedisClientConfigurationBuilderCustomizer, Ordered, AutoCloseable {
    private static final System.Logger LOG = System.getLogger(JedisTakeover.class.getPackageName());
    private static final String POOL = "spring.data.redis.jedis.pool.";

    private final Binder binder;
    private final RedisPools pools;

    // Guarded by this. It outlives the Jedis client, which Spring makes anew when the context is restarted.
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

    private synchronized void attach(AbstractClientBuilder<?, ?> jedis) {
        // Jedis's builders have no getters.
        var given = new DirectFieldAccessor(jedis);
        if (jedis instanceof ClusterClientBuilder<?>) {
            LOG.log(Level.WARNING, "Redis stays on Jedis's connections: its cluster client accepts no others.");
        } else if (given.getPropertyValue("cache") != null
                || given.getPropertyValue("cacheConfig") != null
                || given.getPropertyValue("connectionProvider") != null
                || given.getPropertyValue("commandExecutor") != null) {
            LOG.log(
                    Level.WARNING,
                    "Redis stays on Jedis's connections: its client has a cache, provider or executor of its own.");
        } else {
            if (redis == null) {
                redis = create(given, jedis instanceof SentinelClientBuilder<?>);
                redis.forEachPool(pools::add);
                LOG.log(Level.INFO, "Spring Data Redis runs on Millpond's connections.");
            }
            redis.attachTo(jedis);
        }
    }

    private MillpondRedis create(DirectFieldAccessor given, boolean sentinel) {
        MillpondRedisBuilder builder = MillpondRedis.builder()
                .clientConfig(config(given, "clientConfig"))
                .name("redis");
        if (sentinel) {
            Set<HostAndPort> sentinels = field(given, "sentinels");
            builder.sentinel(field(given, "masterName"), sentinels, config(given, "sentinelClientConfig"));
        } else {
            HostAndPort server = field(given, "hostAndPort");
            builder.server(server.getHost(), server.getPort());
        }
        limitPool(builder);
        return builder.build();
    }

    /** Millpond checks the certificate's host name unless a verifier takes that job, so opting out needs one. */
    private JedisClientConfig config(DirectFieldAccessor given, String name) {
        JedisClientConfig config = field(given, name);
        boolean verifies = binder.bind("spring.data.redis.ssl.verify-hostname", Boolean.class)
                .orElseGet(() -> true);
        return verifies || config.getHostnameVerifier() != null
                ? config
                : DefaultJedisClientConfig.builder()
                        .from(config)
                        .hostnameVerifier((_, _) -> true)
                        .build();
    }

    /** Only what the application has set: Boot's default of eight suits a pool that every command borrows from. */
    private void limitPool(MillpondRedisBuilder builder) {
        poolSetting("max-active", Integer.class).ifPresent(size -> {
            if (size > 0) {
                builder.maximumSize(size);
            } else {
                warn("max-active", "the exclusive connections always have a limit");
            }
        });
        poolSetting("max-wait", Duration.class).ifPresent(wait -> {
            if (wait.isNegative()) {
                warn("max-wait", "the wait for an exclusive connection always has a limit");
            } else {
                builder.borrowTimeout(Duration.ofMillis(Math.max(1, wait.toMillis())));
            }
        });
        poolSetting("min-idle", Integer.class).ifPresent(idle -> builder.exclusivePool(pool -> pool.minimumIdle(idle)));
        for (String key : new String[] {"max-idle", "time-between-eviction-runs"}) {
            poolSetting(key, String.class).ifPresent(_ -> warn(key, "idle connections are closed by their age"));
        }
        if (poolSetting("enabled", Boolean.class).equals(Optional.of(false))) {
            warn("enabled", "connections are always kept for reuse");
        }
    }

    private <T> Optional<T> poolSetting(String key, Class<T> type) {
        var value = binder.bind(POOL + key, type);
        return value.isBound() ? Optional.of(value.get()) : Optional.empty();
    }

    private static void warn(String key, String reason) {
        LOG.log(Level.WARNING, POOL + key + " has no effect with Millpond: " + reason + ".");
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // The caller's variable has the field's type.
    private static <T> T field(DirectFieldAccessor builder, String name) {
        return (T) Objects.requireNonNull(builder.getPropertyValue(name), name);
    }

    @Override
    public synchronized void close() {
        if (redis != null) {
            redis.close();
        }
    }
}
