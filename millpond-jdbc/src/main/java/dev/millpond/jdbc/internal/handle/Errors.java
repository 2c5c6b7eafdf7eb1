package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.OutcomeUnknownException;
import dev.millpond.jdbc.SessionLostException;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import org.jspecify.annotations.Nullable;

/** What the handles tell their callers. */
final class Errors {
    private Errors() {}

    static SQLException closed(String what) {
        return new SQLNonTransientConnectionException("This " + what + " is closed.", "08003");
    }

    static SQLException closedChild(String what) {
        return new SQLException("This " + what + " is closed.", "55000");
    }

    static SQLException poolClosed(String pool) {
        return new SQLNonTransientConnectionException("Pool " + pool + " is closed.", "08003");
    }

    static SQLException revoked(String pool) {
        return new SQLNonTransientConnectionException(
                "This connection is closed: pool " + pool + " took it back, because the pool closed or the connection"
                        + " was held past leakDetectionThreshold. Whatever was uncommitted was rolled back.",
                "08003");
    }

    static SQLException interruptedBeforeSending() {
        return new SQLException(
                "The thread is interrupted, so the statement was not sent.", "HY008", new InterruptedException());
    }

    static SQLException cancelled() {
        return new SQLException(
                "The query was cancelled, because the thread was interrupted.", "HY008", new InterruptedException());
    }

    /** The server's error for a statement that an interrupt has cancelled, with that interrupt among its causes. */
    static SQLException cancelled(SQLException answer) {
        if (answer.getCause() instanceof InterruptedException) {
            return answer;
        }
        var interrupt = new InterruptedException("The thread was interrupted, which cancelled the query.");
        interrupt.initCause(answer);
        return new SQLException(answer.getMessage(), answer.getSQLState(), answer.getErrorCode(), interrupt);
    }

    static SQLException outcomeUnknown(String what, SQLException cause) {
        return new OutcomeUnknownException(
                "Outcome unknown: the connection was lost after the " + what + " was sent, so it may or may not have"
                        + " taken effect. It was not sent again. Cause: " + cause.getMessage(),
                cause);
    }

    static SQLException transactionLost(@Nullable SQLException cause) {
        return new SessionLostException(
                "The connection was lost inside a transaction, which the server rolls back. Call rollback() before"
                        + " using this connection again." + because(cause),
                cause);
    }

    static SQLException partlyCommitted(@Nullable SQLException cause) {
        return new OutcomeUnknownException(
                "Outcome unknown: the connection was lost inside a transaction, of which DDL or a procedure may have"
                        + " committed a part. Call rollback() before using this connection again." + because(cause),
                cause);
    }

    private static String because(@Nullable SQLException cause) {
        return cause == null ? "" : " Cause: " + cause.getMessage();
    }

    static SQLException stateLost(@Nullable SQLException cause) {
        return new SessionLostException(
                "The connection was lost, and its session held state that cannot be restored, such as temporary"
                        + " tables, locks or variables. Close this connection and borrow another.",
                cause);
    }

    static SQLException notRepeatable() {
        return new SessionLostException(
                "The connection was replaced, and this statement has a parameter that cannot be bound twice, such as"
                        + " a stream or a LOB. Nothing was sent. Set its parameters, or add its batch, again.",
                null);
    }

    /** With the state of PostgreSQL's own error for a session that has drawn nothing. */
    static SQLException idOfUnknownOrigin() {
        return new SQLException(
                "The last insert id or sequence value is not yet defined for this connection: nothing shows that it drew"
                        + " one, and the session's may be an earlier borrower's. Use getGeneratedKeys() or RETURNING.",
                "55000");
    }

    static SQLException earlierValueGone(String what, boolean sharing) {
        return new SessionLostException(
                "This connection cannot give " + what + ": the physical connection that had it was "
                        + (sharing ? "shared with other callers or " : "")
                        + "replaced, or never had it. Use getGeneratedKeys(), RETURNING or the update count instead.",
                null);
    }
}
