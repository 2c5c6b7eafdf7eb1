package dev.millpond.pool;

import dev.millpond.pool.Engine.Patience;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The base of anything that holds a pooled resource. Most code wants {@link Lease}. Extend this to make a handle of
 * your own be the loan, so that a borrow allocates one object and callers never see the resource:
 *
 * {@snippet :
 * final class Printer extends Loan<Socket> implements AutoCloseable {
 *     Printer(Pool<Socket> pool) throws InterruptedException { borrow(pool); }
 *     void print(byte[] page) throws IOException { resource().getOutputStream().write(page); }
 *     public void close() { giveBack(); }
 * }
 * }
 *
 * <p>A loan holds one resource at a time, and may borrow again after it has given that back.
 */
public abstract class Loan<T> {
    private @Nullable Slot<T> slot;
    private long ticket;

    /** Starts with no resource. */
    protected Loan() {}

    /** Borrows as {@link Pool#get()} does. */
    protected final void borrow(Pool<T> pool) throws InterruptedException {
        Slot<T> hinted = pool.hot.takeHinted();
        hold(hinted != null ? hinted : pool.borrowing.borrow(Patience.RETURN, pool.borrowing.timeout()));
    }

    /** Borrows as {@link Pool#get(Duration)} does. */
    protected final void borrow(Pool<T> pool, Duration timeout) throws InterruptedException {
        Slot<T> hinted = pool.hot.takeHinted();
        hold(hinted != null ? hinted : pool.borrowing.borrow(Patience.RETURN, Settings.nanos(timeout)));
    }

    /**
     * Borrows for a handle that was given out with no resource, and whose caller may have taken a lock since. If the pool's
     * holders wait for that lock, none would come back. So when the queue stands still and this thread's stack shows it to
     * be the lock's owner, it gets a <i>spare</i>: a resource above the maximum. Returns whether it got the first
     * of a stall.
     *
     * @param timeout null for the pool's own
     */
    protected final boolean borrowLate(Pool<T> pool, @Nullable Duration timeout) throws InterruptedException {
        Slot<T> taken = pool.hot.takeHinted();
        if (taken == null) {
            long nanos = timeout == null ? pool.borrowing.timeout() : Settings.nanos(timeout);
            taken = pool.borrowing.borrow(Patience.SPARE, nanos);
        }
        return hold(taken) && taken != null && taken.firstInStall;
    }

    /** Borrows as {@link Pool#tryGet()} does, and says whether it did. */
    protected final boolean tryBorrow(Pool<T> pool) {
        return tryBorrow(pool, Settings.NEVER);
    }

    /** Borrows as {@link Pool#tryGet(Duration)} does, and says whether it did. */
    protected final boolean tryBorrow(Pool<T> pool, Duration patience) {
        return tryBorrow(pool, Settings.nanos(patience));
    }

    final boolean tryBorrow(Pool<T> pool, long patience) {
        Slot<T> hinted = pool.hot.takeHinted();
        return hold(hinted != null ? hinted : pool.borrowing.tryBorrow(patience));
    }

    /**
     * Borrows an idle resource if nobody is queued, and says whether it did. It never waits. A check that is due, or an
     * open for which there is room, starts in the background for a later call.
     */
    protected final boolean borrowIfIdle(Pool<T> pool) {
        return tryBorrow(pool, 0);
    }

    /** Borrows as {@link Pool#tryGetOrOpen()} does, and says whether it did. */
    protected final boolean tryBorrowOrOpen(Pool<T> pool) throws InterruptedException {
        Slot<T> hinted = pool.hot.takeHinted();
        return hold(hinted != null ? hinted : pool.borrowing.borrow(Patience.OPEN, pool.borrowing.timeout()));
    }

    /** Holds what {@code other} held, which then holds nothing. Call it while this loan holds nothing itself. */
    protected final void takeOver(Loan<T> other) {
        ticket = other.ticket;
        slot = other.slot;
        other.slot = null;
    }

