package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.IdCalls;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;

/**
 * {@code lastval} and {@code currval} on PostgreSQL. They fail in a session that has drawn nothing, so they are asked
 * inside a block that catches that. Nothing sets them but drawing, so saved values go into the text that asks.
 */
@SuppressWarnings("InlineFormatString") // The queries are too long to read inline.
final class PostgresIds extends DrawnIds {
    /** Among very many sequences, one with a cache is assumed rather than looked for. */
    private static final String CLEAR_IF_FREE = "IF (SELECT pg_catalog.count(*) < 1000 AND pg_catalog.max(seqcache) = 1"
            + " FROM (SELECT seqcache FROM pg_catalog.pg_sequence LIMIT 1000) AS s)"
            + " THEN DISCARD SEQUENCES; RAISE INFO 'cleared';";

    /** The sequences of these names, and those that belong to tables of these names or fill their columns. */
    private static final String SEQUENCES = "WITH named AS (SELECT oid FROM pg_catalog.pg_class WHERE relname IN (%s))"
            + " SELECT pg_catalog.string_agg(seqrelid::text, ' ') FROM pg_catalog.pg_sequence WHERE seqrelid = ANY"
            + " (ARRAY(SELECT oid FROM named UNION SELECT objid FROM pg_catalog.pg_depend JOIN named ON refobjid = oid"
            + " WHERE refclassid = 'pg_catalog.pg_class'::regclass UNION SELECT refobjid FROM pg_catalog.pg_attrdef a"
            + " JOIN named n ON adrelid = n.oid JOIN pg_catalog.pg_depend"
            + " ON classid = 'pg_catalog.pg_attrdef'::regclass AND objid = a.oid))";

    /** Each column's name and position, and the sequence of its identity, or of a default that has no branches. */
    private static final String DRAWING_COLUMNS = """
            SELECT attname, position, sequence FROM (SELECT attname, pg_catalog.row_number() OVER (ORDER BY attnum) - 1 AS position,
                coalesce((SELECT objid FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_class'::regclass
                    AND refobjid = attrelid AND refobjsubid = attnum AND classid = refclassid AND deptype = 'i' AND attidentity <> '' LIMIT 1),
                (SELECT seqrelid FROM pg_catalog.pg_attrdef a JOIN pg_catalog.pg_depend
                    ON classid = 'pg_catalog.pg_attrdef'::regclass AND objid = a.oid JOIN pg_catalog.pg_sequence ON seqrelid = refobjid
                    WHERE adrelid = attrelid AND adnum = attnum AND pg_catalog.pg_get_expr(adbin, adrelid) !~ 'CASE|COALESCE' LIMIT 1)) AS sequence
                FROM pg_catalog.pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped) AS c
            WHERE sequence IS NOT NULL""";

    /** Rules, a view, a partitioned table or a default that calls anything else count too. */
    private static final String HAS_TRIGGERS = """
            SELECT 1 FROM pg_catalog.pg_class c WHERE oid = %s AND (relkind <> 'r' OR relhasrules
                OR EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
                OR EXISTS (SELECT FROM pg_catalog.pg_attrdef WHERE adrelid = c.oid AND adbin::text ~ 'funcid [0-9]{5,} '))""";

    private static final String VIEWS_AND_POLICIES =
            "SELECT 1 FROM pg_catalog.pg_class WHERE relname IN (%s) AND (relkind = 'v' OR relrowsecurity) LIMIT 1";

    /** Any other spelling could be an error, which would abort the caller's transaction. */
    private static final Pattern TABLE = Pattern.compile("N(\\.N)?".replace("N", "([\\p{L}\\w$]+|\"[^\"]+\")"));

    private final BaseConnection driver;
    private final Map<Set<String>, String> sequences = new HashMap<>();

    /** Whether the login found that any role can run the blocks and the queries here. */
    boolean runsBlocks;

    PostgresIds(BaseConnection driver) {
        super(Syntax.POSTGRESQL);
        this.driver = driver;
    }

