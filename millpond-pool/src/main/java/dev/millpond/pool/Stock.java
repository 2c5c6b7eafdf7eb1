package dev.millpond.pool;

import dev.millpond.pool.Background.Done;
import dev.millpond.pool.Background.Failed;
import dev.millpond.pool.Background.Outcome;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Opens, checks, cleans and closes resources, each on a background thread under a deadline, and counts the places that
 * they take. Guarded by the engine's lock, which the background threads take when they report.
 */
final class Stock<T> {
    private static final int OPENS_AT_ONCE = 16;
    private static final long FIRST_RETRY = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long SLOWEST_RETRY = TimeUnit.MILLISECONDS.toNanos(500);

    // An open or a check that takes longer than this may be hung, so no waiter is left to depend on it alone.
    private static final long PROMPT_OPEN = TimeUnit.SECONDS.toNanos(1);
    private static final long PROMPT_CHECK = TimeUnit.MILLISECONDS.toNanos(500);

    private final Engine<T> engine;
    private final Settings<T> settings;

    // What is under way, and since when.
    private final Map<Thread, Long> opens = new HashMap<>();
    private final Map<Slot<T>, Long> checks = new HashMap<>();
    private final Map<Slot<T>, Cleanup> cleanups = new HashMap<>();
    int closing;

    private int fillers;
    /** Counts evictions, so that a resource that was opening during one is not kept. */
    private int epoch;

    long opened;
    private long firstOpened;
    long failures;
    /** Null once an open has succeeded since. */
    @Nullable
    Throwable lastFailure;

    private boolean hopeless;
    private long failedAt;
    private long retryDelay;
    private long retryAt;
    private int openTimeoutScale = 1;

    Stock(Engine<T> engine) {
        this.engine = engine;
        this.settings = engine.settings;
    }

    int opening() {
        return opens.size();
    }

    int placesTaken() {
        return engine.slots.size() + opens.size() + closing;
    }

    boolean hasRoom() {
        return placesTaken() < engine.maximumSize && !engine.closed && !engine.queue.isSuspended();
    }

    boolean isBusy() {
        return !opens.isEmpty() || !checks.isEmpty() || isCleaning() || closing > 0;
    }

    int promptChecks() {
        return youngerThan(checks, PROMPT_CHECK);
    }

    /** How many more resources the minimum, or a {@code fill}, calls for. */
    int shortfall() {
        int wanted = fillers > 0
                ? engine.maximumSize - engine.slots.size()
                : engine.minimumIdle == 0 ? 0 : engine.minimumIdle - engine.idle() - checks.size() - cleanups.size();
        return Math.max(0, wanted - opens.size());
    }

    // Opening.

    void openAsNeeded(long now) {
        if (!hasRoom()) {
            return;
        }
        int prompt = youngerThan(opens, PROMPT_OPEN);
        int wanted = Math.max(engine.queue.demand() - promptChecks() - prompt, spares(now, prompt));
        for (int i = Math.min(wanted, OPENS_AT_ONCE - prompt); i > 0 && mayOpen(now); i--) {
            open(now, null);
        }
        if (opens.isEmpty() && wanted > 0) {
            engine.rouseHousekeeper(); // It makes the retry that is not yet due.
            refuseIfHopeless(engine.slots.isEmpty());
        }
    }

    /** A new pool opens one, lets its first caller get going, and then doubles towards its minimum. */
    private int spares(long now, int prompt) {
        if (fillers > 0) {
            return shortfall();
        }
        long atOnce = opened == 0 ? 1 : now - firstOpened < Housekeeper.TICK ? 0 : opened;
        return (int) Math.min(shortfall(), atOnce - prompt);
    }

    boolean mayOpen(long now) {
        // Each rejected login may count towards locking the account.
        boolean allowed = !hopeless || (opens.isEmpty() && (fillers > 0 || engine.hasWaiterSince(failedAt)));
        return hasRoom() && allowed && (lastFailure == null || now - retryAt >= 0);
    }

    /** Opens one resource. If it has a predecessor, that is closed only once this one is ready. */
    void open(long now, @Nullable Slot<T> predecessor) {
        retryAt = now + retryDelay;
        int startEpoch = epoch;
        long timeout = Math.min(settings.openTimeout() * openTimeoutScale, Settings.NEVER);
        Thread thread = engine.background.start(() -> {
            Outcome<T> outcome = engine.background.call(
                    () -> Objects.requireNonNull(settings.opener().call(), "The pool's opener returned null."),
                    timeout,
                    late -> attempt(settings.closer(), late));
            Thread.interrupted();
            if (outcome instanceof Done<T>(T resource)) {
                engine.listeners.tell(PoolListener::opened, System.nanoTime() - now);
                openSucceeded(resource, startEpoch, predecessor);
            } else {
                openFailed((Failed<T>) outcome, startEpoch, predecessor);
            }
        });
        opens.put(thread, now);
        engine.rouseHousekeeper();
    }

