package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Interrupt;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.ResultSet;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * Keeps an earlier borrower's row count and warnings from {@code ROW_COUNT()}, {@code FOUND_ROWS()} and
 * {@code SHOW WARNINGS}.
 *
 * <p>Every statement replaces the row count, so that is the caller's if the session's last stamp is. The other two outlast
 * some statements, so the link notes whether one of its own has replaced them since it came to the session.
 */
final class LastStatement {
    /** A stamp that no session has. */
    private static final long NONE = -1;

    private LastStatement() {}

    static boolean isCallers(Link link, Session held) {
        return held.lastStamp() == link.lastStamp;
    }

    /** Call before each statement. Refuses a question about what is not the caller's. */
    static void guard(Link link, SqlTraits traits, Session held) throws SQLException {
        boolean follows = isCallers(link, held);
        if (!follows && held.lastSql() == null) {
            link.mark(Link.OWNS_FOUND_ROWS | Link.OWNS_WARNINGS, false);
        } else if (follows && link.lastStamp == 0) {
            // Nobody has used the session.
            link.mark(Link.OWNS_FOUND_ROWS, true);
        }
        if ((traits.readsLastStatement() && !follows) || (traits.readsFoundRows() && !link.has(Link.OWNS_FOUND_ROWS))) {
            throw Errors.earlierValueGone("the last statement's row count or warnings", link.handles.sharing);
        }
        if (traits.onlyShowsWarnings() && !link.has(Link.OWNS_WARNINGS)) {
            // The caller has had none, so a connection of its own would show none.
            try (Interrupt unused = Interrupt.setAside()) {
                held.dialect.clearServersWarnings();
            }
        }
    }

    /** @param result what the driver's method returned for this text, if anything */
    static void succeeded(Link link, SqlTraits traits, @Nullable Object result, Session held) {
        boolean mySql = held.dialect.syntax() == Syntax.MYSQL;
        if (traits.findsRows() || (mySql && mayHaveQueried(traits, result))) {
            link.mark(Link.OWNS_FOUND_ROWS, true);
        }
        if (mySql && (traits.usesRelation() || held.dialect.mayHaveWarnings())) {
            link.mark(Link.OWNS_WARNINGS, true);
        }
    }

    /** A procedure has run a query if it has given rows, and may have if its code is not known. */
    private static boolean mayHaveQueried(SqlTraits traits, @Nullable Object result) {
        return result instanceof ResultSet
                || Boolean.TRUE.equals(result)
                || (!traits.isDataStatement()
                        && (traits.leavesRowCount() || traits.callsUnseen() || traits.isOpaque()));
    }

    static void failed(Link link, SQLException failure) {
        // A driver's own errors have no code.
        if (failure.getErrorCode() > 0) {
            link.mark(Link.OWNS_WARNINGS, true);
        }
    }

    /** Notes that no session can answer for the caller's last statement, because none has run it. */
    static void ranNowhere(Link link) {
        link.lastStamp = NONE;
    }
}
