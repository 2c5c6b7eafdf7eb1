package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides when resources open, are checked and close, within the pool's limits. It lends nothing: a slot that becomes
 * ready goes back to the {@link Engine}, whose lock guards this.
 */
final class Lifecycle<T> {
    /** Spares a server that has just come back a storm of logins. */
    private static final int OPENS_AT_ONCE = 16;

    private final Settings<T> settings;
    private final Slots<T> slots;
    private final Spares<T> spares;
    private final WaitQueue<T> queue;
    private final Jobs<T> jobs;
    private final Listeners listeners;
    private final Backoff backoff = new Backoff();

    private int minimumIdle;
    private volatile int maximumSize;
    /** Until when a call of {@code fill} wants the pool full. It keeps renewing this, so an error cannot leave it on. */
    private long fillUntil = System.nanoTime();
    /** Counts evictions, so that a resource that was opening during one is not kept. */
    private int epoch;

    private boolean spareWasLogged;

    private volatile boolean closed;

    Lifecycle(
            Settings<T> settings,
            Slots<T> slots,
            Spares<T> spares,
            WaitQueue<T> queue,
            Jobs<T> jobs,
            Listeners listeners) {
        this.settings = settings;
        this.slots = slots;
        this.spares = spares;
        this.queue = queue;
        this.jobs = jobs;
        this.listeners = listeners;
    }

    int minimumIdle() {
        return minimumIdle;
    }

    /** Needs no lock. */
    int maximumSize() {
        return maximumSize;
    }

    /** Needs no lock. */
    boolean isClosed() {
        return closed;
    }

    boolean hasRoom() {
        return slots.size() + jobs.opening() + jobs.closing() < maximumSize && !closed && !queue.isSuspended();
    }

    @Nullable
    Throwable lastFailure() {
        return backoff.lastFailure();
    }

    /** The last failure to open, if it came after {@code time} and waiting will not cure it. */
    @Nullable
    Throwable rejectionSince(long time) {
        return backoff.failedAt() - time >= 0 ? backoff.rejection() : null;
    }

    PoolStats stats() {
        Slots.Counts counts = slots.counts();
        return new PoolStats(
                maximumSize,
                minimumIdle,
                slots.size(),
                counts.idle(),
                counts.lent(),
                jobs.opening(),
                jobs.closing(),
                queue.size(),
                slots.loans(),
                queue.timeouts(),
                backoff.opened(),
                backoff.failures());
    }

    // Opening.

    void openAsNeeded(long now) {
        if (!hasRoom()) {
            return;
        }
        int prompt = jobs.promptOpens(now);
        long ahead = isFilling(now) ? shortfall(now) : Math.min(shortfall(now), backoff.aheadAtOnce(now) - prompt);
        int coming = jobs.promisingChecks(now) + jobs.promptCleans(now) + jobs.promisingOpens(epoch, now);
        long wanted = Math.max(queue.demand() - coming, ahead);
        for (long i = Math.min(wanted, OPENS_AT_ONCE - prompt); i > 0 && mayOpen(now); i--) {
            open(null, now);
        }
        if (jobs.opening() == 0 && slots.size() == 0) {
            refuseIfRejected();
        }
    }

    /** Whether an open will be due later, with no caller to ask for it. */
    boolean wantsMore(long now) {
        return hasRoom() && shortfall(now) > 0 && (backoff.rejection() == null || isFilling(now));
    }

    void fillUntil(long time) {
        fillUntil = time;
    }

    private boolean isFilling(long now) {
        return fillUntil - now > 0;
    }

    /** How many more resources the minimum, or a {@code fill}, calls for. */
    private int shortfall(long now) {
        int wanted = isFilling(now)
                ? maximumSize - slots.size()
                : minimumIdle == 0 ? 0 : minimumIdle - slots.counts().idle() - jobs.returning();
        return Math.max(0, wanted - jobs.opening());
    }

    /** Each rejected login may count towards locking the account, so another is tried only when someone asks. */
    boolean mayOpen(long now) {
        boolean allowed = backoff.rejection() == null
                || (jobs.opening() == 0 && (isFilling(now) || queue.hasWaiterSince(backoff.failedAt())));
        return allowed && hasRoom() && backoff.isDue(now);
    }

