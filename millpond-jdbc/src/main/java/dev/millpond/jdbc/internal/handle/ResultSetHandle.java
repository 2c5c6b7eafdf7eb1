package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/** The {@code ResultSet} that a caller holds. It stays with the session that produced it. */
final class ResultSetHandle extends ForwardingResultSet {
    private Session from;
    private ResultSet raw;
    /** Null for the results of metadata and arrays, which belong to the connection. */
    private final @Nullable StatementLink<?> statement;

    @Nullable
    ResultSetHandle sibling;

    boolean closed;

    /** Whether a lane gave it, whose session is not the caller's. */
    boolean detached;

    ResultSetHandle(Link link, Session from, ResultSet raw, @Nullable StatementLink<?> statement) {
        super(link);
        this.from = from;
        this.raw = raw;
        this.statement = statement;
        if (statement == null) {
            link.adopt(this);
            hold(true);
        }
    }

    @SuppressWarnings("ReferenceEquality") // The same object, not an equal one.
    boolean wraps(ResultSet other) {
        return raw == other;
    }

    @Override
    ResultSet raw() throws SQLException {
        if (closed || link.closed) {
            throw Errors.closedChild("result set");
        }
        return raw;
    }

    @Override
    ResultSet rawFor(@Nullable Class<?> type) throws SQLException {
        return type == Blob.class || type == Clob.class ? from.dialect.forLobs(raw()) : raw();
    }

    @Override
    void attachRows() throws SQLException {
        if (detached && statement != null) {
            Session held = link.ready();
            raw = held.dialect.pipeline() instanceof Pipeline pipeline ? pipeline.adopt(raw) : raw;
            from = held;
            detached = false;
            statement.settle();
        }
    }

    @Override
    Session session() {
        return from;
    }

    /** Its statement keeps the session, and the driver sees to the rest, so reading a row takes no lock. */
    @Override
    void lock() {}

    @Override
    void unlock() {}

    @Override
    <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        return Values.wrap(value, type, link, from, statement);
    }

    @Override
    public void insertRow() throws SQLException {
        write(ResultSet::insertRow, true);
    }

    @Override
    public void updateRow() throws SQLException {
        write(ResultSet::updateRow, false);
    }

    @Override
    public void deleteRow() throws SQLException {
        write(ResultSet::deleteRow, false);
    }

    @Override
    public void refreshRow() throws SQLException {
        write(ResultSet::refreshRow, false);
    }

    /** These send a statement, which has to run with the state that the caller has set since the query. */
    private void write(Call<ResultSet> call, boolean inserts) throws SQLException {
        link.lock();
        try {
            raw();
            link.preferPrimary();
            attachRows();
            ResultSet rows = raw;
            if (link.ready() != from) {
                throw Errors.earlierValueGone("this result set's rows to change", false);
            }
            try {
                if (inserts) {
                    link.history().insertIds.clearFirst(link, from);
                }
                link.history().insertIds.drawUnseen(link, from);
                Sharing.pin(link, PinReason.INSERT_ID);
                Transactions.join(from);
                call.run(rows);
            } catch (SQLException e) {
                throw link.failed(from, e, Link.Sent.STATEMENT);
            }
        } finally {
            link.unlock();
        }
    }

    @Override
    public @Nullable Statement getStatement() throws SQLException {
        raw();
        return statement;
    }

    @Override
    public boolean isClosed() throws SQLException {
        return closed || link.closed || raw.isClosed();
    }

    @Override
    public void close() throws SQLException {
        link.lock();
        try {
            if (!closed && !link.closed) {
                closeNow();
            }
        } finally {
            link.unlock();
        }
    }

    private void closeNow() throws SQLException {
        try {
            closeWithConnection();
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            if (statement != null) {
                statement.resultClosed(this);
                statement.settle();
                // The driver's statement, if there is one, never had this result.
                if (statement.closesOnCompletion && (detached || statement.batched == this)) {
                    statement.close();
                }
            } else {
                link.forget(this);
                hold(false);
            }
        }
    }

    @Override
    void closeWithConnection() throws SQLException {
        closed = true;
        if (detached || from == link.session) {
            raw.close();
        }
    }
}
