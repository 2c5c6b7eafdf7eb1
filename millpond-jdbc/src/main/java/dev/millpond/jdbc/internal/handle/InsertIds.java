package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.DrawnIds;
import dev.millpond.jdbc.internal.driver.Draws.Whose;
import dev.millpond.jdbc.internal.session.Interrupt;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.IdCalls;
import dev.millpond.jdbc.internal.sql.IdCalls.Question;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides what has to precede a statement for {@code LAST_INSERT_ID()}, {@code currval} and their kin to give one caller
 * that caller's own value.
 *
 * <p>They refer to an earlier statement, so by the time that one is seen it is too late to keep the session, or to clear
 * what another caller left in it. Doing either for every insert would tax the many applications that never ask, so the
 * first question switches both on for the whole pool ({@link IdHabits}). Until then an {@link IdClaim} tells the caller's
 * values from others', and a shared connection takes its own along as {@link SavedIds} when it gives its session back.
 * {@link Lingerers} spares those that are about to close.
 */
final class InsertIds {
    private final IdClaim claim = new IdClaim();
    private @Nullable SavedIds saved;

    /** Whether the claim rests on more than statements of unknown effects. */
    private boolean inserted;
    /** Whether some of the caller's ids were lost with another session. */
    private boolean lost;
    /** Whether ids have been taken out of a session, which leaves those of MariaDB's sequences behind. */
    private boolean moved;

    private boolean ranUnseen;
    private boolean watched;

    /** Set when the connection has stayed open for too long to keep its session for the ids alone. */
    volatile boolean overdue;

    /** Whether the pool's own thread may hold the connection's lock. */
    volatile boolean beingSaved;

    /** Whether the caller has ids that only its session knows. */
    boolean areInSession() {
        return inserted;
    }

    /** Whether the caller has earlier ids that are elsewhere, or that lie among others'. */
    boolean areInDoubt(Session session) {
        return lost || moved || (inserted && (!claim.isOn(session) || session.ids.mixed));
    }

    /**
     * Returns the text to run, which is another only where saved ids have to be written into it.
     *
     * @param mayQuery whether a clearing may come first
     */
    String before(String sql, SqlTraits traits, boolean mayQuery, Link link, Session session) throws SQLException {
        String text = sql;
        boolean sets = traits.setsInsertId();
        if (traits.readsInsertId()) {
            List<Question> questions = noteQuestions(sql, link.handles.ids, session);
            sets |= saved != null;
            text = answerable(sql, questions, link, session);
            if (!text.equals(sql) && traits.storesQuestion()) {
                throw Errors.idOfUnknownOrigin();
            }
        }
        boolean onPrimary = link.handles.replica == null;
        if (traits.handlesInsertId() || traits.callsUnseen() || (traits.usesUnseenRelation() && onPrimary)) {
            sets |= beforeCode(traits, mayQuery, link, session);
        }
        if (sets) {
            mayDraw(text, mayQuery, link, session);
            inserted = true;
            if (link.handles.ids.asks) {
                Sharing.pin(link, PinReason.INSERT_ID);
            }
        } else if (traits.isProvisional() && onPrimary && session.ids.server.canMove()) {
            // The catalog has yet to tell what its triggers and routines do.
            mayDraw(text, mayQuery, link, session);
        }
        return text;
    }

    private List<Question> noteQuestions(String sql, IdHabits habits, Session session) throws SQLException {
        DrawnIds server = session.ids.server;
        List<Question> questions = server.canMove() ? IdCalls.questions(session.dialect.syntax(), sql) : List.of();
        habits.asked(questions, ranUnseen);
        if (saved == null
                && claim.isMixed(session)
                && !server.keepsSequences()
                && questions.stream().anyMatch(question -> question.sequence().isEmpty())) {
            // Only the text itself can tell which sequence it asks for.
            save(session);
        }
        return questions;
    }

