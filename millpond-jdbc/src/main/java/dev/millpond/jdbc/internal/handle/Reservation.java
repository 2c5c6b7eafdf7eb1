package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;

/**
 * When a transaction that may write takes its session at its start, though sharing or replicas would let it wait.
 *
 * <p>By its first statement the caller may hold a lock of the application's. If the holders of all sessions want that
 * lock, none comes back. Reserving always would give up sharing and batching for every transaction that is not marked
 * read-only, so a pool begins to once its application shows the danger: by the SQL of an id generator, since those
 * draw under a lock, or by such a wait that has timed out. Hibernate lists the sequences as it starts, which is early
 * enough for its first transactions.
 */
final class Reservation {
    private Reservation() {}

    static void note(Link link, SqlTraits traits) {
        if (traits.generatesIds() && !link.handles.reserves) {
            link.handles.reserves = true;
        }
    }

    static void timedOut(Link link) {
        if (!link.wanted.autoCommit() && !link.readOnlyWanted()) {
            link.handles.reserves = true;
        }
    }

    /** Call under the lock, as auto-commit is turned off. */
    static void begin(Link link) throws SQLException {
        Handles handles = link.handles;
        if ((handles.sharing || handles.placement != null)
                && handles.reserves
                && !link.readOnlyWanted()
                && !Losses.hasLostTransaction(link)) {
            link.session();
            link.mark(Link.RESERVED, true);
        }
    }

    static void end(Link link) {
        link.mark(Link.RESERVED, false);
    }
}
