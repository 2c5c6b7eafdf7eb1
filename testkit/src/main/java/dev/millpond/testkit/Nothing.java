package dev.millpond.testkit;

import dev.millpond.testkit.NothingDriver.Scripted;
import java.lang.invoke.MethodHandle;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Wrapper;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The objects of {@link NothingDriver}. Only behaviour is written here; {@link Stubs} supplies the other methods. */
abstract class Nothing implements Wrapper {
    private static final MethodHandle CONNECTION = Stubs.complete(Session.class, "Connection");
    private static final MethodHandle STATEMENT = Stubs.complete(Query.class, "Statement");
    private static final MethodHandle ROWS = Stubs.complete(Rows.class, "ResultSet");
    private static final MethodHandle METADATA = Stubs.complete(Metadata.class, "DatabaseMetaData");

    @Nullable
    Scripted script;

    @Nullable
    Nothing parent;

    boolean closed;

    static Connection connection(@Nullable Scripted script) {
        return (Session) create(CONNECTION, script, null);
    }

    private static Nothing create(MethodHandle constructor, @Nullable Scripted script, @Nullable Nothing parent) {
        Nothing created;
        try {
            created = (Nothing) constructor.invokeExact();
        } catch (Throwable e) {
            throw new LinkageError("A stub's constructor failed", e);
        }
        created.script = script;
        created.parent = parent;
        return created;
    }

    /** Every JDBC method starts with this. */
    final void before(String call) throws SQLException {
        if (script != null) {
            script.before(call);
        }
    }

    public void close() {
        closed = true;
    }

    public boolean isClosed() {
        return closed;
    }

    @Override
    public boolean isWrapperFor(Class<?> type) {
        return type.isInstance(this);
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        if (!type.isInstance(this)) {
            throw new SQLException("Not a wrapper for " + type.getName());
        }
        return type.cast(this);
    }

    abstract static class Session extends Nothing implements Connection {
        private boolean autoCommit = true;
        private boolean readOnly;
        private int transactionIsolation = TRANSACTION_READ_COMMITTED;
        private int holdability = ResultSet.HOLD_CURSORS_OVER_COMMIT;
        private int networkTimeout;
        private @Nullable String catalog;
        private @Nullable String schema;

        CallableStatement anyStatement() throws SQLException {
            if (closed) {
                throw new SQLException("The connection is closed", "08003");
            }
            return (Query) create(STATEMENT, script, this);
        }

        @Override
        public DatabaseMetaData getMetaData() {
            return (Metadata) create(METADATA, script, this);
        }

        @Override
        public boolean isValid(int seconds) {
            return !closed;
        }

        @Override
        public void close() {
            if (script != null && !closed) {
                script.closed.incrementAndGet();
            }
            closed = true;
        }

        @Override
        public void abort(Executor executor) {
            close();
        }

        @Override
        public int getNetworkTimeout() {
            return networkTimeout;
        }

        @Override
        public void setNetworkTimeout(Executor executor, int milliseconds) {
            networkTimeout = milliseconds;
        }

        @Override
        public boolean getAutoCommit() {
            return autoCommit;
        }

        @Override
        public void setAutoCommit(boolean autoCommit) {
            this.autoCommit = autoCommit;
        }

        @Override
        public boolean isReadOnly() {
            return readOnly;
        }

        @Override
        public void setReadOnly(boolean readOnly) {
            this.readOnly = readOnly;
        }

        @Override
        public int getTransactionIsolation() {
            return transactionIsolation;
        }

        @Override
        public void setTransactionIsolation(int transactionIsolation) {
            this.transactionIsolation = transactionIsolation;
        }

        @Override
        public int getHoldability() {
            return holdability;
        }

        @Override
        public void setHoldability(int holdability) {
            this.holdability = holdability;
        }

        @Override
        public @Nullable String getCatalog() {
            return catalog;
        }

        @Override
        public void setCatalog(@Nullable String catalog) {
            this.catalog = catalog;
        }

        @Override
        public @Nullable String getSchema() {
            return schema;
        }

        @Override
        public void setSchema(@Nullable String schema) {
            this.schema = schema;
        }
    }

    abstract static class Query extends Nothing implements CallableStatement {
        ResultSet anyRows() {
            return (Rows) create(ROWS, script, this);
        }

        int[] anyCounts() {
            return new int[0];
        }

        @Override
        public int getUpdateCount() {
            return -1;
        }

        @Override
        public long getLargeUpdateCount() {
            return -1;
        }

        @Override
        public @Nullable Connection getConnection() {
            return (Session) parent;
        }
    }

    abstract static class Rows extends Nothing implements ResultSet {
        private boolean started;

        @Override
        public boolean next() {
            boolean first = !started;
            started = true;
            return first;
        }

        @Override
        public @Nullable CallableStatement getStatement() {
            return parent instanceof Query query ? query : null;
        }
    }

    abstract static class Metadata extends Nothing implements DatabaseMetaData {
        String anyText() {
            return "Nothing";
        }

        ResultSet anyRows() {
            return (Rows) create(ROWS, script, this);
        }

        @Override
        public @Nullable Connection getConnection() {
            return (Session) parent;
        }
    }
}
