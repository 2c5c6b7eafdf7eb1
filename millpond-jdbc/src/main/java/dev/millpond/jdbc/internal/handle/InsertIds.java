package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;

/**
 * Sees that {@code LAST_INSERT_ID()}, {@code currval} and their kin give one caller that caller's own value, or fail.
 *
 * <p>They refer to an earlier statement, so by the time that one is seen it is too late to keep the session or to clear
 * what another caller left in it. Doing either for every insert would tax the many applications that never ask. So the
 * pool learns: the first such read switches both on, for all its connections.
 */
final class InsertIds {
    /** The stamp that marks a session as holding this caller's values, or 0 if the caller has made none. */
    private long claim;
    /** Whether some of them were left behind on another session. */
    private boolean moved;

    void before(SqlTraits traits, Link link, Session session) throws SQLException {
        Handles handles = link.handles;
        if (traits.readsInsertId()) {
            handles.readsInsertIds = true;
            if (!canRead(session, handles.sharing)) {
                throw Errors.earlierValueGone("the last insert id or sequence value", handles.sharing);
            }
        }
        if (traits.setsInsertId()) {
            if (claim == 0 || session.insertIdOwner != claim) {
                moved |= claim != 0;
                if (session.insertIdOwner != 0) {
                    boolean wanted = handles.readsInsertIds || (moved && !handles.sharing);
                    session.insertIdsMixed =
                            !(wanted && session.dialect.cleaner().clearInsertIds());
                }
                claim = session.nextStamp();
                session.insertIdOwner = claim;
            }
            if (handles.readsInsertIds) {
                link.pin(PinReason.INSERT_ID);
            }
        }
    }

    private boolean canRead(Session session, boolean sharing) throws SQLException {
        if (claim == 0) {
            if (session.insertIdOwner != 0 && session.dialect.cleaner().clearInsertIds()) {
                session.insertIdOwner = 0;
                session.insertIdsMixed = false;
            }
            return session.insertIdOwner == 0 || !sharing;
        }
        if (session.insertIdOwner != claim || (session.insertIdsMixed && (sharing || moved))) {
            return false;
        }
        return !moved || session.dialect.cleaner().hasInsertId();
    }
}
