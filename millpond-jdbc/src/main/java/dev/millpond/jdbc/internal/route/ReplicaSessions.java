package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.pool.PoolStats;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** One replica's pools: how large and how busy they are, whether they can log in, and the callers who wait for them. */
final class ReplicaSessions {
    /** When logins have been tried for this long and none has succeeded, nobody is left to wait for one. */
    private static final long STALLED = TimeUnit.SECONDS.toNanos(1);

    private static final long LOAD_SAMPLE = TimeUnit.MILLISECONDS.toNanos(1);

    private final Router router;
    private final Database database;
    private final Replicas.Starter readsOn;
    private final ReentrantLock starting = new ReentrantLock();
    private volatile @Nullable Reads reads;
    private volatile boolean loginsStalled;

    // Guarded by this.
    private int minimumIdle;
    private int maximumSize;
    private boolean inUse;

    // The beat's own, under the replica's monitor.
    private long logins;
    private long failedLogins;
    private @Nullable Long tryingSince;

    // An estimate, for which lost updates do not matter.
    private int load;
    private long loadSampledAt = System.nanoTime();

    ReplicaSessions(Router router, Replicas.Starter readsOn) {
        this.router = router;
        this.database = router.database;
        this.readsOn = readsOn;
        this.maximumSize = database.pool.stats().maximumSize();
    }

    Reads reads() throws SQLException {
        Reads known = reads;
        if (known == null) {
            starting.lock();
            try {
                known = reads != null ? reads : readsOn.start(router);
                reads = known;
            } finally {
                starting.unlock();
            }
        }
        return known;
    }

    // Size and load.

    synchronized void resize(int minimumIdle, int maximumSize) {
        this.minimumIdle = minimumIdle;
        this.maximumSize = maximumSize;
        database.resize(inUse ? minimumIdle : 0, maximumSize);
    }

    /** It keeps connections ready only while it is in use. */
    synchronized void setInUse(boolean inUse) {
        this.inUse = inUse;
        resize(minimumIdle, maximumSize);
    }

    /** Its callers, as last counted, and those sent to it since. */
    int load(long now) {
        if (now - loadSampledAt > LOAD_SAMPLE) {
            loadSampledAt = now;
            PoolStats stats = database.pool.stats();
            load = stats.active() + stats.waiting();
        }
        return load;
    }

    void chosen() {
        load++;
    }

    boolean isEmpty() {
        return database.pool.stats().size() == 0;
    }

    // Logins. A server may answer the connections that it has, the watch's among them, and yet take no more.

    /** False if one more caller would depend on a login that is not coming. */
    boolean hasRoom() {
        return !loginsStalled || database.pool.stats().idle() > 0;
    }

    /** Called at each beat. Returns for how long logins have been tried in vain. */
    long superviseLogins() {
        long succeeded = 0;
        long failed = 0;
        boolean trying = false;
        for (Database each : pools()) {
            PoolStats stats = each.pool.stats();
            succeeded += stats.opened();
            failed += stats.openFailures();
            // Between attempts, the pool backs off.
            trying |= stats.opening() > 0 || (tryingSince != null && stats.waiting() > 0);
        }
        long now = System.nanoTime();
        if (succeeded != logins || !(trying || failed != failedLogins)) {
            tryingSince = null;
        } else if (tryingSince == null) {
            tryingSince = now;
        }
        logins = succeeded;
        failedLogins = failed;
        long inVain = tryingSince == null ? 0 : now - tryingSince;
        loginsStalled = inVain >= STALLED;
        if (loginsStalled) {
            turnWaitersAway();
        }
        return loginsStalled ? inVain : 0;
    }

    /** Whether it has an idle session. If not, this has the pool open one, at its own pace. */
    boolean tryLogin() {
        var loan = new Borrowed(database);
        try {
            return loan.takeIdle(true);
        } catch (SQLException e) {
            Replicas.LOG.log(Level.DEBUG, "A replica still refuses logins.", e);
            return false;
        } finally {
            loan.release();
        }
    }

    // When the server fails.

    /** They go to the primary. */
    void turnWaitersAway() {
        var refusal = new SQLTransientConnectionException(
                "Replica " + database.pool.name() + " gives no connection.", "08001");
        pools().forEach(each -> each.pool.refuseWaiters(refusal));
        if (reads instanceof Reads waiting) {
            waiting.close();
        }
    }

    void serverIsDown() {
        turnWaitersAway();
        // A lane's reads run again anyway, so nothing is lost by not waiting for them.
        if (router.lanesIfOpen() instanceof Lanes lanes) {
            lanes.database.cutAll();
        }
        database.pool.suspectAll();
    }

    void evictAll() {
        pools().forEach(each -> each.pool.evictAll());
    }

    private List<Database> pools() {
        return router.lanesIfOpen() instanceof Lanes lanes ? List.of(database, lanes.database) : List.of(database);
    }

    void close(Duration grace) {
        long began = System.nanoTime();
        database.close(grace.isNegative() ? Duration.ZERO : grace);
        if (reads instanceof Reads waiting) {
            waiting.close();
        }
        Duration left = grace.minusNanos(System.nanoTime() - began);
        router.close(left.isNegative() ? Duration.ZERO : left);
    }
}
