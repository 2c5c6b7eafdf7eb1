package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.ResetReason;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.driver.Failures;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.jdbc.internal.sql.Unjudged;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * One physical connection, followed through its holder's calls.
 *
 * <p>The collector packs the parts of all sessions together, so a store to one can take a cache line from another
 * borrower's core. A plain read therefore stores nothing in the parts, and this object's own fields are padded.
 */
public final class Session extends Padding {
    private static final AtomicLong FIRST_STAMPS = new AtomicLong();

    public final Connection raw;
    public final Dialect dialect;
    public final SqlClassifier classifier;
    public final Cancellation cancellation;
    public final Unjudged unjudged;
    public final SessionIds ids;
    public final UnwrapWatch unwrapped;
    public final long loginBegan;

    /** What a lane keeps with its session. */
    public @Nullable Object attachment;

    final State baseline;
    final DemotionWatch demotion;
    final SessionState state;
    final Residue residue;
    final TransactionWatch transaction;
    final boolean defersState;
    final boolean anyCallTakesSnapshot;

    private final Database database;
    private final Wire wire;
    private final Variables variables;
    private final List<SetUp> setUps = new ArrayList<>(0);
    private final boolean pingRunsSql;
    private final long firstStamp = FIRST_STAMPS.addAndGet(1L << 40);

    private long stamp = firstStamp;
    private long borrowers;

    @Nullable
    String lastSql;

    private boolean lastSqlIsHolders;
    private boolean busy;
    private boolean inRequest;
    /** Whether the holder has done more than plain reads, since the loan or the last transaction ended. */
    boolean didMore;

    private volatile boolean queryAbandoned;

    Session(Database database, Connection raw, Sockets sockets, Dialect dialect, long loginBegan, int demotionsAtLogin)
            throws SQLException {
        Options options = database.options;
        this.database = database;
        this.raw = raw;
        this.loginBegan = loginBegan;
        this.dialect = dialect;
        this.classifier = database.classifierFor(dialect);
        this.unjudged = classifier.newUnjudged();
        this.baseline = database.baseline;
        this.demotion = new DemotionWatch(database.demotions, dialect, demotionsAtLogin);
        this.wire = new Wire(raw, dialect, sockets, options, database.background);
        this.cancellation = new Cancellation(database, dialect, sockets, wire);
        this.transaction = new TransactionWatch(dialect);
        this.defersState = dialect.defersState();
        this.anyCallTakesSnapshot = dialect.anyCallTakesSnapshot();
        this.residue = new Residue(database, dialect, classifier);
        this.ids = new SessionIds(dialect.cleaner().drawnIds(), residue.initMayDraw());
        this.unwrapped = new UnwrapWatch(dialect, sockets, residue);
        this.variables = residue.variables;
        this.pingRunsSql = options.testQuery() != null;
        this.state = new SessionState(raw, dialect, options);
        state.apply(baseline);
        dialect.forgetStatementOptions();
        Transactions.dropUnseenSnapshot(this);
        dialect.cleaner().forgetChangeReport();
        dialect.clearWarnings();
        sockets.onInterrupt(cancellation);
    }

    // Before a call.

    /** Whether something can be sent, as far as that shows without sending it. */
    public boolean seemsAlive(boolean mayPing) {
        cancellation.awaitIdle();
        try {
            return switch (wire.sign()) {
                case ALIVE -> true;
                case UNCLEAR -> !mayPing || residue.unwrapped || ping();
                case DEAD -> false;
            };
        } catch (SQLException e) {
            return false;
        }
    }

    /** Whether its server has turned read-only. */
    public boolean isDemoted() {
        return demotion.isDemoted();
    }

    public boolean has(State wanted) {
        return state.actual == wanted && !variables.hasLeftovers;
    }

    /** Undoes the variables that an earlier holder has left. Free if there are none, and begins no transaction. */
    public void undoLeftovers() throws SQLException {
        if (variables.hasLeftovers) {
            cancellation.awaitIdle();
            try {
                variables.undoLeftovers();
            } catch (SQLException e) {
                throw wire.isLostBy(e) ? e : residue.undoFailed(e);
            }
        }
    }

