package dev.millpond.jdbc;

import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Holds callers back until the pool has connected once, where that may take longer than their connection timeout. As on
 * HikariCP, that timeout then starts afterwards.
 */
final class FirstLogin {
    /** Between rejected logins, each of which may count towards locking the account. */
    private static final long PAUSE = TimeUnit.SECONDS.toNanos(1);

    /** One caller tries at a time. */
    private final ReentrantLock turn = new ReentrantLock();

    private final MillpondConfig config;
    private final Database database;
    private final long started = System.nanoTime();

    /** After a failure, the callers that have waited their turn share one login again. */
    private volatile boolean gaveUp;

    FirstLogin(MillpondConfig config, Database database) {
        this.config = config;
        this.database = database;
    }

    void await() throws SQLException {
        try {
            while (isNeeded()) {
                // Timed, since pinned callers who wait here may keep the one whose turn it is from a carrier.
                if (turn.tryLock(100, TimeUnit.MILLISECONDS)) {
                    try {
                        if (isNeeded()) {
                            attempt();
                        }
                    } finally {
                        turn.unlock();
                    }
                }
            }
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

    private void attempt() throws SQLException, InterruptedException {
        var loan = new Borrowed(database);
        try {
            loan.take(Math.max(timeLeft(), Startup.borrowNanos(config)));
            loan.release();
        } catch (SQLException e) {
            // A server that is still being set up may lack its database or its users.
            if (!database.login.isRejection(e) || patienceLeft() < PAUSE) {
                gaveUp = !Thread.currentThread().isInterrupted();
                throw e;
            }
            TimeUnit.NANOSECONDS.sleep(PAUSE);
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
