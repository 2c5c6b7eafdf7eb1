package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.MillpondConfig;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.pool.PoolException;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Gets reads to the server and their results back.
 *
 * <p><b>Seats.</b> There is a seat for each connection. A caller who finds one free and nobody waiting takes it and
 * does its own I/O. Otherwise it joins the {@link Backlog} and parks, and a lane takes the seat: a thread that sends
 * one batch after another until none is left. Batches grow with load; nothing waits for one to fill. Lanes never run a
 * mapper, and callers never wait on a socket that carries another's read.
 *
 * <p><b>Failures.</b> A batch fails as a whole and the driver does not say whose statement it was. Its reads are
 * harmless to repeat, so they go again in quarters until the culprit fails alone. An error is only ever delivered from a
 * call that held one read.
 *
 * <p><b>Slow reads.</b> They go alone, and never take the last seat. A watchdog catches those not yet known: a batch
 * that overruns is cancelled and its reads go again one by one; a single read that overruns becomes a slow one where it
 * is, or, if it is in the last seat, is cancelled and waits for another. Results of a cancelled call are never used,
 * because MySQL's {@code SLEEP()} answers a cancellation with a row.
 *
 * <p><b>Ownership.</b> A read is in the backlog or in one flight that has not been cancelled, and moves between them
 * under the lock. Its caller may leave at any time, by a compare-and-set that races with delivery.
 */
final class Lanes {
    private static final long TICK_NANOS = 10_000_000;

    /** Counted in ticks, so that a pause of the whole JVM is not blamed on a query. */
    private static final int OVERRUN_TICKS = 6;

    private static final int TICKS_PER_SWEEP = 10;
    private static final int IDLE_TICKS = 50;

    private final String name;
    private final Sessions sessions;
    private final int connections;
    private final int maximumWaiters;
    private final MillpondConfig config;
    private final ThreadPoolExecutor threads;

    private final Object lock = new Object();

    // All guarded by the lock.
    private final Backlog backlog = new Backlog();
    private final List<Flight> flights = new ArrayList<>();
    private int seatsTaken;

    /** Lanes that have a seat and will come for a batch. */
    private int lanesComing;

    /** The last batch had company, so the next caller probably will too. */
    private boolean crowded;

    /** Ticks left before the watchdog stops; zero if it has. */
    private int watch;

    Lanes(String name, Sessions sessions, MillpondConfig config) {
        this.name = name;
        this.sessions = sessions;

        this.connections = config.getReadConnections();
        this.maximumWaiters = config.getMaximumWaiters();
        this.config = config;
        // Platform threads, because a wait for a busy carrier would be taken for the query's own time.
        this.threads = new ThreadPoolExecutor(
                0,
                Integer.MAX_VALUE,
                IDLE_TICKS * TICK_NANOS,
                TimeUnit.NANOSECONDS,
                new SynchronousQueue<>(),
                Thread.ofPlatform()
                        .daemon()
                        .name(name + "-read-", 1)
                        .inheritInheritableThreadLocals(false)
                        .factory());
    }

    /** Lets the threads end as soon as they are idle. Closing the sessions is what refuses further reads. */
    void close() {
        threads.setKeepAliveTime(1, TimeUnit.NANOSECONDS);
        synchronized (lock) {
            watch = Math.min(watch, 1);
        }
    }

    /** Starts a read. It may be settled when this returns; otherwise its caller will be unparked. */
    void submit(Read read) throws SQLException {
        synchronized (lock) {
            keepWatching();
            if (crowded || seatsTaken == connections || backlog.hasWork(slowLaneFree())) {
                enqueue(read);
                return;
            }
            seatsTaken++;
        }
        Borrowed loan = sessions.tryBorrow(read.timeout != 0);
        Flight flight = loan == null ? null : new Flight(Batch.of(read), loan, System.nanoTime(), true);
        boolean boarded;
        synchronized (lock) {
            boarded = flight != null && (!flight.slow || slowLaneFree());
            if (boarded) {
                flights.add(flight);
            }
        }
        if (flight != null && boarded) {
            flyDirect(flight);
            return;
        }
        if (loan != null) {
            loan.lease().close();
        }
        synchronized (lock) {
            seatsTaken--;
            enqueue(read);
        }
    }

