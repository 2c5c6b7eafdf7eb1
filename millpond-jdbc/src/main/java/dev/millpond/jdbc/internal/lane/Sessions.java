package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.pool.PoolException;
import dev.millpond.pool.PoolListener;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The pool of read-only sessions that lanes borrow from. */
final class Sessions implements PoolListener {
    private final Database lanes;
    private final Database main;
    private volatile int primary;
    private volatile @Nullable Throwable lastConnectFailure;

    Sessions(Database lanes, Database main) {
        this.lanes = lanes;
        this.main = main;
        this.primary = main.primary();
    }

    /** Borrows an idle session, or returns null. Only a caller who is not in a hurry waits for one to be checked. */
    @Nullable
    Borrowed tryBorrow(boolean inAHurry) {
        followPrimary();
        try {
            return Borrowed.of((inAHurry ? lanes.pool.tryGet(Duration.ZERO) : lanes.pool.tryGet()).orElse(null));
        } catch (PoolException e) {
            return null; // A lane will meet it too, if it lasts.
        }
    }

    /**
     * Borrows a session, or returns null if none came in time.
     *
     * @throws PoolException if waiting is pointless: the pool is closed, or the password was rejected
     */
    @Nullable
    Borrowed borrow() {
        followPrimary();
        try {
            return Borrowed.of(lanes.pool.get());
        } catch (PoolException.Timeout | InterruptedException e) {
            return null;
        }
    }

    /** A demoted primary still answers reads, with ever older data. Only the writers can notice. */
    private void followPrimary() {
        if (primary != main.primary()) {
            synchronized (this) {
                int current = main.primary();
                if (primary != current) {
                    lanes.pool.evictAll();
                    primary = current;
                }
            }
        }
    }

    void suspectAll() {
        lanes.pool.suspectAll();
    }

    @Nullable
    Throwable lastConnectFailure() {
        return lastConnectFailure;
    }

    /** What to do about a read that got no connection. */
    String advice(@Nullable Throwable connectFailure) {
        if (lanes.pool.isSuspended()) {
            return "The pool is suspended.";
        }
        return connectFailure == null
                ? "Raise readConnections or connectionTimeout, or speed up the slow reads."
                : "The last attempt to connect failed: " + connectFailure.getMessage();
    }

    @Override
    public void opened(long openNanos) {
        lastConnectFailure = null;
    }

    @Override
    public void openFailed(Throwable failure) {
        lastConnectFailure = failure;
    }
}
