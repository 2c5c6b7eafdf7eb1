package dev.millpond.redis;

import dev.millpond.pool.Pool;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisProtocol;

/** Sends everything to one node: a fixed server, or the primary that Sentinel names. */
final class SingleRouter extends Router {
    final Node node;
    private @Nullable Sentinels sentinels;
    private volatile boolean closed;

    private SingleRouter(Settings settings, Function<SingleRouter, Supplier<Address>> locate) {
        super(settings);
        try {
            this.node = new Node(settings.name(), locate.apply(this), settings, background, failure -> {});
        } catch (RuntimeException | Error e) {
            stopWatching();
            background.close();
            throw e;
        }
        if (sentinels != null) {
            // The pools would otherwise sit out their pause after the old primary's last refusal.
            sentinels.onSwitch(() -> node.pools().forEach(Pool::evictAll));
        }
    }

    static Router standalone(Address address, Settings settings) {
        return new SingleRouter(settings, router -> () -> address);
    }

    static Router sentinel(String group, Set<HostAndPort> hosts, JedisClientConfig sentinelConfig, Settings settings) {
        return new SingleRouter(settings, router -> {
            var watched = new Sentinels(group, hosts, sentinelConfig, settings.heartbeat(), router.background);
            router.sentinels = watched;
            return watched::primary;
        });
    }

    private void stopWatching() {
        if (sentinels != null) {
            sentinels.close();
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
        stopWatching();
        closeNodes();
    }
}
