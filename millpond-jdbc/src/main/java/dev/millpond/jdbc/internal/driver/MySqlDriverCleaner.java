package dev.millpond.jdbc.internal.driver;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import java.sql.SQLException;
import java.util.Objects;

/** Clean sessions through MySQL Connector/J. */
final class MySqlDriverCleaner extends MySqlCleaner {
    private final JdbcConnection driver;
    private String database;

    MySqlDriverCleaner(MySqlDialect dialect, JdbcConnection driver) {
        super(dialect);
        this.driver = driver;
        this.database = driver.getDatabase();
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
    void setStatus(int status) {
        session().getServerSession().setStatusFlags(status);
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

    private NativeSession session() {
        return (NativeSession) driver.getSession();
    }
}
