package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Lease;
import org.jspecify.annotations.Nullable;

/** A lease and its session, which stays within reach even if the closing pool takes it back. */
record Borrowed(Lease<Session> lease, Session session) {
    /** Null if there is no lease, or it has already been taken back. */
    static @Nullable Borrowed of(@Nullable Lease<Session> lease) {
        try {
            return lease == null ? null : new Borrowed(lease, lease.value());
        } catch (IllegalStateException takenBack) {
            return null;
        }
    }

    ReadSession lane() {
        return ReadSession.of(session);
    }
}
