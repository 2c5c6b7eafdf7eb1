package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.lane.Reputation;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.lane.Sleepers;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.jdbc.internal.sql.TextCache;
import dev.millpond.pool.Action;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Chooses, for one server, between a session and a lane. Thread-safe.
 *
 * <p>Batching is what waiters do. While a session is free, a read runs on it from its caller's own thread, so a pool
 * with room has no step that all callers share. Only a plain read that would have to wait, and whose text is known to be
 * quick and small, joins a lane; so does one that finds the lanes {@linkplain Lanes#isCrowded crowded}. Every other read, and every read that a lane hands back, takes a session.
 */
public final class Router {
    private static final int KNOWN_TEXTS = 16 * 1024;
    private static final int KNOWN_CHARACTERS = 4 * 1024 * 1024;
    private static final long BETWEEN_PINGS = TimeUnit.SECONDS.toNanos(5);

    public final Database database;
    final Limits limits;
    private final Function<Action<Session>, Database> lanePool;
    private final TextCache<Reputation> reputations = new TextCache<>(KNOWN_TEXTS, KNOWN_CHARACTERS);
    private final AtomicLong nextPing = new AtomicLong(System.nanoTime());
    private final Sleepers sleepers = new Sleepers();
    private final ReentrantLock opening = new ReentrantLock();
    private volatile @Nullable Lanes lanes;
    private volatile boolean closed;

    /** {@code lanePool} makes the lanes' pool when it is first needed, given the last step of its logins. */
    public Router(Database database, Limits limits, Function<Action<Session>, Database> lanePool) {
        this.database = database;
        this.limits = limits;
        this.lanePool = lanePool;
    }

    /** Whether the server is one that has lanes. That may be unknown, and so false, until the first login. */
    public boolean hasLanes() {
        Syntax syntax = database.login.profile().syntax();
        return syntax == Syntax.POSTGRESQL || syntax == Syntax.MYSQL;
    }

    @Nullable
    Lanes lanesIfOpen() {
        return lanes;
    }

    public Lanes lanes() throws SQLException {
        Lanes open = lanes;
        if (open != null) {
            return open;
        }
        opening.lock();
        try {
            if (closed) {
                throw new SQLNonTransientConnectionException("Pool " + database.pool.name() + " is closed.", "08003");
            }
            open = lanes;
            if (open == null) {
                open = new Lanes(database, limits.readConnections(), limits.maximumWaiters(), lanePool);
                lanes = open;
            }
            return open;
        } finally {
            opening.unlock();
        }
    }

    /** Whether a plain read is to take a session that is free. */
    public boolean prefersSession(Reputation reputation) {
        return !(lanes instanceof Lanes open && open.isCrowded() && reputation.isQuick());
    }

    public Reputation reputation(String sql) {
        Reputation known = reputations.get(sql);
        if (known == null) {
            known = new Reputation();
            reputations.put(sql, known);
        }
        return known;
    }

    /**
     * Has a lane answer a plain read that found no session free. Returns null if it is to run on a session instead.
     *
     * @param nanos how long to wait
     * @throws TimeoutException if that was not long enough
     * @throws CancellationException if the read was cancelled
     */
    public @Nullable Rows batch(Read read, long nanos) throws SQLException, TimeoutException {
        ReadRoute route = offer(read);
        Rows rows = null;
        if (route == ReadRoute.BATCHED) {
            rows = await(read, sleepers.await(read, nanos));
            if (rows == null && read.wasSent()) {
                route = ReadRoute.RAN_AGAIN;
            } else if (rows == null) {
                route = read.isWelcome() ? ReadRoute.NO_READ_CONNECTION : ReadRoute.NOT_KNOWN_QUICK;
            }
        }
        if (read.counted != null) {
            database.ledger.reads.takeBack(read.counted);
        }
        read.counted = route;
        count(route);
        return rows;
    }

    private ReadRoute offer(Read read) throws SQLException {
        // Resetting always is for applications whose SQL hides session state.
        if (!Lanes.fits(read.request) || database.options.sessionReset() == SessionReset.ALWAYS) {
            return ReadRoute.OWN_SETTINGS;
        }
        if (!read.isWelcome()) {
            return ReadRoute.NOT_KNOWN_QUICK;
        }
        return lanes().offer(read) ? ReadRoute.BATCHED : ReadRoute.NO_READ_CONNECTION;
    }

    /** What arrives just as the wait ends still counts. */
    static <T extends @Nullable Object> T await(CompletableFuture<T> turn, long nanos)
            throws SQLException, TimeoutException {
        try {
            return turn.get(nanos, TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            if (turn.cancel(false)) {
                throw Database.toSql(new InterruptedException("The thread was interrupted during a read."));
            }
        } catch (TimeoutException e) {
            if (turn.cancel(false)) {
                throw e;
            }
        } catch (ExecutionException e) {
            throw new IllegalStateException("No wait ends with a failure.", e);
        }
        return turn.join();
    }

    /** Learns from a plain read that has run on a session. Returns whether its result was large. */
    public boolean ranAlone(Reputation reputation, long elapsed, long bytes) {
        if (bytes > Reputation.LARGE_BYTES) {
            reputation.wasLarge();
            return true;
        }
        if (database.distance.subtractFrom(elapsed) <= Reputation.SLOW_NANOS) {
            reputation.ranWell();
            if (lanes instanceof Lanes open) {
                open.ranAlone(elapsed);
            }
        } else {
            reputation.ranBadly();
            measureDistance();
        }
        return false;
    }

    /** A quick text's failures are left to the lanes to count, since they also see its successes. */
    public void failedAlone(Reputation reputation) {
        if (!reputation.isQuick()) {
            reputation.ranBadly();
        }
    }

    /** A slow read may mean that the network has slowed, where batching helps most. */
    private void measureDistance() {
        long now = System.nanoTime();
        long due = nextPing.get();
        if (now - due >= 0 && nextPing.compareAndSet(due, now + BETWEEN_PINGS)) {
            database.background.execute(this::ping);
        }
    }

    private void ping() {
        var loan = new Borrowed(database);
        try {
            loan.take(limits.connectionTimeout().getAsLong());
            if (!loan.session().ping()) {
                loan.discard(true);
            }
        } catch (SQLException e) {
            loan.discard(true);
        } finally {
            loan.release();
        }
    }

    public void count(ReadRoute route) {
        database.ledger.reads.add(route);
    }

    public Map<ReadRoute, Long> routes() {
        return database.ledger.reads.snapshot();
    }

    /** The error for a read that has waited out the connection timeout. */
    public SQLException timedOut(String advice, @Nullable Throwable cause) {
        long millis = TimeUnit.NANOSECONDS.toMillis(limits.connectionTimeout().getAsLong());
        return new SQLTransientConnectionException(
                database.pool.name() + ": a read got no connection within " + millis + " ms. " + advice,
                "08001",
                cause);
    }

    public long connectionTimeout() {
        return limits.connectionTimeout().getAsLong();
    }

    /** Closes the lanes, and then no others open. */
    public void close(Duration grace) {
        opening.lock();
        try {
            closed = true;
        } finally {
            opening.unlock();
        }
        if (lanes instanceof Lanes open) {
            open.database.close(grace);
        }
    }
}
