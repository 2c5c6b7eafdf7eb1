package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** MySQL and MariaDB servers. A subclass for each driver adds what JDBC has no call for. */
abstract class MySqlDialect extends Dialect {
    private static final int IN_TRANSACTION = 1;
    static final int QUERY_INTERRUPTED = 1317;

    /** Killed, shutting down, offline, or timed out while idle. */
    private static final Set<Integer> FATAL = Set.of(1053, 1927, 3032, 3169, 4031);

    /** Not 1792, which is the session's own read-only setting. */
    private static final Set<Integer> REFUSED_WRITE = Set.of(1290, 1836, 1874);

    /** Tells servers apart, and one run of a server from the next: UUID_SHORT holds its id and the time of its start. */
    private static final String IDENTITY = "CONCAT_WS(' ', @@hostname, @@port, @@datadir, UUID_SHORT() >> 24)";

    private static final String WRITABLE =
            "CONCAT(@@global.read_only) IN ('0', 'OFF') AND CONCAT(@@innodb_read_only) IN ('0', 'OFF')";

    private static final Map<String, Integer> LEVELS = Map.of(
            "READ-UNCOMMITTED", Connection.TRANSACTION_READ_UNCOMMITTED,
            "READ-COMMITTED", Connection.TRANSACTION_READ_COMMITTED,
            "REPEATABLE-READ", Connection.TRANSACTION_REPEATABLE_READ,
            "SERIALIZABLE", Connection.TRANSACTION_SERIALIZABLE);

    private String identity = "";

    MySqlDialect(Connection raw) {
        super(raw, Syntax.MYSQL);
    }

    /** The status bits of the server's last reply. */
    abstract int status();

    @Override
    Transaction driversTransaction() {
        return (status() & IN_TRANSACTION) != 0 ? Transaction.PROBABLY_OPEN : Transaction.PROBABLY_NONE;
    }

    @Override
    Server askAboutServer() throws SQLException {
        List<String> facts = row("SELECT " + IDENTITY + ", @@max_connections, " + WRITABLE);
        identity = facts.get(0);
        return new Server(
                identity, Integer.parseInt(facts.get(1)), !facts.get(2).equals("1"), false);
    }

    @Override
    public CatalogReader catalog() {
        return new MySqlCatalog(this);
    }

    @Override
    public Replication replication() throws SQLException {
        return isMariaDb() ? new MariaDbReplication(this) : new MySqlReplication(this);
    }

    final boolean isMariaDb() throws SQLException {
        return String.valueOf(query("SELECT VERSION()")).contains("MariaDB");
    }

    /** MariaDB keeps the list until a statement uses a table or has a warning of its own. */
    @Override
    public void clearServersWarnings() throws SQLException {
        execute("DO (SELECT 1 FROM (SELECT 1) AS t)");
    }

    @Override
    public boolean defersState() {
        return true;
    }

    @Override
    public boolean lacksAutoCommit() throws SQLException {
        return "0".equals(query("SELECT CONCAT(@@autocommit + 0) LIMIT 1"));
    }

    /** False if a setter can move the connection to another server. */
    abstract boolean hasOneServer();

    @Override
    public List<Correction> corrections() throws SQLException {
        var corrections = new ArrayList<Correction>();
        if (!hasOneServer() || isWrapped()) {
            return corrections;
        }
        // The variables' names differ between servers and versions.
        try (Statement statement = ownStatement();
                ResultSet rows = statement.executeQuery("SHOW SESSION VARIABLES WHERE Variable_name IN"
                        + " ('tx_read_only', 'transaction_read_only', 'tx_isolation', 'transaction_isolation')")) {
            var values = new HashSet<String>();
            while (rows.next()) {
                values.add(rows.getString(2));
            }
            if (values.contains("ON") && !raw.isReadOnly()) {
                corrections.add(() -> raw.setReadOnly(true));
            }
            for (String value : values) {
                if (LEVELS.get(value) instanceof Integer level && level != raw.getTransactionIsolation()) {
                    corrections.add(() -> raw.setTransactionIsolation(level));
                }
            }
        }
        return corrections;
    }

    @Override
    public boolean settingsJoinTransaction() {
        return false;
    }

    @Override
    public Lobs lobs() {
        return Lobs.DETACHED;
    }

    @Override
    public boolean detachesMetaData() {
        return true;
    }

    @Override
    public boolean keepsKeys(boolean plainBatch) {
        return plainBatch;
    }

    @Override
    public boolean isRemote() {
        return true;
    }

    @Override
    public boolean streamsResults() {
        return true;
    }

    /** 25S03 is MariaDB's driver saying that it has reconnected by itself. */
    @Override
    public boolean isFatal(SQLException failure) {
        String state = String.valueOf(failure.getSQLState());
        // MySQL's driver gives 08003 for a rollback under auto-commit too. A connection that is closed says so itself.
        return (state.startsWith("08") && !state.equals("08003"))
                || state.equals("25S03")
                || FATAL.contains(failure.getErrorCode());
    }

    @Override
    public boolean isRefusedWrite(SQLException failure) {
        return REFUSED_WRITE.contains(failure.getErrorCode());
    }

    @Override
    public boolean isServerReadOnly() throws SQLException {
        return !"1".equals(query("SELECT " + WRITABLE));
    }

    @Override
    public boolean isCancellation(SQLException failure) {
        return failure.getErrorCode() == QUERY_INTERRUPTED;
    }

    @Override
    public boolean cancelLogsIn() {
        return true;
    }

    /** Logs in at this connection's address, which may lead to another server. */
    abstract Connection connectBeside() throws SQLException;

    abstract long threadId();

    @Override
    void cancelOnServer(@Nullable Statement running) throws SQLException {
        try (Connection side = connectBeside();
                Statement kill = side.createStatement()) {
            // Any server has a thread of this id, and on another it is a stranger's.
            try (ResultSet found = kill.executeQuery("SELECT " + IDENTITY)) {
                if (!found.next() || !identity.equals(found.getString(1))) {
                    throw new SQLException("The address has led to another server, so nothing was cancelled.");
                }
            }
            kill.execute("KILL QUERY " + threadId());
        }
    }
}
