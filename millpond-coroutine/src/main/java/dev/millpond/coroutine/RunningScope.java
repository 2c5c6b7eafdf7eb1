package dev.millpond.coroutine;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * One run of a {@link Scope}: its live coroutines and its first failure. The thread that opens it owns it, and waits
 * in {@link #close}. That wait is all that nesting and deadlines need: an owner that is interrupted, or whose time runs
 * out, cancels the scope and waits on. The scope of a {@link Supervisor}'s call has no such owner, and ends when it is
 * empty.
 */
final class RunningScope implements AutoCloseable {
    private static final Set<RunningScope> OPEN = ConcurrentHashMap.newKeySet();
    /** Keeps the cost of deeply nested scopes linear. */
    private static final int LEVELS_LOOKED_UP = 32;

    private static final LongAdder STARTED = new LongAdder();

    /** The coroutine that waits for this scope, unless a plain thread does. */
    final @Nullable Coroutine<?> owner;

    /** The plain thread that waits for the outermost scope around this one. */
    final Thread origin;

    final @Nullable Supervisor supervisor;

    /** Whether it pays to spin for this scope's coroutines to end. */
    final Pacing joins = new Pacing();

    private final Scope rules;
    private final boolean followsOwnersScope;
    private final long openedAt;
    private final CountDownLatch ended = new CountDownLatch(1);
    private @Nullable Coroutine<?> main;
    private volatile boolean cancelled;

    // Guarded by this. The list runs through the coroutines, so joining and leaving allocate nothing.
    private @Nullable Coroutine<?> newest;
    private int live;
    private long unreportedStarts;
    private boolean closing;
    private @Nullable Throwable failure;
    private int inWaitAll;
    private @Nullable CountDownLatch othersEnded;

    RunningScope(Scope rules) {
        this(rules, Coroutine.current(), null);
    }

    RunningScope(Supervisor supervisor) {
        this(supervisor.rules, null, supervisor);
    }

    private RunningScope(Scope rules, @Nullable Coroutine<?> owner, @Nullable Supervisor supervisor) {
        this.rules = rules;
        this.owner = owner;
        this.origin = owner == null ? Thread.currentThread() : owner.scope.origin;
        this.supervisor = supervisor;
        this.followsOwnersScope = owner != null && owner.heedsScope();
        this.openedAt = rules.timeout == null ? 0 : System.nanoTime();
        OPEN.add(this);
    }

    /** Every scope in the JVM that has not ended. */
    static List<RunningScope> open() {
        return List.copyOf(OPEN);
    }

    static long started() {
        OPEN.forEach(RunningScope::reportStarts);
        return STARTED.sum();
    }

    /** Starts are counted under the lock that they take anyway, and join the total on a census or at the end. */
    private synchronized void reportStarts() {
        STARTED.add(unreportedStarts);
        unreportedStarts = 0;
    }

    <T extends @Nullable Object> Coroutine<T> startMain(Callable<T> body) {
        var coroutine = new Coroutine<T>(this, owner, body, rules.cancelOnExit ? this::cancel : null);
        main = coroutine;
        return start(coroutine);
    }

    /** Makes a supervisor's call that is under way on this thread the main coroutine. */
    Coroutine<?> adoptCaller(boolean wasCancelled) {
        Supervisor owning = Objects.requireNonNull(supervisor);
        var coroutine = new Coroutine<@Nullable Void>(this, wasCancelled);
        main = coroutine;
        enter(coroutine);
        owning.scopes.add(this);
        if (owning.isCancelled()) { // Read after the line above, so that one of the two threads sees the other.
            cancelled = true;
        }
        return coroutine;
    }

    /** Starts a coroutine. In a cancelled scope it still runs, interrupted, so that its finally blocks do too. */
    <T extends @Nullable Object> Coroutine<T> start(Coroutine<T> coroutine) {
        enter(coroutine);
        try {
            if (cancelled) {
                coroutine.cancel();
            }
            coroutine.thread.start();
        } catch (RuntimeException | Error notStarted) {
            leave(coroutine);
            throw notStarted;
        }
        return coroutine;
    }

    private synchronized void enter(Coroutine<?> coroutine) {
        coroutine.previous = newest;
        if (newest != null) {
            newest.next = coroutine;
        }
        newest = coroutine;
        live++;
        unreportedStarts++;
        if (supervisor != null && !coroutine.equals(main)) {
            supervisor.background.incrementAndGet();
        }
    }

    synchronized void leave(Coroutine<?> coroutine) {
        Coroutine<?> previous = coroutine.previous;
        Coroutine<?> next = coroutine.next;
        if (previous != null) {
            previous.next = next;
        }
        if (next != null) {
            next.previous = previous;
        } else {
            newest = previous;
        }
        coroutine.previous = null;
        coroutine.next = null;
        live--;
        wakeWaiters();
        if (supervisor != null) {
            if (live == 0) {
                reportStarts();
                OPEN.remove(this);
                supervisor.scopes.remove(this);
            }
            if (!coroutine.equals(main)) {
                supervisor.background.decrementAndGet();
            }
        }
    }

    /** A coroutine has failed, in its body or in a clean-up. */
    void failed(Coroutine<?> coroutine, Throwable thrown) {
        if (!isSupervised(coroutine)) {
            fail(thrown);
        } else if (rules.onFailure == null) {
            record(thrown);
        } else {
            try {
                rules.onFailure.accept(thrown);
            } catch (Throwable handlerFailure) {
                record(thrown);
                fail(handlerFailure);
            }
        }
    }

    boolean isCancelled() {
        return cancelled;
    }

    /** Whether it is cancelled, or a cancellation is on its way here from a scope around it or from its supervisor. */
    boolean isAboutToBeCancelled() {
        RunningScope scope = this;
        for (int level = 0; level < LEVELS_LOOKED_UP; level++) {
            if (scope.cancelled || (scope.supervisor != null && scope.supervisor.isCancelled())) {
                return true;
            }
            if (!scope.followsOwnersScope) {
                break;
            }
            scope = Objects.requireNonNull(scope.owner).scope;
        }
        return false;
    }

    synchronized int size() {
        return live;
    }

    synchronized List<Coroutine<?>> coroutines() {
        var all = new ArrayList<Coroutine<?>>(live);
        for (Coroutine<?> each = newest; each != null; each = each.previous) {
            all.add(each);
        }
        return all.reversed();
    }

    /** Waits until every live coroutine is in this method. Called by one of them. */
    boolean waitAll(long nanos) throws InterruptedException {
        CountDownLatch latch;
        synchronized (this) {
            if (othersEnded == null) {
                othersEnded = new CountDownLatch(1);
            }
            latch = othersEnded;
            inWaitAll++;
            wakeWaiters();
        }
        try {
            boolean othersHaveEnded = Waits.await(latch, nanos);
            Waits.throwIfCancelled();
            return othersHaveEnded;
        } finally {
            synchronized (this) {
                if (latch.getCount() > 0) {
                    inWaitAll--;
                }
            }
        }
    }

    /** Waits for every coroutine to end, then throws if the scope failed, ran out of time or was interrupted. */
    @Override
    public void close() {
        synchronized (this) {
            closing = true;
            wakeWaiters();
        }
        boolean interrupted = false;
        long nanos =
                rules.timeout == null ? Waits.FOREVER : Waits.nanos(rules.timeout) - (System.nanoTime() - openedAt);
        while (true) {
            try {
                if (Waits.await(ended, nanos)) {
                    break;
                }
                expire();
            } catch (InterruptedException e) {
                interrupted = true;
                cancel();
            }
            nanos = Waits.FOREVER;
        }
        reportStarts();
        OPEN.remove(this);
        // A channel that was closed by the cancellation of the owner's scope may have ended this one early.
        Coroutine.catchUpWithScope();
        interrupted |= Thread.interrupted();
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        synchronized (this) {
            if (failure != null) {
                throw CoroutineException.unchecked(failure);
            }
        }
        if (interrupted) {
            throw new CancellationException("The scope was cancelled, because the thread that ran it was interrupted");
        }
    }

    private void expire() {
        int unfinished = size();
        // A scope that is only finishing its clean-ups was not stopped by the deadline.
        if (unfinished > 0 && !cancelled && rules.timeout != null) {
            fail(new DeadlineExceededException(rules.timeout, unfinished));
        }
    }

    @SuppressWarnings("ReferenceEquality") // Coroutines have no other equality.
    boolean isSupervised(Coroutine<?> coroutine) {
        return rules.supervised && coroutine != main;
    }

    void fail(Throwable thrown) {
        record(thrown);
        cancel();
    }

    private synchronized void record(Throwable thrown) {
        failure = Failures.combine(failure, thrown);
    }

    void cancel() {
        // Outside the lock: an interrupt can close a channel, which waits for the thread that uses it.
        markCancelled().forEach(Coroutine::cancel);
    }

    /** A supervisor's call is cancelled through its {@link Host}, which knows whether it began before the cancel. */
    void cancelAllButMain() {
        markCancelled().stream().filter(each -> !each.equals(main)).forEach(Coroutine::cancel);
    }

    /** Returns the coroutines that have yet to hear of it. */
    private synchronized List<Coroutine<?>> markCancelled() {
        if (cancelled) {
            return List.of();
        }
        cancelled = true;
        return coroutines();
    }

    private void wakeWaiters() {
        if (othersEnded != null && inWaitAll == live) {
            othersEnded.countDown();
            othersEnded = null;
            inWaitAll = 0;
        }
        if (closing && live == 0) {
            ended.countDown();
        }
    }
}
