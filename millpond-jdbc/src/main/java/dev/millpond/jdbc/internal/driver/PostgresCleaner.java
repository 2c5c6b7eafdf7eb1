package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.TransactionState;
import org.postgresql.jdbc.AutoSave;

/** Clean sessions on PostgreSQL. */
final class PostgresCleaner extends Cleaner {
    /** Where unqualified names are looked up, with the role taken into account. */
    private static final String PATH = "pg_catalog.current_schemas(false)::text";

    /** What was set after connecting, which {@code RESET} would lose, in an order in which it can be set again. */
    private static final String LOGIN = "SELECT 'set', name, pg_catalog.quote_literal(setting)"
            + " FROM pg_catalog.pg_settings WHERE source = 'session' AND setting IS DISTINCT FROM reset_val"
            + " AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')"
            + " UNION ALL SELECT 'user', session_user::text, pg_catalog.quote_literal(session_user)"
            + " UNION ALL SELECT 'set', 'role', pg_catalog.quote_literal(pg_catalog.current_setting('role'))"
            + " WHERE pg_catalog.current_setting('role') <> 'none'"
            + " UNION ALL SELECT 'path', '', " + PATH
            + " UNION ALL SELECT 'blocks', '', '' FROM pg_catalog.pg_language WHERE lanname = 'plpgsql'"
            + " AND lanacl IS NULL AND pg_catalog.current_setting('server_version_num')::int >= 100000"
            + " AND (SELECT pg_catalog.bool_and(pg_catalog.has_table_privilege('public',"
            + " pg_catalog.to_regclass('pg_catalog.pg_' || t)::oid, 'SELECT'))"
            + " FROM pg_catalog.unnest('{attrdef,attribute,class,depend,sequence,trigger}'::text[]) AS t)"
            + " UNION ALL SELECT 'trigger', evtevent, '' FROM pg_catalog.pg_event_trigger"
            + " WHERE evtenabled <> 'D'";

    /**
     * {@code DISCARD ALL} without its cost to plans and sequence caches. RESET ALL alone keeps the role. The driver
     * drops its plans if it finds "all" in the first 1,024 characters of a RESET, though the path has not changed.
     */
    private static final String RESET =
            "RESET /*" + " ".repeat(1024) + "*/ ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; CLOSE ALL;"
                    + " UNLISTEN *; DISCARD TEMP; SELECT pg_catalog.pg_advisory_unlock_all()";

    /** A session keeps that schema once it has had a temporary object. */
    private static final String HAD_TEMPORARY = "pg_catalog.pg_my_temp_schema() <> 0";

    /** Through the index of dependencies, since pg_class has none on the schema. Planning it doubles a reset's cost. */
    private static final String HAS_TEMPORARY = "EXISTS (SELECT 1"
            + " FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_namespace'::regclass"
            + " AND refobjid = pg_catalog.pg_my_temp_schema())";

    private static final String DROP_PREPARED_BY_SQL = "(SELECT pg_catalog.string_agg('DEALLOCATE '"
            + " || pg_catalog.quote_ident(name), '; ') FROM pg_catalog.pg_prepared_statements WHERE from_sql)";

    /** The driver drops its plans at a SET of the path, unless the last one that it saw had the same text. */
    private static final String DROP_PLANS = "SET LOCAL search_path FROM CURRENT; DEALLOCATE ALL";

    /** All that the driver itself sends when it connects. */
    private static final Pattern DRIVERS_OWN =
            Pattern.compile("(SET (application_name|extra_float_digits) = .*|show transaction_read_only)?");

    /** A promotion or a demotion changes these, with no statement to blame. */
    private static final Set<String> SERVERS_OWN_REPORTS = Set.of("in_hot_standby", "default_transaction_read_only");

    private static final String DEFAULT = "";
    private static final int MOST_NAMES = 256;

    private final Dialect dialect;
    private final BaseConnection driver;
    private final PostgresIds drawnIds;
    private final int prepareThreshold;
    private final int fetchSize;
    private final AutoSave autosave;
    private final boolean adaptiveFetch;
    /** Negative where the driver is too old to have one for the connection. */
    private final int queryTimeout;

    private final boolean readOnly;
    /** A live view of what the server reports, and its values when last seen. */
    private final Collection<String> reports;

    private final Map<String, String> setAtLogin = new LinkedHashMap<>();

    private Object[] reported;
    private Map<String, String> sessionReports;
    private String path = "";
    private boolean hadTemporary;

