package dev.millpond.redis;

import dev.millpond.pool.Pool;
import java.net.URI;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.BinaryJedisShardedPubSub;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.JedisShardedPubSub;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.builders.AbstractClientBuilder;
import redis.clients.jedis.builders.ClusterClientBuilder;
import redis.clients.jedis.builders.StandaloneClientBuilder;
import redis.clients.jedis.executors.CommandExecutor;
import redis.clients.jedis.util.SafeEncoder;

/**
 * A Redis client with Jedis's whole API, for any number of threads at once. Ordinary commands are pipelined over a few
 * shared connections. Blocking commands, transactions, explicit pipelines and subscriptions each get one to themselves.
 *
 * {@snippet :
 * try (MillpondRedis redis = MillpondRedis.create("redis://127.0.0.1:6379/0")) {
 *     redis.set("greeting", "hello");
 *     String greeting = redis.get("greeting");
 * }
 * }
 *
 * <p>A command that fails for want of a working connection throws {@link CommandNotRunException} or {@link
 * OutcomeUnknownException}. An interrupt ends any call on a virtual thread, but on a platform thread only a blocking
 * command, a subscription or the wait to borrow. The exception then has an {@link InterruptedException} as its cause,
 * and the interrupt stays set.
 */
public sealed class MillpondRedis extends UnifiedJedis permits ClusterRedis {
    final Router router;

    MillpondRedis(Router router) {
        super(router, router, router.settings.decoding(), null);
        this.router = router;
    }

    /**
     * Makes a client with default settings. It connects on first use.
     *
     * @param uri as for {@link MillpondRedisBuilder#uri(String)}
     */
    public static MillpondRedis create(String uri) {
        return builder().uri(uri).build();
    }

    /** As {@link #create(String)}. */
    public static MillpondRedis create(URI uri) {
        return create(uri.toString());
    }

    /** Starts from the defaults, which lead to 127.0.0.1:6379. */
    public static MillpondRedisBuilder builder() {
        return new MillpondRedisBuilder();
    }

    /**
     * Borrows an exclusive connection, waiting for one if all are in use. On a cluster it is to any primary. It does not
     * add this client's key prefix, as {@link #pipelined()} and {@link #multi()} do.
     */
    public BorrowedJedis borrow() {
        return lend(null);
    }

    /** As {@link #borrow()}, but on a cluster the connection is to the node that holds this key, prefix included. */
    public BorrowedJedis borrow(String key) {
        return borrow(SafeEncoder.encode(key));
    }

    /** As {@link #borrow(String)}. */
    public BorrowedJedis borrow(byte[] key) {
        return lend(Objects.requireNonNull(key, "key"));
    }

    private BorrowedJedis lend(byte @Nullable [] key) {
        LeasedConnection connection = router.borrow(key, RedisProtocol.RESP2);
        try {
            return new BorrowedJedis(connection, router.settings.config().getDatabase());
        } catch (Error e) {
            connection.close();
            throw e;
        }
    }

    /** Opens every exclusive connection now, on each primary, and waits for that. */
    public void fill() {
        router.primaries().forEach(node -> node.exclusive.fill());
    }

    /**
     * The pools behind this client, for statistics, listeners and resizing. Each server has two, whose names end in
     * {@code -shared} and {@code -exclusive}. They last through a Sentinel failover. Do not borrow from them.
     */
    public List<Pool<?>> pools() {
        return router.pools();
    }

    /** Shows the action each of the {@link #pools()}, and later those of each node that joins a cluster. */
    public void forEachPool(Consumer<? super Pool<?>> action) {
        router.watchPools(action);
    }

    /**
     * Makes the Jedis client that a framework is building run on this one's connections. This client's settings replace
     * the builder's. Closing the Jedis client leaves this one open.
     *
     * {@snippet :
     * RedisClient jedis = redis.attachTo(RedisClient.builder()).build();
     * }
     *
     * @return the builder
     * @throws IllegalArgumentException for a cluster client's builder, since that client accepts only its own executor
     */
    public <B extends AbstractClientBuilder<?, ?>> B attachTo(B builder) {
        if (builder instanceof ClusterClientBuilder<?>) {
            throw new IllegalArgumentException(
                    "Jedis's cluster client runs only on its own executor. Use this client in its place: it is a UnifiedJedis.");
        }
        builder.clientConfig(router.settings.decoding());
        builder.connectionProvider(
                builder instanceof StandaloneClientBuilder<?> && router instanceof SingleRouter single
                        ? PoolView.provider(single)
                        : router);
        builder.commandExecutor(new AttachedExecutor(router));
        return builder;
    }

    /** Publishes to a shard channel. Returns how many subscribers on its shard got the message. */
    public long spublish(String channel, String message) {
        return executeCommand(commandObjects.spublish(channel, message));
    }

    /** As {@link #spublish(String, String)}. */
    public long spublish(byte[] channel, byte[] message) {
        return executeCommand(commandObjects.spublish(channel, message));
    }

    /** Listens to shard channels of one slot until the listener unsubscribes. */
    public void ssubscribe(JedisShardedPubSub listener, String... channels) {
        try (Connection connection = router.borrow(SafeEncoder.encode(channels[0]), router.settings.protocol())) {
            listener.proceed(connection, channels);
        }
    }

    /** As {@link #ssubscribe(JedisShardedPubSub, String...)}. */
    public void ssubscribe(BinaryJedisShardedPubSub listener, byte[]... channels) {
        try (Connection connection = router.borrow(channels[0], router.settings.protocol())) {
            listener.proceed(connection, channels);
        }
    }

    /**
     * Refuses new calls and closes the connections, without waiting for borrowers. Ordinary commands that are on their
     * way get the timeout to finish. A transaction, pipeline, borrowed {@code Jedis} or blocking command gets a minute.
     * Subscriptions, and commands that may block beyond that minute, fail within a second. Closing twice is harmless.
     */
    @Override
    public void close() {
        router.close();
    }

    @Override
    public String toString() {
        return "MillpondRedis[" + router.settings.name() + "]";
    }

    private record AttachedExecutor(Router router) implements CommandExecutor {
        @Override
        public <T> T executeCommand(CommandObject<T> command) {
            return router.executeCommand(command);
        }

        @Override
        public void close() {}
    }
}
