package dev.millpond.jdbc.internal.driver;

import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Clean sessions on MySQL and MariaDB servers. A subclass for each driver adds what JDBC has no call for. */
abstract class MySqlCleaner extends Cleaner {
    static final byte QUERY = 0x03;
    static final byte RESET_CONNECTION = 0x1f;

    private static final int SESSION_CHANGED = 1 << 14;
    /** These follow the database, or are set by other means, or cannot be set. Positions move while they are listed. */
    private static final Set<String> NOT_RESTORED = Set.of(
            "autocommit",
            "character_set_database",
            "collation_database",
            "gtid_binlog_pos",
            "gtid_binlog_state",
            "gtid_current_pos",
            "gtid_executed",
            "gtid_owned",
            "gtid_purged",
            "gtid_slave_pos",
            "max_allowed_packet",
            "max_user_connections",
            "net_buffer_length");

    private static final Set<String> ALWAYS_RESTORED =
            Set.of("character_set_client", "character_set_connection", "character_set_results", "collation_connection");

    /** The server keeps an emptied user variable until a reset, so only so many are left to it. */
    private static final int MOST_NAMES = 64;

    private static final Pattern PROXY_ADDRESS = Pattern.compile("(?i)\\.proxy-[a-z0-9]+\\.[a-z0-9.-]*rds\\.");
    private static final Pattern PROXY_NAME = Pattern.compile("(?i)proxysql|maxscale|rds proxy");
    private static final Pattern LOCK_STATEMENT = Pattern.compile("(?i)\\s*lock\\s");

    /** The values, as SQL, of the variables that the login left different from the server's defaults. */
    private final Map<String, String> setAtLogin = new HashMap<>();

    private final MySqlDialect dialect;
    private final DrawnIds drawnIds;
    private boolean mariaDb;
    private boolean proxied;
    /** Whether the server also raises its flag of a change for transactions and their ids. */
    private boolean reportsMore;

    private String restore = "";
    private String database = "";
    private @Nullable String role;

    MySqlCleaner(MySqlDialect dialect) {
        this.dialect = dialect;
        this.drawnIds = new MySqlIds(dialect, this);
    }

    /** Why the driver cannot carry COM_RESET_CONNECTION, or null if it can. */
    abstract @Nullable String driversObstacle() throws SQLException;

    /** The SQL of the user's that the driver sends at login. */
    abstract String driversLoginSql();

    /**
     * Sends COM_RESET_CONNECTION and then a statement in ASCII, and puts the driver's own records right.
     *
     * @param together whether both may go in one write
     */
    abstract void sendReset(String then, boolean together) throws SQLException;

    abstract void setStatus(int status);

    /** Whether the driver copes with a reply that reports a change to the session as a whole. */
    boolean driverReadsChangeReports() throws SQLException {
        return true;
    }

    /** Whether the last reply holds such a report among others. False if the driver does not keep them. */
    boolean lastReplyReportsChange() {
        return false;
    }

    @Override
    public boolean takeChangeReport(Set<String> assigned) {
        int status = dialect.status();
        if ((status & SESSION_CHANGED) == 0) {
            return false;
        }
        setStatus(status & ~SESSION_CHANGED);
        return !reportsMore || lastReplyReportsChange();
    }

    @Override
    public boolean reportsAssignments() {
        return true;
    }

    /**
     * The server's reset puts variables back to their global values, not to what the driver set at login. It leaves the
     * role and the database alone, so the statement that restores the variables fails if either has changed.
     */
    @Override
    public void noteLogin(boolean mayHaveRunSql) throws SQLException {
        // LIMIT, because the session's sql_select_limit may be zero.
        List<String> facts = dialect.row("SELECT DATABASE(), CONCAT(CONNECTION_ID()), CONCAT(@@sql_select_limit),"
                + " CONCAT_WS(' ', VERSION(), @@version_comment) LIMIT 1");
        database = facts.get(0);
        mariaDb = facts.get(3).contains("MariaDB");
        // A proxy makes up the thread id that it tells the driver.
        proxied = !facts.get(1).equals(Long.toString(dialect.threadId()))
                || PROXY_NAME.matcher(facts.get(3) + serverVersion()).find()
                || PROXY_ADDRESS.matcher(dialect.raw.getMetaData().getURL()).find();
        role = askIfSupported("SELECT IFNULL(CURRENT_ROLE(), 'NONE') LIMIT 1");
        boolean limited = facts.get(2).length() < 5;
        if (limited) {
            dialect.execute("SET SESSION sql_select_limit = 10000");
        }
        Map<String, String> global;
        Map<String, String> session;
        try {
            global = show("GLOBAL VARIABLES");
            session = show("SESSION VARIABLES");
        } finally {
            if (limited) {
                dialect.execute("SET SESSION sql_select_limit = " + facts.get(2));
            }
        }
        session.put("sql_select_limit", facts.get(2));
        askForReports(session);
        noteVariables(session, global);
        String loginSql = global.getOrDefault("init_connect", "") + driversLoginSql();
        loginSetsAnything = mayHaveRunSql || !loginSql.isBlank();
        obstacle = loginSql.replace("@@", "").contains("@") || (loginSetsAnything && hasStateOfLogin())
                ? "the login sets user variables or other state that a reset would lose"
                : driversObstacle();
    }

