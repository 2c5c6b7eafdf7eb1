package dev.millpond.jdbc.dialect;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.Configuration;
import org.mariadb.jdbc.client.Context;
import org.mariadb.jdbc.export.HaMode;

/** MariaDB Connector/J. */
final class MariaDbDriverDialect extends MySqlDialect {
    // Bits of the status in the server's last reply.
    private static final int IN_TRANSACTION = 1;
    private static final int SESSION_CHANGED = 1 << 14;

    private final org.mariadb.jdbc.Connection driver;

    MariaDbDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = raw.unwrap(org.mariadb.jdbc.Connection.class);
    }

    @Override
    public void noteLoginState() throws SQLException {
        try {
            // Reveals what triggers and views do, at no cost to later statements.
            execute("SET SESSION session_track_state_change = ON");
        } catch (SQLException e) {
            if (isFatal(e)) {
                throw e;
            }
        }
        super.noteLoginState();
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

    @Override
    void sendReset() throws SQLException {
        // The pool has restored the JDBC state; the driver would put it back to the URL's.
        driver.getContext().resetStateFlag();
        driver.reset();
        driver.getContext().setTransactionIsolationLevel(null);
    }

    @Override
    public Transaction transaction() {
        return (driver.getContext().getServerStatus() & IN_TRANSACTION) != 0
                ? Transaction.PROBABLY_OPEN
                : Transaction.PROBABLY_NONE;
    }

    @Override
    public boolean takeChangeReport() {
        Context context = driver.getContext();
        int status = context.getServerStatus();
        if ((status & SESSION_CHANGED) == 0) {
            return false;
        }
        context.setServerStatus(status & ~SESSION_CHANGED);
        return true;
    }

    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        driver.cancelCurrentQuery();
    }
}
