package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;
import java.util.List;

/** The texts of a batch, for one execution. The pool can send nothing between them, so all are guarded first. */
final class Batch {
    private final List<String> texts;
    private final List<SqlTraits> together;

    Batch(List<String> texts, SqlClassifier classifier) {
        this.texts = texts;
        this.together = classifier.classifyBatch(texts);
    }

    /** Traits that tell what it asks about the statement before it. */
    SqlTraits questions(Session held) {
        return held.classifier.classifyQuestions(texts, together);
    }

    /** Guards and notes each text. Returns whether any may end the transaction. */
    boolean sending(Link link, Session held) throws SQLException {
        boolean control = false;
        boolean mayQuery = !held.dialect.isAborted();
        boolean inDoubt = link.history().insertIds.areInDoubt(held);
        for (int i = 0; i < texts.size(); i++) {
            String sql = texts.get(i);
            mayQuery &= i > 0 || !together.get(i).mustFollowLastStatement();
            // A question passes unchecked only if the session can be cleared for it.
            SqlTraits traits = mayQuery && !inDoubt ? together.get(i) : held.classifier.classify(sql);
            Reservation.note(link, traits);
            if (!EarlierValues.guard(link, sql, traits, mayQuery, held).equals(sql)) {
                throw Errors.earlierValueGone("the last sequence value", true);
            }
            held.note(sql, traits);
            if (traits.controlsTransaction()) {
                held.noteUnfollowed(sql);
            }
            control |= traits.mayEndTransaction();
            mayQuery &= !InsertIds.mustPrecedeQueries(traits, held);
        }
        return control;
    }

    void succeeded(Link link, Session held) {
        for (SqlTraits traits : together) {
            LastStatement.succeeded(link, traits, null, held);
        }
    }
}
