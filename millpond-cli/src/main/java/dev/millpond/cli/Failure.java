package dev.millpond.cli;

import java.util.Objects;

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
