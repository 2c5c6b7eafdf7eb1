package dev.millpond.jdbc.session;

import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.dialect.Dialect;
import dev.millpond.jdbc.socket.Sockets;
import dev.millpond.jdbc.sql.SqlClassifier;
import dev.millpond.jdbc.sql.SqlTraits;
import dev.millpond.pool.Action;
import dev.millpond.pool.WatchedSocket.Probe;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** One physical connection, and what is known about its session on the server. Only its holder uses it. */
public final class Session {
    /** With no socket to look at, a connection that has been silent for this long is pinged before it is used. */
    private static final long UNWATCHED_TRUST = TimeUnit.MILLISECONDS.toNanos(1);

    private static final AtomicLong FIRST_STAMPS = new AtomicLong();

    public final Connection raw;
    public final Dialect dialect;
    public final SqlClassifier classifier;
    public final Cancellation cancellation;

    /** Whose {@code LAST_INSERT_ID()} and kin the session holds: the stamp of the statement that claimed them, or 0. */
    public long insertIdOwner;
    /** Whether values of an earlier owner may lie beneath the present owner's. */
    public boolean insertIdsMixed;

    /** What a lane keeps with its session. */
    public @Nullable Object attachment;

    final int primary;
    final boolean writableAtLogin;

    private final Database database;
    private final Options options;
    private final Sockets sockets;
    private final SessionState state;
    private final boolean resettable;
    private final boolean pingsWhenSilent;
    private final boolean defersState;
    private final boolean keepsRunningStatement;
    private final long firstStamp = FIRST_STAMPS.addAndGet(1L << 40);

    private long stamp = firstStamp;
    private long borrowers;
    private long lastHeard = System.nanoTime();
    private @Nullable String lastSql;
    private boolean lastSqlIsHolders;
    private boolean busy;

    /** Something was done that can open a transaction, and nothing since is known to have ended it. */
    private boolean mayHaveBegun;

    private boolean lastCallFailed;
    private boolean dirty;
    private boolean hasPrepared;
    private boolean unwrapped;
    /** Settings that a rollback may have undone. */
    private boolean settingsUncertain;
    /** Must not serve another borrower. */
    private boolean spoiled;

    private boolean demoted;
    private volatile boolean queryAbandoned;

    Session(Database database, Connection raw, Sockets sockets, Dialect dialect, SqlClassifier classifier, int primary)
            throws SQLException {
        this.database = database;
        this.options = database.options;
        this.raw = raw;
        this.sockets = sockets;
        this.dialect = dialect;
        this.classifier = classifier;
        this.primary = primary;
        this.cancellation = new Cancellation(dialect, sockets, database.cancelLogins);
        this.pingsWhenSilent = sockets.count() == 0 && dialect.isRemote();
        this.defersState = dialect.defersState();
        this.keepsRunningStatement = dialect.cancelsByStatement();
        if (options.isolation() != null) {
            raw.setTransactionIsolation(options.isolation());
        }
        if (options.catalog() != null) {
            raw.setCatalog(options.catalog());
        }
        if (options.schema() != null) {
            raw.setSchema(options.schema());
        }
        dialect.noteLoginState();
        runInitSql();
        this.resettable = dialect.canReset();
        this.writableAtLogin = !dialect.isServerReadOnly(false);
        this.state = new SessionState(raw, dialect);
        state.apply(database.baseline);
        dialect.takeChangeReport();
        raw.clearWarnings();
        sockets.onInterrupt(cancellation);
    }

    // Before a call.

    /** Whether something can be sent, as far as that shows without sending it. */
    public boolean seemsAlive(boolean mayPing) {
        cancellation.awaitIdle();
        try {
            if (sockets.count() > 0) {
                Probe probe = sockets.probe();
                // Unasked bytes are a farewell, a notification, or more of a result that is still being read.
                return probe == Probe.QUIET || (probe == Probe.DATA && (!mayPing || unwrapped || ping()));
            }
            if (pingsWhenSilent && mayPing && !unwrapped && System.nanoTime() - lastHeard > UNWATCHED_TRUST) {
                return ping();
            }
            return !raw.isClosed();
        } catch (SQLException e) {
            return false;
        }
    }

    /** Whether its server has turned read-only. */
    public boolean isDemoted() {
        return demoted || primary != database.primary;
    }

    public boolean has(State wanted) {
        return state.actual == wanted;
    }

    /** Sends what differs. Call outside a transaction. */
    public void apply(State wanted) throws SQLException {
        noteReports();
        try {
            state.apply(wanted);
        } finally {
            dialect.takeChangeReport();
        }
    }

    /** Whether the failure of {@link #apply} says only that this session cannot have that state. */
    public static boolean isUnrestorable(SQLException failure) {
        return failure instanceof SessionState.Unrestorable;
    }

    /** Records a setting that the holder has made on {@link #raw} itself. */
    public void applied(State wanted, Setting<?> setting) {
        state.actual = wanted;
        dialect.takeChangeReport();
        settingsUncertain |= (setting == Setting.SCHEMA || setting == Setting.CLIENT_INFO) && inTransaction();
    }

