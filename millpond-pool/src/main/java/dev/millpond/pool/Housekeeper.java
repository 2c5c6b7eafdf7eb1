package dev.millpond.pool;

import dev.millpond.pool.internal.Classes;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Does everything that depends on time, so that borrowers need no clock. It runs seldom while the pool is unused, and
 * not at all while it is empty. Guarded by the engine's lock.
 */
final class Housekeeper<T> {
    /** The time between rounds, and so the precision of idle times and hold times. */
    static final long TICK = TimeUnit.MILLISECONDS.toNanos(100);
    /** The time between runs while anyone waits. */
    static final long BEAT = TimeUnit.MILLISECONDS.toNanos(10);
    /** How long before its deadline a waiter is told to set a timer. */
    static final long WARNING = TimeUnit.MILLISECONDS.toNanos(500);

    private static final long LONGEST_DOZE = TimeUnit.SECONDS.toNanos(5);
    /** How long no loan must end before the pool counts as stalled. */
    private static final long STALL = TimeUnit.MILLISECONDS.toNanos(300);

    static {
        Classes.initialize(CloseReason.class, Deadlock.class);
    }

    private final Settings<T> settings;
    private final Slots<T> slots;
    private final WaitQueue<T> queue;
    private final Jobs<T> jobs;
    private final Lifecycle<T> lifecycle;
    private final Listeners listeners;

    private long lastRound = System.nanoTime();
    private long graceEnds = System.nanoTime() + 2 * Settings.NEVER;
    private @Nullable Deadlock<T> deadlock;

    Housekeeper(
            Settings<T> settings,
            Slots<T> slots,
            WaitQueue<T> queue,
            Jobs<T> jobs,
            Lifecycle<T> lifecycle,
            Listeners listeners) {
        this.settings = settings;
        this.slots = slots;
        this.queue = queue;
        this.jobs = jobs;
        this.lifecycle = lifecycle;
        this.listeners = listeners;
    }

    void run(long now) {
        queue.warnOfDeadlines(now + WARNING);
        takeBackLoans(now);
        jobs.watchForStarvedOpens(queue.demand() > 0 && !lifecycle.hasRoom(), now);
        if (now - lastRound >= TICK) {
            lastRound = now;
            round(now);
        } else if (deadlock != null && deadlock.isDue(now)) {
            watchForDeadlock(true, now);
        }
    }

    /** How soon to run again, if nobody waits. */
    long nextRun(long now) {
        if (lifecycle.isClosed()) {
            return BEAT;
        }
        if (slots.anyHot() || !jobs.isEmpty() || lifecycle.wantsMore(now)) {
            return lastRound + TICK - now;
        }
        long shortest = Math.min(settings.idleTimeout(), Math.min(settings.maximumLifetime(), settings.keepAlive()));
        return slots.size() == 0 ? Settings.NEVER : Math.clamp(shortest / 20, TICK, LONGEST_DOZE);
    }

    /** Begins to close the pool, or shortens the grace period. */
    void close(long grace, long now) {
        graceEnds = now + Math.min(grace, graceEnds - now);
        lifecycle.close(now);
        takeBackLoans(now);
    }

    /** Puts right whatever an error may have left half done. */
    void repair(long now) {
        lifecycle.repair(now);
        slots.list().forEach(Slot::wakeRecipient);
        queue.wakeAll();
        if (lifecycle.isClosed()) {
            lifecycle.close(now);
        }
    }

    Messages.Snapshot<T> snapshot() {
        long now = System.nanoTime();
        List<Messages.Holder<T>> holders = slots.list().stream()
                .filter(Slot::isHeld)
                .map(slot -> slot.describe(now))
                .toList();
        return new Messages.Snapshot<>(
                lifecycle.stats(),
                queue.isSuspended(),
                deadlock == null ? 0 : deadlock.threads(),
                holders,
                lifecycle.lastFailure());
    }

