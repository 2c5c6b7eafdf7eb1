package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.pool.WatchedSocket.Probe;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A session's link to its server: whether that is alive, and the ways to end it. */
final class Wire {
    /** With no socket to look at, a connection that has been silent for this long is pinged before it is used. */
    private static final long UNWATCHED_TRUST = TimeUnit.MILLISECONDS.toNanos(500);

    private final Connection raw;
    private final Dialect dialect;
    private final Sockets sockets;
    private final Options options;
    private final Executor background;
    private final boolean pingsWhenSilent;
    private long lastHeard = System.nanoTime();

    /** What shows without sending anything. */
    enum Sign {
        ALIVE,
        /** Only a ping can tell. */
        UNCLEAR,
        DEAD
    }

    Wire(Connection raw, Dialect dialect, Sockets sockets, Options options, Executor background) {
        this.background = background;
        this.raw = raw;
        this.dialect = dialect;
        this.sockets = sockets;
        this.options = options;
        this.pingsWhenSilent = sockets.count() == 0 && dialect.isRemote();
    }

    Sign sign() throws SQLException {
        if (sockets.count() > 0) {
            Probe probe = sockets.probe();
            while (probe == Probe.DATA && dialect.isReplyOwed()) {
                probe = dialect.collectReply() ? sockets.probe() : Probe.CLOSED;
            }
            // Unasked bytes are a farewell, a notification, or more of a result that is still being read.
            return probe == Probe.QUIET ? Sign.ALIVE : probe == Probe.DATA ? Sign.UNCLEAR : Sign.DEAD;
        }
        if (raw.isClosed()) {
            return Sign.DEAD;
        }
        boolean doubt =
                pingsWhenSilent && (System.nanoTime() - lastHeard > UNWATCHED_TRUST || dialect.hasUnaskedBytes());
        return doubt ? Sign.UNCLEAR : Sign.ALIVE;
    }

    void gatherReplies() {
        sockets.gatherReplies();
    }

    long bytesReceived() {
        return sockets.count() == 0 ? -1 : sockets.bytesReceived();
    }

    void heard() {
        if (pingsWhenSilent) {
            lastHeard = System.nanoTime();
        }
    }

    /** One round trip, which neither opens nor disturbs a transaction. */
    boolean ping(boolean inTransaction, boolean autoCommit) throws SQLException {
        int seconds =
                (int) Math.clamp(Math.ceilDiv(options.validationTimeout().toMillis(), 1000), 1, Integer.MAX_VALUE);
        if (options.testQuery() == null || inTransaction) {
            if (!raw.isValid(seconds)) {
                return false;
            }
        } else {
            try (Statement statement = raw.createStatement()) {
                statement.setQueryTimeout(seconds);
                statement.execute(options.testQuery());
            }
            dialect.forgetStatementOptions();
            if (!autoCommit) {
                raw.rollback();
            }
            dialect.cleaner().forgetChangeReport();
        }
        heard();
        return !sockets.anyClosed();
    }

    boolean isLostBy(SQLException failure) throws SQLException {
        int depth = 0;
        // A batch's error carries the server's as its next exception.
        for (SQLException each = failure; each != null && depth++ < 10; each = each.getNextException()) {
            if (dialect.isFatal(each)) {
                return true;
            }
        }
        return raw.isClosed() || sockets.anyClosed();
    }

    /** Breaks the connection under a call that will not return. Any thread may call it. */
    void cut() {
        sockets.close();
        try {
            raw.abort(background);
        } catch (SQLException | RuntimeException e) {
            Database.LOG.log(Level.DEBUG, "A connection could not be aborted.", e);
        }
    }

    void abort() throws SQLException {
        sockets.close();
        raw.abort(Runnable::run);
    }

    void close() {
        closeQuietly(raw);
        sockets.close();
    }

    static void closeQuietly(@Nullable Connection connection) {
        try {
            if (connection != null) {
                connection.close();
            }
        } catch (SQLException | RuntimeException e) {
            Database.LOG.log(Level.DEBUG, "A connection could not be closed.", e);
        }
    }
}
