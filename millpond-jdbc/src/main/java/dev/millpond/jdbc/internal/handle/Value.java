package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.session.Session;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.Writer;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An array or LOB that could lead back to its session, and must not once that session is another caller's. */
abstract class Value<T> {
    final T value;
    final Link link;
    private final Session from;
    private final long epoch;

    Value(T value, Link link, Session from) {
        this.value = value;
        this.link = link;
        this.from = from;
        this.epoch = from.borrowers();
    }

    T raw() throws SQLException {
        if (!isLive()) {
            throw Errors.closedChild("LOB's connection or transaction");
        }
        return value;
    }

    final boolean isLive() {
        return link.stillHolds(from) && from.borrowers() == epoch;
    }

    /** For a call that needs a connection, which a value that is in memory can find anew. */
    T rawOnOwnSession() throws SQLException {
        return raw();
    }

    final SQLException failed(SQLException failure) {
        return isLive() ? link.failed(from, failure, Link.Sent.NOTHING_LASTING) : failure;
    }

    /** Its calls go to the server, so they take turns with the connection's. */
    final void lock() {
        link.lock();
    }

    final void unlock() {
        link.unlock();
    }

    final <V> @Nullable V outgoing(@Nullable V result, Class<V> type) throws SQLException {
        return type.cast(
                switch (result) {
                    case InputStream in -> LobStreams.guard(in, this::checkLive);
                    case OutputStream out -> LobStreams.guard(out, this::checkLive);
                    case Reader in -> LobStreams.guard(in, this::checkLive);
                    case Writer out -> LobStreams.guard(out, this::checkLive);
                    case ResultSet rows -> {
                        link.checkOpen();
                        yield new ResultSetHandle(link, Objects.requireNonNullElse(link.session, from), rows, null);
                    }
                    case null, default -> result;
                });
    }

    private void checkLive() throws IOException {
        if (!isLive()) {
            throw new IOException("This LOB's connection or transaction is closed.");
        }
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
    }

    static final class OfBlob extends ForwardingBlob {
        OfBlob(Blob value, Link link, Session from) {
            super(value, link, from);
        }

        @Override
        public void free() throws SQLException {
            if (isLive()) {
                super.free();
            }
        }
    }

    static final class OfClob extends ForwardingClob {
        OfClob(Clob value, Link link, Session from) {
            super(value, link, from);
        }

        @Override
        public void free() throws SQLException {
            if (isLive()) {
                super.free();
            }
        }
    }
}
