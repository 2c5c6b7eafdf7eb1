package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.session.Session;
import java.sql.Array;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An array or {@link Lob} that could lead back to its session, and must not once that session is another caller's. */
abstract class Value<T> {
    /** One loan of a session. */
    record Origin(Session session, long borrower) {
        Origin(Session session) {
            this(session, session.borrowers());
        }

        boolean isHeldBy(Link link) {
            return link.stillHolds(session) && session.borrowers() == borrower;
        }
    }

    final Link link;

    // A LOB changes these, under the connection's lock.
    T value;
    Origin origin;

    Value(T value, Link link, Session from) {
        this.value = value;
        this.link = link;
        this.origin = new Origin(from);
    }

    abstract T raw() throws SQLException;

    /** For a call that needs a connection. */
    T rawOnOwnSession() throws SQLException {
        return raw();
    }

    abstract <V> @Nullable V outgoing(@Nullable V result, Class<V> type) throws SQLException;

    final boolean isLive() {
        return origin.isHeldBy(link);
    }

    final SQLException failed(SQLException failure) {
        return isLive() ? link.failed(origin.session(), failure, Link.Sent.NOTHING_LASTING) : failure;
    }

    /** Its calls go to the server, so they take turns with the connection's. */
    final void lock() {
        link.lock();
    }

    final void unlock() {
        link.unlock();
    }

    /** Drivers bind a foreign array by its text. */
    @Override
    public final String toString() {
        return String.valueOf(value);
    }

    /** Its elements are in memory, so it can be read after its connection has closed, as frameworks expect. */
    static final class OfArray extends ForwardingArray {
        OfArray(Array value, Link link, Session from) {
            super(value, link, from);
        }

        @Override
        Array raw() {
            return value;
        }

        @Override
        Array rawOnOwnSession() throws SQLException {
            return !isLive() && link.ready().dialect.pipeline() instanceof Pipeline pipeline
                    ? pipeline.adopt(value)
                    : value;
        }

        @Override
        <V> @Nullable V outgoing(@Nullable V result, Class<V> type) throws SQLException {
            if (!(result instanceof ResultSet rows)) {
                return result;
            }
            link.checkOpen();
            Session on = Objects.requireNonNullElse(link.session, origin.session());
            return type.cast(new ResultSetHandle(link, on, rows, null));
        }
    }
}
