package dev.millpond.jdbc.internal.handle;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Something that is closed with its logical connection. */
abstract class Child {
    final Link link;

    @Nullable
    Child previous;

    @Nullable
    Child next;

    private boolean holding;

    Child(Link link) {
        this.link = link;
    }

    abstract void closeWithConnection() throws SQLException;

    /** Takes its place on the connection's session now, rather than when it is next used. */
    void attach() {}

    /** Lets go of the session, which is about to serve other callers. Never called while {@link #hold} is on. */
    void detach() throws SQLException {}

    /** Leaves on the connection's session what the caller may still be reading, and goes on without it. */
    void leaveBehind(List<Statement> open) throws SQLException {}

    /** Says whether this needs the connection to keep its session. */
    final void hold(boolean needed) {
        if (holding != needed) {
            holding = needed;
            link.holdingChildren += needed ? 1 : -1;
        }
    }
}
