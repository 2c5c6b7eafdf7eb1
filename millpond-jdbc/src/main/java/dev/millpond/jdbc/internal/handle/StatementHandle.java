package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Parameter;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The {@code Statement} that a caller holds: JDBC's calls, in terms of {@link StatementLink}. */
class StatementHandle<S extends Statement> extends ForwardingStatement<S> {

    StatementHandle(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link, preparedSql, recipe);
    }

    @Override
    public final void addBatch(String sql) throws SQLException {
        lock();
        try {
            Call<S> add = statement -> statement.addBatch(sql);
            long size = Parameter.sizeOf(sql);
            if (addToBatch(add, size)) {
                replay().addToBatch(size, add);
            }
            addBatchSql(sql);
        } finally {
            unlock();
        }
    }

    @Override
    public final void clearBatch() throws SQLException {
        lock();
        try {
            tell(Statement::clearBatch, false);
            replay().clearBatch();
            batchSql = null;
        } finally {
            unlock();
        }
    }

    // What the last execution left. With no physical statement, that is what was kept of it.

    @Override
    public final @Nullable ResultSet getResultSet() throws SQLException {
        lock();
        try {
            checkOpen();
            if (batched != null) {
                return batched;
            }
            if (stranded() instanceof Stranded last) {
                return last.ask(Statement::getResultSet) instanceof ResultSet rows ? resultOf(rows, last.on()) : null;
            }
            if (current() == null) {
                return null;
            }
            try {
                ResultSet rows = outgoing(raw().getResultSet(), ResultSet.class);
                unfetched &= rows == null || manyResults || hadKeys;
                return rows;
            } catch (SQLException e) {
                throw failed(e);
            }
        } finally {
            unlock();
        }
    }

    @Override
    public final ResultSet getGeneratedKeys() throws SQLException {
        lock();
        try {
            if (hadKeys && !hasLiveOutcome()) {
                throw Errors.earlierValueGone("this statement's generated keys", link.handles.sharing);
            }
            renewIfSecondHand();
            ResultSet keys = super.getGeneratedKeys();
            unfetched &= manyResults;
            return keys;
        } finally {
            unlock();
        }
    }

    @Override
    public final int getUpdateCount() throws SQLException {
        lock();
        try {
            return hasLiveOutcome() && !secondHand ? super.getUpdateCount() : (int) earlierUpdateCount();
        } finally {
            unlock();
        }
    }

    @Override
    public final long getLargeUpdateCount() throws SQLException {
        lock();
        try {
            return hasLiveOutcome() && !secondHand ? super.getLargeUpdateCount() : earlierUpdateCount();
        } finally {
            unlock();
        }
    }

    private long earlierUpdateCount() throws SQLException {
        return stranded() instanceof Stranded last ? last.ask(Statement::getUpdateCount) : keptUpdateCount;
    }

    @Override
    public final boolean getMoreResults() throws SQLException {
        return moveOn(false, Statement::getMoreResults);
    }

    @Override
    public final boolean getMoreResults(int current) throws SQLException {
        return moveOn(current == KEEP_CURRENT_RESULT, statement -> statement.getMoreResults(current));
    }

    private boolean moveOn(boolean keepsCurrent, Query<Statement, Boolean> move) throws SQLException {
        lock();
        try {
            if (!hasLiveOutcome() && stranded() == null) {
                if (batched != null && !keepsCurrent) {
                    batched.close();
                }
                batched = null;
                keptUpdateCount = -1;
                return false;
            }
            try {
                Stranded last = stranded();
                Statement statement = last == null ? raw() : last.statement();
                boolean hasRows = last == null ? move.run(statement) : last.ask(move);
                for (ResultSetHandle open = results; open != null; open = open.sibling) {
                    if (open.isClosed()) {
                        open.closed = true;
                        resultClosed(open);
                    }
                }
                if (link.handles.sharing) {
                    // Keys and out parameters are asked for after the last result.
                    unfetched = (hadKeys && unfetched)
                            || hasRows
                            || (!statement.isClosed() && statement.getUpdateCount() != -1);
                }
                return hasRows;
            } catch (SQLException e) {
                throw failed(e);
            }
        } finally {
            unlock();
        }
    }

    @Override
    public final @Nullable SQLWarning getWarnings() throws SQLException {
        if (!link.tryLock()) {
            // Programs poll for the notices of a running statement, which PostgreSQL's driver gives from memory.
            if (sending
                    && on instanceof Session session
                    && session.dialect.syntax() == Syntax.POSTGRESQL
                    && physical instanceof Statement running) {
                return running.getWarnings();
            }
            lock();
        }
        try {
            return hasLiveOutcome() ? super.getWarnings() : keptWarnings;
        } finally {
            unlock();
        }
    }

    @Override
    public final void clearWarnings() throws SQLException {
        lock();
        try {
            keptWarnings = null;
            tell(Statement::clearWarnings, false);
        } finally {
            unlock();
        }
    }

    private boolean hasLiveOutcome() throws SQLException {
        return current() != null && batched == null && stranded() == null && (executed || !link.handles.sharing);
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
        cancelRequested = true;
        if (waiting instanceof Read read) {
            read.cancel(false);
        }
        S statement = physical;
        Session session = on;
        if (statement != null && session != null) {
            session.cancellation.cancel(statement, () -> link.stillHolds(session));
        }
    }

    @Override
    public final void closeOnCompletion() throws SQLException {
        lock();
        try {
            option("closeOnCompletion", null, Statement::closeOnCompletion);
            closesOnCompletion = true;
            keepOutOfCache();
        } finally {
            unlock();
        }
    }

    @Override
    public final boolean isCloseOnCompletion() throws SQLException {
        checkOpen();
        return closesOnCompletion;
    }

    @Override
    public final boolean isClosed() {
        return closed || link.closed || link.isRevoked();
    }

    @Override
    public final void close() throws SQLException {
        if (!link.tryLock()) {
            // A watchdog closes a statement in order to stop it.
            if ((sending || waiting != null) && !isClosed()) {
                cancel();
            }
            lock();
        }
        try {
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
            }
        } finally {
            unlock();
        }
    }

    @Override
    final void closeWithConnection() throws SQLException {
        closed = true;
        forgetResults();
        if (physical != null && on != null && on == link.session) {
            on.dialect.close(physical);
        }
    }

    @Override
    public final <T> T unwrap(Class<T> type) throws SQLException {
        lock();
        try {
            checkOpen();
            if (Unwrapping.isOwn(type, this)) {
                return type.cast(this);
            }
            if (results == null && !unfetched) {
                link.preferPrimary();
            }
            link.ready();
            S statement = raw();
            // The caller may run it unseen.
            secondHand = false;
            prepareAsBefore(true);
            return Unwrapping.unwrap(link, Objects.requireNonNull(on), statement, type);
        } finally {
            unlock();
        }
    }

    @Override
    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        lock();
        try {
            return Unwrapping.wraps(raw(), type);
        } finally {
            unlock();
        }
    }
}
