package dev.millpond.jdbc;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Holds callers back until the pool has connected once, where that may take longer than their connection timeout. As on
 * HikariCP, that timeout then starts afterwards.
 */
final class FirstLogin {
    /** Between rejected logins, each of which may count towards locking the account. */
    private static final long PAUSE = TimeUnit.SECONDS.toNanos(1);

    /** One caller tries at a time. */
    private final AtomicBoolean trying = new AtomicBoolean();

    private final MillpondConfig config;
    private final Database database;
    private final long started = System.nanoTime();

    private long nextAttempt = started; // Guarded by trying.

    /** The cause to give a caller whose own timeout runs out. */
    volatile @Nullable SQLException lastFailure;

    /** After a failure, the callers that have waited their turn share one login again. */
    private volatile boolean gaveUp;

    FirstLogin(MillpondConfig config, Database database) {
        this.config = config;
        this.database = database;
    }

    /** Returns false if the caller's own timeout, in nanoseconds, ran out first. */
    boolean await(long timeout) throws SQLException {
        long began = System.nanoTime();
        try {
            while (isNeeded()) {
                long waited = System.nanoTime() - began;
                if (waited >= timeout) {
                    return false;
                }
                if (trying.compareAndSet(false, true)) {
                    try {
                        attempt(began, timeout);
                    } finally {
                        trying.set(false);
                    }
                } else {
                    // Not a lock, on which pinned callers could keep its holder from a carrier for good.
                    NANOSECONDS.sleep(Math.min(Math.clamp(waited / 8, PAUSE / 200, PAUSE / 4), timeout - waited));
                }
            }
            return true;
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
    }

    private boolean isNeeded() {
        return !database.hasConnected()
                && !gaveUp
                && config.getInitializationFailTimeout() > 0
                && (patienceLeft() > 0 || timeLeft() > Startup.borrowNanos(config));
    }

    private void attempt(long began, long timeout) throws SQLException, InterruptedException {
        NANOSECONDS.sleep(Math.min(nextAttempt - System.nanoTime(), timeout - (System.nanoTime() - began)));
        long left = timeout - (System.nanoTime() - began);
        if (left <= 0 || !isNeeded()) {
            return;
        }
        var loan = new Borrowed(database);
        try {
            loan.take(Math.min(left, Math.max(timeLeft(), Startup.borrowNanos(config))));
            loan.release();
        } catch (SQLException e) {
            lastFailure = e;
            if (database.login.isRejection(e) && patienceLeft() >= PAUSE) {
                // A server that is still being set up may lack its database or its users.
                nextAttempt = System.nanoTime() + PAUSE;
            } else if (System.nanoTime() - began < timeout) {
                gaveUp = !Thread.currentThread().isInterrupted();
                throw e;
            }
        }
    }

    private long patienceLeft() {
        long patience = TimeUnit.MILLISECONDS.toNanos(config.getInitializationFailTimeout() - 1);
        return Math.min(patience, Long.MAX_VALUE / 4) - (System.nanoTime() - started);
    }

    /** Enough for a login that is given up, and for the next, which gets twice as long. */
    private long timeLeft() {
        return patienceLeft() + 3 * Startup.loginTimeout(config).toNanos();
    }
}