    private void enqueue(Read read) throws SQLException {
        if (backlog.size() >= maximumWaiters) {
            throw new SQLTransientConnectionException(
                    name + ": " + backlog.size() + " reads are already waiting for " + connections
                            + " connections. Send fewer at once, or raise readConnections or maximumWaiters.",
                    "08004");
        }
        backlog.add(read);
        addLaneIfNeeded();
    }

    /** Forgets a read whose caller has left. If it is in flight, the watchdog will see that nobody wants it. */
    void withdraw(Read read) {
        synchronized (lock) {
            backlog.remove(read);
        }
    }

    private void flyDirect(Flight flight) {
        if (fly(flight)) {
            flight.release(sessions);
            leaveSeat();
            deliver(flight);
        } else {
            // Waiting for the cancellation to land is no job for a caller who is late or interrupted.
            threads.execute(() -> {
                flight.release(sessions);
                leaveSeat();
            });
        }
    }

    private void runLane() {
        boolean more = true;
        while (more) {
            Flight flight = board();
            if (flight == null) {
                return;
            }
            boolean wanted = fly(flight);
            flight.release(sessions);
            synchronized (lock) {
                more = backlog.hasWork(slowLaneFree());
                if (more) {
                    lanesComing++;
                } else {
                    seatsTaken--;
                }
            }
            if (wanted) {
                deliver(flight);
            }
        }
    }

    /** Gets a session and then a batch, in that order so that no read is tied to a login that hangs. */
    private @Nullable Flight board() {
        Borrowed loan = null;
        PoolException refusal = null;
        try {
            loan = sessions.borrow();
        } catch (PoolException e) {
            refusal = e;
        }
        synchronized (lock) {
            lanesComing--;
            Batch batch = loan == null
                    ? null
                    : backlog.take(
                            slowLaneFree(), loan.lane().joins, loan.lane().prefersPlans());
            if (loan != null && batch != null) {
                var flight = new Flight(batch, loan, System.nanoTime(), false);
                flights.add(flight);
                crowded = batch.size() > 1;
                addLaneIfNeeded();
                return flight;
            }
            if (refusal != null && flights.isEmpty()) {
                for (Read read : backlog.removeAll(unused -> true)) {
                    read.settle(Database.toSql(refusal));
                }
            }
        }
        if (loan != null) {
            loan.lease().close();
            leaveSeat();
        } else {
            synchronized (lock) {
                seatsTaken--; // The watchdog tries again, which paces the attempts.
            }
        }
        return null;
    }

    /** Makes the call. Returns false if it was cancelled, in which case its reads have been seen to. */
    private boolean fly(Flight flight) {
        flight.run();
        boolean cancelled;
        synchronized (lock) {
            flights.remove(flight);
            if (flight.wasInterrupted()) {
                Thread.currentThread().interrupt(); // A driver may have swallowed it.
                flight.cancel(System.nanoTime()); // If it closed the socket, the server runs on.
            }
            cancelled = flight.isCancelled();
        }
        flight.measure();
        if (cancelled) {
            flight.results.forEach(Rows::close);
        } else {
            learn(flight);
        }
        return !cancelled;
    }

    private void learn(Flight flight) {
        Batch batch = flight.batch;
        Query query = batch.first().query;
        if (flight.dead) {
            return;
        }
        if (batch.size() == 1) {
            boolean wasSlow = query.isSlow();
            query.ranAlone(flight.cost);
            if (wasSlow && flight.cost < Query.SLOW_NANOS) {
                synchronized (lock) {
                    query.nextTrial = System.nanoTime();
                    if (!query.isSlow()) {
                        backlog.pardon(query);
                    }
                }
            }
        } else if (flight.failure == null) {
            for (Read read : batch.recurs() ? List.of(batch.first()) : batch.reads()) {
                read.query.ranInBatch(flight.cost / batch.size());
            }
        }
    }

