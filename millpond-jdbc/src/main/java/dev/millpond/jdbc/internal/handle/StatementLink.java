package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.handle.Link.Sent;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.session.Detour;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Ties a logical statement to a physical one on its connection's present session. */
abstract class StatementLink<S extends Statement> extends Outcome implements Statement {
    /** Makes the physical statement. */
    @FunctionalInterface
    interface Recipe<S> {
        S create(Connection raw, String sql) throws SQLException;
    }

    /** Null for a plain statement. */
    final @Nullable String preparedSql;

    private final Recipe<S> recipe;
    /** Some drivers' statements stay with the catalog or schema that they were made in. */
    State madeUnder;

    /** And some with the catalog that they were first run or described in, until one of some methods is called. */
    record Prepared(State under, Set<String> until) {}

    @Nullable
    Prepared prepared;

    @Nullable
    S physical;

    @Nullable
    Session on;

    /** Filled by {@link RecordingStatement}. */
    @Nullable
    Replay<S> replay;

    /** What the last execution ran in place of the caller's text. */
    @Nullable
    String textWithIds;

    private boolean opened;
    boolean closed;
    boolean closesOnCompletion;
    Results kind = Results.SPECIAL;

    /** Whether the caller has metadata that works only while the physical statement is open. */
    boolean described;

    boolean returnsKeys;

    /** Whether the driver's statement may still hold the keys and count of an earlier borrower's batch, which no call clears. */
    boolean secondHand;

    /** The wait for a lane, which {@code cancel()} ends. Other threads may see it late, as they would a query. */
    @Nullable
    Read waiting;

    // Hints for and from other threads, like waiting.
    boolean sending;
    boolean cancelRequested;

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
                            || Losses.hasLostTransaction(link)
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

    // Hooks of the generated methods.

    /** The physical statement, made now if need be. Preparing has no effects, so it can be tried again. */
    final S raw() throws SQLException {
        return raw(link.wanted);
    }

    final S raw(State state) throws SQLException {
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

    final S create(Session held, String sql) throws SQLException {
        // A failed statement can leave MySQL's driver in another catalog, which shows as a dirty session.
        S made = madeUnder == link.wanted && !(opened && held.isDirty())
                ? recipe.create(held.raw, sql)
                : Detour.createUnder(held, madeUnder, () -> recipe.create(held.raw, sql));
        if (prepared != null
                && !prepared.under().hasCatalogAndSchemaOf(link.wanted)
                && (this instanceof CallableStatement
                        || held.dialect.preparationOf(made, false) == Dialect.Preparation.DONE)) {
            // A call looks up its parameters' names where it was made. And some versions of the driver give a new
            // statement the present catalog's preparation from their cache.
            held.dialect.close(made);
            made = Detour.inDatabaseOf(held, prepared.under(), () -> recipe.create(held.raw, sql));
        }
        if (replay != null) {
            try {
                replay.onto(made);
            } catch (SQLException | RuntimeException e) {
                held.dialect.close(made);
                throw e;
            }
        }
        stranded = stranded();
        physical = made;
        on = held;
        secondHand = preparedSql != null && held.dialect.cachesStatements();
        keepOutOfCache();
        return made;
    }

    /** Call after the physical statement has been run or described, with or without success. */
    final void notePrepared(boolean batchOrDescription) {
        try {
            if (prepared == null
                    && preparedSql != null
                    && on != null
                    && physical != null
                    && on.dialect.preparationOf(physical, batchOrDescription) == Dialect.Preparation.DONE) {
                notePrepared(on);
            }
        } catch (SQLException closed) {
            // It will not run again.
        }
    }

    final void notePrepared(Session by) {
        prepared = new Prepared(link.wanted, by.dialect.callsThatUnprepare());
    }

    final void noteCall(String method) {
        if (prepared != null && prepared.until().contains(method)) {
            prepared = null;
        }
    }

    /** Call before the physical statement is run or described, since it may be newer than the logical one's first run. */
    final void prepareAsBefore(boolean batchOrDescription) throws SQLException {
        if (prepared != null && !prepared.under().hasCatalogAndSchemaOf(link.wanted)) {
            prepareAgain(batchOrDescription);
        }
    }

    private void prepareAgain(boolean batchOrDescription) throws SQLException {
        if (prepared instanceof Prepared first && raw() instanceof PreparedStatement statement) {
            try {
                if (!Detour.prepareUnder(Objects.requireNonNull(on), first.under(), statement, batchOrDescription)) {
                    prepared = null;
                }
            } catch (SQLException e) {
                throw failed(e);
            }
        }
    }

    /** A statement that the driver closes by itself would be cached with this caller's limits. */
    final void keepOutOfCache() throws SQLException {
        if (closesOnCompletion
                && preparedSql != null
                && current() instanceof S statement
                && on != null
                && on.dialect.cachesStatements()) {
            statement.setPoolable(false);
        }
    }

    /** Trades a statement from the driver's cache for a new one. */
    final void renewIfSecondHand() throws SQLException {
        try {
            S statement = raw();
            if (secondHand) {
                statement.setPoolable(false);
                statement.close();
                create(Objects.requireNonNull(on));
                secondHand = false;
            }
        } catch (SQLException e) {
            throw failed(e);
        }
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
        if (closesOnCompletion && !closed && finishDriversClose()) {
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

    /** Returns whether the driver has closed it. SQLite's may do that as it runs it again, and keep the new cursor's lock. */
    private boolean finishDriversClose() {
        try {
            if (on != link.session || link.closed || physical == null || !physical.isClosed()) {
                return false;
            }
            physical.close();
            return true;
        } catch (SQLException e) {
            return false;
        }
    }

    final <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        return Values.wrap(value, type, link, link.session, this);
    }

    // Results.

    /** A session that goes to other callers has had {@link #detach} or {@link #leaveBehind} called, so it is never this. */
    final @Nullable Stranded stranded() {
        return stranded == null && executed && physical != null && on != null && on != link.session
                ? new Stranded(physical, on)
                : stranded;
    }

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

    @Override
    final void attach() {
        try {
            raw();
            prepareAgain(true);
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
        stranded = stranded();
        S leaving = on == link.session ? physical : null;
        Session from = on;
        physical = null;
        on = null;
        if (leaving != null && from != null && !leaving.isClosed()) {
            try {
                if (executed && !secondHand && stranded == null) {
                    keptUpdateCount = updateCountOf(leaving);
                    keptWarnings = from.dialect.mayHaveWarnings() ? leaving.getWarnings() : null;
                }
            } finally {
                from.dialect.close(leaving);
            }
        }
        executed = false;
    }

    /** SQLite's driver fails on this question after a plain {@code executeUpdate}, which does its connection no harm. */
    private static int updateCountOf(Statement statement) throws SQLException {
        try {
            return statement.getUpdateCount();
        } catch (RuntimeException e) {
            return -1;
        }
    }

    /** The SQL of a prepared statement, without the values that it or its parameters hold. */
    @Override
    public final String toString() {
        return preparedSql == null
                ? "Statement of pool " + link.handles.database.pool.name()
                : link.handles.database.withoutValues(preparedSql);
    }
}
