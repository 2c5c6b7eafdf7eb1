package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.lang.System.Logger.Level;
import java.sql.SQLException;

/**
 * When a transaction takes its session at its start, though sharing or replicas would let it wait.
 *
 * <p>By its first statement the caller may hold a lock of the application's. If the holders of all sessions want that
 * lock, none comes back. So with pipelining, a transaction waits late only if that can gain something: its reads may be
 * batched, or go to a replica. A read that then needs a session after all can have the pool's spare.
 *
 * <p>A statement that begins the transaction cannot, since nobody knows which waiter has the lock, and any other would keep
 * the spare. Reserving always would give up sharing and batching for every transaction that is not marked read-only, so a
 * pool begins to once it sees the SQL of a framework that writes under such a lock. A timeout is no such sign: any outage
 * would give it.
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
        if ((gainsNothing(link) || (link.handles.reserves && !link.readOnlyWanted()))
                && !Losses.hasLostTransaction(link)) {
            link.session();
            link.mark(Link.RESERVED, true);
        }
    }

    private static boolean gainsNothing(Link link) {
        return link.handles.placement == null
                && link.handles.pipelining instanceof Pipelining pipelining
                && pipelining.beginsAtOnce(link);
    }

    /** Call as the connection turns read-only. */
    static void reconsider(Link link) {
        if (!gainsNothing(link)) {
            end(link);
        }
    }

    static void end(Link link) {
        link.mark(Link.RESERVED, false);
    }
}
