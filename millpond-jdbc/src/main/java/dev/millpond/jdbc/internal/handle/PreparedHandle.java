package dev.millpond.jdbc.internal.handle;

import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;

/** The {@code PreparedStatement} that a caller holds. */
class PreparedHandle<S extends PreparedStatement> extends ForwardingPreparedStatement<S> {
    PreparedHandle(Link link, String sql, Recipe<S> recipe) {
        super(link, sql, recipe);
    }

    @Override
    public final void addBatch() throws SQLException {
        tell(PreparedStatement::addBatch, false);
        replay().addRow();
    }

    // Drivers ask the server for these two.

    @Override
    public final ResultSetMetaData getMetaData() throws SQLException {
        checkOpen();
        link.ready();
        return super.getMetaData();
    }

    @Override
    public final ParameterMetaData getParameterMetaData() throws SQLException {
        checkOpen();
        link.ready();
        return super.getParameterMetaData();
    }

    @Override
    public final void clearParameters() throws SQLException {
        tell(PreparedStatement::clearParameters, false);
        replay().clearParameters();
        done();
    }
}
