package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.ReplicaStats;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.driver.Position;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.route.ReplicaWatch.Sight;
import dev.millpond.jdbc.internal.route.Replicas.Look;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.PoolBuilder;
import dev.millpond.pool.PoolCounter;
import dev.millpond.pool.PoolGauge;
import dev.millpond.pool.PoolListener;
import dev.millpond.pool.PoolStats;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One replica: its connections, whether it is well, and which of the looks at the primary it has caught up with.
 *
 * <p>Only background threads take its monitor. Callers read the volatile fields.
 */
public final class Replica implements ReplicaWatch.Observer {
    /** A look that begins this long after the primary's, and finds a commit missing, ends the wait for it. */
    private static final long PATIENCE = TimeUnit.MILLISECONDS.toNanos(5);

    private static final long FAR_BEHIND = TimeUnit.SECONDS.toNanos(1);
    private static final long SILENT = TimeUnit.SECONDS.toNanos(1);
    private static final long LOAD_SAMPLE = TimeUnit.MILLISECONDS.toNanos(1);
    private static final int MOST_PENDING = 512;

    public final int index;
    public final Router router;

    final ReplicaWatch watch;
    final LongAdder readCount = new LongAdder();

    volatile State state = State.STARTING;
    /** The number of the last look at the primary whose commits it shows. */
    volatile long covered;
    /** When that look began. */
    volatile long coveredAt;
    /** It has kept callers waiting, so nobody waits for it until it has been quick again. */
    volatile boolean slow;
    /** Whether it or the primary gives no positions. */
    volatile boolean blind;

    private final Replicas replicas;
    private final String name;
    private final ReentrantLock starting = new ReentrantLock();
    private volatile String server = "";
    private volatile long behindBy;
    private volatile int minimumIdle;
    private volatile long suspectedAt = System.nanoTime();
    /** Why its pool is empty, if that cannot log in. */
    private volatile @Nullable String loginFailure;

    private volatile @Nullable Reads reads;

    // Guarded by this.
    /** The looks at the primary that it has not caught up with, oldest first. */
    private final Deque<Look> pending = new ArrayDeque<>();

    private long lateUpTo;
    private @Nullable Sight sight;
    private long sightBegan;
    private @Nullable String failure;
    private String primaryServer = "";
    /** One of its positions, to be compared with the first look at the primary after the one numbered here. */
    private @Nullable Position probe;

    private long probedAfter;
    private @Nullable Boolean follows;
    /** It stopped answering in the middle of a look, so the queries on it will not end either. */
    private boolean silent;

    private boolean reported;
    private boolean warnedOfBlindness;

    /** The watch's own. */
    private long lookBegan;

    // An estimate, for which lost updates do not matter.
    private int load;
    private long loadSampledAt = System.nanoTime();

    Replica(Replicas replicas, int index, String name, Login login, Function<Replica, Router> router) {
        this.replicas = replicas;
        this.index = index;
        this.name = name;
        this.watch = new ReplicaWatch(login, false, replicas.background, replicas.timeout, this);
        this.router = router.apply(this);
        this.router.database.pool.addListener(new PoolListener() {
            @Override
            public void openFailed(Throwable why) {
                replicas.background.execute(() -> cannotLogIn(why));
            }
        });
    }

    public String name() {
        return name;
    }

    /** Whether what is known of the replica holds for this session. An address can lead to several servers. */
    public boolean isServerOf(Session session) {
        return blind || server.equals(session.dialect.server().identity());
    }

    /** The last step of each login. */
    public void admit(Session session) throws SQLException {
        if (!isServerOf(session)) {
            watch.logInAgain();
            suspect();
            throw new SQLTransientConnectionException(
                    "The login reached another server than the one whose position is known. If that goes on, the URL"
                            + " leads to several: list each replica in replicaUrls.",
                    "08001");
        }
        session.forbidWrites();
        loginFailure = null;
    }

    Reads reads() throws SQLException {
        Reads known = reads;
        if (known == null) {
            starting.lock();
            try {
                known = reads != null ? reads : replicas.readsOn.start(router);
                reads = known;
            } finally {
                starting.unlock();
            }
        }
        return known;
    }

    /** Whether a read that failed here, and showed its caller nothing, is worth running on the primary. */
    public boolean mayRunElsewhere(SQLException failure, long began) {
        boolean lost = String.valueOf(failure.getSQLState()).startsWith("08");
        boolean waitedItOut = failure instanceof SQLTransientConnectionException
                && System.nanoTime() - began >= router.connectionTimeout();
        if (Thread.currentThread().isInterrupted() || waitedItOut) {
            return false;
        }
        if (lost) {
            suspect();
        }
        return lost || router.database.login.profile().isReplicasRefusal(failure);
    }

