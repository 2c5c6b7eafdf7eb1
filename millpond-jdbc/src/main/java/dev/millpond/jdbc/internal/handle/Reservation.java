package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.lang.System.Logger.Level;
import java.sql.SQLException;

/**
 * When a transaction that may write takes its session at its start, though sharing or replicas would let it wait.
 *
 * <p>By its first statement the caller may hold a lock of the application's. If the holders of all sessions want that
 * lock, none comes back. Reserving always would give up sharing and batching for every transaction that is not marked
 * read-only, so a pool begins to once it sees the SQL of a framework that works under such a lock. A timeout is no such
 * sign: any outage would give it.
 */
final class Reservation {
    private static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");

    private Reservation() {}

    /** Call before each statement that runs on a session. */
    static void note(Link link, SqlTraits traits) {
        if (traits.generatesIds()) {
            turnOn(link.handles);
        } else if (traits.controlsTransaction()) {
            // The transaction now ends, or holds the session by itself.
            end(link);
        }
    }

    private static void turnOn(Handles handles) {
        if (!handles.reserves && (handles.sharing || handles.placement != null)) {
            handles.reserves = true;
            LOG.log(
                    Level.INFO,
                    "Pool " + handles.database.pool.name()
                            + " gives each transaction that is not read-only a connection"
                            + " from its start, since the application generates ids and may do so under a lock.");
        }
    }

    /**
     * Call as auto-commit is turned off, or found to be off, which is how frameworks begin a transaction. If it was off
     * for earlier statements, the caller is only restoring it.
     */
    static void begin(Link link) throws SQLException {
        if (link.wanted.autoCommit() || link.lastStamp == 0) {
            take(link);
        }
    }

    /** Call before a transaction's read leaves for a lane. With auto-commit off all along, it may have had no other start. */
    static void take(Link link) throws SQLException {
        if (link.handles.reserves && !link.readOnlyWanted() && !Losses.hasLostTransaction(link)) {
            link.session();
            link.mark(Link.RESERVED, true);
        }
    }

    static void end(Link link) {
        link.mark(Link.RESERVED, false);
    }
}
