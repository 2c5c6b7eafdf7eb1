package dev.millpond.pool;

import dev.millpond.pool.Engine.Patience;
import java.lang.System.Logger.Level;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a caller's own thread does when one compare-and-set was not enough: search, wait, and run the hooks. */
final class Borrowing<T> {
    private final Engine<T> engine;
    private final Settings<T> settings;
    private final HotSlots<T> hot;
    private final Listeners listeners;
    private volatile long borrowTimeout;
    /** Whether any borrow was {@linkplain Loan#borrowLate late}. The wait for a replacement then is too. */
    private volatile boolean lendsLate;

    Borrowing(Engine<T> engine, Settings<T> settings, HotSlots<T> hot, Listeners listeners) {
        this.engine = engine;
        this.settings = settings;
        this.hot = hot;
        this.listeners = listeners;
    }

    long timeout() {
        return borrowTimeout;
    }

    void setTimeout(long nanos) {
        borrowTimeout = nanos;
    }

    boolean hasHooks() {
        return settings.lender() != null
                || settings.reset() != null
                || settings.leakWarning() != Settings.NEVER
                || listeners.timeLoans();
    }

    /** Null if the caller would have to wait for more than it has patience for. */
    @Nullable
    Slot<T> borrow(Patience patience, long timeout) throws InterruptedException {
        if (takeFree() instanceof Slot<T> slot) {
            return slot;
        }
        if (patience == Patience.SPARE && !lendsLate) {
            lendsLate = true;
        }
        var waiter = new Waiter<T>(System.nanoTime(), timeout, patience == Patience.SPARE);
        try {
            return engine.enqueue(waiter, patience) ? finishWait(waiter) : null;
        } catch (Error e) {
            waiter.abandoned = true;
            throw e;
        }
    }

    /** Borrows an idle resource, waiting up to {@code timeout} for its check. An interrupt is kept for later. */
    @Nullable
    Slot<T> tryBorrow(long timeout) {
        if (takeFree() instanceof Slot<T> slot) {
            return slot;
        }
        if (timeout == 0 && engine.isExhausted()) {
            return null;
        }
        var waiter = new Waiter<T>(System.nanoTime(), Math.min(timeout, settings.checkTimeout()), false);
        try {
            if (!engine.enqueue(waiter, Patience.CHECK)) {
                return null;
            }
            boolean interrupted = false;
            while (!waiter.isAnswered() && !engine.leaveUnlessChecking(waiter) && !waiter.isAnswered()) {
                LockSupport.parkNanos(this, Math.min(Housekeeper.BEAT, waiter.timeLeft(System.nanoTime())));
                interrupted |= Thread.interrupted();
            }
            if (interrupted) {
                waiter.thread.interrupt();
            }
            if (!(waiter.slot() instanceof Slot<T> slot)) {
                return null;
            }
            hot.remember(waiter.thread, slot);
            return begin(slot, System.nanoTime() - waiter.since);
        } catch (Error e) {
            waiter.abandoned = true;
            throw e;
        }
    }

    Slot<T> replace(Slot<T> dead, long ticket) throws InterruptedException {
        var waiter = new Waiter<T>(System.nanoTime(), borrowTimeout, lendsLate);
        try {
            long borrowedAt = dead.borrowedAt();
            engine.discardAndEnqueue(dead, ticket, waiter);
            ended(borrowedAt);
            Slot<T> slot = finishWait(waiter);
            listeners.noticeRecorder();
            listeners.tell(PoolListener::replaced, System.nanoTime() - waiter.since);
            return slot;
        } catch (Error e) {
            waiter.abandoned = true;
            throw e;
        }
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
        ended(slot.borrowedAt());
        slot.forgetBorrow();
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
            engine.discard(slot, ending);
            if (e instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            Listeners.LOG.log(Level.DEBUG, () -> "Pool " + settings.name() + " could not reset a resource.", e);
        }
    }

    void discard(Slot<T> slot, long ticket) {
        long borrowedAt = slot.borrowedAt();
        if (engine.discard(slot, ticket)) {
            ended(borrowedAt);
        }
    }

    private @Nullable Slot<T> takeFree() {
        Slot<T> slot = hot.isQueueing() ? null : hot.take(Thread.currentThread());
        if (slot == null) {
            return null;
        }
        try {
            return begin(slot, 0);
        } catch (Error e) {
            slot.abandoned = Slot.ANY_TICKET;
            throw e;
        }
    }

    private Slot<T> finishWait(Waiter<T> waiter) throws InterruptedException {
        if (waiter.slot() instanceof Slot<T> idle) {
            hot.remember(waiter.thread, idle);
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
            if (waiter.slot() instanceof Slot<T> slot) {
                return slot;
            }
            if (waiter.refusal() instanceof Supplier<PoolException> refusal) {
                throw refusal.get();
            }
            if (waiter.thread.isInterrupted()) {
                if (engine.leave(waiter)) {
                    Thread.interrupted();
                    throw new InterruptedException("Interrupted while waiting on pool " + settings.name() + ".");
                }
            } else if (!waiter.isTimed()) {
                LockSupport.park(this);
            } else {
                long now = System.nanoTime();
                long left = waiter.timeLeft(now);
                if (left > 0) {
                    LockSupport.parkNanos(this, left);
                } else if (engine.timeOut(waiter) instanceof Messages.Snapshot<T> state) {
                    listeners.tell(PoolListener::timedOut, now - waiter.since);
                    throw Messages.timeout(settings, now - waiter.since, state);
                }
            }
        }
    }

    private Slot<T> begin(Slot<T> slot, long waited) {
        var lender = settings.lender();
        if (lender != null) {
            long ticket = slot.ticket();
            try {
                T handle = lender.apply(slot.resource, () -> slot.lasts(ticket));
                slot.handle = Objects.requireNonNull(handle, "The pool's lendAs returned null.");
            } catch (Exception e) {
                // Other languages' functions throw checked ones too.
                engine.discard(slot, ticket);
                throw e;
            }
        }
        if (settings.leakWarning() != Settings.NEVER) {
            slot.borrowedFrom(new Exception("The resource was borrowed here."));
        }
        if (listeners.timeLoans()) {
            slot.borrowedAt(System.nanoTime());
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
