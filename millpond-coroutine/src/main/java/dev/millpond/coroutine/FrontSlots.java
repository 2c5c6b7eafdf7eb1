package dev.millpond.coroutine;

import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * The place at the head of each of a channel's two queues, for a thread that spins instead of parking. It is a layer of
 * its own so that the JVM lays these fields out next to the lock: a hand-off through a slot then moves one cache line.
 *
 * <p>A slot is free (null), or holds a request, or holds the outcome that its owner has yet to collect. Everything is
 * guarded by the lock, except the look that {@link #spinInSlot} takes.
 */
@SuppressWarnings("ReferenceEquality") // Marks are told from items by identity.
abstract class FrontSlots extends SpinLock {
    /** The outcome of any operation that a closed channel refuses. */
    static final Object CLOSED = new Object();

    /** The outcome of a push that succeeded. */
    static final Object PUSHED = new Object();

    /** The request of a pop. That of a push is its item. */
    private static final Object WANTED = new Object();

    private @Nullable Object pushSlot;
    private @Nullable Object popSlot;

    /** How many items have been popped. It is here because every hand-off writes it. */
    long popped;

    /** Asks to push {@code item}, or to pop if that is null. False if the slot is taken. */
    final boolean occupySlot(@Nullable Object item) {
        if (item == null && popSlot == null) {
            popSlot = WANTED;
            return true;
        }
        if (item != null && pushSlot == null) {
            pushSlot = item;
            return true;
        }
        return false;
    }

    /** Returns when the request seems to have been served, or it is time to park. Called without the lock. */
    final void spinInSlot(@Nullable Object item, Pacing pacing) {
        long start = Pacing.pause(pauseNanos());
        do {
            VarHandle.acquireFence(); // Makes each look a fresh one.
        } while ((item == null ? popSlot == WANTED : pushSlot == item) && pacing.spinsOn(start));
    }

    /** Frees the slot, and returns the outcome of the request, or null if it was not served. */
    final @Nullable Object vacateSlot(@Nullable Object item) {
        Object content;
        if (item == null) {
            content = popSlot;
            popSlot = null;
        } else {
            content = pushSlot;
            pushSlot = null;
        }
        return content == WANTED || content == item ? null : content;
    }

    final boolean popperInSlot() {
        return popSlot == WANTED;
    }

    final boolean pusherInSlot() {
        return pushSlot != null && pushSlot != PUSHED && pushSlot != CLOSED;
    }

    final void servePopperInSlot(Object outcome) {
        popSlot = outcome;
    }

    /** Returns the pusher's item. */
    final @Nullable Object servePusherInSlot(Object outcome) {
        Object item = pushSlot;
        pushSlot = outcome;
        return item;
    }
}
