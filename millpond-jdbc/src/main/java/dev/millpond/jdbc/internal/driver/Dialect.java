package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.io.IOException;
import java.net.Socket;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One physical connection's database and driver. This class is the behaviour for an unknown driver, which assumes the
 * least; each known one overrides what it can do better.
 */
public class Dialect {
    /** Stands for PostgreSQL's default search path, which only {@code setSchema(null)} asks for. No name has a zero byte. */
    public static final String DEFAULT_SCHEMA = "\0default";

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

    public final Connection raw;
    private final Syntax syntax;
    private Cleaner cleaner = new Cleaner();
    private Server server = Server.UNKNOWN;
    private @Nullable Pipeline pipeline;
    private long quickestQuery = Long.MAX_VALUE;
    /** The driver's own connection, if it lies inside a wrapper. */
    private @Nullable Object wrapped;

    private Class<?> wrappedType = Object.class;
    private volatile boolean outdated;

    Dialect(Connection raw, Syntax syntax) {
        this.raw = raw;
        this.syntax = syntax;
    }

    final void findServer() throws SQLException {
        server = askAboutServer();
    }

    /** Notes how the session stands. Called once, after the pool's settings and before the init SQL. */
    final void survey() throws SQLException {
        cleaner = newCleaner();
        // A driver that lacks these fails now, and not under a borrower.
        cleaner.forgetChangeReport();
        transaction();
        isMidCall();
    }

    Server askAboutServer() throws SQLException {
        return Server.UNKNOWN;
    }

    Cleaner newCleaner() throws SQLException {
        return cleaner;
    }

    public final Server server() {
        return server;
    }

    public final Cleaner cleaner() {
        return cleaner;
    }

    /** Null if this connection can only run reads the plain way. */
    public final @Nullable Pipeline pipeline() throws SQLException {
        pipeline = isOutdated() ? null : pipeline != null ? pipeline : newPipeline();
        return pipeline;
    }

    @Nullable
    Pipeline newPipeline() throws SQLException {
        return null;
    }

    /** The nanoseconds of the quickest of the pool's own queries, which is about a round trip. */
    public final long quickestQuery() {
        return quickestQuery;
    }

    public Replication replication() throws SQLException {
        return new Replication();
    }

    // Wrappers.

    @SuppressWarnings("ReferenceEquality")
    final <T> T unwrapDriver(Class<T> type) throws SQLException {
        T driver = type.isInstance(raw) ? type.cast(raw) : raw.unwrap(type);
        wrapped = driver == raw ? null : driver;
        wrappedType = type;
        return driver;
    }

    public final boolean isWrapped() {
        return wrapped != null;
    }

    /**
     * Whether a wrapper has ever put another connection in the driver's place, as one does to fail over or to reach a
     * replica. What this object knows is then about the wrong connection.
     */
    @SuppressWarnings("ReferenceEquality")
    public final boolean isOutdated() {
        if (wrapped != null && !outdated) {
            try {
                outdated = raw.unwrap(wrappedType) != wrapped;
            } catch (SQLException | RuntimeException e) {
                outdated = true;
            }
        }
        return outdated;
    }

    /** The URL of a database that may live in memory, and otherwise empty. */
    public String embeddedUrl() throws SQLException {
        return "";
    }

    public final Syntax syntax() {
        return syntax;
    }

    /** Reads what the server's triggers, views and routines do, where the pool knows how. */
    public @Nullable CatalogReader catalog() {
        return null;
    }

    // State.

    /** Whether auto-commit, read-only and isolation may wait for the next statement, and stay between borrowers. */
    public boolean defersState() {
        return false;
    }

    /** Whether SQL has turned auto-commit off, which not every driver notices. */
    public boolean lacksAutoCommit() throws SQLException {
        return !raw.getAutoCommit();
    }

    /** A call that tells the driver what the server already has. */
    public interface Correction {
        void run() throws SQLException;
    }

    /** Asks which of JDBC's other settings SQL has changed behind the driver's back. */
    public List<Correction> corrections() throws SQLException {
        return List.of();
    }