    /** Call before something that may read the variables in which a driver has passed earlier holders' OUT parameters. */
    public void emptyOutParameters() throws SQLException {
        variables.emptyOutParameters(borrowers);
    }

    /** Whether a statement may be sent over the variables that an earlier holder has left, because it sets them. */
    public boolean isOverwrittenBy(@Nullable String sql) {
        return variables.hasLeftovers && sql != null && variables.areOverwrittenBy(classifier.classify(sql));
    }

    /** Sends a statement that the session {@linkplain #isOverwrittenBy is overwritten by}. */
    public <R> R overwrite(SqlTraits traits, Sockets.DriverCall<R> send) throws SQLException {
        return variables.overwrite(traits, state.actual.autoCommit(), cancellation, send);
    }

    public boolean hasLeftovers() {
        return variables.hasLeftovers;
    }

    /** Sends what differs. Call outside a transaction. */
    public void apply(State wanted) throws SQLException {
        undoLeftovers();
        applyOverLeftovers(wanted);
    }

    /** As {@link #apply}, but undoes no variables that the settings have nothing to do with. */
    public void applyOverLeftovers(State wanted) throws SQLException {
        if (state.actual == wanted) {
            return;
        }
        if (variables.hasLeftovers && Variables.mayClash(state.actual, wanted)) {
            undoLeftovers();
        }
        cancellation.awaitIdle();
        residue.takeReport(null);
        try {
            state.apply(wanted);
        } catch (Error e) {
            spoil();
            throw e;
        } finally {
            dialect.cleaner().forgetChangeReport();
        }
    }

    /** Whether the failure of {@link #apply} says only that this session cannot have that state. */
    public static boolean isUnrestorable(SQLException failure) {
        return failure instanceof SessionState.Unrestorable;
    }

    /** Records a setting that the holder has made on {@link #raw} itself. Returns whether a rollback may undo it. */
    public boolean applied(State wanted, Setting<?> setting) {
        state.actual = wanted;
        if (wanted.autoCommit()) {
            variables.transactionEnded(true);
        }
        dialect.cleaner().forgetChangeReport();
        boolean uncertain = Residue.isUndoable(setting) && inTransaction();
        residue.settingsUncertain |= uncertain;
        return uncertain;
    }

    public boolean beganWithout(Setting<String> place) {
        return state.nameOf(place, State.PRISTINE) == null;
    }

    /** Whether a rollback may have undone the value that is on record. */
    public boolean isUncertainOf(Setting<?> setting) {
        return residue.settingsUncertain && Residue.isUndoable(setting);
    }

    State initial() {
        return state.initial;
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
        cancellation.begin(statement, interrupted);
        busy = true;
        note(sql, traits);
        if (!traits.isDataStatement()) {
            variables.noteCall(statement, borrowers);
        }
        if (variables.hasAhead && traits.controlsTransaction()) {
            variables.noteControl(sql);
        }
        transaction.sending(state.actual.autoCommit(), residue.dirty);
        return ++stamp;
    }

    /** Notes what a statement may do, before it is sent: it may do so even if it fails. */
    public void note(String sql, SqlTraits traits) {
        if (traits.mayCommitImplicitly()
                && dialect.commitsImplicitly()
                && (inTransaction() || !(state.actual.autoCommit() || traits.onlyControlsTransaction()))) {
            transaction.partlyCommitted = true;
        }
        transaction.note(!state.actual.autoCommit() || traits.controlsTransaction(), traits.changesSession());
        residue.note(sql, traits, state.actual);
        unjudged.note(traits);
        didMore |= !traits.sharesBatch();
    }

    /** Notes what may end the transaction with an outcome that the pool cannot follow. The text is empty if unseen. */
    public void noteUnfollowed(String sql) {
        variables.noteUnfollowed(sql);
    }

    /** Returns whether the statement was cancelled, by an interrupt or by the pool's closing. */
    public boolean end(boolean succeeded) {
        busy = false;
        transaction.answered(succeeded);
        if (succeeded && state.actual.autoCommit()) {
            transaction.noteReply(residue.dirty);
        }
        variables.noteAnswer(lastSql, succeeded);
        wire.heard();
        // After a failure the report may be of a new session, if the driver has reconnected by itself.
        if (succeeded) {
            residue.takeStatementsReport(cancellation.running, lastSql);
        } else {
            residue.noteFailure(lastSql);
        }
        // MySQL's DDL commits itself.
        if (unjudged.hasDefinitionsToPublish() && (dialect.syntax() == Syntax.MYSQL || !inTransaction())) {
            unjudged.published();
        }
        return cancellation.requested;
    }

