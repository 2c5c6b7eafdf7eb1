package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;

/** H2, embedded or over TCP. */
final class H2Dialect extends Dialect {
    /** Connection broken, database closed, and database shut down. */
    private static final Set<Integer> FATAL = Set.of(90067, 90098, 90121);

    private final boolean remote;
    private int queryTimeout = -1;

    H2Dialect(Connection raw) throws SQLException {
        super(raw, Syntax.H2);
        remote = raw.getMetaData().getURL().matches("jdbc:h2:(tcp|ssl):.*");
    }

    @Override
    public String embeddedUrl() throws SQLException {
        return raw.getMetaData().getURL();
    }

    @Override
    public boolean defersState() {
        return true;
    }

    @Override
    public boolean settingsJoinTransaction() {
        return false;
    }

    @Override
    public boolean anyCallTakesSnapshot() {
        return true;
    }

    @Override
    public boolean isRemote() {
        return remote;
    }

    @Override
    public boolean isFatal(SQLException failure) {
        return FATAL.contains(failure.getErrorCode());
    }

    /** It ignores the setting, and reports whether the database is read-only. */
    @Override
    public boolean keepsReadOnly() {
        return false;
    }

    @Override
    public boolean keepsKeys(boolean plainBatch) {
        return false;
    }

    /** A statement's query timeout is the session's. The first call, at the end of the login, finds the one to keep. */
    @Override
    public void forgetStatementOptions() throws SQLException {
        try (Statement statement = raw.createStatement()) {
            if (queryTimeout < 0) {
                queryTimeout = statement.getQueryTimeout();
            } else if (statement.getQueryTimeout() != queryTimeout) {
                statement.setQueryTimeout(queryTimeout);
            }
        }
    }
}
