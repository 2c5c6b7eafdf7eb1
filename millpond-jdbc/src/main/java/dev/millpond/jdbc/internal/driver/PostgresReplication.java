package dev.millpond.jdbc.internal.driver;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * PostgreSQL's streaming replication.
 *
 * <p>The primary's position is where WAL is being inserted, since with {@code synchronous_commit} off a commit is
 * acknowledged before it is written. But what lies after the last commit, such as a page's pruning, may not be sent for
 * many seconds. So a standby is also fresh if every transaction that had begun has ended there, and the primary's
 * position stands still while no transaction ends.
 */
final class PostgresReplication extends Replication {
    private static final String SYSTEM = "SELECT system_identifier FROM pg_catalog.pg_control_system()";
    private static final String PRIMARY_TIMELINE =
            "SELECT pg_catalog.substr(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_insert_lsn()), 1, 8)";
    // The first is hidden without pg_read_all_stats. The others follow a new timeline by the next restart point.
    private static final String STANDBY_TIMELINE =
            "SELECT GREATEST((SELECT received_tli FROM pg_catalog.pg_stat_wal_receiver),"
                    + " (SELECT min_recovery_end_timeline FROM pg_catalog.pg_control_recovery()),"
                    + " (SELECT timeline_id FROM pg_catalog.pg_control_checkpoint()))";
    private static final String COMMITTED = "SELECT (pg_catalog.pg_current_wal_insert_lsn() - '0/0')::int8,"
            + " pg_catalog.txid_snapshot_xmax(s), (SELECT count(*) FROM pg_catalog.txid_snapshot_xip(s))"
            + " FROM pg_catalog.txid_current_snapshot() AS s";
    private static final String APPLIED = "SELECT (pg_catalog.pg_last_wal_replay_lsn() - '0/0')::int8,"
            + " pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()), pg_catalog.pg_is_in_recovery()::int";

    private final Dialect dialect;
    private @Nullable String system;
    /** Zero when it has to be asked for. */
    private long timeline;

    private @Nullable Wal last;

    PostgresReplication(Dialect dialect) {
        this.dialect = dialect;
    }

    /**
     * @param lsn on a primary, not before the end of the last commit
     * @param end on a primary, the end of all WAL
     * @param xid on a primary, no transaction from this one on has ended; on a standby, all before it have
     */
    private record Wal(String system, long timeline, long lsn, long end, long xid, long count) implements Position {
        @Override
        public boolean includes(Position primary) {
            return primary instanceof Wal wanted && sharesHistory(wanted) && (lsn >= wanted.lsn || xid >= wanted.xid);
        }

        @Override
        public boolean follows(Position primary) {
            return primary instanceof Wal later && sharesHistory(later) && lsn <= later.end;
        }

        private boolean sharesHistory(Wal other) {
            return timeline == other.timeline && system.equals(other.system);
        }
    }

    @Override
    public boolean isReplica() throws SQLException {
        timeline = 0;
        return "1".equals(dialect.query("SELECT pg_catalog.pg_is_in_recovery()::int"));
    }

    @Override
    public Position committed() throws SQLException {
        if (timeline == 0) {
            timeline = Long.parseLong(dialect.row(PRIMARY_TIMELINE).getFirst(), 16);
        }
        List<Long> row = numbers(COMMITTED);
        long ended = row.get(1) - row.get(2);
        long lsn = last != null && last.count == ended ? last.lsn : row.get(0);
        last = new Wal(system(), timeline, lsn, row.get(0), row.get(1), ended);
        return last;
    }

    @Override
    public Position applied() throws SQLException {
        if (timeline == 0) {
            timeline = Long.parseLong(dialect.row(STANDBY_TIMELINE).getFirst());
        }
        List<Long> row = numbers(APPLIED);
        // Once promoted, it numbers transactions of its own.
        long xid = row.get(2) == 1 ? row.get(1) : 0;
        return new Wal(system(), timeline, row.get(0), row.get(0), xid, xid);
    }

    private String system() throws SQLException {
        if (system == null) {
            system = dialect.row(SYSTEM).getFirst();
        }
        return system;
    }

    /** Prepared, since it may be asked thousands of times a second. */
    private List<Long> numbers(String sql) throws SQLException {
        try (PreparedStatement query = dialect.raw.prepareStatement(sql);
                ResultSet row = query.executeQuery()) {
            if (!row.next() || row.getObject(1) == null) {
                throw new SQLException("The server gives no WAL position.");
            }
            return List.of(row.getLong(1), row.getLong(2), row.getLong(3));
        }
    }
}
