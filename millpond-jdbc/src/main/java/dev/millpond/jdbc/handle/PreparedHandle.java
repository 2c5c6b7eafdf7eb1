package dev.millpond.jdbc.handle;

import java.sql.PreparedStatement;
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

    @Override
    public final void clearParameters() throws SQLException {
        tell(PreparedStatement::clearParameters, false);
        replay().clearParameters();
        done();
    }
}
