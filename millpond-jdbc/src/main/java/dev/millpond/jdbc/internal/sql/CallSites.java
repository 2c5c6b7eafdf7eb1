package dev.millpond.jdbc.internal.sql;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;

/**
 * Tells a call from the other names that a parenthesis can follow: a keyword, a type, a table, or an alias with its
 * columns. In doubt it is a call, which costs one look in the catalog.
 */
final class CallSites {
    private final Lexer lexer;

    // One bit for each depth of parentheses up to 63. Deeper than that, nothing gets the benefit of the doubt.
    private long listsCommonTables;
    private long expressionFollows;

    CallSites(Lexer lexer) {
        this.lexer = lexer;
    }

    void startStatement() {
        listsCommonTables = expressionFollows = 0;
    }

    /** Notes an opening parenthesis, by the two tokens and the depth before it. */
    void open(Token earlier, Token previous, int depth) {
        if (previous.is("operator") || (previous.is("on") && earlier.is("distinct"))) {
            expressionFollows |= bit(depth);
        } else {
            expressionFollows &= ~bit(depth);
        }
        endCommonTables(depth + 1);
    }

    /** From here a comma at this depth comes before the name of a common table. */
    void beginCommonTables(int depth) {
        listsCommonTables |= bit(depth);
    }

    void endCommonTables(int depth) {
        listsCommonTables &= ~bit(depth);
    }

    /** @param before the token before the name and its qualifiers */
    boolean isTableOrType(Token before) {
        return switch (before.key()) {
            case "into", "as", "insert", "ignore" -> true;
            case ":" -> lexer.at(before.start() - 1) == ':';
            default -> false;
        };
    }

    /**
     * Whether the parentheses list the columns of an alias or a common table.
     *
     * @param before the token before the name and its qualifiers
     * @param first the first token inside them
     */
    boolean isAlias(Token before, Token first, int depth) {
        long bit = bit(depth);
        if (!first.isName() || bit == 0) {
            return false;
        }
        return switch (before.kind()) {
            case NAME -> true;
            case WORD -> !Vocabulary.BEFORE_EXPRESSION.contains(before.key());
            default ->
                before.is(")") ? (expressionFollows & bit) == 0 : before.is(",") && (listsCommonTables & bit) != 0;
        };
    }

    /** Whether an unqualified name is part of the grammar, or a built-in inside JDBC's escape for functions. */
    static boolean isKeyword(String verb, Token earlier, Token previous, Token name) {
        return name.kind() == Kind.WORD
                && ((Vocabulary.BEFORE_EXPRESSION.contains(name.key()) && !mayNameAFunction(name))
                        || Vocabulary.BEFORE_PARENTHESIS.contains(name.key())
                        || name.is(verb)
                        || (name.is("with") && previous.is("returning"))
                        || (previous.is("fn") && earlier.is("{") && Vocabulary.MYSQL_FUNCTIONS.contains(name.key())));
    }

    /** These are keywords in so few places that a user's function is the likelier meaning. */
    private static boolean mayNameAFunction(Token name) {
        return switch (name.key()) {
            case "content", "document", "fn", "oj", "ref", "transaction", "until" -> true;
            default -> false;
        };
    }

    /** The bit for a depth of parentheses, or zero if there is none. */
    static long bit(int depth) {
        return depth >= 0 && depth < Long.SIZE ? 1L << depth : 0;
    }
}