    @Override
    List<Column> drawingColumns(String table) throws SQLException {
        var columns = new ArrayList<Column>();
        if (TABLE.matcher(table).matches()) {
            try (Statement statement = PostgresCleaner.run(driver, DRAWING_COLUMNS.replace("%s", oidOf(table)))) {
                for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                    columns.add(new Column(rows.getString(1), rows.getInt(2), rows.getString(3)));
                    columns.add(new Column(rows.getString(1), rows.getInt(2), LAST));
                }
            }
        }
        return columns;
    }

    @Override
    boolean hasTriggers(String table) throws SQLException {
        return !TABLE.matcher(table).matches()
                || PostgresCleaner.ask(driver, HAS_TRIGGERS.replace("%s", oidOf(table))) != null;
    }

    /** SQL that gives null, and no error, where the present role may not use the table's schema. */
    private String oidOf(String table) throws SQLException {
        Matcher parts = TABLE.matcher(table);
        String oid = "pg_catalog.to_regclass('" + driver.escapeString(table) + "')";
        return !parts.matches() || parts.group(2) == null
                ? oid
                : "(SELECT CASE WHEN pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace('"
                        + driver.escapeString(parts.group(1)) + "')::oid, 'USAGE') IS NOT FALSE THEN " + oid + " END)";
    }

    @Override
    public boolean readingRunsCode(Collection<String> relations) throws SQLException {
        return !relations.isEmpty()
                && PostgresCleaner.ask(driver, VIEWS_AND_POLICIES.replace("%s", literals(relations))) != null;
    }

    private String literals(Collection<String> names) throws SQLException {
        var list = new StringJoiner(", ");
        for (String name : names) {
            list.add("'" + driver.escapeString(name) + "'");
        }
        return list.toString();
    }

    @Override
    @Nullable
    Held read(String sequence) throws SQLException {
        var values = new HashMap<String, String>();
        run(reportNamed(sequence), values);
        return values.entrySet().stream()
                .map(held -> new Held(held.getKey(), held.getValue()))
                .findAny()
                .orElse(null);
    }

    @Override
    public boolean clear() throws SQLException {
        PostgresCleaner.run(driver, "DISCARD SEQUENCES").close();
        return true;
    }

    @Override
    public boolean clearIfFree(Collection<String> sequences, Map<String, String> values) throws SQLException {
        if (sequences.contains("")) {
            // There is no telling which values to note.
            return clear();
        }
        var otherwise = new StringBuilder(reportNamed(LAST));
        sequences.forEach(sequence -> otherwise.append(reportNamed(sequence)));
        return run(CLEAR_IF_FREE + " ELSE " + otherwise + "END IF;", values);
    }

    @Override
    public boolean clearsWithoutRisk(boolean afterWrite) {
        return runsBlocks && driver.getTransactionState() != TransactionState.FAILED;
    }

    @Override
    public boolean survivesReset() {
        return true;
    }

    @Override
    public boolean canMove() {
        return true;
    }

    @Override
    public boolean save(Collection<String> drawnBy, Map<String, String> ids) throws SQLException {
        var block = new StringBuilder(report(LAST, "pg_catalog.lastval()"));
        var oids = new TreeSet<>(ids.keySet());
        oids.addAll(List.of(sequencesOf(drawnBy).split(" ", -1)));
        for (String oid : oids) {
            block.append(oid.isEmpty() ? "" : report(oid, "pg_catalog.currval(" + oid + ")"));
        }
        return run(block + CLEAR_IF_FREE + " END IF;", ids);
    }

    /** INFO reaches the client whatever {@code client_min_messages} says. */
    private static String report(String key, String call) {
        return "BEGIN RAISE INFO '" + key + "=%', " + call + "; EXCEPTION WHEN OTHERS THEN NULL; END; ";
    }

    /** As {@link #report}, and with an empty value where the session has none. */
    private static String reportNamed(String sequence) {
        String key = sequence.equals(LAST) ? "''" : "(" + sequence + ")::regclass::oid";
        String call = sequence.equals(LAST) ? "pg_catalog.lastval()" : "pg_catalog.currval(" + key + ")";
        return "BEGIN BEGIN RAISE INFO '%=%', " + key + ", " + call + "; EXCEPTION WHEN OTHERS THEN RAISE INFO '%=', "
                + key + "; END; EXCEPTION WHEN OTHERS THEN NULL; END; ";
    }

    /** Adds what the block reports, and returns whether it has cleared the session. */
    private boolean run(String block, Map<String, String> ids) throws SQLException {
        boolean cleared = false;
        try (Statement statement = PostgresCleaner.run(driver, "DO $$ BEGIN " + block + " END $$")) {
            for (SQLWarning info = statement.getWarnings(); info != null; info = info.getNextWarning()) {
                String text = String.valueOf(info.getMessage());
                cleared |= text.equals("cleared");
                if (text.matches("\\d*=-?\\d*")) {
                    ids.put(text.substring(0, text.indexOf('=')), text.substring(text.indexOf('=') + 1));
                }
            }
        }
        return cleared;
    }

    private String sequencesOf(Collection<String> texts) throws SQLException {
        var names = new TreeSet<String>();
        texts.forEach(text -> names.addAll(IdCalls.targets(text)));
        String found = names.isEmpty() ? "" : sequences.get(names);
        if (found == null) {
            found = Objects.toString(PostgresCleaner.ask(driver, SEQUENCES.replace("%s", literals(names))), "");
            if (sequences.size() == MOST_CACHED) {
                sequences.clear();
            }
            sequences.put(names, found);
        }
        return found;
    }

    /** Each replacement is a subquery, which gives its column the name that the call would. */
    @Override
    public @Nullable String restore(String sql, Map<String, String> ids) {
        String last = ids.containsKey(LAST) ? "'" + ids.get(LAST) + "'::int8" : "pg_catalog.lastval()";
        var cases = new StringBuilder("CASE s::oid WHEN 0 THEN NULL");
        ids.forEach((oid, id) -> cases.append(oid.equals(LAST) ? "" : " WHEN " + oid + " THEN '" + id + "'::int8"));
        return IdCalls.replace(
                sql,
                "(SELECT " + last + " AS lastval)",
                "(SELECT " + cases + " ELSE pg_catalog.currval(s) END AS currval FROM (SELECT (",
                ")::regclass AS s) AS asked)");
    }
}
