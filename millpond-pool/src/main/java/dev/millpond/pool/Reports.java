package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Words what went wrong: what happened, the numbers, who is to blame and what to change. */
final class Reports<T> {
    private static final int HOLDERS_NAMED = 5;
    private static final int CAUSES_SEARCHED = 10;

    private final Engine<T> engine;
    private final Settings<T> settings;
    /** What the housekeeper last found. Guarded by the engine's lock. */
    int deadlockedThreads;

    Reports(Engine<T> engine) {
        this.engine = engine;
        this.settings = engine.settings;
    }

    PoolException timeout(long waited) {
        List<Holder<T>> holders = new ArrayList<>();
        StringBuilder message = new StringBuilder();
        Throwable failure;
        int deadlocked;
        synchronized (engine) {
            engine.timeouts++;
            failure = engine.stock.lastFailure;
            deadlocked = deadlockedThreads;
            message.append("Pool %s had nothing to lend within %s (%s)."
                    .formatted(settings.name(), time(waited), counts(engine.stats())));
            if (engine.queue.isSuspended()) {
                message.append(" It is suspended.");
            }
            long now = System.nanoTime();
            for (Slot<T> slot : engine.slots) {
                if (slot.isHeld()) {
                    holders.add(new Holder<>(slot.holder, slot.heldFor(now), slot.resource));
                }
            }
        }
        if (deadlocked > 0) {
            message.append(' ').append(deadlock(deadlocked));
        }
        if (!holders.isEmpty()) {
            message.append(holders.stream()
                    .sorted(Comparator.comparingLong(holder -> -holder.nanos))
                    .limit(HOLDERS_NAMED)
                    .map(this::describe)
                    .collect(Collectors.joining("; ", " Longest holders: ", ".")));
        }
        return new PoolException.Timeout(message + lastFailure(failure), failure);
    }

    /** Call under the engine's lock. */
    PoolException fillTimeout(long waited) {
        Throwable failure = engine.stock.lastFailure;
        return new PoolException.Timeout(
                "Pool %s could not be filled: nothing opened for %s (%s).%s"
                        .formatted(settings.name(), time(waited), counts(engine.stats()), lastFailure(failure)),
                failure);
    }

    PoolException tooManyWaiters() {
        return new PoolException.TooManyWaiters("Pool " + settings.name() + " already has " + settings.maximumWaiters()
                + " callers waiting, its maximumWaiters. Shed load, or raise that or the pool's size.");
    }

    PoolException openFailed(Throwable failure) {
        return new PoolException.OpenFailed(
                "Pool " + settings.name() + " could not open a resource: " + reason(failure), failure);
    }

    String deadlock(int threads) {
        return "Deadlock in pool " + settings.name() + ": every holder (" + threads
                + (threads == 1 ? " thread" : " threads")
                + ") is itself waiting for a second resource, so none will come back unless it was passed to a thread"
                + " that has yet to use it. Avoid nested borrows, or make the pool larger than the number of threads"
                + " that nest.";
    }

    /** Call under the engine's lock. */
    void leak(Slot<T> slot, long held, boolean reclaimed) {
        var holder = new Holder<>(slot.holder, held, slot.resource);
        Throwable stack = slot.borrowedFrom;
        if (stack != null) {
            engine.background.start(() -> {
                String outcome = reclaimed ? ". It was taken back and closed." : ". Is a close() missing?";
                Listeners.LOG.log(
                        Level.WARNING,
                        "Possible leak in pool " + settings.name() + ": held by " + describe(holder) + outcome,
                        stack);
                engine.listeners.tell(listener -> listener.leaked(stack));
            });
        }
    }

    static String counts(PoolStats stats) {
        return stats.active() + " active, " + stats.idle() + " idle, " + stats.opening() + " opening, "
                + stats.waiting() + " waiting, maximum " + stats.maximumSize();
    }

    static String time(long nanos) {
        long millis = TimeUnit.NANOSECONDS.toMillis(nanos);
        return millis < 10_000 ? millis + " ms" : String.format(Locale.ROOT, "%.1f s", millis / 1000.0);
    }

    private String describe(Holder<T> holder) {
        Thread thread = holder.thread;
        String who = thread == null
                ? "a thread"
                : "thread " + (thread.getName().isEmpty() ? "" : '"' + thread.getName() + "\" ") + "#"
                        + thread.threadId() + (thread.isAlive() ? "" : " (ended)");
        String doing;
        try {
            doing = settings.describer().apply(holder.resource);
        } catch (RuntimeException e) {
            doing = "describeWith failed: " + e;
        }
        return who + " for " + (holder.nanos == 0 ? "under " + time(2 * Housekeeper.TICK) : time(holder.nanos))
                + (doing.isEmpty() ? "" : ", " + doing);
    }

    private static String lastFailure(@Nullable Throwable failure) {
        return failure == null ? "" : " The last attempt to open failed: " + reason(failure);
    }

    /** With the first cause that is about a connection, since drivers wrap that in words of their own. */
    private static String reason(Throwable failure) {
        String reason = failure.getMessage() == null ? failure.toString() : failure.getMessage();
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(CAUSES_SEARCHED)
                .flatMap(each -> Stream.concat(Stream.of(each), Stream.of(each.getSuppressed())))
                .filter(SocketException.class::isInstance)
                .findFirst()
                .map(Throwable::getMessage)
                .filter(cause -> !reason.contains(cause))
                .map(cause -> reason + " (" + cause + ")")
                .orElse(reason);
    }

    private record Holder<T>(@Nullable Thread thread, long nanos, T resource) {}
}
