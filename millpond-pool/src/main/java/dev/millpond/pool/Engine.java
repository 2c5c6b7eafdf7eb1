package dev.millpond.pool;

import dev.millpond.pool.internal.Carriers;
import dev.millpond.pool.internal.SpinLock;
import dev.millpond.pool.internal.Timer;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides who gets which resource. It holds the one lock, which also guards its parts: the {@link WaitQueue} of
 * callers, the {@link Slots} of open resources, the {@link Lifecycle} that opens and closes them by way of {@link
 * Jobs}, and the {@link Housekeeper}. No user code, I/O or waiting runs under the lock.
 *
 * <h2>Two speeds</h2>
 *
 * While nobody waits, a borrow is one compare-and-set on one of the {@link HotSlots}, and a return is another. Neither
 * takes the lock, reads a clock or writes anything that another borrower reads.
 *
 * <p>The first waiter closes the gate to the hot slots. From then on newcomers queue, and a return hands its slot to
 * the longest waiter without ever making it free. Letting newcomers barge would save a thread switch, and starve the
 * queue.
 *
 * <p>A return can race with the first waiter. The returner frees the slot and then reads the gate; the waiter closes
 * the gate and then scans the hot slots. All four accesses are volatile, so at least one sees the other, and whichever
 * does serves the queue. A borrower that passed the gate before it closed may win that slot: it came first.
 *
 * <h2>Idleness without a clock</h2>
 *
 * Ten times a second the housekeeper moves every free slot from hot to cold. A borrower that finds no hot slot free
 * takes the cold one that was used last. So only what the load needs is hot, the rest grow old enough to close, and a
 * hot slot is known to have been in use a moment ago.
 *
 * <h2>Errors</h2>
 *
 * Any call can overflow the stack, and any allocation can find the heap full. A handler can then do no more than write
 * a field, so nothing is rolled back. It marks the engine as damaged, or a waiter or loan as abandoned, and the
 * housekeeper closes whatever was left in nobody's hands. Each change is ordered so that stopping part way can lose
 * track of a slot, but never leave it in two places.
 *
 * <h2>Invariants</h2>
 *
 * <ol>
 *   <li>A resource has at most one holder. Every change of holder is a release and an acquire of the slot's state.
 *   <li>Open, opening and closing resources never exceed the maximum, but for {@link Spares}, and every failure gives
 *       its place back.
 *   <li>While anyone waits, a returned resource other than a spare goes to the longest waiter.
 *   <li>No waiter sleeps while a resource is free or could be opened: each change ends in {@link #supply}.
 *   <li>A ticket is good for one loan.
 * </ol>
 */
final class Engine<T> {
    /** How far the carriers may lag before hand-offs make way for other threads. */
    private static final long CARRIER_LAG = TimeUnit.MILLISECONDS.toNanos(2);

    private static final int YIELDS = 8;
    private static final long LONGEST_YIELD = TimeUnit.MILLISECONDS.toNanos(1);

    private final SpinLock lock;
    private final Settings<T> settings;
    private final PoolThreads threads;
    private final HotSlots<T> hot;
    private final WaitQueue<T> queue;
    private final Slots<T> slots;
    private final Jobs<T> jobs;
    private final Spares<T> spares = new Spares<>();
    private final StallWatch<T> stalls;
    private final Lifecycle<T> lifecycle;
    private final Housekeeper<T> housekeeper;
    private final Borrowing<T> borrowing;
    private final Timer timer;
    private final Completion<T> completion;

    private volatile boolean damaged;

    // Guarded by the lock.
    private boolean timerSet;
    private long timerDue;

    Engine(Settings<T> settings, HotSlots<T> hot, Listeners listeners, PoolThreads threads) {
        this.settings = settings;
        this.threads = threads;
        this.lock = threads.newLock();
        this.hot = hot;
        this.queue = new WaitQueue<>(hot);
        this.slots = new Slots<>(this, hot, settings.maximumLifetime());
        this.jobs = new Jobs<>(settings, listeners, threads, this::jobEnded);
        this.stalls = new StallWatch<>(slots, queue, spares, threads, this::change);
        this.lifecycle = new Lifecycle<>(settings, slots, spares, queue, jobs, listeners);
        this.housekeeper = new Housekeeper<>(settings, slots, queue, jobs, lifecycle, listeners);
        this.borrowing = new Borrowing<>(this, settings, hot, listeners);
        this.completion = new Completion<>(this, settings);
        this.timer = threads.timer(this::keepHouse);
    }

    Borrowing<T> borrowing() {
        return borrowing;
    }

    Completion<T> completion() {
        return completion;
    }

    // Borrowing.

    /** What a caller is willing to wait for. */
    enum Patience {
        /** The check of an idle resource. */
        CHECK,
        /** That, or an open. */
        OPEN,
        /** Those, or a return. */
        RETURN,
        /** Those, or a spare. */
        SPARE
    }

    /** Queues the waiter, or serves it at once. Returns false, and does neither, if it would have to wait for more. */
    boolean enqueue(Waiter<T> waiter, Patience patience) {
        return locked(() -> {
            requireOpen();
            if (patience == Patience.CHECK) {
                if (hot.isQueueing() && slots.coldCount() == 0) {
                    return false;
                }
                admit(waiter, false);
                return !dropUnlessChecking(waiter, waiter.since);
            }
            if (patience == Patience.OPEN
                    && (queue.isSuspended() || (queue.size() >= slots.coldCount() && isFull(queue.size())))) {
                return false;
            }
            if (queue.size() >= settings.maximumWaiters()) {
                throw Messages.tooManyWaiters(settings);
            }
            admit(waiter, false);
            return true;
        });
    }

    /** Whether it is plain, without the lock, that others are waiting or everything is lent. */
    boolean isExhausted() {
        // Whoever takes a cold slot queues for a moment. Their count is only a hint here, so it may race.
        return slots.coldCount() == 0 && (hot.isQueueing() || isFull(0)) && !isClosed();
    }

    /** Spares count as held, so a resource may be idle all the same. */
    private boolean isFull(int waiting) {
        return hot.heldCount() + waiting >= lifecycle.maximumSize();
    }

    void discardAndEnqueue(Slot<T> slot, long ticket, Waiter<T> waiter) {
        change(now -> {
            boolean held = discard(slot, ticket, now);
            requireOpen();
            if (!held) {
                throw new IllegalStateException(
                        "This lease has ended, so its resource cannot be replaced. Borrow again.");
            }
            admit(waiter, true);
        });
    }

    /** Takes the waiter out of the queue, unless it has been answered. */
    boolean leave(Waiter<T> waiter) {
        return locked(() -> queue.leave(waiter));
    }

    boolean leaveUnlessChecking(Waiter<T> waiter) {
        return locked(() -> dropUnlessChecking(waiter, System.nanoTime()));
    }

    /** As {@link #leave}, but counts a timeout, and returns what its message should say. */
    Messages.@Nullable Snapshot<T> timeOut(Waiter<T> waiter) {
        return locked(() -> queue.timeOut(waiter) ? housekeeper.snapshot() : null);
    }

    private boolean dropUnlessChecking(Waiter<T> waiter, long now) {
        boolean covered = queue.demand() > 0 && jobs.promptChecks(now) >= queue.demand();
        return (!covered || now - waiter.deadline >= 0) && queue.leave(waiter);
    }

    private void admit(Waiter<T> waiter, boolean atHead) {
        long now = waiter.since;
        keepHouseWithin(Housekeeper.TICK, now);
        queue.add(waiter, atHead);
        // Later waiters need no scan: whoever frees a slot behind a closed gate serves the queue.
        if (queue.size() == 1) {
            serveFromHot();
        }
        supply(now);
    }

    private void serveFromHot() {
        for (Slot<T> slot : hot.slots()) {
            if (queue.demand() == 0) {
                return;
            }
            if (slot.tryWithdraw()) {
                lendToFirst(slot).wake();
            }
        }
    }

    /** Serves waiters from cold slots, and opens what is still wanted. */
    private void supply(long now) {
        while (slots.lastUsed() instanceof Slot<T> slot && queue.demand() > 0) {
            if (settings.checkAfterIdle() > 0 && now - slot.provenAt() < settings.checkAfterIdle()) {
                lendToFirst(slots.takeLastUsed()).wake();
            } else if (queue.demand() > jobs.promptChecks(now)) {
                lifecycle.check(slots.takeLastUsed(), now);
            } else {
                break;
            }
        }
        if (spares.wantedBy instanceof LockOwners.Owner<T> owner) {
            lendSpare(owner, now);
        }
        lifecycle.openAsNeeded(now);
        if (queue.size() > 0) {
            keepHouseWithin(Housekeeper.BEAT, now);
        }
    }

    private void lendSpare(LockOwners.Owner<T> owner, long now) {
        if (!queue.mayServe(owner.waiter())) {
            spares.wantedBy = null;
        } else if (spares.takeFor(owner, queue.served()) instanceof Slot<T> spare) {
            hot.add(spare);
            queue.serve(owner.waiter(), spare, true).wake();
        } else {
            lifecycle.openSpare(owner.waiter(), now);
        }
    }

    private Waiter<T> lendToFirst(Slot<T> slot) {
        hot.add(slot);
        // Idleness shorter than the housekeeper's tick can only be timed by a return that reads the clock.
        return queue.serveFirst(slot, settings.checkAfterIdle() < Housekeeper.TICK);
    }

    // Returning.

    void release(Slot<T> slot, long ticket) {
        if (!hot.isQueueing() && slot.tryFree(ticket)) {
            if (hot.isQueueing()) {
                freedBesideWaiter(slot);
            }
            return;
        }
        try {
            // The wake is a system call, so it is made after the lock is released.
            if (lock.call(() -> handOver(slot, ticket)) instanceof Waiter<T> next) {
                if (Carriers.lagBy(CARRIER_LAG, queue.lastArrival())) {
                    Carriers.wakeLast(next.thread);
                } else {
                    next.wake();
                    if (!next.thread.isVirtual() && !Thread.currentThread().isVirtual()) {
                        makeWayForQueue();
                    }
                }
            }
        } catch (Error e) {
            damaged = true;
            throw e;
        }
    }

    /**
     * Where threads outnumber cores, a returner that runs on comes back to the queue before the holders have had a core,
     * so the queue never empties and every loan costs a sleep and a wake. Offering its core lets a short queue drain.
     * With a core to spare, a yield returns at once.
     */
    @SuppressWarnings("ThreadPriorityCheck")
    private void makeWayForQueue() {
        long start = System.nanoTime();
        for (int i = 0; i < YIELDS && queue.size() < lifecycle.maximumSize(); i++) {
            Thread.yield();
            if (!hot.isQueueing() || System.nanoTime() - start > LONGEST_YIELD) {
                return;
            }
        }
    }

    private @Nullable Waiter<T> handOver(Slot<T> slot, long ticket) {
        if (!slot.endLoan(ticket)) {
            return null;
        }
        if (queue.demand() > 0 && slot.doom() == null && !slot.isSuspect() && settings.checkAfterIdle() > 0) {
            return lendToFirst(slot);
        }
        long now = System.nanoTime();
        slot.used(now);
        if (!lifecycle.divert(slot, now)) {
            slots.putIdle(slot);
        }
        supply(now);
        return null;
    }

    void freedBesideWaiter(Slot<T> slot) {
        change(now -> {
            if (queue.demand() > 0 && slot.tryWithdraw()) {
                lendToFirst(slot).wake();
            }
        });
    }

    void releaseAfter(Slot<T> slot, long ticket, Action<? super T> cleanup) {
        change(now -> {
            if (!slot.endLoan(ticket)) {
                return;
            }
            if (slot.doom() instanceof CloseReason reason) {
                lifecycle.retire(slot, reason, false, now);
            } else {
                jobs.clean(slot, cleanup, now);
            }
        });
    }

    /**
     * No lambda, here or in {@link #suspectAll}: the first call may be the result of a stack overflow, and a lambda that fails
     * to link for want of stack can stay broken for the life of the JVM.
     */
    boolean discard(Slot<T> slot, long ticket) {
        return locked(new Supplier<Boolean>() {
            @Override
            public Boolean get() {
                return discard(slot, ticket, System.nanoTime());
            }
        });
    }

    private boolean discard(Slot<T> slot, long ticket, long now) {
        boolean held = slot.endLoan(ticket);
        if (held) {
            lifecycle.retire(slot, CloseReason.DISCARDED, false, now);
        }
        return held;
    }

    // In the background.

    private void jobEnded(Job job) {
        change(now -> settle(job, now));
        completion.jobEnded();
    }

    private void settle(Job job, long now) {
        if (lifecycle.settle(job, now) instanceof Slot<T> ready && !lifecycle.divert(ready, now)) {
            if (queue.demand() > 0) {
                lendToFirst(ready).wake();
            } else {
                slots.putIdle(ready);
            }
        }
    }

    /** If this throws, the timer runs it again. */
    private void keepHouse() {
        boolean needsCarriers = locked(() -> {
            long now = System.nanoTime();
            timerSet = false;
            boolean needs = queue.endsInVirtualThread();
            for (Job job : jobs.all()) {
                if (job.hasEnded()) {
                    settle(job, now);
                } else {
                    jobs.supervise(job, now);
                    needs |= job.needsCarrier() || !job.hasBegun();
                }
            }
            if (damaged) {
                damaged = false;
                housekeeper.repair(now);
            }
            housekeeper.run(now);
            stalls.run(now);
            supply(now);
            keepHouseWithin(housekeeper.nextRun(now), now);
            endIfDrained();
            return needs;
        });
        if (needsCarriers) {
            Carriers.probe(System.nanoTime());
        }
    }

    private void keepHouseWithin(long nanos, long now) {
        if (nanos < Settings.NEVER && (!timerSet || timerDue - now > nanos)) {
            threads.set(timer, nanos);
            timerSet = true;
            timerDue = now + nanos;
        }
    }

    private void endIfDrained() {
        if (isClosed() && isEmpty()) {
            threads.close();
        }
    }

    private boolean isEmpty() {
        return slots.size() == 0 && jobs.isEmpty();
    }

    // Managing.

    void evictAll() {
        change(lifecycle::evictAll);
    }

    void refuseWaiters(Throwable cause) {
        change(now -> queue.refuseAll(() -> Messages.openFailed(settings.name(), cause)));
    }

    void suspectAll() {
        change(new LongConsumer() {
            @Override
            public void accept(long now) {
                lifecycle.suspectAll(now);
            }
        });
    }

    void resize(int minimumIdle, int maximumSize) {
        change(now -> lifecycle.resize(minimumIdle, maximumSize, now));
    }

    void suspend(boolean suspend) {
        change(now -> {
            queue.suspend(suspend && !isClosed());
            serveFromHot();
        });
    }

    void setHooked(Supplier<Boolean> hooked) {
        lock.run(() -> hot.setHooked(hooked.get()));
    }

    /** Has the pool open up to its maximum for the next {@code nanos}. */
    void fillFor(long nanos) {
        change(now -> lifecycle.fillUntil(now + nanos));
    }

    /** Begins to close, or shortens the grace period. */
    void close(long grace) {
        change(now -> housekeeper.close(grace, now));
    }

    // Looking.

    Messages.Snapshot<T> snapshot() {
        return locked(housekeeper::snapshot);
    }

    @Nullable
    Throwable rejectionSince(long time) {
        return locked(() -> lifecycle.rejectionSince(time));
    }

    boolean hasJobOn(Thread thread) {
        return locked(() -> jobs.all().stream().anyMatch(job -> job.runsOn(thread)));
    }

    boolean isDrained() {
        return locked(this::isEmpty);
    }

    boolean isClosed() {
        return lifecycle.isClosed();
    }

    boolean isSuspended() {
        return locked(queue::isSuspended);
    }

    PoolStats stats() {
        return locked(lifecycle::stats);
    }

    void requireOpen() {
        if (isClosed()) {
            throw new PoolException.Closed(settings.name());
        }
    }

    /** Makes a change with the housekeeper due, so that an error in it is repaired, and then serves whom it can. */
    private void change(LongConsumer change) {
        locked(() -> {
            long now = System.nanoTime();
            keepHouseWithin(Housekeeper.TICK, now);
            change.accept(now);
            supply(now);
            endIfDrained();
            return true;
        });
    }

    private <R extends @Nullable Object> R locked(Supplier<R> section) {
        try {
            return lock.call(section);
        } catch (Error e) {
            damaged = true;
            throw e;
        }
    }
}
