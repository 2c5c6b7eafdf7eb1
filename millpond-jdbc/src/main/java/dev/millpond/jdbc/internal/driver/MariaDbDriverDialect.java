package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import org.mariadb.jdbc.ServerPreparedStatement;
import org.mariadb.jdbc.client.Context;
import org.mariadb.jdbc.export.HaMode;

/** MariaDB Connector/J. */
final class MariaDbDriverDialect extends MySqlDialect {
    private static final int MORE_RESULTS = 8;

    private final org.mariadb.jdbc.Connection driver;
    private final Set<String> limitsInText;

    MariaDbDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = unwrapDriver(org.mariadb.jdbc.Connection.class);
        limitsInText = limitsInText(driver.getContext());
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

    /**
     * The server prepares every callable statement, and with {@code useServerPrepStmts} most prepared ones. Only the driver knows
     * whether it has yet: a run can fail before or after that, and can succeed as plain text if the server refuses.
     */
    @Override
    public Preparation preparationOf(Statement statement) throws SQLException {
        if (!statement.isWrapperFor(ServerPreparedStatement.class)) {
            return Preparation.NONE;
        }
        ServerPreparedStatement own = statement.unwrap(ServerPreparedStatement.class);
        try {
            return own.getMeta() == null ? Preparation.PENDING : Preparation.DONE;
        } catch (NullPointerException unprepared) {
            // Nothing else that is public tells, and as a module the driver is closed to reflection.
            return Preparation.PENDING;
        }
    }

    @Override
    public Set<String> optionsThatUnprepare() {
        return limitsInText;
    }

    /** The setters whose values the driver sends as {@code SET STATEMENT ... FOR}. */
    private static Set<String> limitsInText(Context context) {
        if (!context.getVersion().isMariaDBServer()) {
            return Set.of();
        }
        return Boolean.parseBoolean(context.getConf().nonMappedOptions().getProperty("canUseServerTimeout", "true"))
                ? Set.of("setMaxRows", "setQueryTimeout")
                : Set.of("setMaxRows");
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
