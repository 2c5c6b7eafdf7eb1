package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.RowMapper;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a mapper sees: the getters of a result. Its statement would lead to other callers' rows and to the lane. */
final class Row extends ForwardingRow {
    private @Nullable ResultSet results;

    private Row(ResultSet results) {
        this.results = results;
    }

    /** Maps every row. With {@code single}, a second row is an error. */
    static <T extends @Nullable Object> List<T> map(ResultSet results, RowMapper<T> mapper, boolean single)
            throws SQLException {
        var row = new Row(results);
        var values = new ArrayList<T>(1);
        try {
            while (results.next()) {
                if (single && !values.isEmpty()) {
                    throw new SQLException("readOne found more than one row. Use read, or narrow the query.", "21000");
                }
                values.add(mapper.map(row));
            }
            return values;
        } finally {
            row.results = null;
        }
    }

    @Override
    ResultSet raw() throws SQLException {
        ResultSet open = results;
        if (open == null) {
            throw new SQLException("This row was lent to a mapper, and its read has returned.", "24000");
        }
        return open;
    }

    @Override
    SQLException refused(String method) {
        return new SQLException("A mapper can only read its row, so it cannot call " + method + ".", "24000");
    }

    @Override
    public boolean isClosed() {
        return results == null;
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        if (!type.isInstance(this)) {
            throw refused("unwrap");
        }
        return type.cast(this);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) {
        return type.isInstance(this);
    }
}
