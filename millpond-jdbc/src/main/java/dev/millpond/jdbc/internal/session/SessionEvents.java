package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.ResetReason;
import java.util.function.Supplier;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;

/** Tells Flight Recorder what the {@link Ledger} counts. Loaded only once the recorder has been started. */
final class SessionEvents {
    private SessionEvents() {}

    static void record(String pool, Enum<?> reason, Supplier<String> sql) {
        SessionEvent event = reason instanceof ResetReason
                ? new Reset()
                : reason instanceof PinReason ? new Pin() : new Replacement();
        if (event.shouldCommit()) {
            event.pool = pool;
            event.reason = reason.name();
            event.sql = sql.get();
            event.commit();
        }
    }

    @Category("Millpond")
    abstract static class SessionEvent extends Event {
        @Label("Pool")
        String pool = "";

        @Label("Reason")
        String reason = "";

        @Label("SQL")
        @Description("Without its values")
        String sql = "";
    }

    @Name("dev.millpond.SessionReset")
    @Label("Session Reset")
    @Description("A session was cleaned between two borrowers")
    @StackTrace(false)
    static final class Reset extends SessionEvent {}

    @Name("dev.millpond.SessionReplaced")
    @Label("Session Replaced")
    @Description("A connection was closed because it could not be cleaned")
    @StackTrace(false)
    static final class Replacement extends SessionEvent {}

    @Name("dev.millpond.SessionPinned")
    @Label("Session Pinned")
    @Description("A shared connection keeps its session until it is closed")
    static final class Pin extends SessionEvent {}
}