    private void openSucceeded(T resource, int startEpoch, @Nullable Slot<T> predecessor) {
        long lifetime = settings.maximumLifetime();
        long jitter = ThreadLocalRandom.current().nextLong(lifetime / 10 + 1);
        synchronized (engine) {
            long now = System.nanoTime();
            opens.remove(Thread.currentThread());
            if (opened++ == 0) {
                firstOpened = now;
            }
            forgetFailures();
            openTimeoutScale = 1;
            var slot = new Slot<>(resource, engine, now, now + lifetime - jitter);
            if (predecessor != null) {
                slot.idleSince = predecessor.idleSince; // Renewal is not use.
            }
            engine.slots.add(slot);
            if (engine.closed || startEpoch != epoch || engine.slots.size() > engine.maximumSize) {
                engine.doom(slot, engine.closed ? CloseReason.SHUTDOWN : CloseReason.EVICTED);
            } else if (predecessor != null) {
                engine.doom(predecessor, CloseReason.EXPIRED);
            }
            if (predecessor != null && slot.doom != null) {
                predecessor.successorOrdered = false;
            }
            engine.accept(slot, now);
            engine.notifyAll();
        }
    }

    private void openFailed(Failed<T> failed, int startEpoch, @Nullable Slot<T> predecessor) {
        Throwable failure = failed.failure();
        boolean failFast = failsFast(failure);
        if (!engine.closed) {
            engine.listeners.tell(listener -> listener.openFailed(failure));
        }
        boolean first;
        synchronized (engine) {
            long now = System.nanoTime();
            opens.remove(Thread.currentThread());
            first = lastFailure == null && !engine.closed;
            failures++;
            if (predecessor != null) {
                predecessor.successorOrdered = false;
            }
            if (startEpoch == epoch) {
                lastFailure = failure;
                hopeless = failFast;
                failedAt = now;
                openTimeoutScale = failed.timedOut() ? Math.min(openTimeoutScale * 2, 4) : openTimeoutScale;
                retryDelay = Math.clamp(retryDelay * 2, FIRST_RETRY, SLOWEST_RETRY);
                retryAt = now + retryDelay;
                refuseIfHopeless(engine.slots.isEmpty());
            }
            engine.supply(now);
            engine.notifyAll();
        }
        Listeners.LOG.log(
                first ? Level.WARNING : Level.DEBUG,
                () -> "Pool " + settings.name() + " could not open a resource: " + failure);
    }

    private boolean failsFast(Throwable failure) {
        try {
            return settings.failFast().test(failure);
        } catch (RuntimeException | Error e) {
            Listeners.LOG.log(Level.WARNING, "The failFastOn test of pool " + settings.name() + " failed.", e);
            return false;
        }
    }

    /** Waiters keep their place while returns can still serve them; {@code stalled} says that none is in sight. */
    void refuseIfHopeless(boolean stalled) {
        if (hopeless && stalled && engine.queue.demand() > 0 && lastFailure instanceof Throwable failure) {
            engine.queue.refuseAll(() -> engine.reports.openFailed(failure));
        }
    }

    private void forgetFailures() {
        lastFailure = null;
        hopeless = false;
        retryDelay = 0;
    }

    void startAfresh() {
        epoch++;
        forgetFailures();
    }

    void cancelOpens() {
        opens.keySet().forEach(Thread::interrupt);
    }

    void fill(long patience) throws InterruptedException {
        synchronized (engine) {
            long failuresBefore = failures;
            long deadline = System.nanoTime() + patience;
            fillers++;
            try {
                engine.requireOpen();
                engine.rouseHousekeeper();
                for (int most = 0; engine.slots.size() < engine.maximumSize; engine.requireOpen()) {
                    long now = System.nanoTime();
                    if (engine.slots.size() > most) {
                        most = engine.slots.size();
                        deadline = now + patience;
                    }
                    if (hopeless && failures > failuresBefore && lastFailure instanceof Throwable failure) {
                        throw engine.reports.openFailed(failure);
                    }
                    if (deadline - now <= 0) {
                        throw engine.reports.fillTimeout(patience);
                    }
                    engine.supply(now);
                    TimeUnit.NANOSECONDS.timedWait(engine, Math.min(deadline - now, Housekeeper.TICK));
                }
            } finally {
                fillers--;
            }
        }
    }

