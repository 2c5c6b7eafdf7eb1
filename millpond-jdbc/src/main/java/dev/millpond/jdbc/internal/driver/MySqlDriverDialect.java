package dev.millpond.jdbc.internal.driver;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.HostInfo;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.protocol.a.NativeProtocol;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** MySQL Connector/J. */
final class MySqlDriverDialect extends MySqlDialect {
    private final JdbcConnection driver;
    // The driver forgets these when it closes.
    private final HostInfo host;
    private final long threadId;
    private final boolean cachesStatements;

    MySqlDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = unwrapDriver(JdbcConnection.class);
        host = session().getHostInfo();
        threadId = session().getThreadId();
        PropertySet settings = driver.getPropertySet();
        if (driver instanceof ConnectionImpl) {
            // With it, the driver skips the rollback after a first statement that failed, and its locks stay.
            settings.getBooleanProperty(PropertyKey.useLocalTransactionState).setValue(false);
        }
        cachesStatements = settings.getBooleanProperty(PropertyKey.useServerPrepStmts)
                        .getValue()
                && settings.getBooleanProperty(PropertyKey.cachePrepStmts).getValue();
    }

    @Override
    Transaction driversTransaction() {
        return isPlainAndOpen() ? super.driversTransaction() : Transaction.UNKNOWN;
    }

    /** It clears the status before each command. A ping, and preparing or closing a statement, do not set it again. */
    @Override
    public boolean mayHaveForgottenReply() {
        return status() == 0;
    }

    @Override
    Cleaner newCleaner() {
        return new MySqlDriverCleaner(this, driver);
    }

    @Override
    int status() {
        return isPlainAndOpen() ? session().getServerSession().getStatusFlags() : 0;
    }

    private boolean isPlainAndOpen() {
        return driver instanceof ConnectionImpl && session().getProtocol() != null;
    }

    @Override
    boolean hasOneServer() {
        return driver instanceof ConnectionImpl;
    }

    /** It does not see a {@code USE}. */
    @Override
    public List<Correction> corrections() throws SQLException {
        var corrections = new ArrayList<>(super.corrections());
        if (query("SELECT DATABASE() LIMIT 1") instanceof String database && !database.equals(driver.getDatabase())) {
            corrections.add(() -> driver.setDatabase(database));
        }
        return corrections;
    }

    @Override
    public boolean statementsKeepCatalog() {
        return true;
    }

    @Override
    public boolean cachesStatements() {
        return cachesStatements;
    }

    @Override
    public void close(Statement statement) throws SQLException {
        try (statement) {
            if (cachesStatements
                    && statement instanceof PreparedStatement
                    && !clean(statement)
                    && !statement.isClosed()) {
                statement.setPoolable(false);
            }
        }
    }

    /** Does what a real close would, where the driver only puts the statement aside. Returns false if it cannot. */
    private boolean clean(Statement statement) {
        PropertySet settings = driver.getPropertySet();
        try {
            if (statement.isClosed()
                    || statement.isCloseOnCompletion()
                    || statement.getMaxFieldSize()
                            != settings.getMemorySizeProperty(PropertyKey.maxAllowedPacket)
                                    .getValue()) {
                return false;
            }
            statement.clearBatch();
            statement.clearWarnings();
            // Not until the count is -1, which after a failure or a rewritten batch it may never be.
            do {
                if (statement.getResultSet() instanceof ResultSet rows) {
                    rows.close();
                }
            } while (statement.getMoreResults());
            // A fetch size above the limit is refused.
            statement.setMaxRows(0);
            statement.setFetchSize(
                    settings.getIntegerProperty(PropertyKey.defaultFetchSize).getValue());
            statement.setMaxRows(
                    Math.max(0, settings.getIntegerProperty(PropertyKey.maxRows).getValue()));
            statement.setQueryTimeout(0);
            return true;
        } catch (SQLException e) {
            // The real close that follows reports what still matters.
            return false;
        }
    }

    @Override
    public boolean hasUnreadResults() {
        return isPlainAndOpen() && session().getProtocol().getStreamingData() != null;
    }

    @Override
    public boolean hasUnaskedBytes() {
        try {
            return isPlainAndOpen()
                    && hasBytes(session().getProtocol().getSocketConnection().getMysqlSocket());
        } catch (IOException e) {
            return true;
        }
    }

    @Override
    public boolean mayHaveWarnings() {
        // A closed connection has no protocol.
        return !(session().getProtocol() instanceof NativeProtocol protocol) || protocol.getWarningCount() > 0;
    }

    /** Any statement, even one that has not run, fetches the server's warnings while this count stands. */
    @Override
    public void clearWarnings() throws SQLException {
        super.clearWarnings();
        if (session().getProtocol() instanceof NativeProtocol protocol) {
            protocol.setWarningCount(0);
        }
    }

    /** Not through the statement, whose cancel does nothing once an interrupt or a timeout has closed the socket. */
    @Override
    void cancelOnServer(@Nullable Statement running) throws SQLException {
        if (running != null && !(driver instanceof ConnectionImpl)) {
            // Only the driver knows which of its servers runs the statement.
            running.cancel();
        } else {
            super.cancelOnServer(running);
        }
    }

    @Override
    Pipeline newPipeline() {
        return new MySqlDriverPipeline(this, driver);
    }

    @Override
    Connection connectBeside() throws SQLException {
        return ConnectionImpl.getInstance(host);
    }

    @Override
    long threadId() {
        return threadId;
    }

    private NativeSession session() {
        return (NativeSession) driver.getSession();
    }
}
