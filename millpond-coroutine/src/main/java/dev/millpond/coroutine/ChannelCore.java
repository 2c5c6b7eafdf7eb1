package dev.millpond.coroutine;

import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The state of a {@link Channel}: a ring of items and a queue of waiters on each side, under one lock.
 *
 * <h2>Rules</h2>
 *
 * <ol>
 *   <li>Pushers wait only while the ring is full, and poppers only while it is empty. Whoever changes that finishes the
 *       longest waiter's operation for it, before unlocking. A waiter never retries, so nobody can overtake it.
 *   <li>A wait ends in one step: for a {@link Waiter} a compare-and-set, for a {@linkplain FrontSlots slot} a write
 *       under the lock. Either the hand-off wins, and the operation succeeds though its time is up, or the waiter does,
 *       and the item stays where it was. A select's waiters share one state, so exactly one of them is served.
 *   <li>No thread unparks another or runs a caller's code while it holds the lock, and only a select waits then: it
 *       spins briefly for its next lock.
 * </ol>
 *
 * <h2>Why it is fast</h2>
 *
 * <p>Three costs matter. An operation on a cache line that the core already owns takes a few tens of nanoseconds at
 * most; fetching the line from another core takes several times that; parking and waking takes several times that
 * again. So the aim is long runs of operations by one core, and few parks.
 *
 * <ul>
 *   <li>A thread that finds the lock held, or has to wait, stays off the line for about as long as the other side needs
 *       to fill or drain the ring ({@link Pacing#pauseAfter}). The line then moves once per batch, not per item.
 *   <li>The first waiter spins briefly in a slot beside the lock, and allocates nothing. {@link Pacing} turns this off
 *       where it does not pay, and stops a spinning pair from keeping its carriers.
 *   <li>Served waiters are woken one at a time, each by the one before ({@link WaitQueue}). Waking a hundred pushers at
 *       once would only have ninety-nine find the ring full and park again; this way pushers and poppers alternate in
 *       the scheduler's queue. A waiter passes the turn on before it returns, so no caller's code can hold it up.
 * </ul>
 *
 * <p>Rejected: a lock-free ring or segment list moves a line between cores for every item, and makes select a protocol
 * of its own, where here it just takes every lock in order. Letting newcomers barge, as the JDK's queues do, saves
 * parks but lets waiters starve.
 */
abstract class ChannelCore extends FrontSlots {
    static final int UNBOUNDED = Integer.MAX_VALUE;
    static final int LARGEST_RING = 1 << 30;

    private static final int SMALLEST_RING = 16;
    private static final int KEPT_RING = 4096;
    private static final Object[] NO_RING = {};
    private static final AtomicLong IDS = new AtomicLong();

    // Guarded by the lock. The ring's size is a power of two, and follows the length up and down.
    private int head;
    private int length;
    private int pauseNanos = Pacing.SHORTEST_PAUSE_NANOS;
    boolean closed;
    private @Nullable Object[] ring = NO_RING;
    private @Nullable Thread toWake;

    final int capacity;
    /** The order in which a select takes locks. */
    final long id = IDS.incrementAndGet();

    final Pacing pacing = new Pacing();
    private final WaitQueue pushers = new WaitQueue();
    private final WaitQueue poppers = new WaitQueue();

    ChannelCore(int capacity) {
        this.capacity = capacity;
    }

    @Override
    final int pauseNanos() {
        return pauseNanos; // Read without the lock: it is only a hint.
    }

    /**
     * Pushes {@code item}, or pops if that is null. Returns the popped item, {@code PUSHED} or {@code CLOSED}; or null
     * if the time ran out or the thread was interrupted, whose status is left set.
     */
    final @Nullable Object transfer(@Nullable Object item, long nanos) {
        Waiter waiter = null;
        lock();
        try {
            Object outcome = attempt(item);
            if (outcome != null || nanos == 0) {
                return outcome;
            }
            if (!(queue(item != null).first() == null && pacing.shouldSpin() && occupySlot(item))) {
                waiter = new Waiter(item, null, 0);
                enqueue(waiter);
            }
        } finally {
            unlockAndWake();
        }
        return await(item, waiter, nanos);
    }

    /** Like {@link #transfer}, but never waits. The caller holds the lock, and must wake whom {@link #release} says. */
    final @Nullable Object attempt(@Nullable Object item) {
        return item == null ? take() : put(item);
    }

    /** The caller holds the lock, under which its {@link #attempt} has just failed. */
    final void enqueue(Waiter waiter) {
        queue(waiter.pushing).addLast(waiter);
    }

    /** Every waiter ends here, whether served or not. */
    final void leave(Waiter waiter) {
        lock();
        toWake = queue(waiter.pushing).remove(waiter);
        unlockAndWake();
    }

    /** Unlocks, and returns a thread that the caller must unpark, if any. */
    final @Nullable Thread release() {
        Thread thread = toWake;
        if (thread != null) {
            toWake = null;
        }
        unlock();
        return thread;
    }

    final void closeAndWake() {
        lock();
        closed = true;
        if (pusherInSlot()) {
            servePusherInSlot(CLOSED);
        }
        if (popperInSlot()) {
            servePopperInSlot(CLOSED);
        }
        // All are woken from here, not in turn: closing is often a broadcast. No one joins a queue any more.
        for (Waiter waiter; (waiter = pushers.first() != null ? pushers.first() : poppers.first()) != null; ) {
            if (claim(waiter, CLOSED) == Waiter.PARKED) {
                toWake = waiter.thread;
            }
            unlockAndWake();
            lock();
        }
        unlock();
    }

    final Channel.Stats snapshot() {
        lock();
        try {
            return new Channel.Stats(
                    length,
                    capacity,
                    pushers.size() + (pusherInSlot() ? 1 : 0),
                    poppers.size() + (popperInSlot() ? 1 : 0),
                    popped + length,
                    popped,
                    closed);
        } finally {
            unlock();
        }
    }

    private @Nullable Object await(@Nullable Object item, @Nullable Waiter queued, long nanos) {
        long start = Waits.start(nanos);
        Waiter waiter = queued;
        if (waiter == null) {
            spinInSlot(item, pacing);
            Object outcome;
            lock();
            try {
                outcome = vacateSlot(item);
                if (outcome == null) {
                    waiter = new Waiter(item, null, 0);
                    queue(waiter.pushing).addFirst(waiter);
                } else if (capacity > 0) {
                    pauseNanos = Pacing.pauseAfter(item == null ? length : capacity - length, capacity);
                }
            } finally {
                unlock();
            }
            pacing.spun(outcome != null);
            if (waiter == null) {
                makeWay();
                return outcome;
            }
        }
        waiter.park(this, nanos, start);
        makeWay(); // Before the turn is passed on, so that the whole chain of wake-ups makes way.
        leave(waiter);
        return waiter.winner() == Waiter.ABANDONED ? null : waiter.item;
    }

    final void makeWay() {
        pacing.makeWay((int) popped); // Read without the lock: it is only a hint.
    }

    private @Nullable Object put(Object item) {
        if (closed) {
            return CLOSED;
        }
        if (length == 0 && givePopper(item)) {
            popped++;
            return PUSHED;
        }
        if (length == capacity) {
            return null;
        }
        if (length == ring.length) {
            if (length == LARGEST_RING) {
                throw new IllegalStateException("An unbounded channel holds at most " + LARGEST_RING
                        + " items, and this one is full. Use Channel.buffered to hold producers back.");
            }
            resize(Math.max(SMALLEST_RING, 2 * length));
        }
        append(item);
        return PUSHED;
    }

    private @Nullable Object take() {
        if (ring.length > KEPT_RING && length < ring.length / 4) {
            resize(ring.length / 2); // First, so that running out of memory loses no item.
        }
        Object offered = length == capacity && !closed ? takeFromPusher() : null;
        Object item = offered;
        if (length > 0) {
            item = ring[head];
            ring[head] = null;
            head = (head + 1) & (ring.length - 1);
            length--;
            if (offered != null) {
                append(offered);
            }
        }
        if (item == null) {
            return closed ? CLOSED : null;
        }
        popped++;
        return item;
    }

    private boolean givePopper(Object item) {
        if (popperInSlot()) {
            servePopperInSlot(item);
            return true;
        }
        for (Waiter popper; (popper = poppers.first()) != null; ) {
            if (serve(popper, item)) {
                return true;
            }
        }
        return false;
    }

    private @Nullable Object takeFromPusher() {
        if (pusherInSlot()) {
            return servePusherInSlot(PUSHED);
        }
        for (Waiter pusher; (pusher = pushers.first()) != null; ) {
            Object item = pusher.item;
            if (serve(pusher, PUSHED)) {
                return item;
            }
        }
        return null;
    }

    /** Dequeues a waiter and completes its operation; false if it was stale. */
    private boolean serve(Waiter waiter, Object outcome) {
        int before = claim(waiter, outcome);
        if (before == Waiter.PARKED) {
            toWake = queue(waiter.pushing).wakeInTurn(waiter);
        }
        return before == Waiter.PARKED || before == Waiter.AWAKE;
    }

    private int claim(Waiter waiter, Object outcome) {
        queue(waiter.pushing).remove(waiter);
        waiter.item = outcome;
        return waiter.claim();
    }

    private void append(Object item) {
        ring[(head + length) & (ring.length - 1)] = item;
        length++;
    }

    private void resize(int size) {
        @Nullable Object[] resized = new Object[size];
        int beforeWrap = Math.min(length, ring.length - head);
        System.arraycopy(ring, head, resized, 0, beforeWrap);
        System.arraycopy(ring, 0, resized, beforeWrap, length - beforeWrap);
        ring = resized;
        head = 0;
    }

    private WaitQueue queue(boolean pushing) {
        return pushing ? pushers : poppers;
    }

    private void unlockAndWake() {
        Thread thread = release();
        if (thread != null) {
            Parking.current.unpark(thread);
        }
    }
}
