package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.io.IOException;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Connection;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.postgresql.jdbc.AbstractBlobClob;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgBlob;
import org.postgresql.jdbc.PgClob;
import org.postgresql.jdbc.PgResultSet;
import org.postgresql.jdbc.PgResultSetMetaData;
import org.postgresql.util.PSQLException;

/** PostgreSQL through pgjdbc. */
final class PostgresDialect extends Dialect {
    private static final Set<String> FATAL = Set.of("57P01", "57P02", "57P03", "57P04", "57P05", "25P03", "25P04");

    private final BaseConnection driver;
    private @Nullable PostgresUnawaitedCommit commit;

    PostgresDialect(Connection raw) throws SQLException {
        super(raw, Syntax.POSTGRESQL);
        driver = unwrapDriver(BaseConnection.class);
    }

    @Override
    Cleaner newCleaner() throws SQLException {
        return new PostgresCleaner(this, driver);
    }

    @Override
    public CatalogReader catalog() {
        return new PostgresCatalog(this);
    }

    @Override
    Server askAboutServer() throws SQLException {
        List<String> facts = row("SELECT pg_catalog.concat_ws(' ', pg_catalog.current_setting('port'),"
                + " pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time())),"
                + " pg_catalog.current_setting('max_connections'), (pg_catalog.pg_is_in_recovery()"
                + " OR pg_catalog.current_setting('default_transaction_read_only')::bool)::text,"
                + " pg_catalog.pg_backend_pid()");
        // A proxy makes up the process id that it tells the driver.
        boolean proxied = Integer.parseInt(facts.get(3)) != driver.getBackendPID();
        return new Server(facts.get(0), Integer.parseInt(facts.get(1)), Boolean.parseBoolean(facts.get(2)), proxied);
    }

    @Override
    public Replication replication() {
        return new PostgresReplication(this);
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
    public String schemaAfterNull() {
        return DEFAULT_SCHEMA;
    }

    @Override
    Transaction driversTransaction() {
        return driver.getTransactionState() == TransactionState.IDLE ? Transaction.NONE : Transaction.OPEN;
    }

    @Override
    public Lobs lobs() {
        return Lobs.IN_TRANSACTION;
    }

    /** A wrapper's LOB would hide the driver's. */
    @Override
    public ResultSet forLobs(ResultSet rows) throws SQLException {
        return rows.unwrap(PgResultSet.class);
    }

    @Override
    @SuppressWarnings("unchecked") // A Blob for a Blob, and a Clob for a Clob.
    public <T> T adoptLob(T lob) throws SQLException {
        long oid = PostgresInternals.oidOf((AbstractBlobClob) lob);
        // A wrapper may have put another connection in the driver's place.
        BaseConnection present = raw.unwrap(BaseConnection.class);
        return (T) (lob instanceof Blob ? new PgBlob(present, oid) : new PgClob(present, oid));
    }

    @Override
    public ResultSetMetaData confine(ResultSetMetaData columns, boolean held, Lender lender) throws SQLException {
        var fields = PostgresInternals.columns(columns.unwrap(PgResultSetMetaData.class));
        if (held && !isAborted()) {
            PostgresColumns.learnTypes(fields, driver);
        }
        return new PostgresColumns(driver, fields, lender);
    }

    /** The driver keeps the types that it has looked up, so each costs a connection one query. */
    @Override
    public void complete(Object value) throws SQLException {
        if (isAborted()) {
            return;
        }
        if (value instanceof Array array) {
            array.getBaseType();
            if (array instanceof PgArray own) {
                driver.getTypeInfo().getArrayDelimiter(PostgresInternals.typeOf(own));
            }
        } else if (value instanceof ParameterMetaData parameters) {
            for (int i = 1; i <= parameters.getParameterCount(); i++) {
                parameters.getParameterTypeName(i);
                parameters.getParameterType(i);
            }
        }
    }

    @Override
    public boolean detachesMetaData() {
        return true;
    }

    @Override
    public boolean keepsKeys(boolean plainBatch) {
        return false;
    }

    @Override
    Pipeline newPipeline() throws SQLException {
        return new PostgresPipeline(this, driver);
    }

    /** A wrapper has to see the commit, and a proxy may not take a statement before it has passed the reply on. */
    @Override
    public boolean commitUnawaited() throws SQLException {
        if (isWrapped()
                || server().proxied()
                || !driver.hintReadOnly()
                || driver.getTransactionState() != TransactionState.OPEN) {
            return false;
        }
        try {
            commit = commit != null ? commit : PostgresUnawaitedCommit.install(driver);
            if (commit != null) {
                commit.send();
            }
            return commit != null;
        } catch (IOException e) {
            driver.getQueryExecutor().abort();
            throw new SQLException("An I/O error occurred while sending the commit.", "08006", e);
        }
    }

    @Override
    public boolean isReplyOwed() {
        return commit != null && commit.isOwed();
    }

    @Override
    public boolean collectReply() {
        try {
            return commit != null && commit.collect();
        } catch (IOException e) {
            return false;
        }
    }

    @Override
    public boolean isMidCall() {
        return PostgresInternals.isCopying(driver.getQueryExecutor());
    }

    @Override
    public boolean hasUnaskedBytes() {
        return !isOutdated()
                && !isReplyOwed()
                && hasBytes(PostgresInternals.stream(driver.getQueryExecutor()).getSocket());
    }

    @Override
    public boolean isRemote() {
        return true;
    }

    /**
     * Not class 08 as such: foreign tables raise it too, and the driver closes itself when its own socket fails. An
     * error of that class that is not the server's comes from the driver, or from a wrapper that has failed over.
     */
    @Override
    public boolean isFatal(SQLException failure) {
        String state = String.valueOf(failure.getSQLState());
        return FATAL.contains(state) || (state.startsWith("08") && !(failure instanceof PSQLException));
    }

    @Override
    public boolean isRefusedWrite(SQLException failure) {
        return "25006".equals(failure.getSQLState());
    }

    @Override
    public boolean isAborted() {
        return driver.getTransactionState() == TransactionState.FAILED;
    }

    @Override
    public boolean isServerReadOnly() throws SQLException {
        try (ResultSet row = driver.execSQLQuery("SELECT pg_catalog.pg_is_in_recovery() OR reset_val = 'on'"
                + " FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only'")) {
            return row.next() && row.getBoolean(1);
        }
    }

    @Override
    void cancelOnServer(@Nullable Statement running) throws SQLException {
        // Unlike cancelQuery(), this works after an interrupt has closed the socket.
        driver.getQueryExecutor().sendQueryCancel();
    }
}
