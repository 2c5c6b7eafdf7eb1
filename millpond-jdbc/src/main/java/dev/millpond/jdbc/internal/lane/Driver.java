package dev.millpond.jdbc.internal.lane;

import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.result.ResultSetImpl;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.PGStatement;

/** What lanes do differently for each driver. Only the constant in use loads its driver's classes. */
enum Driver {
    // Without the driver's own cache, a statement that a lane closes is dropped from the server too.
    POSTGRESQL(Map.of("preparedStatementCacheQueries", "0", "readOnlyMode", "transaction")) {
        @Override
        boolean makeReadOnly(Session session) throws SQLException {
            boolean direct;
            try (Statement statement = session.raw.createStatement();
                    ResultSet pid = statement.executeQuery("SELECT pg_catalog.pg_backend_pid()")) {
                direct = pid.next()
                        && pid.getInt(1)
                                == session.raw.unwrap(PGConnection.class).getBackendPID();
            }
            // A proxy such as PgBouncer would pass a session setting on to its other clients.
            if (direct) {
                session.dialect.execute("SET default_transaction_read_only = on");
            } else {
                session.raw.setReadOnly(true);
            }
            return direct;
        }

        @Override
        PreparedStatement prepare(Connection connection, Batch batch) throws SQLException {
            PreparedStatement statement = connection.prepareStatement(batch.sql());
            if (!batch.recurs()) {
                statement.unwrap(PGStatement.class).setPrepareThreshold(0);
            }
            return statement;
        }
    },

    MARIADB(Map.of("allowMultiQueries", "true")) {
        @Override
        PreparedStatement prepare(Connection connection, Batch batch) throws SQLException {
            // The server cannot prepare several statements; this prefix overrides useServerPrepStmts.
            return connection.prepareStatement(batch.size() == 1 ? batch.sql() : "/*client prepare*/" + batch.sql());
        }
    },

    MYSQL(Map.of("allowMultiQueries", "true")) {
        @Override
        PreparedStatement prepare(Connection connection, Batch batch) throws SQLException {
            return batch.size() == 1
                    ? connection.prepareStatement(batch.sql())
                    : connection.unwrap(JdbcConnection.class).clientPrepareStatement(batch.sql());
        }

        // This driver's results take the connection's lock for every row and close with the connection, so a mapper
        // would wait for whatever the lane runs next. The same rows under a lock of their own do neither.
        @Override
        ResultSet detach(Connection connection, ResultSet results) throws SQLException {
            JdbcConnection real = connection.unwrap(JdbcConnection.class);
            var lock = new ReentrantLock();
            var view = (JdbcConnection) Proxy.newProxyInstance(
                    JdbcConnection.class.getClassLoader(),
                    new Class<?>[] {JdbcConnection.class},
                    (unused, method, arguments) -> {
                        try {
                            return switch (method.getName()) {
                                // Version 8 synchronises on a mutex instead.
                                case "getConnectionLock", "getConnectionMutex" -> lock;
                                default -> method.invoke(real, arguments);
                            };
                        } catch (InvocationTargetException e) {
                            throw e.getTargetException();
                        }
                    });
            return new ResultSetImpl(results.unwrap(ResultSetImpl.class).getRows(), view, null);
        }

        @Override
        int afterDetaching() {
            return Statement.CLOSE_CURRENT_RESULT;
        }
    };

    @SuppressWarnings("ImmutableEnumChecker") // Map.of is immutable.
    private final Map<String, String> properties;

    Driver(Map<String, String> properties) {
        this.properties = properties;
    }

    /** The connection properties that a lane's session needs. No other session may have them. */
    Map<String, String> properties() {
        return properties;
    }

    /** The driver with this class name, or null. */
    static @Nullable Driver named(String className) {
        return switch (className) {
            case "org.postgresql.Driver" -> POSTGRESQL;
            case "org.mariadb.jdbc.Driver" -> MARIADB;
            case "com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver" -> MYSQL;
            default -> null;
        };
    }

    /** The driver of a session on PostgreSQL, MariaDB or MySQL, even if it is wrapped. */
    static Driver of(Session session) {
        if (session.dialect.syntax() == Syntax.POSTGRESQL) {
            return POSTGRESQL;
        }
        return session.dialect.statementsKeepCatalog() ? MYSQL : MARIADB;
    }

    Syntax syntax() {
        return this == POSTGRESQL ? Syntax.POSTGRESQL : Syntax.MYSQL;
    }

    /** Has the server refuse writes. Returns false if it will do so only inside transactions. */
    boolean makeReadOnly(Session session) throws SQLException {
        session.dialect.execute("SET SESSION TRANSACTION READ ONLY");
        return true;
    }

    abstract PreparedStatement prepare(Connection connection, Batch batch) throws SQLException;

    /** Makes a result readable by another thread while the connection does other work. */
    ResultSet detach(Connection connection, ResultSet results) throws SQLException {
        return results;
    }

    /** What {@link Statement#getMoreResults(int)} is to do with a result that has been detached. */
    int afterDetaching() {
        return Statement.KEEP_CURRENT_RESULT;
    }
}