    /** A connection to it was lost or refused. It may have restarted at an earlier position. */
    public void suspect() {
        suspectedAt = System.nanoTime();
        covered = 0;
        watch.ask();
    }

    /** It keeps connections ready only while it is in use. */
    public void resize(int minimumIdle, int maximumSize) {
        this.minimumIdle = minimumIdle;
        router.database.resize(state == State.READY ? minimumIdle : 0, maximumSize);
    }

    void close(Duration grace) {
        long began = System.nanoTime();
        router.database.close(grace.isNegative() ? Duration.ZERO : grace);
        if (reads instanceof Reads waiting) {
            waiting.close();
        }
        Duration left = grace.minusNanos(System.nanoTime() - began);
        router.close(left.isNegative() ? Duration.ZERO : left);
    }

    public ReplicaStats stats() {
        return new ReplicaStats(name, state, Duration.ofNanos(blind ? 0 : behindBy), readCount.sum());
    }

    public PoolBuilder<Session> withMeters(PoolBuilder<Session> pool) {
        return pool.counters(
                        List.of(new PoolCounter("jdbc.replica.reads", "Reads sent to it", "fresh", readCount::sum)))
                .gauges(List.of(
                        new PoolGauge(
                                "jdbc.replica.lag.seconds",
                                "For how long it has lacked a commit",
                                () -> stats().lag().toNanos() / 1e9),
                        new PoolGauge(
                                "jdbc.replica.ready", "Whether it gets reads", () -> state == State.READY ? 1 : 0)));
    }

    /** Its callers, as last counted, and those sent to it since. */
    int load(long now) {
        if (now - loadSampledAt > LOAD_SAMPLE) {
            loadSampledAt = now;
            PoolStats stats = router.database.pool.stats();
            load = stats.active() + stats.waiting();
        }
        return load;
    }

    void chosen() {
        load++;
    }

    // What the watches find.

    @Override
    public void beginning() {
        lookBegan = System.nanoTime();
    }

    @Override
    public synchronized long saw(Sight seen) {
        if (!seen.server().equals(server)) {
            forget();
            server = seen.server();
            pools().forEach(each -> each.pool.evictAll());
        }
        sight = seen;
        sightBegan = lookBegan;
        failure = null;
        silent = false;
        if (probe == null) {
            probe = seen.position();
            probedAfter = replicas.looksBegun();
        }
        if (follows == null && probe != null && !replicas.isPrimaryHidden()) {
            replicas.lookAtPrimary();
        }
        judge();
        if (pending.isEmpty() || state != State.READY || blind) {
            return -1;
        }
        long pause = (System.nanoTime() - pending.getFirst().ended()) / 4;
        return pause < Replicas.BEAT / 4 ? pause : -1;
    }

    @Override
    public synchronized void failed(Exception why) {
        forget();
        failure = String.valueOf(why.getMessage());
        judge();
    }

    private synchronized void cannotLogIn(Throwable why) {
        if (router.database.pool.stats().size() == 0) {
            loginFailure = String.valueOf(why.getMessage());
            judge();
        }
    }

    synchronized void primarySaw(Look look) {
        Position position = look.sight().position();
        if (!look.sight().server().equals(primaryServer)) {
            primaryServer = look.sight().server();
            pending.clear();
            follows = null;
        }
        if (position != null) {
            thinOut();
            pending.add(look);
            if (probe != null && look.number() > probedAfter) {
                follows = probe.follows(position);
                probe = null;
            }
        }
        judge();
        if (!pending.isEmpty() && (state == State.READY || state == State.STARTING) && !blind) {
            watch.ask();
        }
    }

    /** Called at each beat. */
    synchronized void supervise() {
        long silence = watch.supervise();
        if (silence > Math.min(SILENT, replicas.timeout) && sight != null) {
            sight = null;
            failure = "It does not answer.";
            silent = true;
            judge();
        } else if (state == State.DOWN) {
            // For those who chose it just before it was left out.
            turnWaitersAway();
        }
        if (silent && silence > replicas.timeout) {
            silent = false;
            router.database.cutAll();
        }
        if (loginFailure != null && sight != null) {
            tryLogin();
        }
        watch.ask();
    }

    /** With nothing idle, this has the pool open a connection, at its own pace. */
    private void tryLogin() {
        var loan = new Borrowed(router.database);
        try {
            if (loan.takeIdle(true)) {
                loginFailure = null;
                loan.release();
            }
        } catch (SQLException e) {
            Replicas.LOG.log(Level.DEBUG, "A replica still refuses logins.", e);
        }
    }

    private List<Database> pools() {
        return router.lanesIfOpen() instanceof Lanes lanes
                ? List.of(router.database, lanes.database)
                : List.of(router.database);
    }

