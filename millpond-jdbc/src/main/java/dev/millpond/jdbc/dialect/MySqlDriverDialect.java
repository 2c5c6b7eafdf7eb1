package dev.millpond.jdbc.dialect;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;

/** MySQL Connector/J. */
final class MySqlDriverDialect extends MySqlDialect {
    private final JdbcConnection driver;
    private String database;

    MySqlDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = raw.unwrap(JdbcConnection.class);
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
        if (!(driver instanceof ConnectionImpl) || session().getProtocol() == null) {
            return Transaction.UNKNOWN;
        }
        return session().getServerSession().inTransactionOnServer()
                ? Transaction.PROBABLY_OPEN
                : Transaction.PROBABLY_NONE;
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
        return !Objects.equals(before, database);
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

    private NativeSession session() {
        return (NativeSession) driver.getSession();
    }
}
