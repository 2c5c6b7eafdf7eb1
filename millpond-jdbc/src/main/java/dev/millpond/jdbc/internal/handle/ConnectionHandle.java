package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The {@code Connection} that a caller holds: it makes statements, and answers for itself. */
final class ConnectionHandle extends StatefulConnection {
    ConnectionHandle(Handles handles) {
        super(handles);
    }

    // Statements.

    @Override
    public Statement createStatement() throws SQLException {
        return plain(Connection::createStatement);
    }

    @Override
    public Statement createStatement(int type, int concurrency) throws SQLException {
        return plain(raw -> raw.createStatement(type, concurrency));
    }

    @Override
    public Statement createStatement(int type, int concurrency, int holdability) throws SQLException {
        return plain(raw -> raw.createStatement(type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql) throws SQLException {
        return prepared(sql, false, Connection::prepareStatement);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency) throws SQLException {
        return prepared(sql, false, (raw, text) -> raw.prepareStatement(text, type, concurrency));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency, int holdability)
            throws SQLException {
        return prepared(sql, false, (raw, text) -> raw.prepareStatement(text, type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int keys) throws SQLException {
        return prepared(sql, keys == Statement.RETURN_GENERATED_KEYS, (raw, text) -> raw.prepareStatement(text, keys));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int[] columns) throws SQLException {
        int[] kept = Values.copy(columns);
        return prepared(sql, true, (raw, text) -> raw.prepareStatement(text, kept));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, String[] columns) throws SQLException {
        String[] kept = Values.copy(columns);
        return prepared(sql, true, (raw, text) -> raw.prepareStatement(text, kept));
    }

    @Override
    public CallableStatement prepareCall(String sql) throws SQLException {
        return callable(sql, Connection::prepareCall);
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency) throws SQLException {
        return callable(sql, (raw, text) -> raw.prepareCall(text, type, concurrency));
    }

    @Override
    public CallableStatement prepareCall(String sql, int type, int concurrency, int holdability) throws SQLException {
        return callable(sql, (raw, text) -> raw.prepareCall(text, type, concurrency, holdability));
    }

    private Statement plain(Query<Connection, Statement> create) throws SQLException {
        var statement = new StatementHandle<Statement>(this, null, (raw, unused) -> create.run(raw));
        statement.open();
        return statement;
    }

    private PreparedStatement prepared(String sql, boolean keys, StatementLink.Recipe<PreparedStatement> recipe)
            throws SQLException {
        var statement = new PreparedHandle<>(this, sql, recipe);
        statement.returnsKeys = keys;
        statement.open();
        return statement;
    }

    private CallableStatement callable(String sql, StatementLink.Recipe<CallableStatement> recipe) throws SQLException {
        var statement = new CallableHandle(this, sql, recipe);
        statement.open();
        return statement;
    }

    // The rest.

    @Override
    public DatabaseMetaData getMetaData() throws SQLException {
        checkOpen();
        return new MetaDataHandle(this);
    }

    @Override
    public @Nullable SQLWarning getWarnings() throws SQLException {
        checkOpen();
        try {
            return session == null ? keptWarnings() : session.raw.getWarnings();
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    @Override
    public void clearWarnings() throws SQLException {
        checkOpen();
        if (session != null) {
            session.raw.clearWarnings();
        }
        if (keptWarnings() != null) {
            history().warnings = null;
        }
    }

    /** Really asks the server, and reconnects if that goes unnoticed. */
    @Override
    public boolean isValid(int seconds) throws SQLException {
        if (seconds < 0) {
            throw new SQLException("The timeout is " + seconds + ", but must be zero or more.", "22023");
        }
        try {
            Session held = ready();
            if (held.raw.isValid(seconds)) {
                return true;
            }
            drop(held, null);
            return false;
        } catch (SQLException e) {
            return false;
        } finally {
            done();
        }
    }

    @Override
    public boolean isClosed() {
        return closed || isRevoked();
    }

    @Override
    public void abort(@Nullable Executor executor) throws SQLException {
        if (executor == null) {
            throw new SQLException("abort needs an executor.", "22023");
        }
        if (!closed) {
            abandon(session);
        }
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        checkOpen();
        if (type.isInterface() && type.isInstance(this)) {
            return type.cast(this);
        }
        try {
            Session held = ready();
            return unwrapped(held, held.raw, type);
        } finally {
            done();
        }
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        try {
            Connection raw = session().raw;
            return type.isInstance(raw) || raw.isWrapperFor(type);
        } finally {
            done();
        }
    }

    // These would tell the driver that its session may be reset. The pool decides that.

    @Override
    public void beginRequest() {}

    @Override
    public void endRequest() {}

    @Override
    public String toString() {
        return "Connection of pool " + handles.database.pool.name() + (isClosed() ? " (closed)" : "");
    }
}
