package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import java.sql.SQLException;
import java.util.function.BooleanSupplier;

/**
 * Finds out what a holder may have done with the driver's own objects. Some libraries ask for its connection at every
 * borrow only to register their types. So that costs no reset if nothing was written to the socket outside the pool's calls.
 */
public final class UnwrapWatch {
    private final Dialect dialect;
    private final Sockets sockets;
    private final Residue residue;
    private volatile boolean sentUnseen;

    UnwrapWatch(Dialect dialect, Sockets sockets, Residue residue) {
        this.dialect = dialect;
        this.sockets = sockets;
        this.residue = residue;
    }

    /** The holder could do anything unseen. */
    public void assumeAnything() {
        residue.noteUnwrapped(true);
    }

    /** The holder has the driver's connection. {@code inPoolsCall} is asked on each thread that sends. */
    public void watchConnection(BooleanSupplier inPoolsCall) {
        boolean watched = sockets.count() > 0 && dialect.cleaner().restoresDriver();
        if (watched) {
            sockets.onWrite(() -> {
                if (!inPoolsCall.getAsBoolean()) {
                    sentUnseen = true;
                }
            });
        }
        residue.noteUnwrapped(!watched);
    }

    /** Whether the session is dirty only by an unwrapped connection, through which nothing has reached the server. */
    public boolean hasLeftServerAlone() {
        return residue.isOnlyUnwrapped() && !mayHaveSent();
    }

    /** A wrapper may have gone on to a socket that nobody watched. */
    private boolean mayHaveSent() {
        return sentUnseen || dialect.isOutdated();
    }

    /** Call when the holder has gone. */
    void finish() throws SQLException {
        if (residue.unwrapped) {
            sockets.onWrite(null);
            if (mayHaveSent()) {
                assumeAnything();
            }
            sentUnseen = false;
            residue.restoreDriver();
        }
    }
}
