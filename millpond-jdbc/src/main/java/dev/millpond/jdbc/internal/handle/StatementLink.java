package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.handle.Link.Sent;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Ties a logical statement to a physical one on its connection's present session, and guards each execution. */
abstract class StatementLink<S extends Statement> extends Child implements Statement {
    private static final Pattern ROLLBACK =
            Pattern.compile("\\s*(rollback|abort)(\\s+(work|transaction))?[\\s;]*", Pattern.CASE_INSENSITIVE);

    /** Makes the physical statement. */
    @FunctionalInterface
    interface Recipe<S> {
        S create(Connection raw, String sql) throws SQLException;
    }

    /** Null for a plain statement. */
    private final @Nullable String preparedSql;

    private final Recipe<S> recipe;
    /** Some drivers' statements stay with the catalog or schema that they were made in. */
    private final State madeUnder;

    @Nullable
    S physical;

    @Nullable
    Session on;

    @Nullable
    Replay<S> replay;
    /** The texts of a plain statement's batch. */
    @Nullable
    List<String> batchSql;

    private boolean opened;
    boolean closed;
    boolean returnsKeys;

    /** Open result sets, as a linked list. */
    @Nullable
    ResultSetHandle results;
    /** Whether the last execution has results or keys that the caller has not yet asked for. */
    boolean unfetched;
    /** Whether more than one result may follow from the last execution. */
    boolean manyResults;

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
        if (link.session == null && (link.handles.sharing || link.hasLostTransaction())) {
            link.checkOpen();
        } else {
            raw();
        }

