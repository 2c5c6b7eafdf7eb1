package dev.millpond.jdbc.internal.driver;

import java.sql.SQLException;
import java.util.List;

/** MariaDB's GTID replication. */
final class MariaDbReplication extends Replication {
    private final Dialect dialect;

    MariaDbReplication(Dialect dialect) {
        this.dialect = dialect;
    }

    @Override
    public boolean isReplica() throws SQLException {
        return dialect.isServerReadOnly()
                || !dialect.row("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
                        .get(1)
                        .equals("0");
    }

    /** With what it applied before it was promoted, which its own log may lack. */
    @Override
    public Position committed() throws SQLException {
        List<String> row =
                dialect.row("SELECT @@global.log_bin + 0, @@global.gtid_binlog_pos, @@global.gtid_slave_pos");
        if (!row.getFirst().equals("1")) {
            throw new SQLException("It needs log_bin on the primary.");
        }
        return Gtids.ofMariaDb(row.get(1) + "," + row.get(2));
    }

    /** Not {@code gtid_current_pos}, which moves when the log is written, before the commit shows. */
    @Override
    public Position applied() throws SQLException {
        return Gtids.ofMariaDb(dialect.row("SELECT @@global.gtid_slave_pos").getFirst());
    }
}
