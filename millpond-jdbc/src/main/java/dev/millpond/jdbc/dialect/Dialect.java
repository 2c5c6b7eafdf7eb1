package dev.millpond.jdbc.dialect;

import dev.millpond.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One physical connection's database and driver. This class is the behaviour for an unknown driver, which assumes the
 * least; each known one overrides what it can do better.
 */
public class Dialect {
    private static final Set<String> FATAL_STATES = Set.of("57P01", "57P02", "57P03", "01002", "JZ0C0", "JZ0C1");
    /** Oracle's connect time limit, and Redshift's lost connection. */
    private static final Set<Integer> FATAL_CODES = Set.of(2399, 500150);

    /** What the driver knows, without a round trip, about an open transaction. */
    public enum Transaction {
        OPEN,
        NONE,
        /** By the last reply, which is not to be trusted after an error or while results stream. */
        PROBABLY_OPEN,
        PROBABLY_NONE,
        UNKNOWN
    }

    final Connection raw;

    Dialect(Connection raw) {
        this.raw = raw;
    }

    public static Dialect of(Connection raw) throws SQLException {
        if (wraps(raw, "org.postgresql.core.BaseConnection", true)) {
            return new PostgresDialect(raw);
        }
        if (wraps(raw, "org.mariadb.jdbc.Connection", true)) {
            return new MariaDbDriverDialect(raw);
        }
        if (wraps(raw, "com.mysql.cj.jdbc.JdbcConnection", true)) {
            return new MySqlDriverDialect(raw);
        }
        if (wraps(raw, "org.h2.jdbc.JdbcConnection", false)) {
            return new H2Dialect(raw);
        }
        return wraps(raw, "org.sqlite.SQLiteConnection", false) ? new SqliteDialect(raw) : new Dialect(raw);
    }

    /** The URL of a database that may live in memory, and otherwise empty. */
    public String embeddedUrl() throws SQLException {
        return "";
    }

    public Syntax syntax() {
        return Syntax.UNKNOWN;
    }

    /** The names of functions that the server promises have no effects. */
    public Set<String> harmlessFunctions() throws SQLException {
        return Set.of();
    }

    /** The server's limit on connections. */
    public int connectionLimit() throws SQLException {
        return Integer.MAX_VALUE;
    }

    // State.

    /** Whether auto-commit, read-only and isolation may wait for the next statement, and stay between borrowers. */
    public boolean defersState() {
        return false;
    }

    /** Whether reading or changing a setting can open a transaction when auto-commit is off. */
    public boolean settingsJoinTransaction() {
        return true;
    }

    /** Whether a statement runs in the catalog that was current when it was made. */
    public boolean statementsKeepCatalog() {
        return false;
    }

    /** Whether a prepared statement runs in the schema that was current when it was made. */
    public boolean statementsKeepSchema() {
        return false;
    }

    public @Nullable String saveSchema() throws SQLException {
        return raw.getSchema();
    }

    public void restoreSchema(String saved) throws SQLException {
        raw.setSchema(saved);
    }

    public Transaction transaction() {
        return Transaction.UNKNOWN;
    }

    /** Rolls back a transaction that SQL began under auto-commit, where drivers refuse {@code rollback()}. */
    public void rollbackSql() throws SQLException {
        execute("ROLLBACK");
    }

    // Clean sessions.

    /** Notes what {@link #reset} must restore. Called once, before the init SQL. */
    public void noteLoginState() throws SQLException {}

    /** Whether {@link #reset} provably gives a session as good as a new one. */
    public boolean canReset() {
        return false;
    }

    /** Called outside a transaction, with auto-commit on. */
    public void reset(boolean dropPrepared) throws SQLException {
        throw new SQLException("This database has no way to reset a session.");
    }

    /**
     * A cheaper {@link #reset} for a session in which only settings changed. Returns false if there is none.
     *
     * @param variables the settings that changed, where the classifier names them
     */
    public boolean resetSettings(Set<String> variables) throws SQLException {
        return false;
    }

