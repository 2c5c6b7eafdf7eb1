package dev.millpond.jdbc;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import org.jspecify.annotations.Nullable;

/**
 * The call depends on something that went with an earlier physical connection: a transaction, session state or an
 * insert id. The message says which, and how to go on. The SQL state is 08006.
 */
public final class SessionLostException extends SQLNonTransientConnectionException {
    private static final long serialVersionUID = 1;

    /** The cause is the driver's error, if there was one. */
    public SessionLostException(String message, @Nullable SQLException cause) {
        super(message, "08006", cause);
    }
}
