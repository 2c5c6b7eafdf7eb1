package dev.millpond.jdbc.internal.sql;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;
import java.util.Set;

/** Makes SQL fit for a message: no values and no comments. Where it cannot be sure what is a value, it stops. */
public final class Redactor {
    private static final int LIMIT = 200;
    private static final String CUT = " ...";
    private static final Set<String> DATA_VERBS = Set.of("select", "insert", "update", "delete", "merge", "with");

    private Redactor() {}

    public static String withoutValues(Syntax syntax, String sql) {
        Reading reading = Reading.of(syntax, sql).getFirst();
        // One stray quote turns every later value into words, and the stray one may be the first.
        boolean doubtful = syntax == Syntax.UNKNOWN || isUnclosed(sql, reading);
        var lexer = new Lexer(sql, reading);
        var out = new StringBuilder();
        String verb = "";
        int previousEnd = 0;
        while (lexer.next() != Kind.END) {
            String token = lexer.text();
            if (lexer.start > previousEnd && !out.isEmpty()) {
                out.append(' ');
            }
            boolean executableComment = syntax == Syntax.MYSQL
                    && sql.substring(previousEnd, lexer.start).contains("!");
            if (executableComment || (doubtful && (token.equals("#") || token.equals("$")))) {
                return out.toString().stripTrailing() + CUT;
            }
            previousEnd = lexer.end();
            boolean value = isValue(syntax, lexer);
            out.append(value ? "?" : token);
            boolean stop = false;
            if (value && lexer.kind != Kind.NUMBER) {
                stop = doubtful || token.contains("\\'") || token.contains("\\\"");
            } else if (lexer.kind == Kind.WORD || lexer.kind == Kind.NAME) {
                verb = verb.isEmpty() ? lexer.name() : verb;
                stop = !DATA_VERBS.contains(verb) && announcesSecret(lexer.name());
            } else if (token.equals(";")) {
                verb = "";
            }
            // Letters right after a value are more of it: 0xC0FFEE, or the rest of 'it's'.
            stop |= value && lexer.isWordPart(lexer.at(previousEnd));
            if (out.length() > LIMIT) {
                return out.substring(0, Character.isHighSurrogate(out.charAt(LIMIT - 1)) ? LIMIT - 1 : LIMIT) + CUT;
            }
            if (stop) {
                return lexer.next() == Kind.END ? out.toString() : out + CUT;
            }
        }
        return out.toString();
    }

    private static boolean isUnclosed(String sql, Reading reading) {
        var lexer = new Lexer(sql, reading);
        Kind kind;
        do {
            kind = lexer.next();
        } while (kind != Kind.END);
        return lexer.unclosed;
    }

    private static boolean isValue(Syntax syntax, Lexer lexer) {
        char first = lexer.at(lexer.start);
        return switch (lexer.kind) {
            case STRING, NUMBER -> true;
            case NAME -> lexer.unclosed || (first == '"' && syntax != Syntax.POSTGRESQL && syntax != Syntax.H2);
            case WORD -> Lexer.isDigit(first);
            case SYMBOL, END -> false;
        };
    }

    /** Some databases take a password without quotes: {@code IDENTIFIED BY tiger}, {@code PRAGMA key = tiger}. */
    private static boolean announcesSecret(String word) {
        return word.contains("password")
                || word.contains("secret")
                || word.equals("identified")
                || word.equals("pragma");
    }
}
