package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Session;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Wrapper;
import org.jspecify.annotations.Nullable;

/** JDBC's {@code Wrapper}, for every kind of handle. A null type is left for the driver to answer. */
final class Unwrapping {
    private Unwrapping() {}

    static boolean isOwn(@Nullable Class<?> type, Object handle) {
        return type != null && type.isInterface() && type.isInstance(handle);
    }

    static boolean wraps(Wrapper raw, @Nullable Class<?> type) throws SQLException {
        return (type != null && type.isInstance(raw)) || raw.isWrapperFor(type);
    }

    /** Gives the caller one of the driver's own objects, with which it can do anything unseen. */
    static <T> T unwrap(Link link, Session from, Wrapper raw, Class<T> type) throws SQLException {
        T inner = type != null && type.isInstance(raw) ? type.cast(raw) : raw.unwrap(type);
        link.undoLeftovers(from);
        from.emptyOutParameters();
        link.history().insertIds.drawUnseen(link, from);
        if (raw instanceof Connection) {
            from.unwrapped.watchConnection(() -> link.isLockedByCurrentThread() && !link.has(Link.BINDING));
        } else {
            // What the caller adds to the driver's statement, a call of the pool's would send.
            from.unwrapped.assumeAnything();
        }
        Sharing.pin(link, PinReason.UNWRAPPED);
        if (link.handles.placement instanceof Placement placement) {
            placement.commits.unwrapped(link);
        }
        return inner;
    }
}
