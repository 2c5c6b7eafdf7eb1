package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.CHANGES_DEFINITIONS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.CODE_READS_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.FINDS_ROWS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.HANDLES_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_FOUND_ROWS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_LAST_STATEMENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_WARNINGS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SHOWS_WARNINGS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.STORES_QUESTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;

import java.util.HashSet;
import java.util.Set;

/**
 * Follows a text's questions for insert ids, row counts and warnings. One that is only stored, or that is about the text's
 * own work, asks nothing of earlier texts.
 */
final class Questions {
    private static final Set<String> QUERIES = Vocabulary.words("select with values table show");

    /** These leave a row count, beside the data statements and DDL. */
    private static final Set<String> COUNTING = Vocabulary.words("call do execute load truncate");

    private final Syntax syntax;
    private final DdlShape ddl;
    /** The text comes from the catalog. */
    private final boolean stored;

    private final Set<String> sequencesDrawn = new HashSet<>();
    private boolean idIsSet;
    private boolean hasInserted;
    /** An earlier statement has left the row count that later ones see. */
    private boolean hasOwnCount;
    /** An earlier statement may have left what {@code FOUND_ROWS()} gives. */
    private boolean hasOwnQuery;

    Questions(Syntax syntax, DdlShape ddl, boolean stored) {
        this.syntax = syntax;
        this.ddl = ddl;
        this.stored = stored;
    }

    /** The traits of drawing from a sequence. */
    long draw(Token sequence) {
        idIsSet = true;
        if (sequence.isName() || sequence.kind() == Lexer.Kind.STRING) {
            sequencesDrawn.add(sequence.name());
        }
        return WRITES | SETS_ID;
    }

    long askSequence(Token sequence) {
        return sequencesDrawn.contains(sequence.name()) ? 0 : hasInserted ? HANDLES_ID : READS_ID;
    }

    long askLastId() {
        return idIsSet ? HANDLES_ID : READS_ID;
    }

    /** Returns the statement's traits without the questions that no earlier text has to answer. */
    long endStatement(long found, String verb, boolean inserts, boolean hasQuery) {
        boolean defines = (found & CHANGES_DEFINITIONS) != 0;
        boolean onlyStores = !stored && (ddl.isInBody() || (defines && !ddl.fillsRows(hasQuery)));
        long traits = found;
        if (syntax == Syntax.SQLITE) {
            traits = Verbs.isData(verb) && (traits & WRITES) != 0 ? traits | FINDS_ROWS : traits & ~FINDS_ROWS;
        } else if (QUERIES.contains(verb)) {
            traits |= FINDS_ROWS;
        }
        if (onlyStores) {
            // In case it runs after all, it is prepared for. But it is never rewritten.
            traits |= (traits & READS_ID) != 0 ? SETS_ID | HANDLES_ID : 0;
            traits &= ~(READS_ID | READS_LAST_STATEMENT | CODE_READS_ROW_COUNT | SHOWS_WARNINGS | FINDS_ROWS);
        } else if (!defines || !ddl.keepsExpressions()) {
            traits &= ~STORES_QUESTION;
        }
        traits &= hasOwnCount ? ~(READS_ROW_COUNT | READS_WARNINGS | CODE_READS_ROW_COUNT) : -1;
        traits &= hasOwnQuery ? ~READS_FOUND_ROWS : -1;

        hasOwnQuery |= (traits & FINDS_ROWS) != 0 || (!onlyStores && (verb.equals("call") || verb.equals("execute")));
        // Each expression of a routine has become a query.
        hasOwnCount |= stored
                ? (traits & WRITES) != 0 || verb.equals("call")
                : defines || Verbs.isData(verb) || COUNTING.contains(verb);
        hasInserted |= inserts;
        idIsSet |= inserts;
        return traits;
    }
}
