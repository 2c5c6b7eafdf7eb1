package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * A pool of any resource, for any mix of virtual and platform threads. Waiters are served in the order they came.
 *
 * {@snippet :
 * try (Pool<StringBuilder> pool = Pool.builder(StringBuilder::new).maximumSize(8).build()) {
 *     try (Lease<StringBuilder> lease = pool.get()) {
 *         lease.value().append("hello");
 *     }
 * }
 * }
 */
public final class Pool<T> implements AutoCloseable {
    private static final Duration GRACE = Duration.ofSeconds(5);

    private final String name;
    private final Listeners listeners;
    private final List<PoolCounter> counters;
    private final List<PoolGauge> gauges;
    private final Engine<T> engine;
    final HotSlots<T> hot = new HotSlots<>();
    final Borrowing<T> borrowing;
    private final Queue<Runnable> closeActions = new ConcurrentLinkedQueue<>();

    Pool(
            Settings<T> settings,
            long borrowTimeout,
            PoolThreads threads,
            List<PoolCounter> counters,
            List<PoolGauge> gauges) {
        this.gauges = List.copyOf(gauges);
        this.counters = List.copyOf(counters);
        this.name = settings.name();
        this.listeners = new Listeners(name, threads);
        this.engine = new Engine<>(settings, hot, listeners, threads);
        this.borrowing = engine.borrowing();
        borrowing.setTimeout(borrowTimeout);
        engine.setHooked(borrowing::hasHooks);
    }

    /** Starts a pool whose resources come from {@code opener}, which runs in the background. */
    public static <T> PoolBuilder<T> builder(Callable<? extends T> opener) {
        return new PoolBuilder<>(opener);
    }

    /** The rule of thumb for a database pool, from the server's cores and disks: {@code cores * 2 + disks}. */
    public static int suggestedSize(int cores, int disks) {
        Settings.require(cores >= 1, "cores", cores, "at least 1");
        Settings.require(disks >= 0, "disks", disks, "zero or more");
        return Math.toIntExact(cores * 2L + disks);
    }

    /**
     * Borrows a resource, waiting up to the borrow timeout.
     *
     * @throws PoolException if none can be lent
     */
    public Lease<T> get() throws InterruptedException {
        var lease = new Lease<T>();
        lease.borrow(this);
        return lease;
    }

    /**
     * Borrows a resource, waiting up to {@code timeout}. Zero or less does not wait.
     *
     * @throws PoolException if none can be lent
     */
    public Lease<T> get(Duration timeout) throws InterruptedException {
        var lease = new Lease<T>();
        lease.borrow(this, timeout);
        return lease;
    }

    /**
     * Borrows an idle resource, waiting only for its check if one is due. If none is idle the result is empty, and a
     * pool with room opens one in the background.
     *
     * @throws PoolException.Closed if the pool is closed
     */
    public Optional<Lease<T>> tryGet() {
        return tryGet(Settings.NEVER);
    }

    /** As {@link #tryGet()}, waiting for a check no longer than {@code patience}. Giving up is not a timeout. */
    public Optional<Lease<T>> tryGet(Duration patience) {
        return tryGet(Settings.nanos(patience));
    }

    private Optional<Lease<T>> tryGet(long patience) {
        // Allocated first, so that a full heap cannot lose the loan.
        Optional<Lease<T>> lease = Optional.of(new Lease<>());
        return lease.orElseThrow().tryBorrow(this, patience) ? lease : Optional.empty();
    }

    /**
     * Borrows an idle resource, or opens one if there is room and waits for that as {@link #get()} does. If the caller
     * would have to wait for a return, the result is empty at once.
     *
     * @throws PoolException if the open does not succeed, or the pool is closed
     */
    public Optional<Lease<T>> tryGetOrOpen() throws InterruptedException {
        Optional<Lease<T>> lease = Optional.of(new Lease<>());
        return lease.orElseThrow().tryBorrowOrOpen(this) ? lease : Optional.empty();
    }

