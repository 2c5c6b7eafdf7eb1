package dev.millpond.jdbc.internal.session;

import dev.millpond.pool.Action;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Makes a session ready for its next borrower. Functions, and not an object, since every return passes here. */
public final class Handover {
    private Handover() {}

    /** Whether {@link #tidy} would find nothing to do. If so, the session is ready for the next borrower. */
    public static boolean leaveIfTidy(Session session) {
        if (session.unjudged.needsServer()
                || !session.residue.isEmpty()
                || session.demotion.hasQuestion()
                || (!session.defersState && session.state.actual != session.baseline)
                || session.inTransaction()
                || session.dialect.hasUnreadResults()) {
            return false;
        }
        try {
            session.leave();
            return true;
        } catch (SQLException e) {
            session.spoil();
            return false;
        }
    }

    /**
     * Ends the holder's transaction, whatever the interrupt flag says, so that its locks are gone when {@code close()}
     * returns. Returns the rest of the work, if there is any, for the pool to run in the background.
     *
     * @throws IllegalStateException if the session cannot serve another borrower
     */
    public static @Nullable Action<Session> tidy(Session session) {
        try (Interrupt unused = Interrupt.setAside()) {
            Action<Session> cleanUp = rollBackAndPlan(session);
            session.unjudged.published();
            return session.unjudged.needsServer() ? returned -> judgeBefore(returned, cleanUp) : cleanUp;
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Returns the reset, if one is due. */
    private static @Nullable Action<Session> rollBackAndPlan(Session session) throws SQLException {
        Residue residue = session.residue;
        SessionState state = session.state;
        session.cancellation.awaitIdle();
        if (session.dialect.isMidCall() || !skipUnreadResults(session)) {
            throw residue.unfinished();
        }
        boolean autoCommit = residue.mayHaveTransaction ? session.raw.getAutoCommit() : state.actual.autoCommit();
        if (!autoCommit && (residue.mayHaveTransaction || session.inTransaction())) {
            session.dialect.rollback();
        } else if (session.inTransaction()) {
            session.dialect.rollbackSql();
        }
        session.explainRefusedWrite();
        residue.takeReport(session.lastSql);
        session.unwrapped.finish();
        boolean reset = residue.needsReset(state.actual);
        state.actual = residue.keepWhatIsCertain(state.actual.with(Setting.AUTO_COMMIT, autoCommit));
        session.leave();
        if (reset) {
            return Handover::reset;
        }
        if (!session.defersState) {
            session.apply(session.baseline);
        }
        return null;
    }

    /** Returns whether none is left. A driver that still can reads them for a ping, within the holder's timeout. */
    public static boolean skipUnreadResults(Session session) throws SQLException {
        if (!session.dialect.hasUnreadResults()) {
            return true;
        }
        try (Interrupt unused = Interrupt.setAside()) {
            // The drivers multiply it by a thousand again.
            int seconds = Math.min(Math.ceilDiv(session.raw.getNetworkTimeout(), 1000), Integer.MAX_VALUE / 1000);
            if (!session.residue.isSpoiled() && session.raw.isValid(seconds)) {
                return true;
            }
            session.abandonQuery();
            return false;
        }
    }

    private static void judgeBefore(Session session, @Nullable Action<Session> planned) throws Exception {
        Action<Session> cleanUp = session.judge() ? rollBackAndPlan(session) : planned;
        if (cleanUp != null) {
            cleanUp.run(session);
        }
    }

    private static void reset(Session session) throws SQLException {
        if (session.residue.reset(session.state, session.ids.owner != 0)) {
            session.ids.cleared();
        }
        session.ids.mayHoldLogins = session.residue.initMayDraw();
        session.setUpAgain();
        session.dialect.clearWarnings();
    }
}
