package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.SQLException;
import java.sql.Wrapper;
import org.jspecify.annotations.Nullable;

/** What the generated methods of a result set or of metadata need. */
abstract class Dependent<T extends Wrapper> extends Child implements Wrapper {
    Dependent(Link link) {
        super(link);
    }

    abstract T raw() throws SQLException;

    /** The session that {@link #raw} is on. */
    abstract @Nullable Session session();

    abstract void lock();

    abstract void unlock();

    final SQLException failed(SQLException failure) {
        return link.failed(session(), failure, Link.Sent.NOTHING_LASTING);
    }

    <V> @Nullable V outgoing(@Nullable V value, Class<V> type) throws SQLException {
        return Values.wrap(value, type, link, session(), null);
    }

    @Override
    public final <W> W unwrap(Class<W> type) throws SQLException {
        link.lock();
        try {
            T raw = raw();
            Session from = session();
            return from == null || Link.isOwn(type, this) ? type.cast(this) : link.unwrapped(from, raw, type);
        } finally {
            link.unlock();
        }
    }

    @Override
    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        lock();
        try {
            return Link.wraps(raw(), type);
        } finally {
            unlock();
        }
    }
}
