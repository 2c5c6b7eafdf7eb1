package dev.millpond.coroutine;

import org.jspecify.annotations.Nullable;

/**
 * A thread that runs a {@link Supervisor}'s calls one after another. Most handlers never ask for their coroutine, so a
 * call gets one only when it does, and otherwise costs a few plain stores.
 */
final class Host {
    static final ScopedValue<Host> CURRENT = ScopedValue.newInstance();

    final Supervisor supervisor;
    private final Thread thread = Thread.currentThread();

    // Only the host's thread touches these.
    private boolean inCall;
    private boolean beganBeforeCancel;

    private @Nullable Coroutine<?> coroutine; // Written by the host's thread, under this.
    private volatile boolean cancelled; // Written under this.

    Host(Supervisor supervisor) {
        this.supervisor = supervisor;
    }

    /** A thread forked by a {@code StructuredTaskScope} inherits the binding, but is not the host. */
    static @Nullable Host current() {
        Host bound = CURRENT.isBound() ? CURRENT.get() : null;
        return bound != null && bound.thread.equals(Thread.currentThread()) ? bound : null;
    }

    boolean isInCall() {
        return inCall;
    }

    /** Whether the supervisor's first cancellation is meant for the call in progress. Later calls still run. */
    boolean heedsSupervisor() {
        return inCall && beganBeforeCancel;
    }

    @Nullable
    Throwable call(Task task) {
        if (cancelled) {
            reset(); // It was meant for an earlier call.
        }
        inCall = true;
        beganBeforeCancel = !supervisor.isCancelled();
        Throwable thrown = null;
        try {
            task.run();
        } catch (Throwable e) {
            thrown = e;
        }
        if (thrown == null && coroutine == null) {
            inCall = false;
            Thread.interrupted(); // One call's interrupt must not cancel the next.
            return null;
        }
        try {
            return coroutine().endCall(thrown);
        } finally {
            inCall = false;
            reset();
        }
    }

    /** The coroutine of the call in progress. */
    Coroutine<?> coroutine() {
        return coroutine != null ? coroutine : adopt();
    }

    private synchronized Coroutine<?> adopt() {
        coroutine = new RunningScope(supervisor).adoptCaller(cancelled);
        return coroutine;
    }

    synchronized void cancel() {
        if (coroutine != null) {
            coroutine.cancel();
        } else if (!cancelled) {
            cancelled = true;
            thread.interrupt();
        }
    }

    private synchronized void reset() {
        coroutine = null;
        cancelled = false;
        Thread.interrupted();
    }

    /** Cheaper than an identity hash, for an object that may live for one message. */
    @Override
    public int hashCode() {
        return Long.hashCode(thread.threadId());
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // Hosts have no other equality.
    public boolean equals(@Nullable Object other) {
        return this == other;
    }
}
