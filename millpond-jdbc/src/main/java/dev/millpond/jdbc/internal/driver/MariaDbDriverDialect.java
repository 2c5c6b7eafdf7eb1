package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import org.mariadb.jdbc.ServerPreparedStatement;
import org.mariadb.jdbc.export.HaMode;

/** MariaDB Connector/J. */
final class MariaDbDriverDialect extends MySqlDialect {
    private static final int MORE_RESULTS = 8;

    private final org.mariadb.jdbc.Connection driver;

    MariaDbDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = unwrapDriver(org.mariadb.jdbc.Connection.class);
    }

    @Override
    int status() {
        return driver.getContext().getServerStatus();
    }

    @Override
    public boolean mayHaveWarnings() {
        return driver.getContext().getWarning() > 0;
    }

    @Override
    public boolean hasUnreadResults() {
        return (status() & MORE_RESULTS) != 0;
    }

    /** Every callable statement, and with {@code useServerPrepStmts} most prepared ones. */
    @Override
    public boolean preparesWhenFirstRun(Statement statement) throws SQLException {
        return statement.isWrapperFor(ServerPreparedStatement.class);
    }

    @Override
    Cleaner newCleaner() throws SQLException {
        return new MariaDbDriverCleaner(this, driver);
    }

    /** It asks for a result's columns while further results are still on their way. */
    @Override
    public boolean losesTrackOfUpdatableResults() {
        return true;
    }

    @Override
    Pipeline newPipeline() {
        return new MariaDbDriverPipeline(this, driver);
    }

    @Override
    Connection connectBeside() throws SQLException {
        return org.mariadb.jdbc.Driver.connect(driver.getContext().getConf().toBuilder()
                .haMode(HaMode.NONE)
                .pool(false)
                .addresses(driver.getClient().getHostAddress())
                .build());
    }

    @Override
    long threadId() {
        return driver.getContext().getThreadId();
    }
}
