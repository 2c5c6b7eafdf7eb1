package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** What a pool costs the rest of the JVM. Each bound is far from both the right figure and the fault's. */
@Isolated
class FootprintTest extends PoolFixture {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    @Test
    void aBorrowAllocatesOneSmallHandleAtMost() throws Exception {
        Pool<Thing> pool = pool(1);
        touch(pool);
        var kept = new Object[1];
        int borrows = 100_000;
        long before = THREADS.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < borrows; i++) {
            try (Lease<Thing> lease = pool.get()) {
                kept[0] = lease;
            }
        }
        assertThat((THREADS.getCurrentThreadAllocatedBytes() - before) / borrows)
                .isLessThanOrEqualTo(32);
        assertThat(kept[0]).isNotNull();
    }

    @Test
    void aWaitAllocatesUnder200Bytes() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        var callers = new ArrayList<Caller<Long>>();
        for (int i = 0; i < 21; i++) {
            callers.add(queued(pool, false, () -> {
                long before = THREADS.getCurrentThreadAllocatedBytes();
                try (var unused = pool.get()) {
                    return THREADS.getCurrentThreadAllocatedBytes() - before;
                }
            }));
        }
        held.close();
        // The median, since the first through a path loads classes.
        assertThat(Caller.results(callers).stream().sorted().toList().get(10)).isBetween(1L, 199L);
    }

    @Test
    void aHundredThousandWaitersAreAllServed() throws Exception {
        Pool<Thing> pool = pool(10, builder -> builder.borrowTimeout(FOREVER));
        List<Lease<Thing>> held = borrow(pool, 10);
        List<Caller<Long>> callers = Caller.startMany(100_000, () -> pool.use(thing -> thing.uses++));
        eventually(() -> pool.stats().waiting() == 100_000);
        held.forEach(Lease::close);
        Caller.results(callers);
        assertThat(things.stream().mapToLong(thing -> thing.uses).sum()).isEqualTo(100_000);
    }

    @Test
    void idlePoolsUseNextToNoCpu() throws Exception {
        for (int i = 0; i < 200; i++) {
            touch(pool(4, builder -> builder.minimumIdle(2).check(Thing::check)));
        }
        eventuallyUsesUnder(0.005);
    }

    @Test
    void waitersParkWhileOpensAreSlow() {
        whileOpening = attempt -> hang();
        Pool<Thing> pool = pool(10, builder -> builder.borrowTimeout(FOREVER));
        Caller.startMany(1000, pool::get);
        eventually(() -> pool.stats().waiting() == 1000);
        eventuallyUsesUnder(0.05);
    }

    @Test
    void thousandsOfThreadsThatSleepWhileHoldingUseLittleCpu() {
        Pool<Thing> pool = pool(10, builder -> builder.borrowTimeout(FOREVER));
        Caller.startMany(2000, () -> {
            while (true) {
                try (var unused = pool.get()) {
                    Thread.sleep(10);
                }
            }
        });
        eventually(() -> pool.stats().borrows() > 100);
        eventuallyUsesUnder(0.25);
    }

    /** One chain of hand-offs for each carrier, with no lock in common, leaves none a reason to look elsewhere. */
    @Test
    void anUnrelatedThreadKeepsTickingUnderEndlessHandOffs() {
        var pools = new ArrayList<Pool<Thing>>();
        while (pools.size() < Runtime.getRuntime().availableProcessors()) {
            Pool<Thing> pool = pool(1, builder -> builder.borrowTimeout(FOREVER));
            pool.suspend();
            Caller.startMany(100, () -> {
                while (true) {
                    touch(pool);
                }
            });
            eventually(() -> pool.stats().waiting() == 100);
            pools.add(pool);
        }
        pools.forEach(Pool::resume);
        eventually(() -> pools.stream().allMatch(pool -> pool.stats().borrows() > 10_000));

        Caller<Duration> ticker = Caller.start(() -> {
            Duration longest = Duration.ZERO;
            for (int tick = 0; tick < 50; tick++) {
                long start = System.nanoTime();
                Thread.sleep(5);
                longest = Collections.max(List.of(longest, since(start)));
            }
            return longest;
        });
        assertThat(ticker.result()).isLessThan(ofSeconds(1));
    }

    /** Passes on the first half second in which Java threads, other than this one, use less than this many cores. */
    private static void eventuallyUsesUnder(double cores) {
        eventually(() -> {
            long before = cpuOfOtherThreads();
            Thread.sleep(500);
            long used = cpuOfOtherThreads() - before;
            return used >= 0 && used < cores * ofMillis(500).toNanos();
        });
    }

    private static long cpuOfOtherThreads() {
        return LongStream.of(THREADS.getAllThreadIds())
                .filter(id -> id != Thread.currentThread().threadId())
                .map(id -> Math.max(0, THREADS.getThreadCpuTime(id)))
                .sum();
    }
}
