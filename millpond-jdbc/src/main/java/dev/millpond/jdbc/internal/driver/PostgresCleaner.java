package dev.millpond.jdbc.internal.driver;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.jdbc.AutoSave;

/** Clean sessions on PostgreSQL. */
final class PostgresCleaner extends Cleaner {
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

    private final Dialect dialect;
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

    PostgresCleaner(Dialect dialect, BaseConnection driver) {
        this.dialect = dialect;
        this.driver = driver;
        prepareThreshold = driver.getPrepareThreshold();
        fetchSize = driver.getDefaultFetchSize();
        autosave = driver.getAutosave();
        reports = driver.getParameterStatuses().values();
        reported = reports.toArray();
        sessionReports = sessionReports();
    }

    @Override
    public void noteLoginState() throws SQLException {
        pathAtLogin = dialect.query(PATH);
        String restore = String.valueOf(dialect.query(SET_AFTER_LOGIN));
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
            dialect.execute(reset + "; DEALLOCATE ALL");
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
        try (PreparedStatement statement = dialect.raw.prepareStatement(PATH + "; " + sql)) {
            statement.execute();
            ResultSet path = statement.getResultSet();
            if (!path.next() || !path.getString(1).equals(pathAtLogin)) {
                // A statement prepared for other tables of the same names would fail the next borrower.
                dialect.execute("DEALLOCATE ALL");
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
        dialect.execute("DISCARD SEQUENCES");
        return true;
    }
}
