package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.lane.Reputation;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.pool.PoolListener;
import dev.millpond.pool.internal.Timer;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Finds a connection for a {@code read} that runs alone. Its caller may itself hold the pool's last session, so it can
 * also have a lane's connection; one of those is always left to batches.
 *
 * <p>No queue spans two pools. So reads that find both busy wait here, and the oldest gets whichever frees first: at
 * once when another such read ends, and otherwise at the next look.
 *
 * <p>A look also sends plain reads back to the lanes: those whose text has meanwhile proved quick, and, while long reads
 * hold every connection, one after another on trial. Without that a new text could never prove itself.
 */
final class Standby implements PoolListener {
    private static final long BETWEEN_LOOKS = TimeUnit.MILLISECONDS.toNanos(10);

    /** A trial that fails costs the server one statement, so this is also their pace. */
    private static final long STALLED = TimeUnit.MILLISECONDS.toNanos(250);

    /** A place in the line. It ends with a loan, or with null to send its caller back to the lanes. */
    private static final class Turn extends CompletableFuture<@Nullable Borrowed> {
        final @Nullable Reputation mayBatch;
        final boolean wasQuick;

        /** Why no login succeeds, written before the turn is cancelled. */
        @Nullable
        Throwable refusal;

        Turn(@Nullable Reputation mayBatch) {
            this.mayBatch = mayBatch;
            this.wasQuick = mayBatch != null && mayBatch.isQuick();
        }
    }

    private final Router router;
    private final Database main;
    private final Database lanes;
    private final Semaphore laneConnections;
    private final Queue<Turn> line = new ConcurrentLinkedQueue<>();
    private final AtomicInteger waiters = new AtomicInteger();
    private final AtomicReference<@Nullable FutureTask<Boolean>> placeInPool = new AtomicReference<>();
    private final Timer nextLook;
    private volatile long lastProgress;
    private volatile @Nullable Throwable lastConnectFailure;

    Standby(Router router, Database lanes) {
        this.router = router;
        this.main = router.database;
        this.lanes = lanes;
        this.laneConnections = new Semaphore(Math.max(1, router.limits.readConnections() - 1), true);
        this.nextLook = main.background.timer(() -> main.background.execute(this::look));
    }

    /**
     * Waits for a connection, which goes back through {@link #release}.
     *
     * @param anySession whether one of the pool's own sessions will do
     * @param mayBatch the reputation of a read that a lane may yet take, in which case the result is null
     */
    @Nullable
    Borrowed take(boolean anySession, @Nullable Reputation mayBatch, long nanos, boolean inAHurry)
            throws SQLException, TimeoutException {
        if (anySession && line.isEmpty() && takeIdleLane(inAHurry) instanceof Borrowed loan) {
            return loan;
        }
        int ahead = waiters.getAndIncrement();
        try {
            if (ahead >= router.limits.maximumWaiters()) {
                throw new SQLTransientConnectionException(
                        main.pool.name() + ": " + ahead + " reads are already waiting. Send fewer at once, or raise"
                                + " maximumPoolSize, readConnections or maximumWaiters.",
                        "08004");
            }
            return anySession ? takeEither(new Turn(mayBatch), nanos) : takeLane(nanos);
        } finally {
            waiters.decrementAndGet();
        }
    }

    private @Nullable Borrowed takeEither(Turn turn, long nanos) throws SQLException, TimeoutException {
        if (line.isEmpty()) {
            lastProgress = System.nanoTime();
        }
        line.add(turn);
        try {
            nextLook.runWithin(BETWEEN_LOOKS);
            return Router.await(turn, nanos);
        } catch (Error e) {
            // Unlike a cancel, this allocates nothing.
            if (!turn.complete(null) && !turn.isCancelled() && turn.join() instanceof Borrowed loan) {
                giveBack(loan);
            }
            throw e;
        } catch (CancellationException e) {
            if (turn.refusal instanceof Throwable failure) {
                throw main.openFailed(failure);
            }
            throw new SQLNonTransientConnectionException("Pool " + main.pool.name() + " is closed.", "08003", e);
        }
    }

