package dev.millpond.coroutine;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import org.jspecify.annotations.Nullable;

/**
 * A handle on a coroutine, which any thread may use.
 *
 * {@snippet :
 * Coroutine<Integer> answer = Co.go(() -> 6 * 7);
 * System.out.println(answer.result());
 * }
 */
public final class Coroutine<T extends @Nullable Object> {
    private static final ScopedValue<Coroutine<?>> CURRENT = ScopedValue.newInstance();
    private static final ThreadFactory THREADS = Thread.ofVirtual().factory();

    /**
     * What children know of their parent. It is cut when the parent ends, or else a relay in which each coroutine
     * starts the next would keep every one of them.
     */
    private static final class Link {
        final long id;
        volatile @Nullable Coroutine<?> live;

        Link(Coroutine<?> parent) {
            id = parent.id();
            live = parent;
        }
    }

    final RunningScope scope;
    final Thread thread;
    private final long id;
    private final @Nullable Link parent;

    /** Only for a supervisor's call, whose thread outlives it. */
    private final @Nullable CountDownLatch callEnded;

    // Neighbours among the scope's live coroutines, guarded by the scope.
    @Nullable
    Coroutine<?> previous;

    @Nullable
    Coroutine<?> next;

    // Only this coroutine's own thread touches these, once it has started.
    @Nullable
    Map<ContextKey<?>, Object> context;

    private @Nullable Callable<T> body;
    private @Nullable Runnable afterEnd;
    private @Nullable ArrayDeque<Task> cleanUps;
    private @Nullable Link link;

    // Published by the write to done.
    private @Nullable T value;
    private @Nullable Throwable failure;
    private boolean endedByCancellation;
    private volatile boolean done;

    private volatile boolean cancelled;
    /** Set, under this object's monitor, once clean-ups start: no interrupt may reach them. */
    private boolean shielded;

    /** Prepares a child of the calling coroutine, if any. {@code afterEnd} runs once its scope knows the outcome. */
    Coroutine(RunningScope scope, @Nullable Coroutine<?> starter, Callable<T> body, @Nullable Runnable afterEnd) {
        this.scope = scope;
        this.body = Objects.requireNonNull(body, "body");
        this.afterEnd = afterEnd;
        this.parent = starter == null ? null : starter.link();
        this.context = starter == null || starter.context == null ? null : ContextKey.inherit(starter.context);
        this.thread = THREADS.newThread(this::run);
        this.id = thread.threadId();
        this.callEnded = null;
    }

    /** Stands for a supervisor's call that is under way on this thread. */
    Coroutine(RunningScope scope, boolean cancelled) {
        this.scope = scope;
        this.cancelled = cancelled;
        this.parent = null;
        this.thread = Thread.currentThread();
        this.id = THREADS.newThread(() -> {}).threadId(); // The only way to draw from the same series.
        this.callEnded = new CountDownLatch(1);
    }

    /** A number that no other coroutine has. Except for a server's handler, it is its thread's id in thread dumps. */
    public long id() {
        return id;
    }

    /** The id of the coroutine that started this one, or -1 if a plain thread did. */
    public long parentId() {
        return parent == null ? -1 : parent.id;
    }

    /** The coroutine that started this one, until that one ends. */
    public Optional<Coroutine<?>> parent() {
        return parent == null ? Optional.empty() : Optional.ofNullable(parent.live);
    }

    /**
     * The thread that opened the outermost scope around this coroutine. It is no coroutine, and its {@code run},
     * {@code batch} or {@code map} does not return before this one has ended. Under a server's handler it is the
     * handler's thread instead.
     */
    public Thread origin() {
        return scope.origin;
    }

    /** Whether the body and the clean-ups have ended, in whatever way. */
    public boolean isDone() {
        return done;
    }

    /** Whether this coroutine was asked to stop. It may still be running. */
    public boolean isCancelled() {
        return cancelled;
    }

    /** Waits until this coroutine has ended, in whatever way. */
    public void join() throws InterruptedException {
        refuseSelfJoin();
        if (callEnded != null) {
            callEnded.await();
            return;
        }
        // Parking and being woken takes longer than a short child that another core is running.
        if (thread.isAlive() && scope.joins.shouldSpin()) {
            long start = System.nanoTime();
            while (thread.isAlive() && scope.joins.spinsOn(start)) {}
            scope.joins.spun(!thread.isAlive());
        }
        thread.join();
    }

    /** Waits until this coroutine has ended; false if the time ran out first. */
    public boolean join(Duration timeout) throws InterruptedException {
        refuseSelfJoin();
        return callEnded == null ? thread.join(timeout) : Waits.await(callEnded, Waits.nanos(timeout));
    }

    /**
     * Waits for the value that the body returns, or throws its failure.
     *
     * @throws CoroutineException around a checked failure
     * @throws CancellationException if cancellation ended the body
     */
    public T result() throws InterruptedException {
        join();
        return outcome();
    }

    /**
     * Asks this coroutine to stop, by interrupting it: its present or next wait throws. Scopes that it has opened are
     * cancelled with it, and its clean-ups run undisturbed. Cancellation is not a failure, so siblings go on.
     *
     * @return false if it was cancelled before, or is already past its body
     */
    public synchronized boolean cancel() {
        if (cancelled || shielded || done) {
            return false;
        }
        cancelled = true;
        thread.interrupt();
        return true;
    }

