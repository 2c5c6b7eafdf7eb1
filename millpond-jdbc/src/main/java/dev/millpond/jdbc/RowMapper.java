package dev.millpond.jdbc;

import java.sql.ResultSet;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * Turns one row of a {@linkplain MillpondDataSource#read read} into a value, on the caller's thread.
 *
 * {@snippet :
 * RowMapper<String> name = row -> row.getString("name");
 * }
 *
 * @param <T> what a row becomes
 */
@FunctionalInterface
public interface RowMapper<T extends @Nullable Object> {
    /** Reads the columns of the current row. The result set cannot be moved or closed, and is of no use afterwards. */
    T map(ResultSet row) throws SQLException;
}
