package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Does everything that depends on time, so that borrowers need no clock. Its thread dozes while the pool is unused, and
 * ends when the pool is empty. Guarded by the engine's lock.
 */
final class Housekeeper<T> implements Runnable {
    /** The time between rounds, and so the precision of idle times and hold times. */
    static final long TICK = TimeUnit.MILLISECONDS.toNanos(100);
    /** The time between wake-ups while anyone waits. Waking late is the sign of a starved scheduler. */
    static final long BEAT = TimeUnit.MILLISECONDS.toNanos(10);
    /** How long before its deadline a waiter is told to set a timer. */
    static final long WARNING = TimeUnit.MILLISECONDS.toNanos(500);

    private static final long LATE = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long LONGEST_DOZE = TimeUnit.SECONDS.toNanos(5);
    /** How long no loan must end before the pool counts as stalled. */
    private static final long STALL = TimeUnit.MILLISECONDS.toNanos(300);
    /** How long a thread that was handed a resource has to use it, before its borrower is taken for deadlocked. */
    private static final long HAND_OVER = TimeUnit.SECONDS.toNanos(1);

    private final Engine<T> engine;
    private final Settings<T> settings;
    private @Nullable Thread thread;
    private boolean dozing;
    private long due;
    private long lastRound;
    private @Nullable Waiter<T> deadlocked;
    private long deadlockedSince;
    private long lastDeadlockVictim = System.nanoTime() - Settings.NEVER;

    Housekeeper(Engine<T> engine) {
        this.engine = engine;
        this.settings = engine.settings;
    }

    void rouse() {
        if (thread == null) {
            due = System.nanoTime();
            lastRound = due;
            dozing = false;
            thread = engine.background.start(this);
        } else if (dozing) {
            dozing = false;
            due = System.nanoTime();
            lastRound = due;
            LockSupport.unpark(thread);
        }
    }

    void stop() {
        LockSupport.unpark(thread);
    }

    boolean isOverdue(long now) {
        return now - due > LATE;
    }

    @Override
    public void run() {
        while (true) {
            long nap;
            synchronized (engine) {
                long now = System.nanoTime();
                if (dozing || now - lastRound >= TICK) {
                    lastRound = now;
                    round(now);
                }
                engine.supply(now);
                boolean wantsMore = engine.stock.hasRoom() && engine.stock.shortfall() > 0;
                boolean active = wantsMore || engine.stock.isBusy() || engine.shelf.slots().length > 0;
                boolean finished = engine.closed && !engine.stock.isCleaning();
                if (finished || (engine.slots.isEmpty() && !active && engine.queue.size() == 0)) {
                    thread = null;
                    return;
                }
                dozing = !active && engine.queue.size() == 0;
                nap = dozing ? doze() : engine.queue.size() > 0 ? BEAT : TICK;
                due = now + nap;
            }
            LockSupport.parkNanos(this, nap);
        }
    }

    private long doze() {
        long shortest = Math.min(settings.idleTimeout(), Math.min(settings.maximumLifetime(), settings.keepAlive()));
        return Math.clamp(shortest / 20, TICK, LONGEST_DOZE);
    }

    private void round(long now) {
        engine.queue.warnOfDeadlines(now + WARNING);
        engine.stock.endLateCleanups(now);
        restFreeSlots(now);
        long stalledFor = watchLoans(now);
        closeIdle(now);
        renewExpired(now);
        keepAlive(now);
        engine.stock.refuseIfHopeless(stalledFor >= STALL && engine.stock.opening() == 0 && engine.stock.hasRoom());
        breakDeadlock(stalledFor > 0 ? Deadlock.find(engine) : null, now);
    }

    private void restFreeSlots(long now) {
        engine.shelf.removeIf(slot -> {
            if (slot.tryWithdraw()) {
                slot.idleSince = now;
                slot.provenAt = now;
                engine.rest(slot);
            }
            return slot.isAway();
        });
    }