    public long lastStamp() {
        return stamp == firstStamp ? 0 : stamp;
    }

    /** The stamp for something of the pool's own, after which no earlier statement counts as the last. */
    public long newStamp() {
        return ++stamp;
    }

    // Transactions.

    /** Whether a commit or rollback may be left out when no transaction is known to be open. */
    public boolean knowsTransactions() {
        return dialect.transaction() != Dialect.Transaction.UNKNOWN;
    }

    /** Whether the isolation level is named in each transaction, and never set for the session. */
    public boolean isolatesEachTransaction() {
        return state.isolation != null;
    }

    /** Passes on the holder's {@code beginRequest} or {@code endRequest}. One left open is ended on the return. */
    public void request(boolean begins) throws SQLException {
        inRequest = begins;
        if (begins) {
            raw.beginRequest();
        } else {
            raw.endRequest();
        }
    }

    public boolean inTransaction() {
        return transaction.isOpen(state.actual.autoCommit(), residue.dirty);
    }

    /** Whether the holder's transaction may be none to the server. MySQL's begins at the first transactional table. */
    public boolean transactionMayBeEmpty() {
        return transaction.mayBeEmpty();
    }

    /** Whether it certainly is, which may take a query. MySQL's driver allows none while a result streams. */
    public boolean transactionIsEmpty() throws SQLException {
        if (!transaction.mayBeEmpty() || dialect.hasUnreadResults()) {
            return false;
        }
        cancellation.awaitIdle();
        stamp++;
        return runOwn(dialect::askTransaction) == Dialect.Transaction.PROBABLY_NONE;
    }

    /** Whether DDL or a procedure may have committed a part of the holder's transaction. */
    public boolean isPartlyCommitted() {
        return transaction.partlyCommitted;
    }

    // Pipelining.

    /** Runs work of the pool's own, whose changes to the session are meant to stay. */
    public <R extends @Nullable Object> R runOwn(Sockets.DriverCall<R> work) throws SQLException {
        undoLeftovers();
        residue.takeReport(null);
        try {
            return work.call();
        } finally {
            dialect.cleaner().forgetChangeReport();
            wire.heard();
        }
    }

    /** Something that the pool itself needs of a session, and that a reset undoes. */
    @FunctionalInterface
    public interface SetUp {
        void run() throws SQLException;
    }

    /** Runs it now, and again after each reset. */
    public void keep(SetUp setUp) throws SQLException {
        setUps.add(setUp);
        run(setUp);
    }

    void setUpAgain() throws SQLException {
        for (SetUp setUp : setUps) {
            run(setUp);
        }
    }

    private void run(SetUp setUp) throws SQLException {
        runOwn(() -> {
            setUp.run();
            return true;
        });
    }

    /** For a server that writes each result of a batch by itself. */
    public void gatherReplies() {
        wire.gatherReplies();
    }

    /** The bytes received so far, or -1 if the sockets are not the pool's own. */
    public long bytesReceived() {
        return wire.bytesReceived();
    }

    /** A guess, made from another thread. */
    boolean isHeldForPlainReads() {
        return !didMore && (state.actual.autoCommit() || dialect.syntax() == Syntax.POSTGRESQL);
    }

    // What the holder has done to the session.

    /** The holder's last SQL, if any. */
    public @Nullable String lastSql() {
        return lastSqlIsHolders ? lastSql : null;
    }

    /** Whether it holds state that JDBC cannot restore, and that must not reach another borrower. */
    public boolean isDirty() {
        return residue.dirty;
    }

    /** The SQL that made it dirty, if that was SQL. */
    public @Nullable String changedBy() {
        return residue.changedBy();
    }

    /** The holder has changed it in a way that no other session can repeat. */
    public void markChanged() {
        residue.resetFor(ResetReason.SESSION_STATE, null);
    }

