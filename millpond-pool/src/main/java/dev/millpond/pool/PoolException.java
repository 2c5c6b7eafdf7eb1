package dev.millpond.pool;

import org.jspecify.annotations.Nullable;

/** A pool could not lend a resource. The cause, if any, is the last failure to open one. */
public abstract sealed class PoolException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private PoolException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }

    /** The wait ran out. The message gives the counts and the longest holders. */
    public static final class Timeout extends PoolException {
        private static final long serialVersionUID = 1;

        Timeout(String message, @Nullable Throwable cause) {
            super(message, cause);
        }
    }

    /** The limit on waiters was reached, so the caller did not wait. */
    public static final class TooManyWaiters extends PoolException {
        private static final long serialVersionUID = 1;

        TooManyWaiters(String message) {
            super(message, null);
        }
    }

    /** Opening failed in a way that waiting does not cure, such as a rejected password. */
    public static final class OpenFailed extends PoolException {
        private static final long serialVersionUID = 1;

        OpenFailed(String message, Throwable cause) {
            super(message, cause);
        }
    }

    /** Every holder was in {@link Pool#use} and waiting for a second resource. This caller was refused so that the rest can go on. */
    public static final class Deadlock extends PoolException {
        private static final long serialVersionUID = 1;

        Deadlock(String message) {
            super(message, null);
        }
    }

    /** The pool is closed. */
    public static final class Closed extends PoolException {
        private static final long serialVersionUID = 1;

        Closed(String pool) {
            super("Pool " + pool + " is closed.", null);
        }
    }
}