    /** The text that gives the caller its own values. */
    private String answerable(String sql, List<Question> questions, Link link, Session session) throws SQLException {
        boolean sharing = link.handles.sharing;
        String text = saved != null
                ? restore(saved, sql, link, session)
                : canRead(session, sharing) ? claim.hideOthers(sql, questions, session, moved || lost) : null;
        if (text == null) {
            throw Errors.earlierValueGone("the last insert id or sequence value", sharing);
        }
        return text;
    }

    /** For code that asks by itself, or that has yet to be looked up. Returns whether saved ids were put back for it. */
    private boolean beforeCode(SqlTraits traits, boolean mayQuery, Link link, Session session) throws SQLException {
        IdHabits habits = link.handles.ids;
        DrawnIds server = session.ids.server;
        boolean asks = traits.handlesInsertId();
        // The pool's own statements would hide the caller's last one.
        boolean maySend = !traits.mustFollowLastStatement();
        boolean putBack = false;
        if (saved instanceof SavedIds ids) {
            // Code may ask for an id that has left its session. Where that is likely, later callers keep theirs.
            if (asks) {
                habits.asks = true;
            }
            if (maySend && server.canBeSet()) {
                putBack(ids, link, session);
                putBack = true;
            }
        }
        if (asks && mayQuery && server.canMove()) {
            clearFirst(link, session);
            if (maySend
                    && inserted
                    && claim.isMixed(session)
                    && claim.clearUnlessDrawn(session, habits) != Whose.OTHERS) {
                // Clearing now could wipe the caller's own id. Later callers have it cleared before their first insert.
                habits.asks = true;
            }
        } else if (asks && traits.readsLastStatement() && traits.hasSeveralStatements() && server.canMove()) {
            // As in a batch, a question that can be neither cleared for nor checked is refused.
            if (claim.isOn(session) ? session.ids.mixed : holdsOthers(session)) {
                habits.asks = true;
                throw Errors.idOfUnknownOrigin();
            }
        } else if (maySend && mayQuery && server.clearsWithoutRisk(hasJustWritten(session))) {
            if (claim.isMixed(session)) {
                claim.clearUnlessDrawn(session, habits);
            } else {
                clearFirst(link, session);
            }
        }
        return putBack;
    }

    /**
     * Whether a query of the pool's, sent before this text, could change what it does: by taking the snapshot of an open
     * transaction on PostgreSQL, or elsewhere by hiding the row count from a procedure.
     */
    static boolean mustPrecedeQueries(SqlTraits traits, Session session) {
        if (traits.isDataStatement() || traits.changesDefinitions()) {
            return false;
        }
        return session.dialect.syntax() == Syntax.POSTGRESQL
                ? session.inTransaction() && (traits.setsTransaction() || traits.locksTable())
                : traits.callsUnseen() && hasJustWritten(session);
    }

    private static boolean hasJustWritten(Session session) {
        return session.lastSql() instanceof String last
                && session.classifier.classify(last).writes();
    }

    /** Notes that the caller is about to do what may draw an id, with no text to see. */
    void drawUnseen(Link link, Session session) throws SQLException {
        mayDraw("", true, link, session);
        inserted = true;
    }

    private void mayDraw(String sql, boolean mayQuery, Link link, Session session) throws SQLException {
        if (!claim.isOn(session)) {
            claim.draws.strict = !mayQuery;
            takeOver(mayQuery && link.handles.ids.expectsQuestion(sql.isEmpty()), link.handles.ids, session);
        }
        ranUnseen |= sql.isEmpty();
        claim.sending(sql, session, link.handles.sharing);
    }

    /** Notes that the texts have succeeded. If {@code single}, that was one run of one data statement. */
    void after(List<String> texts, boolean single, Statement statement, Session session) {
        if (!claim.draws.texts().isEmpty() && session.ids.server.canMove()) {
            claim.draws.succeeded(texts, single, statement, session.ids.server);
        }
    }

    /** Notes that one run of one data statement has failed. */
    void failed(String text, Session session) {
        claim.draws.failed(text, session.ids.server);
    }