    /** Whether a resource is held: false once it was given back, discarded, or taken away by the pool. */
    protected final boolean holds() {
        Slot<T> held = slot;
        return held != null && held.isHeld(ticket);
    }

    /**
     * The resource. The calling thread becomes the holder that the pool's reports name.
     *
     * @throws IllegalStateException if none is held
     */
    protected final T resource() {
        T held = resourceIfHeld();
        if (held == null) {
            throw new IllegalStateException(
                    "This lease has ended: it was closed or discarded, or the pool took it back. Borrow again.");
        }
        return held;
    }

    /** As {@link #resource()}, but null if none is held. */
    protected final @Nullable T resourceIfHeld() {
        Slot<T> held = slot;
        if (held == null || !held.isHeld(ticket)) {
            return null;
        }
        held.heldBy(Thread.currentThread());
        T handle = held.handle;
        if (handle == null) {
            return held.resource;
        }
        // If another thread has ended this loan meanwhile, the handle may be the next borrower's.
        VarHandle.acquireFence();
        return held.isHeld(ticket) ? handle : null;
    }

    /** Returns the resource to the pool. Does nothing if none is held. */
    protected final void giveBack() {
        Slot<T> held = slot;
        if (held == null) {
            return;
        }
        try {
            HotSlots<T> hot = held.hot;
            if (!hot.isPlain() || !held.tryFree(ticket)) {
                held.engine.borrowing().giveBack(held, ticket, null);
            } else if (hot.isQueueing()) {
                held.engine.freedBesideWaiter(held);
            }
        } catch (Error e) {
            held.abandoned = ticket;
            throw e;
        }
    }

    /**
     * Returns the resource after {@code tidy} has run on this thread, at most once even if threads race to close. If
     * it returns an action, the pool runs that in the background before it lends the resource again. If either throws,
     * the resource is discarded.
     */
    protected final void giveBack(Function<? super T, @Nullable Action<? super T>> tidy) {
        Slot<T> held = slot;
        if (held != null) {
            try {
                held.engine.borrowing().giveBack(held, ticket, tidy);
            } catch (Error e) {
                held.abandoned = ticket;
                throw e;
            }
        }
    }

    /** Closes the resource in the background and gives its place back. Does nothing if none is held. */
    protected final void discardResource() {
        Slot<T> held = slot;
        if (held != null) {
            try {
                held.engine.borrowing().discard(held, ticket);
            } catch (Error e) {
                held.abandoned = ticket;
                throw e;
            }
        }
    }

    /** Discards the resource and waits for another at the head of the queue, since this caller has had its wait. */
    protected final void replaceResource() throws InterruptedException {
        Slot<T> held = slot;
        if (held == null) {
            throw new IllegalStateException("Nothing was borrowed, so nothing can be replaced.");
        }
        hold(held.engine.borrowing().replace(held, ticket));
    }

    /**
     * Leaves the resource for the pool to abort and close within a moment. It allocates nothing and calls nothing, so
     * it suits a handler of {@code StackOverflowError} or {@code OutOfMemoryError}. Does nothing if none is held.
     */
    protected final void abandonResource() {
        Slot<T> held = slot;
        if (held != null) {
            held.abandoned = ticket;
        }
    }

    /** Notes that no other thread can end this loan. */
    final void confine() {
        if (slot != null) {
            slot.confine(ticket);
        }
    }

    /** Both paths of a borrow share one call to this. A rare call is not inlined, and would put the loan on the heap. */
    private boolean hold(@Nullable Slot<T> taken) {
        if (taken == null) {
            return false;
        }
        try {
            taken.heldBy(Thread.currentThread());
            ticket = taken.ticket();
        } catch (Error e) {
            taken.abandoned = Slot.ANY_TICKET;
            throw e;
        }
        slot = taken;
        return true;
    }
}
