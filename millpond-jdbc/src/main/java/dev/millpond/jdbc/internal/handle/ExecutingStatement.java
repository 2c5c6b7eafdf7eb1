package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Parameter;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.session.Transactions;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** JDBC's ways to execute a statement, and the choice of where each runs: on a server's session, or in a lane. */
abstract class ExecutingStatement<S extends Statement> extends SendingStatement<S> {
    ExecutingStatement(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link, preparedSql, recipe);
    }

    final @Nullable ResultSet runQuery(@Nullable String sql, Query<S, ResultSet> call) throws SQLException {
        lock();
        try {
            ResultSet rows = run(sql, Gives.ROWS, call);
            unfetched = rows != null && returnsKeys;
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
        if (sql == null || !Losses.hasLostTransaction(link) || !Transactions.isRollback(sql)) {
            return false;
        }
        checkOpen();
        link.history().transactionLost = false;
        ranElsewhere();
        keptUpdateCount = 0;
        return true;
    }

    final <R> R runBatch(Query<S, R> call) throws SQLException {
        lock();
        try {
            return Objects.requireNonNull(run(null, Gives.COUNTS, call));
        } catch (SQLException | RuntimeException e) {
            // A batch that was refused before sending is still in the driver, and would go again with the next.
            if (!closed && !link.closed && on == link.session && physical instanceof Statement statement) {
                try {
                    statement.clearBatch();
                } catch (SQLException alsoClosed) {
                    e.addSuppressed(alsoClosed);
                }
            }
            throw e;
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
        cancelRequested = false;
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
        DeferredBegin.noteRead(link);
        LastStatement.ranNowhere(link);
        ranElsewhere();
        if (prepared == null && preparedSql != null) {
            // As its own driver might have.
            notePrepared(rows.from());
        }
        batched = new ResultSetHandle(link, rows.from(), rows.results(), this);
        batched.detached = true;
        results = batched;
        keptWarnings = rows.warnings();
    }

    final boolean hasPlainResults() {
        return kind == Results.PLAIN && (replay == null || replay.hasPlainOptions());
    }

    /** The execution as data, or null if it cannot be one. */
    @SuppressWarnings("unchecked") // Only a prepared statement has parameters.
    final @Nullable Request request(String sql, SqlTraits traits) {
        if (madeUnder.affectsReads() || (prepared != null && prepared.under().affectsReads())) {
            return null;
        }
        if (preparedSql == null) {
            return sql.indexOf('?') >= 0 ? null : new Request(sql, traits.end(), false, List.of(), sql.length(), false);
        }
        List<?> parameters = replay().parameters(traits.parameters());
        long size = sql.length() + replay().sizeOf(traits.parameters());
        return parameters == null
                ? null
                : new Request(
                        sql,
                        traits.end(),
                        true,
                        (List<Parameter<PreparedStatement>>) parameters,
                        size,
                        replay().hasFloats);
    }

    private String firstOfBatch() {
        return batchSql == null || batchSql.isEmpty() ? "SELECT 1" : batchSql.getFirst();
    }
}