    private Borrowed takeLane(long nanos) throws SQLException, TimeoutException {
        long started = System.nanoTime();
        try {
            if (!laneConnections.tryAcquire(nanos, TimeUnit.NANOSECONDS)) {
                throw new TimeoutException();
            }
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
        var loan = new Borrowed(lanes);
        try {
            loan.take(nanos - (System.nanoTime() - started));
            return loan;
        } catch (Throwable e) {
            laneConnections.release();
            throw e;
        }
    }

    private @Nullable Borrowed takeIdleLane(boolean inAHurry) throws SQLException {
        var loan = new Borrowed(lanes);
        // A session that is on its way makes a further connection needless.
        if (main.pool.stats().opening() > 0 && !isStalled()) {
            return null;
        }
        if (laneConnections.hasQueuedThreads() || !laneConnections.tryAcquire()) {
            return null;
        }
        boolean taken = false;
        try {
            taken = loan.takeIdle(inAHurry);
            return taken ? loan : null;
        } finally {
            if (!taken) {
                laneConnections.release();
            }
        }
    }

    /** Call once for each loan, also for one that was discarded. */
    void release(Borrowed loan) {
        giveBack(loan);
        if (!line.isEmpty()) {
            lastProgress = System.nanoTime();
            serveLine();
        }
    }

    /** The next trial need not wait. */
    void passedTrial() {
        lastProgress = System.nanoTime() - STALLED;
    }

    private boolean isStalled() {
        return !line.isEmpty() && System.nanoTime() - lastProgress >= STALLED;
    }

    /** A busy pool has no idle session, so the line keeps one place in its queue. */
    private void keepPlaceInPool() {
        FutureTask<Boolean> last = placeInPool.get();
        if (last != null && !last.isDone()) {
            if (line.isEmpty()) {
                last.cancel(true);
            } else {
                nextLook.runWithin(BETWEEN_LOOKS);
            }
        } else if (!line.isEmpty()) {
            var next = new FutureTask<>(this::waitInPool);
            if (placeInPool.compareAndSet(last, next)) {
                try {
                    main.background.execute(next);
                } catch (Throwable e) {
                    next.cancel(false);
                    throw e;
                }
            }
        }
    }

    private boolean waitInPool() throws SQLException {
        while (!line.isEmpty()) {
            var loan = new Borrowed(main);
            loan.take(Long.MAX_VALUE / 2);
            Turn oldest;
            do {
                oldest = line.poll();
            } while (oldest != null && !oldest.complete(loan));
            if (oldest == null) {
                loan.release();
            }
        }
        return true;
    }

    private void look() {
        serveLine();
        keepPlaceInPool();
        boolean stalled = isStalled();
        for (Turn turn : line) {
            if (turn.mayBatch == null) {
                continue;
            }
            if (turn.mayBatch.isQuick() && !turn.wasQuick) {
                turn.complete(null);
            } else if (stalled && turn.complete(null)) {
                // One that is known to be quick risks nothing.
                stalled = turn.wasQuick;
                lastProgress = System.nanoTime();
            }
        }
    }

    private void giveBack(Borrowed loan) {
        try {
            loan.release();
        } finally {
            if (loan.database == lanes) {
                laneConnections.release();
            }
        }
    }

    private void serveLine() {
        try {
            for (Turn oldest; (oldest = line.peek()) != null; ) {
                if (oldest.isDone()) {
                    line.remove(oldest);
                    continue;
                }
                var session = new Borrowed(main);
                Borrowed loan = session.takeIdle(true) ? session : takeIdleLane(true);
                if (loan == null) {
                    return;
                }
                if (!oldest.complete(loan)) {
                    giveBack(loan);
                }
            }
        } catch (SQLException closed) {
            turnAllAway(null);
        } finally {
            if (!line.isEmpty()) {
                nextLook.runWithin(BETWEEN_LOOKS);
            }
        }
    }

    /** With no failure to log in, it is because the pool is closed. */
    void turnAllAway(@Nullable Throwable failure) {
        for (Turn turn; (turn = line.poll()) != null; ) {
            turn.refusal = failure;
            turn.cancel(false);
        }
    }

    /** The error for a wait that has outlasted the connection timeout. */
    SQLException timedOut() {
        Throwable failure = lastConnectFailure;
        String advice = failure != null
                ? "The last attempt to connect failed: " + failure.getMessage()
                : "Raise maximumPoolSize, readConnections or connectionTimeout, or speed up the slow reads.";
        return router.timedOut(main.pool.isSuspended() ? "The pool is suspended." : advice, failure);
    }

    @Override
    public void opened(long openNanos) {
        lastConnectFailure = null;
        nextLook.runWithin(BETWEEN_LOOKS / 10);
    }

    @Override
    public void openFailed(Throwable failure) {
        lastConnectFailure = failure;
        if (main.failsFast(failure)
                && main.pool.stats().size() + lanes.pool.stats().size() == 0) {
            turnAllAway(failure);
        }
    }
}
