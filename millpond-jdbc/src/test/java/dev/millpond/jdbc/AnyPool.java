package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.catchThrowable;

import com.zaxxer.hikari.HikariDataSource;
import java.io.Closeable;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import javax.sql.DataSource;

/** What an {@link Outage} needs of a pool, with default settings apart from its size. */
record AnyPool(
        DataSource source, LongConsumer timeout, Consumer<String> password, IntSupplier idle, IntSupplier waiters) {
    enum Kind {
        MILLPOND {
            @Override
            AnyPool create(Sandbox box, String url, int size) throws SQLException {
                MillpondDataSource pool = box.pool(size);
                pool.setJdbcUrl(url);
                return new AnyPool(
                        pool,
                        pool::setConnectionTimeout,
                        pool::setPassword,
                        () -> pool.stats().idle(),
                        () -> pool.stats().waiting());
            }
        },
        HIKARICP {
            @Override
            AnyPool create(Sandbox box, String url, int size) {
                var pool = box.own(new HikariDataSource());
                pool.setJdbcUrl(url);
                pool.setUsername(box.name);
                pool.setPassword(box.password);
                pool.setMaximumPoolSize(size);
                return new AnyPool(
                        pool,
                        pool::setConnectionTimeout,
                        pool::setPassword,
                        () -> pool.getHikariPoolMXBean().getIdleConnections(),
                        () -> pool.getHikariPoolMXBean().getThreadsAwaitingConnection());
            }
        };

        abstract AnyPool create(Sandbox box, String url, int size) throws SQLException;

        AnyPool start(Sandbox box, int size) throws SQLException {
            return start(box, box.server.port(), size);
        }

        /** A pool with all its connections open. */
        AnyPool start(Sandbox box, int port, int size) throws SQLException {
            return create(box, box.url(port), size).filled(size);
        }
    }

    AnyPool filled(int size) {
        Sandbox.eventually(() -> catchThrowable(() -> query("SELECT 1")) == null && idle.getAsInt() == size);
        return this;
    }

    Connection borrow() throws SQLException {
        return source.getConnection();
    }

    String query(String sql) throws SQLException {
        return Sandbox.query(source, sql);
    }

    void execute(String sql) throws SQLException {
        Sandbox.execute(source, sql);
    }

    int waiting() {
        return waiters.getAsInt();
    }

    /** Call before the pool starts. */
    AnyPool withTimeout(Duration limit) {
        timeout.accept(limit.toMillis());
        return this;
    }

    void setPassword(String rotated) {
        password.accept(rotated);
    }

    void close() throws IOException {
        ((Closeable) source).close();
    }
}