    // Checking and cleaning.

    void check(Slot<T> slot, long now) {
        boolean wasSuspect = slot.suspect;
        slot.suspect = false;
        checks.put(slot, now);
        engine.background.start(() -> {
            Task<? super T, Boolean, Exception> check = settings.check();
            Outcome<Boolean> outcome = engine.background.call(
                    () -> check == null || check.apply(slot.resource), settings.checkTimeout(), late -> {});
            synchronized (engine) {
                checks.remove(slot);
                // Spreading only a first suspicion keeps one outage from checking the survivors again and again.
                if (!passed(outcome) && !wasSuspect) {
                    engine.suspectAll();
                }
                settle(slot, outcome, CloseReason.UNHEALTHY);
            }
        });
        engine.rouseHousekeeper();
    }

    /** Some loads clean after every loan, so this takes one thread and no timer: the housekeeper keeps the deadline. */
    void clean(Slot<T> slot, Action<? super T> cleanup) {
        Thread thread = engine.background.start(() -> {
            Throwable failure = null;
            try {
                cleanup.run(slot.resource);
            } catch (Throwable e) {
                failure = e;
            }
            synchronized (engine) {
                if (cleanups.remove(slot) instanceof Cleanup ended) {
                    slot.idleSince = System.nanoTime();
                    boolean late = slot.idleSince - ended.deadline >= 0;
                    settle(
                            slot,
                            failure == null ? new Done<>(true) : new Failed<>(failure, late),
                            CloseReason.DISCARDED);
                }
            }
        });
        cleanups.put(slot, new Cleanup(thread, System.nanoTime() + settings.checkTimeout()));
        engine.rouseHousekeeper();
    }

    boolean isCleaning() {
        return !cleanups.isEmpty();
    }

    /** Interrupts the clean-ups that are past their deadline, and goes on without those that ignore it. */
    void endLateCleanups(long now) {
        Map.copyOf(cleanups).forEach((slot, cleanup) -> {
            if (now - cleanup.deadline >= Background.TO_STOP.toNanos()) {
                cleanups.remove(slot);
                engine.retire(slot, CloseReason.DISCARDED, true);
            } else if (now - cleanup.deadline >= 0) {
                cleanup.thread.interrupt();
            }
        });
    }

    private record Cleanup(Thread thread, long deadline) {}

    private static boolean passed(Outcome<Boolean> outcome) {
        return outcome instanceof Done<Boolean>(Boolean result) && Boolean.TRUE.equals(result);
    }

    private void settle(Slot<T> slot, Outcome<Boolean> outcome, CloseReason ifFailed) {
        long now = System.nanoTime();
        if (passed(outcome)) {
            engine.accept(slot, now);
        } else {
            engine.retire(slot, ifFailed, outcome instanceof Failed<Boolean> failed && failed.timedOut());
            engine.supply(now);
        }
    }

    // Closing.

    void close(Slot<T> slot, CloseReason reason, boolean inUse) {
        closing++;
        engine.background.start(() -> {
            Action<? super T> aborter = settings.aborter();
            if (inUse && aborter != null) {
                attempt(aborter, slot.resource);
            }
            attempt(settings.closer(), slot.resource);
            engine.listeners.tell(listener -> listener.closed(reason));
            synchronized (engine) {
                long now = System.nanoTime();
                closing--;
                if (reason == CloseReason.EXPIRED && !slot.successorOrdered && mayOpen(now)) {
                    open(now, slot);
                }
                engine.supply(now);
                engine.notifyAll();
            }
        });
    }

    private void attempt(Action<? super T> action, T resource) {
        if (run(action, resource) instanceof Failed<Boolean> failed) {
            Listeners.LOG.log(
                    Level.DEBUG, () -> "Pool " + settings.name() + " could not close a resource.", failed.failure());
        }
    }

    private Outcome<Boolean> run(Action<? super T> action, T resource) {
        return engine.background.call(
                () -> {
                    action.run(resource);
                    return true;
                },
                settings.checkTimeout(),
                late -> {});
    }

    private static int youngerThan(Map<?, Long> started, long age) {
        if (started.isEmpty()) {
            return 0;
        }
        long now = System.nanoTime();
        int count = 0;
        for (long since : started.values()) {
            count += now - since < age ? 1 : 0;
        }
        return count;
    }
}
