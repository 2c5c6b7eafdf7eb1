package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.Parameter;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.handle.Link.Sent;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Ties a logical statement to a physical one on its connection's present session, and guards each execution. */
abstract class StatementLink<S extends Statement> extends Child implements Statement {
    private static final int SMALL_VALUE = 64 * 1024;

    /** Makes the physical statement. */
    @FunctionalInterface
    interface Recipe<S> {
        S create(Connection raw, String sql) throws SQLException;
    }

    /** Null for a plain statement. */
    private final @Nullable String preparedSql;

    private final Recipe<S> recipe;
    /** Some drivers' statements stay with the catalog or schema that they were made in. */
    private State madeUnder;

    @Nullable
    S physical;

    @Nullable
    Session on;

    @Nullable
    Replay<S> replay;
    /** The texts of a plain statement's batch. */
    @Nullable
    List<String> batchSql;

    /** What the last execution ran in place of the caller's text. */
    private @Nullable String textWithIds;

    private boolean opened;
    boolean closed;
    boolean closesOnCompletion;
    Results kind = Results.SPECIAL;

    /** Whether the caller has metadata that works only while the physical statement is open. */
    boolean described;

    boolean returnsKeys;

    /** Whether the last execution may have left generated keys. */
    boolean hadKeys;

    /** Open result sets, as a linked list. */
    @Nullable
    ResultSetHandle results;
    /** Whether the last execution has results or keys that the caller has not yet asked for. */
    boolean unfetched;
    /** Whether more than one result may follow from the last execution. */
    boolean manyResults;

    /** The last execution's result, if a lane gave it and the caller has not moved past it. */
    @Nullable
    ResultSetHandle batched;

    /** The wait for a lane, which {@code cancel()} ends. Other threads may see it late, as they would a query. */
    @Nullable
    Read waiting;

    // What the last execution left, kept for a caller who asks after the session has gone to others.
    boolean executed;
    long keptUpdateCount = -1;

    @Nullable
    SQLWarning keptWarnings;

