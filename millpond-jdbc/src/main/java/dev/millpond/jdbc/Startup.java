package dev.millpond.jdbc;

import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.route.Limits;
import dev.millpond.jdbc.internal.route.Router;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Options;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Action;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolBuilder;
import java.sql.Connection;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Turns settings into a pool of sessions. */
final class Startup {
    private Startup() {}

    /** Checks what no single setter can. */
    static void validate(MillpondConfig config) {
        if (text(config.getJdbcUrl()) == null
                && config.getDataSource() == null
                && text(config.getDataSourceClassName()) == null
                && text(config.getDataSourceJNDI()) == null) {
            throw new IllegalArgumentException(
                    "Set one of jdbcUrl, dataSource, dataSourceClassName and dataSourceJNDI.");
        }
        if (config.getMinimumIdle() > config.getMaximumPoolSize()) {
            throw new IllegalArgumentException("minimumIdle is " + config.getMinimumIdle()
                    + ", but must be from 0 to maximumPoolSize (" + config.getMaximumPoolSize() + ").");
        }
        if (config.isReclaimLeaks() && config.getLeakDetectionThreshold() == 0) {
            throw new IllegalArgumentException("leakDetectionThreshold is 0, but must be positive for reclaimLeaks.");
        }
        isolation(text(config.getTransactionIsolation()));
    }

    /** A pool with the settings' times, which opens nothing until it is resized or borrowed from. */
    static Database database(
            MillpondConfig config,
            String name,
            Login login,
            Action<Session> afterOpen,
            UnaryOperator<PoolBuilder<Session>> meters,
            @Nullable Database primary) {
        Options options = options(config, name, config.isAutoCommit(), config.isReadOnly(), config.getSessionReset());
        return new Database(
                login,
                options,
                config.getInitializationFailTimeout(),
                pool -> meters.apply(limit(pool, config, login)),
                afterOpen,
                primary);
    }

    /**
     * The router for a pool of sessions.
     *
     * @param admit may refuse a lane's new connection
     * @param announce hears of the lanes' pool when that is first needed
     */
    static Router router(MillpondConfig config, Database main, Action<Session> admit, Consumer<Pool<?>> announce) {
        var limits = new Limits(config.getReadConnections(), config.getMaximumWaiters(), () -> borrowNanos(config));
        return new Router(main, limits, afterOpen -> {
            Database lanes = lanes(config, main, session -> {
                admit.run(session);
                afterOpen.run(session);
            });
            announce.accept(lanes.pool);
            return lanes;
        });
    }

    private static Database lanes(MillpondConfig config, Database main, Action<Session> afterOpen) {
        // Never resetting would let one read switch off read-only mode for the next.
        boolean always = config.getSessionReset() == SessionReset.ALWAYS;
        String name = main.options.poolName() + "-reads";
        Login login = main.login.forLanes();
        return new Database(
                login,
                options(config, name, true, false, always ? SessionReset.ALWAYS : SessionReset.DETECTED),
                config.getInitializationFailTimeout(),
                pool -> limit(pool, config, login)
                        .maximumSize(config.getReadConnections())
                        .minimumIdle(0)
                        .leakWarning(Duration.ZERO)
                        .reclaimLeaks(false),
                afterOpen,
                main);
    }

    private static Options options(
            MillpondConfig config, String name, boolean autoCommit, boolean readOnly, SessionReset reset) {
        return new Options(
                name,
                autoCommit,
                readOnly,
                isolation(text(config.getTransactionIsolation())),
                text(config.getCatalog()),
                text(config.getSchema()),
                text(config.getConnectionInitSql()),
                text(config.getConnectionTestQuery()),
                Duration.ofMillis(config.getValidationTimeout()),
                reset,
                config.getHarmlessRoutines());
    }

    private static PoolBuilder<Session> limit(PoolBuilder<Session> pool, MillpondConfig config, Login login) {
        // Closing a connection to a private database would destroy the data.
        boolean expires = !login.isPrivate();
        return pool.maximumSize(config.getMaximumPoolSize())
                .maximumWaiters(config.getMaximumWaiters())
                .borrowTimeout(borrowTimeout(config))
                .openTimeout(loginTimeout(config))
                .idleTimeout(Duration.ofMillis(expires ? config.getIdleTimeout() : 0))
                .maximumLifetime(Duration.ofMillis(expires ? config.getMaxLifetime() : 0))
                .keepAlive(Duration.ofMillis(config.getKeepaliveTime()))
                .leakWarning(Duration.ofMillis(config.getLeakDetectionThreshold()))
                .reclaimLeaks(config.isReclaimLeaks());
    }

    static Duration borrowTimeout(MillpondConfig config) {
        long millis = config.getConnectionTimeout();
        return millis == 0 ? ChronoUnit.FOREVER.getDuration() : Duration.ofMillis(millis);
    }

    static long borrowNanos(MillpondConfig config) {
        return Math.min(Long.MAX_VALUE / 2, TimeUnit.NANOSECONDS.convert(borrowTimeout(config)));
    }

    /** A hung login is given up while its caller still has time for another. */
    static Duration loginTimeout(MillpondConfig config) {
        if (config.getJdbcUrl() instanceof String url && url.startsWith("jdbc:tc:")) {
            // Testcontainers fetches an image and starts the server inside the login.
            return Duration.ofMinutes(10);
        }
        long millis = config.getConnectionTimeout() == 0 ? 30_000 : config.getConnectionTimeout() / 3;
        return Duration.ofMillis(Math.clamp(millis, 2_000, 30_000));
    }

    private static @Nullable Integer isolation(@Nullable String name) {
        if (name == null) {
            return null;
        }
        return switch (name.toUpperCase(Locale.ROOT).replaceFirst("^TRANSACTION_", "")) {
            case "NONE" -> Connection.TRANSACTION_NONE;
            case "READ_UNCOMMITTED" -> Connection.TRANSACTION_READ_UNCOMMITTED;
            case "READ_COMMITTED" -> Connection.TRANSACTION_READ_COMMITTED;
            case "REPEATABLE_READ" -> Connection.TRANSACTION_REPEATABLE_READ;
            case "SERIALIZABLE" -> Connection.TRANSACTION_SERIALIZABLE;
            case "SQL_SERVER_SNAPSHOT_ISOLATION_LEVEL" -> 4096;
            default -> {
                if (!name.matches("\\d{1,9}")) {
                    throw new IllegalArgumentException("transactionIsolation is " + name + ", but must be"
                            + " TRANSACTION_READ_UNCOMMITTED, TRANSACTION_READ_COMMITTED, TRANSACTION_REPEATABLE_READ,"
                            + " TRANSACTION_SERIALIZABLE or a driver's own number.");
                }
                yield Integer.valueOf(name);
            }
        };
    }

    /** A blank setting is an absent one, as configuration files often leave them. */
    static @Nullable String text(@Nullable String setting) {
        return setting == null || setting.isBlank() ? null : setting.strip();
    }
}
