package dev.millpond.jdbc.dialect;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.HostInfo;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** MySQL Connector/J. */
final class MySqlDriverDialect extends MySqlDialect {
    private final JdbcConnection driver;
    // The driver forgets these when it closes.
    private final HostInfo host;
    private final long threadId;
    private String database;

    MySqlDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = raw.unwrap(JdbcConnection.class);
        host = session().getHostInfo();
        threadId = session().getThreadId();
        database = driver.getDatabase();
    }

    @Override
    boolean driverCanReset() {
        PropertySet settings = driver.getPropertySet();
        // A reset drops the server's prepared statements, and the driver's cache of them would not know.
        boolean cachesOnServer = settings.getBooleanProperty(PropertyKey.useServerPrepStmts)
                        .getValue()
                && settings.getBooleanProperty(PropertyKey.cachePrepStmts).getValue();
        // The other implementations spread one connection over several servers.
        return driver instanceof ConnectionImpl
                && !cachesOnServer
                && !setsUserVariables(
                        settings.getStringProperty(PropertyKey.sessionVariables).getValue());
    }

    @Override
    void sendReset() {
        session().resetSessionState();
    }

    @Override
    public Transaction transaction() {
        return isPlainAndOpen() ? super.transaction() : Transaction.UNKNOWN;
    }

    @Override
    int status() {
        return isPlainAndOpen() ? session().getServerSession().getStatusFlags() : 0;
    }

    @Override
    void setStatus(int status) {
        session().getServerSession().setStatusFlags(status);
    }

    private boolean isPlainAndOpen() {
        return driver instanceof ConnectionImpl && session().getProtocol() != null;
    }

    @Override
    public boolean statementsKeepCatalog() {
        return true;
    }

    /** A statement made in another database switches to it, and does not switch back if it fails. */
    @Override
    public boolean takeChangeReport() {
        String before = database;
        database = driver.getDatabase();
        return super.takeChangeReport() || !Objects.equals(before, database);
    }

    /** Through the driver too, which is blind to SQL. */
    @Override
    void use(String name) throws SQLException {
        super.use(name);
        driver.setDatabase(name);
    }

    @Override
    public boolean mayHaveWarnings() {
        return session().getProtocol().getWarningCount() > 0;
    }

    @Override
    public boolean cancelsByStatement() {
        return true;
    }

    /** Not through the statement, whose cancel does nothing once an interrupt or a timeout has closed the socket. */
    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        if (running != null && !(driver instanceof ConnectionImpl)) {
            // Only the driver knows which of its servers runs the statement.
            running.cancel();
            return;
        }
        try (Connection side = ConnectionImpl.getInstance(host);
                Statement kill = side.createStatement()) {
            kill.execute("KILL QUERY " + threadId);
        }
    }

    private NativeSession session() {
        return (NativeSession) driver.getSession();
    }
}
