package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What is fixed when a pool is built. Times are in nanoseconds, and {@link #NEVER} turns one off. */
record Settings<T>(
        String name,
        Callable<? extends T> opener,
        @Nullable Task<? super T, Boolean, Exception> check,
        @Nullable BiFunction<? super T, BooleanSupplier, ? extends T> lender,
        @Nullable Action<? super T> reset,
        Action<? super T> closer,
        @Nullable Action<? super T> aborter,
        Function<? super T, String> describer,
        Predicate<? super Throwable> failFast,
        int maximumWaiters,
        long openTimeout,
        long checkTimeout,
        long checkAfterIdle,
        long idleTimeout,
        long maximumLifetime,
        long keepAlive,
        long leakWarning,
        boolean reclaimLeaks) {

    /** About 36 years: short enough that sums with {@code System.nanoTime()} still compare correctly. */
    static final long NEVER = 1L << 60;

    private static final Duration LONGEST = Duration.ofNanos(NEVER);

    /** A time that was meant as seconds and taken as milliseconds would otherwise load the server in silence. */
    void warnOfShortTimes() {
        warnBelow(30, maximumLifetime, "maximumLifetime", "maxLifetime", "keep replacing its resources");
        warnBelow(1, idleTimeout, "idleTimeout", "idleTimeout", "close a resource at every pause");
        warnBelow(1, keepAlive, "keepAlive", "keepaliveTime", "keep checking its idle resources");
    }

    private void warnBelow(int seconds, long nanos, String setting, String property, String effect) {
        if (nanos < TimeUnit.SECONDS.toNanos(seconds)) {
            Listeners.LOG.log(Level.WARNING, Messages.tooShort(name, setting, property, nanos, effect));
        }
    }

    static long nanos(Duration duration) {
        return duration.isNegative() ? 0 : duration.compareTo(LONGEST) >= 0 ? NEVER : duration.toNanos();
    }

    static void require(boolean valid, String setting, Object value, String range) {
        if (!valid) {
            throw new IllegalArgumentException(setting + " is " + value + ", but must be " + range + ".");
        }
    }

    static void requireSizes(int minimumIdle, int maximumSize) {
        require(maximumSize >= 1, "maximumSize", maximumSize, "at least 1");
        require(
                minimumIdle >= 0 && minimumIdle <= maximumSize,
                "minimumIdle",
                minimumIdle,
                "from 0 to maximumSize (" + maximumSize + ")");
    }
}
