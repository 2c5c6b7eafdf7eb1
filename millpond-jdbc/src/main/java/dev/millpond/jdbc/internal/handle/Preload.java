package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** Loads what a first statement needs. The thread that starts a JVM's first pool has time for it, during the login. */
public final class Preload {
    private static final AtomicBoolean BEGUN = new AtomicBoolean();

    private Preload() {}

    public static void once(Syntax syntax) {
        if (BEGUN.getAndSet(true)) {
            return;
        }
        new SqlClassifier(syntax).classify("SELECT f(a) FROM t WHERE b = ?");
        for (Class<?> type : List.of(
                ConnectionHandle.class,
                PreparedHandle.class,
                ResultSetHandle.class,
                Replay.class,
                Results.class,
                Values.class)) {
            try {
                MethodHandles.lookup().ensureInitialized(type);
            } catch (IllegalAccessException e) {
                throw new LinkageError(e.toString(), e);
            }
        }
    }
}
