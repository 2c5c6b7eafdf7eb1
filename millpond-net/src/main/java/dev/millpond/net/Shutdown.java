package dev.millpond.net;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Takes a server from serving to drained, within the grace period. It polls, so that the paths which every message
 * takes need not know about shutting down.
 */
final class Shutdown {
    static final long AFTER_GRACE_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long NEVER = Long.MAX_VALUE;

    private final Engine engine;
    private final List<Listener> listeners;
    private final long createdAt = System.nanoTime();

    /** The {@link #age} at which the shortest grace period so far ends. */
    private final AtomicLong abortAt = new AtomicLong(NEVER);

    Shutdown(Engine engine, List<Listener> listeners) {
        this.engine = engine;
        this.listeners = listeners;
    }

    /** Returns true to the first caller, who must see to it that {@link #drain} runs. */
    boolean request(Duration grace) {
        return abortAt.getAndAccumulate(age() + Checks.nanos(grace), Math::min) == NEVER;
    }

    /** {@code hooks} completes when {@code onStart} and {@code onStop} have ended. */
    void drain(CompletableFuture<?> hooks) {
        long begin = age();
        // What waits for the application's own cue must leave half the grace for finishing the messages.
        BooleanSupplier halfTime = () -> age() - begin >= (abortAt.get() - begin) / 2;
        await(hooks::isDone, halfTime);
        engine.supervisor.endTimers(Duration.ofNanos(abortAt.get() - age()));
        engine.stop();
        BooleanSupplier drained = () -> {
            engine.releaseHeldConnections(halfTime.getAsBoolean());
            // In this order, because handlers start background work and not the other way round.
            return hooks.isDone()
                    && engine.connections() == 0
                    && listeners.stream().allMatch(Listener::isIdle)
                    && engine.supervisor.size() == 0;
        };
        if (!await(drained, () -> age() >= abortAt.get())) {
            engine.abort();
            if (!awaitBriefly(drained)) {
                engine.supervisor.cancel(); // Reaches an onClose that began after the abort.
                Server.LOG.log(
                        Level.WARNING,
                        "Closing " + engine.server + " without the handlers and coroutines that outlasted their"
                                + " cancellation; Co.tree() shows where coroutines wait");
            }
        }
    }

    boolean awaitBriefly(BooleanSupplier condition) {
        long end = age() + AFTER_GRACE_NANOS;
        return await(condition, () -> age() >= end);
    }

    private static boolean await(BooleanSupplier condition, BooleanSupplier timeIsUp) {
        while (!condition.getAsBoolean()) {
            if (timeIsUp.getAsBoolean()) {
                return false;
            }
            LockSupport.parkNanos(POLL_NANOS);
        }
        return true;
    }

    private long age() {
        return System.nanoTime() - createdAt;
    }
}
