package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.internal.driver.Cleaner;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.driver.Server;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.Redactor;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.pool.Action;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolBuilder;
import dev.millpond.pool.PoolException;
import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Classes;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A pool of sessions on one database, and what has been learned about its server. */
public final class Database {
    static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");

    static {
        Classes.initialize(SQLException.class, Interrupt.class, Transactions.class);
    }

    public final Options options;
    public final Login login;
    public final Pool<Session> pool;
    /** What a new handle wants. */
    public final State baseline;

    /** One at a time, so that a storm of cancellations costs the server one more connection. */
    final Semaphore cancelLogins = new Semaphore(1, true);

    final Demotions demotions;
    public final Background background;
    public final Ledger ledger;
    public final Distance distance = new Distance();
    final Set<Session> sessions = ConcurrentHashMap.newKeySet();

    /** The pool whose knowledge of SQL this one shares: itself, or the one that it has lanes or a replica for. */
    private final Database first;

    /** Those whose {@link #first} this is. */
    private final Set<Database> sharers = ConcurrentHashMap.newKeySet();

    private final Action<Session> afterOpen;
    private final long failFastAt;
    private final boolean failsFastAtStart;
    private final ReentrantLock firstLogin = new ReentrantLock();
    private final ReentrantLock probe = new ReentrantLock();
    private final AtomicBoolean warnedOfFallback = new AtomicBoolean();
    private volatile IntPredicate seenDdl;
    private volatile @Nullable SqlClassifier classifier;
    private volatile int maximumSize;
    private volatile int connectionLimit = Integer.MAX_VALUE;
    private volatile @Nullable Boolean loginHidesState;
    private volatile boolean isPrivate;
    private volatile boolean everOpened;
    private volatile boolean defersState;
    private volatile boolean keepsReadOnly;
    private volatile State initial = State.PRISTINE;
    /** Keeps an in-memory database alive while the pool replaces its connections. */
    private volatile @Nullable Connection anchor;

    /**
     * Opens nothing until {@link #resize} or a borrow calls for it.
     *
     * @param failFastAfterMillis until the first login succeeds, callers get any failure after this long; 0 is never
     * @param sizing sets the pool's limits and times
     * @param afterOpen the last step of each login
     * @param first a pool on the same data, or null
     */
    public Database(
            Login login,
            Options options,
            long failFastAfterMillis,
            UnaryOperator<PoolBuilder<Session>> sizing,
            Action<Session> afterOpen,
            @Nullable Database first) {
        this.first = first == null ? this : first.first;
        this.seenDdl = first == null ? count -> true : first::hasSeenDdl;
        this.afterOpen = afterOpen;
        this.background = new Background(options.poolName());
        this.login = login;
        this.options = options;
        this.baseline = State.PRISTINE
                .with(Setting.AUTO_COMMIT, options.autoCommit())
                .with(Setting.READ_ONLY, options.readOnly() ? true : null);
        this.failsFastAtStart = failFastAfterMillis > 0;
        this.failFastAt = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(failFastAfterMillis - 1);
        this.ledger = new Ledger(options.poolName(), this::withoutValues);
        this.pool = sizing.apply(Pool.builder(this::open))
                .counters(ledger.counters())
                .name(options.poolName())
                .checkTimeout(options.validationTimeout())
                .check(Session::ping)
                .closeWith(Session::close)
                .abortWith(Session::abort)
                .describeWith(Session::describe)
                .failFastOn(this::failsFast)
                .build();
        this.demotions = new Demotions(options.poolName(), pool::evictAll);
        this.first.sharers.add(this);
    }

    /** Null until the first login has succeeded. */
    public @Nullable SqlClassifier classifier() {
        return first.classifier;
    }

    /** Whether a login has ever succeeded. */
    public boolean hasConnected() {
        return everOpened;
    }

    /** The start of a text without its literals and comments, for messages. */
    public String withoutValues(String sql) {
        return Redactor.withoutValues(login.profile().syntax(), sql);
    }

