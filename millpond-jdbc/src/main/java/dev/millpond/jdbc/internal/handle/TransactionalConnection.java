package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;

/** A connection's commits, rollbacks and savepoints, in terms of {@link Link}. */
abstract class TransactionalConnection extends ForwardingConnection {
    TransactionalConnection(Handles handles) {
        super(handles);
    }

    @Override
    public void commit() throws SQLException {
        lock();
        try {
            checkOpen();
            Reservation.end(this);
            if (DeferredBegin.hasFailedRead(this)) {
                ready();
            }
            DeferredBegin.forgetReads(this);
            if (Losses.hasLostTransaction(this)) {
                Losses.checkNothingLost(this);
            }
            if (!hasWorkToEnd()) {
                return;
            }
            Session held = toEnd();
            boolean onlyRead = handles.replica != null && !held.isDirty();
            try {
                commit(held);
            } catch (SQLException e) {
                // A replica's transaction has nothing to lose with its connection.
                if (!onlyRead || session != null || isClosed()) {
                    throw e;
                }
                history().transactionLost = false;
            }
        } finally {
            unlock();
        }
    }

    private void commit(Session held) throws SQLException {
        // Death found now means that nothing was committed; found a moment later, that nobody knows.
        if (held.inTransaction() && !held.seemsAlive(false)) {
            Losses.drop(this, held, null);
            Losses.checkNothingLost(this);
        }
        try {
            Transactions.end(held, true, holdingChildren > 0);
        } catch (SQLException e) {
            throw failed(held, e, Sent.COMMIT);
        }
    }

    @Override
    public void rollback() throws SQLException {
        lock();
        try {
            checkOpen();
            Reservation.end(this);
            DeferredBegin.forgetReads(this);
            if (!Losses.hasLostTransaction(this) && hasWorkToEnd()) {
                Session held = toEnd();
                try {
                    Transactions.end(held, false, holdingChildren > 0);
                } catch (SQLException e) {
                    SQLException failure = failed(held, e, Sent.NOTHING_LASTING);
                    // A lost connection has rolled back, which is what the caller asked for.
                    if (session != null) {
                        throw failure;
                    }
                }
            }
            if (Losses.hasLostTransaction(this)) {
                history().transactionLost = false;
            }
        } finally {
            unlock();
        }
    }

    /** Outside a transaction the session may still lack the auto-commit mode, by which drivers judge the call. */
    private Session toEnd() throws SQLException {
        return wanted.autoCommit() || !session().inTransaction() ? ready() : session();
    }

    /** Under auto-commit the driver is asked all the same: some refuse, and some do not. */
    private boolean hasWorkToEnd() {
        return wanted.autoCommit()
                || (session instanceof Session held
                        && (held.inTransaction() || held.isDirty() || !held.knowsTransactions()));
    }

    @Override
    public Savepoint setSavepoint() throws SQLException {
        return savepoint(Connection::setSavepoint);
    }

    @Override
    public Savepoint setSavepoint(String name) throws SQLException {
        return savepoint(raw -> raw.setSavepoint(name));
    }

    private Savepoint savepoint(Query<Connection, Savepoint> set) throws SQLException {
        lock();
        try {
            seekPrimary();
            Session held = ready();
            Transactions.join(held);
            try {
                return set.run(held.raw);
            } finally {
                // SQLite's driver turns auto-commit off by itself, even if it then fails. From here on only it knows.
                if (wanted.autoCommit() && !held.raw.isClosed() && !held.raw.getAutoCommit()) {
                    held.unwrapped.assumeAnything();
                }
            }
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            unlock();
        }
    }
}
