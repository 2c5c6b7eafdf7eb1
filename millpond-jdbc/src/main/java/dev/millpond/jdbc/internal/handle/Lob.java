package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.Writer;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * A LOB that is only a name, which the driver opens in whatever transaction its connection has. So it follows the logical
 * connection from session to session, except that what has been opened stays where its transaction is.
 */
abstract class Lob<T> extends Value<T> {
    private boolean opened;
    private boolean freed;

    Lob(T value, Link link, Session from) {
        super(value, link, from);
    }

    @Override
    final T raw() throws SQLException {
        if (!(opened && isLive() && origin.session().inTransaction())) {
            return rawOnOwnSession();
        }
        Transactions.join(origin.session());
        return value;
    }

    /** For a call that opens it, as each stream does anew. */
    @Override
    final T rawOnOwnSession() throws SQLException {
        if (freed) {
            throw new SQLException("This LOB has been freed.", "55000");
        }
        if (link.closed) {
            throw Errors.closedChild("LOB's connection");
        }
        link.beforeQuery();
        DeferredBegin.begin(link);
        Session held = link.ready();
        if (!isLive() || origin.session() != held || held.dialect.isOutdated()) {
            value = held.dialect.adoptLob(value);
            origin = new Origin(held);
        }
        link.mark(Link.HAS_LOB, true);
        opened = true;
        Transactions.join(held);
        return value;
    }

    final void free(Call<T> free) throws SQLException {
        lock();
        try {
            if (opened && isLive()) {
                free.run(value);
            }
            opened = false;
            freed = true;
        } catch (SQLException e) {
            throw failed(e);
        } catch (Error e) {
            throw link.broken(e);
        } finally {
            unlock();
        }
    }

    /** A stream stays with the session that opened it. */
    @Override
    final <V> @Nullable V outgoing(@Nullable V stream, Class<V> type) {
        Origin from = origin;
        LobStreams.Guard guard = () -> {
            if (!from.isHeldBy(link)) {
                throw new IOException("This LOB's connection or transaction is closed.");
            }
        };
        return type.cast(
                switch (stream) {
                    case InputStream in -> LobStreams.guard(in, guard);
                    case OutputStream out -> LobStreams.guard(out, guard);
                    case Reader in -> LobStreams.guard(in, guard);
                    case Writer out -> LobStreams.guard(out, guard);
                    case null, default -> stream;
                });
    }

    static final class OfBlob extends ForwardingBlob {
        OfBlob(Blob value, Link link, Session from) {
            super(value, link, from);
        }

        @Override
        public void free() throws SQLException {
            free(Blob::free);
        }
    }

    static final class OfClob extends ForwardingClob {
        OfClob(Clob value, Link link, Session from) {
            super(value, link, from);
        }

        @Override
        public void free() throws SQLException {
            free(Clob::free);
        }
    }
}