    /** Times the loans, reports leaks, and returns how long every resource has been with its present holder. */
    private long watchLoans(long now) {
        long shortest = Settings.NEVER;
        for (Slot<T> slot : List.copyOf(engine.slots)) {
            long ticket = slot.ticketIfHeld();
            if (ticket == Slot.NO_TICKET) {
                shortest = 0;
                continue;
            }
            if (slot.seenTicket != ticket) {
                slot.seenTicket = ticket;
                slot.seenSince = now;
                slot.leakReported = false;
            }
            long held = now - slot.seenSince;
            shortest = Math.min(shortest, held);
            if (held >= settings.leakWarning() && !slot.leakReported) {
                slot.leakReported = true;
                boolean reclaimed = settings.reclaimLeaks() && slot.endLoan(ticket);
                engine.reports.leak(slot, held, reclaimed);
                if (reclaimed) {
                    engine.retire(slot, CloseReason.RECLAIMED, true);
                }
            }
        }
        return shortest;
    }

    private void closeIdle(long now) {
        for (Slot<T> slot : List.copyOf(engine.resting.reversed())) {
            if (engine.resting.size() > engine.minimumIdle && now - slot.idleSince >= settings.idleTimeout()) {
                engine.doom(slot, CloseReason.IDLE);
            }
        }
    }

    /**
     * With room, the successor opens first. At the maximum the old resource has to close first, so only a few go at
     * once. Neither way takes more from a pool that cannot open.
     */
    private void renewExpired(long now) {
        Stock<T> stock = engine.stock;
        int allowance = Math.max(1, engine.maximumSize / 10) - stock.opening() - stock.closing;
        for (Slot<T> slot : List.copyOf(engine.slots)) {
            if (now - slot.expiresAt < 0 || slot.doom != null || slot.successorOrdered) {
                continue;
            }
            if (slot.shelved) {
                slot.idleSince = now; // The successor inherits it.
            }
            if (stock.mayOpen(now)) {
                slot.successorOrdered = true;
                stock.open(now, slot);
                allowance--;
            } else if (!stock.hasRoom() && allowance-- > 0) {
                engine.doom(slot, CloseReason.EXPIRED);
            }
        }
    }

    private void keepAlive(long now) {
        if (settings.check() != null) {
            for (Slot<T> slot : List.copyOf(engine.resting)) {
                if (now - slot.provenAt >= settings.keepAlive()) {
                    engine.resting.remove(slot);
                    engine.stock.check(slot, now);
                }
            }
        }
    }

    /**
     * A borrower that passed its resource to another thread looks like a deadlocked one until that thread uses it. So
     * the finding is logged at once, but a caller is refused only if it lasts and involves several threads: one thread
     * that borrows for others is the usual shape of handing work over.
     */
    private void breakDeadlock(@Nullable Deadlock<T> found, long now) {
        engine.reports.deadlockedThreads = found == null ? 0 : found.threads;
        if (found == null) {
            deadlocked = null;
            return;
        }
        String message = engine.reports.deadlock(found.threads);
        if (deadlocked != found.newest) {
            deadlocked = found.newest;
            deadlockedSince = now;
            engine.background.start(() -> Listeners.LOG.log(Level.WARNING, message));
        }
        // Under steady nested borrowing the deadlock forms again at once, and has already been confirmed.
        boolean confirmed = now - deadlockedSince >= HAND_OVER || now - lastDeadlockVictim < HAND_OVER;
        if (confirmed && found.threads > 1) {
            lastDeadlockVictim = now;
            engine.queue.refuse(found.newest, () -> new PoolException.Deadlock(message));
        }
    }

    /** A full pool in which every holder is in the queue. */
    record Deadlock<T>(int threads, Waiter<T> newest) {
        static <T> @Nullable Deadlock<T> find(Engine<T> engine) {
            if (engine.queue.demand() == 0 || engine.slots.size() < engine.maximumSize) {
                return null;
            }
            Set<Thread> holders = new HashSet<>();
            for (Slot<T> slot : engine.slots) {
                if (!slot.isHeld() || !(slot.holder instanceof Thread holder)) {
                    return null;
                }
                holders.add(holder);
            }
            int threads = holders.size();
            for (Waiter<T> waiter = engine.queue.first(); waiter != null; waiter = waiter.next) {
                if (holders.remove(waiter.thread) && holders.isEmpty()) {
                    return new Deadlock<>(threads, waiter);
                }
            }
            return null;
        }
    }
}
