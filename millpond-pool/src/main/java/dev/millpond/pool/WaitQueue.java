package dev.millpond.pool;

import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The waiters, longest first. Any of them can leave in constant time. Guarded by the engine's lock. */
final class WaitQueue<T> {
    private final Shelf<T> shelf;
    private @Nullable Waiter<T> head;
    private @Nullable Waiter<T> tail;
    private int size;
    private boolean suspended;
    /** No waiter that parks without a timer has an earlier deadline. */
    private long firstUntimedDeadline = System.nanoTime();

    WaitQueue(Shelf<T> shelf) {
        this.shelf = shelf;
    }

    int size() {
        return size;
    }

    /** How many waiters may be served now. */
    int demand() {
        return suspended ? 0 : size;
    }

    @Nullable
    Waiter<T> first() {
        return head;
    }

    boolean isSuspended() {
        return suspended;
    }

    void suspend(boolean suspend) {
        suspended = suspend;
        shelf.setQueueing(suspended || size > 0);
    }

    void add(Waiter<T> waiter, boolean atHead) {
        join(atHead ? null : tail, waiter, atHead ? head : null);
        size++;
        if (!waiter.timesItself && waiter.deadline - firstUntimedDeadline < 0) {
            firstUntimedDeadline = waiter.deadline;
        }
        shelf.setQueueing(true);
    }

    void remove(Waiter<T> waiter) {
        link(waiter.previous, waiter.next);
        waiter.previous = null;
        waiter.next = null;
        size--;
        shelf.setQueueing(suspended || size > 0);
    }

    void refuse(Waiter<T> waiter, Supplier<PoolException> refusal) {
        remove(waiter);
        waiter.refusal = refusal;
        LockSupport.unpark(waiter.thread);
    }

    void refuseAll(Supplier<PoolException> refusal) {
        while (head != null) {
            refuse(head, refusal);
        }
    }

    /** Has each waiter whose deadline comes before {@code horizon} set its own timer. */
    void warnOfDeadlines(long horizon) {
        if (firstUntimedDeadline - horizon > 0) {
            return;
        }
        firstUntimedDeadline = horizon + Settings.NEVER;
        for (Waiter<T> waiter = head; waiter != null; waiter = waiter.next) {
            if (waiter.timesItself) {
                continue;
            }
            if (waiter.deadline - horizon <= 0) {
                waiter.timesItself = true;
                LockSupport.unpark(waiter.thread);
            } else if (waiter.deadline - firstUntimedDeadline < 0) {
                firstUntimedDeadline = waiter.deadline;
            }
        }
    }

    private void join(@Nullable Waiter<T> before, Waiter<T> waiter, @Nullable Waiter<T> after) {
        link(before, waiter);
        link(waiter, after);
    }

    private void link(@Nullable Waiter<T> before, @Nullable Waiter<T> after) {
        if (before == null) {
            head = after;
        } else {
            before.next = after;
        }
        if (after == null) {
            tail = before;
        } else {
            after.previous = before;
        }
    }
}
