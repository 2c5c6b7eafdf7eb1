package dev.millpond.coroutine;

import org.jspecify.annotations.Nullable;

/**
 * The threads on one side of a channel: those that wait, oldest first, and those that were served while parked and
 * have yet to resume. Only the first of the latter has been unparked; each wakes the next. Guarded by the channel's
 * lock.
 */
final class WaitQueue {
    private @Nullable Waiter waiting;
    private @Nullable Waiter waking;
    private int size;

    /** The longest waiter. It may be stale: one that has given up, or whose select completed elsewhere. */
    @Nullable
    Waiter first() {
        return waiting;
    }

    int size() {
        return size;
    }

    void addLast(Waiter waiter) {
        waiting = waiter.appendTo(waiting);
        waiter.place = Waiter.Place.WAITING;
        size++;
    }

    void addFirst(Waiter waiter) {
        addLast(waiter);
        waiting = waiter; // The list is a circle.
    }

    /** Lines up a served waiter to be woken. Returns its thread if the caller must unpark it. */
    @Nullable
    Thread wakeInTurn(Waiter waiter) {
        Waiter first = waking;
        if (first != null && first.thread.isVirtual() != waiter.thread.isVirtual()) {
            return waiter.thread; // A platform thread must not depend on a free carrier.
        }
        waking = waiter.appendTo(first);
        waiter.place = Waiter.Place.WAKING;
        return first == null ? waiter.thread : null;
    }

    /** Takes a waiter off whichever list holds it. Returns a thread that the caller must unpark, if any. */
    @SuppressWarnings("ReferenceEquality") // Nodes have no other equality.
    @Nullable
    Thread remove(Waiter waiter) {
        Waiter.Place place = waiter.place;
        waiter.place = null;
        if (place == Waiter.Place.WAITING) {
            waiting = waiter.removeFrom(waiting);
            size--;
        } else if (place == Waiter.Place.WAKING) {
            boolean wasFirst = waking == waiter;
            waking = waiter.removeFrom(waking);
            return wasFirst && waking != null ? waking.thread : null;
        }
        return null;
    }
}