    private String serverVersion() throws SQLException {
        return dialect.raw.getMetaData().getDatabaseProductVersion();
    }

    /** Reports reveal what triggers do where the catalog cannot be read. Proxies pin a session that asks for them. */
    private void askForReports(Map<String, String> session) throws SQLException {
        String tracked = session.getOrDefault("session_track_system_variables", "");
        reportsMore = !session.getOrDefault("session_track_gtids", "OFF").equals("OFF")
                || !session.getOrDefault("session_track_transaction_info", "OFF")
                        .equals("OFF")
                || tracked.matches("(?is).*(\\*|gtid|statement_id|in_transaction).*");
        if (!proxied && "OFF".equals(session.get("session_track_state_change")) && driverReadsChangeReports()) {
            dialect.execute("SET SESSION session_track_state_change = ON");
            session.put("session_track_state_change", "ON");
        }
    }

    private void noteVariables(Map<String, String> session, Map<String, String> global) {
        var set = new StringJoiner(", ", "SET SESSION ", "");
        session.forEach((name, value) -> {
            boolean differs = !value.equals(global.getOrDefault(name, value)) && !NOT_RESTORED.contains(name);
            if (differs || ALWAYS_RESTORED.contains(name)) {
                setAtLogin.put(name, setting(name, value));
                set.add(name + " = " + setAtLogin.get(name));
            }
        });
        String unchanged = "BINARY IFNULL(DATABASE(), '') = " + literal(database);
        if (role != null) {
            unchanged += " AND BINARY IFNULL(CURRENT_ROLE(), 'NONE') = " + literal(role);
        }
        restore = set.add("autocommit = IF(" + unchanged + ", 1, 2)").toString();
    }

    private boolean hasStateOfLogin() throws SQLException {
        String commands = "'Com_create_temporary_table', 'Com_prepare_sql'"
                + (mariaDb ? "" : ", 'Com_create_table', 'Com_call_procedure'");
        String variables = "SELECT 1 FROM information_schema.user_variables WHERE variable_value IS NOT NULL LIMIT 1";
        return !show("SESSION STATUS WHERE Value <> '0' AND Variable_name IN (" + commands + ")")
                        .isEmpty()
                || (mariaDb && dialect.query(variables) != null);
    }

    /** MySQL lists user variables only for an administrator. So count what a login sends beyond the driver's own. */
    @Override
    public boolean loginHidesState(Relogin relogin) throws SQLException {
        return !mariaDb && statementsAtLogin(relogin) != statementsAtLogin(dialect::connectBeside);
    }

    private static long statementsAtLogin(Relogin login) throws SQLException {
        try (Connection fresh = login.connect();
                Statement statement = fresh.createStatement();
                ResultSet row = statement.executeQuery("SHOW SESSION STATUS LIKE 'Questions'")) {
            return row.next() ? row.getLong(2) : 0;
        }
    }

    @Override
    @Nullable
    String loginValue(String name) throws SQLException {
        if (atLogin.size() >= MOST_NAMES) {
            return null;
        }
        if (name.equals("role")) {
            String now = loginSetsAnything ? askIfSupported("SELECT IFNULL(CURRENT_ROLE(), 'NONE') LIMIT 1") : role;
            return now == null ? null : roleSql(now);
        }
        if (!name.startsWith("@")) {
            if (!loginSetsAnything) {
                return setAtLogin.getOrDefault(name, "DEFAULT");
            }
            String value = askIfSupported("SELECT CONCAT(@@session." + name + ") LIMIT 1");
            return value == null ? null : setting(name, value);
        }
        if (!loginSetsAnything || "1".equals(dialect.query("SELECT CONCAT(" + name + " IS NULL) LIMIT 1"))) {
            return nothing(name);
        }
        // A copy on the server keeps the value's type and collation.
        String copy = "@millpond_" + name.substring(1);
        dialect.execute("SET " + copy + " = " + name);
        return copy;
    }

