package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTimeoutException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How a data source runs its {@code read}s. Thread-safe. */
public interface Reads {
    /**
     * Runs a query and maps its rows on the calling thread.
     *
     * @param timeout in nanoseconds, or zero for none
     * @param single whether a second row is an error
     */
    <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException;

    /** Refuses the reads that are waiting. */
    default void close() {}

    /** Such SQL would answer for another caller's statement. */
    static void refuseQuestionAboutEarlier(Database database, String sql, SqlTraits traits) throws SQLException {
        if (traits.readsInsertId() || traits.readsLastStatement()) {
            throw refusal(
                    database, sql, "read has no earlier statement to ask about. Run both on one borrowed connection");
        }
    }

    static SQLException refusal(Database database, String sql, String reason) {
        return new SQLFeatureNotSupportedException(
                database.pool.name() + ": " + reason + ": " + database.withoutValues(sql), "0A000");
    }

    /** The error for a read that ran out of time. */
    static SQLTimeoutException late(Database database, long timeout, String sql, @Nullable Throwable cause) {
        return new SQLTimeoutException(
                database.pool.name() + ": a read did not finish within its " + timeout / 1_000_000 + " ms: "
                        + database.withoutValues(sql),
                "HYT00",
                cause);
    }
}
