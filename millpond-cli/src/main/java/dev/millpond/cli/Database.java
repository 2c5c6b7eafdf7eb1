package dev.millpond.cli;

import dev.millpond.jdbc.MillpondDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** What the commands need to know about each database whose driver is in the jar. */
enum Database {
    POSTGRESQL("SELECT pg_backend_pid()") {
        @Override
        Optional<Capacity> capacity(Connection connection) throws SQLException {
            return tightest(connection, """
                    SELECT 'max_connections less those reserved',
                           (SELECT sum(CASE name WHEN 'max_connections' THEN 1 ELSE -1 END * setting::int) FROM pg_settings
                            WHERE name IN ('max_connections', 'superuser_reserved_connections', 'reserved_connections')),
                           (SELECT sum(numbackends) FROM pg_stat_database)
                    UNION ALL
                    SELECT 'the user''s CONNECTION LIMIT', rolconnlimit,
                           (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname)
                    FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0
                    UNION ALL
                    SELECT 'the database''s CONNECTION LIMIT', datconnlimit, pg_stat_get_db_numbackends(oid)
                    FROM pg_database WHERE datname = current_database() AND datconnlimit >= 0""");
        }

        // The server cannot describe every query without the values, so see how many the driver takes. A pipelining
        // pool would keep them from it.
        @Override
        int placeholders(Connection guarded, Connection raw, String query) throws SQLException {
            try (PreparedStatement statement = raw.prepareStatement(query)) {
                for (int count = 0; ; count++) {
                    try {
                        statement.setInt(count + 1, 0);
                    } catch (SQLException e) {
                        if ("22023".equals(e.getSQLState())) { // The index is out of range.
                            return count;
                        }
                        throw e;
                    }
                }
            }
        }

        // A login option and not a SET, which behind PgBouncer would stay on connections that others use.
        @Override
        void forbidWrites(MillpondDataSource pool, String query) throws SQLException {
            pool.setReadOnly(true);
            pool.addDataSourceProperty("options", "-c default_transaction_read_only=on");
            try (Connection connection = pool.getConnection()) {
                if (number(connection, "SELECT current_setting('transaction_read_only')::boolean::int") != 1) {
                    throw new Failure("The session is not read-only: the URL's own 'options', or a proxy, dropped ours."
                            + " Add default_transaction_read_only=on to them, or pass --allow-writes.");
                }
            }
        }
    },

    MYSQL("SELECT CONNECTION_ID()") {
        @Override
        Optional<Capacity> capacity(Connection connection) throws SQLException {
            long connected = number(connection, "SHOW GLOBAL STATUS LIKE 'Threads_connected'");
            return tightest(connection, """
                    SELECT 'max_connections', @@max_connections, %d
                    UNION ALL
                    SELECT 'max_user_connections', @@max_user_connections,
                           (SELECT COUNT(*) FROM information_schema.processlist
                            WHERE user = SUBSTRING_INDEX(CURRENT_USER(), '@', 1))
                    FROM DUAL WHERE @@max_user_connections > 0""".formatted(connected));
        }

        @Override
        void forbidWrites(MillpondDataSource pool, String query) {
            pool.setReadOnly(true);
            pool.setConnectionInitSql("SET SESSION TRANSACTION READ ONLY");
        }
    },

    H2("SELECT SESSION_ID()") {
        // H2 has no read-only sessions. It refuses to run a write as a query, and the pool's rollback undoes one that
        // hides inside a query; but a second statement could commit.
        @Override
        void forbidWrites(MillpondDataSource pool, String query) {
            if (query.matches("(?s).*;\\s*[^\\s;].*")) {
                throw new Failure("On H2, a query with a ';' inside it needs --allow-writes.");
            }
            pool.setAutoCommit(false);
        }
    },

    SQLITE(null) {
        @Override
        void forbidWrites(MillpondDataSource pool, String query) {
            pool.setConnectionInitSql("PRAGMA query_only = ON");
        }
    };

    private final @Nullable String sessionIdQuery;

    Database(@Nullable String sessionIdQuery) {
        this.sessionIdQuery = sessionIdQuery;
    }

    static Database named(String product) {
        return switch (product) {
            case "PostgreSQL" -> POSTGRESQL;
            case "MariaDB", "MySQL" -> MYSQL;
            case "H2" -> H2;
            case "SQLite" -> SQLITE;
            default ->
                throw new Failure(product + " is not supported: only PostgreSQL, MariaDB, MySQL, H2 and SQLite are.");
        };
    }

    /** Whether queries usually run inside this JVM, and so never wait for I/O. */
    boolean embedded() {
        return this == H2 || this == SQLITE;
    }

    OptionalLong sessionId(Connection connection) throws SQLException {
        return sessionIdQuery == null ? OptionalLong.empty() : OptionalLong.of(number(connection, sessionIdQuery));
    }

    /** The limit on connections that leaves the least room. */
    Optional<Capacity> capacity(Connection connection) throws SQLException {
        return Optional.empty();
    }

    /** Counts on the connection that {@link #forbidWrites} guards, unless that is known to be needless. */
    int placeholders(Connection guarded, Connection raw, String query) throws SQLException {
        try (PreparedStatement statement = guarded.prepareStatement(query)) {
            return statement.getParameterMetaData().getParameterCount();
        }
    }

    /** Sets up a pool that has not started so that the query cannot change data. */
    abstract void forbidWrites(MillpondDataSource pool, String query) throws SQLException;

    /** Whether the query failed because of {@link #forbidWrites}, and not for a fault of its own. */
    boolean refusedAsWrite(SQLException failure) {
        return switch (this) {
            // MySQL's driver refuses some writes itself, with no state that sets them apart.
            case POSTGRESQL, MYSQL ->
                "25006".equals(failure.getSQLState())
                        || String.valueOf(failure.getMessage()).startsWith("Connection is read-only");
            case H2 -> failure.getErrorCode() == 90_002; // METHOD_ONLY_ALLOWED_FOR_QUERY
            case SQLITE -> failure.getErrorCode() == 8; // SQLITE_READONLY
        };
    }

    /** The last column of the first row. */
    private static long number(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(sql)) {
            row.next();
            return row.getLong(row.getMetaData().getColumnCount());
        }
    }

    private static Optional<Capacity> tightest(Connection connection, String sql) throws SQLException {
        List<Capacity> limits = new ArrayList<>();
        try (Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery(sql)) {
            while (rows.next()) {
                limits.add(new Capacity(rows.getString(1), rows.getInt(2), rows.getInt(3)));
            }
        }
        return limits.stream().min(Comparator.comparingInt(Capacity::room));
    }
}
