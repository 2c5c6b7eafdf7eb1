package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.handle.Handles;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Reads as ordinary queries on borrowed connections, for databases that have no lanes. */
public record PooledReads(Handles handles) implements Reads {
    private static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");
    private static final long BETWEEN_CANCELS = 100_000_000;

    @Override
    public <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException {
        long started = System.nanoTime();
        CountDownLatch done = new CountDownLatch(1);
        try (Connection connection = timeout == 0 ? handles.open() : handles.open(Duration.ofNanos(timeout));
                PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < parameters.length; i++) {
                statement.setObject(i + 1, parameters[i]);
            }
            if (timeout != 0) {
                // JDBC's own timeout is in whole seconds, and SQLite applies it only to locks.
                Thread.startVirtualThread(() -> cancelAfter(timeout - (System.nanoTime() - started), done, statement));
            }
            try (ResultSet results = statement.executeQuery()) {
                done.countDown();
                return Row.map(results, mapper, single);
            }
        } catch (SQLException e) {
            if (timeout == 0 || done.getCount() == 0 || System.nanoTime() - started < timeout) {
                throw e;
            }
            SQLTimeoutException late = Reads.late(handles.database.options.poolName(), timeout, "it was cancelled");
            late.initCause(e);
            throw late;
        } finally {
            done.countDown();
        }
    }

    /** Repeated, because a cancel that comes before the query has started is lost. */
    private static void cancelAfter(long nanos, CountDownLatch done, Statement statement) {
        try {
            for (long wait = nanos; !done.await(wait, TimeUnit.NANOSECONDS); wait = BETWEEN_CANCELS) {
                statement.cancel();
            }
        } catch (SQLException | InterruptedException e) {
            LOG.log(System.Logger.Level.DEBUG, "A late read could not be cancelled.", e);
        }
    }
}