    StatementLink(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link);
        this.preparedSql = preparedSql;
        this.recipe = recipe;
        this.madeUnder = link.wanted;
    }

    /** With sharing on, a statement takes no session until it needs one. Nor can one that is to send a ROLLBACK. */
    final void open() throws SQLException {
        link.lock();
        try {
            madeUnder = link.wanted;
            if (link.session == null
                    && (link.handles.sharing
                            || link.hasLostTransaction()
                            || (link.handles.placement != null && link.readOnlyWanted()))) {
                link.checkOpen();
            } else {
                raw();
            }
            opened = true;
            link.adopt(this);
        } finally {
            link.unlock();
        }
    }

    final void checkOpen() throws SQLException {
        if (closed || link.closed) {
            throw Errors.closedChild("statement");
        }
    }

    final Replay<S> replay() {
        Replay<S> known = replay;
        if (known == null) {
            known = new Replay<>();
            replay = known;
        }
        return known;
    }

    // Hooks of the generated methods.

    /** The physical statement, made now if need be. Preparing has no effects, so it can be tried again. */
    final S raw() throws SQLException {
        return raw(link.wanted);
    }

    private S raw(State state) throws SQLException {
        S current = current();
        if (current != null) {
            return current;
        }
        Session held = link.ready(state, false, preparedSql == null ? "" : preparedSql);
        try {
            return create(held);
        } catch (SQLException e) {
            if (!held.isLostBy(e, true)) {
                throw e;
            }
            link.swap(held, e, true);
            return create(link.ready(state, true));
        }
    }

    /** The physical statement, if there is one on the present session. */
    final @Nullable S current() throws SQLException {
        checkOpen();
        return on == link.session ? physical : null;
    }

    private S create(Session held) throws SQLException {
        return create(held, preparedSql == null ? "" : preparedSql);
    }

    private S create(Session held, String sql) throws SQLException {
        // A failed statement can leave MySQL's driver in another catalog, which shows as a dirty session.
        S made = madeUnder == link.wanted && !(opened && held.isDirty())
                ? recipe.create(held.raw, sql)
                : held.createUnder(madeUnder, () -> recipe.create(held.raw, sql));
        if (replay != null) {
            try {
                replay.onto(made);
            } catch (SQLException | RuntimeException e) {
                made.close();
                throw e;
            }
        }
        physical = made;
        on = held;
        return made;
    }

    final SQLException failed(SQLException failure) {
        return link.failed(on, failure, Sent.NOTHING_LASTING);
    }

    final void lock() {
        link.lock();
    }

    final void unlock() {
        try {
            settle();
        } finally {
            link.unlock();
        }
    }

    /** Notes, after a call, whether the statement still needs the session. */
    final void settle() {
        if (closesOnCompletion && !closed && isClosedByDriver()) {
            closed = true;
            forgetResults();
            link.forget(this);
        }
        hold(!closed
                && ((results != null && !results.detached)
                        || unfetched
                        || described
                        || (replay != null && !replay.isComplete())));
    }

    private boolean isClosedByDriver() {
        try {
            return on == link.session && !link.closed && physical != null && physical.isClosed();
        } catch (SQLException e) {
            return false;
        }
    }

    final <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        return Values.wrap(value, type, link, link.session, this);
    }

    final void option(String name, @Nullable Object value, Call<S> call) throws SQLException {
        lock();
        try {
            tell(call, false);
            replay().option(name, value, call);
        } finally {
            unlock();
        }
    }

    /** The value of an option, which with pipelining takes a session only the first time that anyone asks. */
    final Number limit(String setter, Query<S, Number> ask) throws SQLException {
        if (current() != null
                || !(link.handles.pipelining instanceof Pipelining pipelining)
                || !pipelining.hasLanes()) {
            return ask.run(raw());
        }
        Object set = replay == null ? null : replay.option(setter);
        if (set != null) {
            return set instanceof Number number && number.longValue() >= 0 ? number : ask.run(raw());
        }
        return pipelining.constant(setter, () -> ask.run(raw()));
    }

    /** What the record of a parameter keeps: a copy, unless that is too large to be worth having. */
    final <V extends @Nullable Object> V kept(V value) {
        return isTooLarge(value) ? value : Values.copy(value);
    }

    final boolean isKept(@Nullable Object value) {
        return !isTooLarge(value) && Values.isRepeatable(value);
    }

    /** Inside a transaction nothing is ever bound again, so only a copy that costs next to nothing is made. */
    private boolean isTooLarge(@Nullable Object value) {
        return value instanceof byte[] bytes
                && bytes.length > SMALL_VALUE
                && (!link.wanted.autoCommit() || !replay().affords(bytes.length));
    }

    final void parameter(int index, boolean repeatable, long size, Parameter<S> value) throws SQLException {
        lock();
        try {
            tell(statement -> value.bind(statement, index), !repeatable);
            replay().parameter(index, size, repeatable ? value : null);
        } finally {
            unlock();
        }
    }

    final void parameter(String name, boolean repeatable, long size, Parameter<S> value) throws SQLException {
        lock();
        try {
            tell(statement -> value.bind(statement, 0), !repeatable);
            replay().parameter(name, size, repeatable ? value : null);
        } finally {
            unlock();
        }
    }

    /** Adds to the driver's batch, and returns whether the record is to have a copy. */
    final boolean addToBatch(Call<S> add, long size) throws SQLException {
        boolean copied = replay().affords(size) && !(link.session != null && link.session.inTransaction());
        tell(add, !copied && current() == null);
        if (!copied) {
            replay().spendBatch();
        }
        return copied;
    }

    /** Makes the call now if there is a physical statement. If there is none, only a call that {@code must} be. */
    final void tell(Call<S> call, boolean must) throws SQLException {
        try {
            if (must) {
                link.preferPrimary();
                // What cannot be bound twice should not be bound to a session that is already dead.
                link.ready();
            }
            S target = must ? raw() : current();
            if (target != null) {
                try {
                    call.run(target);
                } catch (SQLException e) {
                    if (must || on == null || !on.isLostBy(e, true)) {
                        throw e;
                    }
                    link.swap(on, e, true);
                }
            }
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    final @Nullable ResultSet runQuery(@Nullable String sql, Query<S, ResultSet> call) throws SQLException {
        lock();
        try {
            ResultSet rows = run(sql, Gives.ROWS, call);
            return rows == null ? batched : outgoing(rows, ResultSet.class);
        } finally {
            unlock();
        }
    }

    final <R> R runUpdate(@Nullable String sql, boolean keys, R zero, Query<S, R> call) throws SQLException {
        lock();
        try {
            if (endsLostTransaction(sql)) {
                return zero;
            }
            R count = Objects.requireNonNull(run(sql, Gives.COUNT, call));
            hadKeys |= keys;
            unfetched = hadKeys || manyResults;
            return count;
        } finally {
            unlock();
        }
    }

    final boolean runAny(@Nullable String sql, boolean keys, Query<S, Boolean> call) throws SQLException {
        lock();
        try {
            if (endsLostTransaction(sql)) {
                return false;
            }
            Boolean hasRows = run(sql, keys ? Gives.COUNT : Gives.ROWS, call);
            if (hasRows == null) {
                return true;
            }
            hadKeys |= keys;
            unfetched = hasRows || hadKeys || manyResults;
            return hasRows;
        } finally {
            unlock();
        }
    }

    private boolean endsLostTransaction(@Nullable String given) throws SQLException {
        String sql = given != null ? given : preparedSql;
        if (sql == null || !link.hasLostTransaction() || !Session.isRollback(sql)) {
            return false;
        }
        checkOpen();
        link.history().transactionLost = false;
        return true;
    }

    final <R> R runBatch(Query<S, R> call) throws SQLException {
        lock();
        try {
            return Objects.requireNonNull(run(null, Gives.COUNTS, call));
        } finally {
            // Also after a failure, for the rows before it.
            unfetched = hadKeys;
            batchSql = null;
            if (replay != null) {
                replay.clearBatch();
            }
            unlock();
        }
    }

    private enum Gives {
        ROWS,
        COUNT,
        COUNTS
    }

    /** Returns null if a lane has answered, whose result is then {@link #batched}. */
    private <R> @Nullable R run(@Nullable String given, Gives gives, Query<S, R> call) throws SQLException {
        checkOpen();
        Thread thread = Thread.currentThread();
        boolean interrupted = thread.isInterrupted();
        if (interrupted && thread.isVirtual()) {
            throw Errors.interruptedBeforeSending();
        }
        String sql = given != null ? given : preparedSql != null ? preparedSql : firstOfBatch();
        return link.handles.placement instanceof Placement placement
                ? placement.run(
                        this, sql, gives == Gives.ROWS, () -> runHere(sql, given != null, gives, interrupted, call))
                : runHere(sql, given != null, gives, interrupted, call);
    }

    private <R> @Nullable R runHere(String sql, boolean given, Gives gives, boolean interrupted, Query<S, R> call)
            throws SQLException {
        boolean batch = gives == Gives.COUNTS;
        SqlTraits traits = link.classify(sql);
        Pipelining pipelining = link.handles.pipelining;
        // A prepared statement refuses any other text, which only its driver can word.
        if (pipelining == null
                || gives != Gives.ROWS
                || given == (preparedSql != null)
                || !pipelining.admits(this, traits)) {
            return runOnSession(sql, traits, batch, interrupted, link.wanted, call);
        }
        forgetResults();
        if (pipelining.batch(this, sql, traits) instanceof Rows rows) {
            keep(rows);
            return null;
        }
        return runOnSession(
                sql,
                traits,
                false,
                interrupted,
                link.wanted.with(Setting.AUTO_COMMIT, true),
                statement -> pipelining.measure(link, Objects.requireNonNull(on), sql, statement, call));
    }

    private void keep(Rows rows) {
        link.noteReadOutside(false);
        // No session has run this, so none can answer for it as its last statement.
        link.lastStamp = -1;
        batched = new ResultSetHandle(link, rows.from(), rows.results(), this);
        batched.detached = true;
        results = batched;
        hadKeys = false;
        manyResults = false;
        keptUpdateCount = -1;
        keptWarnings = rows.warnings();
    }

    final boolean hasPlainResults() {
        return kind == Results.PLAIN && (replay == null || replay.hasPlainOptions());
    }

    /** The execution as data, or null if it cannot be one. */
    @SuppressWarnings("unchecked") // Only a prepared statement has parameters.
    final @Nullable Request request(String sql, SqlTraits traits) {
        if (madeUnder.affectsReads()) {
            return null;
        }
        if (preparedSql == null) {
            return sql.indexOf('?') >= 0 ? null : new Request(sql, traits.end(), false, List.of(), sql.length());
        }
        List<?> parameters = replay().parameters(traits.parameters());
        long size = sql.length() + replay().sizeOf(traits.parameters());
        return parameters == null
                ? null
                : new Request(sql, traits.end(), true, (List<Parameter<PreparedStatement>>) parameters, size);
    }

    private <R> R runOnSession(
            String sql, SqlTraits traits, boolean batch, boolean interrupted, State state, Query<S, R> call)
            throws SQLException {
        if (link.readOutside && !state.autoCommit()) {
            beginTransaction(sql, traits);
        }
        // A ping would become the last statement. And if the session is dead, the value has gone with it.
        Session held = link.ready(state, !traits.readsLastStatement(), batch || sql.isEmpty() ? null : sql);
        Sent sent = prepareToSend(sql, traits, batch, held, state);
        S statement = Objects.requireNonNull(physical);
        held = Objects.requireNonNull(on);
        forgetResults();
        if (kind == Results.UPDATABLE
                && (traits.hasSeveralStatements() || !traits.isDataStatement())
                && held.dialect.losesTrackOfUpdatableResults()) {
            held.spoil();
        }
        executed = true;
        manyResults = (link.handles.sharing || link.handles.placement != null) && mayGiveSeveralResults(sql, traits);
        boolean plainBatch = batch && preparedSql == null;
        hadKeys = returnsKeys || ((plainBatch || traits.setsInsertId()) && held.dialect.keepsKeys(plainBatch));
        link.lastStamp = held.begin(statement, sql, traits, interrupted);
        R result = send(call, statement, sql, traits, held, sent);
        // MySQL lets a cancelled SLEEP or GET_LOCK end early with a result that means nothing.
        if (held.end(true) && !traits.writes()) {
            throw Errors.cancelled();
        }
        return result;
    }

    /** A statement begins it by itself. Only {@code SET TRANSACTION} has to find that it has had a query. */
    private void beginTransaction(String sql, SqlTraits traits) throws SQLException {
        try {
            if (link.hasFailedRead()
                    || (!traits.isDataStatement()
                            && sql.toLowerCase(Locale.ROOT).contains("transaction"))) {
                link.beginOnServer();
            }
        } catch (SQLException e) {
            throw link.failed(e);
        }
        link.forgetReadsOutside();
    }

    /** Makes the physical statement, and refuses what would give a wrong answer on this session. */
    private Sent prepareToSend(String sql, SqlTraits traits, boolean batch, Session ready, State state)
            throws SQLException {
        try {
            if (link.handles.sharing && traits.changesSession() && !ready.isDirty()) {
                // Before the SQL changes how the names in them would resolve.
                link.forEachChild(Child::attach);
            }
            if (textWithIds != null) {
                runText(null, ready);
            }
            raw(state);
            if (replay != null && replay.isMissing(batch)) {
                throw Errors.notRepeatable();
            }
            Session held = Objects.requireNonNull(on);
            String text = guardEarlierValues(sql, traits, held);
            if (!text.equals(sql)) {
                runText(text, held);
            }
            if (held.hasLeftovers() && (batch || !held.isOverwrittenBy(sql))) {
                // Making the statement has led to another session.
                link.ready(state, false);
            }
            boolean batchControls = batch && noteBatch(held);
            return batchControls || mayEndTransaction(traits) ? Sent.CONTROL : Sent.STATEMENT;
        } catch (SQLException e) {
            throw link.failed(link.session, e, Sent.NOTHING_LASTING);
        }
    }

    /** Has the next execution run a text with saved insert ids in it, or with null, the caller's own again. */
    private void runText(@Nullable String text, Session held) throws SQLException {
        if (text != null && (batchSql != null || (replay != null && !replay.isComplete()))) {
            throw Errors.earlierValueGone("the last sequence value", true);
        }
        textWithIds = text;
        if (preparedSql != null) {
            if (current() instanceof Statement old) {
                old.close();
            }
            create(held, text == null ? preparedSql : text);
        }
    }

    @SuppressWarnings("unchecked") // Without a text of its own, S is Statement.
    private <R> R send(Query<S, R> call, S statement, String sql, SqlTraits traits, Session held, Sent sent)
            throws SQLException {
        try {
            S target = textWithIds == null || preparedSql != null
                    ? statement
                    : (S) InsertIds.running(textWithIds, statement);
            if (held.hasLeftovers() && !traits.variables().isEmpty()) {
                return held.overwrite(traits, () -> call.run(target));
            }
            return held.isolatesEachTransaction()
                    ? held.runIsolated(statement, sql, traits, () -> call.run(target))
                    : call.run(target);
        } catch (SQLException e) {
            hadKeys &= replay != null && replay.hasBatch();
            boolean cancelled = held.end(false) && held.dialect.isCancellation(e);
            throw link.failed(held, cancelled ? Errors.cancelled(e) : e, sent);
        } catch (RuntimeException | Error e) {
            held.spoil();
            held.end(false);
            throw e;
        }
    }

    /** Any verb but the usual ones may call a routine. */
    private static boolean mayGiveSeveralResults(String sql, SqlTraits traits) {
        return sql.indexOf(';') >= 0
                || !(traits.isDataStatement() || traits.changesDefinitions() || traits.controlsTransaction());
    }

    private static boolean mayEndTransaction(SqlTraits traits) {
        return traits.controlsTransaction() || traits.changesSession();
    }

    /** Returns whether any text of the batch may end the transaction. */
    private boolean noteBatch(Session held) throws SQLException {
        boolean control = false;
        for (String sql : batchSql == null ? List.<String>of() : batchSql) {
            SqlTraits traits = held.classifier.classify(sql);
            if (!guardEarlierValues(sql, traits, held).equals(sql)) {
                throw Errors.earlierValueGone("the last sequence value", true);
            }
            held.note(sql, traits);
            control |= mayEndTransaction(traits);
        }
        return control;
    }

    /** Returns the text to run. */
    private String guardEarlierValues(String sql, SqlTraits traits, Session held) throws SQLException {
        if (traits.readsLastStatement() && held.lastStamp() != link.lastStamp) {
            throw Errors.earlierValueGone("the last statement's row count or warnings", link.handles.sharing);
        }
        if (traits.leavesRowCount()) {
            link.pin(PinReason.ROW_COUNT);
        }
        return traits.setsInsertId() || traits.readsInsertId() || traits.isProvisional()
                ? link.history().insertIds.before(sql, traits, link, held)
                : sql;
    }

    private String firstOfBatch() {
        return batchSql == null || batchSql.isEmpty() ? "SELECT 1" : batchSql.getFirst();
    }

    final void addBatchSql(String sql) {
        if (batchSql == null) {
            batchSql = new ArrayList<>();
        }
        batchSql.add(sql);
    }

    // Results.

    /** The same physical result always gets the same handle. */
    final ResultSet resultOf(ResultSet raw, Session from) {
        for (ResultSetHandle open = results; open != null; open = open.sibling) {
            if (open.wraps(raw)) {
                return open;
            }
        }
        var made = new ResultSetHandle(link, from, raw, this);
        made.sibling = results;
        results = made;
        return made;
    }

    final void resultClosed(ResultSetHandle result) {
        if (results == result) {
            results = result.sibling;
        }
        for (ResultSetHandle open = results; open != null; open = open.sibling) {
            if (open.sibling == result) {
                open.sibling = result.sibling;
            }
        }
    }

    /** The driver closes them when their statement runs again or is closed. */
    final void forgetResults() {
        for (ResultSetHandle open = results; open != null; open = open.sibling) {
            open.closed = true;
        }
        results = null;
        batched = null;
        unfetched = false;
    }

    @Override
    final void attach() {
        try {
            raw();
        } catch (SQLException ignored) {
            // Its own next use will report this.
        }
    }

    @Override
    final void leaveBehind(List<Statement> open) throws SQLException {
        if (on == link.session && physical instanceof Statement leaving) {
            if (unfetched && results == null) {
                outgoing(leaving.getResultSet(), ResultSet.class);
            }
            open.add(leaving);
            batched = results;
            unfetched = false;
            executed = false;
            physical = null;
            on = null;
        }
    }

    @Override
    final void detach() throws SQLException {
        S leaving = on == link.session ? physical : null;
        Session from = on;
        physical = null;
        on = null;
        if (leaving != null && from != null && !leaving.isClosed()) {
            try (leaving) {
                if (executed) {
                    keptUpdateCount = leaving.getUpdateCount();
                    keptWarnings = from.dialect.mayHaveWarnings() ? leaving.getWarnings() : null;
                }
            }
        }
        executed = false;
    }

    /** The SQL of a prepared statement, without the values that it or its parameters hold. */
    @Override
    public final String toString() {
        return preparedSql == null
                ? "Statement of pool " + link.handles.database.pool.name()
                : link.handles.database.withoutValues(preparedSql);
    }
}
