package dev.millpond.bench.pool;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;
import stormpot.Allocator;
import stormpot.Expiration;
import stormpot.PoolTap;
import stormpot.Pooled;
import stormpot.Slot;
import stormpot.Timeout;

/** The pool engine beside the general-purpose pools, holding plain objects. */
public final class PoolSuite implements Suite {
    private static final String STORMPOT = "Stormpot";
    private static final String TUNED = "Stormpot, tuned";
    private static final String SEMAPHORE = "fair semaphore";

    private interface Workload {
        Measurement run(Trial trial, Lender pool) throws Exception;
    }

    @Override
    public List<Benchmark> benchmarks() {
        Workload cycle = (trial, pool) -> trial.callers(2).jmh(() -> pool.hold(() -> {}));
        Workload platformCycle = (trial, pool) -> trial.callers(2).platform().jmh(() -> pool.hold(() -> {}));
        Workload handoff = (trial, pool) -> Workloads.handoff(trial, 10_000, false, pool);
        Workload platformHandoff = (trial, pool) -> Workloads.handoff(trial, 100, true, pool);
        return List.of(
                everyPool("pool/cycle/virtual", "borrow and return; 2 virtual threads, pool 32", 32, cycle)
                        .shown(TUNED, trial -> cycle.run(trial, stormpot(32, false, true)))
                        .shown("two bare compare-and-sets", trial -> cycle.run(trial, twoCompareAndSets()))
                        .target(0.7, STORMPOT)
                        .target(0.7, TUNED)
                        .atMost(Metric.BYTES, 32),
                Benchmark.of("pool/cycle/platform", "the same from platform threads")
                        .millpond(trial -> platformCycle.run(trial, millpond(32)))
                        .peer(STORMPOT, trial -> platformCycle.run(trial, stormpot(32, true, false)))
                        .shown(TUNED, trial -> platformCycle.run(trial, stormpot(32, true, true)))
                        .target(0.7, STORMPOT)
                        .target(0.7, TUNED),
                everyPool("pool/handoff/virtual", "10,000 virtual threads yield while holding; pool 10", 10, handoff)
                        .target(0.95, SEMAPHORE)
                        .atMost(Metric.STARVED, 0),
                Benchmark.of("pool/handoff/platform", "the same with 100 platform threads")
                        .millpond(trial -> platformHandoff.run(trial, millpond(10)))
                        .peer(SEMAPHORE, trial -> platformHandoff.run(trial, TextbookPools.fairSemaphore(10)))
                        .target(0.95)
                        .atMost(Metric.STARVED, 0),
                Benchmark.of("pool/waiters", "heap for each of 100,000 waiters, beyond a parked thread's")
                        .millpond(_ -> Workloads.waiters(100_000, millpond(1)))
                        .peer(SEMAPHORE, _ -> Workloads.waiters(100_000, TextbookPools.fairSemaphore(1)))
                        .atMost(Metric.BYTES, 200));
    }

    private static Benchmark everyPool(String name, String description, int size, Workload workload) {
        return Benchmark.of(name, description)
                .millpond(trial -> workload.run(trial, millpond(size)))
                .peer(STORMPOT, trial -> workload.run(trial, stormpot(size, false, false)))
                .peer("Commons Pool", trial -> workload.run(trial, commonsPool(size)))
                .shown("mutex", trial -> workload.run(trial, TextbookPools.mutex(size)))
                .shown("read-write lock", trial -> workload.run(trial, TextbookPools.readWriteLock(size)))
                .shown(SEMAPHORE, trial -> workload.run(trial, TextbookPools.fairSemaphore(size)))
                .shown("channel", trial -> workload.run(trial, TextbookPools.channel(size)));
    }

    private static Lender millpond(int size) throws InterruptedException {
        Pool<Object> pool = Pool.builder(Object::new).maximumSize(size).build();
        pool.fill();
        return work -> {
            try (Lease<Object> lease = pool.get()) {
                work.run();
                return lease.value();
            }
        };
    }

    /** Tuned, its objects never expire, so it reads no clock, and its slots are padded. */
    private static Lender stormpot(int size, boolean platform, boolean tuned) {
        var allocator = new Allocator<Pooled<Object>>() {
            @Override
            public Pooled<Object> allocate(Slot slot) {
                return new Pooled<>(slot, new Object());
            }

            @Override
            public void deallocate(Pooled<Object> pooled) {}
        };
        var builder = stormpot.Pool.from(allocator).setSize(size);
        if (tuned) {
            builder.setExpiration(Expiration.never()).setOptimizeForReducedMemoryUsage(false);
        }
        var pool = builder.build();
        PoolTap<Pooled<Object>> tap = platform ? pool.getThreadSafeTap() : pool.getVirtualThreadSafeTap();
        var timeout = new Timeout(30, TimeUnit.SECONDS);
        return work -> {
            try (Pooled<Object> pooled = Objects.requireNonNull(tap.claim(timeout))) {
                work.run();
                return pooled.object;
            }
        };
    }

    /** The limit for a pool whose return, like its borrow, is safe against a race: no pool, just a word for each thread. */
    private static Lender twoCompareAndSets() {
        int spacing = 16;
        var words = new AtomicLongArray(1024 * spacing);
        return work -> {
            int word = (int) (Thread.currentThread().threadId() & 1023) * spacing;
            words.compareAndSet(word, 0, 1);
            work.run();
            words.compareAndSet(word, 1, 0);
            return words;
        };
    }

    private static Lender commonsPool(int size) throws Exception {
        var pool = new GenericObjectPool<>(new BasePooledObjectFactory<Object>() {
            @Override
            public Object create() {
                return new Object();
            }

            @Override
            public PooledObject<Object> wrap(Object object) {
                return new DefaultPooledObject<>(object);
            }
        });
        pool.setMaxTotal(size);
        pool.setMaxIdle(size);
        pool.addObjects(size);
        return work -> {
            Object object = pool.borrowObject();
            work.run();
            pool.returnObject(object);
            return object;
        };
    }
}
