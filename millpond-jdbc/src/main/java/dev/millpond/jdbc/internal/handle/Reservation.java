package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;

/**
 * When a transaction takes its session at its start, though sharing or replicas would let it wait.
 *
 * <p>By its first statement the caller may hold a lock of the application's. If the holders of all sessions want that
 * lock, the pool stands still until it has lent the caller a spare. Reserving avoids that, but gives up sharing and batching.
 * So it is done where pipelining has nothing to gain; and for transactions that may write, once stalls have proved frequent,
 * or the pool has seen the SQL of a framework that would make them so.
 */
final class Reservation {
    private static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");

    static final long OFTEN = TimeUnit.SECONDS.toNanos(1);

    private Reservation() {}

    /** Call before each statement that runs on a session. */
    static void note(Link link, SqlTraits traits) {
        if (traits.generatesIds()) {
            turnOn(link.handles, "the application generates ids and may do so under a lock");
        } else if (traits.controlsTransaction()) {
            // The transaction now ends, or holds the session by itself.
            end(link);
        }
    }

    /** Call when the pool has stalled for want of a session for this connection. */
    static void noteStall(Link link) {
        if (link.wanted.autoCommit() || link.readOnlyWanted()) {
            return;
        }
        long now = System.nanoTime();
        if (now - link.handles.stalledAt < OFTEN) {
            turnOn(link.handles, "they have often had to wait for one under a lock that its holders wanted");
        }
        link.handles.stalledAt = now;
    }

    private static void turnOn(Handles handles, String why) {
        if (!handles.reserves && handles.borrowsLate()) {
            handles.reserves = true;
            LOG.log(
                    Level.INFO,
                    "Pool " + handles.database.pool.name()
                            + " gives each transaction that is not read-only a connection"
                            + " from its start, since " + why + ".");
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
