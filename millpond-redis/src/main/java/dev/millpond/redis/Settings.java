package dev.millpond.redis;

import dev.millpond.pool.PoolBuilder;
import java.time.Duration;
import java.util.function.Consumer;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisProtocol;

/** A builder's checked settings, apart from where the servers are. */
record Settings(
        String name,
        JedisClientConfig config,
        RedisProtocol protocol,
        int lanes,
        int maximumPending,
        int maximumSize,
        Duration borrowTimeout,
        Duration heartbeat,
        Consumer<PoolBuilder<?>> poolTuning,
        Consumer<SubscriptionGap> gapListener) {

    /** The configuration with its protocol settled, or Jedis would connect at once in order to pick its decoders. */
    JedisClientConfig decoding() {
        return DefaultJedisClientConfig.builder()
                .from(config)
                .protocol(protocol)
                .build();
    }

    Duration timeout() {
        return Duration.ofMillis(config.getSocketTimeoutMillis());
    }

    @Override
    public String toString() {
        return name; // The configuration holds the password.
    }
}
