package dev.millpond.jdbc;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import org.jspecify.annotations.Nullable;

/**
 * The connection was lost after a statement or a commit was sent, so it may or may not have taken effect; or inside a
 * transaction of which DDL or a procedure may have committed a part. Look at the data before trying again. The SQL state
 * is 08007.
 */
public final class OutcomeUnknownException extends SQLNonTransientConnectionException {
    private static final long serialVersionUID = 1;

    /** The cause is the driver's error, if there was one. */
    public OutcomeUnknownException(String message, @Nullable SQLException cause) {
        super(message, "08007", cause == null ? 0 : cause.getErrorCode(), cause);
    }
}
