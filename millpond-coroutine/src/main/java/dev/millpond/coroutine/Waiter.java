package dev.millpond.coroutine;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A push or pop that has to wait, and a node of the circular lists that a channel keeps of them. A select has a waiter
 * for each case, and they share the {@code state} of the first, their leader. One compare-and-set on that state decides
 * between every hand-off, closing, timeout and interrupt that races for the wait.
 */
final class Waiter {
    /** The thread gave up. States from zero up are the index of the waiter that was served. */
    static final int ABANDONED = -1;

    static final int AWAKE = -2;
    static final int PARKED = -3;

    /** Which of a {@link WaitQueue}'s lists holds a waiter. */
    enum Place {
        WAITING,
        WAKING
    }

    private static final VarHandle STATE = Waits.intField(MethodHandles.lookup(), "state");

    final Thread thread = Thread.currentThread();
    final boolean pushing;
    private final Waiter leader;
    private final int index;
    private volatile int state;

    /** The item to push, if any; then the outcome, which {@link #claim} publishes. */
    @Nullable
    Object item;

    // Guarded by the channel's lock.
    Waiter next = this;
    private Waiter previous = this;

    @Nullable
    Place place;

    /** A waiter that pushes {@code item}, or pops if that is null. */
    Waiter(@Nullable Object item, @Nullable Waiter leader, int index) {
        this.item = item;
        this.pushing = item != null;
        this.leader = leader == null ? this : leader;
        this.index = index;
        STATE.set(this, AWAKE); // A plain write: the channel's lock publishes it.
    }

    /** Tries to make this the waiter that ends the wait. Returns the state before: AWAKE or PARKED on success. */
    int claim() {
        int before = (int) STATE.compareAndExchange(leader, AWAKE, index);
        return before == PARKED ? (int) STATE.compareAndExchange(leader, PARKED, index) : before;
    }

    /** The index of the waiter that was served, or a negative number. Called on the leader. */
    int winner() {
        return state;
    }

    /** Keeps the core for a moment, and tells whether that was enough. Called on the leader. */
    boolean spin(int pauseNanos, Pacing pacing) {
        long start = Pacing.pause(pauseNanos);
        while (state == AWAKE) {
            if (!pacing.spinsOn(start)) {
                return false;
            }
        }
        return true;
    }

    /** Sleeps until served, interrupted or out of time, and leaves the interrupt status alone. Called on the leader. */
    void park(Object blocker, long nanos, long since) {
        if (!STATE.compareAndSet(this, AWAKE, PARKED)) {
            return;
        }
        while (state == PARKED) {
            long left = Waits.left(nanos, since);
            if (left <= 0 || thread.isInterrupted()) {
                STATE.compareAndSet(this, PARKED, ABANDONED);
            } else if (left == Waits.FOREVER) {
                Parking.current.park(blocker);
            } else {
                LockSupport.parkNanos(blocker, left);
            }
        }
    }

    /** Joins the end of the list that starts at {@code first}, and returns the list's start. */
    Waiter appendTo(@Nullable Waiter first) {
        if (first == null) {
            return this;
        }
        next = first;
        previous = first.previous;
        previous.next = this;
        first.previous = this;
        return first;
    }

    /** Leaves the list that starts at {@code first}, and returns the list's start. */
    @SuppressWarnings("ReferenceEquality") // Nodes have no other equality.
    @Nullable
    Waiter removeFrom(@Nullable Waiter first) {
        Waiter after = next;
        if (after == this) {
            return null;
        }
        previous.next = after;
        after.previous = previous;
        next = this;
        previous = this;
        return first == this ? after : first;
    }
}
