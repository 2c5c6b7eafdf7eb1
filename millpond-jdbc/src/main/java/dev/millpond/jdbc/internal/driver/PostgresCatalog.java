package dev.millpond.jdbc.internal.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.jdbc.internal.sql.Definition;
import dev.millpond.jdbc.internal.sql.Name;
import dev.millpond.jdbc.internal.sql.Use;
import java.io.ByteArrayOutputStream;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** Runs the queries of {@link PostgresDefinitions}. */
final class PostgresCatalog implements CatalogReader {
    /** One page goes in each reply, since the driver closes its connection on one larger than maxResultBuffer. */
    private static final int PAGE_BYTES = 6_000;

    /** Whatever the session's own level is: a standby refuses SERIALIZABLE. */
    private static final String BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; ";

    /** Connection, data, rollback, resources, locks, cancellation. */
    private static final Set<String> PASSING = Set.of("08", "22", "40", "53", "55", "57");

    private final Dialect dialect;

    PostgresCatalog(Dialect dialect) {
        this.dialect = dialect;
    }

    @Override
    public List<Definition> lookUp(List<Name> names) throws SQLException {
        String pages = "SELECT encode(substr(bytes, page, " + PAGE_BYTES + "), 'base64') FROM (SELECT convert_to("
                + "coalesce(string_agg(concat_ws(chr(1), i, uses, form, home, stamp, translate(body, chr(1), ' ')),"
                + " chr(1)), ''), 'UTF8') AS bytes FROM (SELECT i, uses, form, home, body, sum(stamp) AS stamp FROM ("
                + PostgresDefinitions.query(names, version(), true) + ") d GROUP BY 1, 2, 3, 4, 5) d) whole,"
                + " generate_series(1, length(bytes) + 1, " + PAGE_BYTES + ") page";
        String[] fields = run(statement -> fetch(statement, pages)).split("\u0001", -1);
        var definitions = new ArrayList<Definition>();
        for (int i = 0; i + 5 < fields.length; i += 6) {
            definitions.add(new Definition(
                    names.get(Integer.parseInt(fields[i])),
                    uses(fields[i + 1]),
                    Definition.Form.valueOf(fields[i + 2]),
                    fields[i + 3],
                    fields[i + 5],
                    Long.parseLong(fields[i + 4])));
        }
        return definitions;
    }

    private String fetch(Statement statement, String pages) throws SQLException {
        var bytes = new ByteArrayOutputStream();
        String sql = BEGIN + settings() + "; DECLARE millpond_catalog NO SCROLL CURSOR FOR " + pages
                + "; FETCH millpond_catalog";
        for (int length = PAGE_BYTES; length == PAGE_BYTES; sql = "FETCH millpond_catalog") {
            byte[] page = Base64.getMimeDecoder().decode(lastValue(statement, sql));
            bytes.writeBytes(page);
            length = page.length;
        }
        return bytes.toString(UTF_8);
    }

    @Override
    public long stamp(Collection<Name> names) throws SQLException {
        if (names.isEmpty()) {
            return 0;
        }
        String sql = settings() + "; SELECT coalesce(sum(stamp), 0) FROM ("
                + PostgresDefinitions.query(List.copyOf(names), version(), false) + ") d";
        return number(sql);
    }

    @Override
    public long wholeStamp() throws SQLException {
        String sql = settings() + ", set_config('enable_seqscan', 'on', true); " + PostgresDefinitions.wholeStamp();
        return number(sql);
    }

    @Override
    public boolean hasEventTriggers() throws SQLException {
        String sql = settings() + "; SELECT count(*) FROM pg_catalog.pg_event_trigger"
                + " WHERE evtenabled <> 'D' AND evtevent <> 'login'";
        return number(sql) != 0;
    }

    /**
     * For this transaction: not the borrower's time limit, little waiting for a table that DDL has locked, and index
     * probes. The planner overrates a recursive query, and would scan or compile for it.
     */
    private String settings() throws SQLException {
        return "SELECT set_config('statement_timeout', '0', true), set_config('lock_timeout', '250', true),"
                + " set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),"
                + " set_config('enable_mergejoin', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)"
                + (version() >= 11 ? ", set_config('jit', 'off', true)" : "");
    }

    private int version() throws SQLException {
        return dialect.raw.getMetaData().getDatabaseMajorVersion();
    }

    private interface Work {
        String with(Statement statement) throws SQLException;
    }

    private long number(String sql) throws SQLException {
        return Long.parseLong(run(statement -> lastValue(statement, BEGIN + sql)));
    }

    /** Rolls back what the work begins, in a text of its own, since wrappers follow transactions by first words. */
    private String run(Work work) throws SQLException {
        boolean autoCommit = dialect.raw.getAutoCommit();
        dialect.raw.setAutoCommit(true);
        try (Statement statement = dialect.ownStatement()) {
            statement.setEscapeProcessing(false);
            try {
                return work.with(statement);
            } finally {
                if (!dialect.raw.isClosed()) {
                    statement.execute("ROLLBACK");
                }
            }
        } finally {
            if (!dialect.raw.isClosed()) {
                dialect.raw.setAutoCommit(autoCommit);
            }
        }
    }

    private static String lastValue(Statement statement, String sql) throws SQLException {
        String value = null;
        for (boolean rows = statement.execute(sql);
                rows || statement.getUpdateCount() != -1;
                rows = statement.getMoreResults()) {
            if (rows) {
                ResultSet row = statement.getResultSet();
                value = row.next() ? row.getString(1) : null;
            }
        }
        if (value == null) {
            throw new SQLException("The catalog gave no row.");
        }
        return value;
    }

    /** The bits are those of {@code pg_trigger.tgtype}, with 1 for reads and calls. */
    private static Set<Use> uses(String number) {
        int bits = Integer.parseInt(number);
        Set<Use> uses =
                (bits & 1) != 0 ? EnumSet.of(Use.READ, Use.CALL, Use.LIKELY_BUILT_IN) : EnumSet.noneOf(Use.class);
        List<Use> writes = List.of(Use.INSERT, Use.DELETE, Use.UPDATE, Use.TRUNCATE);
        for (int i = 0; i < writes.size(); i++) {
            if ((bits & (4 << i)) != 0) {
                uses.add(writes.get(i));
            }
        }
        return uses;
    }

    @Override
    public boolean countsChanges() {
        return false;
    }

    /** Not 08S01, which is the driver's word for a reply too large for it. */
    @Override
    public boolean isPassing(SQLException failure) {
        String state = failure.getSQLState();
        return state != null
                && state.length() == 5
                && PASSING.contains(state.substring(0, 2))
                && !state.equals("08S01");
    }

    @Override
    public boolean hidesTriggers() {
        return false;
    }
}
