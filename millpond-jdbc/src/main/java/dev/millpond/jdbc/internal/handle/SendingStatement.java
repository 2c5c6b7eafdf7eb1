package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.handle.Link.Sent;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.session.Transactions;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.lang.reflect.Array;
import java.sql.BatchUpdateException;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Runs one execution on the connection's own session: refuses what would go wrong there, and notes what it has done. */
abstract class SendingStatement<S extends Statement> extends RecordingStatement<S> {
    private static final String NO_DATA = "02000";

    SendingStatement(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link, preparedSql, recipe);
    }

    /** This and {@link #send} leave rare work to other methods, since the JIT compiler inlines none above 325 bytes. */
    final <R> R runOnSession(
            String sql, SqlTraits traits, boolean batch, boolean interrupted, State state, Query<S, R> call)
            throws SQLException {
        if (link.has(Link.READ_OUTSIDE) && !state.autoCommit()) {
            beginTransaction(traits);
        }
        // A ping would become the last statement. And if the session is dead, the value has gone with it.
        Session held = link.ready(state, !traits.mustFollowLastStatement(), batch || sql.isEmpty() ? null : sql);
        // Some drivers take texts into a prepared statement's batch too.
        Batch texts = batch && batchSql != null ? new Batch(batchSql, held.classifier) : null;
        Sent sent = prepareToSend(sql, traits, batch, texts, held, state);
        S statement = Objects.requireNonNull(physical);
        held = Objects.requireNonNull(on);
        if (cancelRequested) {
            throw cancelledBeforeSending(held);
        }
        expectResults(sql, traits, batch, held);
        boolean followsOthers = batch && !LastStatement.isCallers(link, held);
        link.lastStamp = held.begin(statement, sql, traits, interrupted);
        R result = send(call, statement, sql, traits, batch, held, sent);
        if (texts != null) {
            texts.succeeded(link, held);
        }
        if (!batch || Array.getLength(result) > 0) {
            noteSent(batch);
            LastStatement.succeeded(link, traits, result, held);
        } else if (followsOthers) {
            // An empty batch sends nothing.
            LastStatement.ranNowhere(link);
        }
        if (batch || traits.setsInsertId()) {
            noteIds(sql, traits, batch, statement, held);
        }
        // MySQL lets a cancelled SLEEP or GET_LOCK end early with a result that means nothing.
        if (held.end(true) && !traits.writes()) {
            throw Errors.cancelled();
        }
        return result;
    }

    private void noteSent(boolean batch) {
        secondHand = false;
        if (batch) {
            noteCall("executeBatch");
        }
        notePrepared(batch);
    }

    /** The cancel came during the wait for a session or for the pool's own statements, when the driver had nothing to cancel. */
    private static SQLException cancelledBeforeSending(Session held) throws SQLException {
        return held.dialect.pipeline() instanceof Pipeline pipeline
                ? pipeline.cancelled()
                : new SQLException("The statement was cancelled before it was sent.", "HY008");
    }

    private void noteIds(String sql, SqlTraits traits, boolean batch, S statement, Session held) {
        if (link.historyIfAny() instanceof History history) {
            List<String> texts = batchSql != null && batch ? batchSql : List.of(sql);
            history.insertIds.after(texts, isSingle(traits, batch), statement, held);
        }
    }

    private void expectResults(String sql, SqlTraits traits, boolean batch, Session held) {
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
        if (kind == Results.UPDATABLE) {
            held.note(sql, held.classifier.classifyRowChanges(traits));
        }
    }

    /** A statement begins it by itself. Only {@code SET TRANSACTION} has to find that it has had a query. */
    private void beginTransaction(SqlTraits traits) throws SQLException {
        try {
            if (DeferredBegin.hasFailedRead(link) || traits.setsTransaction()) {
                DeferredBegin.begin(link);
            }
        } catch (SQLException e) {
            throw link.failed(e);
        }
        DeferredBegin.forgetReads(link);
    }

    /** Makes the physical statement, and refuses what would give a wrong answer on this session. */
    private Sent prepareToSend(
            String sql, SqlTraits traits, boolean batch, @Nullable Batch texts, Session ready, State state)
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
            LastStatement.guard(link, texts == null ? traits : texts.questions(held), held);
            Reservation.note(link, traits);
            // A batch's own texts are guarded together, below.
            String text = batch && preparedSql == null
                    ? sql
                    : EarlierValues.guard(link, sql, traits, !traits.mustFollowLastStatement(), held);
            if (!text.equals(sql)) {
                runText(text, held);
            }
            prepareAsBefore(batch);
            if (held.hasLeftovers() && (batch || !held.isOverwrittenBy(sql))) {
                // Making the statement has led to another session.
                link.ready(state, false);
            }
            boolean batchControls = texts != null && texts.sending(link, held);
            return batchControls || traits.mayEndTransaction() ? Sent.CONTROL : Sent.STATEMENT;
        } catch (SQLException e) {
            throw link.failed(e);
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
                held.dialect.close(old);
            }
            create(held, text == null ? preparedSql : text);
        }
    }

    @SuppressWarnings("unchecked") // Without a text of its own, S is Statement.
    private <R> R send(
            Query<S, R> call, S statement, String sql, SqlTraits traits, boolean batch, Session held, Sent sent)
            throws SQLException {
        // Such a statement may get a transaction of the pool's own, which is nothing to the caller.
        boolean commitsItself = held.isolatesEachTransaction() && link.wanted.autoCommit() && !held.inTransaction();
        sending = true;
        try {
            S target = textWithIds == null || preparedSql != null
                    ? statement
                    : (S) SavedIds.running(textWithIds, statement);
            if (held.hasLeftovers() && !traits.variables().isEmpty()) {
                return held.overwrite(traits, () -> call.run(target));
            }
            return held.isolatesEachTransaction()
                    ? Transactions.runIsolated(held, statement, sql, traits, () -> call.run(target))
                    : call.run(target);
        } catch (SQLException e) {
            noteFailure(e, sql, traits, batch, held);
            throw failedToSend(e, traits, held, sent, commitsItself);
        } catch (RuntimeException | Error e) {
            held.spoil();
            held.end(false);
            throw e;
        } finally {
            sending = false;
        }
    }

    private void noteFailure(SQLException e, String sql, SqlTraits traits, boolean batch, Session held) {
        // A batch that fails has the keys of its earlier rows.
        if (e instanceof BatchUpdateException) {
            noteSent(true);
        } else {
            notePrepared(batch);
        }
        LastStatement.failed(link, e);
        if (replay != null
                && replay.hasStreams
                && !replay.isComplete()
                && e.getErrorCode() <= 0
                && held.dialect.syntax() == Syntax.MYSQL) {
            // The server may hold a part of a stream, and would put it in front of the next borrower's value.
            held.spoil();
        }
        if (traits.setsInsertId() && isSingle(traits, batch)) {
            link.history().insertIds.failed(sql, held);
        }
        if (traits.controlsTransaction() && NO_DATA.equals(e.getSQLState())) {
            // executeQuery("COMMIT") commits before it complains.
            held.noteUnfollowed(sql);
        }
    }

    private SQLException failedToSend(
            SQLException e, SqlTraits traits, Session held, Sent sent, boolean commitsItself) {
        hadKeys &= replay != null && replay.hasBatch();
        boolean cancelled = held.end(false) && held.dialect.isCancellation(e);
        SQLException failure =
                link.failed(held, cancelled ? Errors.cancelled(e) : e, commitsItself ? Sent.CONTROL : sent);
        if (commitsItself && !traits.controlsTransaction() && Losses.hasLostTransaction(link)) {
            link.history().transactionLost = false;
        }
        return failure;
    }

    /** Whether it is one run of one data statement. */
    private static boolean isSingle(SqlTraits traits, boolean batch) {
        return !batch && traits.isDataStatement() && !traits.hasSeveralStatements();
    }

    /** Any verb but the usual ones may call a routine. */
    private static boolean mayGiveSeveralResults(String sql, SqlTraits traits) {
        return sql.indexOf(';') >= 0
                || !(traits.isDataStatement() || traits.changesDefinitions() || traits.controlsTransaction());
    }
}
