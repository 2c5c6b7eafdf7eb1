package dev.millpond.jdbc.internal.lane;

import java.sql.Connection;
import java.sql.SQLException;

/** How long an empty round trip takes on one connection. Its holder measures; any thread may read. */
final class Distance {
    /** A round trip this short costs less than planning a few simple queries. */
    private static final long NEAR_NANOS = 100_000;

    private static final long BETWEEN_PINGS = 250_000_000;
    private static final int PING_SECONDS = 5;

    private final Connection connection;
    private volatile long nanos;
    private long confirmed;

    Distance(Connection connection) throws SQLException {
        this.connection = connection;
        ping();
    }

    long nanos() {
        return nanos;
    }

    boolean isNear() {
        return nanos < NEAR_NANOS;
    }

    /**
     * Returns how much of a call's time was the server's. This may ping: after a long call, which could mean that the
     * network has slowed, and now and then on a lane, whose batches say little about an empty round trip.
     */
    long subtractFrom(long elapsed, long now, boolean onLane, boolean mayPing) throws SQLException {
        if (elapsed < nanos) {
            nanos = elapsed;
        }
        long age = now - confirmed;
        if (elapsed < NEAR_NANOS) {
            confirmed = now;
        } else if (mayPing
                && age > BETWEEN_PINGS
                && (elapsed - nanos > Query.SLOW_NANOS || (onLane && age > 200 * nanos))) {
            ping();
        }
        return Math.max(0, elapsed - nanos);
    }

    /** A busy machine delays a ping as a network would, so a middling one is repeated. */
    private void ping() throws SQLException {
        long best = Long.MAX_VALUE;
        int pings = 0;
        do {
            long start = System.nanoTime();
            boolean answered = connection.isValid(PING_SECONDS);
            confirmed = System.nanoTime();
            if (!answered) {
                throw new SQLException("The server did not answer a ping", "08006");
            }
            best = Math.min(best, confirmed - start);
        } while (++pings < 3 && best >= NEAR_NANOS && best < Query.SLOW_NANOS);
        nanos = best;
    }
}
