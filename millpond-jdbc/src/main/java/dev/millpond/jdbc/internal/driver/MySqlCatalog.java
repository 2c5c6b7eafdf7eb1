package dev.millpond.jdbc.internal.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.jdbc.internal.sql.Definition;
import dev.millpond.jdbc.internal.sql.Definition.Form;
import dev.millpond.jdbc.internal.sql.Name;
import dev.millpond.jdbc.internal.sql.Use;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Pattern;

/**
 * The catalog of MySQL and MariaDB. Foreign keys fire no triggers there, and defaults and checks call no stored code.
 *
 * <p>Each name has queries of its own, since MariaDB visits every table unless one is named by equality.
 */
final class MySqlCatalog implements CatalogReader {
    private static final int NAMES_IN_A_QUERY = 16;
    private static final Pattern SIMPLE = Pattern.compile("[\\w$*]*");
    private static final Pattern SEES_TRIGGERS =
            Pattern.compile("GRANT (ALL PRIVILEGES|[A-Z ,]*\\bTRIGGER\\b[A-Z ,]*) ON .*");

    /** Recent MariaDB lists a table's triggers to all who may write to it, and leaves out only their text. */
    private static final String LISTS_TRIGGERS = """
            SELECT 1 FROM information_schema.columns WHERE table_schema = 'information_schema'
            AND table_name = 'TRIGGERS' AND column_name = 'ACTION_STATEMENT' AND is_nullable = 'YES' LIMIT 1""";

    /** A lock's or a statement's time limit, a deadlock, a cancellation, and a table that changed meanwhile. */
    private static final Set<Integer> PASSING = Set.of(1205, 1213, 1317, 1412, 1969, 3024);

    private static final String COUNTS = """
            SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_create_trigger', 'Com_drop_trigger', 'Com_create_view',
            'Com_drop_view', 'Com_create_function', 'Com_drop_function', 'Com_create_procedure', 'Com_drop_procedure',
            'Com_create_udf', 'Com_rename_table', 'Com_alter_table', 'Com_grant', 'Com_revoke')""";

    private final MySqlDialect dialect;

    MySqlCatalog(MySqlDialect dialect) {
        this.dialect = dialect;
    }

    @Override
    public List<Definition> lookUp(List<Name> names) throws SQLException {
        var definitions = new ArrayList<Definition>();
        for (int first = 0; first < names.size(); first += NAMES_IN_A_QUERY) {
            List<Name> some = names.subList(first, Math.min(names.size(), first + NAMES_IN_A_QUERY));
            code(some, definitions);
            settings(some, definitions);
        }
        return definitions;
    }

    private void code(List<Name> names, List<Definition> definitions) throws SQLException {
        // The limit takes the place of a borrower's sql_select_limit.
        var sql = new StringJoiner(" UNION ALL ", "", " LIMIT 1000000").setEmptyValue("");
        for (int i = 0; i < names.size(); i++) {
            Name name = names.get(i);
            if (name.kind() == Name.Kind.ROUTINE) {
                sql.add(select(
                        i,
                        name,
                        "'CALL'",
                        "routine_name",
                        "routine_definition",
                        "routines",
                        "routine_schema",
                        "routine_name"));
            } else if (name.kind() == Name.Kind.RELATION) {
                sql.add(select(
                        i, name, "'READ'", "table_name", "view_definition", "views", "table_schema", "table_name"));
                sql.add(select(
                        i,
                        name,
                        "event_manipulation",
                        "trigger_name",
                        "action_statement",
                        "triggers",
                        "event_object_schema",
                        "event_object_table"));
            }
        }
        for (List<String> row : sql.length() == 0 ? List.<List<String>>of() : rows(sql.toString())) {
            Use use = Use.valueOf(row.get(1));
            Name name = names.get(Integer.parseInt(row.get(0)));
            Set<Use> uses = switch (use) {
                case READ -> EnumSet.range(Use.READ, Use.DELETE);
                case CALL -> isBuiltIn(name) ? EnumSet.of(Use.CALL) : EnumSet.of(Use.CALL, Use.LIKELY_BUILT_IN);
                default -> EnumSet.of(use);
            };
            boolean hidden = row.get(3).isBlank();
            Form form = hidden ? Form.HIDDEN : use == Use.READ ? Form.VIEW : Form.PROCEDURAL;
            definitions.add(new Definition(name, uses, form, row.get(4), row.get(hidden ? 2 : 3), 0));
        }
    }

