package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Begins and ends the transactions of a session's holder. Functions, and not an object, like {@link Handover}. */
public final class Transactions {
    private static final Pattern ROLLBACK =
            Pattern.compile("\\s*(rollback|abort)(\\s+(work|transaction))?[\\s;]*", Pattern.CASE_INSENSITIVE);

    private Transactions() {}

    /** Whether the text does nothing but roll back the whole transaction. */
    public static boolean isRollback(String sql) {
        return ROLLBACK.matcher(sql).matches();
    }

    /** Notes a call, other than a statement, that joins the transaction when auto-commit is off. */
    public static void join(Session session) throws SQLException {
        SessionState state = session.state;
        if (!state.actual.autoCommit()) {
            if (state.isolation != null && !session.inTransaction()) {
                state.isolation.begin(state.actual);
            }
            session.transaction.joined();
            session.didMore = true;
        }
    }

    /** Runs a statement, with its isolation level if the session {@linkplain Session#isolatesEachTransaction names that}. */
    public static <R> R runIsolated(
            Session session, Statement statement, String sql, SqlTraits traits, Sockets.DriverCall<R> call)
            throws SQLException {
        SessionState state = session.state;
        return state.isolation == null || session.dialect.transaction() == Dialect.Transaction.OPEN
                ? call.call()
                : state.isolation.run(state.actual, statement, sql, traits, call);
    }

    /** Commits or rolls back through JDBC, whatever the interrupt flag says: with it set, the reply could be lost. */
    public static void end(Session session, boolean commit, boolean resultsOpen) throws SQLException {
        session.cancellation.awaitIdle();
        boolean committed = false;
        try (Interrupt unused = Interrupt.setAside()) {
            boolean aborted = session.dialect.isAborted();
            if (!commit) {
                session.raw.rollback();
            } else if (resultsOpen || !hasNothingToReport(session) || !session.dialect.commitUnawaited()) {
                session.raw.commit();
            }
            committed = commit && !aborted;
            session.didMore = false;
            session.transaction.ended(session.state.actual.autoCommit());
            session.unjudged.published();
            session.residue.takeReport(session.lastSql);
            session.explainRefusedWrite();
        } catch (Error e) {
            session.spoil();
            throw e;
        } finally {
            session.residue.variables.transactionEnded(committed);
        }
    }

    /** Under SERIALIZABLE even a transaction that has only read can fail at its commit. */
    private static boolean hasNothingToReport(Session session) {
        Integer level = isolationOf(session);
        return !session.didMore
                && !session.residue.dirty
                && level != null
                && level != Connection.TRANSACTION_SERIALIZABLE;
    }

    /** Call outside the holder's transaction. Otherwise the next one could read a snapshot from before it began. */
    static void dropUnseenSnapshot(Session session) throws SQLException {
        if (session.anyCallTakesSnapshot
                && !session.state.actual.autoCommit()
                && isolationOf(session) instanceof Integer level
                && level > Connection.TRANSACTION_REPEATABLE_READ) {
            session.raw.rollback();
        }
    }

    private static @Nullable Integer isolationOf(Session session) {
        Integer level = session.state.actual.get(Setting.ISOLATION);
        return level != null ? level : session.state.initial.get(Setting.ISOLATION);
    }
}
