package dev.millpond.jdbc.internal.sql;

import java.util.Set;

/**
 * Code that the server runs when a name is used: a body, a view's query, a trigger, a rule, a default.
 *
 * @param uses the uses that run it
 * @param schema where its unqualified names are found, as in {@link Name#schema}
 * @param stamp its share of {@link CatalogReader#stamp}
 */
public record Definition(Name of, Set<Use> uses, Form form, String schema, String text, long stamp) {
    /** How to read the text. */
    public enum Form {
        STATEMENTS,
        /** A query, to whose relations a write passes through. */
        VIEW,
        /** PL/pgSQL, or a MySQL stored program. */
        PROCEDURAL,
        /** A volatile function in a language that the pool does not read. The text is its name. */
        FOREIGN,
        /** The user may not see it. The text is its name. */
        HIDDEN
    }
}
