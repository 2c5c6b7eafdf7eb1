package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofNanos;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;

/** Pools of {@link Thing}s. After each test they are closed, and every thing must have been closed exactly once. */
abstract class PoolFixture {
    /** How long anything that should be prompt may take on a loaded machine. */
    static final Duration PATIENCE = ofSeconds(20);

    /** Longer than any test, so that a wait that should end for another reason cannot end by timing out. */
    static final Duration FOREVER = ofMinutes(10);

    /** Kept, because the logging framework holds loggers weakly. */
    static final Logger LOG = Logger.getLogger("dev.millpond.pool");

    static {
        LOG.setUseParentHandlers(false); // These tests cause hundreds of warnings on purpose.
    }

    final List<Thing> things = new CopyOnWriteArrayList<>();
    final List<CloseReason> closeReasons = new CopyOnWriteArrayList<>();
    /** The most things that were ever opening, open or closing together. */
    final AtomicInteger mostPlaces = new AtomicInteger();

    final AtomicInteger attempts = new AtomicInteger();
    /** Runs inside each open, given the attempt's number from 1. */
    volatile Action<Integer> whileOpening = attempt -> {};

    volatile Action<Thing> whileClosing = thing -> {};

    private final AtomicInteger places = new AtomicInteger();
    private final Queue<Pool<?>> pools = new ConcurrentLinkedQueue<>();

    final class Thing implements AutoCloseable {
        final AtomicInteger closes = new AtomicInteger();
        final AtomicInteger checks = new AtomicInteger();
        volatile boolean healthy = true;
        volatile boolean aborted;
        /** Unsynchronised on purpose: only the pool orders its holders. */
        long uses;

        boolean check() {
            checks.incrementAndGet();
            return healthy;
        }

        boolean isClosed() {
            return closes.get() > 0;
        }

        @Override
        public void close() throws Exception {
            try {
                whileClosing.run(this);
            } finally {
                closes.incrementAndGet();
                places.decrementAndGet();
            }
        }
    }

    final Thing open() throws Exception {
        mostPlaces.accumulateAndGet(places.incrementAndGet(), Math::max);
        try {
            whileOpening.run(attempts.incrementAndGet());
        } catch (Exception | Error e) {
            places.decrementAndGet();
            throw e;
        }
        var thing = new Thing();
        things.add(thing);
        return thing;
    }

    final Pool<Thing> pool(int maximumSize) {
        return pool(maximumSize, builder -> builder);
    }

    final Pool<Thing> pool(int maximumSize, UnaryOperator<PoolBuilder<Thing>> settings) {
        return pool(maximumSize, settings, null);
    }

    final Pool<Thing> pool(int maximumSize, UnaryOperator<PoolBuilder<Thing>> settings, PoolThreads threads) {
        PoolBuilder<Thing> builder = Pool.builder(this::open)
                .maximumSize(maximumSize)
                .borrowTimeout(PATIENCE)
                .abortWith(thing -> thing.aborted = true)
                .listener(new PoolListener() {
                    @Override
                    public void closed(CloseReason reason) {
                        closeReasons.add(reason);
                    }
                });
        Pool<Thing> pool = settings.apply(builder).build(name -> threads == null ? new PoolThreads(name) : threads);
        pools.add(pool);
        return pool;
    }

    @AfterEach
    final void everyThingIsClosedOnce() {
        pools.forEach(pool -> pool.close(Duration.ZERO));
        eventually(() -> places.get() <= 0);
        assertThat(things).allSatisfy(thing -> assertThat(thing.closes).hasValue(1));
    }

    /** Starts a borrower that has no deadline in sight, and waits until it is in the queue. */
    static <T> Caller<Lease<T>> waiter(Pool<T> pool) {
        return queued(pool, true, () -> pool.get(FOREVER));
    }

    static <V> Caller<V> queued(Pool<?> pool, boolean virtual, Callable<V> work) {
        int before = pool.stats().waiting();
        Caller<V> caller = Caller.start(virtual, work);
        eventually(() -> pool.stats().waiting() > before);
        return caller;
    }

    static <T> List<Lease<T>> borrow(Pool<T> pool, int count) throws InterruptedException {
        var leases = new ArrayList<Lease<T>>();
        while (leases.size() < count) {
            leases.add(pool.get());
        }
        return leases;
    }

    /** Borrows and returns, and says what was lent. */
    static <T> T touch(Pool<T> pool) throws InterruptedException {
        return pool.use(resource -> resource);
    }

    static void eventually(Callable<Boolean> condition) {
        await().pollInSameThread()
                .dontCatchUncaughtExceptions()
                .pollDelay(Duration.ZERO)
                .pollInterval(ofMillis(2))
                .atMost(PATIENCE)
                .until(condition);
    }

    /** Waits until the housekeeper has seen every resource of the pool unused. */
    static void awaitCold(Pool<?> pool) {
        eventually(() -> pool.hot.slots().length == 0);
    }

    static void hang() throws InterruptedException {
        new CountDownLatch(1).await();
    }

    static Duration since(long nanoTime) {
        return ofNanos(System.nanoTime() - nanoTime);
    }
}
