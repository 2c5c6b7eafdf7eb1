package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Handover;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.PoolException;
import java.sql.SQLException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A logical connection's hold on a session: takes one from the pool and gives it back, while any other thread may close
 * the connection. {@link Link} decides when.
 */
abstract class Attachment extends Guarded {
    /** Those of the server that the connection is on. See {@link Placement}. */
    Handles handles;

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

    Attachment(Handles handles) {
        this.handles = handles;
    }

    final boolean isAttached() {
        return attached;
    }

    final boolean isRevoked() {
        return attached && !holds();
    }

    /** Whether the session is still this handle's. */
    final boolean isHolding() {
        return !closed && holds();
    }

    final void checkOpen() throws SQLException {
        if (closed) {
            throw Errors.closed("connection");
        }
        if (isRevoked()) {
            throw Errors.revoked(handles.database.pool.name());
        }
    }

    // Taking a session.

    /** Borrows for a handle that no other thread knows of yet. */
    final void attachFirst() throws SQLException {
        borrowWithin(null, false);
        attached = true;
    }

    /** A null timeout is the pool's own. */
    final void attach(@Nullable Duration timeout) throws SQLException {
        // On a private database a spare would be another, empty one.
        boolean stalled = borrowWithin(timeout, handles.borrowsLate() && !handles.database.isPrivate());
        keepUnlessClosed();
        if (stalled) {
            noteStall();
        }
    }

    abstract void noteStall();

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

    /** Returns whether the pool had stalled until it lent a spare. */
    private boolean borrowWithin(@Nullable Duration timeout, boolean late) throws SQLException {
        try {
            if (late) {
                return borrowLate(handles.database.pool, timeout);
            }
            if (timeout == null) {
                borrow(handles.database.pool);
            } else {
                borrow(handles.database.pool, timeout);
            }
            return false;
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
    final synchronized void letGo() {
        session = null;
        attached = false;
    }

    /** Trades the session, after {@link #letGo}, for another. */
    final void attachReplacement() throws SQLException {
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

    // Giving it back.

    /** Gives up the session, which has died. */
    final void discardSession() {
        if (holds()) {
            suspectSiblings();
            letGo();
            discardResource();
        }
        session = null;
    }

    final void suspectSiblings() {
        // An interrupt can cost a connection too, and says nothing about the server.
        if (!Thread.currentThread().isInterrupted()) {
            handles.database.pool.suspectAll();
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

    /** Gives the session back, and goes on without one. */
    final void returnSession(Session held) {
        letGo();
        giveBackSession(held);
    }

    final void giveBackSession(Session used) {
        session = null;
        if (holds() && Handover.leaveIfTidy(used)) {
            giveBack();
        } else {
            giveBack(Handover::tidy);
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
