package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import java.util.Set;

/** pgjdbc. */
final class PostgresProfile extends Profile {
    /** Conflicts with recovery, shutdowns, and what a standby cannot do: writes, unlogged tables, WAL functions. */
    private static final Set<String> STANDBY_REFUSALS =
            Set.of("40001", "40P01", "57P01", "57P02", "57P03", "57P04", "25006", "0A000", "55000");

    PostgresProfile() {
        super("pgjdbc", Syntax.POSTGRESQL);
    }

    @Override
    boolean serves(String subprotocol) {
        return subprotocol.equals("postgresql");
    }

    @Override
    String driverClass() {
        return "org.postgresql.Driver";
    }

    /** The driver turns keep-alive off unless it is told otherwise. The URL overrides this. */
    @Override
    void addDefaults(String url, Properties properties) {
        properties.putIfAbsent("tcpKeepAlive", "true");
    }

    @Override
    boolean isRejection(SQLException failure) {
        // PgBouncer gives every error this state.
        return "08P01".equals(failure.getSQLState())
                ? String.valueOf(failure.getMessage())
                        .matches("(?s).*(authentication failed|no such (user|database)).*")
                : super.isRejection(failure);
    }

    @Override
    public boolean replicaServes(int isolation) {
        return isolation != Connection.TRANSACTION_SERIALIZABLE;
    }

    @Override
    public boolean isReplicasRefusal(SQLException failure) {
        return STANDBY_REFUSALS.contains(String.valueOf(failure.getSQLState()));
    }

    @Override
    boolean recognises(Connection raw) {
        return wraps(raw, "org.postgresql.core.BaseConnection", true);
    }

    @Override
    Dialect dialect(Connection raw) throws SQLException {
        return new PostgresDialect(raw);
    }
}
