package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.pool.PoolException;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How a data source runs its reads. Thread-safe. */
public sealed interface Reads permits PipelinedReads, PooledReads {
    /**
     * Runs a query and maps its rows on the calling thread.
     *
     * @param timeout in nanoseconds, or zero for none
     * @param single whether a second row is an error
     */
    <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException;

    /** Gives running reads so long to finish, then cancels them. */
    default void close(Duration grace) {}

    /** Which server a pool is on. Unless the driver's name tells, this may wait for the pool's first login. */
    static Syntax syntax(Database main) throws SQLException {
        if (main.login.profile().syntax() != Syntax.UNKNOWN) {
            return main.login.profile().syntax();
        }
        if (main.classifier() instanceof SqlClassifier known) {
            return known.syntax();
        }
        try {
            return main.pool.use(session -> session.dialect.syntax());
        } catch (PoolException e) {
            throw Database.toSql(e);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        }
    }

    /** The error for a read that ran out of time. {@code what} must hold no values. */
    static SQLTimeoutException late(String name, long timeout, String what) {
        return new SQLTimeoutException(
                name + ": a read did not finish within its " + timeout / 1_000_000 + " ms: " + what, "HYT00");
    }
}
