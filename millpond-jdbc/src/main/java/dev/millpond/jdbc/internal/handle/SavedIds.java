package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.DrawnIds;
import dev.millpond.jdbc.internal.driver.Draws;
import dev.millpond.jdbc.internal.session.Session;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The insert ids that a shared connection has taken out of its earlier sessions. */
final class SavedIds {
    /** Values from a session that held others' too. Sorting them costs round trips, so it waits for a question. */
    private record Unsorted(Draws draws, Map<String, String> values) {}

    private final Map<String, String> own = new HashMap<>();
    private @Nullable Unsorted unsorted;

    /** Adds what the caller's draws have left in a session. */
    void takeFrom(Session session, Draws draws) throws SQLException {
        // This becomes the session's last statement.
        session.newStamp();
        Map<String, String> values = own;
        if (session.ids.mixed) {
            values = new HashMap<>();
            unsorted = new Unsorted(draws, values);
        }
        if (session.ids.server.save(draws.texts(), values)) {
            session.ids.mayHoldLogins = false;
            session.ids.cleared();
        }
    }

    /**
     * Keeps those of the unsorted values that are the caller's own. If the last id is {@code needed} and its origin is
     * unknown, they stay unsorted and this returns false.
     */
    boolean sort(DrawnIds server, boolean needed) throws SQLException {
        if (unsorted instanceof Unsorted taken && !taken.draws.addOwn(taken.values, own, server) && needed) {
            return false;
        }
        unsorted = null;
        return true;
    }

    /** As {@link DrawnIds#restore}. */
    @Nullable
    String restore(String sql, DrawnIds server) throws SQLException {
        return server.restore(sql, own);
    }

    /** A plain statement that runs {@code text}, whatever text it is given. */
    static Statement running(String text, Statement statement) {
        return (Statement) Proxy.newProxyInstance(
                SavedIds.class.getClassLoader(), new Class<?>[] {Statement.class}, (proxy, method, arguments) -> {
                    try {
                        arguments[0] = text;
                        return method.invoke(statement, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                });
    }
}
