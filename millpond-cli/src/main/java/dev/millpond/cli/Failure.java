package dev.millpond.cli;

import java.sql.SQLException;
import java.util.Objects;
import redis.clients.jedis.exceptions.JedisAccessControlException;

/** A reason to stop, worded for the user. */
final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    Failure(String message) {
        super(message);
    }

    /** Says what was being done, then why it failed. */
    Failure(String doing, Throwable cause) {
        super(doing + ": " + reason(cause), cause);
    }

    /** A failure to connect. If the server refused the login, says how to give another. */
    static Failure cannotConnect(Throwable cause) {
        boolean refused = cause instanceof JedisAccessControlException
                || String.valueOf(cause.getMessage()).startsWith("NOAUTH")
                || (cause instanceof SQLException sql && isRefusedLogin(sql));
        return refused
                ? new Failure("Cannot connect: " + reason(cause) + " (the login comes from --user, and from "
                        + Workload.PASSWORD + " or --ask-password)")
                : new Failure("Cannot connect", cause);
    }

    /** PostgreSQL's driver gives 08004 when the server wants a password and there is none. */
    private static boolean isRefusedLogin(SQLException failure) {
        return String.valueOf(failure.getSQLState()).matches("28...|08004");
    }

    /** The message of the failure in this chain, which coroutines may have wrapped. */
    static String describe(Throwable thrown) {
        for (Throwable link = thrown; link != null; link = link.getCause()) {
            if (link instanceof Failure) {
                return String.valueOf(link.getMessage());
            }
        }
        return reason(thrown);
    }

    static Throwable root(Throwable thrown) {
        return thrown.getCause() == null ? thrown : root(thrown.getCause());
    }

    /** Drivers often say only "connection failed", and leave the reason to the root cause. */
    private static String reason(Throwable thrown) {
        Throwable root = root(thrown);
        String outer = Objects.requireNonNullElse(thrown.getMessage(), thrown.toString());
        return root.getMessage() == null || outer.contains(root.getMessage()) ? outer : outer + " (" + root + ")";
    }
}
