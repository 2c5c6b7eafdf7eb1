package dev.millpond.redis;

import dev.millpond.pool.Action;
import dev.millpond.pool.Loan;
import dev.millpond.pool.Pool;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A borrowed connection. If the stack or the heap is too full to end the loan, the pool closes the connection later. */
final class WireLoan extends Loan<Wire> {
    private final Pool<Wire> pool;
    private @Nullable Wire wire;

    WireLoan(Pool<Wire> pool) {
        this.pool = pool;
    }

    /** Waits for a connection, with null for the pool's own timeout. */
    void take(@Nullable Duration patience) throws InterruptedException {
        if (patience == null) {
            borrow(pool);
        } else {
            borrow(pool, patience);
        }
        wire = resource();
    }

    boolean takeUnlessAllAreLent() throws InterruptedException {
        wire = tryBorrowOrOpen(pool) ? resource() : null;
        return wire != null;
    }

    /** Exchanges the connection for another, ahead of other waiters. */
    void replace() throws InterruptedException {
        replaceResource();
        wire = resource();
    }

    /** The connection that was borrowed last. */
    Wire wire() {
        if (wire == null) {
            throw new IllegalStateException("Nothing was borrowed");
        }
        return wire;
    }

    /** Returns the connection, or discards it if it is in the middle of an exchange. */
    void end() {
        end(wire != null && !wire.busy, null);
    }

    void discard() {
        end(false, null);
    }

    /**
     * The pool runs any clean-up in the background before it lends a sound connection again. One that lacks a login is
     * never kept, since its successor may get one.
     */
    void end(boolean sound, @Nullable Action<Wire> cleanUp) {
        try {
            if (!sound || wire().lacksLogin) {
                discardResource();
            } else if (cleanUp == null) {
                giveBack();
            } else {
                giveBack(returned -> cleanUp);
            }
        } catch (Error e) {
            abandonResource(); // Not thrown on, or it would hide the outcome of a command that is complete.
        }
    }
}