    private void round(long now) {
        slots.cool(now);
        long stalledFor = watchLoans(now);
        closeIdle(now);
        renewExpired(now);
        keepAlive(now);
        if (stalledFor >= STALL && jobs.opening() == 0 && lifecycle.hasRoom()) {
            lifecycle.refuseIfRejected();
        }
        lifecycle.closeSpare(now);
        watchForDeadlock(stalledFor > 0, now);
    }

    private void takeBackLoans(long now) {
        boolean graceIsOver = now - graceEnds >= 0;
        for (Slot<T> slot : slots.list()) {
            if (graceIsOver && slot.revoke()) {
                lifecycle.retire(slot, CloseReason.SHUTDOWN, true, now);
            } else if (slot.endAbandonedLoan()) {
                lifecycle.retire(slot, CloseReason.DISCARDED, true, now);
            }
        }
    }

    /** Times the loans, reports leaks, and returns how long every resource has been with its present holder. */
    private long watchLoans(long now) {
        long shortest = Settings.NEVER;
        for (Slot<T> slot : slots.list()) {
            long ticket = slot.watch(now);
            long held = ticket == Slot.NO_TICKET ? 0 : slot.heldFor(now);
            shortest = slot.isUnlentSpare() ? shortest : Math.min(shortest, held);
            if (held >= settings.leakWarning() && slot.markLeaked()) {
                Messages.Holder<T> holder = slot.describe(now);
                Throwable stack = slot.borrowedFrom();
                boolean reclaimed = settings.reclaimLeaks() && slot.endLoan(ticket);
                if (reclaimed) {
                    lifecycle.retire(slot, CloseReason.RECLAIMED, true, now);
                }
                if (stack != null) {
                    listeners.leakedLater(() -> Messages.leak(settings, holder, reclaimed), stack);
                }
            }
        }
        return shortest;
    }

    private void closeIdle(long now) {
        for (Slot<T> slot : slots.listCold()) {
            if (slots.coldCount() > lifecycle.minimumIdle() && now - slot.idleSince() >= settings.idleTimeout()) {
                lifecycle.doom(slot, CloseReason.IDLE, now);
            }
        }
    }

    /**
     * With room, the successor opens first. At the maximum the old resource has to close first, so only a few go at
     * once. Neither way takes more from a pool that cannot open.
     */
    private void renewExpired(long now) {
        int allowance = Math.max(1, lifecycle.maximumSize() / 10) - jobs.opening() - jobs.closing();
        for (Slot<T> slot : slots.list()) {
            if (now - slot.expiresAt < 0 || slot.doom() != null || jobs.isRenewing(slot)) {
                continue;
            }
            if (slot.isHot()) {
                slot.used(now); // The successor inherits it.
            }
            if (lifecycle.mayOpen(now)) {
                lifecycle.open(slot, now);
                allowance--;
            } else if (!lifecycle.hasRoom() && allowance-- > 0) {
                lifecycle.doom(slot, CloseReason.EXPIRED, now);
            }
        }
    }

    private void keepAlive(long now) {
        if (settings.check() != null) {
            for (Slot<T> slot : slots.listCold()) {
                if (now - slot.provenAt() >= settings.keepAlive() && slots.takeOrRecall(slot)) {
                    lifecycle.check(slot, now);
                }
            }
        }
    }

    private void watchForDeadlock(boolean stalled, long now) {
        Deadlock<T> before = deadlock;
        boolean full = slots.size() >= lifecycle.maximumSize();
        Deadlock<T> found = stalled && full && queue.demand() > 0
                ? Deadlock.find(slots.list(), queue, settings.reclaimLeaks())
                : null;
        deadlock = found;
        if (found == null) {
            return;
        }
        if (before == null) {
            listeners.logLater(Level.WARNING, () -> Messages.deadlock(settings.name(), found.threads()));
        }
        if (found.isDue(now)) {
            found.endVictimsWait(settings.name(), queue);
        }
    }
}