    State initial() {
        return state.initial;
    }

    /** Makes a statement as it would have been made under an earlier state, where the driver's statements differ by it. */
    public <R> R createUnder(State earlier, Sockets.DriverCall<R> create) throws SQLException {
        Setting<String> place = dialect.statementsKeepCatalog()
                ? Setting.CATALOG
                : dialect.statementsKeepSchema() ? Setting.SCHEMA : null;
        if (place == null) {
            return create.call();
        }
        noteReports();
        try {
            return state.callWith(place, earlier, create);
        } finally {
            dialect.takeChangeReport();
        }
    }

    /** Counts the borrowers that have used the session, so that what one obtained can tell when it has gone. */
    public long borrowers() {
        return borrowers;
    }

    // Around a statement.

    /** Returns the statement's stamp, which no other statement on any session has. */
    @SuppressWarnings("ReferenceEquality") // Saves a store, and its barrier, when the same text runs again.
    public long begin(Statement statement, String sql, SqlTraits traits, boolean interrupted) {
        if (lastSql != sql) {
            lastSql = sql;
        }
        lastSqlIsHolders = true;
        if (keepsRunningStatement) {
            cancellation.running = statement;
        }
        cancellation.patient = interrupted;
        cancellation.requested = false;
        busy = true;
        note(traits);
        return ++stamp;
    }

    /** Notes what a statement may do, before it is sent: it may do so even if it fails. */
    public void note(SqlTraits traits) {
        mayHaveBegun |= !state.actual.autoCommit() || traits.controlsTransaction();
        if (traits.changesSession()) {
            dirty = true;
            hasPrepared |= traits.preparesStatements();
            spoiled |= traits.survivesReset() && resets();
        }
    }

    /** Returns whether an interrupt cancelled the statement. */
    public boolean end(boolean succeeded) {
        busy = false;
        lastCallFailed = !succeeded;
        if (pingsWhenSilent) {
            lastHeard = System.nanoTime();
        }
        noteReports();
        return cancellation.requested;
    }

    public long lastStamp() {
        return stamp == firstStamp ? 0 : stamp;
    }

    public long nextStamp() {
        return stamp + 1;
    }

    /** Notes a call, other than a statement, that joins the transaction when auto-commit is off. */
    public void touch() {
        mayHaveBegun |= !state.actual.autoCommit();
    }

    // Transactions.

    public boolean inTransaction() {
        return switch (dialect.transaction()) {
            case OPEN -> true;
            case NONE -> false;
            case PROBABLY_OPEN -> mayHaveBegun || dirty;
            case PROBABLY_NONE -> mayHaveBegun && (lastCallFailed || !state.actual.autoCommit());
            case UNKNOWN -> mayHaveBegun;
        };
    }

