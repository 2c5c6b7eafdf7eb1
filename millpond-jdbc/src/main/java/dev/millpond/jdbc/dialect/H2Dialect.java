package dev.millpond.jdbc.dialect;

import dev.millpond.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;

/** H2, embedded or over TCP. */
final class H2Dialect extends Dialect {
    /** Connection broken, database closed, and database shut down. */
    private static final Set<Integer> FATAL = Set.of(90067, 90098, 90121);

    private final boolean remote;

    H2Dialect(Connection raw) throws SQLException {
        super(raw);
        remote = raw.getMetaData().getURL().matches("jdbc:h2:(tcp|ssl):.*");
    }

    @Override
    public String embeddedUrl() throws SQLException {
        return raw.getMetaData().getURL();
    }

    @Override
    public Syntax syntax() {
        return Syntax.H2;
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
    public boolean statementsKeepSchema() {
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

    @Override
    public boolean cancelsByStatement() {
        return true;
    }
}
