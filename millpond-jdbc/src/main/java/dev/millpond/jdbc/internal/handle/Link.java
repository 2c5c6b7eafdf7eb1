package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Lender;
import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.session.Transactions;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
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
 * <p>Every call that may touch the session runs between {@link #lock} and {@link #unlock}, and looks at {@link #closed}
 * first.
 *
 * <p>A borrow that sends nothing touches no session, which keeps it at the cost of the pool's compare-and-set. For the
 * same reason {@link Losses}, {@link Sharing} and {@link DeferredBegin} are functions of a link, and not objects.
 */
abstract class Link extends Attachment implements Connection {
    /** A bound on swapping sessions within one call, so that a server that drops every login gives an error. */
    private static final int SPARE_SWAPS = 3;

    State wanted;

    /** The stamp of this handle's last statement, or 0. */
    long lastStamp;

    /** The transaction has had a read, though it has not begun on the server. */
    static final int READ_OUTSIDE = 1;

    // Its own statements have replaced the session's found rows, or its warnings. See LastStatement.
    static final int OWNS_FOUND_ROWS = 2;
    static final int OWNS_WARNINGS = 4;

    /** It keeps its session until the transaction ends. See {@link Reservation}. */
    static final int RESERVED = 8;

    /** The caller has opened a {@link Lob}, whose streams reach the driver unseen. */
    static final int HAS_LOB = 16;

    /** The driver is reading a value of the caller's, and so may run the caller's code. */
    static final int BINDING = 32;

    /** In one byte, which keeps a handle, the one allocation of a borrow, within a cache line's size. */
    private byte flags;

    /** What was under way when a connection was lost. */
    enum Sent {
        NOTHING_LASTING,
        STATEMENT,
        /** A statement that may end the transaction that it runs in. */
        CONTROL,
        COMMIT
    }

    Link(Handles handles) {
        super(handles);
        this.wanted = handles.database.baseline;
    }

    final boolean has(int flag) {
        return (flags & flag) != 0;
    }

    final void mark(int flag, boolean on) {
        flags = (byte) (on ? flags | flag : flags & ~flag);
    }

    // Finding a session.

    /** The session, which may be dead and may lack the wanted state. */
    final Session session() throws SQLException {
        Session held = closed ? null : resourceIfHeld();
        if (held == null) {
            checkOpen();
            Losses.checkNothingLost(this);
            attach(null);
            held = resource();
        }
        if (session != held) {
            session = held;
        }
        return held;
    }

    @Override
    final void noteStall() {
        Reservation.noteStall(this);
    }

    /** Takes a session only if none has logged in yet, or there is no router to choose one. */
    final SqlTraits classify(String sql) throws SQLException {
        Pipelining pipelining = handles.pipelining;
        if (pipelining != null
                && pipelining.isReady()
                && handles.database.classifier() instanceof SqlClassifier known) {
            return known.classify(sql);
        }
        Session held = session();
        if (pipelining != null) {
            pipelining.meet(held);
        }
        return held.classifier.classify(sql);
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
        return ready(state, probe, null);
    }

    /**
     * A session that may still have an earlier borrower's variables, if {@code next} is empty or sets them anew.
     *
     * @param next the SQL about to be prepared or sent; empty if nothing is
     */
    final Session ready(State state, boolean probe, @Nullable String next) throws SQLException {
        for (int swaps = 0; ; swaps++) {
            Session held = session();
            SQLException failure = null;
            if (held.inTransaction()) {
                // Nothing can be saved here, so a probe would only cost time.
                held.cancellation.awaitIdle();
                if (held.hasLeftovers() && !keepsLeftovers(held, next)) {
                    undoLeftovers(held);
                }
                return held;
            } else if (held.isDemoted() && !held.isDirty() && holdingChildren == 0) {
                swap(held, null, false);
                continue;
            } else if (!probe || held.seemsAlive(holdingChildren == 0 || !held.dialect.streamsResults())) {
                try {
                    if (Losses.hasLostStateUnseen(this, held)) {
                        break;
                    }
                    if (!held.has(state)) {
                        if (keepsLeftovers(held, next)) {
                            held.applyOverLeftovers(state);
                        } else {
                            held.apply(state);
                        }
                    }
                    if (DeferredBegin.hasFailedRead(this)) {
                        DeferredBegin.abort(this, held);
                    }
                    return held;
                } catch (SQLException e) {
                    if (Session.isUnrestorable(e)) {
                        swap(held, e, false);
                        continue;
                    }
                    if (!held.isLostBy(e, true)) {
                        throw cancelledIfInterrupted(held, e);
                    }
                    failure = e;
                }
            }
            if (swaps >= SPARE_SWAPS
                    && swaps >= SPARE_SWAPS + handles.database.pool.stats().maximumSize()) {
                throw Losses.lose(
                        this,
                        held,
                        new SQLException("Every new connection died at once.", "08006", failure),
                        Sent.NOTHING_LASTING);
            }
            swap(held, failure, true);
        }
        throw Errors.stateLost(history().cause);
    }

    private static boolean keepsLeftovers(Session held, @Nullable String next) {
        return next != null && (next.isEmpty() || held.isOverwrittenBy(next));
    }

    final void undoLeftovers(Session held) throws SQLException {
        try {
            held.undoLeftovers();
        } catch (SQLException e) {
            throw Losses.lose(this, held, e, Sent.NOTHING_LASTING);
        }
    }

    /** Replaces a session to which nothing has been sent, or throws if the caller would notice. */
    final void swap(Session old, @Nullable SQLException cause, boolean dead) throws SQLException {
        if (old.inTransaction() || Losses.hasStateToLose(this, old)) {
            Losses.drop(this, old, cause);
            checkOpen();
            Losses.checkNothingLost(this);
        }
        Losses.keepUnjudged(this, old);
        if (dead) {
            suspectSiblings();
        }
        letGo();
        if (handles.replica instanceof Replica replica && handles.placement instanceof Placement placement) {
            discardResource();
            placement.lostIdle(this, replica);
            attach(null);
        } else {
            attachReplacement();
        }
        session();
    }

    // Losing one.

    /** The error to give the caller for one from the driver. */
    final SQLException failed(@Nullable Session on, SQLException failure, Sent sent) {
        lock();
        try {
            if (on == null || on != session || closed) {
                return failure;
            }
            return isRevoked() || on.isLostBy(failure, readOnlyWanted())
                    ? Losses.lose(this, on, failure, sent)
                    : cancelledIfInterrupted(on, failure);
        } finally {
            release();
        }
    }

    /** An interrupt cancels whatever the server is doing for the call: a statement, a fetch or work of the pool's own. */
    private static SQLException cancelledIfInterrupted(Session on, SQLException failure) {
        return Thread.currentThread().isInterrupted() && on.dialect.isCancellation(failure)
                ? Errors.cancelled(failure)
                : failure;
    }

    abstract boolean readOnlyWanted();

    // Hooks of the generated methods.

    final Connection raw() throws SQLException {
        beforeSetting();
        Session held = ready();
        if (held.dialect.settingsJoinTransaction()) {
            Transactions.join(held);
        }
        return held.raw;
    }

    /** The driver may be half-way through a reply. */
    final Error broken(Error failure) {
        if (session instanceof Session held) {
            held.spoil();
        }
        return failure;
    }

    final SQLException failed(SQLException failure) {
        return failed(session, failure, Sent.NOTHING_LASTING);
    }

    final <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        return Values.wrap(value, type, this, session, null);
    }

    /** Ends a call. With sharing on, the session goes back unless something still needs it. */
    final void unlock() {
        try {
            if (handles.placement instanceof Placement placement) {
                placement.afterCall(this);
            } else {
                Sharing.share(this);
            }
        } catch (Error e) {
            abandonResource();
            throw e;
        } finally {
            release();
        }
    }

    /** Lends the session for a question that a result has to ask, wherever that result came from. */
    final void lend(Lender.Question question) throws SQLException {
        lock();
        try {
            question.ask(raw());
        } catch (SQLException e) {
            throw failed(e);
        } finally {
            unlock();
        }
    }

    // Changing servers.

    /** Call before something that ties the connection to its session. */
    final void preferPrimary() throws SQLException {
        if (handles.placement instanceof Placement placement) {
            placement.preferPrimary(this);
        }
    }

    /** As {@link #preferPrimary}, before what a later move would lose unnoticed. It may send a query. */
    final void seekPrimary() throws SQLException {
        if (handles.placement instanceof Placement placement) {
            placement.seekPrimary(this);
        }
    }

    /** Call before the driver runs a query of its own. */
    final void beforeQuery() throws SQLException {
        if (handles.placement instanceof Placement placement) {
            placement.beforeQuery(this);
        }
    }

    /** Call before a getter or setter reaches the driver. */
    final void beforeSetting() throws SQLException {
        if (handles.placement instanceof Placement placement) {
            placement.beforeSetting(this);
        }
    }

    /** Gives back a session that nothing needs. Returns false if it has to be kept after all. */
    final boolean leaveSession() {
        if (closed || isRevoked()) {
            return false;
        }
        if (session instanceof Session held) {
            Sharing.detach(this, held);
        } else if (isAttached()) {
            letGo();
            giveBack();
        }
        return !isAttached();
    }

    /** Goes on without a session, which stays open for the results that came from it. */
    final void leaveSessionBehind(Session held) throws SQLException {
        var open = new ArrayList<Statement>();
        forEachChild(child -> child.leaveBehind(open));
        synchronized (this) {
            checkOpen();
            history().former = new FormerSession(this, held, open);
            letGo();
        }
    }
}