    /** Opens one resource. If it has a predecessor, that is closed only once this one is ready. */
    void open(@Nullable Slot<T> predecessor, long now) {
        jobs.open(now, backoff.attempt(now, settings.openTimeout()), epoch, predecessor);
    }

    /** Can be repeated. Any other open or close may make a spare needless, so those come first. */
    void openSpare(Waiter<T> owner, long now) {
        if (slots.size() >= maximumSize
                && jobs.opening() + jobs.closing() == 0
                && spares.mayOpenFor(owner, now)
                && slots.list().stream().filter(slot -> slot.chosenFor != null).count() < Spares.MOST) {
            spares.opening = jobs.open(now, settings.openTimeout(), epoch, null);
            listeners.logLater(
                    spareWasLogged ? Level.DEBUG : Level.INFO, () -> Messages.spare(settings.name(), owner.thread));
            spareWasLogged = true;
        }
    }

    /** Closes the parked spare if it is unneeded or old, or takes the place of an ordinary resource. */
    void closeSpare(long now) {
        if (spares.parked() instanceof Slot<T> slot
                && (spares.isUnused(now) || now - slot.expiresAt >= 0 || slots.size() <= maximumSize)) {
            doom(slot, CloseReason.EVICTED, now);
        }
    }

    /** Call when no return is in sight. Until then waiters keep their place. */
    void refuseIfRejected() {
        if (queue.demand() > 0 && backoff.rejection() instanceof Throwable failure) {
            queue.refuseAll(() -> Messages.openFailed(settings.name(), failure));
        }
    }

    // Checking and closing.

    void check(Slot<T> slot, long now) {
        jobs.check(slot, slot.isSuspect(), now);
        slot.setSuspect(false);
    }

    /** Sends a slot that may not be lent as it is to be closed, checked or parked, and says whether it did. */
    boolean divert(Slot<T> slot, long now) {
        if (slot.doom() instanceof CloseReason reason) {
            if (!spares.park(slot, now)) {
                retire(slot, reason, false, now);
            }
        } else if (slot.isSuspect()) {
            check(slot, now);
        } else {
            return false;
        }
        return true;
    }

    /** Closes the slot now if it is idle, or else when it comes back. */
    void doom(Slot<T> slot, CloseReason reason, long now) {
        slot.doom(reason);
        if (spares.dismiss(slot) || slots.takeOrRecall(slot)) {
            divert(slot, now);
        }
    }

    /** Closes a slot that is away, and in nobody's hands unless {@code inUse}. */
    void retire(Slot<T> slot, CloseReason reason, boolean inUse, long now) {
        spares.dismiss(slot);
        jobs.close(slot, reason, inUse, now);
        slots.remove(slot);
    }

    void evictAll(long now) {
        epoch++;
        backoff.reset();
        spares.forgetFailure();
        slots.list().forEach(slot -> doom(slot, CloseReason.EVICTED, now));
    }

    void suspectAll(long now) {
        if (settings.check() == null) {
            return;
        }
        if (spares.parked() instanceof Slot<T> unchecked) {
            doom(unchecked, CloseReason.EVICTED, now);
        }
        for (Slot<T> slot : slots.list()) {
            if (!slot.isSuspect() && slot.doom() == null) {
                slot.setSuspect(true);
                if (slots.takeOrRecall(slot)) {
                    check(slot, now);
                }
            }
        }
    }

    /** Dooms what exceeds the new maximum, idle slots first. */
    void resize(int newMinimum, int newMaximum, long now) {
        minimumIdle = newMinimum;
        maximumSize = newMaximum;
        List<Slot<T>> all = slots.list();
        long excess = all.stream().filter(slot -> slot.doom() == null).count() - newMaximum;
        List<Slot<T>> candidates = new ArrayList<>(slots.listCold());
        all.stream().filter(Slot::isFree).forEach(candidates::add);
        candidates.addAll(all);
        for (Slot<T> slot : candidates) {
            if (slot.doom() == null && excess-- > 0) {
                doom(slot, CloseReason.EVICTED, now);
            }
        }
    }

    /** Can be repeated. */
    void close(long now) {
        closed = true;
        listeners.poolClosed();
        queue.refuseAll(() -> new PoolException.Closed(settings.name()));
        queue.suspend(false);
        jobs.stopOpens(now);
        slots.list().forEach(slot -> doom(slot, CloseReason.SHUTDOWN, now));
    }