    /** Borrows a resource, applies {@code task} to it and returns it to the pool, also when the task throws. */
    public <R extends @Nullable Object, E extends Exception> R use(Task<? super T, R, E> task)
            throws E, InterruptedException {
        try (Lease<T> lease = get()) {
            lease.confine();
            return task.apply(lease.value());
        }
    }

    /**
     * Opens resources up to the maximum, and waits for them.
     *
     * @throws PoolException if a failure is one to fail fast on, or none opens for the length of the borrow timeout
     */
    public void fill() throws InterruptedException {
        engine.completion().fill(borrowing.timeout());
    }

    /** Changes both limits. Above a lowered maximum, idle resources close now and lent ones on their return. */
    public void resize(int minimumIdle, int maximumSize) {
        Settings.requireSizes(minimumIdle, maximumSize);
        engine.resize(minimumIdle, maximumSize);
    }

    /** Changes the maximum, and lowers the minimum to it if need be. */
    public void resize(int maximumSize) {
        resize(Math.min(stats().minimumIdle(), maximumSize), maximumSize);
    }

    /** Changes how long later calls of {@link #get()} wait. */
    public void borrowTimeout(Duration timeout) {
        borrowing.setTimeout(PoolBuilder.positive("borrowTimeout", timeout));
    }

    /** Replaces every resource: idle ones now, lent ones on their return. A paced retry of a failed open is due now. */
    public void evictAll() {
        engine.evictAll();
    }

    /** Checks every resource before it is lent again. Call it when one was found dead: its siblings may be too. */
    public void suspectAll() {
        engine.suspectAll();
    }

    /**
     * Ends the wait of every caller who is in the queue now, with a {@link PoolException.OpenFailed} that has this cause.
     * Call it when the server is known to be gone. Later callers wait as usual.
     */
    public void refuseWaiters(Throwable cause) {
        engine.refuseWaiters(cause);
    }

    /** Stops lending and opening until {@link #resume()}. Callers wait, within their timeouts. */
    public void suspend() {
        engine.suspend(true);
    }

    /** Ends a suspension. */
    public void resume() {
        engine.suspend(false);
    }

    /** Whether the pool is suspended. */
    public boolean isSuspended() {
        return engine.isSuspended();
    }

    /** The counts that the pool's owner keeps beside {@link #stats()}. */
    public List<PoolCounter> counters() {
        return counters;
    }

    /** The levels that the pool's owner knows beside {@link #stats()}. */
    public List<PoolGauge> gauges() {
        return gauges;
    }

    /** The pool's name. */
    public String name() {
        return name;
    }

    /** The counts as they stand. */
    public PoolStats stats() {
        return engine.stats();
    }

    /** Adds a listener. */
    public void addListener(PoolListener listener) {
        listeners.add(listener);
        engine.setHooked(borrowing::hasHooks);
    }

    /** Removes a listener. */
    public void removeListener(PoolListener listener) {
        listeners.remove(listener);
        engine.setHooked(borrowing::hasHooks);
    }

    /** Runs {@code action} once, at the end of {@link #close}, or now if the pool is closed. What it throws is logged. */
    public void onClose(Runnable action) {
        closeActions.add(action);
        if (isClosed()) {
            runCloseActions();
        }
    }

    private void runCloseActions() {
        for (Runnable action; (action = closeActions.poll()) != null; ) {
            try {
                action.run();
            } catch (RuntimeException e) {
                Listeners.LOG.log(Level.WARNING, "A close action of pool " + name() + " failed.", e);
            }
        }
    }

    /** Whether {@link #close} has been called. */
    public boolean isClosed() {
        return engine.isClosed();
    }

    /** Closes with a grace period of five seconds. */
    @Override
    public void close() {
        close(GRACE);
    }

    /**
     * Refuses waiters and newcomers, gives holders {@code grace} to return their resources, then takes the rest away.
     * Returns when all are closed, or at once on one of the pool's own threads. An interrupt ends the grace period, and
     * the flag is kept.
     */
    public void close(Duration grace) {
        engine.completion().close(Settings.nanos(grace));
        runCloseActions();
    }

    @Override
    public String toString() {
        return "Pool " + name() + " (" + Messages.counts(stats()) + ")";
    }
}
