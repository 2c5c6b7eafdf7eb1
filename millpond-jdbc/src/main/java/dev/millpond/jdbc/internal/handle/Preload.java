package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.pool.internal.Classes;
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
        Classes.initialize(
                ConnectionHandle.class,
                PreparedHandle.class,
                ResultSetHandle.class,
                Replay.class,
                Results.class,
                Values.class);
    }
}
