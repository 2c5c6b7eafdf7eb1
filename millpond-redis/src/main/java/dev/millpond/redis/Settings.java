package dev.millpond.redis;

import dev.millpond.pool.PoolBuilder;
import java.time.Duration;
import java.util.function.Consumer;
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

    Duration timeout() {
        return Duration.ofMillis(config.getSocketTimeoutMillis());
    }

    @Override
    public String toString() {
        return name; // The configuration holds the password.
    }
}
