package dev.millpond.jdbc.internal.sql;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Recognises a MySQL {@code SET} that only gives constants to variables, which another {@code SET} can undo. */
final class Assignments {
    private static final Pattern PLAIN_NAME = Pattern.compile("[a-z_][a-z0-9_]{0,63}");
    private static final Set<String> CONSTANTS = Vocabulary.words("? null true false on off");

    /** Setting one of these does nothing else. Not {@code sql_mode}, which prepared statements remember. */
    private static final Set<String> SIMPLE_SETTINGS = Vocabulary.words("time_zone foreign_key_checks unique_checks"
            + " max_statement_time max_execution_time lock_wait_timeout innodb_lock_wait_timeout sql_safe_updates");

    private final Lexer lexer;
    private Token token;

    private Assignments(Lexer lexer) {
        this.lexer = lexer;
        this.token = Token.next(lexer);
    }

    /** The variables, a user's with their {@code @}. Empty if the text is anything else. */
    static Set<String> in(String sql, Reading reading) {
        return new Assignments(new Lexer(sql, reading)).variables();
    }

    private Set<String> variables() {
        if (!skip("set")) {
            return Set.of();
        }
        var names = new HashSet<String>();
        do {
            String name = variable();
            skip(":");
            if (name == null || !skip("=") || !skipConstant()) {
                return Set.of();
            }
            names.add(name);
        } while (skip(","));
        skip(";");
        boolean whole = token.kind() == Kind.END && !lexer.unclosed && !lexer.obscure && !lexer.confusesDrivers;
        return whole ? Set.copyOf(names) : Set.of();
    }

    private @Nullable String variable() {
        boolean users = !skip("session") && skip("@");
        String name = token.key();
        boolean known = users ? PLAIN_NAME.matcher(name).matches() : SIMPLE_SETTINGS.contains(name);
        return known && skip(name) ? (users ? "@" : "") + name : null;
    }

    private boolean skipConstant() {
        return (token.kind() == Kind.NUMBER || token.kind() == Kind.STRING || CONSTANTS.contains(token.key()))
                && skip(token.key());
    }

    private boolean skip(String key) {
        boolean found = token.is(key);
        if (found) {
            token = Token.next(lexer);
        }
        return found;
    }
}
