package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** The {@code DatabaseMetaData} that a caller holds. Each call goes to the connection's present session. */
final class MetaDataHandle extends ForwardingDatabaseMetaData {
    MetaDataHandle(Link link) {
        super(link);
    }

    @Override
    DatabaseMetaData raw() throws SQLException {
        link.beforeQuery();
        return link.ready().raw.getMetaData();
    }

    @Override
    @Nullable
    Session session() {
        return link.session;
    }

    @Override
    void lock() {
        link.lock();
    }

    @Override
    void unlock() {
        link.unlock();
    }

    @Override
    <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        if (value instanceof ResultSet && link.session != null) {
            Transactions.join(link.session);
        }
        return super.outgoing(value, type);
    }

    @Override
    void closeWithConnection() {}

    @Override
    public Connection getConnection() throws SQLException {
        link.checkOpen();
        return link;
    }

    @Override
    public int getDriverMajorVersion() {
        return unchecked(DatabaseMetaData::getDriverMajorVersion);
    }

    @Override
    public int getDriverMinorVersion() {
        return unchecked(DatabaseMetaData::getDriverMinorVersion);
    }

    private int unchecked(Query<DatabaseMetaData, Integer> query) {
        lock();
        try {
            return query.run(raw());
        } catch (SQLException e) {
            throw new IllegalStateException(e.getMessage(), e);
        } finally {
            unlock();
        }
    }
}