    private void forget() {
        covered = 0;
        sight = null;
        probe = null;
        follows = null;
    }

    private void thinOut() {
        if (pending.size() >= MOST_PENDING) {
            for (int i = 0; i < MOST_PENDING / 2; i++) {
                pending.add(pending.remove());
                pending.remove();
            }
        }
    }

    private void judge() {
        long coveredBefore = covered;
        boolean wasSlow = slow;
        if (sight != null
                && sight.position() instanceof Position applied
                && Boolean.TRUE.equals(follows)
                && sightBegan - suspectedAt >= 0) {
            advance(applied);
        }
        long asOf = sight != null ? sightBegan : System.nanoTime();
        behindBy = pending.isEmpty() ? 0 : Math.max(0, asOf - pending.getFirst().ended());
        if (behindBy > PATIENCE) {
            slow = true;
            lateUpTo = pending.getLast().number();
        }
        if (sight != null) {
            blind = sight.hidden() != null || replicas.isPrimaryHidden();
        }
        State next = diagnose();
        boolean changed = next != state;
        if (changed) {
            change(next);
        }
        if (changed || covered != coveredBefore || slow != wasSlow) {
            replicas.wakeWaiters();
        }
    }

    private void advance(Position applied) {
        Look reached = null;
        if (!pending.isEmpty() && pending.getLast().isShownAt(applied)) {
            reached = pending.getLast();
            pending.clear();
        }
        while (!pending.isEmpty() && pending.getFirst().isShownAt(applied)) {
            reached = pending.remove();
        }
        if (reached != null) {
            // In this order, a caller who reads them the other way round never takes it for fresher than it is.
            covered = reached.number();
            if (sightBegan - suspectedAt < 0) {
                covered = 0;
            }
            coveredAt = reached.began();
            slow &= reached.number() <= lateUpTo;
        }
    }

    private State diagnose() {
        if (sight == null) {
            return failure == null ? State.STARTING : State.DOWN;
        } else if (!sight.isReplica()) {
            return State.PROMOTED;
        } else if (loginFailure != null) {
            return State.DOWN;
        } else if (blind) {
            return replicas.lag > 0 ? State.READY : State.NO_POSITION;
        } else if (follows == null) {
            return State.STARTING;
        } else if (!follows) {
            return State.FOREIGN;
        }
        // A replica near the limit must not fill the log.
        long allowance = state == State.READY || !reported ? FAR_BEHIND : FAR_BEHIND / 4;
        return behindBy - allowance > replicas.lag ? State.BEHIND : State.READY;
    }

    private void change(State next) {
        state = next;
        if (router.database.pool.isClosed()) {
            return;
        }
        resize(minimumIdle, router.database.pool.stats().maximumSize());
        if (next == State.DOWN) {
            turnWaitersAway();
            // A lane's reads run again anyway, so nothing is lost by not waiting for them.
            if (router.lanesIfOpen() instanceof Lanes lanes) {
                lanes.database.cutAll();
            }
            router.database.pool.suspectAll();
        }
        if (next == State.READY && blind && !warnedOfBlindness) {
            warnedOfBlindness = true;
            Replicas.LOG.log(
                    Level.WARNING,
                    "The lag of " + name + " cannot be measured, so it is used however stale it"
                            + " is, as replicaLag allows. " + whyBlind());
        }
        if (next == State.READY && reported) {
            reported = false;
            Replicas.LOG.log(Level.INFO, "Replica " + name + " is back in use.");
        } else if (next != State.READY && next != State.STARTING && !reported) {
            reported = true;
            Replicas.LOG.log(Level.WARNING, "Replica " + name + " is left out until it is well. " + why(next));
        }
    }

    private void turnWaitersAway() {
        var down = new SQLTransientConnectionException("Replica " + name + " is down.", "08001");
        pools().forEach(each -> each.pool.refuseWaiters(down));
        if (reads instanceof Reads waiting) {
            waiting.close();
        }
    }

    private String why(State out) {
        return switch (out) {
            case BEHIND -> "It is " + TimeUnit.NANOSECONDS.toMillis(behindBy) + " ms behind the primary.";
            case PROMOTED -> "It takes writes and follows no primary, so it was promoted or never was a replica.";
            case FOREIGN -> "It belongs to another cluster than the primary, or has not followed a failover.";
            case NO_POSITION ->
                "Its reads go to the primary, unless replicaLag is set to accept stale ones. " + whyBlind();
            default -> "It is down: " + (failure != null ? failure : loginFailure);
        };
    }

    private String whyBlind() {
        return sight != null && sight.hidden() != null
                ? "It gives no replication position: " + sight.hidden()
                : "The primary gives no replication position: " + replicas.whyPrimaryHidden();
    }
}
