package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a caller's own thread does when one compare-and-set was not enough: search, wait, and run the hooks. */
final class Desk<T> {
    private final Engine<T> engine;
    private final Shelf<T> shelf;
    private final Settings<T> settings;
    private final Listeners listeners;
    volatile long borrowTimeout;

    Desk(Engine<T> engine, long borrowTimeout) {
        this.engine = engine;
        this.shelf = engine.shelf;
        this.settings = engine.settings;
        this.listeners = engine.listeners;
        this.borrowTimeout = borrowTimeout;
        shelf.setHooked(hasHooks());
    }

    void changeListeners(Consumer<Listeners> change) {
        synchronized (engine) {
            change.accept(listeners);
            shelf.setHooked(hasHooks());
        }
    }

    Slot<T> borrow(long timeout) throws InterruptedException {
        Slot<T> slot = takeFree();
        if (slot != null) {
            return begin(slot, 0);
        }
        var waiter = new Waiter<T>(System.nanoTime(), timeout);
        engine.enqueue(waiter);
        return finishWait(waiter);
    }

    @Nullable
    Slot<T> tryBorrow(long patience) {
        Slot<T> slot = takeFree();
        if (slot != null) {
            return begin(slot, 0);
        }
        long start = System.nanoTime();
        var waiter = new Waiter<T>(start, Math.min(patience, settings.checkTimeout()));
        if (!engine.enqueueIfIdle(waiter)) {
            return null;
        }
        boolean interrupted = Thread.interrupted();
        while (!waiter.isAnswered() && !engine.leaveUnlessChecking(waiter)) {
            LockSupport.parkNanos(this, Housekeeper.BEAT);
            interrupted |= Thread.interrupted();
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        slot = waiter.slot;
        return slot == null ? null : begin(slot, System.nanoTime() - start);
    }

    @Nullable
    Slot<T> borrowIfRoom() throws InterruptedException {
        Slot<T> slot = takeFree();
        if (slot != null) {
            return begin(slot, 0);
        }
        var waiter = new Waiter<T>(System.nanoTime(), borrowTimeout);
        return engine.enqueueIfRoom(waiter) ? finishWait(waiter) : null;
    }

    Slot<T> replace(Slot<T> dead, long ticket) throws InterruptedException {
        var waiter = new Waiter<T>(System.nanoTime(), borrowTimeout);
        long borrowedAt = dead.borrowedAt;
        engine.discardAndEnqueue(dead, ticket, waiter);
        ended(borrowedAt);
        Slot<T> slot = finishWait(waiter);
        listeners.noticeRecorder();
        listeners.tell(PoolListener::replaced, System.nanoTime() - waiter.since);
        return slot;
    }

    void giveBack(Slot<T> slot, long ticket, @Nullable Function<? super T, @Nullable Action<? super T>> tidy) {
        if (tidy == null && !hasHooks()) {
            engine.release(slot, ticket);
            return;
        }
        long ending = slot.beginReturn(ticket);
        if (ending == Slot.NO_TICKET) {
            return;
        }
        ended(slot.borrowedAt);
        slot.borrowedAt = 0;
        slot.borrowedFrom = null;
        try {
            Action<? super T> later = tidy == null ? null : tidy.apply(slot.resource);
            Action<? super T> reset = settings.reset();
            if (reset != null) {
                reset.run(slot.resource);
            }
            if (later == null) {
                engine.release(slot, ending);
            } else {
                engine.releaseAfter(slot, ending, later);
            }
        } catch (Exception e) {
            Listeners.LOG.log(Level.DEBUG, () -> "Pool " + settings.name() + " could not reset a resource.", e);
            if (e instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            engine.discard(slot, ending);
        } catch (Error e) {
            engine.discard(slot, ending);
            throw e;
        }
    }

    void discard(Slot<T> slot, long ticket) {
        long borrowedAt = slot.borrowedAt;
        if (engine.discard(slot, ticket)) {
            ended(borrowedAt);
        }
    }

    private boolean hasHooks() {
        return settings.reset() != null || settings.leakWarning() != Settings.NEVER || listeners.timeLoans();
    }

    private @Nullable Slot<T> takeFree() {
        return shelf.isQueueing() ? null : shelf.take(Thread.currentThread());
    }

    private Slot<T> finishWait(Waiter<T> waiter) throws InterruptedException {
        if (waiter.slot instanceof Slot<T> idle) {
            shelf.remember(waiter.thread, idle);
            return begin(idle, 0);
        }
        listeners.noticeRecorder();
        Slot<T> slot = await(waiter);
        if (listeners.isEmpty()) {
            return begin(slot, 0);
        }
        long waited = System.nanoTime() - waiter.since;
        listeners.tell(PoolListener::waited, waited);
        return begin(slot, waited);
    }

    /** An answer that races with the deadline or an interrupt wins, so that no resource is dropped. */
    private Slot<T> await(Waiter<T> waiter) throws InterruptedException {
        while (true) {
            if (waiter.slot instanceof Slot<T> slot) {
                return slot;
            }
            if (waiter.refusal instanceof Supplier<PoolException> refusal) {
                throw refusal.get();
            }
            if (waiter.thread.isInterrupted()) {
                if (engine.leave(waiter)) {
                    Thread.interrupted();
                    throw new InterruptedException("Interrupted while waiting on pool " + settings.name() + ".");
                }
            } else if (!waiter.timesItself) {
                LockSupport.park(this);
            } else {
                long now = System.nanoTime();
                if (waiter.deadline - now > 0) {
                    LockSupport.parkNanos(this, waiter.deadline - now);
                } else if (engine.leave(waiter)) {
                    listeners.tell(PoolListener::timedOut, now - waiter.since);
                    throw engine.reports.timeout(now - waiter.since);
                }
            }
        }
    }

    private Slot<T> begin(Slot<T> slot, long waited) {
        slot.heldBy(Thread.currentThread());
        if (settings.leakWarning() != Settings.NEVER) {
            slot.borrowedFrom = new Exception("The resource was borrowed here.");
        }
        if (listeners.timeLoans()) {
            slot.borrowedAt = System.nanoTime();
            listeners.tell(PoolListener::borrowed, waited);
        }
        return slot;
    }

    private void ended(long borrowedAt) {
        // Zero: the loan began before the listener came.
        if (borrowedAt != 0 && listeners.timeLoans()) {
            listeners.tell(PoolListener::returned, System.nanoTime() - borrowedAt);
        }
    }
}