    /** For a replica: tells whether it shows the DDL that has run through the data source, given a count of that. */
    public void followsDdl(IntPredicate hasSeen) {
        seenDdl = hasSeen;
    }

    boolean hasSeenDdl(int count) {
        return seenDdl.test(count);
    }

    SqlClassifier classifierFor(Dialect dialect) throws SQLException {
        return first.meet(dialect);
    }

    /** False if the pool has sessions, and all of them are on other servers. */
    public boolean mayBeOn(Server server) {
        boolean any = false;
        for (Session session : sessions) {
            if (session.dialect.server().identity().equals(server.identity())) {
                return true;
            }
            any = true;
        }
        return !any;
    }

    /** Whether most sessions are held for nothing but plain reads that pipelining could have taken off them. */
    public boolean isHeldForPlainReads() {
        return sessions.stream().filter(Session::isHeldForPlainReads).count() * 2 > sessions.size();
    }

    /** Breaks every connection, for a server that will not answer the calls on them. */
    public void cutAll() {
        sessions.forEach(Session::cut);
    }

    /** A number that changes whenever a primary is found to have turned read-only. */
    public int primary() {
        return demotions.count;
    }

    /** As last {@linkplain #resize resized}. */
    public int maximumSize() {
        return maximumSize;
    }

    public void resize(int minimumIdle, int maximumSize) {
        pool.resize(minimumIdle, maximumSize);
        this.maximumSize = maximumSize;
        warnIfOverLimit();
    }

    /** Whether settings may wait for the next statement. False until a login has shown the driver. */
    public boolean defersState() {
        return defersState;
    }

    /** Whether {@code isReadOnly()} answers with what was set. */
    public boolean keepsReadOnly() {
        return keepsReadOnly;
    }

    /** The value of a setting in a new session, if the driver reports it. */
    public <V> @Nullable V initial(Setting<V> setting) {
        return initial.get(setting);
    }

    /** Words a pool's refusal as JDBC callers and frameworks expect it, with the server's own state and code. */
    public static SQLException toSql(PoolException refusal) {
        return refusal instanceof PoolException.Closed
                ? new SQLNonTransientConnectionException(refusal.getMessage(), "08003")
                : refusal(refusal.getMessage(), refusal.getCause(), refusal instanceof PoolException.OpenFailed);
    }

    /** The same, for a caller who was not in the pool's own queue. */
    public SQLException openFailed(Throwable failure) {
        return refusal("Pool " + pool.name() + " could not open a connection: " + failure.getMessage(), failure, true);
    }

    private static SQLException refusal(@Nullable String message, @Nullable Throwable failure, boolean lasting) {
        SQLException cause = failure instanceof SQLException sql ? sql : null;
        String state = cause == null || cause.getSQLState() == null ? "08001" : cause.getSQLState();
        int code = cause == null ? 0 : cause.getErrorCode();
        if (!lasting) {
            return new SQLTransientConnectionException(message, state, code, failure);
        }
        return state.startsWith("28")
                ? new SQLInvalidAuthorizationSpecException(message, state, code, failure)
                : new SQLNonTransientConnectionException(message, state, code, failure);
    }

    /** Keeps the interrupt flag, which the exception cleared. */
    public static SQLException toSql(InterruptedException interrupt) {
        Thread.currentThread().interrupt();
        return new SQLException(interrupt.getMessage(), "HY008", interrupt);
    }

    public void close(Duration grace) {
        first.sharers.remove(this);
        pool.close(grace);
        Wire.closeQuietly(anchor);
        background.close();
    }

    private Session open() throws Exception {
        long began = System.nanoTime();
        int demotionsBefore = demotions.count;
        Sockets sockets = login.newSockets();
        Connection raw = login.connect(sockets);
        try {
            if (!raw.getAutoCommit()) {
                raw.setAutoCommit(true);
            }
            Dialect dialect =
                    login.profile().meet(raw, found -> SessionState.configure(raw, found, options), this::fellBack);
            var session = new Session(this, raw, sockets, dialect, began, demotionsBefore);
            initial = session.initial();
            defersState = dialect.defersState();
            keepsReadOnly = dialect.keepsReadOnly();
            afterOpen.run(session);
            distance.subtractFrom(dialect.quickestQuery());
            sessions.add(session);
            everOpened = true;
            return session;
        } catch (Exception | Error e) {
            Wire.closeQuietly(raw);
            sockets.close();
            throw e;
        }
    }

