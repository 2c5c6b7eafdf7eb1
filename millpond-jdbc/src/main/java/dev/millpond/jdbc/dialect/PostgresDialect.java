package dev.millpond.jdbc.dialect;

import dev.millpond.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.postgresql.jdbc.AutoSave;

/** PostgreSQL through pgjdbc. */
final class PostgresDialect extends Dialect {
    /** What the driver, PgBouncer or the pool may set after login, and {@code RESET ALL} would therefore lose. */
    private static final String SET_AFTER_LOGIN = "SELECT coalesce(string_agg("
            + "format(', pg_catalog.set_config(%L, %L, false)', name, setting), ''), '')"
            + " FROM pg_catalog.pg_settings WHERE source = 'session' AND setting IS DISTINCT FROM reset_val"
            + " AND name IN ('application_name', 'extra_float_digits', 'client_encoding', 'DateStyle', 'TimeZone',"
            + " 'search_path', 'default_transaction_isolation')";

    /** {@code DISCARD ALL} without its cost to the driver's prepared statements. RESET ALL alone keeps the role. */
    private static final String RESET = "RESET ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; CLOSE ALL;"
            + " UNLISTEN *; DISCARD SEQUENCES; DISCARD TEMP; SELECT pg_catalog.pg_advisory_unlock_all()";

    /** Where unqualified names are looked up, with the role and temporary tables taken into account. */
    private static final String PATH = "SELECT pg_catalog.current_schemas(true)::text";

    /** A promotion or a demotion changes these, with no statement to blame. */
    private static final Set<String> SERVERS_OWN_REPORTS = Set.of("in_hot_standby", "default_transaction_read_only");

    private static final Set<String> FATAL = Set.of("57P01", "57P02", "57P03", "57P04", "57P05", "25P03", "25P04");

    private final BaseConnection driver;
    private final int prepareThreshold;
    private final int fetchSize;
    private final AutoSave autosave;
    /** A live view of what the server reports, and its values when last seen. */
    private final Collection<String> reports;

    private Object[] reported;
    private Map<String, String> sessionReports;
    private String reset = RESET;
    private String settingsReset = RESET;
    private @Nullable String pathAtLogin;

    PostgresDialect(Connection raw) throws SQLException {
        super(raw);
        driver = raw.unwrap(BaseConnection.class);
        prepareThreshold = driver.getPrepareThreshold();
        fetchSize = driver.getDefaultFetchSize();
        autosave = driver.getAutosave();
        reports = driver.getParameterStatuses().values();
        reported = reports.toArray();
        sessionReports = sessionReports();
    }

    @Override
    public Syntax syntax() {
        return Syntax.POSTGRESQL;
    }

    @Override
    public Set<String> harmlessFunctions() throws SQLException {
        // One row, since thousands are slow to read in a JVM that has just started.
        String names = query("SELECT string_agg(lower(proname), ' ') FROM (SELECT proname FROM pg_catalog.pg_proc"
                + " WHERE strpos(proname, ' ') = 0 GROUP BY 1 HAVING bool_and(provolatile <> 'v')) AS harmless");
        return new HashSet<>(Arrays.asList(String.valueOf(names).split(" ", -1)));
    }

    @Override
    public int connectionLimit() throws SQLException {
        return Integer.parseInt(String.valueOf(query("SHOW max_connections")));
    }

    @Override
    public boolean defersState() {
        return true;
    }

    /** The whole search path: {@code getSchema()} gives only its first entry. */
    @Override
    public @Nullable String saveSchema() throws SQLException {
        return query("SHOW search_path");
    }

    @Override
    public void restoreSchema(String saved) throws SQLException {
        // The driver drops the plans that it made for the other path when it sees this SET.
        try (PreparedStatement set = raw.prepareStatement(
                "SET search_path TO DEFAULT; SELECT pg_catalog.set_config('search_path', ?, false)")) {
            set.setString(1, saved);
            set.execute();
        }
    }

    @Override
    public Transaction transaction() {
        return driver.getTransactionState() == TransactionState.IDLE ? Transaction.NONE : Transaction.OPEN;
    }

    @Override
    public void noteLoginState() throws SQLException {
        pathAtLogin = query(PATH);
        String restore = String.valueOf(query(SET_AFTER_LOGIN));
        reset = RESET + restore;
        settingsReset = "RESET ALL" + (restore.isEmpty() ? "" : "; SELECT 1" + restore);
    }

    @Override
    public boolean canReset() {
        return true;
    }

    @Override
    public void reset(boolean dropPrepared) throws SQLException {
        driver.setPrepareThreshold(prepareThreshold);
        driver.setDefaultFetchSize(fetchSize);
        driver.setAutosave(autosave);
        if (dropPrepared) {
            execute(reset + "; DEALLOCATE ALL");
        } else {
            resetKeepingPlans(reset);
        }
        driver.getQueryExecutor().getNotifications();
    }

    @Override
    public boolean resetSettings(Set<String> variables) throws SQLException {
        resetKeepingPlans(settingsReset);
        return true;
    }

    private void resetKeepingPlans(String sql) throws SQLException {
        try (PreparedStatement statement = raw.prepareStatement(PATH + "; " + sql)) {
            statement.execute();
            ResultSet path = statement.getResultSet();
            if (!path.next() || !path.getString(1).equals(pathAtLogin)) {
                // A statement prepared for other tables of the same names would fail the next borrower.
                execute("DEALLOCATE ALL");
            }
        }
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // The driver stores a new string only when the server reports one.
    public boolean takeChangeReport() {
        int index = 0;
        for (String value : reports) {
            if (index == reported.length || value != reported[index++]) {
                Map<String, String> before = sessionReports;
                reported = reports.toArray();
                sessionReports = sessionReports();
                return !before.equals(sessionReports);
            }
        }
        return false;
    }

    private Map<String, String> sessionReports() {
        var values = new HashMap<>(driver.getParameterStatuses());
        values.keySet().removeAll(SERVERS_OWN_REPORTS);
        return values;
    }

    @Override
    public boolean clearInsertIds() throws SQLException {
        execute("DISCARD SEQUENCES");
        return true;
    }

    @Override
    public Lobs lobs() {
        return Lobs.IN_TRANSACTION;
    }

    @Override
    public boolean isRemote() {
        return true;
    }

    /** Not class 08 as such: foreign tables raise it too, and the driver closes itself when its own socket fails. */
    @Override
    public boolean isFatal(SQLException failure) {
        return FATAL.contains(String.valueOf(failure.getSQLState()));
    }

    @Override
    public boolean isRefusedWrite(SQLException failure) {
        return "25006".equals(failure.getSQLState());
    }

    @Override
    public boolean canAskIfReadOnly() {
        return driver.getTransactionState() != TransactionState.FAILED;
    }

    @Override
    public boolean isServerReadOnly() throws SQLException {
        try (ResultSet row = driver.execSQLQuery("SELECT pg_catalog.pg_is_in_recovery() OR reset_val = 'on'"
                + " FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only'")) {
            return row.next() && row.getBoolean(1);
        }
    }

    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        // Unlike cancelQuery(), this works after an interrupt has closed the socket.
        driver.getQueryExecutor().sendQueryCancel();
    }
}