    /** A move from MySQL leaves functions of these names behind, which MariaDB calls only with their schema. */
    private boolean isBuiltIn(Name routine) throws SQLException {
        return Name.isMariaDbSequenceFunction(routine.text()) && dialect.isMariaDb();
    }

    private static String select(
            int index, Name name, String use, String label, String text, String table, String schema, String key) {
        var sql = new StringBuilder("SELECT " + index);
        for (String column : List.of(use, label, text, schema)) {
            sql.append(", CONVERT(").append(column).append(" USING utf8mb4) COLLATE utf8mb4_bin");
        }
        return sql + " FROM information_schema." + table + " WHERE " + key + " = " + literal(name.text())
                + (name.isQualified() ? " AND " + schema + " = " + literal(name.schema()) : "");
    }

    private void settings(List<Name> names, List<Definition> definitions) throws SQLException {
        List<Name> settings =
                names.stream().filter(name -> name.kind() == Name.Kind.SETTING).toList();
        if (settings.isEmpty()) {
            return;
        }
        var sql = new StringJoiner(", ", "SHOW SESSION VARIABLES WHERE Variable_name IN (", ")");
        settings.forEach(name -> sql.add(literal(name.text())));
        for (List<String> row : rows(sql.toString())) {
            for (Name name : settings) {
                if (name.text().equalsIgnoreCase(row.get(0))) {
                    String set = "SET " + name.text() + " = DEFAULT";
                    definitions.add(new Definition(name, Set.of(Use.ASSIGN), Form.STATEMENTS, Name.USABLE, set, 0));
                }
            }
        }
    }

    /** In hexadecimal unless it is simple, since sql_mode decides what a backslash means. */
    private static String literal(String text) {
        // Names hold only the Basic Multilingual Plane, and a comparison with more is an error.
        String name = text.replaceAll("[^\\x{1}-\\x{D7FF}\\x{E000}-\\x{FFFF}]", "?");
        return SIMPLE.matcher(name).matches()
                ? "'" + name + "'"
                : "_utf8mb4 X'" + HexFormat.of().formatHex(name.getBytes(UTF_8)) + "'";
    }

    @Override
    public long stamp(Collection<Name> names) throws SQLException {
        List<List<String>> counts = rows(COUNTS);
        // A server that does not count is taken to have changed.
        return counts.isEmpty() ? System.nanoTime() : counts.toString().hashCode() | 1L << Integer.SIZE;
    }

    @Override
    public boolean countsChanges() {
        return true;
    }

    @Override
    public boolean isPassing(SQLException failure) {
        return dialect.isFatal(failure) || PASSING.contains(failure.getErrorCode());
    }

    @Override
    public boolean hidesTriggers() throws SQLException {
        return rows("SHOW GRANTS").stream()
                        .noneMatch(row -> SEES_TRIGGERS.matcher(row.get(0)).matches())
                && rows(LISTS_TRIGGERS).isEmpty();
    }

    private List<List<String>> rows(String sql) throws SQLException {
        var rows = new ArrayList<List<String>>();
        try (Statement statement = dialect.ownStatement();
                ResultSet found = statement.executeQuery(sql)) {
            int columns = found.getMetaData().getColumnCount();
            while (found.next()) {
                var row = new ArrayList<String>(columns);
                for (int i = 1; i <= columns; i++) {
                    row.add(Objects.requireNonNullElse(found.getString(i), ""));
                }
                rows.add(row);
            }
        } finally {
            // MySQL keeps its catalog in InnoDB, so reading it may have begun a transaction.
            if (!dialect.raw.isClosed() && dialect.driversTransaction() == Dialect.Transaction.PROBABLY_OPEN) {
                dialect.rollbackSql();
            }
        }
        return rows;
    }
}
