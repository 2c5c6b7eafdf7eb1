package dev.millpond.jdbc;

import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolJmx;
import java.lang.System.Logger.Level;

/** Puts a data source's pools into JMX, for {@code registerMbeans}. */
final class Management {
    private Management() {}

    static void watch(MillpondDataSource source) {
        source.forEachPool(pool -> {
            try {
                if (source.isRegisterMbeans()) {
                    register(source, pool);
                }
            } catch (IllegalStateException e) {
                // A clash of names is no reason to refuse connections.
                System.getLogger("dev.millpond.jdbc").log(Level.WARNING, e.getMessage());
            }
        });
    }

    private static void register(MillpondDataSource source, Pool<?> pool) {
        if (!pool.name().equals(source.getPoolName())) {
            PoolJmx.register(pool);
            return;
        }
        // Through the setters, or the next change to the data source would bring the old sizes back.
        PoolJmx.register(pool, (minimumIdle, maximumSize) -> {
            source.setMaximumPoolSize(maximumSize);
            source.setMinimumIdle(minimumIdle);
        });
    }
}
