package dev.millpond.jdbc.internal.session;

/**
 * The thread's interrupt flag, set aside for a {@code try} block. While the flag is set, a wait for the server sends a
 * cancel, which could stop the pool's own work or hit the caller's next statement.
 */
public enum Interrupt implements AutoCloseable {
    NONE,
    PENDING;

    /** Clears the flag until the result is closed. */
    public static Interrupt setAside() {
        return Thread.interrupted() ? PENDING : NONE;
    }

    @Override
    public void close() {
        if (this == PENDING) {
            Thread.currentThread().interrupt();
        }
    }
}
