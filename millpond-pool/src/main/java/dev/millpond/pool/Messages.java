package dev.millpond.pool;

import java.net.SocketException;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Words what went wrong: what happened, the numbers, who is to blame and what to change. */
final class Messages {
    private static final int HOLDERS_NAMED = 5;
    private static final int CAUSES_SEARCHED = 10;

    private Messages() {}

    /** What a pool looked like, taken under its lock so that it can be worded outside it. */
    record Snapshot<T>(
            PoolStats stats,
            boolean suspended,
            int deadlockedThreads,
            List<Holder<T>> holders,
            @Nullable Throwable lastFailure) {}

    record Holder<T>(@Nullable Thread thread, long nanos, T resource) {}

    static <T> PoolException timeout(Settings<T> settings, long waited, Snapshot<T> state) {
        var message = new StringBuilder("Pool %s had nothing to lend within %s (%s)."
                .formatted(settings.name(), time(waited), counts(state.stats)));
        if (state.suspended) {
            message.append(" It is suspended.");
        }
        if (state.deadlockedThreads > 0) {
            message.append(' ').append(deadlock(settings.name(), state.deadlockedThreads));
        }
        if (!state.holders.isEmpty()) {
            message.append(state.holders.stream()
                    .sorted(Comparator.comparingLong(holder -> -holder.nanos))
                    .limit(HOLDERS_NAMED)
                    .map(holder -> describe(settings, holder))
                    .collect(Collectors.joining("; ", " Longest holders: ", ".")));
        }
        return new PoolException.Timeout(message + lastFailure(state.lastFailure), state.lastFailure);
    }

    static PoolException fillTimeout(Settings<?> settings, long waited, Snapshot<?> state) {
        return new PoolException.Timeout(
                "Pool %s could not be filled: nothing opened for %s (%s).%s"
                        .formatted(settings.name(), time(waited), counts(state.stats), lastFailure(state.lastFailure)),
                state.lastFailure);
    }

    static PoolException tooManyWaiters(Settings<?> settings) {
        return new PoolException.TooManyWaiters("Pool " + settings.name() + " already has " + settings.maximumWaiters()
                + " callers waiting, its maximumWaiters. Shed load, or raise that or the pool's size.");
    }

    static PoolException openFailed(String pool, Throwable failure) {
        return new PoolException.OpenFailed("Pool " + pool + " could not open a resource: " + reason(failure), failure);
    }

    static String deadlock(String pool, int threads) {
        return "Deadlock in pool " + pool + ": every holder (" + threads
                + (threads == 1 ? " thread" : " threads")
                + ") is itself waiting for a second resource, so none will come back unless it was passed to another"
                + " thread. Avoid nested borrows, or make the pool larger than the number of threads that nest.";
    }

    static String spare(String pool, Thread owner) {
        return "Pool " + pool
                + " opens a spare resource above its maximum: its holders are waiting for a lock, whose owner"
                + " seems to be waiting for the pool (" + owner + ").";
    }

    static <T> String leak(Settings<T> settings, Holder<T> holder, boolean reclaimed) {
        return "Possible leak in pool " + settings.name() + ": held by " + describe(settings, holder)
                + (reclaimed ? ". It was taken back and closed." : ". Is a close() missing?");
    }

    static String tooShort(String pool, String setting, String property, long nanos, String effect) {
        return "Pool " + pool + " has its " + setting + " set to only " + time(nanos) + ", so it will " + effect
                + ". If it was set as a plain number, as a data source's " + property
                + " is, the unit is milliseconds and not seconds.";
    }

    static String counts(PoolStats stats) {
        return stats.active() + " active, " + stats.idle() + " idle, " + stats.opening() + " opening, "
                + stats.waiting() + " waiting, maximum " + stats.maximumSize();
    }

    static String time(long nanos) {
        long millis = TimeUnit.NANOSECONDS.toMillis(nanos);
        return millis < 10_000 ? millis + " ms" : String.format(Locale.ROOT, "%.1f s", millis / 1000.0);
    }

    private static <T> String describe(Settings<T> settings, Holder<T> holder) {
        Thread thread = holder.thread;
        String who = thread == null
                ? "a thread"
                : "thread " + (thread.getName().isEmpty() ? "" : '"' + thread.getName() + "\" ") + "#"
                        + thread.threadId() + (thread.isAlive() ? "" : " (ended)");
        String doing;
        try {
            doing = settings.describer().apply(holder.resource);
        } catch (RuntimeException | LinkageError e) {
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
}
