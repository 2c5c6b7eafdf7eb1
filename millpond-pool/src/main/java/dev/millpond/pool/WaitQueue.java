package dev.millpond.pool;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The waiters, longest first. Any of them can leave in constant time. Guarded by the engine's lock. */
final class WaitQueue<T> {
    private final HotSlots<T> hot;
    private @Nullable Waiter<T> head;
    private @Nullable Waiter<T> tail;
    private int size;
    private int late;
    private long served;
    private boolean suspended;
    private long timeouts;
    private long lastArrival;
    /** No waiter that parks without a timer has an earlier deadline. */
    private long firstUntimedDeadline = System.nanoTime();

    WaitQueue(HotSlots<T> hot) {
        this.hot = hot;
    }

    int size() {
        return size;
    }

    /** How many waiters may be served now. If any, the first is one that still waits. */
    int demand() {
        // Only an error leaves such a waiter in the queue.
        while (head != null && (head.abandoned || head.isAnswered())) {
            head.wake();
            remove(head);
        }
        return suspended ? 0 : size;
    }

    long timeouts() {
        return timeouts;
    }

    /** When the newest waiter came: a clock that costs a returning thread nothing. A racing read is harmless. */
    long lastArrival() {
        return lastArrival;
    }

    boolean endsInVirtualThread() {
        return tail != null && tail.thread.isVirtual();
    }

    boolean hasWaiterSince(long time) {
        return demand() > 0 && tail != null && tail.since - time >= 0;
    }

    List<Waiter<T>> waitersAmong(Set<Thread> threads) {
        List<Waiter<T>> found = new ArrayList<>();
        for (Waiter<T> waiter = head; waiter != null && found.size() < threads.size(); waiter = waiter.next) {
            if (threads.contains(waiter.thread) && !waiter.abandoned && !waiter.isAnswered()) {
                found.add(waiter);
            }
        }
        return found;
    }

    /** Counts the waiters that were served in their turn. */
    long served() {
        return served;
    }

    boolean hasLate() {
        return late > 0 && !suspended;
    }

    List<Waiter<T>> late() {
        List<Waiter<T>> found = new ArrayList<>(late);
        for (Waiter<T> waiter = head; waiter != null; waiter = waiter.next) {
            if (waiter.late) {
                found.add(waiter);
            }
        }
        return found;
    }

    boolean mayServe(Waiter<T> waiter) {
        return !suspended && (waiter == head || waiter.previous != null) && !waiter.abandoned && !waiter.isAnswered();
    }

    boolean isSuspended() {
        return suspended;
    }

    void suspend(boolean suspend) {
        hot.setQueueing(suspend || size > 0);
        suspended = suspend;
    }

    // The links change with no call between them, so that a stack overflow cannot break the chain.

    void add(Waiter<T> waiter, boolean atHead) {
        hot.setQueueing(true);
        if (!waiter.isTimed() && waiter.deadline - firstUntimedDeadline < 0) {
            firstUntimedDeadline = waiter.deadline;
        }
        lastArrival = waiter.since;
        if (head == null || tail == null) {
            head = waiter;
            tail = waiter;
        } else if (atHead) {
            waiter.next = head;
            head.previous = waiter;
            head = waiter;
        } else {
            waiter.previous = tail;
            tail.next = waiter;
            tail = waiter;
        }
        size++;
        late += waiter.late ? 1 : 0;
    }

    private void remove(Waiter<T> waiter) {
        if (waiter.previous == null) {
            head = waiter.next;
        } else {
            waiter.previous.next = waiter.next;
        }
        if (waiter.next == null) {
            tail = waiter.previous;
        } else {
            waiter.next.previous = waiter.previous;
        }
        waiter.previous = null;
        waiter.next = null;
        size--;
        late -= waiter.late ? 1 : 0;
        hot.setQueueing(suspended || size > 0);
    }

    /** Takes the waiter out, unless it has been answered. */
    boolean leave(Waiter<T> waiter) {
        if (waiter.isAnswered()) {
            return false;
        }
        remove(waiter);
        return true;
    }

    boolean timeOut(Waiter<T> waiter) {
        boolean left = leave(waiter);
        timeouts += left ? 1 : 0;
        return left;
    }

    /** Call when there is {@link #demand}. The caller wakes the waiter. */
    Waiter<T> serveFirst(Slot<T> slot, boolean recalled) {
        served++;
        return serve(Objects.requireNonNull(head), slot, recalled);
    }

    Waiter<T> serve(Waiter<T> waiter, Slot<T> slot, boolean recalled) {
        waiter.serve(slot, recalled);
        remove(waiter);
        return waiter;
    }

    void refuse(Waiter<T> waiter, Supplier<PoolException> refusal) {
        waiter.refuse(refusal);
        remove(waiter);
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
        long first = horizon + Settings.NEVER;
        for (Waiter<T> waiter = head; waiter != null; waiter = waiter.next) {
            if (waiter.isTimed()) {
                continue;
            }
            if (waiter.deadline - horizon <= 0) {
                waiter.warnOfDeadline();
            } else if (waiter.deadline - first < 0) {
                first = waiter.deadline;
            }
        }
        firstUntimedDeadline = first;
    }

    void wakeAll() {
        for (Waiter<T> waiter = head; waiter != null; waiter = waiter.next) {
            waiter.wake();
        }
    }
}
