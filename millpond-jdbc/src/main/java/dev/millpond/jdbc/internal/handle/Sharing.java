package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Handover;
import dev.millpond.jdbc.internal.session.Session;
import java.sql.SQLException;
import java.sql.SQLWarning;

/** When a connection lets go of its session between calls, and what it takes along. Call under its lock. */
final class Sharing {
    private Sharing() {}

    /** At the end of a call. With sharing on, the session goes back unless something still needs it. */
    static void share(Link link) {
        if (link.handles.sharing && link.session instanceof Session held && link.isOutermost()) {
            shareIfFree(link, held);
        }
    }

    private static void shareIfFree(Link link, Session held) {
        if (!link.isHolding()) {
            return;
        }
        if (held.isDirty()) {
            pin(link, PinReason.SESSION_STATE);
        }
        History history = link.historyIfAny();
        boolean kept = history != null && (history.pinned || history.inRequest);
        if (!kept
                && !link.has(Link.RESERVED)
                && link.holdingChildren == 0
                && !held.inTransaction()
                && !(history != null && history.insertIds.keepSession(link, held))) {
            detach(link, held);
        }
    }

    /** Keeps the session until the connection is closed. */
    static void pin(Link link, PinReason reason) {
        Handles handles = link.handles;
        if (handles.borrowsLate() && !link.history().pinned) {
            link.history().pinned = true;
            if (handles.sharing) {
                handles.database.ledger.pinned(reason, link.session == null ? null : link.session.lastSql());
            }
        }
    }

    /** Gives the session back, unless the catalog now shows that the caller has changed it. */
    static void detach(Link link, Session held) {
        try {
            link.forEachChild(Child::detach);
            SQLWarning warnings = held.raw.getWarnings();
            if (warnings != null) {
                link.history().warnings = warnings;
            }
        } catch (SQLException | RuntimeException e) {
            held.spoil();
        }
        try {
            if (!Handover.skipUnreadResults(held)) {
                // It could not answer the questions below.
                Losses.keepUnjudged(link, held);
                held.spoil();
                link.returnSession(held);
                return;
            }
            if (held.unjudged.isPending() && held.judge()) {
                pin(link, PinReason.SESSION_STATE);
                return;
            }
            if (link.historyIfAny() instanceof History history) {
                history.insertIds.leave(held);
            }
        } catch (SQLException e) {
            Losses.drop(link, held, e);
            return;
        }
        link.returnSession(held);
    }
}
