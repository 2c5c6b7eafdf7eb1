package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import org.mariadb.jdbc.BasePreparedStatement;
import org.mariadb.jdbc.ServerPreparedStatement;
import org.mariadb.jdbc.client.Context;
import org.mariadb.jdbc.export.HaMode;

/** MariaDB Connector/J. */
final class MariaDbDriverDialect extends MySqlDialect {
    private static final int MORE_RESULTS = 8;

    /** A syntax error, an unsupported command and too many parameters: the same in any database. */
    private static final Set<Integer> UNPREPARABLE = Set.of(1064, 1295, 1390);

    private final org.mariadb.jdbc.Connection driver;
    private final Set<String> callsThatUnprepare;

    MariaDbDriverDialect(Connection raw) throws SQLException {
        super(raw);
        driver = unwrapDriver(org.mariadb.jdbc.Connection.class);
        callsThatUnprepare = callsThatUnprepare(driver);
    }

    @Override
    int status() {
        return driver.getContext().getServerStatus();
    }

    @Override
    boolean hasOneServer() {
        return driver.getContext().getConf().haMode() != HaMode.REPLICATION;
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
     * The server prepares every callable statement, with {@code useServerPrepStmts} most prepared ones, and any for a batch in
     * bulk. Only the driver knows whether it has yet: a run can fail before or after that, and can succeed as plain text if the
     * server refuses.
     */
    @Override
    public Preparation preparationOf(Statement statement, boolean forBatches) throws SQLException {
        if (!statement.isWrapperFor(forBatches ? BasePreparedStatement.class : ServerPreparedStatement.class)) {
            return Preparation.NONE;
        }
        BasePreparedStatement own = statement.unwrap(BasePreparedStatement.class);
        try {
            return own.getMeta() == null ? Preparation.PENDING : Preparation.DONE;
        } catch (NullPointerException unprepared) {
            // Nothing else that is public tells, and as a module the driver is closed to reflection.
            return Preparation.PENDING;
        }
    }

    @Override
    public boolean prepare(PreparedStatement statement) throws SQLException {
        try {
            statement.getMetaData();
            return true;
        } catch (SQLException e) {
            if (UNPREPARABLE.contains(e.getErrorCode())) {
                return false;
            }
            throw e;
        }
    }

    @Override
    public Set<String> callsThatUnprepare() {
        return callsThatUnprepare;
    }

    /** For MariaDB the driver writes limits into the text. For MySQL it prepares each batch anew, from version 3.5.2. */
    private static Set<String> callsThatUnprepare(org.mariadb.jdbc.Connection driver) throws SQLException {
        Context context = driver.getContext();
        if (!context.getVersion().isMariaDBServer()) {
            boolean older = driver.getMetaData().getDriverVersion().matches("3\\.([0-4]\\..*|5\\.[01])");
            return older ? Set.of() : Set.of("executeBatch");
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
