package dev.millpond.redis;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.providers.SentineledConnectionProvider;
import redis.clients.jedis.util.Delay;

/** Sends everything to one node: a fixed server, or the primary that Sentinel names. */
final class SingleRouter extends Router {
    private final Node node;
    private final Runnable stopWatching;
    private volatile boolean closed;

    private SingleRouter(Settings settings, Supplier<Address> address, Runnable stopWatching) {
        super(settings);
        this.node = new Node(settings.name(), address, settings, _ -> {});
        this.stopWatching = stopWatching;
    }

    static Router standalone(Address address, Settings settings) {
        return new SingleRouter(settings, () -> address, () -> {});
    }

    /** Jedis's provider follows the failovers. Its own pool is never borrowed from, so it stays empty. */
    static Router sentinel(
            String group, Set<HostAndPort> sentinels, JedisClientConfig sentinelConfig, Settings settings) {
        var provider = new SentineledConnectionProvider(
                group,
                settings.config(),
                unusedPool(),
                sentinels,
                sentinelConfig,
                Delay.constant(Duration.ofSeconds(1)));
        try {
            return new SingleRouter(settings, () -> new Address.Tcp(provider.getCurrentMaster()), provider::close);
        } catch (RuntimeException e) {
            provider.close();
            throw e;
        }
    }

    @Override
    public <T> T executeCommand(CommandObject<T> command) {
        return node.execute(command, false);
    }

    @Override
    LeasedConnection borrow(byte @Nullable [] key, RedisProtocol protocol) {
        return node.borrow(protocol, () -> closed ? null : node);
    }

    @Override
    Collection<Node> primaries() {
        return List.of(node);
    }

    @Override
    Collection<Node> nodes() {
        return primaries();
    }

    @Override
    public void close() {
        closed = true;
        stopWatching.run();
        node.close();
    }
}
