package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.DrawnIds;
import dev.millpond.jdbc.internal.driver.Draws;
import dev.millpond.jdbc.internal.driver.Draws.Whose;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.IdCalls;
import dev.millpond.jdbc.internal.sql.IdCalls.Question;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One caller's claim to the insert ids of a session. Where earlier callers' were not cleared first, this keeps those from
 * its sight: {@link Draws} tells whose a value is, and one that it cannot tell is refused.
 */
final class IdClaim {
    /** What may have drawn since the caller's ids were last saved, where that can matter. */
    Draws draws = new Draws();

    /** Marks a session as holding this caller's values, or is 0 if none does. */
    private long stamp;

    /** Whether MariaDB's sequences may hold earlier callers' values. */
    private boolean sequencesMixed;

    /** Whose the session's last id was when code was first about to run there. */
    private @Nullable Whose compared;

    boolean isOn(Session session) {
        return stamp != 0 && session.ids.owner == stamp;
    }

    /** Whether it is on the session, with others' values beneath that the pool has a way to tell apart. */
    boolean isMixed(Session session) {
        return isOn(session) && session.ids.mixed && session.ids.server.canMove();
    }

    /** Claims the session's ids. If {@code likelyAsked}, it notes the values that no clearing reaches. */
    void make(Session session, IdHabits habits, boolean likelyAsked) throws SQLException {
        stamp = session.newStamp();
        compared = null;
        session.ids.owner = stamp;
        sequencesMixed = session.ids.server.noteNewOwner();
        if (sequencesMixed && likelyAsked) {
            session.ids.server.noteSequences(habits.sequences, draws.earlier);
        }
    }

    /** Ends a claim under which nothing was drawn. */
    void withdraw(Session session) {
        if (!session.ids.mixed) {
            session.ids.cleared();
        }
        stamp = 0;
    }

    /** Ends the claim, and moves what it has drawn to {@code saved}. */
    void saveTo(SavedIds saved, Session session) throws SQLException {
        dropHarmless(session);
        saved.takeFrom(session, draws);
        draws = new Draws();
        stamp = 0;
    }

    /** Notes a text that may draw, if it could later be needed to sort the session's values or to save them. */
    void sending(String sql, Session session, boolean sharing) {
        if (session.ids.mixed || sequencesMixed || sharing) {
            draws.sending(sql);
        }
    }

    /** Whether a text that it has noted may have drawn, by what the catalog has said so far. */
    boolean mayHaveDrawn(Session session) {
        dropHarmless(session);
        return !draws.texts().isEmpty();
    }

    /** Clears the session unless that costs a sequence's cache. Then its values are noted, to compare with later. */
    void clearIfFree(Session session, IdHabits habits) throws SQLException {
        session.ids.mixed = !session.ids.server.clearIfFree(habits.sequences, draws.earlier);
    }

    /** For code that may ask by itself, after statements of the caller's that may have drawn nothing. */
    Whose clearUnlessDrawn(Session session, IdHabits habits) throws SQLException {
        if (compared != null) {
            return compared;
        }
        dropHarmlessByCatalog(session);
        Whose whose = whoseLast(session);
        compared = whose;
        if (whose == Whose.OTHERS) {
            clearIfFree(session, habits);
        }
        return whose;
    }

    /**
     * Returns a text that can show no earlier caller's value, or throws.
     *
     * @param drewElsewhere whether the caller may have drawn on another session
     */
    String hideOthers(String sql, List<Question> questions, Session session, boolean drewElsewhere)
            throws SQLException {
        DrawnIds server = session.ids.server;
        boolean mixed = isMixed(session);
        boolean sequences = server.keepsSequences() ? sequencesMixed || !isOn(session) : mixed;
        if (!mixed && (!sequences || questions.isEmpty())) {
            return sql;
        }
        dropHarmlessByCatalog(session);
        if (mixed && (draws.texts().isEmpty() || IdCalls.asksForLast(session.dialect.syntax(), sql))) {
            Whose whose = whoseLast(session);
            if (whose == Whose.UNKNOWN) {
                throw Errors.idOfUnknownOrigin();
            }
            session.ids.mixed = whose == Whose.OWN || !server.clear();
        }
        var text = new StringBuilder(sql);
        for (Question question : sequences ? questions.reversed() : List.<Question>of()) {
            Whose whose = draws.sequence(question.sequence(), server);
            // PostgreSQL's answer to a session that has drawn nothing is an error too.
            if (whose == Whose.UNKNOWN || (whose == Whose.OTHERS && (drewElsewhere || !server.keepsSequences()))) {
                throw Errors.idOfUnknownOrigin();
            } else if (whose == Whose.OTHERS) {
                text.replace(question.start(), question.end(), "CAST(NULL AS SIGNED)");
            }
        }
        return text.toString();
    }

    private Whose whoseLast(Session session) throws SQLException {
        return draws.texts().isEmpty() ? Whose.OTHERS : draws.last(session.ids.server);
    }

    private void dropHarmless(Session session) {
        draws.texts().removeIf(text -> {
            SqlTraits traits = session.classifier.classify(text);
            return !text.isEmpty() && !traits.setsInsertId() && !traits.isProvisional();
        });
    }

    /** A transaction leaves no room for the whole lookup, so there it is only asked whether a read ran code. */
    private void dropHarmlessByCatalog(Session session) throws SQLException {
        // A batch's DDL has been noted, but has yet to run.
        if (session.unjudged.isPending() && !session.unjudged.hasDefinitionsToPublish() && !session.inTransaction()) {
            session.judge();
        }
        dropHarmless(session);
        for (String text : List.copyOf(draws.texts())) {
            SqlTraits traits = session.classifier.classify(text);
            if (traits.isProvisional() && !traits.writes() && !session.ids.server.readingRunsCode(traits.relations())) {
                draws.texts().remove(text);
            }
        }
    }
}