    /** Clears others' ids ahead of something that shows nothing of what it draws, or that asks for it at once. */
    void clearFirst(Link link, Session session) throws SQLException {
        if (!claim.isOn(session)) {
            takeOver(true, link.handles.ids, session);
        } else if (!inserted && claim.isMixed(session)) {
            // Only provisional statements have run. What they may have drawn is about to be overwritten.
            claim.clearIfFree(session, link.handles.ids);
        }
    }

    private void takeOver(boolean likelyAsked, IdHabits habits, Session session) throws SQLException {
        if (inserted) {
            lost = true;
            saved = null;
        }
        claim.draws.earlier.clear();
        if (holdsOthers(session)) {
            if (saved != null || lost) {
                // If this caller draws nothing now, another's id must not pass for its earlier one.
                session.ids.mixed = !session.ids.server.clear();
            } else if (likelyAsked) {
                claim.clearIfFree(session, habits);
            } else {
                session.ids.mixed = true;
            }
        }
        claim.make(session, habits, likelyAsked);
    }

    private boolean canRead(Session session, boolean sharing) throws SQLException {
        if (!inserted && !claim.isOn(session)) {
            return !lost && (clearOthers(session) || !sharing);
        }
        boolean unsure = lost || (sharing && !session.ids.server.canMove());
        return claim.isOn(session) && !(session.ids.mixed && unsure) && (!lost || session.ids.server.hasAny());
    }

    /** For a session that is not this caller's. The login's id matters only beside an earlier one of the caller's. */
    private boolean holdsOthers(Session session) {
        return session.ids.owner != 0 || ((saved != null || lost) && session.ids.mayHoldLogins);
    }

    private boolean clearOthers(Session session) throws SQLException {
        if (holdsOthers(session) && session.ids.server.clear()) {
            session.ids.cleared();
        }
        return session.ids.owner == 0;
    }

    // Between the sessions of a shared connection.

    private @Nullable String restore(SavedIds ids, String sql, Link link, Session session) throws SQLException {
        if (inserted && !claim.isOn(session)) {
            return null;
        }
        if (claim.isOn(session) || !clearOthers(session)) {
            save(session);
        }
        if (!ids.sort(session.ids.server, IdCalls.asksForLast(session.dialect.syntax(), sql))) {
            throw Errors.idOfUnknownOrigin();
        }
        String text = ids.restore(sql, session.ids.server);
        claim.make(session, link.handles.ids, false);
        if (sql.equals(text)) {
            // The session itself has them again.
            saved = null;
        }
        return text;
    }

    /** Gives the session the caller's saved id, unless it has a newer one. An id of unknown origin stays out. */
    private void putBack(SavedIds ids, Link link, Session session) throws SQLException {
        clearFirst(link, session);
        if (saved != null && !session.ids.server.hasAny()) {
            if (!ids.sort(session.ids.server, true)) {
                return;
            }
            ids.restore("", session.ids.server);
        }
        // A copy would pass for the id after the caller has set that to 0.
        saved = null;
    }

    private void save(Session session) throws SQLException {
        SavedIds ids = saved == null ? new SavedIds() : saved;
        claim.saveTo(ids, session);
        saved = ids;
        moved = true;
        inserted = false;
    }

    /** Whether a shared connection that needs its session for nothing else should keep it for a moment. */
    boolean keepSession(Link link, Session session) {
        if (!inserted || !claim.isOn(session) || !session.ids.server.canMove() || overdue) {
            return false;
        }
        if (!watched) {
            watched = true;
            link.handles.lingerers.watch(link, this);
        }
        return link.handles.lingerers.areRare();
    }

    /** Takes the ids out of a session that is about to go back. */
    void leave(Session session) throws SQLException {
        if (!claim.isOn(session) || !session.ids.server.canMove()) {
            return;
        }
        if (!claim.mayHaveDrawn(session) && !inserted) {
            claim.withdraw(session);
            return;
        }
        try (Interrupt unused = Interrupt.setAside()) {
            // A connection that has lingered once is not waited for again.
            overdue = true;
            save(session);
        }
    }
}
