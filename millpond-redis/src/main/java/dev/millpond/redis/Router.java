package dev.millpond.redis;

import dev.millpond.pool.Pool;
import dev.millpond.pool.internal.Background;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.commons.pool2.impl.GenericObjectPoolConfig;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.executors.CommandExecutor;
import redis.clients.jedis.providers.ConnectionProvider;
import redis.clients.jedis.util.SafeEncoder;

/** Decides which {@link Node} gets a command or lends a connection. Jedis reaches us through its two interfaces. */
abstract sealed class Router implements CommandExecutor, ConnectionProvider permits SingleRouter, ClusterRouter {
    final Settings settings;
    final Background background;

    /** Guarded by this. */
    private final List<Consumer<? super Pool<?>>> poolWatchers = new ArrayList<>();

    Router(Settings settings) {
        this.settings = settings;
        this.background = new Background(settings.name());
    }

    /** The nodes that take writes. */
    abstract Collection<Node> primaries();

    /** Every node that has pools now. */
    abstract Collection<Node> nodes();

    /** Lends a connection to the server that holds a key, or to any primary. */
    abstract LeasedConnection borrow(byte @Nullable [] key, RedisProtocol protocol);

    @Override
    public abstract void close();

    @Override
    public final Connection getConnection() {
        return borrow(null, settings.protocol());
    }

    @Override
    public final Connection getConnection(CommandArguments command) {
        return borrow(firstKey(command), settings.protocol());
    }

    /** For Jedis's scan and search iterators. They never close what they get here, so it must hold nothing. */
    @Override
    public final Map<?, ?> getConnectionMap() {
        Map<String, Connection> connections = new LinkedHashMap<>();
        primaries().forEach(node -> connections.put(node.shared.name(), new IteratorConnection(node)));
        return connections;
    }

    @Override
    public final Map<?, ?> getPrimaryNodesConnectionMap() {
        return getConnectionMap();
    }

    /** The timers stay for as long as any node has borrowers. */
    final void closeNodes() {
        var open = new AtomicInteger(1);
        Runnable oneClosed = () -> {
            if (open.decrementAndGet() == 0) {
                background.close();
            }
        };
        for (Node node : nodes()) {
            open.incrementAndGet();
            node.close(oneClosed);
        }
        oneClosed.run();
    }

    final List<Pool<?>> pools() {
        return nodes().stream().flatMap(node -> node.pools().stream()).toList();
    }

    final synchronized void watchPools(Consumer<? super Pool<?>> watcher) {
        pools().forEach(watcher);
        poolWatchers.add(watcher);
    }

    /** Call under the lock that also adds the node to {@link #nodes}, so that watchers see each pool once. */
    final synchronized void announce(Node node) {
        poolWatchers.forEach(watcher -> node.pools().forEach(watcher));
    }

    /** Settings for the pools that Jedis's cluster discovery insists on making: no idle connections, threads or MBeans. */
    static GenericObjectPoolConfig<Connection> unusedPool() {
        var config = new GenericObjectPoolConfig<Connection>();
        config.setJmxEnabled(false);
        config.setMaxIdle(0);
        return config;
    }

    private static byte @Nullable [] firstKey(CommandArguments command) {
        if (command.isKeyless()) {
            return null;
        }
        Object key = command.getKeys().getFirst();
        return key instanceof byte[] bytes ? bytes : SafeEncoder.encode((String) key);
    }

    private static final class IteratorConnection extends Connection {
        private final Node node;

        IteratorConnection(Node node) {
            super(() -> {
                throw new UnsupportedOperationException("This connection only serves iterators. Use borrow().");
            });
            this.node = node;
        }

        @Override
        public @Nullable Object executeCommand(CommandArguments command) {
            return node.execute(new CommandObject<>(command, BuilderFactory.RAW_OBJECT), false);
        }
    }
}