    /** The driver threw something unforeseen, and may be half-way through a reply. */
    public void spoil() {
        residue.spoil();
    }

    /** Whether an error has cost the session. A write that a demoted primary refused is acted on here. */
    public boolean isLostBy(SQLException failure, boolean readOnlyWanted) {
        transaction.answered(false);
        try {
            if (wire.isLostBy(failure)) {
                if (Failures.causes(failure).anyMatch(SocketTimeoutException.class::isInstance)) {
                    abandonQuery();
                }
                return true;
            }
            if (failure.getErrorCode() > 0
                    && dialect.hasUnreadResults()
                    && cancellation.running instanceof Statement last
                    && last.getFetchSize() != 0) {
                // MariaDB's driver would wait for the results that the server's error has cut off.
                spoil();
                return false;
            }
        } catch (SQLException e) {
            spoil();
        }
        residue.takeStatementsReport(cancellation.running, lastSql);
        if (!readOnlyWanted) {
            demotion.noteFailure(failure);
        }
        explainRefusedWrite();
        return false;
    }

    void explainRefusedWrite() {
        try {
            demotion.ask();
        } catch (SQLException e) {
            spoil();
        }
    }

    /** The holder has gone while the server may still be working for it. Closing will cancel that work. */
    public void abandonQuery() {
        queryAbandoned = true;
    }

    /** Breaks the connection under a call that will not return. Any thread may call it. */
    public void cut() {
        wire.cut();
    }

    /** Learns from the catalog what the holder's provisional statements did, and notes it. Call outside a transaction. */
    public boolean judge() throws SQLException {
        return residue.noteJudged(judge(unjudged));
    }

    /** Asks this session's server about what any session has run. */
    public SqlTraits judge(Unjudged statements) throws SQLException {
        try (Interrupt unused = Interrupt.setAside()) {
            cancellation.awaitIdle();
            if (!variables.revealCatalog()) {
                undoLeftovers();
            }
            residue.takeReport(null);
            stamp++;
            SqlTraits effects = statements.judge(dialect.catalog(), database::hasSeenDdl);
            if (raw.isClosed()) {
                throw new SQLException("The connection was lost while the pool read the catalog.", "08006");
            }
            statements.forget();
            dialect.cleaner().forgetChangeReport();
            dialect.clearWarnings();
            return effects;
        }
    }

    /** Forgets the holder. See {@link Handover}. */
    void leave() throws SQLException {
        if (inRequest) {
            request(false);
        }
        dialect.forgetStatementOptions();
        Transactions.dropUnseenSnapshot(this);
        didMore = false;
        residue.leave();
        borrowers++;
        transaction.forget();
        lastSqlIsHolders = false;
        cancellation.leave();
        dialect.clearWarnings();
    }

    // For the pool.

    /** One round trip, which opens no transaction. */
    public boolean ping() throws SQLException {
        cancellation.awaitIdle();
        if (pingRunsSql) {
            undoLeftovers();
        }
        long started = System.nanoTime();
        boolean answered = wire.ping(inTransaction(), state.actual.autoCommit());
        if (answered) {
            database.distance.pinged(System.nanoTime() - started);
            if (!inTransaction()) {
                Transactions.dropUnseenSnapshot(this);
            }
        }
        return answered;
    }

    String describe() {
        String sql = lastSql;
        return sql == null || !lastSqlIsHolders
                ? "no SQL yet"
                : (busy ? "running: " : "last SQL: ") + classifier.withoutValues(sql);
    }

    /** Closing a socket does not stop the server's work, so that is cancelled first. A fetch or a commit is work too. */
    void abort() throws SQLException {
        if (queryAbandoned || lastSqlIsHolders || residue.unwrapped) {
            queryAbandoned = false;
            cancellation.requested = true;
            cancellation.now();
        }
        wire.abort();
    }

    void close() throws SQLException {
        database.sessions.remove(this);
        try {
            if (queryAbandoned) {
                abort();
            } else if (transaction.mayHaveBegun() && !dialect.isRemote() && !raw.isClosed() && !raw.getAutoCommit()) {
                // Some drivers commit when they close.
                raw.rollback();
            }
        } finally {
            wire.close();
        }
    }
}
