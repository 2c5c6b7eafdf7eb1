package dev.millpond.pool;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link Pool}. {@link #build()} rejects an invalid one with its name, value and allowed range.
 *
 * {@snippet :
 * Pool<Socket> pool = Pool.builder(() -> new Socket("localhost", 7000))
 *         .maximumSize(8)
 *         .borrowTimeout(Duration.ofSeconds(2))
 *         .build();
 * }
 */
public final class PoolBuilder<T> {
    private static final AtomicInteger UNNAMED = new AtomicInteger();

    private final Callable<? extends T> opener;
    private final List<PoolCounter> counters = new ArrayList<>();
    private final List<PoolGauge> gauges = new ArrayList<>();
    private final List<PoolListener> listeners = new ArrayList<>();
    private @Nullable String name;
    private @Nullable Task<? super T, Boolean, Exception> check;
    private @Nullable BiFunction<? super T, BooleanSupplier, ? extends T> lender;
    private @Nullable Action<? super T> reset;
    private Action<? super T> closer = PoolBuilder::closeIfCloseable;
    private @Nullable Action<? super T> aborter;
    private Function<? super T, String> describer = resource -> "";
    private Predicate<? super Throwable> failFast = failure -> false;
    private int maximumSize = 64;
    private int minimumIdle;
    private int maximumWaiters = 1_000_000;
    private Duration borrowTimeout = Duration.ofSeconds(30);
    private Duration openTimeout = Duration.ofSeconds(10);
    private Duration checkTimeout = Duration.ofSeconds(5);
    private Duration checkAfterIdle = Duration.ofMillis(500);
    private Duration idleTimeout = Duration.ofMinutes(10);
    private Duration maximumLifetime = Duration.ofMinutes(30);
    private Duration keepAlive = Duration.ofMinutes(2);
    private Duration leakWarning = Duration.ZERO;
    private boolean reclaimLeaks;

    PoolBuilder(Callable<? extends T> opener) {
        this.opener = Objects.requireNonNull(opener, "opener");
    }

    /** The name in errors, logs and thread names. */
    public PoolBuilder<T> name(String name) {
        this.name = name;
        return this;
    }

    /** The limit on open, opening and closing resources together. Default 64. */
    public PoolBuilder<T> maximumSize(int maximumSize) {
        this.maximumSize = maximumSize;
        return this;
    }

    /** How many idle resources to keep ready, as far as the maximum allows. Default 0. */
    public PoolBuilder<T> minimumIdle(int minimumIdle) {
        this.minimumIdle = minimumIdle;
        return this;
    }

    /** How many callers may wait. More are refused at once. Default one million. */
    public PoolBuilder<T> maximumWaiters(int maximumWaiters) {
        this.maximumWaiters = maximumWaiters;
        return this;
    }

    /** How long {@link Pool#get()} waits in all. Default 30 seconds. */
    public PoolBuilder<T> borrowTimeout(Duration borrowTimeout) {
        this.borrowTimeout = borrowTimeout;
        return this;
    }

    /**
     * How long the opener may take before it is interrupted. Default 10 seconds. While attempts keep running out, the
     * limit doubles, up to four times this, so that a slow server is still reached.
     */
    public PoolBuilder<T> openTimeout(Duration openTimeout) {
        this.openTimeout = openTimeout;
        return this;
    }

    /** How long a check, a background clean-up or a close may take before it is interrupted. Default 5 seconds. */
    public PoolBuilder<T> checkTimeout(Duration checkTimeout) {
        this.checkTimeout = checkTimeout;
        return this;
    }

    /** A resource unused for this long is checked before it is lent. Default 500 ms; zero checks every time. */
    public PoolBuilder<T> checkAfterIdle(Duration checkAfterIdle) {
        this.checkAfterIdle = checkAfterIdle;
        return this;
    }

    /** A resource above the minimum is closed when unused for this long. Default 10 minutes; zero is never. */
    public PoolBuilder<T> idleTimeout(Duration idleTimeout) {
        this.idleTimeout = idleTimeout;
        return this;
    }

    /** A resource is replaced at about this age (up to a tenth sooner). Default 30 minutes; zero is never. */
    public PoolBuilder<T> maximumLifetime(Duration maximumLifetime) {
        this.maximumLifetime = maximumLifetime;
        return this;
    }

    /** How often an idle resource is checked. Default 2 minutes; zero is never. */
    public PoolBuilder<T> keepAlive(Duration keepAlive) {
        this.keepAlive = keepAlive;
        return this;
    }

    /** A loan this long is logged with the stack of its borrow, which every borrow then records. Default zero: off. */
    public PoolBuilder<T> leakWarning(Duration leakWarning) {
        this.leakWarning = leakWarning;
        return this;
    }

    /** Whether a loan that outlasts {@link #leakWarning} is ended and its resource closed. Default false. */
    public PoolBuilder<T> reclaimLeaks(boolean reclaimLeaks) {
        this.reclaimLeaks = reclaimLeaks;
        return this;
    }

    /** Says whether a resource still works. It runs in the background and may do I/O; throwing means no. */
    public PoolBuilder<T> check(Task<? super T, Boolean, Exception> check) {
        this.check = check;
        return this;
    }

    /**
     * Gives each borrower a handle in place of the resource, so that one kept too long can refuse to work. The function
     * runs on the borrowing thread. It gets the resource and a test of whether this loan lasts, which turns false for
     * good before {@link #reset} runs. If it throws, so does the borrow, and the resource is discarded. Other hooks
     * still get the resource itself.
     */
    public PoolBuilder<T> lendAs(BiFunction<? super T, BooleanSupplier, ? extends T> lender) {
        this.lender = given("lendAs", lender);
        return this;
    }

    /** Runs on the returning thread at every return. If it throws, the resource is discarded. */
    public PoolBuilder<T> reset(Action<? super T> reset) {
        this.reset = reset;
        return this;
    }

    /** Closes a resource, in the background. By default an {@link AutoCloseable} is closed. */
    public PoolBuilder<T> closeWith(Action<? super T> closer) {
        this.closer = given("closeWith", closer);
        return this;
    }

    /**
     * Stops a resource that another thread may be using, before it is closed: after the grace period of {@link
     * Pool#close}, on reclaiming a leak, and when a check or clean-up runs out of time.
     */
    public PoolBuilder<T> abortWith(Action<? super T> aborter) {
        this.aborter = aborter;
        return this;
    }

    /** Says what a lent resource is doing, for timeout messages. It runs on another thread than the holder's. */
    public PoolBuilder<T> describeWith(Function<? super T, String> describer) {
        this.describer = given("describeWith", describer);
        return this;
    }

    /** Adds counts of the owner's own, for meters to publish with the pool's. */
    public PoolBuilder<T> counters(List<PoolCounter> more) {
        counters.addAll(given("counters", more));
        return this;
    }

    /** Adds levels of the owner's own, for meters to publish with the pool's. */
    public PoolBuilder<T> gauges(List<PoolGauge> more) {
        gauges.addAll(given("gauges", more));
        return this;
    }

    /** Picks the failures to open that callers get at once. By default callers wait while the pool retries. */
    public PoolBuilder<T> failFastOn(Predicate<? super Throwable> failFast) {
        this.failFast = given("failFastOn", failFast);
        return this;
    }

    /** Adds a listener. */
    public PoolBuilder<T> listener(PoolListener listener) {
        listeners.add(given("listener", listener));
        return this;
    }

    /**
     * Builds the pool, which starts opening its minimum in the background.
     *
     * @throws IllegalArgumentException if a setting is invalid
     */
    public Pool<T> build() {
        return build(PoolThreads::new);
    }

    Pool<T> build(Function<String, PoolThreads> threads) {
        Settings.requireSizes(minimumIdle, maximumSize);
        Settings.require(maximumWaiters >= 1, "maximumWaiters", maximumWaiters, "at least 1");
        long leak = optional("leakWarning", leakWarning);
        Settings.require(!reclaimLeaks || leakWarning.isPositive(), "leakWarning", leakWarning, "set to reclaim leaks");
        long unchecked = notNegative("checkAfterIdle", checkAfterIdle);
        long wait = positive("borrowTimeout", borrowTimeout);
        var settings = new Settings<T>(
                name == null ? "pool-" + UNNAMED.incrementAndGet() : name,
                opener,
                check,
                lender,
                reset,
                closer,
                aborter,
                describer,
                failFast,
                maximumWaiters,
                positive("openTimeout", openTimeout),
                positive("checkTimeout", checkTimeout),
                check == null ? Settings.NEVER : unchecked,
                optional("idleTimeout", idleTimeout),
                optional("maximumLifetime", maximumLifetime),
                optional("keepAlive", keepAlive),
                leak,
                reclaimLeaks);
        settings.warnOfShortTimes();
        var pool = new Pool<>(settings, wait, threads.apply(settings.name()), counters, gauges);
        listeners.forEach(pool::addListener);
        pool.resize(minimumIdle, maximumSize);
        return pool;
    }

    static long positive(String setting, Duration value) {
        Settings.require(given(setting, value).isPositive(), setting, value, "positive");
        return Settings.nanos(value);
    }

    private static long notNegative(String setting, Duration value) {
        Settings.require(!given(setting, value).isNegative(), setting, value, "zero or more");
        return Settings.nanos(value);
    }

    private static long optional(String setting, Duration value) {
        return given(setting, value).isZero() ? Settings.NEVER : notNegative(setting, value);
    }

    private static <V> V given(String setting, @Nullable V value) {
        if (value == null) {
            throw new IllegalArgumentException(setting + " is null, but must have a value.");
        }
        return value;
    }

    private static void closeIfCloseable(Object resource) throws Exception {
        if (resource instanceof AutoCloseable closeable) {
            closeable.close();
        }
    }
}
