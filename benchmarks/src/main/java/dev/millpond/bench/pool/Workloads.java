package dev.millpond.bench.pool;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Trial;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Workloads that time a pool alone, whatever it holds. */
public final class Workloads {
    private Workloads() {}

    /** Each caller yields while it holds a resource, so the others run out and every return finds a waiter. */
    @SuppressWarnings("ThreadPriorityCheck") // The yield stands for I/O.
    public static Measurement handoff(Trial trial, int callers, boolean platform, Lender pool) throws Exception {
        // The first few callers could keep both carriers busy by yielding, so that the rest never reach the pool. So
        // holders sleep until every caller has.
        var absent = new AtomicInteger(callers);
        var arrived = new boolean[callers];
        return trial.callers(callers).platform(platform).untimed().loop(caller -> {
            if (!arrived[caller]) {
                arrived[caller] = true;
                absent.decrementAndGet();
            }
            pool.hold(absent.get() > 0 ? () -> LockSupport.parkNanos(1_000_000) : Thread::yield);
        });
    }

    /**
     * The heap that a caller keeps while it waits for a pool of one, its deeper stack included, beyond that of a thread
     * that is merely parked. The last round counts, when the waiters' frames are compiled ones. The time is how long
     * serving them all took.
     */
    public static Measurement waiters(int count, Lender pool) throws Exception {
        waitersOnce(count / 10, pool);
        waitersOnce(count / 10, pool);
        waitersOnce(count, pool);
        return waitersOnce(count, pool);
    }

    private static Measurement waitersOnce(int count, Lender pool) throws Exception {
        var borrowing = new AtomicBoolean();
        var served = new AtomicInteger();
        Runnable serve = served::incrementAndGet;
        Runnable caller = () -> {
            while (!borrowing.get()) {
                LockSupport.park();
            }
            try {
                pool.hold(serve);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        List<Thread> threads = Stream.generate(() -> Thread.startVirtualThread(caller))
                .limit(count)
                .toList();
        long parked = heapWhenAllWait(threads);
        long[] waiting = new long[1];
        long[] released = new long[1];
        pool.hold(() -> {
            borrowing.set(true);
            threads.forEach(LockSupport::unpark);
            waiting[0] = heapWhenAllWait(threads);
            released[0] = System.nanoTime();
        });
        for (Thread thread : threads) {
            thread.join();
        }
        return Measurement.of(Metric.TIME, (double) (System.nanoTime() - released[0]))
                .with(Metric.BYTES, (double) (waiting[0] - parked) / count)
                .with(Metric.ERRORS, count - served.get());
    }

    private static long heapWhenAllWait(List<Thread> threads) {
        for (Thread thread : threads) {
            while (thread.getState() == Thread.State.RUNNABLE) {
                LockSupport.parkNanos(1_000_000);
            }
        }
        var memory = ManagementFactory.getMemoryMXBean();
        memory.gc();
        return memory.getHeapMemoryUsage().getUsed();
    }
}
