package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.driver.Lender;
import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Unjudged;
import dev.millpond.pool.PoolException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.sql.Wrapper;
import java.time.Duration;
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
 * first. A close that finds another thread in such a call does not return the session, but gives it up.
 *
 * <p>A borrow that sends nothing touches no session, which keeps it at the cost of the pool's compare-and-set.
 */
abstract class Link extends Guarded implements Connection {
    /** A bound on swapping sessions within one call, so that a server that drops every login gives an error. */
    private static final int SPARE_SWAPS = 3;

    private static final VarHandle CLOSED = field(MethodHandles.lookup(), "closed", boolean.class);

    /** Those of the server that the connection is on. See {@link Placement}. */
    Handles handles;

    State wanted;

    /** Written by any thread. Whoever takes the lock afterwards sees it. */
    volatile boolean closed;

    /**
     * Whether the pool has lent a session that this handle has not given back. Once other threads can reach the handle,
     * it changes under the monitor too, so that {@link #abandon} never meets a loan that is half replaced.
     */
    private boolean attached;
    /** The attached session, once it has been used. */
    @Nullable
    Session session;

    /** Whether the transaction has had a read, though it has not begun on the server. */
    boolean readOutside;

    /** The stamp of this handle's last statement, or 0. */
    long lastStamp;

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