    /** Learns, from the first connection, what holds for all of them. */
    SqlClassifier meet(Dialect dialect) throws SQLException {
        SqlClassifier known = classifier;
        if (known != null) {
            return known;
        }
        try {
            // A login that was interrupted on one host may still have reached the next.
            if (!firstLogin.tryLock()) {
                firstLogin.lockInterruptibly();
            }
        } catch (InterruptedException e) {
            throw toSql(e);
        }
        try {
            known = classifier;
            if (known == null) {
                known = new SqlClassifier(
                        dialect.syntax(),
                        options.harmlessRoutines(),
                        dialect.catalog() == null ? null : background,
                        unseen -> LOG.log(Level.WARNING, "Pool " + options.poolName() + " " + unseen),
                        () -> background.execute(() -> sharers.forEach(Database::evictAfterNewCode)));
                connectionLimit = dialect.server().connectionLimit();
                String url = dialect.embeddedUrl();
                isPrivate = login.profile().isPrivate(url);
                if (login.profile().isInMemory(url) && !isPrivate) {
                    anchor = login.connect(login.newSockets());
                } else if (isPrivate && pool.stats().maximumSize() > 1) {
                    LOG.log(
                            Level.WARNING,
                            "Pool " + options.poolName() + " has a URL that gives each connection a database of its"
                                    + " own. To have one, name it in the URL, or set maximumPoolSize to 1.");
                }
                classifier = known;
                warnIfOverLimit();
            }
            return known;
        } finally {
            firstLogin.unlock();
        }
    }

    /** Not a reset, since an idle session would first serve one more borrower, and keep its locks until then. */
    private void evictAfterNewCode() {
        if (options.sessionReset() != SessionReset.NEVER) {
            pool.evictAll();
            LOG.log(
                    Level.INFO,
                    "Pool " + options.poolName() + " replaces its connections, since a trigger, view or routine that"
                            + " they may have used now changes the session.");
        }
    }

    /** Whether the user's {@code DataSource} sets up what a reset would lose. Costs a login, the first time. */
    boolean loginHidesState(Cleaner cleaner) throws SQLException {
        if (login.mayRunSql() && loginHidesState == null) {
            probe.lock();
            try {
                if (loginHidesState == null) {
                    loginHidesState = cleaner.loginHidesState(() -> login.connect(login.newSockets()));
                }
            } finally {
                probe.unlock();
            }
        }
        return Objects.equals(loginHidesState, true);
    }

    private void fellBack(Throwable why) {
        if (!warnedOfFallback.getAndSet(true)) {
            LOG.log(
                    Level.WARNING,
                    "Pool " + options.poolName() + " uses plain JDBC, without what it knows of " + login.profile()
                            + ": it replaces a changed session instead of resetting it, and batches no reads. Cause: "
                            + why);
        }
    }

    /** Whether each connection has a database of its own. False until the first has opened. */
    public boolean isPrivate() {
        return isPrivate;
    }

    private void warnIfOverLimit() {
        int maximum = pool.stats().maximumSize();
        if (maximum > connectionLimit) {
            LOG.log(
                    Level.WARNING,
                    "Pool " + options.poolName() + " may open " + maximum + " connections, but the server's"
                            + " max_connections is " + connectionLimit + ". Lower maximumPoolSize.");
        }
    }

    /** Whether callers get this failure to log in at once. */
    public boolean failsFast(Throwable failure) {
        // A login that hung says nothing about the next, for which the caller still has time.
        return login.isRejection(failure)
                || (!(failure instanceof TimeoutException)
                        && !everOpened
                        && failsFastAtStart
                        && System.nanoTime() - failFastAt >= 0);
    }
}
