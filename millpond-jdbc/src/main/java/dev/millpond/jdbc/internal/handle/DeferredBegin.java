package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Transactions;
import java.sql.SQLException;

/**
 * A connection's transaction while it has not begun on the server.
 *
 * <p>Under PostgreSQL's READ COMMITTED each statement has a snapshot of its own, so the plain reads that open a
 * transaction give the same before it. The first statement of any other kind begins it on the server. Until then the
 * connection only notes that it has {@linkplain Link#READ_OUTSIDE read}, or that a read has {@linkplain
 * History#failedRead failed}; whatever would show the difference makes the transaction real first.
 */
final class DeferredBegin {
    private DeferredBegin() {}

    static void noteRead(Link link) {
        link.mark(Link.READ_OUTSIDE, !link.wanted.autoCommit());
    }

    static SQLException noteFailedRead(Link link, SQLException failure) {
        noteRead(link);
        if (link.has(Link.READ_OUTSIDE)) {
            link.history().failedRead = failure;
        }
        return failure;
    }

    static boolean hasFailedRead(Link link) {
        return link.has(Link.READ_OUTSIDE)
                && link.historyIfAny() instanceof History history
                && history.failedRead != null;
    }

    /** The transaction has ended, or is about to begin on the server. */
    static void forgetReads(Link link) {
        if (hasFailedRead(link)) {
            link.history().failedRead = null;
        }
        link.mark(Link.READ_OUTSIDE, false);
    }

    /** Begins it, for a call that behaves differently inside one and would not begin it itself. */
    static void begin(Link link) throws SQLException {
        if (link.has(Link.READ_OUTSIDE)) {
            Session held = link.ready();
            if (!held.inTransaction()) {
                Transactions.join(held);
                held.dialect.execute("SELECT 1");
            }
            forgetReads(link);
        }
    }

    /** From here on the server and the driver treat the transaction as they would have, had the read been in it. */
    static void abort(Link link, Session held) throws SQLException {
        try {
            Transactions.join(held);
            held.dialect.execute("SELECT 'an earlier statement of this transaction has failed'::int");
        } catch (SQLException e) {
            if (held.isLostBy(e, true)) {
                throw e;
            }
            // The driver gives this error as the cause of the transaction's later ones.
            if (e.getCause() == null) {
                e.initCause(link.history().failedRead);
            }
        }
        forgetReads(link);
    }
}
