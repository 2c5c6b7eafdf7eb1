package dev.millpond.jdbc.internal.driver;

import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.Configuration;
import org.mariadb.jdbc.client.Context;
import org.mariadb.jdbc.export.HaMode;

/** Clean sessions through MariaDB Connector/J. */
final class MariaDbDriverCleaner extends MySqlCleaner {
    private final org.mariadb.jdbc.Connection driver;

    MariaDbDriverCleaner(MySqlDialect dialect, org.mariadb.jdbc.Connection driver) {
        super(dialect);
        this.driver = driver;
    }

    @Override
    boolean driverCanReset() {
        Context context = driver.getContext();
        Configuration settings = context.getConf();
        // Otherwise reset() quietly sends no reset, or sends it to only one of the connection's servers.
        return settings.useResetConnection()
                && context.getVersion().isMariaDBServer()
                && context.getVersion().versionGreaterOrEqual(10, 3, 13)
                && settings.haMode() != HaMode.REPLICATION
                && settings.initSql() == null
                && !setsUserVariables(settings.sessionVariables());
    }

    /** Version 3 takes such a report for a change of database, and reads the name from past the end of the reply. */
    @Override
    boolean driverReadsChangeReports() throws SQLException {
        return driver.getMetaData().getDriverMajorVersion() >= 4;
    }

    @Override
    void sendReset() throws SQLException {
        // The pool has restored the JDBC state; the driver would put it back to the URL's.
        driver.getContext().resetStateFlag();
        driver.reset();
        driver.getContext().setTransactionIsolationLevel(null);
    }

    @Override
    void setStatus(int status) {
        driver.getContext().setServerStatus(status);
    }

    /** The driver sends a timeout or a row limit as {@code SET STATEMENT ... FOR}. */
    @Override
    public boolean causesChangeReport(@Nullable Statement statement) {
        try {
            return statement != null && (statement.getQueryTimeout() > 0 || statement.getMaxRows() > 0);
        } catch (SQLException e) {
            return false;
        }
    }
}
