package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.IdCalls.Question;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** What one pool has learned about its application's questions for insert ids. Thread-safe. */
final class IdHabits {
    private static final int MOST_SEQUENCES = 64;

    /** Whether it asks for them in SQL. Only then does each caller pay to have the last one's cleared. */
    volatile boolean asks;

    /** The sequences whose values it has asked for, named as in a {@link Question}. */
    final Set<String> sequences = ConcurrentHashMap.newKeySet();

    /** Whether a caller has asked after using the driver's own objects. Few do, so only then do all of those pay. */
    private volatile boolean asksAfterUnseen;

    /** Whether one has used them since the application first asked. */
    private volatile boolean triedUnseen;

    void asked(List<Question> questions, boolean afterUnseen) {
        asks = true;
        if (afterUnseen) {
            asksAfterUnseen = true;
        }
        for (Question question : questions) {
            if (!sequences.contains(question.sequence())) {
                sequences.add(sequences.size() < MOST_SEQUENCES ? question.sequence() : "");
            }
        }
    }

    /** Whether a caller that is about to draw, through the driver's own objects if {@code unseen}, is likely to ask. */
    boolean expectsQuestion(boolean unseen) {
        if (!asks || !unseen) {
            return asks;
        }
        boolean first = !triedUnseen;
        triedUnseen = true;
        return first || asksAfterUnseen;
    }
}
