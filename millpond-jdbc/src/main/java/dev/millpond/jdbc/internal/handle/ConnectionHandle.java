package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.time.Duration;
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
        return plain(Results.PLAIN, Connection::createStatement);
    }

    @Override
    public Statement createStatement(int type, int concurrency) throws SQLException {
        return plain(Results.of(type, concurrency), raw -> raw.createStatement(type, concurrency));
    }

    @Override
    public Statement createStatement(int type, int concurrency, int holdability) throws SQLException {
        return plain(
                Results.of(type, concurrency, holdability), raw -> raw.createStatement(type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql) throws SQLException {
        return prepared(sql, false, Results.PLAIN, Connection::prepareStatement);
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency) throws SQLException {
        return prepared(
                sql,
                false,
                Results.of(type, concurrency),
                (raw, text) -> raw.prepareStatement(text, type, concurrency));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int type, int concurrency, int holdability)
            throws SQLException {
        return prepared(
                sql,
                false,
                Results.of(type, concurrency, holdability),
                (raw, text) -> raw.prepareStatement(text, type, concurrency, holdability));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int keys) throws SQLException {
        return prepared(
                sql,
                keys == Statement.RETURN_GENERATED_KEYS,
                keys == Statement.NO_GENERATED_KEYS ? Results.PLAIN : Results.SPECIAL,
                (raw, text) -> raw.prepareStatement(text, keys));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, int[] columns) throws SQLException {
        int[] kept = Values.copy(columns);
        return prepared(sql, true, Results.SPECIAL, (raw, text) -> raw.prepareStatement(text, kept));
    }

    @Override
    public PreparedStatement prepareStatement(String sql, String[] columns) throws SQLException {
        String[] kept = Values.copy(columns);
        return prepared(sql, true, Results.SPECIAL, (raw, text) -> raw.prepareStatement(text, kept));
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

    private Statement plain(Results kind, Query<Connection, Statement> create) throws SQLException {
        var statement = new StatementHandle<Statement>(this, null, (raw, unused) -> create.run(raw));
        statement.kind = kind;
        statement.open();
        return statement;
    }

    private PreparedStatement prepared(
            String sql, boolean keys, Results kind, StatementLink.Recipe<PreparedStatement> recipe)
            throws SQLException {
        var statement = new PreparedHandle<>(this, sql, recipe);
        statement.returnsKeys = keys;
        statement.kind = kind;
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
        lock();
        try {
            checkOpen();
            try {
                return session == null ? keptWarnings() : session.raw.getWarnings();
            } catch (SQLException e) {
                throw failed(e);
            }
        } finally {
            unlock();
        }
    }

    private @Nullable SQLWarning keptWarnings() {
        return historyIfAny() instanceof History history ? history.warnings : null;
    }

    @Override
    public void clearWarnings() throws SQLException {
        lock();
        try {
            checkOpen();
            if (session != null) {
                session.raw.clearWarnings();
            }
            if (keptWarnings() != null) {
                history().warnings = null;
            }
        } finally {
            unlock();
        }
    }

    /** Really asks the server, and reconnects if that goes unnoticed and the time allows. */
    @Override
    public boolean isValid(int seconds) throws SQLException {
        if (seconds < 0) {
            throw new SQLException("The timeout is " + seconds + ", but must be zero or more.", "22023");
        }
        Duration limit = seconds == 0 ? handles.database.options.validationTimeout() : Duration.ofSeconds(seconds);
        // A tenth is kept for giving up.
        long deadline = System.nanoTime() + limit.toNanos() / 10 * 9;
        lock();
        try {
            for (int attempt = 0; attempt < 2 && deadline - System.nanoTime() > 0; attempt++) {
                checkOpen();
                Losses.checkNothingLost(this);
                if (!holds()) {
                    // A connection that only has to wait for its turn is not broken.
                    boolean unlimited = seconds == 0 && attempt == 0;
                    attach(unlimited ? null : Duration.ofNanos(deadline - System.nanoTime()));
                }
                Session held = session();
                if (held.seemsAlive(false) && held.raw.isValid(seconds)) {
                    return true;
                }
                Losses.drop(this, held, null);
            }
            return false;
        } catch (SQLException e) {
            return false;
        } finally {
            unlock();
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
            abandon();
        }
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        checkOpen();
        if (Unwrapping.isOwn(type, this)) {
            return type.cast(this);
        }
        lock();
        try {
            preferPrimary();
            Session held = ready();
            return Unwrapping.unwrap(this, held, held.raw, type);
        } finally {
            unlock();
        }
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        lock();
        try {
            return Unwrapping.wraps(session().raw, type);
        } finally {
            unlock();
        }
    }

    @Override
    public void beginRequest() throws SQLException {
        request(true);
    }

    @Override
    public void endRequest() throws SQLException {
        request(false);
    }

    private void request(boolean begins) throws SQLException {
        lock();
        try {
            ready().request(begins);
            history().inRequest = begins;
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            unlock();
        }
    }

    @Override
    public String toString() {
        return "Connection of pool " + handles.database.pool.name() + (isClosed() ? " (closed)" : "");
    }
}
