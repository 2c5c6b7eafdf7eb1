package dev.millpond.redis;

import dev.millpond.pool.PoolStats;
import java.time.Duration;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.DestroyMode;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Connection;
import redis.clients.jedis.providers.ConnectionProvider;
import redis.clients.jedis.providers.PooledConnectionProvider;
import redis.clients.jedis.util.Pool;

/** What {@code getPool()} returns on an attached client. It holds nothing: it lends and counts the exclusive pool's. */
final class PoolView extends Pool<Connection> {
    private final SingleRouter router;

    private PoolView(SingleRouter router) {
        super(new NoFactory(), Router.unusedPool());
        this.router = router;
        // Their getters are final.
        setMaxTotal(stats().maximumSize());
        setMaxIdle(stats().maximumSize());
        setMinIdle(stats().minimumIdle());
        setMaxWait(router.settings.borrowTimeout());
    }

    /** Jedis casts its provider to this class, which takes a ready pool only in private. Failing that, the router. */
    static ConnectionProvider provider(SingleRouter router) {
        try {
            var constructor = PooledConnectionProvider.class.getDeclaredConstructor(Pool.class);
            return constructor.trySetAccessible() ? constructor.newInstance(new PoolView(router)) : router;
        } catch (ReflectiveOperationException e) {
            return router;
        }
    }

    private PoolStats stats() {
        return router.node.exclusive.pool.stats();
    }

    /** Every way to borrow ends here. */
    @Override
    public Connection borrowObject(Duration ignored) {
        return router.getConnection();
    }

    @Override
    public void returnObject(Connection connection) {
        connection.close();
    }

    /** Jedis's version bypasses {@link #returnObject}. */
    @Override
    public void returnResource(@Nullable Connection connection) {
        if (connection != null) {
            connection.close();
        }
    }

    @Override
    public void invalidateObject(Connection connection, DestroyMode mode) {
        connection.setBroken();
        connection.close();
    }

    /** Jedis's users warm a pool with this and the next. Here {@code minimumIdle} does. */
    @Override
    public void addObject() {}

    @Override
    public void preparePool() {}

    @Override
    public int getNumActive() {
        return stats().active();
    }

    @Override
    public int getNumIdle() {
        return stats().idle();
    }

    @Override
    public int getNumWaiters() {
        return stats().waiting();
    }

    private static final class NoFactory extends BasePooledObjectFactory<Connection> {
        @Override
        public Connection create() {
            throw new UnsupportedOperationException("Millpond opens this pool's connections");
        }

        @Override
        public PooledObject<Connection> wrap(Connection connection) {
            return new DefaultPooledObject<>(connection);
        }
    }
}
