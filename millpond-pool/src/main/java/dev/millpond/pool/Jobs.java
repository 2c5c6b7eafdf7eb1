package dev.millpond.pool;

import dev.millpond.pool.internal.Carriers;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A pool's unfinished {@link Job}s, and the four kinds of them. Guarded by the engine's lock. */
final class Jobs<T> {
    // An open or a check that takes longer than this may be hung, so no waiter is left to depend on it alone.
    private static final long PROMPT_OPEN = TimeUnit.SECONDS.toNanos(1);
    private static final long PROMPT_CHECK = TimeUnit.MILLISECONDS.toNanos(500);
    /** A waiter is left to a clean-up only while that is likely to end sooner than an open would. */
    private static final long PROMPT_CLEAN = TimeUnit.MILLISECONDS.toNanos(100);

    private static final long STARVED = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long AFTER_FULL_HEAP_MILLIS = 50;

    private final Settings<T> settings;
    private final Listeners listeners;
    private final PoolThreads threads;
    private final Consumer<Job> onEnd;

    private final List<Open> opens = new ArrayList<>();
    private final List<Check> checks = new ArrayList<>();
    private final List<Clean> cleans = new ArrayList<>();
    private final List<Close> closes = new ArrayList<>();
    private long lastUnstarved = System.nanoTime();

    Jobs(Settings<T> settings, Listeners listeners, PoolThreads threads, Consumer<Job> onEnd) {
        this.settings = settings;
        this.listeners = listeners;
        this.threads = threads;
        this.onEnd = onEnd;
    }

    // Starting. A job is listed first, so that the housekeeper dispatches it if this thread cannot.

    Job open(long now, long timeout, int epoch, @Nullable Slot<T> predecessor) {
        var job = new Open(now, timeout, epoch, predecessor);
        opens.add(job);
        job.dispatch(threads, true, now);
        return job;
    }

    void check(Slot<T> slot, boolean suspect, long now) {
        var job = new Check(slot, suspect, now);
        checks.add(job);
        job.dispatch(threads, false, now);
    }

    void clean(Slot<T> slot, Action<? super T> cleanup, long now) {
        var job = new Clean(slot, cleanup, now);
        cleans.add(job);
        job.dispatch(threads, false, now);
    }

    /** A resource that another thread may be using is aborted first. */
    void close(Slot<T> slot, CloseReason reason, boolean inUse, long now) {
        var job = new Close(slot, reason, inUse ? settings.aborter() : null, now);
        closes.add(job);
        job.dispatch(threads, false, now);
    }

    /** Follows an abort with the close, which takes over its place. */
    void closeAfter(Close abort, long now) {
        var job = new Close(abort.slot, abort.reason, null, now);
        closes.set(closes.indexOf(abort), job);
        job.dispatch(threads, false, now);
    }

    void stopOpens(long now) {
        opens.forEach(job -> job.stop(threads, now));
    }

    void supervise(Job job, long now) {
        job.supervise(threads, now);
    }

    /**
     * Gives up one open, so that a platform thread can have its place, if callers depend on opens none of which gets a
     * carrier. Logins that keep the carriers busy themselves, as they do in a cold JVM, are only slow.
     */
    void watchForStarvedOpens(boolean placeWanted, long now) {
        boolean starved = placeWanted
                && !opens.isEmpty()
                && Carriers.lagBy(STARVED / 5, now)
                && opens.stream().allMatch(Job::lacksCarrier);
        if (!starved) {
            lastUnstarved = now;
        } else if (now - lastUnstarved >= STARVED) {
            opens.getLast().stopAsStarved(threads, now);
        }
    }

    // Counting.

    boolean contains(Job job) {
        return listOf(job).contains(job);
    }

    void remove(Job job) {
        listOf(job).remove(job);
    }

    List<Job> all() {
        var all = new ArrayList<Job>(opens);
        all.addAll(checks);
        all.addAll(cleans);
        all.addAll(closes);
        return all;
    }

    boolean isEmpty() {
        return opens.isEmpty() && checks.isEmpty() && cleans.isEmpty() && closes.isEmpty();
    }

    int opening() {
        return opens.size();
    }

    int closing() {
        return closes.size();
    }

    /** Resources that are being checked or cleaned, and so should soon be idle. */
    int returning() {
        return checks.size() + cleans.size();
    }

    int promptOpens(long now) {
        return youngerThan(opens, PROMPT_OPEN, now);
    }

    /** Without those that began before an eviction, whose resources will serve nobody. */
    int promisingOpens(int epoch, long now) {
        int count = 0;
        for (int i = opens.size() - 1; i >= 0 && opens.get(i).epoch == epoch; i--) {
            count++;
        }
        return Math.min(count, promptOpens(now));
    }

    int promptChecks(long now) {
        return youngerThan(checks, PROMPT_CHECK, now);
    }

