package dev.millpond.jdbc;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;

/**
 * The connection was lost after a statement or a commit was sent, so it may or may not have taken effect. Look at the
 * data before trying again. The SQL state is 08007.
 */
public final class OutcomeUnknownException extends SQLNonTransientConnectionException {
    private static final long serialVersionUID = 1;

    /** The cause is the driver's error. */
    public OutcomeUnknownException(String message, SQLException cause) {
        super(message, "08007", cause.getErrorCode(), cause);
    }
}
