package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.Syntax;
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
        lock();
        try {
            if (addToBatch(PreparedStatement::addBatch, 0)) {
                replay().addRow();
            }
        } finally {
            unlock();
        }
    }

    // Drivers ask the server for these two.

    @Override
    public final ResultSetMetaData getMetaData() throws SQLException {
        lock();
        try {
            checkOpen();
            Session held = link.ready();
            described |= !held.dialect.detachesMetaData();
            if (preparedSql != null && held.dialect.syntax() == Syntax.MYSQL) {
                // MySQL's driver runs the statement to learn its columns, unless the server has prepared it.
                held.note(preparedSql, held.classifier.classify(preparedSql));
                Transactions.join(held);
            }
            return describe(super::getMetaData);
        } finally {
            unlock();
        }
    }

    @Override
    public final ParameterMetaData getParameterMetaData() throws SQLException {
        lock();
        try {
            checkOpen();
            described |= !link.ready().dialect.detachesMetaData();
            return describe(super::getParameterMetaData);
        } finally {
            unlock();
        }
    }

    private <R> R describe(Sockets.DriverCall<R> ask) throws SQLException {
        prepareAsBefore(true);
        R description = ask.call();
        notePrepared(true);
        return description;
    }

    @Override
    public final void clearParameters() throws SQLException {
        lock();
        try {
            tell(PreparedStatement::clearParameters, false);
            replay().clearParameters();
        } finally {
            unlock();
        }
    }
}
