package dev.millpond.jdbc.internal.sql;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;

/**
 * A token, in the forms that {@link Analysis} compares.
 *
 * @param key a word in lower case or a symbol; {@code ;} at the end of the text, and empty for anything quoted
 * @param name what a word or a quoted name is looked up as; a string as written
 */
record Token(Kind kind, String key, String name, int start, int end) {
    static final Token BOUNDARY = new Token(Kind.END, ";", "", 0, 0);

    static Token next(Lexer lexer) {
        Kind kind = lexer.next();
        String name = switch (kind) {
            case WORD, NAME -> lexer.name();
            case STRING, SYMBOL -> lexer.text();
            case NUMBER -> "";
            case END -> ";";
        };
        return new Token(kind, kind == Kind.NAME || kind == Kind.STRING ? "" : name, name, lexer.start, lexer.end());
    }

    boolean is(String text) {
        return key.equals(text);
    }

    boolean isName() {
        return kind == Kind.WORD || kind == Kind.NAME;
    }
}