    @Override
    public String toString() {
        return "coroutine #" + id();
    }

    static @Nullable Coroutine<?> current() {
        if (bound() instanceof Coroutine<?> bound) {
            return bound;
        }
        Host host = Host.current();
        return host != null && host.isInCall() ? host.coroutine() : null;
    }

    /** A thread forked by a {@code StructuredTaskScope} inherits the binding, but is not the coroutine. */
    private static @Nullable Coroutine<?> bound() {
        Coroutine<?> bound = CURRENT.isBound() ? CURRENT.get() : null;
        return bound != null && bound.thread.equals(Thread.currentThread()) ? bound : null;
    }

    /**
     * A scope cancels its coroutines one by one, so a sibling's end may wake the caller before its own turn has come.
     * This takes that turn now. The same goes for a supervisor and its calls.
     */
    static void catchUpWithScope() {
        if (bound() instanceof Coroutine<?> caller) {
            if (caller.scope.isAboutToBeCancelled()) {
                caller.cancel();
            }
        } else if (Host.current() instanceof Host host && host.heedsSupervisor() && host.supervisor.isCancelled()) {
            host.cancel();
        }
    }

    /** Whether its scope's cancellation, when that comes, will interrupt it. Call on its own thread. */
    boolean heedsScope() {
        boolean spared =
                callEnded != null && !Objects.requireNonNull(Host.current()).heedsSupervisor();
        return !spared && !cancelled && !shielded;
    }

    static Coroutine<?> require(String operation) {
        Coroutine<?> current = current();
        if (current == null) {
            throw new IllegalStateException(operation + " needs a coroutine, but was called from "
                    + Thread.currentThread() + ". Call it inside Co.run.");
        }
        return current;
    }

    /** The result of a coroutine that has ended. */
    @SuppressWarnings("NullAway") // The value is null only if the body returned null, so T allows it.
    T outcome() {
        if (failure != null) {
            throw CoroutineException.unchecked(failure);
        }
        if (endedByCancellation) {
            throw new CancellationException(this + " was cancelled before it had a result");
        }
        return value;
    }

    void defer(Task cleanUp) {
        if (cleanUps == null) {
            cleanUps = new ArrayDeque<>(2);
        }
        cleanUps.push(cleanUp);
    }

    private Link link() {
        if (link == null) {
            link = new Link(this);
        }
        return link;
    }

    @SuppressWarnings("ReferenceEquality") // Threads have no other equality.
    private void refuseSelfJoin() {
        if (thread == Thread.currentThread() && (callEnded == null || !done)) {
            throw new IllegalStateException(this + " cannot wait for itself to end");
        }
    }

    private void run() {
        ScopedValue.where(CURRENT, this).run(this::runBound);
    }

    private void runBound() {
        try {
            if (cancelled) {
                thread.interrupt(); // An interrupt that came before the start need not have had any effect.
            }
            value = Objects.requireNonNull(body).call();
        } catch (Throwable thrown) {
            catchUpWithScope();
            recordEnding(thrown);
        } finally {
            end();
        }
    }

    private void recordEnding(Throwable thrown) {
        if (cancelled && Failures.isInterruption(thrown)) {
            endedByCancellation = true;
            // A resource that failed to close on the way out is a real failure.
            for (Throwable suppressed : Failures.suppressedIn(thrown)) {
                if (!Failures.isInterruption(suppressed)) {
                    failure = Failures.combine(failure, suppressed);
                }
            }
        } else {
            failure = thrown;
        }
    }

    /** Ends a supervisor's call. Its failure is returned, for the caller and not for the scope. */
    @Nullable
    Throwable endCall(@Nullable Throwable thrown) {
        try {
            if (thrown != null) {
                catchUpWithScope();
                recordEnding(thrown);
            }
            shield(); // The thread goes on to other work, which a late cancel must not reach.
            runCleanUps();
            return failure;
        } finally {
            leave();
            Objects.requireNonNull(callEnded).countDown();
        }
    }

    private void end() {
        try {
            // Siblings stop before the clean-ups, which may wait for them. A supervisor hears afterwards.
            boolean reported = !scope.isSupervised(this) && reportFailure();
            runCleanUps();
            if (!reported) {
                reportFailure();
            }
        } finally {
            leave();
        }
    }

    private void leave() {
        body = null;
        context = null;
        cleanUps = null;
        if (link != null) {
            link.live = null;
        }
        done = true;
        if (afterEnd != null) {
            afterEnd.run();
            afterEnd = null;
        }
        scope.leave(this);
    }

    private boolean reportFailure() {
        if (failure == null) {
            return false;
        }
        shield();
        scope.failed(this, failure);
        return true;
    }

    private void runCleanUps() {
        for (Task cleanUp; cleanUps != null && (cleanUp = cleanUps.poll()) != null; ) {
            shield();
            try {
                cleanUp.run();
            } catch (Throwable thrown) {
                failure = Failures.combine(failure, thrown);
            }
        }
    }

    private synchronized void shield() {
        shielded = true;
        Thread.interrupted();
    }
}
