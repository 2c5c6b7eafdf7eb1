package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.DrawnIds;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Sees that {@code LAST_INSERT_ID()}, {@code currval} and their kin give one caller that caller's own value.
 *
 * <p>They refer to an earlier statement, so by the time that one is seen it is too late to keep the session, or to clear
 * what another caller left in it. Doing either for every insert would tax the many applications that never ask, so the
 * first such read switches both on for the whole pool. Until then a shared connection takes its ids along when it gives
 * its session back, which {@link Lingerers} spares those that are about to close.
 */
final class InsertIds {
    private static final int MOST_TEXTS = 16;

    /** The stamp that marks a session as holding this caller's values, or 0 if none does. */
    private long claim;
    /** Whether the claim rests on more than statements of unknown effects. */
    private boolean inserted;
    /** Whether some of them were lost with another session. */
    private boolean lost;

    /** The ids taken from earlier sessions. */
    private @Nullable Map<String, String> saved;
    /** The texts that may have drawn since, where that can matter. */
    private final Set<String> drawnBy = new HashSet<>();

    private boolean watched;

    /** Set when the connection has stayed open for too long to keep its session for the ids alone. */
    volatile boolean overdue;

    /** Whether the pool's own thread may hold the connection's lock. */
    volatile boolean beingSaved;

    /** Whether the caller has ids that only its session knows. */
    boolean areInSession() {
        return inserted;
    }

    /** Returns the text to run, which is another only where saved ids have to be written into it. */
    String before(String sql, SqlTraits traits, Link link, Session session) throws SQLException {
        String text = sql;
        boolean draws = traits.setsInsertId();
        if (traits.readsInsertId()) {
            link.handles.readsInsertIds = true;
            draws |= saved != null;
            text = saved == null ? (canRead(session, link.handles.sharing) ? sql : null) : restore(sql, session);
            if (text == null) {
                throw Errors.earlierValueGone("the last insert id or sequence value", link.handles.sharing);
            }
        }
        if (draws) {
            draw(text, link, session);
            if (link.handles.readsInsertIds) {
                link.pin(PinReason.INSERT_ID);
            }
        } else if (traits.isProvisional()
                && link.handles.replica == null
                && ids(session).canMove()) {
            // The catalog has yet to tell what its triggers and routines do.
            mayDraw(text, link, session);
        }
        return text;
    }

    /** Notes that the caller is about to run what may draw an id. The text is empty if there is none to see. */
    void draw(String sql, Link link, Session session) throws SQLException {
        mayDraw(sql, link, session);
        inserted = true;
    }

    private void mayDraw(String sql, Link link, Session session) throws SQLException {
        if (!owns(session)) {
            takeOver(link.handles.readsInsertIds && !sql.isEmpty(), session);
        }
        if ((session.insertIdsMixed || link.handles.sharing) && drawnBy.size() <= MOST_TEXTS) {
            drawnBy.add(drawnBy.size() < MOST_TEXTS ? sql : "");
        }
    }

    private void takeOver(boolean likelyAsked, Session session) throws SQLException {
        if (inserted) {
            lost = true;
            saved = null;
        }
        if (session.insertIdOwner != 0) {
            // If this caller draws nothing now, another's id must not pass for its earlier one.
            boolean hasEarlier = saved != null || lost;
            DrawnIds ids = ids(session);
            session.insertIdsMixed = !(hasEarlier ? ids.clear() : likelyAsked && ids.clearIfFree());
        }
        claim(session);
    }

    /** An insert that drew nothing has left another's id on top. */
    private void unmix(Session session) throws SQLException {
        if (owns(session) && session.insertIdsMixed) {
            if (!inserted && session.unjudged.isPending() && !session.inTransaction()) {
                session.judge();
            }
            dropHarmless(session);
            session.insertIdsMixed =
                    !(ids(session).noneDrawnBy(drawnBy) && ids(session).clear());
        }
    }

    private void dropHarmless(Session session) {
        drawnBy.removeIf(text -> {
            SqlTraits traits = session.classifier.classify(text);
            return !text.isEmpty() && !traits.setsInsertId() && !traits.isProvisional();
        });
    }

    private void claim(Session session) {
        claim = session.newStamp();
        session.insertIdOwner = claim;
    }

    private boolean owns(Session session) {
        return claim != 0 && session.insertIdOwner == claim;
    }

    private boolean canRead(Session session, boolean sharing) throws SQLException {
        if (!inserted && !owns(session)) {
            return !lost && (clearOthers(session) || !sharing);
        }
        unmix(session);
        boolean unsure = lost || (sharing && !ids(session).canMove());
        return owns(session)
                && !(session.insertIdsMixed && unsure)
                && (!lost || ids(session).hasAny());
    }

    private static boolean clearOthers(Session session) throws SQLException {
        if (session.insertIdOwner != 0 && ids(session).clear()) {
            session.insertIdOwner = 0;
            session.insertIdsMixed = false;
        }
        return session.insertIdOwner == 0;
    }

    private @Nullable String restore(String sql, Session session) throws SQLException {
        if (inserted && !owns(session)) {
            return null;
        }
        Map<String, String> ids = !owns(session) && saved != null && clearOthers(session) ? saved : take(session);
        String text = ids(session).restore(sql, ids);
        claim(session);
        // Where the text stays, the session itself has them again.
        saved = sql.equals(text) ? null : ids;
        return text;
    }

    private Map<String, String> take(Session session) throws SQLException {
        Map<String, String> ids = saved == null ? new HashMap<>() : saved;
        // This becomes the session's last statement.
        session.newStamp();
        unmix(session);
        if (ids(session).save(drawnBy, ids)) {
            session.insertIdOwner = 0;
            session.insertIdsMixed = false;
        }
        drawnBy.clear();
        claim = 0;
        inserted = false;
        return ids;
    }

    /** Whether a shared connection that needs its session for nothing else should keep it for a moment. */
    boolean keepSession(Link link, Session session) {
        if (!inserted || !owns(session) || !ids(session).canMove() || overdue) {
            return false;
        }
        if (!watched) {
            watched = true;
            link.handles.lingerers.watch(link, this);
        }
        return link.handles.lingerers.areRare();
    }

    /** Takes the ids out of a session that is about to go back. */
    void leave(Session session) throws SQLException {
        if (!owns(session) || !ids(session).canMove()) {
            return;
        }
        dropHarmless(session);
        if (!inserted && drawnBy.isEmpty()) {
            session.insertIdOwner = session.insertIdsMixed ? claim : 0;
            claim = 0;
        } else {
            boolean interrupted = Thread.interrupted();
            try {
                // A connection that has lingered once is not waited for again.
                overdue = true;
                saved = take(session);
            } finally {
                if (interrupted) {
                    Thread.currentThread().interrupt();
                }
            }
        }
    }

    private static DrawnIds ids(Session session) {
        return session.dialect.cleaner().drawnIds();
    }

    /** A plain statement that runs {@code text}, whatever text it is given. */
    static Statement running(String text, Statement statement) {
        return (Statement) Proxy.newProxyInstance(
                InsertIds.class.getClassLoader(), new Class<?>[] {Statement.class}, (proxy, method, arguments) -> {
                    try {
                        arguments[0] = text;
                        return method.invoke(statement, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                });
    }
}
