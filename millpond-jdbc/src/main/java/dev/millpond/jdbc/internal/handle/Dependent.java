package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.SQLException;
import java.sql.Wrapper;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What the generated methods of a result set or of metadata need. */
abstract class Dependent<T extends Wrapper> extends Child implements Wrapper {
    Dependent(Link link) {
        super(link);
    }

    abstract T raw() throws SQLException;

    /** The session that {@link #raw} is on. */
    abstract @Nullable Session session();

    /** {@link #raw}, for a call that gives a value of this type. */
    T rawFor(@Nullable Class<?> type) throws SQLException {
        return raw();
    }

    /** Moves rows that a lane gave to a session of the caller's. */
    void attachRows() throws SQLException {}

    /** Asks what every session would answer alike. */
    final <R> R constant(String name, Query<T, R> ask) throws SQLException {
        link.checkOpen();
        return link.handles.pipelining instanceof Pipelining pipelining && pipelining.hasLanes()
                ? pipelining.constant(name, () -> ask.run(raw()))
                : ask.run(raw());
    }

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
            raw();
            if (Unwrapping.isOwn(type, this)) {
                return type.cast(this);
            }
            link.preferPrimary();
            DeferredBegin.begin(link);
            attachRows();
            T raw = raw();
            return Unwrapping.unwrap(link, Objects.requireNonNull(session()), raw, type);
        } finally {
            link.unlock();
        }
    }

    @Override
    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        lock();
        try {
            return Unwrapping.wraps(raw(), type);
        } finally {
            unlock();
        }
    }
}
