package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Interrupt;
import dev.millpond.jdbc.internal.session.Session;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.sql.SQLException;

/**
 * Closes a logical connection: its statements and results first, and then its loan. A close that finds another thread
 * in a call does not return the session, but gives it up.
 */
abstract class ClosingLink extends Link {
    private static final VarHandle CLOSED = field(MethodHandles.lookup(), "closed", boolean.class);

    ClosingLink(Handles handles) {
        super(handles);
    }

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
            // The lock's release publishes it to calls, and nothing else needs it in any order.
            CLOSED.setOpaque(this, true);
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
        try (Interrupt unused = Interrupt.setAside()) {
            closeChildren();
            // A statement whose results were streamed has only now come to its end.
            if (handles.placement instanceof Placement placement) {
                placement.commits.mayHaveCommitted(this);
            }
        } finally {
            if (used == null) {
                giveBack();
            } else {
                giveBackSession(used);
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
}