    PostgresCleaner(Dialect dialect, BaseConnection driver) throws SQLException {
        this.dialect = dialect;
        this.driver = driver;
        drawnIds = new PostgresIds(driver);
        prepareThreshold = driver.getPrepareThreshold();
        fetchSize = driver.getDefaultFetchSize();
        autosave = driver.getAutosave();
        adaptiveFetch = driver.getAdaptiveFetch();
        queryTimeout = queryTimeoutOf(driver);
        readOnly = driver.isReadOnly();
        reports = driver.getParameterStatuses().values();
        reported = reports.toArray();
        sessionReports = new HashMap<>(driver.getParameterStatuses());
    }

    @Override
    public void noteLogin(boolean mayHaveRunSql) throws SQLException {
        boolean trigger = false;
        try (Statement statement = run(driver, LOGIN)) {
            for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                String name = rows.getString(2);
                String value = rows.getString(3);
                switch (rows.getString(1)) {
                    case "set" -> setAtLogin.put(name.toLowerCase(Locale.ROOT), value);
                    case "path" -> path = value;
                    case "blocks" -> drawnIds.runsBlocks = true;
                    case "trigger" -> {
                        trigger |= name.equals("login");
                        ddlRunsCode |= !name.equals("login");
                    }
                    default -> {
                        if (!name.equals(driver.getQueryExecutor().getUser())) {
                            setAtLogin.put("session_authorization", value);
                        }
                    }
                }
            }
        }
        loginSetsAnything = mayHaveRunSql || trigger;
        // The server lists no custom setting, such as app.tenant.
        obstacle = trigger ? "a login trigger may have set what a reset would lose" : null;
    }

    @Override
    public void noteInitSql() throws SQLException {
        super.noteInitSql();
        path = String.valueOf(ask(driver, "SELECT " + PATH));
    }

    @Override
    public boolean beganInDefaultSchema() {
        return obstacle == null && !loginSetsAnything && !setAtLogin.containsKey("search_path");
    }

    /** Only another session can see a new one's last statement, since asking would replace it. */
    @Override
    public boolean loginHidesState(Relogin relogin) throws SQLException {
        try (Connection fresh = relogin.connect()) {
            int pid = (fresh instanceof BaseConnection own ? own : fresh.unwrap(BaseConnection.class)).getBackendPID();
            String last = ask(driver, "SELECT query FROM pg_catalog.pg_stat_activity WHERE pid = " + pid);
            return last != null && !DRIVERS_OWN.matcher(last).matches();
        }
    }

    @Override
    @Nullable
    String loginValue(String name) throws SQLException {
        if (atLogin.size() >= MOST_NAMES || driver.getTransactionState() == TransactionState.FAILED) {
            return null;
        }
        if (!loginSetsAnything) {
            return setAtLogin.getOrDefault(name, DEFAULT);
        }
        String value = ask(driver, "SELECT pg_catalog.quote_literal(pg_catalog.current_setting('" + name + "', true))");
        return value == null ? DEFAULT : value;
    }

    @Override
    public void undo(Set<String> variables) throws SQLException {
        boolean role = variables.contains("role");
        boolean searchPath = variables.contains("search_path");
        // Some settings need rights that the present role may lack.
        var sql = new StringJoiner("; ").add("SELECT pg_catalog.set_config('role', 'none', true)");
        if (searchPath) {
            sql.add(DROP_PLANS);
        }
        for (String name : variables) {
            if (!name.equals("role")) {
                sql.add(restore(name, Objects.requireNonNull(atLogin.get(name))));
            }
        }
        if (role) {
            sql.add(restore("role", Objects.requireNonNull(atLogin.get("role"))));
        }
        if (role && !searchPath) {
            runAndCheckPlans(sql.toString(), "false", "NULL");
        } else {
            run(driver, sql.toString()).close();
        }
    }

    private static int queryTimeoutOf(PGConnection driver) {
        try {
            return driver.getQueryTimeout();
        } catch (NoSuchMethodError e) {
            return -1;
        }
    }

    private static String restore(String name, String value) {
        String set = "SELECT pg_catalog.set_config('" + name + "', " + value + ", false)";
        return value.equals(DEFAULT) ? "RESET \"" + name + "\"" : set;
    }

    @Override
    public boolean restoresDriver() {
        return true;
    }

    @Override
    public void restoreDriver() throws SQLException {
        driver.setPrepareThreshold(prepareThreshold);
        driver.setDefaultFetchSize(fetchSize);
        driver.setAutosave(autosave);
        driver.setAdaptiveFetch(adaptiveFetch);
        if (queryTimeout >= 0) {
            driver.setQueryTimeout(queryTimeout);
        }
    }

    @Override
    public void reset(Prepared prepared, @Nullable String initSql, boolean onlySets) throws SQLException {
        restoreDriver();
        driver.setReadOnly(readOnly);
        var sql = new StringJoiner("; ").add(RESET);
        setAtLogin.forEach((name, value) -> sql.add(restore(name, value)));
        if (initSql != null && onlySets) {
            sql.add(initSql);
        }
        if (prepared == Prepared.DROPPED) {
            run(driver, DROP_PLANS + "; " + sql).close();
        } else {
            hadTemporary |= runAndCheckPlans(
                    sql.toString(),
                    hadTemporary ? HAS_TEMPORARY : HAD_TEMPORARY,
                    prepared == Prepared.ADDED ? DROP_PREPARED_BY_SQL : "NULL");
        }
        if (initSql != null && !onlySets) {
            dialect.execute(initSql);
        }
        driver.getQueryExecutor().getNotifications();
    }

    /**
     * A statement prepared for other tables of the same names would fail the next borrower. Other plans stay. Returns
     * the value of {@code shadowed}.
     */
    private boolean runAndCheckPlans(String sql, String shadowed, String moreToRun) throws SQLException {
        boolean wasShadowed;
        String more;
        try (Statement statement = run(driver, "SELECT " + PATH + ", " + shadowed + ", " + moreToRun + "; " + sql)) {
            ResultSet before = statement.getResultSet();
            before.next();
            wasShadowed = before.getBoolean(2);
            more = wasShadowed || !path.equals(before.getString(1)) ? DROP_PLANS : before.getString(3);
        }
        if (more != null) {
            run(driver, more).close();
        }
        return wasShadowed;
    }

    @Override
    public boolean resetsJdbcSettings() {
        return true;
    }

    @Override
    public DrawnIds drawnIds() {
        return drawnIds;
    }

    @Override
    public boolean holdsLock(String takenBy) throws SQLException {
        String sql = "SELECT 1 FROM pg_catalog.pg_locks WHERE locktype = 'advisory'"
                + " AND pid = pg_catalog.pg_backend_pid() LIMIT 1";
        return ask(driver, sql) != null;
    }

    /** Begins no transaction, whatever auto-commit says, and takes none of the options of the user's statements. */
    static Statement run(BaseConnection driver, String sql) throws SQLException {
        Statement statement = driver.createStatement();
        try {
            statement.setEscapeProcessing(false);
            statement.setFetchSize(0);
            ((BaseStatement) statement)
                    .executeWithFlags(sql, QueryExecutor.QUERY_ONESHOT | QueryExecutor.QUERY_SUPPRESS_BEGIN);
            return statement;
        } catch (SQLException e) {
            statement.close();
            throw e;
        }
    }

    static @Nullable String ask(BaseConnection driver, String sql) throws SQLException {
        try (Statement statement = run(driver, sql)) {
            ResultSet row = statement.getResultSet();
            return row.next() ? row.getString(1) : null;
        }
    }

    /** Inside a transaction the server reports {@code SET LOCAL} too, so only what outlasts one counts. */
    @Override
    public boolean takeChangeReport(Set<String> assigned) {
        if (!hasNewReports() || driver.getTransactionState() != TransactionState.IDLE) {
            return false;
        }
        Map<String, String> before = sessionReports;
        forgetChangeReport();
        var changed = new HashSet<String>();
        sessionReports.forEach((name, value) -> {
            if (!value.equals(before.get(name))) {
                changed.add(name.equals("is_superuser") ? "role" : name.toLowerCase(Locale.ROOT));
            }
        });
        changed.removeAll(SERVERS_OWN_REPORTS);
        return !assigned.containsAll(changed);
    }

    @Override
    public void forgetChangeReport() {
        if (hasNewReports()) {
            reported = reports.toArray();
            sessionReports = new HashMap<>(driver.getParameterStatuses());
        }
    }

    @SuppressWarnings("ReferenceEquality") // The driver stores a new string only when the server reports one.
    private boolean hasNewReports() {
        int index = 0;
        for (String value : reports) {
            if (index == reported.length || value != reported[index++]) {
                return true;
            }
        }
        return false;
    }
}