    /** A plain NULL would leave the variable its type, and on MySQL any NULL leaves it its character set. */
    private static String nothing(String variable) {
        return "_binary '', " + variable + " = CAST(NULL AS BINARY)";
    }

    @Override
    public void empty(Collection<String> variables) throws SQLException {
        var set = new StringJoiner(", ", "SET ", "");
        variables.forEach(name -> set.add(name + " = " + nothing(name)));
        dialect.execute(set.toString());
    }

    /** The id in the reply to the statement's last execution, or null if the driver shows none. */
    abstract @Nullable Long idInReply(Statement statement) throws SQLException;

    /** MySQL gives roles as it takes them, and MariaDB gives a bare name. */
    private String roleSql(String current) {
        return mariaDb && !current.equals("NONE") ? quoted(current) : current;
    }

    /** Keeps the server's prepared statements, which a reset drops. */
    @Override
    public void undo(Set<String> variables) throws SQLException {
        var set = new StringJoiner(", ", "SET ", "").setEmptyValue("");
        for (String name : variables) {
            if (name.equals("role")) {
                dialect.execute("SET ROLE " + atLogin.get(name));
            } else {
                set.add((name.startsWith("@") ? "" : "SESSION ") + name + " = " + atLogin.get(name));
            }
        }
        if (set.length() > 0) {
            dialect.execute(set.toString());
        }
    }

    @Override
    public void reset(Prepared prepared, @Nullable String initSql, boolean onlySets) throws SQLException {
        drawnIds.wasReset();
        atLogin.values().removeIf(value -> atLogin.size() >= MOST_NAMES / 2 || value.startsWith("@"));
        try {
            sendReset(restore, !proxied);
        } catch (ChangedException changed) {
            if (role != null) {
                dialect.execute("SET ROLE " + roleSql(role));
            }
            if (!database.isEmpty()) {
                use(database);
            }
            dialect.execute(restore);
        }
        if (initSql != null) {
            dialect.execute(initSql);
        }
    }

    /** The server was reset, and then refused the statement because the role or the database has changed. */
    static final class ChangedException extends SQLException {
        private static final long serialVersionUID = 1;
        private static final int WRONG_VALUE_FOR_VARIABLE = 1231;

        static SQLException ifSo(SQLException failure) {
            return failure.getErrorCode() == WRONG_VALUE_FOR_VARIABLE ? new ChangedException() : failure;
        }
    }

    @Override
    public DrawnIds drawnIds() {
        return drawnIds;
    }

    @Override
    public boolean holdsLock(String takenBy) throws SQLException {
        return LOCK_STATEMENT.matcher(takenBy).lookingAt()
                || "1".equals(askIfSupported("SELECT CONCAT(RELEASE_ALL_LOCKS() > 0) LIMIT 1"));
    }

    private @Nullable String askIfSupported(String sql) throws SQLException {
        try {
            return dialect.query(sql);
        } catch (SQLException e) {
            if (dialect.isFatal(e)) {
                throw e;
            }
            return null;
        }
    }

    void use(String name) throws SQLException {
        dialect.execute("USE " + quoted(name));
    }

    final String loginDatabase() {
        return database;
    }

    private Map<String, String> show(String what) throws SQLException {
        // Sorted, so that a collation is restored after its character set.
        var values = new TreeMap<String, String>();
        try (Statement statement = dialect.ownStatement();
                ResultSet rows = statement.executeQuery("SHOW " + what)) {
            while (rows.next()) {
                String value = rows.getString(2);
                values.put(rows.getString(1), value == null ? "" : value);
            }
        }
        return values;
    }

    private static String setting(String name, String value) {
        if (value.isEmpty() && name.equals("character_set_results")) {
            return "NULL";
        }
        return value.matches("-?\\d+(\\.\\d+)?") ? value : "_utf8mb4 " + literal(value);
    }

    private static String quoted(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    /** Hexadecimal, which means the same in every SQL mode. */
    private static String literal(String text) {
        return "X'" + HexFormat.of().formatHex(text.getBytes(StandardCharsets.UTF_8)) + "'";
    }
}