    /** None while one hangs, since whatever has silenced its resource has probably silenced the others too. */
    int promisingChecks(long now) {
        int prompt = promptChecks(now);
        return prompt < checks.size() ? 0 : prompt;
    }

    int promptCleans(long now) {
        return youngerThan(cleans, PROMPT_CLEAN, now);
    }

    boolean isRenewing(Slot<T> slot) {
        return opens.stream().anyMatch(job -> job.predecessor == slot);
    }

    boolean isClosing(Slot<T> slot) {
        return closes.stream().anyMatch(job -> job.slot == slot);
    }

    boolean isReturning(Slot<T> slot) {
        return checks.stream().anyMatch(job -> job.slot == slot)
                || cleans.stream().anyMatch(job -> job.slot == slot);
    }

    private List<? extends Job> listOf(Job job) {
        if (job instanceof Jobs<?>.Open) {
            return opens;
        }
        return job instanceof Jobs<?>.Check ? checks : job instanceof Jobs<?>.Clean ? cleans : closes;
    }

    private static int youngerThan(List<? extends Job> jobs, long age, long now) {
        int count = 0;
        for (int i = jobs.size() - 1; i >= 0 && now - jobs.get(i).since() < age; i--) {
            count++;
        }
        return count;
    }

    final class Open extends Job {
        final int epoch;
        /** What this replaces, once it is ready. */
        final @Nullable Slot<T> predecessor;

        private @Nullable T resource;
        private @Nullable Slot<T> slot;
        private boolean rejected;

        private Open(long now, long timeout, int epoch, @Nullable Slot<T> predecessor) {
            super(now, timeout, onEnd);
            this.epoch = epoch;
            this.predecessor = predecessor;
        }

        @Override
        boolean work() throws Exception {
            resource = Objects.requireNonNull(settings.opener().call(), "The pool's opener returned null.");
            return true;
        }

        @Override
        void report() {
            if (succeeded()) {
                listeners.tell(PoolListener::opened, System.nanoTime() - since());
                return;
            }
            Throwable failure = failure();
            try {
                rejected = settings.failFast().test(failure);
            } catch (RuntimeException | Error e) {
                Listeners.LOG.log(Level.WARNING, "The failFastOn test of pool " + settings.name() + " failed.", e);
            }
            listeners.openFailed(failure);
        }

        @Override
        void undo() throws Exception {
            settings.closer().run(Objects.requireNonNull(resource));
        }

        /** Whether waiting will not cure the failure. */
        boolean wasRejected() {
            return rejected;
        }

        /** The same slot, however often this is asked. */
        Slot<T> slot(Slots<T> slots, long now) {
            if (slot == null) {
                slot = slots.newSlot(Objects.requireNonNull(resource), now);
            }
            return slot;
        }
    }

    final class Check extends Job {
        final Slot<T> slot;
        final boolean wasSuspect;

        private Check(Slot<T> slot, boolean wasSuspect, long now) {
            super(now, settings.checkTimeout(), onEnd);
            this.slot = slot;
            this.wasSuspect = wasSuspect;
        }

        @Override
        boolean work() throws Exception {
            Task<? super T, Boolean, Exception> check = settings.check();
            return check == null || check.apply(slot.resource);
        }
    }

    final class Clean extends Job {
        final Slot<T> slot;
        private final Action<? super T> cleanup;

        private Clean(Slot<T> slot, Action<? super T> cleanup, long now) {
            super(now, settings.checkTimeout(), onEnd);
            this.slot = slot;
            this.cleanup = cleanup;
        }

        @Override
        boolean work() throws Exception {
            cleanup.run(slot.resource);
            return true;
        }
    }

    /** Closes a resource, or aborts it beforehand. */
    final class Close extends Job {
        final Slot<T> slot;
        final CloseReason reason;
        private final @Nullable Action<? super T> aborter;

        private Close(Slot<T> slot, CloseReason reason, @Nullable Action<? super T> aborter, long now) {
            super(now, settings.checkTimeout(), onEnd);
            this.slot = slot;
            this.reason = reason;
            this.aborter = aborter;
        }

        boolean isAbort() {
            return aborter != null;
        }

        @Override
        boolean work() throws Exception {
            Action<? super T> action = aborter != null ? aborter : settings.closer();
            while (true) {
                try {
                    action.run(slot.resource);
                    return true;
                } catch (OutOfMemoryError e) {
                    Thread.sleep(AFTER_FULL_HEAP_MILLIS); // Nothing else would close it. The deadline ends this.
                }
            }
        }

        @Override
        void report() {
            if (!isAbort()) {
                listeners.tell(listener -> listener.closed(reason));
            }
            if (!succeeded()) {
                Listeners.LOG.log(
                        Level.DEBUG, () -> "Pool " + settings.name() + " could not close a resource.", failure());
            }
        }
    }
}