    /** Commits or rolls back through JDBC, whatever the interrupt flag says: with it set, the reply could be lost. */
    public void endTransaction(boolean commit) throws SQLException {
        boolean interrupted = Thread.interrupted();
        cancellation.awaitIdle();
        try {
            if (commit) {
                raw.commit();
            } else {
                raw.rollback();
            }
            transactionEnded();
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void transactionEnded() {
        mayHaveBegun &= state.actual.autoCommit();
        lastCallFailed = false;
    }

    // What the holder has done to the session.

    /** Whether it holds state that JDBC cannot restore, and that must not reach another borrower. */
    public boolean isDirty() {
        return dirty;
    }

    /** The holder has the driver's own objects, and could do anything unseen. */
    public void markUnwrapped() {
        dirty = true;
        unwrapped = true;
        hasPrepared = true;
    }

    /** The driver threw something unforeseen, and may be half-way through a reply. */
    public void spoil() {
        spoiled = true;
    }

    /** Whether an error has cost the session. A write that a demoted primary refused is acted on here. */
    public boolean isLostBy(SQLException failure, boolean readOnlyWanted) {
        lastCallFailed = true;
        try {
            int depth = 0;
            // A batch's error carries the server's as its next exception.
            for (SQLException each = failure; each != null && depth++ < 10; each = each.getNextException()) {
                if (dialect.isFatal(each)) {
                    return true;
                }
            }
            if (raw.isClosed() || sockets.anyClosed()) {
                return true;
            }
            if (!readOnlyWanted && dialect.isRefusedWrite(failure) && database.leaveIfDemoted(this)) {
                demoted = true;
                spoiled = true;
            }
        } catch (SQLException e) {
            spoiled = true;
        }
        return false;
    }

    /** The holder has gone while the server may still be working for it. Closing will cancel that work. */
    public void abandonQuery() {
        queryAbandoned = true;
    }

    /** Breaks the connection under a call that will not return. Any thread may call it. */
    public void cut() {
        sockets.close();
        try {
            raw.abort(Thread::startVirtualThread);
        } catch (SQLException e) {
            Database.LOG.log(Level.DEBUG, "A connection could not be aborted.", e);
        }
    }

    public boolean isBusy() {
        return busy;
    }

    // Between borrowers.

    /** Whether {@link #tidy} would find nothing to do. If so, the session is ready for the next borrower. */
    public boolean leaveIfTidy() {
        if (dirty
                || spoiled
                || settingsUncertain
                || options.sessionReset() == SessionReset.ALWAYS
                || (!defersState && state.actual != database.baseline)
                || inTransaction()) {
            return false;
        }
        try {
            leave();
            return true;
        } catch (SQLException e) {
            spoiled = true;
            return false;
        }
    }

    /**
     * Ends the holder's transaction, so that its locks are gone when {@code close()} returns. Returns the reset, if one
     * is due, for the pool to run in the background.
     *
     * @throws SQLException if the session cannot serve another borrower
     */
    public @Nullable Action<Session> tidy() throws SQLException {
        cancellation.awaitIdle();
        boolean autoCommit = dirty ? raw.getAutoCommit() : state.actual.autoCommit();
        if (inTransaction() || (dirty && !autoCommit)) {
            if (autoCommit) {
                dialect.rollbackSql();
            } else {
                raw.rollback();
            }
        }
        boolean reset = resets() && (dirty || options.sessionReset() == SessionReset.ALWAYS);
        if (spoiled || (reset && !resettable)) {
            throw new SQLException("The session cannot be made as good as new.");
        }
        forgetWhatIsUncertain(autoCommit);
        leave();
        if (reset) {
            return Session::reset;
        }
        dirty = false;
        if (!defersState) {
            apply(database.baseline);
        }
        return null;
    }

    private boolean resets() {
        return options.sessionReset() != SessionReset.NEVER && !database.login.isPrivate();
    }

    private void forgetWhatIsUncertain(boolean autoCommit) {
        State known = state.actual.with(Setting.AUTO_COMMIT, autoCommit);
        for (Setting<?> setting : Setting.ALL) {
            boolean undoable = setting == Setting.SCHEMA || setting == Setting.CLIENT_INFO;
            if (setting != Setting.AUTO_COMMIT && (unwrapped || (settingsUncertain && undoable))) {
                known = known.unknown(setting);
            }
        }
        state.actual = known;
        unwrapped = false;
        settingsUncertain = false;
    }

    private void leave() throws SQLException {
        borrowers++;
        mayHaveBegun = false;
        lastCallFailed = false;
        lastSqlIsHolders = false;
        if (keepsRunningStatement) {
            cancellation.running = null;
        }
        raw.clearWarnings();
    }

    private void reset() throws SQLException {
        // First through JDBC, so that the driver's own record of these settings stays true.
        state.apply(State.PRISTINE);
        String initSql = options.initSql();
        dialect.reset(
                hasPrepared || (initSql != null && classifier.classify(initSql).preparesStatements()));
        runInitSql();
        dialect.takeChangeReport();
        raw.clearWarnings();
        dirty = false;
        hasPrepared = false;
        insertIdOwner = 0;
        insertIdsMixed = false;
    }

    private void runInitSql() throws SQLException {
        if (options.initSql() != null) {
            dialect.execute(options.initSql());
        }
    }

    private void noteReports() {
        if (dialect.takeChangeReport()) {
            dirty = true;
        }
    }

    // For the pool.

    /** One round trip, which opens no transaction. */
    public boolean ping() throws SQLException {
        int seconds =
                (int) Math.clamp(Math.ceilDiv(options.validationTimeout().toMillis(), 1000), 1, Integer.MAX_VALUE);
        if (options.testQuery() == null || inTransaction()) {
            boolean valid = raw.isValid(seconds) && !sockets.anyClosed();
            lastHeard = System.nanoTime();
            return valid;
        }
        try (Statement statement = raw.createStatement()) {
            statement.setQueryTimeout(seconds);
            statement.execute(options.testQuery());
        }
        if (!state.actual.autoCommit()) {
            raw.rollback();
        }
        lastHeard = System.nanoTime();
        return true;
    }

    String describe() {
        String sql = lastSql;
        return sql == null || !lastSqlIsHolders
                ? "no SQL yet"
                : (busy ? "running: " : "last SQL: ") + classifier.withoutValues(sql);
    }

    /** Closing a socket does not stop the server's work, so that is cancelled first. */
    void abort() throws SQLException {
        queryAbandoned = false;
        try {
            if (busy) {
                cancellation.now();
            }
        } finally {
            sockets.close();
        }
        raw.abort(Runnable::run);
    }

    void close() throws SQLException {
        try {
            if (queryAbandoned) {
                busy = true;
                abort();
            } else if (mayHaveBegun && !dialect.isRemote() && !raw.isClosed() && !raw.getAutoCommit()) {
                // Some drivers commit when they close.
                raw.rollback();
            }
        } finally {
            closeQuietly(raw);
            sockets.close();
        }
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
