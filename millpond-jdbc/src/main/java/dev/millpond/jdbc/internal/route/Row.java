package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.driver.Lender;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a mapper sees: the getters of a result. Its statement would lead to other callers' rows and to the lane. */
public final class Row extends ForwardingRow {
    private @Nullable ResultSet results;

    private final Dialect dialect;
    private final Lender lender;

    private Row(ResultSet results, Dialect dialect, Lender lender) {
        this.dialect = dialect;
        this.lender = lender;
        this.results = results;
    }

    /** Maps every row. With {@code single}, a second row is an error. */
    public static <T extends @Nullable Object> List<T> map(
            ResultSet results, Dialect dialect, Lender lender, RowMapper<T> mapper, boolean single)
            throws SQLException {
        var row = new Row(results, dialect, lender);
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

    /** The connection that the rows came from may be in another caller's transaction by now. */
    @Override
    @SuppressWarnings("unchecked") // The metadata is replaced by metadata.
    <V extends @Nullable Object> V outgoing(V value) throws SQLException {
        if ((value instanceof Blob || value instanceof Clob) && dialect.lobs() == Dialect.Lobs.IN_TRANSACTION) {
            throw new SQLFeatureNotSupportedException(
                    "A large object needs a transaction. Select lo_get(...), or borrow a connection.", "0A000");
        }
        return value instanceof ResultSetMetaData columns ? (V) dialect.confine(columns, false, lender) : value;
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
