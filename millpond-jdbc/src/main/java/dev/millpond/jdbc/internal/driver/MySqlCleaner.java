package dev.millpond.jdbc.internal.driver;

import java.nio.charset.StandardCharsets;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Clean sessions on MySQL and MariaDB servers. A subclass for each driver adds what JDBC has no call for. */
abstract class MySqlCleaner extends Cleaner {
    private static final int SESSION_CHANGED = 1 << 14;
    /** These follow the database, or are set by other means, or cannot be set. */
    private static final Set<String> NOT_RESTORED = Set.of(
            "autocommit",
            "character_set_database",
            "collation_database",
            "max_allowed_packet",
            "max_user_connections",
            "net_buffer_length");

    private static final Set<String> ALWAYS_RESTORED =
            Set.of("character_set_client", "character_set_connection", "character_set_results", "collation_connection");

    /** The server keeps an emptied user variable until a reset, so only so many are left to it. */
    private static final int MOST_EMPTIED = 64;

    /** The values, as SQL, of the variables that the login left different from the server's defaults. */
    private final Map<String, String> setAtLogin = new HashMap<>();

    private final Set<String> emptied = new HashSet<>();
    private boolean reportsChanges;
    private @Nullable String restore;
    private @Nullable String database;

    private final MySqlDialect dialect;

    MySqlCleaner(MySqlDialect dialect) {
        this.dialect = dialect;
    }

    /** Whether the driver can send COM_RESET_CONNECTION, and did nothing at login but set system variables. */
    abstract boolean driverCanReset();

    abstract void sendReset() throws SQLException;

    abstract void setStatus(int status);

    /** Whether the driver copes with a reply that reports a change to the session as a whole. */
    boolean driverReadsChangeReports() throws SQLException {
        return true;
    }

    @Override
    public boolean takeChangeReport() {
        int status = dialect.status();
        if ((status & SESSION_CHANGED) == 0) {
            return false;
        }
        setStatus(status & ~SESSION_CHANGED);
        return true;
    }

    /**
     * The server's reset puts variables back to their global values, not to what the driver set at login. It leaves the
     * role and the database alone, so the statement that restores the variables fails if either has changed.
     */
    @Override
    public void noteLoginState() throws SQLException {
        // Reveals what triggers and views do, at no cost to later statements.
        reportsChanges =
                driverReadsChangeReports() && executeIfSupported("SET SESSION session_track_state_change = ON");
        if (!driverCanReset()) {
            return;
        }
        Map<String, String> global = variables("GLOBAL");
        if (setsUserVariables(global.get("init_connect"))) {
            return;
        }
        var set = new StringJoiner(", ", "SET SESSION ", "");
        variables("SESSION").forEach((name, value) -> {
            boolean differs = !value.equals(global.getOrDefault(name, value)) && !NOT_RESTORED.contains(name);
            if (differs || ALWAYS_RESTORED.contains(name)) {
                setAtLogin.put(name, setting(name, value));
                set.add(name + " = " + setAtLogin.get(name));
            }
        });
        database = dialect.query("SELECT DATABASE()");
        String unchanged = "BINARY DATABASE() <=> " + literal(database);
        try {
            unchanged += " AND BINARY CURRENT_ROLE() <=> " + literal(dialect.query("SELECT CURRENT_ROLE()"));
        } catch (SQLException e) {
            if (dialect.isFatal(e)) {
                throw e;
            }
            // This server has no roles.
        }
        restore = set.add("autocommit = IF(" + unchanged + ", 1, 2)").toString();
    }

    @Override
    public boolean canReset() {
        return restore != null;
    }

    @Override
    public void reset(boolean dropPrepared) throws SQLException {
        String sql = String.valueOf(restore);
        sendReset();
        emptied.clear();
        try {
            dialect.execute(sql);
        } catch (SQLException changed) {
            if (database == null || dialect.isFatal(changed)) {
                throw changed;
            }
            use(database);
            dialect.execute(sql);
        }
    }

    /** One round trip where a reset takes two, and it keeps the server's prepared statements. */
    @Override
    public boolean resetSettings(Set<String> variables) throws SQLException {
        emptied.addAll(variables);
        if (!reportsChanges || variables.isEmpty() || emptied.size() > MOST_EMPTIED) {
            return false;
        }
        var set = new StringJoiner(", ", "SET ", "");
        for (String name : variables) {
            // A plain NULL would leave the variable its type.
            set.add(
                    name.startsWith("@")
                            ? name + " = CAST(NULL AS BINARY)"
                            : "SESSION " + name + " = " + setAtLogin.getOrDefault(name, "DEFAULT"));
        }
        return executeIfSupported(set.toString());
    }

    private boolean executeIfSupported(String sql) throws SQLException {
        try {
            dialect.execute(sql);
            return true;
        } catch (SQLException e) {
            if (dialect.isFatal(e)) {
                throw e;
            }
            return false;
        }
    }

    @Override
    public boolean clearInsertIds() throws SQLException {
        dialect.execute("DO LAST_INSERT_ID(0)");
        return true;
    }

    @Override
    public boolean hasInsertId() throws SQLException {
        return !"0".equals(dialect.query("SELECT LAST_INSERT_ID()"));
    }

    void use(String name) throws SQLException {
        dialect.execute("USE `" + name.replace("`", "``") + "`");
    }

    /** User variables cannot be listed on every server, so those set at login cannot be restored. */
    static boolean setsUserVariables(@Nullable String sql) {
        return sql != null && sql.replace("@@", "").contains("@");
    }

    private Map<String, String> variables(String scope) throws SQLException {
        // Sorted, so that a collation is restored after its character set.
        var values = new TreeMap<String, String>();
        try (Statement statement = dialect.ownStatement();
                ResultSet rows = statement.executeQuery("SHOW " + scope + " VARIABLES")) {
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

    /** Hexadecimal, which means the same in every SQL mode. */
    private static String literal(@Nullable String text) {
        return text == null ? "NULL" : "X'" + HexFormat.of().formatHex(text.getBytes(StandardCharsets.UTF_8)) + "'";
    }
}
