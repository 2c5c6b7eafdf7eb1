package dev.millpond.jdbc.internal.sql;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds where a text of SQL draws ids, and where it asks for them. PostgreSQL's, unless a syntax is given. */
public final class IdCalls {
    private static final Set<String> MYSQL_LAST = Vocabulary.words("last_insert_id identity insert_id");
    private static final Set<String> DRAWING_VERBS = Vocabulary.words("select values insert update");

    /** What follows one of these may not be evaluated. */
    private static final Set<String> BRANCHES =
            Vocabulary.words("case coalesce if ifnull nvl and or conflict duplicate");

    private static final Pattern MYSQL_SEQUENCE =
            Pattern.compile("N(\\.N)?\\s*".replace("N", "([\\p{L}\\w$]+|`[^`.]+`)"));
    private static final Pattern POSTGRESQL_SEQUENCE = Pattern.compile(
            "(?i)(N|(pg_catalog\\.)?pg_get_serial_sequence\\s*\\(\\s*N\\s*,\\s*N\\s*\\))(::text)?(::regclass)?\\s*"
                    .replace("N", "'[\\p{L}\\w.\" -]+'"));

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

    /**
     * A place where a text names a sequence to ask for its value, or to draw one.
     *
     * @param sequence as SQL; empty if only running the text would tell
     */
    public record Question(String sequence, int start, int end) {}

    /** Where the text asks for the value that a sequence last gave. */
    public static List<Question> questions(Syntax syntax, String sql) {
        return calls(syntax, sql, syntax == Syntax.MYSQL ? "lastval" : "currval", "previous", "currval");
    }

    /** Whether it asks for the last id of all, or else names no sequence either, so that code it leads to may. */
    public static boolean asksForLast(Syntax syntax, String sql) {
        return questions(syntax, sql).isEmpty()
                || tokens(syntax, sql).stream()
                        .map(Token::name)
                        .anyMatch(syntax == Syntax.MYSQL ? MYSQL_LAST::contains : "lastval"::equals);
    }

    /** The sequences that the text draws from by name, if it has succeeded. */
    public static List<String> sequencesDrawn(Syntax syntax, String sql, boolean changedRows) {
        List<Token> tokens = tokens(syntax, sql);
        if (!DRAWING_VERBS.contains(tokens.getFirst().key())
                || (!changedRows && has(tokens, "from", "where", "limit"))) {
            return List.of();
        }
        int certain = tokens.stream()
                .filter(token -> BRANCHES.contains(token.key()))
                .mapToInt(Token::start)
                .min()
                .orElse(sql.length());
        return calls(syntax, sql, "nextval", "next", "nextval").stream()
                .filter(call -> call.start < certain)
                .map(Question::sequence)
                .toList();
    }

    /** MariaDB has three spellings: {@code NEXTVAL(s)}, {@code NEXT VALUE FOR s} and {@code s.nextval}. */
    private static List<Question> calls(Syntax syntax, String sql, String function, String keyword, String suffix) {
        List<Token> tokens = tokens(syntax, sql);
        var found = new ArrayList<Question>();
        for (int i = 0; i + 1 < tokens.size(); i++) {
            Token token = tokens.get(i);
            int close = token.name().equals(function) && tokens.get(i + 1).is("(") ? closing(tokens, i + 1) : -1;
            if (close > 0) {
                String argument = sql.substring(
                        tokens.get(i + 2).start(), tokens.get(close).start());
                found.add(question(syntax, argument, token, tokens.get(close)));
            } else if (syntax == Syntax.MYSQL
                    && token.is(keyword)
                    && i + 4 < tokens.size()
                    && tokens.get(i + 1).is("value")
                    && tokens.get(i + 2).is("for")) {
                Token last = tokens.get(tokens.get(i + 4).is(".") ? i + 5 : i + 3);
                found.add(question(syntax, sql.substring(tokens.get(i + 3).start(), last.end()), token, last));
            } else if (syntax == Syntax.MYSQL
                    && token.is(suffix)
                    && i >= 2
                    && tokens.get(i - 1).is(".")) {
                Token first = tokens.get(i >= 4 && tokens.get(i - 3).is(".") ? i - 4 : i - 2);
                found.add(question(
                        syntax, sql.substring(first.start(), tokens.get(i - 2).end()), first, token));
            }
        }
        return found;
    }

    private static Question question(Syntax syntax, String sequence, Token first, Token last) {
        boolean constant = (syntax == Syntax.MYSQL ? MYSQL_SEQUENCE : POSTGRESQL_SEQUENCE)
                .matcher(sequence)
                .matches();
        return new Question(constant ? sequence.strip() : "", first.start(), last.end());
    }

    /**
     * An insert that is alone in its text.
     *
     * @param table as written
     * @param columns empty if it lists none
     * @param defaults for each value of the first row, whether it is DEFAULT; null if the rows come from a query
     */
    public record Insert(
            String table, List<String> columns, @Nullable List<Boolean> defaults) {
        /** Whether the first row, if there is one, takes this column's default. */
        public boolean leavesOut(String column, int position) {
            int at = columns.isEmpty() ? position : columns.indexOf(column.toLowerCase(Locale.ROOT));
            return at < 0 || (defaults != null && (at >= defaults.size() || defaults.get(at)));
        }
    }

    /** Null for any other text, and for an insert that may update instead without drawing. */
    public static @Nullable Insert insert(Syntax syntax, String sql) {
        List<Token> tokens = tokens(syntax, sql);
        if (tokens.size() < 6
                || !tokens.get(0).is("insert")
                || !tokens.get(1).is("into")
                || has(tokens, "duplicate")
                || has(tokens.subList(0, tokens.size() - 2), ";")) {
            return null;
        }
        int next = tokens.get(3).is(".") ? 5 : 3;
        String table = sql.substring(tokens.get(2).start(), tokens.get(next - 1).end());
        next += tokens.get(next).is("as") ? 2 : 0;
        var columns = new ArrayList<String>();
        int close = next < tokens.size() && tokens.get(next).is("(") ? closing(tokens, next) : -1;
        if (close > 0) {
            items(tokens, next).forEach(first -> columns.add(first.name().toLowerCase(Locale.ROOT)));
            next = close + 1;
        }
        if (next + 1 >= tokens.size() || columns.contains("select")) {
            return null;
        }
        if (tokens.get(next).is("default")) {
            return new Insert(table, columns, List.of());
        }
        boolean listsValues =
                tokens.get(next).is("values") && tokens.get(next + 1).is("(");
        return new Insert(
                table,
                columns,
                listsValues
                        ? items(tokens, next + 1).stream()
                                .map(first -> first.is("default"))
                                .toList()
                        : null);
    }

    /** The first token of each item of a list in parentheses. */
    private static List<Token> items(List<Token> tokens, int open) {
        var firsts = new ArrayList<Token>();
        for (int i = open + 1, depth = 0, close = closing(tokens, open); i < close; i++) {
            Token token = tokens.get(i);
            if (i == open + 1 || (depth == 0 && tokens.get(i - 1).is(","))) {
                firsts.add(token);
            }
            depth += token.is("(") || token.is("[") ? 1 : token.is(")") || token.is("]") ? -1 : 0;
        }
        return firsts;
    }

    private static boolean has(List<Token> tokens, String... keys) {
        return tokens.stream().map(Token::key).anyMatch(List.of(keys)::contains);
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
