package dev.millpond.spring;

import dev.millpond.redis.MillpondRedisBuilder;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.BoundPropertiesTrackingBindHandler;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.JedisClientConfig;

/** Gives settings that were written for Jedis the meaning that they had there, or the nearest, with a warning. */
final class JedisSettings {
    private static final String REDIS = "spring.data.redis.";
    private static final String POOL = "jedis.pool.";

    /** Millpond has no wait without a limit. This is its longest. */
    private static final Duration LONGEST = Duration.ofDays(24);

    /** As many clients as Redis accepts by default. */
    private static final int MOST_CONNECTIONS = 10_000;

    private static final int BOOTS_MAX_ACTIVE = 8;

    private final Binder binder;
    private final Map<String, String> written = new HashMap<>();

    JedisSettings(Binder binder) {
        this.binder = binder;
    }

    JedisClientConfig adapt(JedisClientConfig given) {
        var config = DefaultJedisClientConfig.builder().from(given);
        if (given.getSocketTimeoutMillis() == 0) {
            config.socketTimeoutMillis((int) LONGEST.toMillis());
        }
        // Millpond checks the certificate's host name unless a verifier takes that job, so opting out needs one.
        if (given.getHostnameVerifier() == null
                && !setting("ssl.verify-hostname", Boolean.class).orElse(true)) {
            config.hostnameVerifier((host, session) -> true);
        }
        return config.build();
    }

    /** Only what the application has set: Boot's default of eight suits a pool that every command borrows from. */
    void limit(MillpondRedisBuilder builder) {
        if (setting("timeout", Duration.class)
                .filter(time -> time.toMillis() == 0)
                .isPresent()) {
            warn("timeout", "is 0, so a command waits up to 24 days for a frozen server. Give it a limit.");
        }
        Optional<Integer> most = setting(POOL + "max-active", Integer.class);
        most.ifPresent(size -> builder.maximumSize(size > 0 ? size : MOST_CONNECTIONS));
        if (most.orElse(1) <= 0) {
            warn(POOL + "max-active", "sets no limit, so up to " + MOST_CONNECTIONS + " connections may be opened.");
        }
        setting(POOL + "max-wait", Duration.class)
                .map(wait -> wait.isNegative() || wait.compareTo(LONGEST) > 0 ? LONGEST : wait)
                .ifPresent(wait -> builder.borrowTimeout(Duration.ofMillis(Math.max(1, wait.toMillis()))));
        setting(POOL + "min-idle", Integer.class).ifPresent(idle -> {
            int size = most.orElse(BOOTS_MAX_ACTIVE);
            int kept = Math.clamp(idle, 0, size > 0 ? size : MOST_CONNECTIONS);
            if (kept < idle) {
                warn(POOL + "min-idle", "is " + idle + ", above max-active, so " + kept + " are kept, as by Jedis.");
            }
            builder.exclusivePool(pool -> pool.minimumIdle(kept));
        });
        for (String key : List.of(POOL + "max-idle", POOL + "time-between-eviction-runs")) {
            if (setting(key, String.class).isPresent()) {
                warn(key, "has no effect with Millpond: idle connections are closed by their age.");
            }
        }
        if (!setting(POOL + "enabled", Boolean.class).orElse(true)) {
            warn(POOL + "enabled", "has no effect with Millpond: connections are always kept for reuse.");
        }
    }

    private <T> Optional<T> setting(String key, Class<T> type) {
        var value = binder.bind(
                REDIS + key,
                Bindable.of(type),
                new BoundPropertiesTrackingBindHandler(property -> written.put(key, PropertyBlock.written(property))));
        return value.isBound() ? Optional.of(value.get()) : Optional.empty();
    }

    private void warn(String key, String what) {
        Log.warn(written.get(key) + " " + what);
    }
}