    /** Whether, under SERIALIZABLE, even a getter or a ping can take the transaction's snapshot. */
    public boolean anyCallTakesSnapshot() {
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

    /** How far a statement is tied to a catalog by the server's having prepared it. */
    public enum Preparation {
        /** It never will be. */
        NONE,
        /** It will be, to the catalog that it is next run or described in. */
        PENDING,
        DONE
    }

    /** Unless {@code forBatches}, a preparation does not count that only batches and descriptions use. */
    public Preparation preparationOf(Statement statement, boolean forBatches) throws SQLException {
        return Preparation.NONE;
    }

    /** Has the server prepare a pending statement now. Returns false if its text can only be sent as text. */
    public boolean prepare(PreparedStatement statement) throws SQLException {
        return false;
    }

    /** The methods of a statement that drop its preparation. */
    public Set<String> callsThatUnprepare() {
        return Set.of();
    }

    /** Whether a prepared statement may run in the schema that was current when it was made. */
    public boolean statementsKeepSchema() {
        return syntax == Syntax.H2 || syntax == Syntax.UNKNOWN;
    }

    public @Nullable String saveSchema() throws SQLException {
        return raw.getSchema();
    }

    public void restoreSchema(String saved) throws SQLException {
        raw.setSchema(saved);
    }

    /** The schema that {@code setSchema(null)} has just left. Some drivers ignore that call. */
    public @Nullable String schemaAfterNull() throws SQLException {
        return raw.getSchema();
    }

    /** Whether {@code isReadOnly()} answers with what was set. */
    public boolean keepsReadOnly() {
        return true;
    }

    public final Transaction transaction() {
        if (wrapped == null) {
            return driversTransaction();
        }
        // A wrapper may keep its own record of a transaction, and has to be told of its end.
        Transaction known = isOutdated() ? Transaction.UNKNOWN : driversTransaction();
        return known == Transaction.NONE ? Transaction.PROBABLY_NONE : known;
    }

    Transaction driversTransaction() {
        return Transaction.UNKNOWN;
    }

    /** Under auto-commit, whether {@link #transaction} says none only because the driver has dropped what it knew. */
    public boolean mayHaveForgottenReply() {
        return false;
    }

    /** Brings {@link #transaction} up to date with a query that uses no table. Results that stream are read first. */
    public final Transaction askTransaction() throws SQLException {
        query("SELECT 1");
        return transaction();
    }

    /**
     * Sends the commit of a transaction that has only read, and does not wait for the reply. Returns false, with
     * nothing sent, unless the server has kept that transaction read-only.
     */
    public boolean commitUnawaited() throws SQLException {
        return false;
    }

    /** Whether DDL or a procedure can commit the caller's transaction. */
    public final boolean commitsImplicitly() {
        return syntax != Syntax.POSTGRESQL && syntax != Syntax.SQLITE;
    }

    public boolean isReplyOwed() {
        return false;
    }

    /** Reads what has arrived of that reply. Returns false if the connection is no longer to be trusted. */
    public boolean collectReply() {
        return true;
    }

    /** Rolls back what a holder has left, with auto-commit off. */
    public void rollback() throws SQLException {
        raw.rollback();
    }

    /** Rolls back a transaction that SQL began under auto-commit, where drivers refuse {@code rollback()}. */
    public void rollbackSql() throws SQLException {
        execute("ROLLBACK");
    }

    /** False if the server's last reply counted no warnings, so that asking for them would waste a round trip. */
    public boolean mayHaveWarnings() {
        return true;
    }

    /** Has the driver forget its warnings, without a round trip. */
    public void clearWarnings() throws SQLException {
        raw.clearWarnings();
    }

    /** Empties the list that {@code SHOW WARNINGS} gives. Opens no transaction. */
    public void clearServersWarnings() throws SQLException {}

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

    /** The same rows, giving LOBs that {@link #adoptLob} knows. */
    public ResultSet forLobs(ResultSet rows) throws SQLException {
        return rows;
    }

    /** Another connection's LOB, of the kind {@link Lobs#IN_TRANSACTION}, as this connection would have given it. */
    public <T> T adoptLob(T lob) throws SQLException {
        throw new SQLException("This LOB's transaction is closed. Read it from its row again.", "55000");
    }

    /**
     * A description of a result that asks the server, if it has to, only through {@code lender}.
     *
     * @param held whether this connection is the caller's to use now
     */
    public ResultSetMetaData confine(ResultSetMetaData columns, boolean held, Lender lender) throws SQLException {
        return columns;
    }

    /** Whether a description of a statement's columns or parameters outlives that statement. */
    public boolean detachesMetaData() {
        return false;
    }

    /** Whether {@code prepareStatement} may give an object that has been used before, with what it held then. */
    public boolean cachesStatements() {
        return false;
    }

    /** Closes a caller's statement, so that a driver's cache passes no batch, result or option of it to the next. */
    public void close(Statement statement) throws SQLException {
        statement.close();
    }

    /** Whether a streamed statement may have further results on the wire. Closing it reads only the present one. */
    public boolean hasUnreadResults() {
        return false;
    }

    /** Undoes what the holder's statements have set for the whole connection. */
    public void forgetStatementOptions() throws SQLException {}

    /** Has a value look up now what it would otherwise ask its connection for later. */
    public void complete(Object value) throws SQLException {}

    /** Whether a statement has keys to give though nobody asked for them. */
    public boolean keepsKeys(boolean plainBatch) {
        return true;
    }

    // Failures.

    /** Whether the driver can fall a reply behind, for good, when one statement gives several updatable results. */
    public boolean losesTrackOfUpdatableResults() {
        return false;
    }

    /** Whether the driver is in the middle of an exchange that only the holder could have finished. */
    public boolean isMidCall() {
        return false;
    }

    /** Whether the server has spoken unasked, as far as that shows on a socket that is not the pool's own. */
    public boolean hasUnaskedBytes() {
        return false;
    }

    static boolean hasBytes(Socket socket) {
        try {
            return socket.getInputStream().available() > 0;
        } catch (IOException e) {
            return true;
        }
    }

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

    /** Whether an error has aborted the transaction, which then takes no query and can only roll back. */
    public boolean isAborted() {
        return false;
    }

    /** Whether the server refuses writes, whatever this session has set for itself. Opens no transaction. */
    public boolean isServerReadOnly() throws SQLException {
        return false;
    }

    /** Whether cancels or change reports look at the running statement. A deadline has it kept in any case. */
    public final boolean needsRunningStatement() {
        return wrapped != null || (syntax != Syntax.POSTGRESQL && syntax != Syntax.UNKNOWN);
    }

    /** Stops the running query on the server. Called from another thread. */
    public final void cancel(@Nullable Statement running) throws SQLException {
        if (!outdated) {
            cancelOnServer(running);
        } else if (running != null) {
            running.cancel();
        }
    }

    void cancelOnServer(@Nullable Statement running) throws SQLException {
        if (running != null) {
            running.cancel();
        }
    }

    /** Whether the error is the server's answer to a cancel. */
    public boolean isCancellation(SQLException failure) {
        return "57014".equals(failure.getSQLState());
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
        long started = System.nanoTime();
        try (Statement statement = ownStatement();
                ResultSet row = statement.executeQuery(sql)) {
            quickestQuery = Math.min(quickestQuery, System.nanoTime() - started);
            return row.next() ? row.getString(1) : null;
        }
    }

    /** The columns of the first row, with null as empty. */
    final List<String> row(String sql) throws SQLException {
        long started = System.nanoTime();
        try (Statement statement = ownStatement();
                ResultSet row = statement.executeQuery(sql)) {
            quickestQuery = Math.min(quickestQuery, System.nanoTime() - started);
            if (!row.next()) {
                throw new SQLException("The server gave no row for: " + sql);
            }
            var values = new ArrayList<String>();
            for (int i = 1; i <= row.getMetaData().getColumnCount(); i++) {
                values.add(Objects.requireNonNullElse(row.getString(i), ""));
            }
            return values;
        }
    }

    /** A statement for the pool's own queries, without the row limit or the streaming that a URL can ask for. */
    final Statement ownStatement() throws SQLException {
        Statement statement = raw.createStatement();
        statement.setMaxRows(0);
        statement.setFetchSize(0);
        return statement;
    }
}
