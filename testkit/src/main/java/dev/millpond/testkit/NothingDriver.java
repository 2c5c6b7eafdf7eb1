package dev.millpond.testkit;

import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Logger;
import org.jspecify.annotations.Nullable;

/**
 * A JDBC driver that does nothing, for timing pools and for scripting failures. Its objects are plain classes with no
 * proxies or locks. Connections remember their settings, every query gives one row, and all else is zero or null.
 *
 * {@snippet :
 * try (var database = NothingDriver.script(call -> {
 *     if (call.equals("Connection.commit")) throw new SQLException("gone", "08006");
 * })) {
 *     DriverManager.getConnection(database.url());
 * }
 * }
 */
public final class NothingDriver implements Driver {
    /** The URL of a database with no script. */
    public static final String URL = "jdbc:nothing:";

    private static final Map<String, Scripted> scripted = new ConcurrentHashMap<>();
    private static final AtomicInteger scriptIds = new AtomicInteger();

    static {
        Unchecked.perform(() -> DriverManager.registerDriver(new NothingDriver()));
    }

    /** Runs before each call to a scripted database. It may record, block or throw. */
    @FunctionalInterface
    public interface Script {
        /**
         * Hears of a call.
         *
         * @param call {@code Driver.connect}, or a method's name after {@code Connection.}, {@code Statement.} (of all
         *     three kinds), {@code ResultSet.} or {@code DatabaseMetaData.}
         */
        void before(String call) throws SQLException, InterruptedException;
    }

    /** A database with a script and a URL of its own. Once closed, it refuses new connections. */
    public static final class Scripted implements AutoCloseable {
        final AtomicInteger closed = new AtomicInteger();

        private final AtomicInteger opened = new AtomicInteger();
        private final String url = URL + "script-" + scriptIds.incrementAndGet();
        private final Script script;

        private Scripted(Script script) {
            this.script = script;
        }

        public String url() {
            return url;
        }

        /** How many connections there have been. */
        public int openedConnections() {
            return opened.get();
        }

        /** How many connections are neither closed nor aborted. */
        public int openConnections() {
            return opened.get() - closed.get();
        }

        @Override
        public void close() {
            scripted.remove(url);
        }

        void before(String call) throws SQLException {
            try {
                script.before(call);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new SQLException("Interrupted in " + call, "08006", e);
            }
        }
    }

    public static Scripted script(Script script) {
        var database = new Scripted(script);
        scripted.put(database.url, database);
        return database;
    }

    @Override
    public @Nullable Connection connect(String url, Properties properties) throws SQLException {
        if (!acceptsURL(url)) {
            return null;
        }
        if (!url.startsWith(URL + "script-")) {
            return Nothing.connection(null);
        }
        Scripted database = scripted.get(url);
        if (database == null) {
            throw new SQLException("No script at " + url + ". Was it closed?", "08001");
        }
        database.before("Driver.connect");
        database.opened.incrementAndGet();
        return Nothing.connection(database);
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.startsWith(URL);
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 1;
    }

    @Override
    public int getMinorVersion() {
        return 0;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw new SQLFeatureNotSupportedException("This driver does not log");
    }
}
