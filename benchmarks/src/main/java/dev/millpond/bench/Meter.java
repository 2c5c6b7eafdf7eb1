package dev.millpond.bench;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;
import org.HdrHistogram.AtomicHistogram;
import org.HdrHistogram.Histogram;

/**
 * Counts and times the operations of a {@link Load}.
 *
 * <p>Callers run the same code during the warm-up as afterwards, so the start of the measurement throws away no compiled
 * code. Latencies include the operations still under way at the end: they are the ones that an unfair pool starved.
 */
final class Meter {
    static final String EXACT_WARMUP = "millpond.bench.exactWarmup";

    private static final int STRIPES = 8;
    private static final int LONGS_PER_CACHE_LINE = 8;
    private static final long LONGEST_NANOS = Duration.ofMinutes(10).toNanos();
    private static final Duration WARMUP_STEP = Duration.ofMillis(250);
    private static final int LONGEST_WARMUP_FACTOR = Boolean.getBoolean(EXACT_WARMUP) ? 1 : 4;
    private static final Duration LONGEST_DRAIN = Duration.ofSeconds(2);

    private final int callers;
    private final Operation operation;
    private final AtomicLongArray finished;
    private final AtomicLong errors = new AtomicLong();
    private final AtomicInteger active = new AtomicInteger();
    private volatile Histogram[] latencies = histograms();
    private volatile boolean running = true;

    Meter(int callers, Operation operation) {
        this.callers = callers;
        this.operation = operation;
        this.finished = new AtomicLongArray(callers * LONGS_PER_CACHE_LINE);
    }

    boolean running() {
        return running;
    }

    void enter() {
        active.incrementAndGet();
    }

    void leave() {
        active.decrementAndGet();
    }

    void count(int caller) {
        try {
            operation.run(caller);
            finished.incrementAndGet(caller * LONGS_PER_CACHE_LINE);
        } catch (Exception | AssertionError e) {
            failed(e);
        }
    }

    void time(int caller, long start) {
        count(caller);
        latencies[caller % STRIPES].recordValue(System.nanoTime() - start);
    }

    void failed(Throwable failure) {
        if (errors.getAndIncrement() == 0) {
            failure.printStackTrace();
        }
    }

    /** Waits out the warm-up and the measurement, then stops the callers. */
    Measurement measure(Trial trial, boolean closedLoop) throws InterruptedException {
        Histogram[] measured = histograms();
        // Their first use loads classes, which must not fall into the measurement.
        CpuTicks.now();
        ownCpuNanos();
        warmUp(trial.warmup());
        latencies = measured;
        long start = System.nanoTime();
        long[] before = counts();
        CpuTicks machineBefore = CpuTicks.now();
        long cpuBefore = ownCpuNanos();
        Thread.sleep(trial.time());
        long cpu = ownCpuNanos() - cpuBefore;
        long machineCpu = CpuTicks.now().busyNanosSince(machineBefore);
        long elapsed = System.nanoTime() - start;
        long[] after = counts();
        running = false;
        drain();

        long operations = Arrays.stream(after).sum() - Arrays.stream(before).sum();
        Measurement result = Measurement.of(Metric.RATE, (double) operations * 1e9 / (double) elapsed)
                .with(Metric.ERRORS, errors.doubleValue());
        if (operations > 0) {
            result = result.with(Metric.CPU, (double) cpu / (double) operations);
        }
        if (operations > 0 && machineCpu > 0) {
            result = result.with(Metric.ALL_CPU, (double) machineCpu / (double) operations);
        }
        if (closedLoop) {
            long starved = IntStream.range(0, callers)
                    .filter(i -> before[i] == after[i])
                    .count();
            result = result.with(Metric.STARVED, (double) starved);
        }
        return withLatencies(result, measured);
    }

    private static long ownCpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    /** Warms up for the given time, and for up to four times that while the JIT compiler is still busy. */
    private static void warmUp(Duration least) throws InterruptedException {
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        long steps = Math.ceilDiv(least.toMillis(), WARMUP_STEP.toMillis());
        int calmSteps = 0;
        for (long step = 0; step < steps * LONGEST_WARMUP_FACTOR && (step < steps || calmSteps < 2); step++) {
            long compiling = compiler.getTotalCompilationTime();
            Thread.sleep(WARMUP_STEP);
            boolean calm = compiler.getTotalCompilationTime() - compiling < WARMUP_STEP.toMillis() / 10;
            calmSteps = calm ? calmSteps + 1 : 0;
        }
    }

    /** Callers that wait for a partner who has already stopped never end, so this gives up after a while. */
    private void drain() throws InterruptedException {
        long deadline = System.nanoTime() + LONGEST_DRAIN.toNanos();
        while (active.get() > 0 && deadline - System.nanoTime() > 0) {
            Thread.sleep(5);
        }
    }

    private long[] counts() {
        long[] counts = new long[callers];
        Arrays.setAll(counts, caller -> finished.get(caller * LONGS_PER_CACHE_LINE));
        return counts;
    }

    private static Measurement withLatencies(Measurement result, Histogram[] stripes) {
        var all = new Histogram(LONGEST_NANOS, 2);
        Arrays.stream(stripes).forEach(all::add);
        if (all.getTotalCount() == 0) {
            return result;
        }
        return result.with(Metric.P50, (double) all.getValueAtPercentile(50))
                .with(Metric.P99, (double) all.getValueAtPercentile(99))
                .with(Metric.P999, (double) all.getValueAtPercentile(99.9));
    }

    private static Histogram[] histograms() {
        Histogram[] stripes = new Histogram[STRIPES];
        Arrays.setAll(stripes, _ -> new AtomicHistogram(LONGEST_NANOS, 2));
        return stripes;
    }
}