    final boolean hasLostTransaction() {
        return historyIfAny() instanceof History history && history.transactionLost;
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

    /** Borrows for a handle that no other thread knows of yet. */
    final void attachFirst() throws SQLException {
        borrowWithin(null);
        attached = true;
    }

    /** A null timeout is the pool's own. */
    final void attach(@Nullable Duration timeout) throws SQLException {
        borrowWithin(timeout);
        keepUnlessClosed();
    }

    /** Takes a session if that means waiting for no other caller. */
    final boolean attachIfFree() throws SQLException {
        try {
            if (!tryBorrow(handles.database.pool)) {
                return false;
            }
        } catch (PoolException e) {
            throw Database.toSql(e);
        }
        keepUnlessClosed();
        return true;
    }

    private void borrowWithin(@Nullable Duration timeout) throws SQLException {
        try {
            if (timeout == null) {
                borrow(handles.database.pool);
            } else {
                borrow(handles.database.pool, timeout);
            }
        } catch (PoolException e) {
            throw handles.refusal(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
    }

    /** Another thread may have closed the connection while this one waited for a session. */
    private void keepUnlessClosed() throws SQLException {
        synchronized (this) {
            attached = !closed;
        }
        if (!attached) {
            giveBack();
            throw Errors.closed("connection");
        }
    }

    /** Takes the loan out of reach of {@link #abandon}, before it changes. */
    private synchronized void letGo() {
        session = null;
        attached = false;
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

    final void checkNothingLost() throws SQLException {
        History history = historyIfAny();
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
                    if (hasLostStateUnseen(held)) {
                        break;
                    }
                    if (!held.has(state)) {
                        if (keepsLeftovers(held, next)) {
                            held.applyOverLeftovers(state);
                        } else {
                            held.apply(state);
                        }
                    }
                    if (hasFailedRead()) {
                        abortTransaction(held);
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
        throw Errors.stateLost(history().cause);
    }

    private static boolean keepsLeftovers(Session held, @Nullable String next) {
        return next != null && (next.isEmpty() || held.isOverwrittenBy(next));
    }

    private void undoLeftovers(Session held) throws SQLException {
        try {
            held.undoLeftovers();
        } catch (SQLException e) {
            throw lose(held, e, Sent.NOTHING_LASTING);
        }
    }

    /** Replaces a session to which nothing has been sent, or throws if the caller would notice. */
    final void swap(Session old, @Nullable SQLException cause, boolean dead) throws SQLException {
        if (old.inTransaction() || old.isDirty()) {
            drop(old, cause);
            checkOpen();
            checkNothingLost();
        }
        keepUnjudged(old);
        if (dead) {
            suspectSiblings();
        }
        letGo();
        if (handles.replica instanceof Replica replica && handles.placement instanceof Placement placement) {
            discardResource();
            placement.lostIdle(this, replica);
            attach(null);
            return;
        }
        try {
            replaceResource();
            keepUnlessClosed();
        } catch (PoolException e) {
            throw Database.toSql(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        } catch (IllegalStateException takenBack) {
            checkOpen();
            closed = true;
            throw Errors.revoked(handles.database.pool.name());
        }
    }

    // A transaction that has not begun on the server. See Pipelining.

    final void noteReadOutside(boolean failed) {
        readOutside = !wanted.autoCommit();
        if (failed && readOutside) {
            history().readFailed = true;
        }
    }

    final boolean hasFailedRead() {
        return readOutside && historyIfAny() instanceof History history && history.readFailed;
    }

    /** The transaction has ended, or is about to begin on the server. */
    final void forgetReadsOutside() {
        if (hasFailedRead()) {
            history().readFailed = false;
        }
        readOutside = false;
    }

    /** Begins it, for a call that behaves differently inside one and would not begin it itself. */
    final void beginOnServer() throws SQLException {
        if (readOutside) {
            Session held = ready();
            if (!held.inTransaction()) {
                held.touch();
                held.dialect.execute("SELECT 1");
            }
            forgetReadsOutside();
        }
    }

    /** From here on the server and the driver treat the transaction as they would have, had the read been in it. */
    private void abortTransaction(Session held) throws SQLException {
        try {
            held.touch();
            held.dialect.execute("SELECT 'an earlier statement of this transaction has failed'::int");
        } catch (SQLException e) {
            if (held.isLostBy(e, true)) {
                throw e;
            }
        }
        forgetReadsOutside();
    }

    // Losing one.

    /** The error to give the caller for one from the driver. */
    final SQLException failed(@Nullable Session on, SQLException failure, Sent sent) {
        lock();
        try {
            if (on == null || on != session || closed) {
                return failure;
            }
            return isRevoked() || on.isLostBy(failure, readOnlyWanted()) ? lose(on, failure, sent) : failure;
        } finally {
            release();
        }
    }

    abstract boolean readOnlyWanted();

    private SQLException lose(Session lost, SQLException failure, Sent sent) {
        boolean revoked = isRevoked();
        boolean inTransaction = lost.inTransaction() || (sent != Sent.NOTHING_LASTING && !wanted.autoCommit());
        SQLException cause = failure;
        if (Thread.currentThread().isInterrupted()) {
            lost.abandonQuery();
            cause = Errors.cancelled(failure);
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
        keepUnjudged(dead);
        if (holds()) {
            suspectSiblings();
            letGo();
            discardResource();
        }
        session = null;
    }

    /** Only the next session can tell whether what ran on a lost one left state that the caller would miss. */
    private void keepUnjudged(Session lost) {
        if (lost.unjudged.isPending()) {
            history().unjudged = lost.unjudged;
        }
    }

    private boolean hasLostStateUnseen(Session held) throws SQLException {
        if (historyIfAny() instanceof History history && history.unjudged instanceof Unjudged earlier) {
            history.stateLost |= held.judge(earlier).changesSession();
            history.unjudged = null;
            if (history.stateLost) {
                letGo();
                giveBackSession(held);
            }
            return history.stateLost;
        }
        return false;
    }

    private void suspectSiblings() {
        // An interrupt can cost a connection too, and says nothing about the server.
        if (!Thread.currentThread().isInterrupted()) {
            handles.database.pool.suspectAll();
        }
    }

    // Hooks of the generated methods.

    final Connection raw() throws SQLException {
        beforeSetting();
        Session held = ready();
        if (held.dialect.settingsJoinTransaction()) {
            held.touch();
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
                share();
            }
        } catch (Error e) {
            abandonResource();
            throw e;
        } finally {
            release();
        }
    }

    final void share() {
        if (handles.sharing && session instanceof Session held && isOutermost()) {
            shareIfFree(held);
        }
    }

    private void shareIfFree(Session held) {
        if (closed || !holds()) {
            return;
        }
        if (held.isDirty()) {
            pin(PinReason.SESSION_STATE);
        }
        boolean kept = historyIfAny() instanceof History history && (history.pinned || history.inRequest);
        if (!kept
                && holdingChildren == 0
                && !held.inTransaction()
                && !(historyIfAny() instanceof History history && history.insertIds.keepSession(this, held))) {
            detach(held);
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

    final void pin(PinReason reason) {
        if ((handles.sharing || handles.placement != null) && !history().pinned) {
            history().pinned = true;
            if (handles.sharing) {
                handles.database.ledger.pinned(reason, session == null ? null : session.lastSql());
            }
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
        T inner = type != null && type.isInstance(raw) ? type.cast(raw) : raw.unwrap(type);
        undoLeftovers(from);
        from.emptyOutParameters();
        history().insertIds.draw("", this, from);
        from.markUnwrapped();
        pin(PinReason.UNWRAPPED);
        if (handles.placement instanceof Placement placement) {
            placement.unwrapped(this);
        }
        return inner;
    }

    // A null type is left for the driver to answer.

    static boolean isOwn(@Nullable Class<?> type, Object handle) {
        return type != null && type.isInterface() && type.isInstance(handle);
    }

    static boolean wraps(Wrapper raw, @Nullable Class<?> type) throws SQLException {
        return (type != null && type.isInstance(raw)) || raw.isWrapperFor(type);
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
        try {
            if (held.unjudged.isPending() && held.judge()) {
                pin(PinReason.SESSION_STATE);
                return;
            }
            if (historyIfAny() instanceof History history) {
                history.insertIds.leave(held);
            }
        } catch (SQLException e) {
            drop(held, e);
            return;
        }
        letGo();
        giveBackSession(held);
    }

    // Changing servers.

    /** Call before something that ties the connection to its session. */
    final void preferPrimary() throws SQLException {
        if (handles.placement instanceof Placement placement) {
            placement.preferPrimary(this);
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
            detach(held);
        } else if (attached) {
            letGo();
            giveBack();
        }
        return !attached;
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

    final @Nullable SQLWarning keptWarnings() {
        return historyIfAny() instanceof History history ? history.warnings : null;
    }

    // Giving it back.

    @Override
    public final void close() {
        if (closed) {
            return;
        }
        try {
            if (session == null) {
                closed = true;
                // Either this sees another thread's call, or that call sees the line above.
                if (isIdle() && session == null && anyChild() == null && former() == null) {
                    giveBack();
                    return;
                }
            }
            closeUnderLock();
        } catch (Error e) {
            closed = true;
            abandonResource();
            throw e;
        }
    }

    private void closeUnderLock() {
        if (!tryLock() && !lockAfterPool()) {
            abandon();
            return;
        }
        try {
            CLOSED.setRelease(this, true);
            closeUsed();
            if (former() instanceof FormerSession former) {
                former.release();
            }
        } finally {
            release();
        }
    }

    /** The pool's own thread may have the lock, to give the session back. That is no call to break off. */
    private boolean lockAfterPool() {
        if (historyIfAny() instanceof History history && history.insertIds.beingSaved) {
            lock();
            return true;
        }
        return tryLock();
    }

    private void closeUsed() {
        Session used = session;
        if (used != null && anyChild() == null) {
            giveBackSession(used);
            return;
        }
        boolean interrupted = Thread.interrupted();
        try {
            closeChildren();
            // A statement whose results were streamed has only now come to its end.
            if (handles.placement instanceof Placement placement) {
                placement.mayHaveCommitted(this);
            }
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

    /** Closes while another thread may be in a call, which must then reach no other borrower. */
    final synchronized void abandon() {
        closed = true;
        if (former() instanceof FormerSession former) {
            former.discard();
        }
        if (attached) {
            if (session instanceof Session used && holds()) {
                used.abandonQuery();
            }
            discardResource();
        }
    }

    private void giveBackSession(Session used) {
        session = null;
        if (holds() && used.leaveIfTidy()) {
            giveBack();
        } else {
            giveBack(Session::tidyOrThrow);
        }
    }

    /** Whether {@code on} is this handle's to use at this moment. Safe to call from any thread. */
    final boolean stillHolds(Session on) {
        return !closed && (session == on ? holds() : former() instanceof FormerSession former && former.holds(on));
    }

    final @Nullable FormerSession former() {
        return historyIfAny() instanceof History history ? history.former : null;
    }
}
