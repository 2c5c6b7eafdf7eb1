package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Interrupt;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;

/** Readies a session for a text that leaves a value for a later one, or that asks for one: ids, counts, OUT parameters. */
final class EarlierValues {
    private EarlierValues() {}

    /**
     * Returns the text to run.
     *
     * @param mayQuery false where a query of the pool's would change what {@code ROW_COUNT()} or {@code LOCK} does
     */
    static String guard(Link link, String sql, SqlTraits traits, boolean mayQuery, Session held) throws SQLException {
        if (traits.mayReadOutParameters()) {
            held.emptyOutParameters();
        }
        if (traits.leavesRowCount()) {
            Sharing.pin(link, PinReason.ROW_COUNT);
        }
        if (!traits.setsInsertId() && !traits.readsInsertId() && !traits.isProvisional()) {
            return sql;
        }
        try (Interrupt unused = Interrupt.setAside()) {
            return link.history().insertIds.before(sql, traits, mayQuery, link, held);
        }
    }
}
