package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.DrawnIds;

/** Whose {@code LAST_INSERT_ID()} and kin a session holds. */
public final class SessionIds {
    /** Reads and clears them on the server. */
    public final DrawnIds server;

    /** The stamp with which a caller claimed them, or 0 if no caller's are there. */
    public long owner;

    /** Whether values of an earlier owner may lie beneath the present owner's. */
    public boolean mixed;

    /** Whether an id that the init SQL drew may still be there. */
    public boolean mayHoldLogins;

    SessionIds(DrawnIds server, boolean mayHoldLogins) {
        this.server = server;
        this.mayHoldLogins = mayHoldLogins;
    }

    /** Notes that the server has forgotten every caller's. */
    public void cleared() {
        owner = 0;
        mixed = false;
    }
}
