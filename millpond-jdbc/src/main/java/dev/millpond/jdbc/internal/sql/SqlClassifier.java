package dev.millpond.jdbc.internal.sql;

import java.util.Set;

/**
 * Tells what a text of SQL may do to a session. Thread-safe; answers are cached by text.
 *
 * <p>It is an allow-list: a statement or function that it does not know counts as changing the session. It reads
 * tokens and their neighbours rather than a grammar, so it takes linear time and any text has an answer. Where a
 * server mode changes how a text splits into tokens, every {@link Reading} is classified and the traits are united.
 *
 * <p>What the text does not show, it cannot see: triggers, views, column defaults, operators and casts that call a
 * function, and a user's function that has the name of a harmless one.
 */
public final class SqlClassifier {
    private static final int CACHED_TEXTS = 32 * 1024;
    private static final int CACHED_CHARACTERS = 8 * 1024 * 1024;

    private final Syntax syntax;
    private final Functions functions;
    private final TextCache<SqlTraits> cache = new TextCache<>(CACHED_TEXTS, CACHED_CHARACTERS);

    /** Creates a classifier that trusts only built-in functions. */
    public SqlClassifier(Syntax syntax) {
        this(syntax, Set.of());
    }

    /** Creates a classifier that also trusts the functions with these lower-case names, in any schema. */
    public SqlClassifier(Syntax syntax, Set<String> harmlessFunctions) {
        this.syntax = syntax;
        this.functions = new Functions(syntax, Set.copyOf(harmlessFunctions));
    }

    public Syntax syntax() {
        return syntax;
    }

    /** Returns the traits of a text. Never throws, whatever the text. */
    public SqlTraits classify(String sql) {
        SqlTraits traits = cache.get(sql);
        return traits != null ? traits : analyse(sql);
    }

    /** Returns the start of a text without its literals and comments, for messages. */
    public String withoutValues(String sql) {
        return Redactor.withoutValues(syntax, sql);
    }

    private SqlTraits analyse(String sql) {
        SqlTraits traits = null;
        boolean anyComplete = false;
        for (Reading reading : Reading.of(syntax, sql)) {
            var lexer = new Lexer(sql, reading);
            SqlTraits found = new Analysis(syntax, functions, lexer).run();
            if (syntax == Syntax.MYSQL && found.changesSession()) {
                found = found.onlyAssigning(Assignments.in(sql, reading));
            }
            traits = traits == null ? found : traits.or(found);
            anyComplete |= !lexer.unclosed;
        }
        if (traits == null || !anyComplete) {
            var unrecognised = new SqlTraits(SqlTraits.OPAQUE | SqlTraits.OTHER_VERB, 0, 0);
            traits = traits == null ? unrecognised : traits.or(unrecognised);
        }
        cache.put(sql, traits);
        return traits;
    }
}
