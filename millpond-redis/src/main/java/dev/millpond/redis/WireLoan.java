package dev.millpond.redis;

import dev.millpond.pool.Action;
import dev.millpond.pool.Loan;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A borrowed connection. Ending the loan never throws: if the stack or the heap is too full for it, the next thread
 * that borrows or returns discards the connection instead.
 */
final class WireLoan extends Loan<Wire> {
    private final WirePool owner;
    private @Nullable Wire wire;

    // Guarded by the owner.
    private boolean unfinished;
    private @Nullable WireLoan nextUnfinished;

    WireLoan(WirePool owner) {
        this.owner = owner;
    }

    /** Waits for a connection, with null for the pool's own timeout. */
    void take(@Nullable Duration patience) throws InterruptedException {
        if (patience == null) {
            borrow(owner.pool);
        } else {
            borrow(owner.pool, patience);
        }
        wire = resource();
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

    /** The pool runs any clean-up in the background before it lends a sound connection again. */
    void end(boolean sound, @Nullable Action<Wire> cleanUp) {
        try {
            if (!sound) {
                discardResource();
            } else if (cleanUp == null) {
                giveBack();
            } else {
                giveBack(returned -> cleanUp);
            }
            if (owner.unfinished != null) {
                finishLeftovers(owner);
            }
        } catch (Throwable e) {
            // This calls and allocates nothing.
            synchronized (owner) {
                if (!unfinished) {
                    unfinished = true;
                    nextUnfinished = owner.unfinished;
                    owner.unfinished = this;
                }
            }
        }
    }

    /** A loan stays listed until it has ended, in case this thread fails too. Ending one twice is harmless. */
    @SuppressWarnings("ReferenceEquality") // The question is whether it is still the head.
    static void finishLeftovers(WirePool owner) {
        for (WireLoan loan; (loan = owner.unfinished) != null; ) {
            loan.discardResource();
            synchronized (owner) {
                if (owner.unfinished == loan) {
                    owner.unfinished = loan.nextUnfinished;
                }
            }
        }
    }
}
