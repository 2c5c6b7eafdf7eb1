package dev.millpond.coroutine;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * For the author of a server: runs handlers as coroutines on the server's own threads, and owns the coroutines that
 * they start and do not wait for. Applications use {@link Co#run} instead.
 *
 * {@snippet :
 * var supervisor = new Supervisor(Throwable::printStackTrace);
 * Thread.startVirtualThread(() -> supervisor.host(() -> {
 *     for (Task handler : requests) {
 *         supervisor.call(handler);
 *     }
 * }));
 * }
 */
public final class Supervisor {
    final Scope rules;

    /**
     * One for each call that has used its coroutine, until all that it started has ended. So calls share no lock, and
     * {@link Co#waitAll} in one does not wait for another's work.
     */
    final Set<RunningScope> scopes = ConcurrentHashMap.newKeySet();

    final AtomicInteger background = new AtomicInteger();

    private final Set<Host> hosts = ConcurrentHashMap.newKeySet();
    private volatile boolean cancelled;

    /** The {@link System#nanoTime} after which no timer may be due, once timers are ending. */
    private volatile @Nullable Long lastTimer;

    /** {@code onFailure} gets the failure of each coroutine that a call started, and should not throw. */
    public Supervisor(Consumer<? super Throwable> onFailure) {
        rules = Scope.DEFAULT.supervised(onFailure);
    }

    /** Runs {@code life}, in which the calling thread may {@link #call} any number of tasks. Not for a coroutine. */
    public void host(Runnable life) {
        if (Coroutine.current() != null) {
            throw new IllegalStateException("Supervisor.host needs a thread that is not already a coroutine");
        }
        var host = new Host(this);
        hosts.add(host);
        try {
            ScopedValue.where(Host.CURRENT, host).run(life);
        } finally {
            hosts.remove(host);
        }
    }

    /**
     * Runs the task on the calling thread as a coroutine, with a context of its own, and then its clean-ups. It does
     * not wait for the coroutines that the task starts.
     *
     * @return the failure of the task or of a clean-up, or null; cancellation is no failure
     * @throws IllegalStateException unless called directly inside {@link #host}
     */
    public @Nullable Throwable call(Task task) {
        Host host = Host.current();
        if (host == null || !equals(host.supervisor) || host.isInCall()) {
            throw new IllegalStateException("Supervisor.call works only inside its host(), and not in another call");
        }
        return host.call(task);
    }

    /** How many of the coroutines that calls started are alive, timers included. */
    public int size() {
        return background.get();
    }

    /** Whether the caller is a host, or a coroutine at any depth under a call. Those must not wait for the end. */
    public boolean ownsCaller() {
        Host host = Host.current();
        if (host != null) {
            return equals(host.supervisor);
        }
        Coroutine<?> caller = Coroutine.current();
        while (caller != null && !equals(caller.scope.supervisor)) {
            caller = caller.scope.owner;
        }
        return caller != null;
    }

    /**
     * From now on, ends every {@link Co#every} between two runs, and every {@link Co#after} that is not due within
     * {@code grace}. Timers in nested scopes are left to those.
     */
    public void endTimers(Duration grace) {
        lastTimer = System.nanoTime() + Math.min(Waits.nanos(grace), Waits.FOREVER / 2);
        scopes.forEach(scope -> scope.coroutines().forEach(each -> LockSupport.unpark(each.thread)));
    }

    /** Cancels the calls in progress, and all that calls have started or will start. Later calls themselves still run. */
    public void cancel() {
        cancelled = true;
        List.copyOf(hosts).forEach(Host::cancel);
        scopes.forEach(RunningScope::cancelAllButMain);
    }

    boolean isCancelled() {
        return cancelled;
    }

    boolean allowsTimer(long due, boolean repeats) {
        Long last = lastTimer;
        return last == null || (!repeats && due - last < 0);
    }
}
