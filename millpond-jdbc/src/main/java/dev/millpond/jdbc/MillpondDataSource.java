package dev.millpond.jdbc;

import dev.millpond.jdbc.internal.handle.Handles;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.route.PositionText;
import dev.millpond.jdbc.internal.route.Reads;
import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Ledger;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolException;
import dev.millpond.pool.PoolStats;
import java.io.Closeable;
import java.io.PrintWriter;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.logging.Logger;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * A JDBC connection pool. It starts on first use, or on {@link #fill()}.
 *
 * {@snippet :
 * try (var db = new MillpondDataSource()) {
 *     db.setJdbcUrl("jdbc:postgresql://localhost/shop");
 *     db.setUsername("shop");
 *     try (Connection connection = db.getConnection()) {
 *         connection.createStatement().execute("SELECT 1");
 *     }
 * }
 * }
 */
public class MillpondDataSource extends MillpondConfig implements DataSource, Closeable {
    private static final AtomicInteger UNNAMED = new AtomicInteger();
    private static final Duration GRACE = Duration.ofSeconds(5);

    private final Object lock = new Object();
    private volatile @Nullable Running running;
    /** Set once callers no longer wait for the first login. */
    private volatile @Nullable Handles ready;

    private volatile @Nullable Reads reads;
    private volatile boolean closed;

    // Guarded by lock.
    private final List<Pool<?>> pools = new ArrayList<>();
    private final List<Consumer<? super Pool<?>>> poolWatchers = new ArrayList<>();

    private @Nullable PrintWriter logWriter;
    private int loginTimeout;

    /** A data source to configure through its setters. */
    public MillpondDataSource() {}

    /** A builder that takes times as {@link Duration}s. */
    public static MillpondBuilder builder() {
        return new MillpondBuilder();
    }

    @Override
    public Connection getConnection() throws SQLException {
        return started().open();
    }

    /** Not supported: every connection of a pool has the same user. */
    @Override
    public Connection getConnection(String username, String password) throws SQLException {
        throw new SQLFeatureNotSupportedException(
                "Every connection of a pool has the same user. Use one pool for each.");
    }

    /**
     * Runs one query and maps each of its rows. On PostgreSQL, MariaDB and MySQL, reads that wait at the same moment
     * share a round trip on read-only connections of their own. A read sees every write committed before the call, and
     * never joins the caller's transaction.
     *
     * {@snippet :
     * List<String> names = db.read("SELECT name FROM customer WHERE city = ?", row -> row.getString(1), "Leeds");
     * }
     *
     * @param parameters bound with {@link java.sql.PreparedStatement#setObject(int, Object)}
     * @throws SQLException also if the thread is interrupted, which cancels the query and keeps the flag
     */
    public <T extends @Nullable Object> List<T> read(String sql, RowMapper<T> mapper, @Nullable Object... parameters)
            throws SQLException {
        return run(0, sql, mapper, parameters, false);
    }

    /**
     * Reads within a time limit, which covers the wait for a connection and the query but not the mapper.
     *
     * @throws java.sql.SQLTimeoutException when the time is up. The query is cancelled.
     */
    public <T extends @Nullable Object> List<T> read(
            Duration timeout, String sql, RowMapper<T> mapper, @Nullable Object... parameters) throws SQLException {
        return run(nanos(timeout), sql, mapper, parameters, false);
    }

    /**
     * Reads at most one row. The result is empty if there is none, or if the mapper returns null.
     *
     * @throws SQLException with the state 21000 if there is a second row
     */
    public <T> Optional<T> readOne(String sql, RowMapper<? extends @Nullable T> mapper, @Nullable Object... parameters)
            throws SQLException {
        return runOne(0, sql, mapper, parameters);
    }

    /** Reads at most one row within a time limit. */
    public <T> Optional<T> readOne(
            Duration timeout, String sql, RowMapper<? extends @Nullable T> mapper, @Nullable Object... parameters)
            throws SQLException {
        return runOne(nanos(timeout), sql, mapper, parameters);
    }

    private <T> Optional<T> runOne(
            long timeout, String sql, RowMapper<? extends @Nullable T> mapper, @Nullable Object[] parameters)
            throws SQLException {
        List<Optional<T>> rows = run(timeout, sql, row -> Optional.<T>ofNullable(mapper.map(row)), parameters, true);
        return rows.isEmpty() ? Optional.empty() : rows.getFirst();
    }

    private <T extends @Nullable Object> List<T> run(
            long timeout, String sql, RowMapper<T> mapper, @Nullable Object[] parameters, boolean single)
            throws SQLException {
        Objects.requireNonNull(sql, "sql");
        Objects.requireNonNull(mapper, "mapper");
        Objects.requireNonNull(parameters, "parameters is null. Write (Object) null to pass one null.");
        checkNotClosed();
        if (reads instanceof Reads known) {
            return known.read(sql, parameters, timeout, mapper, single);
        }
        long began = System.nanoTime();
        Reads first = startReads(sql, timeout);
        long left = timeout == 0 ? 0 : Math.max(1, timeout - (System.nanoTime() - began));
        return first.read(sql, parameters, left, mapper, single);
    }

    private static long nanos(Duration timeout) {
        if (!timeout.isPositive()) {
            throw new IllegalArgumentException("timeout is " + timeout + ", but must be positive.");
        }
        return TimeUnit.NANOSECONDS.convert(timeout);
    }

    /** Starts the pool, opens connections up to the maximum, and waits for them. */
    public void fill() throws SQLException {
        try {
            started().database.pool.fill();
        } catch (PoolException e) {
            throw Database.toSql(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
        if (runningReplicas() instanceof Replicas others) {
            others.fill();
        }
    }

    /**
     * A short text that stands for every commit that this data source has acknowledged so far. It is safe in a cookie,
     * a header or a URL.
     *
     * {@snippet :
     * String position = db.position();  // after a write
     * otherInstance.catchUp(position);  // before a read that has to see it
     * }
     */
    public String position() throws SQLException {
        checkNotClosed();
        return (runningReplicas() instanceof Replicas others ? others.position() : PositionText.LATEST).toString();
    }

    /**
     * Makes all later reads see the commits that a {@link #position} stands for, whatever {@code replicaLag} allows. It
     * does not wait, and no text can make reads wait for commits that the primary does not have.
     *
     * @throws IllegalArgumentException if the text is not a position
     */
    public void catchUp(String position) {
        PositionText parsed = PositionText.parse(position);
        if (runningReplicas() instanceof Replicas others) {
            others.catchUp(parsed);
        }
    }

    /** The replicas as they stand, in the order of their URLs. Empty before the pool starts. */
    public List<ReplicaStats> replicas() {
        return runningReplicas() instanceof Replicas others
                ? others.all().stream().map(Replica::stats).toList()
                : List.of();
    }

    /** How many reads went to the primary although there are replicas, for each reason. */
    public Map<FallbackReason, Long> fallbacks() {
        return runningReplicas() instanceof Replicas others ? others.fallbacks() : Map.of();
    }

    /** The counts of the connections that callers borrow. All are zero before the pool starts. */
    public PoolStats stats() {
        return running instanceof Running parts
                ? parts.database.pool.stats()
                : new PoolStats(getMaximumPoolSize(), getMinimumIdle(), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    }

    /** With connection sharing, how many connections have kept a physical one until closed, for each reason. */
    public Map<PinReason, Long> pins() {
        return running == null ? Map.of() : sessionStats().pins();
    }

    /** The counts of resets, replaced connections and pins, each by its reason. All are zero before the pool starts. */
    public SessionStats sessionStats() {
        return (running instanceof Running parts ? parts.database.ledger : new Ledger("", sql -> sql)).stats();
    }

    /** How many reads went in batches, and how many did not, for each reason. It counts {@link #read} and pipelining. */
    public Map<ReadRoute, Long> readRoutes() {
        return Collections.unmodifiableMap(running instanceof Running parts ? parts.readRoutes() : Map.of());
    }

    /**
     * Calls {@code action} with each engine pool beneath this data source, now and as they start: to add listeners, or
     * to evict, suspend and resume. Borrow only through this data source.
     */
    public void forEachPool(Consumer<? super Pool<?>> action) {
        synchronized (lock) {
            poolWatchers.add(action);
            List.copyOf(pools).forEach(action);
        }
    }

    /** Replaces every connection: idle ones now, borrowed ones when they are closed. */
    public void evictAll() {
        synchronized (lock) {
            pools.forEach(Pool::evictAll);
        }
    }

    /** Whether {@link #close} has been called. */
    public boolean isClosed() {
        return closed;
    }

    /** Closes with a grace period of five seconds. */
    @Override
    public void close() {
        close(GRACE);
    }

    /** Refuses new borrows, gives holders {@code grace} to finish, then cancels their queries and closes the rest. */
    public void close(Duration grace) {
        synchronized (lock) {
            closed = true;
        }
        if (running instanceof Running parts) {
            parts.close(grace, reads);
        }
    }

    /** The name, which is made up when the pool starts if none was set. */
    private String name() {
        if (getPoolName() == null || getPoolName().isBlank()) {
            setPoolName("millpond-" + UNNAMED.incrementAndGet());
        }
        return String.valueOf(getPoolName());
    }

    private Handles started() throws SQLException {
        Handles handles = ready;
        if (handles == null) {
            Running parts = start();
            parts.firstLogin.await(Long.MAX_VALUE);
            handles = parts.handles;
            ready = handles;
        }
        return handles;
    }

    private Running start() throws SQLException {
        synchronized (lock) {
            Running parts = running;
            if (parts == null) {
                checkNotClosed();
                parts = new Running(this, this::name, this::announce);
                running = parts;
                limitsChanged();
                parts.start();
            }
            return parts;
        }
    }

    private Reads startReads(String sql, long timeout) throws SQLException {
        Running parts = start();
        Lanes lanes = parts.lanes(sql, timeout == 0 ? Long.MAX_VALUE : timeout);
        synchronized (lock) {
            checkNotClosed();
            Reads known = reads;
            if (known == null) {
                known = parts.newReads(lanes);
                reads = known;
            }
            return known;
        }
    }

    private @Nullable Replicas runningReplicas() {
        return running instanceof Running parts ? parts.replicas : null;
    }

    private void checkNotClosed() throws SQLException {
        if (closed) {
            throw new SQLNonTransientConnectionException("This data source is closed.", "08003");
        }
    }

    private void announce(Pool<?> pool) {
        synchronized (lock) {
            pools.add(pool);
            poolWatchers.forEach(watcher -> watcher.accept(pool));
        }
    }

    @Override
    final boolean isStarted() {
        return running != null;
    }

    @Override
    final void limitsChanged() {
        synchronized (lock) {
            if (running instanceof Running parts) {
                int maximum = getMaximumPoolSize();
                // The two are set one after the other, so for a moment the minimum may be the larger.
                parts.resize(Math.min(getMinimumIdle(), maximum), maximum);
                pools.forEach(pool -> pool.borrowTimeout(Startup.borrowTimeout(this)));
            }
        }
    }

    @Override
    final void credentialsChanged() {
        synchronized (lock) {
            // With nothing to lose, evicting only makes a paced retry due at once.
            pools.stream().filter(pool -> pool.stats().size() == 0).forEach(Pool::evictAll);
        }
    }

    @Override
    public int getLoginTimeout() {
        return loginTimeout;
    }

    /** Kept but not used: the connection timeout limits logins. */
    @Override
    public void setLoginTimeout(int seconds) {
        loginTimeout = seconds;
    }

    @Override
    public @Nullable PrintWriter getLogWriter() {
        return logWriter;
    }

    /** Kept but not written to: the pool logs through {@link System.Logger}. */
    @Override
    public void setLogWriter(@Nullable PrintWriter logWriter) {
        this.logWriter = logWriter;
    }

    @Override
    public Logger getParentLogger() {
        return Logger.getLogger("dev.millpond");
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        DataSource wrapped = wrapped();
        if (type.isInstance(this)) {
            return type.cast(this);
        }
        if (wrapped == null) {
            throw new SQLException("This data source is not a wrapper for " + type.getName() + ".");
        }
        return type.isInstance(wrapped) ? type.cast(wrapped) : wrapped.unwrap(type);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        DataSource wrapped = wrapped();
        return type.isInstance(this) || type.isInstance(wrapped) || (wrapped != null && wrapped.isWrapperFor(type));
    }

    private @Nullable DataSource wrapped() {
        return running instanceof Running parts ? parts.database.login.source() : getDataSource();
    }

    @Override
    public String toString() {
        return "MillpondDataSource " + (getPoolName() == null ? "(not started)" : getPoolName());
    }
}