    private void deliver(Flight flight) {
        List<Read> reads = flight.batch.reads();
        Throwable failure = flight.failure;
        if (failure == null) {
            for (int i = 0; i < reads.size(); i++) {
                Rows rows = flight.results.get(i);
                if (!reads.get(i).settle(rows)) {
                    rows.close();
                }
            }
            return;
        }
        if (!flight.unsent && reads.size() > 1) {
            reads.forEach(read -> read.limit = Math.max(1, Integer.highestOneBit(reads.size()) / 4));
        } else if (!flight.unsent && reads.getFirst().failsWith(failure, flight.dead)) {
            return;
        }
        synchronized (lock) {
            backlog.putBack(reads);
            keepWatching();
            addLaneIfNeeded();
        }
    }

    private void leaveSeat() {
        synchronized (lock) {
            seatsTaken--;
            addLaneIfNeeded();
        }
    }

    /** One lane at a time: while it starts, the reads that it will carry gather. It calls the next if any are left. */
    private void addLaneIfNeeded() {
        if (lanesComing == 0 && seatsTaken < connections && backlog.hasWork(slowLaneFree())) {
            threads.execute(this::runLane);
            seatsTaken++;
            lanesComing++;
        }
    }

    private boolean slowLaneFree() {
        int slow = 0;
        for (int i = 0; i < flights.size(); i++) {
            slow += flights.get(i).slow ? 1 : 0;
        }
        return slow < Math.max(1, connections - 1);
    }

    private void keepWatching() {
        if (watch == 0) {
            threads.execute(this::runWatchdog);
        }
        watch = IDLE_TICKS;
    }

    private void runWatchdog() {
        for (int tick = 1; ; tick++) {
            LockSupport.parkNanos(TICK_NANOS);
            long now = System.nanoTime();
            synchronized (lock) {
                for (Flight flight : flights) {
                    inspect(flight, now);
                }
                if (tick % TICKS_PER_SWEEP == 0) {
                    sweep(now);
                }
                addLaneIfNeeded();
                watch = seatsTaken > 0 || backlog.size() > 0 ? IDLE_TICKS : watch - 1;
                if (watch == 0) {
                    return;
                }
            }
        }
    }

    private void inspect(Flight flight, long now) {
        Read first = flight.batch.first();
        flight.interruptSeen |= flight.direct && first.caller.isInterrupted();
        boolean callerWantsOut = flight.interruptSeen || (flight.direct && first.isOverdue(now));
        if (flight.isCancelled()) {
            flight.insist(now, callerWantsOut);
            return;
        }
        List<Read> reads = flight.batch.reads();
        if (callerWantsOut || reads.stream().allMatch(read -> read.outcome() != null)) {
            if (reads.size() == 1) {
                first.query.overran(now - flight.started - flight.roundTrip());
            }
            flight.cancel(now);
            return;
        }
        long roundTrip = flight.roundTrip();
        if (flight.slow || ++flight.ticks < OVERRUN_TICKS + 2 * roundTrip / TICK_NANOS) {
            return;
        }
        if (reads.size() == 1) {
            first.query.overran(now - flight.started - roundTrip);
            first.needsSlowLane = true;
            if (slowLaneFree()) {
                flight.slow = true;
                return;
            }
        }
        flight.cancel(now);
        reads.forEach(read -> read.limit = 1);
        backlog.putBack(reads);
    }

    private void sweep(long now) {
        if (!slowLaneFree()) {
            backlog.startTrials(now);
        }
        long millis = config.getConnectionTimeout();
        for (Read read : backlog.removeAll(read -> millis != 0 && (now - read.started) / 1_000_000 >= millis)) {
            Throwable cause = sessions.lastConnectFailure();
            read.settle(new SQLTransientConnectionException(
                    name + ": a read got no connection within " + millis + " ms ("
                            + flights.size() + " of " + connections + " read connections busy, " + backlog.size()
                            + " more reads waiting). "
                            + sessions.advice(cause),
                    "08001",
                    cause));
        }
    }
}