    /** Whether the server has reported a change to the session, since the last call of this method. */
    public boolean takeChangeReport() {
        return false;
    }

    /** Whether the driver runs this statement in a way that the server reports as a change, though none lasts. */
    public boolean causesChangeReport(@Nullable Statement statement) {
        return false;
    }

    /** Whether the server's report on this statement may come late, or be mistaken for the driver's doing. */
    public final boolean mayHideChangeReport(@Nullable Statement statement) {
        try {
            return statement == null || statement.getFetchSize() != 0 || causesChangeReport(statement);
        } catch (SQLException e) {
            return true;
        }
    }

    /** Makes {@code LAST_INSERT_ID()} and its kin answer as in a new session, if that can be done. */
    public boolean clearInsertIds() throws SQLException {
        return false;
    }

    /** False if asking for the last id would quietly give the answer of a session that has made none. */
    public boolean hasInsertId() throws SQLException {
        return true;
    }

    /** False if asking a statement for its warnings would cost a round trip and find none. */
    public boolean mayHaveWarnings() {
        return true;
    }

    /** How a {@code Blob} or {@code Clob} depends on its connection. */
    public enum Lobs {
        /** It is a copy in memory. */
        DETACHED,
        /** It reads through whatever transaction the connection has open, whoever's that is. */
        IN_TRANSACTION,
        /** It may need the connection for as long as it is used. */
        ATTACHED
    }

    public Lobs lobs() {
        return Lobs.ATTACHED;
    }

    // Failures.

    /** Whether the connection crosses a network and has a cheap ping. */
    public boolean isRemote() {
        return false;
    }

    /** Whether an open result may still be arriving, so that a ping would disturb it. */
    public boolean streamsResults() {
        return false;
    }

    /** Whether the error means that the session is gone, even if the driver still calls the connection open. */
    public boolean isFatal(SQLException failure) {
        String state = String.valueOf(failure.getSQLState());
        return state.startsWith("08") || FATAL_STATES.contains(state) || FATAL_CODES.contains(failure.getErrorCode());
    }

    /** Whether the error is the kind that a read-only server gives a write. */
    public boolean isRefusedWrite(SQLException failure) {
        return false;
    }

    /** False while a failed transaction keeps {@link #isServerReadOnly} from answering. */
    public boolean canAskIfReadOnly() {
        return true;
    }

    /** Whether the server refuses writes, whatever this session has set for itself. Opens no transaction. */
    public boolean isServerReadOnly() throws SQLException {
        return false;
    }

    /** Whether {@link #cancel} or {@link #causesChangeReport} looks at the statement. */
    public boolean needsRunningStatement() {
        return cancelsByStatement();
    }

    /** Whether {@link #cancel} needs to be told the running statement. */
    public boolean cancelsByStatement() {
        return false;
    }

    /** Stops the running query on the server. Called from another thread. */
    public void cancel(@Nullable Statement running) throws SQLException {
        if (running != null) {
            running.cancel();
        }
    }

    /** Whether {@link #cancel} logs in, and so takes one of the server's connections. */
    public boolean cancelLogsIn() {
        return false;
    }

    public final void execute(String sql) throws SQLException {
        try (Statement statement = raw.createStatement()) {
            statement.execute(sql);
        }
    }

    /** The first column of the first row. */
    final @Nullable String query(String sql) throws SQLException {
        try (Statement statement = raw.createStatement();
                ResultSet row = statement.executeQuery(sql)) {
            return row.next() ? row.getString(1) : null;
        }
    }

    /** Drivers are optional. One that is {@code linked} against must be the copy that this class can see. */
    private static boolean wraps(Connection raw, String className, boolean linked) {
        try {
            Class<?> type = Class.forName(className, false, (linked ? Dialect.class : raw.getClass()).getClassLoader());
            Dialect.class.getModule().addReads(type.getModule());
            return type.isInstance(raw) || (raw.isWrapperFor(type) && type.isInstance(raw.unwrap(type)));
        } catch (ClassNotFoundException | SQLException | RuntimeException | LinkageError e) {
            return false;
        }
    }
}
