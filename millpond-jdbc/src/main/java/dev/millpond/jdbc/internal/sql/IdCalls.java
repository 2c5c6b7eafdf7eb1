package dev.millpond.jdbc.internal.sql;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds where a text of SQL draws ids, and where it asks for them. PostgreSQL's, unless a syntax is given. */
public final class IdCalls {
    private IdCalls() {}

    /** The tables that it adds rows to and the sequences that it names, without their schemas. */
    public static Set<String> targets(String sql) {
        List<Token> tokens = tokens(Syntax.POSTGRESQL, sql);
        var names = new HashSet<String>();
        for (int i = 0; i + 2 < tokens.size(); i++) {
            Token token = tokens.get(i);
            if (token.is("into")) {
                int name = i + 1;
                while (name + 2 < tokens.size() && tokens.get(name + 1).is(".")) {
                    name += 2;
                }
                names.add(tokens.get(name).name());
            } else if (token.is("nextval") || token.is("setval")) {
                String name = tokens.get(i + 2).name().replaceAll("^.*\\.|'", "");
                names.add(name.startsWith("\"") ? name.replace("\"", "") : name.toLowerCase(Locale.ROOT));
            }
        }
        return names;
    }

    /**
     * Replaces each {@code lastval()}, and puts each {@code currval}'s argument between two texts. Returns null if there
     * is neither.
     */
    public static @Nullable String replace(String sql, String lastval, String before, String after) {
        List<Token> tokens = tokens(Syntax.POSTGRESQL, sql);
        var text = new StringBuilder();
        int copied = 0;
        for (int i = 0; i + 1 < tokens.size(); i++) {
            boolean last = tokens.get(i).name().equals("lastval");
            boolean qualified = i >= 2 && tokens.get(i - 1).is(".");
            if ((!last && !tokens.get(i).name().equals("currval"))
                    || !tokens.get(i + 1).is("(")
                    || (qualified && !tokens.get(i - 2).name().equals("pg_catalog"))) {
                continue;
            }
            int first = qualified ? i - 2 : i;
            int close = closing(tokens, i + 1);
            if (close < 0) {
                return null;
            }
            String argument = sql.substring(
                    tokens.get(i + 1).start() + 1, tokens.get(close).start());
            text.append(sql, copied, tokens.get(first).start()).append(last ? lastval : before + argument + after);
            // In FROM a subquery needs the name that the function had.
            if (first > 0
                    && tokens.get(first - 1).is("from")
                    && tokens.get(close + 1).is(";")) {
                text.append(" AS ").append(tokens.get(i).name());
            }
            copied = tokens.get(close).start() + 1;
            i = close;
        }
        return copied == 0 ? null : text.append(sql, copied, sql.length()).toString();
    }

    /** The table, as written, of an insert that has only a list of values and calls nothing. Otherwise null. */
    public static @Nullable String plainTarget(Syntax syntax, String sql) {
        List<Token> tokens = tokens(syntax, sql);
        if (tokens.size() < 6 || !tokens.get(0).is("insert") || !tokens.get(1).is("into")) {
            return null;
        }
        int end = tokens.get(3).is(".") ? 5 : 3;
        for (int i = end; i + 1 < tokens.size(); i++) {
            Token token = tokens.get(i);
            boolean calls =
                    token.isName() && !token.is("values") && tokens.get(i + 1).is("(");
            boolean goesOn = token.is(";") && tokens.get(i + 1).kind() != Lexer.Kind.END;
            if (calls || goesOn || token.is("select") || token.is("table")) {
                return null;
            }
        }
        return sql.substring(tokens.get(2).start(), tokens.get(end).start()).strip();
    }

    private static int closing(List<Token> tokens, int open) {
        for (int i = open, depth = 0; i < tokens.size(); i++) {
            depth += tokens.get(i).is("(") ? 1 : tokens.get(i).is(")") ? -1 : 0;
            if (depth == 0) {
                return i;
            }
        }
        return -1;
    }

    private static List<Token> tokens(Syntax syntax, String sql) {
        var lexer = new Lexer(sql, Reading.of(syntax, sql).getFirst());
        var tokens = new ArrayList<Token>();
        do {
            tokens.add(Token.next(lexer));
        } while (tokens.getLast().kind() != Lexer.Kind.END);
        return tokens;
    }
}
