package dev.millpond.pool;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Decides who gets which resource.
 *
 * <h2>Two speeds</h2>
 *
 * While nobody waits, a borrow is one compare-and-set on a {@link Slot} from the {@link Shelf}, and a return is
 * another. Neither takes a lock, reads a clock or writes anything that another borrower reads. Everything else happens
 * under this object's monitor, which guards the engine, its {@link WaitQueue}, {@link Stock} and {@link Housekeeper}.
 * No user code, I/O or waiting runs under it.
 *
 * <p>The first waiter closes the shelf's gate. From then on newcomers queue, and a return hands its slot to the longest
 * waiter without ever making it free. Letting newcomers barge would save a thread switch, and starve the queue.
 *
 * <p>A return can race with the first waiter. The returner frees the slot and then reads the gate; the waiter closes
 * the gate and then scans the shelf. All four accesses are volatile, so at least one sees the other, and whichever does
 * serves the queue. A borrower that passed the gate before it closed may win that slot: it came before the waiter did.
 *
 * <h2>Idleness without a clock</h2>
 *
 * Ten times a second the housekeeper moves every free slot off the shelf, to rest. A borrower that finds the shelf bare
 * wakes the slot that rested last. So the shelf holds only what the load needs, the rest grow old enough to close, and
 * a slot on the shelf is known to have been in use a moment ago.
 *
 * <h2>Invariants</h2>
 *
 * <ol>
 *   <li>A resource has at most one holder. Every change of holder is a release and an acquire of the slot's state.
 *   <li>Open, opening and closing resources never exceed the maximum, and every failure gives its place back.
 *   <li>While anyone waits, a returned resource goes to the longest waiter.
 *   <li>No waiter sleeps while a resource is free or could be opened: each change ends in {@link #supply}.
 *   <li>A ticket is good for one loan.
 * </ol>
 */
final class Engine<T> {
    final Settings<T> settings;
    final Shelf<T> shelf = new Shelf<>();
    final Listeners listeners;
    final Background background;
    final Desk<T> desk;
    final Stock<T> stock;
    final Reports<T> reports;
    private final Housekeeper<T> housekeeper;

    // Guarded by this.
    final WaitQueue<T> queue = new WaitQueue<>(shelf);
    /** Every open resource that is not closing, oldest first. */
    final Set<Slot<T>> slots = new LinkedHashSet<>();
    /** Idle slots that are off the shelf, the last to rest first. */
    final Deque<Slot<T>> resting = new ArrayDeque<>();

    int minimumIdle;
    int maximumSize;
    long timeouts;
    /** Slots that will close when they come back. */
    private int doomed;

    private long loansOfClosedSlots;
    /** When the newest waiter came: a clock that costs a returning thread nothing. */
    private long lastArrival;

    volatile boolean closed;

    Engine(Settings<T> settings, long borrowTimeout, Background background) {
        this.settings = settings;
        this.background = background;
        this.listeners = new Listeners(settings.name());
        this.desk = new Desk<>(this, borrowTimeout);
        this.stock = new Stock<>(this);
        this.reports = new Reports<>(this);
        this.housekeeper = new Housekeeper<>(this);
    }

    // Borrowing.

    synchronized void enqueue(Waiter<T> waiter) {
        requireOpen();
        if (queue.size() >= settings.maximumWaiters()) {
            throw reports.tooManyWaiters();
        }
        admit(waiter, false);
    }

    /** Queues the waiter only if it is served at once, or an idle resource is being checked for it. */
    synchronized boolean enqueueIfIdle(Waiter<T> waiter) {
        requireOpen();
        if (shelf.isQueueing() && resting.isEmpty()) {
            return false;
        }
        admit(waiter, false);
        return waiter.isAnswered() || !leaveUnlessChecking(waiter);
    }

    /** Queues the waiter only if it will not depend on a return. */
    synchronized boolean enqueueIfRoom(Waiter<T> waiter) {
        requireOpen();
        long lent = slots.stream().filter(Slot::isHeld).count();
        if (queue.isSuspended() || lent + queue.size() >= maximumSize) {
            return false;
        }
        enqueue(waiter);
        return true;
    }

    /** Whether a caller who came after {@code time} is waiting. */
    boolean hasWaiterSince(long time) {
        return queue.demand() > 0 && lastArrival - time >= 0;
    }

    synchronized boolean leaveUnlessChecking(Waiter<T> waiter) {
        boolean covered = queue.demand() > 0 && stock.promptChecks() >= queue.demand();
        return (!covered || System.nanoTime() - waiter.deadline >= 0) && leave(waiter);
    }

    synchronized void discardAndEnqueue(Slot<T> slot, long ticket, Waiter<T> waiter) {
        boolean held = discard(slot, ticket);
        requireOpen();
        if (!held) {
            throw new IllegalStateException("This lease has ended, so its resource cannot be replaced. Borrow again.");
        }
        admit(waiter, true);
    }

    /** Takes the waiter out of the queue, unless it has been answered. */
    synchronized boolean leave(Waiter<T> waiter) {
        if (waiter.isAnswered()) {
            return false;
        }
        queue.remove(waiter);
        return true;
    }

    private void admit(Waiter<T> waiter, boolean atHead) {
        lastArrival = waiter.since;
        queue.add(waiter, atHead);
        // Later waiters need no scan: whoever frees a slot behind a closed gate serves the queue.
        if (queue.size() == 1) {
            serveFromShelf();
        }
        supply(waiter.since);
        housekeeper.rouse();
    }

    private void serveFromShelf() {
        for (Slot<T> slot : shelf.slots()) {
            if (queue.demand() == 0) {
                return;
            }
            if (slot.tryWithdraw()) {
                wake(lendToFirst(slot));
            }
        }
    }

    /** Serves waiters from resting slots, and opens what is still wanted. */
    void supply(long now) {
        while (!resting.isEmpty() && queue.demand() > 0) {
            Slot<T> slot = resting.getFirst();
            if (now - slot.provenAt < settings.checkAfterIdle() && settings.checkAfterIdle() > 0) {
                wake(lendToFirst(resting.removeFirst()));
            } else if (queue.demand() > stock.promptChecks()) {
                stock.check(resting.removeFirst(), now);
            } else {
                break;
            }
        }
        stock.openAsNeeded(now);
    }

    /** Returns the thread to wake. */
    private @Nullable Thread lendToFirst(Slot<T> slot) {
        Waiter<T> waiter = queue.first();
        if (waiter == null) {
            throw new IllegalStateException("Nobody waits.");
        }
        queue.remove(waiter);
        shelf.add(slot);
        slot.holder = waiter.thread;
        // Idleness shorter than the housekeeper's tick can only be timed by a return that reads the clock.
        slot.lend(settings.checkAfterIdle() < Housekeeper.TICK);
        waiter.slot = slot;
        return waiter.thread == Thread.currentThread() ? null : waiter.thread;
    }

    private static void wake(@Nullable Thread thread) {
        if (thread != null) {
            LockSupport.unpark(thread);
        }
    }

    // Returning.

    void release(Slot<T> slot, long ticket) {
        if (!shelf.isQueueing() && slot.tryFree(ticket)) {
            if (shelf.isQueueing()) {
                freedBesideWaiter(slot);
            }
            return;
        }
        Thread next;
        boolean starving;
        synchronized (this) {
            if (!slot.endLoan(ticket)) {
                return;
            }
            if (queue.demand() == 0 || slot.doom != null || slot.suspect || settings.checkAfterIdle() == 0) {
                restUsed(slot, System.nanoTime());
                return;
            }
            next = lendToFirst(slot);
            starving = housekeeper.isOverdue(lastArrival);
        }
        if (next != null && starving) {
            Background.wakeThroughSharedQueue(next);
        } else {
            wake(next);
        }
    }

    synchronized void freedBesideWaiter(Slot<T> slot) {
        if (queue.demand() > 0 && slot.tryWithdraw()) {
            wake(lendToFirst(slot));
        }
    }

    synchronized void releaseAfter(Slot<T> slot, long ticket, Action<? super T> cleanup) {
        if (slot.endLoan(ticket)) {
            if (slot.doom != null) {
                retire(slot, slot.doom, false);
            } else {
                stock.clean(slot, cleanup);
            }
        }
    }

    synchronized boolean discard(Slot<T> slot, long ticket) {
        boolean held = slot.endLoan(ticket);
        if (held) {
            retire(slot, CloseReason.DISCARDED, false);
        }
        return held;
    }

    private void restUsed(Slot<T> slot, long now) {
        slot.idleSince = now;
        slot.provenAt = now;
        if (!divert(slot, now)) {
            rest(slot);
        }
        supply(now);
    }

    /** Takes in a slot that has just been opened, checked or cleaned. */
    void accept(Slot<T> slot, long now) {
        slot.provenAt = now;
        if (!divert(slot, now)) {
            if (queue.demand() > 0) {
                wake(lendToFirst(slot));
            } else {
                rest(slot);
            }
        }
        supply(now);
    }

    /** Sends a slot that may not be lent as it is to be closed or checked. */
    private boolean divert(Slot<T> slot, long now) {
        if (slot.doom != null) {
            retire(slot, slot.doom, false);
        } else if (slot.suspect) {
            stock.check(slot, now);
        } else {
            return false;
        }
        return true;
    }

    /** A slot back from a keep-alive check is as idle as before, and goes to the back. */
    void rest(Slot<T> slot) {
        slot.holder = null;
        if (resting.isEmpty() || slot.idleSince - resting.getFirst().idleSince >= 0) {
            resting.addFirst(slot);
        } else {
            resting.addLast(slot);
        }
    }

    // Retiring.

    /** Closes the slot now if it is idle, or else when it comes back. */
    void doom(Slot<T> slot, CloseReason reason) {
        if (slot.doom == null && slots.contains(slot)) {
            slot.doom = reason;
            doomed++;
            if (withdrawIfIdle(slot)) {
                retire(slot, reason, false);
            }
        }
    }

    private boolean withdrawIfIdle(Slot<T> slot) {
        return slot.withdrawOrRecall() || resting.remove(slot);
    }

    /** Closes a slot that is away, and in nobody's hands unless {@code inUse}. */
    void retire(Slot<T> slot, CloseReason reason, boolean inUse) {
        slots.remove(slot);
        shelf.forget(slot);
        loansOfClosedSlots += slot.loans();
        if (slot.doom != null) {
            doomed--;
        }
        stock.close(slot, reason, inUse);
    }

    synchronized void evictAll() {
        stock.startAfresh();
        List.copyOf(slots).forEach(slot -> doom(slot, CloseReason.EVICTED));
        supply(System.nanoTime());
    }

    synchronized void suspectAll() {
        if (settings.check() == null) {
            return;
        }
        long now = System.nanoTime();
        for (Slot<T> slot : slots) {
            if (!slot.suspect && slot.doom == null) {
                slot.suspect = true;
                if (withdrawIfIdle(slot)) {
                    stock.check(slot, now);
                }
            }
        }
    }

    synchronized void resize(int newMinimum, int newMaximum) {
        minimumIdle = newMinimum;
        maximumSize = newMaximum;
        trim();
        supply(System.nanoTime());
    }

    /** Dooms what exceeds the maximum, idle slots first. */
    void trim() {
        if (slots.size() - doomed > maximumSize) {
            var candidates = new ArrayList<>(resting.reversed());
            slots.stream().filter(Slot::isFree).forEach(candidates::add);
            candidates.addAll(slots);
            for (int i = 0; slots.size() - doomed > maximumSize; i++) {
                doom(candidates.get(i), CloseReason.EVICTED);
            }
        }
    }

    synchronized void suspend(boolean suspend) {
        queue.suspend(suspend && !closed);
        serveFromShelf();
        supply(System.nanoTime());
    }

    synchronized void close(long grace) {
        closed = true;
        queue.refuseAll(() -> new PoolException.Closed(settings.name()));
        queue.suspend(false);
        stock.cancelOpens();
        List.copyOf(slots).forEach(slot -> doom(slot, CloseReason.SHUTDOWN));
        notifyAll();
        if (background.ownsCurrentThread()) {
            // A listener or a hook is closing the pool, and would wait for the place that its own errand takes.
            background.start(() -> drain(grace));
        } else {
            drain(grace);
        }
    }

    private synchronized void drain(long grace) {
        boolean interrupted = !awaitEmpty(grace);
        for (Slot<T> slot : List.copyOf(slots)) {
            if (slot.revoke()) {
                retire(slot, CloseReason.SHUTDOWN, true);
            }
        }
        // Every errand has a deadline, so this ends.
        while (!awaitEmpty(Settings.NEVER)) {
            interrupted = true;
        }
        housekeeper.stop();
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** Returns false if interrupted. */
    private boolean awaitEmpty(long nanos) {
        long deadline = System.nanoTime() + nanos;
        try {
            while (stock.placesTaken() > 0 && deadline - System.nanoTime() > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
            }
            return true;
        } catch (InterruptedException e) {
            return false;
        }
    }

    // Looking.

    void requireOpen() {
        if (closed) {
            throw new PoolException.Closed(settings.name());
        }
    }

    void rouseHousekeeper() {
        housekeeper.rouse();
    }

    int idle() {
        int idle = resting.size();
        for (Slot<T> slot : shelf.slots()) {
            idle += slot.isFree() ? 1 : 0;
        }
        return idle;
    }

    synchronized PoolStats stats() {
        int idle = resting.size();
        int active = 0;
        long loans = loansOfClosedSlots;
        for (Slot<T> slot : slots) {
            loans += slot.loans();
            if (slot.isHeld()) {
                active++;
            } else if (!slot.isAway()) {
                idle++;
            }
        }
        return new PoolStats(
                maximumSize,
                minimumIdle,
                slots.size(),
                idle,
                active,
                stock.opening(),
                stock.closing,
                queue.size(),
                loans,
                timeouts,
                stock.opened,
                stock.failures);
    }
}
