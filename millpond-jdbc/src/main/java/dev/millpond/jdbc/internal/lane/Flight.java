package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Action;
import dev.millpond.pool.Lease;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A batch on a session, from sending it to giving the session back. */
final class Flight {
    private static final long BETWEEN_CANCELS = 100_000_000;
    private static final Duration CANCEL_PATIENCE = Duration.ofSeconds(2);

    final Batch batch;
    private final Lease<Session> lease;
    private final Session session;
    private final ReadSession lane;
    final long started;

    /** Whether the caller does the I/O itself, and so cannot leave before the call returns. */
    final boolean direct;

    // Guarded by the lock of Lanes while the flight is listed there, and fixed afterwards.
    boolean slow;
    int ticks;
    boolean interruptSeen;
    private @Nullable Thread canceller;
    private long firstCancel;
    private long lastCancel;
    private boolean aborted;

    // The runner's own.
    List<Rows> results = List.of();

    @Nullable
    Throwable failure;

    boolean dead;

    /** The session was found dead before anything was sent. */
    boolean unsent;

    /** The server's time for the whole batch. */
    long cost;

    Flight(Batch batch, Borrowed borrowed, long started, boolean direct) {
        this.batch = batch;
        this.lease = borrowed.lease();
        this.session = borrowed.session();
        this.lane = borrowed.lane();
        this.started = started;
        this.direct = direct;
        this.slow = batch.size() == 1 && batch.first().isSlow();
    }

    /** Makes the call. Whatever goes wrong is recorded, because callers are waiting to be told. */
    void run() {
        try {
            // A farewell from the server takes a ping to tell from a notice. A repeatable read finds out by failing.
            if (session.seemsAlive(batch.first().repeatable)) {
                results = lane.run(batch);
            } else {
                dead = unsent = true;
                failure = new SQLException("The connection was closed while it was idle.", "08003");
            }
        } catch (SQLException e) {
            failure = e;
            dead = isLostBy(e);
        } catch (RuntimeException | Error e) {
            failure = e;
            dead = true; // The driver may have stopped in the middle of a reply.
        }
    }

    private boolean isLostBy(SQLException error) {
        try {
            return session.isLostBy(error, true);
        } catch (RuntimeException e) {
            error.addSuppressed(e);
            return true;
        }
    }

    /** Works out {@link #cost}, which may take a round trip. */
    void measure() {
        if (dead || Thread.currentThread().isInterrupted()) {
            return;
        }
        long now = System.nanoTime();
        try {
            // Nothing could stop a ping at the deadline of a caller who makes it.
            cost = lane.distance.subtractFrom(now - started, now, !direct, !direct || batch.first().timeout == 0);
        } catch (SQLException | RuntimeException e) {
            dead = true;
        }
    }

    long roundTrip() {
        return lane.distance.nanos();
    }

    /** Whether an interrupt of a direct caller has spoiled the call. */
    boolean wasInterrupted() {
        return interruptSeen
                || (direct
                        && !unsent
                        && (lane.wasInterrupted()
                                || (dead && batch.first().caller.isInterrupted())));
    }

    boolean isCancelled() {
        return canceller != null;
    }

    /** Asks the server to stop. Asks again now and then, since a request that falls between statements is lost. */
    void cancel(long now) {
        if (canceller == null) {
            firstCancel = now;
        } else if (canceller.isAlive() || now - lastCancel < BETWEEN_CANCELS) {
            return;
        }
        lastCancel = now;
        canceller = Thread.ofVirtual().name("millpond-read-cancel").start(() -> session.cancellation.cancel(1));
    }

    /** Keeps cancelling, and cuts the connection if that has no effect. */
    void insist(long now, boolean callerIsWaiting) {
        long patience = callerIsWaiting ? 3 * BETWEEN_CANCELS : CANCEL_PATIENCE.toNanos();
        if (!aborted && now - firstCancel > patience + 8 * roundTrip()) {
            aborted = true;
            Thread.ofVirtual().name("millpond-read-abort").start(session::cut);
        }
        cancel(now);
    }

    /** Gives the session back, once no cancellation can still hit its next statement. */
    void release(Sessions sessions) {
        boolean quiet;
        try {
            quiet = canceller == null || canceller.join(CANCEL_PATIENCE);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            quiet = false;
        }
        if (dead || aborted || !quiet) {
            lease.discard();
            if (canceller == null && failure instanceof SQLException) {
                sessions.suspectAll();
            }
        } else if (session.leaveIfTidy()) {
            lease.close();
        } else {
            lease.closeAfter(unused -> clean());
        }
    }

    private void clean() throws Exception {
        Action<Session> reset = session.tidy();
        if (reset != null) {
            reset.run(session);
            lane.afterReset();
        }
    }
}
