package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.pool.Action;
import dev.millpond.pool.PoolException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Wrapper;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Ties a logical connection to whichever physical session serves it now.
 *
 * <p>The caller's connection is a record of what the caller wants: JDBC settings here, and options, parameters and
 * batches in each statement. Before anything is sent, {@link #ready} finds a session, looks whether it is alive, and
 * sends it the settings that it lacks. Three features are this one mechanism:
 *
 * <ul>
 *   <li><b>Late state.</b> Settings stay on a session between borrowers, so most are never sent.
 *   <li><b>Reconnect.</b> A session found dead before sending is swapped for another, unless it held a transaction or
 *       state that the record does not cover. An error after sending proves nothing, so nothing is ever sent again.
 *   <li><b>Sharing.</b> A session that holds nothing for this caller goes back to the pool after each call.
 * </ul>
 *
 * <p>A borrow that sends nothing touches no session, which keeps it at the cost of the pool's compare-and-set.
 */
abstract class Link extends Parent implements Connection {
    /** A bound on swapping sessions within one call, so that a server that drops every login gives an error. */
    private static final int SPARE_SWAPS = 3;

    final Handles handles;
    State wanted;
    boolean closed;

    /** Whether the pool has lent a session that this handle has not given back. */
    private boolean attached;
    /** The attached session, once it has been used. */
    @Nullable
    Session session;

    /** The stamp of this handle's last statement, or 0. */
    long lastStamp;

    private @Nullable History history;

    /** What few handles need, kept out of the object that every borrow allocates. */
    static final class History {
        boolean transactionLost;
        boolean stateLost;

        @Nullable
        SQLException cause;

        boolean pinned;

        @Nullable
        SQLWarning warnings;

        final InsertIds insertIds = new InsertIds();
    }

    /** What was under way when a connection was lost. */
    enum Sent {
        NOTHING_LASTING,
        STATEMENT,
        /** A statement that may end the transaction that it runs in. */
        CONTROL,
        COMMIT
    }

    Link(Handles handles) {
        this.handles = handles;
        this.wanted = handles.database.baseline;
    }

    final History history() {
        History known = history;
        if (known == null) {
            known = new History();
            history = known;
        }
        return known;
    }

    final boolean hasLostTransaction() {
        return history != null && history.transactionLost;
    }

    final boolean isRevoked() {
        return attached && !holds();
    }

    final void checkOpen() throws SQLException {
        if (closed) {
            throw Errors.closed("connection");
        }
        if (isRevoked()) {
            throw Errors.revoked(handles.database.pool.name());
        }
    }

    // Finding a session.

    /** A null timeout is the pool's own. */
    final void attach(@Nullable Duration timeout) throws SQLException {
        try {
            if (timeout == null) {
                borrow(handles.database.pool);
            } else {
                borrow(handles.database.pool, timeout);
            }
        } catch (PoolException e) {
            throw Database.toSql(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
        keepUnlessClosed();
    }

    /** Another thread may have closed the connection while this one waited for a session. */
    private void keepUnlessClosed() throws SQLException {
        if (closed) {
            giveBack();
            throw Errors.closed("connection");
        }
        attached = true;
    }

    /** The session, which may be dead and may lack the wanted state. */
    final Session session() throws SQLException {
        Session held = closed ? null : resourceIfHeld();
        if (held == null) {
            checkOpen();
            checkNothingLost();
            attach(null);
            held = resource();
        }
        if (session != held) {
            session = held;
        }
        return held;
    }

    final void checkNothingLost() throws SQLException {
        if (history != null && history.transactionLost) {
            throw Errors.transactionLost(history.cause);
        }
        if (history != null && history.stateLost) {
            throw Errors.stateLost(history.cause);
        }
    }

    /** A live session with the wanted state. */
    final Session ready() throws SQLException {
        return ready(wanted, true);
    }

    /**
     * A session with the given state.
     *
     * @param probe whether to look for death first; needless if the call can be repeated on another session
     */
    final Session ready(State state, boolean probe) throws SQLException {
        for (int swaps = 0; ; swaps++) {
            Session held = session();
            SQLException failure = null;
            if (held.inTransaction()) {
                // Nothing can be saved here, so a probe would only cost time.
                held.cancellation.awaitIdle();
                return held;
            } else if (held.isDemoted() && !held.isDirty() && holdingChildren == 0) {
                swap(held, null, false);
                continue;
            } else if (!probe || held.seemsAlive(holdingChildren == 0 || !held.dialect.streamsResults())) {
                try {
                    if (!held.has(state)) {
                        held.apply(state);
                    }
                    return held;
                } catch (SQLException e) {
                    if (Session.isUnrestorable(e)) {
                        swap(held, e, false);
                        continue;
                    }
                    if (!held.isLostBy(e, true)) {
                        throw e;
                    }
                    failure = e;
                }
            }
            if (swaps >= SPARE_SWAPS
                    && swaps >= SPARE_SWAPS + handles.database.pool.stats().maximumSize()) {
                throw lose(
                        held,
                        new SQLException("Every new connection died at once.", "08006", failure),
                        Sent.NOTHING_LASTING);
            }
            swap(held, failure, true);
        }
    }

    /** Replaces a session to which nothing has been sent, or throws if the caller would notice. */
    final void swap(Session old, @Nullable SQLException cause, boolean dead) throws SQLException {
        if (old.inTransaction() || old.isDirty()) {
            drop(old, cause);
            checkOpen();
            checkNothingLost();
        }
        if (dead) {
            suspectSiblings();
        }
        session = null;
        attached = false;
        try {
            replaceResource();
            keepUnlessClosed();
        } catch (PoolException e) {
            throw Database.toSql(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        } catch (IllegalStateException takenBack) {
            closed = true;
            throw Errors.revoked(handles.database.pool.name());
        }
    }

    // Losing one.

    /** The error to give the caller for one from the driver. */
    final SQLException failed(@Nullable Session on, SQLException failure, Sent sent) {
        if (on == null || on != session || closed) {
            return failure;
        }
        boolean revoked = isRevoked();
        if (!revoked && !on.isLostBy(failure, readOnlyWanted())) {
            return failure;
        }
        return lose(on, failure, sent);
    }

    abstract boolean readOnlyWanted();

    private SQLException lose(Session lost, SQLException cause, Sent sent) {
        boolean revoked = isRevoked();
        boolean inTransaction = lost.inTransaction() || (sent != Sent.NOTHING_LASTING && !wanted.autoCommit());
        if (Thread.currentThread().isInterrupted()) {
            lost.abandonQuery();
        }
        drop(lost, cause);
        history().transactionLost |= inTransaction;
        if (sent == Sent.COMMIT || sent == Sent.CONTROL || (sent == Sent.STATEMENT && !inTransaction)) {
            return Errors.outcomeUnknown(sent == Sent.COMMIT ? "commit" : "statement", cause);
        }
        if (revoked) {
            return Errors.revoked(handles.database.pool.name());
        }
        return inTransaction ? Errors.transactionLost(cause) : cause;
    }

    /** Gives up a dead session, and records what was lost with it. */
    final void drop(Session dead, @Nullable SQLException cause) {
        History record = history();
        record.transactionLost |= dead.inTransaction();
        record.stateLost |= dead.isDirty();
        record.cause = cause;
        if (holds()) {
            suspectSiblings();
            discardResource();
            attached = false;
        }
        session = null;
    }

    private void suspectSiblings() {
        // An interrupt can cost a connection too, and says nothing about the server.
        if (!Thread.currentThread().isInterrupted()) {
            handles.database.pool.suspectAll();
        }
    }

    // Hooks of the generated methods.

    final Connection raw() throws SQLException {
        Session held = ready();
        if (held.dialect.settingsJoinTransaction()) {
            held.touch();
        }
        return held.raw;
    }

    final SQLException failed(SQLException failure) {
        return failed(session, failure, Sent.NOTHING_LASTING);
    }

    final <V> @Nullable V outgoing(@Nullable V value, Class<V> type) {
        return Values.wrap(value, type, this, null);
    }

    /** Ends a call. With sharing on, the session goes back unless something still needs it. */
    final void done() {
        if (handles.sharing && session instanceof Session held && !closed && holds()) {
            if (held.isDirty()) {
                pin(PinReason.SESSION_STATE);
            }
            if ((history == null || !history.pinned) && holdingChildren == 0 && !held.inTransaction()) {
                detach(held);
            }
        }
    }

    final void pin(PinReason reason) {
        if (handles.sharing && !history().pinned) {
            history().pinned = true;
            handles.countPin(reason);
        }
    }

    /** Notes that the caller has a LOB, which some drivers read through the connection. */
    final void lobLent(Session from) {
        if (from.dialect.lobs() == Dialect.Lobs.ATTACHED) {
            pin(PinReason.LOB);
        }
    }

    /** Gives the caller one of the driver's own objects. */
    final <T> T unwrapped(Session from, Wrapper raw, Class<T> type) throws SQLException {
        T inner = type.isInstance(raw) ? type.cast(raw) : raw.unwrap(type);
        from.markUnwrapped();
        pin(PinReason.UNWRAPPED);
        return inner;
    }

    private void detach(Session held) {
        try {
            forEachChild(Child::detach);
            SQLWarning warnings = held.raw.getWarnings();
            if (warnings != null) {
                history().warnings = warnings;
            }
        } catch (SQLException | RuntimeException e) {
            held.spoil();
        }
        giveBackSession(held);
    }

    final @Nullable SQLWarning keptWarnings() {
        return history == null ? null : history.warnings;
    }

    // Giving it back.

    @Override
    public final void close() {
        if (closed) {
            return;
        }
        closed = true;
        Session used = session;
        if (used == null && anyChild() == null) {
            giveBack();
        } else {
            closeUsed(used);
        }
    }

    private void closeUsed(@Nullable Session used) {
        if (used != null && used.isBusy()) {
            // Another thread is still in a statement.
            abandon(used);
        } else if (used != null && anyChild() == null) {
            giveBackSession(used);
        } else {
            boolean interrupted = Thread.interrupted();
            try {
                closeChildren();
            } finally {
                if (used == null) {
                    giveBack();
                } else {
                    giveBackSession(used);
                }
                if (interrupted) {
                    Thread.currentThread().interrupt();
                }
            }
        }
    }

    private void closeChildren() {
        for (Child child; (child = anyChild()) != null; ) {
            forget(child);
            try {
                child.closeWithConnection();
            } catch (SQLException | RuntimeException e) {
                if (session != null && holds()) {
                    session.spoil();
                }
            }
        }
    }

    final void abandon(@Nullable Session used) {
        closed = true;
        if (used != null && holds()) {
            used.abandonQuery();
        }
        discardResource();
    }

    private void giveBackSession(Session used) {
        session = null;
        attached = false;
        if (holds() && used.leaveIfTidy()) {
            giveBack();
        } else {
            giveBack(Link::tidy);
        }
    }

    private static @Nullable Action<Session> tidy(Session used) {
        boolean interrupted = Thread.interrupted();
        try {
            return used.tidy();
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Whether {@code on} is this handle's to use at this moment. Safe to call from any thread. */
    final boolean stillHolds(Session on) {
        return session == on && !closed && holds();
    }
}