    /** After an error part way through a change, closes each resource that was left in no list and no hands. */
    void repair(long now) {
        List<Slot<T>> cold = slots.listCold();
        for (Slot<T> slot : slots.list()) {
            if (jobs.isClosing(slot)) {
                slots.remove(slot);
            } else if (slot.isAway() && !cold.contains(slot) && !jobs.isReturning(slot)) {
                retire(slot, CloseReason.DISCARDED, false, now);
            } else if ((slot.doom() != null || slot.isSuspect()) && slots.takeOrRecall(slot)) {
                divert(slot, now);
            }
        }
    }

    // Acting on a job's outcome.

    /** Returns the slot that the job made ready, if any. Does nothing for a job that was settled before. */
    @SuppressWarnings("unchecked") // Only this pool's jobs come here.
    @Nullable
    Slot<T> settle(Job job, long now) {
        if (!jobs.contains(job)) {
            return null;
        }
        // Not a switch, whose first run loads some 35 classes while the first caller waits.
        if (job instanceof Jobs<?>.Open open) {
            return job.succeeded() ? opened((Jobs<T>.Open) open, now) : failed((Jobs<T>.Open) open, now);
        }
        if (job instanceof Jobs<?>.Check check) {
            return checked((Jobs<T>.Check) check, now);
        }
        return job instanceof Jobs<?>.Clean clean
                ? cleaned((Jobs<T>.Clean) clean, now)
                : closed((Jobs<T>.Close) job, now);
    }

    private Slot<T> opened(Jobs<T>.Open job, long now) {
        Slot<T> slot = job.slot(slots, now);
        slots.add(slot);
        jobs.remove(job);
        backoff.succeeded(now);
        if (closed || job.epoch != epoch || slots.size() > maximumSize) {
            slot.doom(closed ? CloseReason.SHUTDOWN : CloseReason.EVICTED);
            slot.spare = job == spares.opening && !closed && job.epoch == epoch;
        } else if (job.predecessor instanceof Slot<T> predecessor) {
            slot.succeed(predecessor);
            doom(predecessor, CloseReason.EXPIRED, now);
        }
        if (job == spares.opening) {
            spares.opened();
        }
        return slot;
    }

    private @Nullable Slot<T> failed(Jobs<T>.Open job, long now) {
        Throwable failure = job.failure();
        boolean first = backoff.lastFailure() == null;
        jobs.remove(job);
        backoff.countFailure();
        if (job == spares.opening) {
            // Nobody's timeout is to be blamed on it, nor another open put off.
            first = spares.failed(job.wasRejected() && job.epoch == epoch, now);
        } else if (job.epoch == epoch) {
            backoff.failed(failure, job.timedOut(), now);
            if (job.wasRejected()) {
                backoff.rejected(queue.size() > 0);
            }
            if (slots.size() == 0) {
                refuseIfRejected();
            }
        }
        Level level = first && !closed ? Level.WARNING : Level.DEBUG;
        listeners.logLater(level, () -> "Pool " + settings.name() + " could not open a resource: " + failure);
        return null;
    }

    private @Nullable Slot<T> checked(Jobs<T>.Check job, long now) {
        jobs.remove(job);
        if (job.succeeded()) {
            job.slot.proven(now);
            return job.slot;
        }
        retire(job.slot, CloseReason.UNHEALTHY, job.timedOut(), now);
        // Spreading only a first suspicion keeps one outage from checking the survivors again and again.
        if (!job.wasSuspect) {
            suspectAll(now);
        }
        return null;
    }

    private @Nullable Slot<T> cleaned(Jobs<T>.Clean job, long now) {
        jobs.remove(job);
        if (job.succeeded()) {
            job.slot.used(now);
            return job.slot;
        }
        retire(job.slot, CloseReason.DISCARDED, job.timedOut(), now);
        return null;
    }

    private @Nullable Slot<T> closed(Jobs<T>.Close job, long now) {
        slots.remove(job.slot); // In case an error cut its retirement short.
        if (job.isAbort()) {
            jobs.closeAfter(job, now);
        } else {
            jobs.remove(job);
            boolean replaced = job.slot.hasSuccessor() || jobs.isRenewing(job.slot);
            if (job.reason == CloseReason.EXPIRED && !replaced && mayOpen(now)) {
                open(job.slot, now);
            }
        }
        return null;
    }
}
