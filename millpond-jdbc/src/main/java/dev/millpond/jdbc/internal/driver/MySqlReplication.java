package dev.millpond.jdbc.internal.driver;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** MySQL's GTID replication. A transaction joins {@code gtid_executed} once it is visible, and before its reply. */
final class MySqlReplication extends Replication {
    private static final int NOT_PERMITTED = 1227;

    private final Dialect dialect;
    private boolean mayShowStatus = true;

    MySqlReplication(Dialect dialect) {
        this.dialect = dialect;
    }

    @Override
    public boolean isReplica() throws SQLException {
        return dialect.isServerReadOnly() || hasSource();
    }

    private boolean hasSource() throws SQLException {
        if (mayShowStatus) {
            try (Statement statement = dialect.ownStatement();
                    ResultSet sources = statement.executeQuery("SHOW REPLICA STATUS")) {
                return sources.next();
            } catch (SQLException e) {
                if (e.getErrorCode() != NOT_PERMITTED) {
                    throw e;
                }
                mayShowStatus = false;
            }
        }
        return false;
    }

    @Override
    public Position committed() throws SQLException {
        return executed("@@global.log_bin AND @@global.gtid_mode = 'ON'");
    }

    @Override
    public Position applied() throws SQLException {
        return executed("@@global.gtid_mode = 'ON'");
    }

    private Position executed(String kept) throws SQLException {
        List<String> row = dialect.row("SELECT " + kept + ", @@global.gtid_executed");
        if (!row.getFirst().equals("1")) {
            throw new SQLException("It needs gtid_mode=ON, and log_bin on the primary.");
        }
        return Gtids.ofMySql(row.get(1));
    }
}
