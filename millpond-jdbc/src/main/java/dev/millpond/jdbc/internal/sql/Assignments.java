package dev.millpond.jdbc.internal.sql;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Recognises a text that only gives constants to variables. Another assignment undoes it, and what it does depends on
 * nothing that such a text may have done before.
 */
final class Assignments {
    private static final Pattern USER_VARIABLE = Pattern.compile("[a-z_][a-z0-9_]{0,47}");
    /** Those of PL/pgSQL are unlisted until it is loaded, and some need a superuser. */
    private static final Pattern CUSTOM_SETTING =
            Pattern.compile("(?!plpgsql\\.)[a-z_][a-z0-9_]{0,30}(\\.[a-z_][a-z0-9_]{0,30}){1,4}");

    private static final Set<String> CONSTANTS = Vocabulary.words("? null true false on off");

    // Setting one of these does nothing else, also in an idle session, and changes no statement's spelling.
    private static final Set<String> MYSQL_SETTINGS = Vocabulary.words("time_zone foreign_key_checks unique_checks"
            + " max_statement_time max_execution_time lock_wait_timeout innodb_lock_wait_timeout sql_safe_updates");
    private static final Set<String> POSTGRESQL_SETTINGS = Vocabulary.words("role search_path timezone"
            + " application_name statement_timeout lock_timeout work_mem row_security synchronous_commit");

    private final Lexer lexer;
    private final Set<String> names = new HashSet<>();
    private Token token;

    private Assignments(Lexer lexer) {
        this.lexer = lexer;
        this.token = Token.next(lexer);
    }

    /** The variables in lower case, MySQL's user variables with their {@code @}. Empty if the text is anything else. */
    static Set<String> in(String sql, Reading reading) {
        return new Assignments(new Lexer(sql, reading)).variables(reading.syntax());
    }

    private Set<String> variables(Syntax syntax) {
        do {
            if (!(syntax == Syntax.POSTGRESQL ? postgresql() : mysql()) || !skip(";")) {
                return Set.of();
            }
        } while (token.kind() != Kind.END);
        return lexer.unclosed || lexer.obscure || lexer.confusesDrivers ? Set.of() : Set.copyOf(names);
    }

    private boolean mysql() {
        if (!skip("set")) {
            return false;
        }
        if (skip("role")) {
            names.add("role");
            // MySQL lists more roles after a comma, and MariaDB other assignments.
            while (!token.is(";") && !token.is("=")) {
                advance();
            }
            return token.is(";");
        }
        do {
            if (!mysqlVariable() || !(skip("=") || (skip(":") && skip("="))) || !skipConstant()) {
                return false;
            }
        } while (skip(","));
        return true;
    }

    private boolean mysqlVariable() {
        boolean users = !skip("session") && skip("@") && !skip("@");
        if (!users && skip("session") && !skip(".")) {
            return false;
        }
        String name = token.key();
        names.add(users ? "@" + name : name);
        return (users ? USER_VARIABLE.matcher(name).matches() : MYSQL_SETTINGS.contains(name)) && skip(name);
    }

    private boolean postgresql() {
        if (skip("select")) {
            do {
                if (!setConfig()) {
                    return false;
                }
            } while (skip(","));
            return true;
        }
        if (!skip("set") && !skip("reset")) {
            return false;
        }
        String name = dottedName();
        if (name.equals("session")) {
            name = dottedName();
        }
        if (name.equals("schema")) {
            name = "search_path";
        } else if (name.equals("time") && skip("zone")) {
            name = "timezone";
        }
        return addSetting(name) && skipValues();
    }

    private String dottedName() {
        var name = new StringBuilder();
        do {
            if (!token.isName()) {
                return "";
            }
            name.append(name.isEmpty() ? "" : ".").append(token.name());
            advance();
        } while (skip("."));
        return name.toString();
    }

    private boolean setConfig() {
        if ((skip("pg_catalog") && !skip(".")) || !skip("set_config") || !skip("(") || token.kind() != Kind.STRING) {
            return false;
        }
        String quoted = token.name();
        advance();
        return quoted.startsWith("'")
                && addSetting(quoted.substring(1, Math.max(1, quoted.length() - 1)))
                && skip(",")
                && skipText()
                && skip(",")
                && skip("false")
                && skip(")")
                && (!skip("as") || !dottedName().isEmpty());
    }

    /** A constant, perhaps cast to text. */
    private boolean skipText() {
        if (skip("cast")) {
            return skip("(") && skipConstant() && skip("as") && skipTextType() && skip(")");
        }
        return skipConstant() && (!skip(":") || (skip(":") && skipTextType()));
    }

    private boolean skipTextType() {
        return skip("text") || skip("varchar");
    }

    private boolean addSetting(String written) {
        String name = written.toLowerCase(Locale.ROOT);
        names.add(name);
        return POSTGRESQL_SETTINGS.contains(name)
                || CUSTOM_SETTING.matcher(name).matches();
    }

    /** The rest of a statement whose grammar allows no expression. */
    private boolean skipValues() {
        for (; !token.is(";"); advance()) {
            // FROM CURRENT keeps the value. With pg_temp first on the search path, a plain CREATE TABLE is temporary.
            if (token.is("from") || token.name().contains("pg_temp")) {
                return false;
            }
        }
        return true;
    }

    private boolean skipConstant() {
        boolean number = skip("-");
        return (token.kind() == Kind.NUMBER
                        || (!number && (token.kind() == Kind.STRING || CONSTANTS.contains(token.key()))))
                && !token.name().contains("pg_temp")
                && skip(token.key());
    }

    private boolean skip(String key) {
        boolean found = token.is(key);
        if (found) {
            advance();
        }
        return found;
    }

    private void advance() {
        token = Token.next(lexer);
    }
}
