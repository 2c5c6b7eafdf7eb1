package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.handle.Link.Sent;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.sql.Unjudged;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** What a connection has lost with a session, and the errors that tell its caller so. Call under its lock. */
final class Losses {
    private Losses() {}

    static boolean hasLostTransaction(Link link) {
        return link.historyIfAny() instanceof History history && history.transactionLost;
    }

    static void checkNothingLost(Link link) throws SQLException {
        History history = link.historyIfAny();
        if (history != null && history.transactionLost) {
            throw lostTransaction(history);
        }
        if (history != null && history.stateLost) {
            throw Errors.stateLost(history.cause);
        }
    }

    /** Gives up a session that {@code failure} has cost, and returns the error for the caller. */
    static SQLException lose(Link link, Session lost, SQLException failure, Sent sent) {
        boolean revoked = link.isRevoked();
        boolean inTransaction = lost.inTransaction() || (sent != Sent.NOTHING_LASTING && !link.wanted.autoCommit());
        SQLException cause = failure;
        if (Thread.currentThread().isInterrupted()) {
            lost.abandonQuery();
            cause = Errors.cancelled(failure);
        }
        drop(link, lost, cause);
        link.history().transactionLost |= inTransaction;
        if (sent == Sent.COMMIT || sent == Sent.CONTROL || (sent == Sent.STATEMENT && !inTransaction)) {
            return Errors.outcomeUnknown(sent == Sent.COMMIT ? "commit" : "statement", cause);
        }
        if (revoked && !link.history().partlyCommitted) {
            return Errors.revoked(link.handles.database.pool.name());
        }
        return inTransaction ? lostTransaction(link.history()) : cause;
    }

    private static SQLException lostTransaction(History history) {
        return history.partlyCommitted ? Errors.partlyCommitted(history.cause) : Errors.transactionLost(history.cause);
    }

    /** Gives up a dead session, and records what was lost with it. */
    static void drop(Link link, Session dead, @Nullable SQLException cause) {
        History record = link.history();
        record.transactionLost |= dead.inTransaction();
        record.partlyCommitted = dead.isPartlyCommitted();
        record.stateLost |= hasStateToLose(link, dead);
        record.cause = cause;
        keepUnjudged(link, dead);
        link.discardSession();
    }

    /** Whether another session could not be made like it. A schema that was set in a transaction may be rolled back. */
    static boolean hasStateToLose(Link link, Session held) {
        return held.isDirty() || (held.isUncertainOf(Setting.SCHEMA) && link.wanted.get(Setting.SCHEMA) != null);
    }

    /** Only the next session can tell whether what ran on a lost one left state that the caller would miss. */
    static void keepUnjudged(Link link, Session lost) {
        if (lost.unjudged.isPending()) {
            link.history().unjudged = lost.unjudged;
        }
    }

    static boolean mayHaveLostState(Link link) {
        return link.historyIfAny() instanceof History history && history.unjudged != null;
    }

    /** Asks that question on {@code next}, which goes back if the caller cannot go on. */
    static boolean hasLostStateUnseen(Link link, Session next) throws SQLException {
        if (link.historyIfAny() instanceof History history && history.unjudged instanceof Unjudged earlier) {
            history.stateLost |= next.judge(earlier).changesSession();
            history.unjudged = null;
            if (history.stateLost) {
                link.returnSession(next);
            }
            return history.stateLost;
        }
        return false;
    }
}
