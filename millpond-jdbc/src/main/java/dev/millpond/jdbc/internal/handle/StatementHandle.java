package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The {@code Statement} that a caller holds: JDBC's calls, in terms of {@link StatementLink}. */
class StatementHandle<S extends Statement> extends ForwardingStatement<S> {
    private boolean closesOnCompletion;

    StatementHandle(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link, preparedSql, recipe);
    }

    @Override
    public final void addBatch(String sql) throws SQLException {
        Call<S> add = statement -> statement.addBatch(sql);
        tell(add, false);
        replay().addToBatch(add);
        addBatchSql(sql);
    }

    @Override
    public final void clearBatch() throws SQLException {
        tell(Statement::clearBatch, false);
        replay().clearBatch();
        batchSql = null;
        done();
    }

    // What the last execution left. With no physical statement, that is what was kept of it.

    @Override
    public final @Nullable ResultSet getResultSet() throws SQLException {
        if (current() == null) {
            return null;
        }
        try {
            ResultSet rows = outgoing(raw().getResultSet(), ResultSet.class);
            unfetched &= rows == null || manyResults || returnsKeys;
            return rows;
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            done();
        }
    }

    @Override
    public final ResultSet getGeneratedKeys() throws SQLException {
        if (!hasLiveOutcome()) {
            throw Errors.earlierValueGone("this statement's generated keys", link.handles.sharing);
        }
        ResultSet keys = super.getGeneratedKeys();
        unfetched &= manyResults;
        return keys;
    }

    @Override
    public final int getUpdateCount() throws SQLException {
        return hasLiveOutcome() ? super.getUpdateCount() : (int) keptUpdateCount;
    }

    @Override
    public final long getLargeUpdateCount() throws SQLException {
        return hasLiveOutcome() ? super.getLargeUpdateCount() : keptUpdateCount;
    }

    @Override
    public final boolean getMoreResults() throws SQLException {
        return moveOn(Statement::getMoreResults);
    }

    @Override
    public final boolean getMoreResults(int current) throws SQLException {
        return moveOn(statement -> statement.getMoreResults(current));
    }

    private boolean moveOn(Query<S, Boolean> move) throws SQLException {
        if (!hasLiveOutcome()) {
            keptUpdateCount = -1;
            return false;
        }
        try {
            S statement = raw();
            boolean hasRows = move.run(statement);
            for (ResultSetHandle open = results; open != null; open = open.sibling) {
                if (open.isClosed()) {
                    open.closed = true;
                    resultClosed(open);
                }
            }
            if (link.handles.sharing) {
                unfetched = hasRows || statement.getUpdateCount() != -1;
            }
            return hasRows;
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            done();
        }
    }

    @Override
    public final @Nullable SQLWarning getWarnings() throws SQLException {
        return hasLiveOutcome() ? super.getWarnings() : keptWarnings;
    }

    @Override
    public final void clearWarnings() throws SQLException {
        keptWarnings = null;
        tell(Statement::clearWarnings, false);
    }

    private boolean hasLiveOutcome() throws SQLException {
        return current() != null && (executed || !link.handles.sharing);
    }

    // The rest.

    @Override
    public final Connection getConnection() throws SQLException {
        checkOpen();
        return link;
    }

    @Override
    public final void cancel() throws SQLException {
        checkOpen();
        S statement = physical;
        Session session = on;
        if (statement != null && session != null) {
            session.cancellation.cancel(statement, () -> link.stillHolds(session));
        }
    }

    @Override
    public final void closeOnCompletion() throws SQLException {
        checkOpen();
        closesOnCompletion = true;
    }

    @Override
    public final boolean isCloseOnCompletion() throws SQLException {
        checkOpen();
        return closesOnCompletion;
    }

    @Override
    final void callerClosed(ResultSetHandle result) throws SQLException {
        resultClosed(result);
        if (closesOnCompletion && results == null) {
            close();
        }
        done();
    }

    @Override
    public final boolean isClosed() {
        return closed || link.closed || link.isRevoked();
    }

    @Override
    public final void close() throws SQLException {
        if (closed || link.closed) {
            return;
        }
        link.forget(this);
        try {
            closeWithConnection();
        } catch (SQLException e) {
            SQLException failure = failed(e);
            if (on == link.session) {
                throw failure;
            }
        } finally {
            done();
        }
    }

    @Override
    final void closeWithConnection() throws SQLException {
        closed = true;
        forgetResults();
        if (physical != null && on == link.session) {
            physical.close();
        }
    }

    @Override
    public final <T> T unwrap(Class<T> type) throws SQLException {
        checkOpen();
        if (type.isInterface() && type.isInstance(this)) {
            return type.cast(this);
        }
        try {
            link.ready();
            S statement = raw();
            return link.unwrapped(Objects.requireNonNull(on), statement, type);
        } finally {
            done();
        }
    }

    @Override
    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        try {
            S statement = raw();
            return type.isInstance(statement) || statement.isWrapperFor(type);
        } finally {
            done();
        }
    }
}