        opened = true;
        link.adopt(this);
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
        S current = current();
        if (current != null) {
            return current;
        }
        Session held = link.ready(link.wanted, false);
        try {
            return create(held);
        } catch (SQLException e) {
            if (!held.isLostBy(e, true)) {
                throw e;
            }
            link.swap(held, e, true);
            return create(link.ready());
        }
    }

    /** The physical statement, if there is one on the present session. */
    final @Nullable S current() throws SQLException {
        checkOpen();
        return on == link.session ? physical : null;
    }

    private S create(Session held) throws SQLException {
        String sql = preparedSql == null ? "" : preparedSql;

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

    final void done() {
        hold(!closed && (results != null || unfetched || (replay != null && !replay.isComplete())));
        link.done();
    }

    final <V> @Nullable V outgoing(@Nullable V value, Class<V> type) {
        return Values.wrap(value, type, link, this);
    }

    final void option(String name, Call<S> call) throws SQLException {
        tell(call, false);
        replay().option(name, call);
    }

    final void parameter(int index, boolean repeatable, Call<S> call) throws SQLException {
        tell(call, !repeatable);
        replay().parameter(index, repeatable ? call : null);
        if (!repeatable || link.handles.sharing) {
            done();
        }
    }

    final void parameter(String name, boolean repeatable, Call<S> call) throws SQLException {
        tell(call, !repeatable);
        replay().parameter(name, repeatable ? call : null);
        done();
    }

    /** Makes the call now if there is a physical statement. If there is none, only a call that {@code must} be. */
    final void tell(Call<S> call, boolean must) throws SQLException {
        try {
            if (must) {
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
            SQLException failure = failed(e);
            done();
            throw failure;
        }
    }

    final @Nullable ResultSet runQuery(@Nullable String sql, Query<S, ResultSet> call) throws SQLException {
        try {
            return outgoing(run(sql, false, call), ResultSet.class);
        } finally {
            done();
        }
    }

    final <R> R runUpdate(@Nullable String sql, boolean keys, R zero, Query<S, R> call) throws SQLException {
        try {
            if (endsLostTransaction(sql)) {
                return zero;
            }
            R count = run(sql, false, call);
            unfetched = keys || returnsKeys || manyResults;
            return count;
        } finally {
            done();
        }
    }

    final boolean runAny(@Nullable String sql, boolean keys, Query<S, Boolean> call) throws SQLException {
        try {
            if (endsLostTransaction(sql)) {
                return false;
            }
            boolean hasRows = run(sql, false, call);
            unfetched = hasRows || keys || returnsKeys || manyResults;
            return hasRows;
        } finally {
            done();
        }
    }

    private boolean endsLostTransaction(@Nullable String given) throws SQLException {
        String sql = given != null ? given : preparedSql;
        if (sql == null || !link.hasLostTransaction() || !ROLLBACK.matcher(sql).matches()) {
            return false;
        }
        checkOpen();
        link.history().transactionLost = false;
        return true;
    }

    final <R> R runBatch(Query<S, R> call) throws SQLException {
        try {
            R counts = run(null, true, call);
            unfetched = returnsKeys;
            return counts;
        } finally {
            batchSql = null;
            if (replay != null) {
                replay.clearBatch();
            }
            done();
        }
    }

    private <R> R run(@Nullable String given, boolean batch, Query<S, R> call) throws SQLException {
        checkOpen();
        Thread thread = Thread.currentThread();
        boolean interrupted = thread.isInterrupted();
        if (interrupted && thread.isVirtual()) {
            throw Errors.interruptedBeforeSending();
        }
        String sql = given != null ? given : preparedSql != null ? preparedSql : firstOfBatch();
        SqlTraits traits = link.session().classifier.classify(sql);
        // A ping would become the last statement. And if the session is dead, the value has gone with it.
        Session held = link.ready(link.wanted, !traits.readsLastStatement());
        Sent sent = prepareToSend(traits, batch, held);
        S statement = Objects.requireNonNull(physical);
        held = Objects.requireNonNull(on);
        forgetResults();
        executed = true;
        manyResults = link.handles.sharing && (traits.changesSession() || sql.indexOf(';') >= 0);
        link.lastStamp = held.begin(statement, sql, traits, interrupted);
        R result = send(call, statement, held, sent);
        // MySQL lets a cancelled SLEEP or GET_LOCK end early with a result that means nothing.
        if (held.end(true) && !traits.writes()) {
            throw Errors.cancelled();
        }
        return result;
    }

    /** Makes the physical statement, and refuses what would give a wrong answer on this session. */
    private Sent prepareToSend(SqlTraits traits, boolean batch, Session ready) throws SQLException {
        try {
            if (link.handles.sharing && traits.changesSession() && !ready.isDirty()) {
                // Before the SQL changes how the names in them would resolve.
                link.forEachChild(Child::attach);
            }
            raw();
            if (replay != null && replay.isMissing(batch)) {
                throw Errors.notRepeatable();
            }
            Session held = Objects.requireNonNull(on);
            guardEarlierValues(traits, held);
            boolean batchControls = batch && noteBatch(held);
            return batchControls || mayEndTransaction(traits) ? Sent.CONTROL : Sent.STATEMENT;
        } catch (SQLException e) {
            throw link.failed(link.session, e, Sent.NOTHING_LASTING);
        }
    }

    private <R> R send(Query<S, R> call, S statement, Session held, Sent sent) throws SQLException {
        try {
            return call.run(statement);
        } catch (SQLException e) {
            held.end(false);
            throw link.failed(held, e, sent);
        } catch (RuntimeException | Error e) {
            held.end(false);
            held.spoil();
            throw e;
        }
    }

    private static boolean mayEndTransaction(SqlTraits traits) {
        return traits.controlsTransaction() || traits.changesSession();
    }

    /** Returns whether any text of the batch may end the transaction. */
    private boolean noteBatch(Session held) throws SQLException {
        held.noteBatch();
        boolean control = false;
        for (String sql : batchSql == null ? List.<String>of() : batchSql) {
            SqlTraits traits = held.classifier.classify(sql);
            guardEarlierValues(traits, held);
            held.note(traits);
            control |= mayEndTransaction(traits);
        }
        return control;
    }

    private void guardEarlierValues(SqlTraits traits, Session held) throws SQLException {
        if (traits.readsLastStatement() && held.lastStamp() != link.lastStamp) {
            throw Errors.earlierValueGone("the last statement's row count or warnings", link.handles.sharing);
        }
        if (traits.leavesRowCount()) {
            link.pin(PinReason.ROW_COUNT);
        }
        if (traits.setsInsertId() || traits.readsInsertId()) {
            link.history().insertIds.before(traits, link, held);
        }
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

    abstract void callerClosed(ResultSetHandle result) throws SQLException;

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
}
