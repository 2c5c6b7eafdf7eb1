package dev.millpond.bench;

import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * The one JMH benchmark, public only for JMH's generated code. A JVM only ever sees one operation, so the call to it is
 * inlined. JMH does not fork: this JVM is already the contender's own, and was started with JMH's compiler hints.
 */
@State(Scope.Thread)
public class ShortOperation {
    private static final int ITERATIONS = 4;

    private static volatile @Nullable Callable<?> current;

    private final Callable<?> operation = Objects.requireNonNull(current);

    /** Runs the operation once. */
    @org.openjdk.jmh.annotations.Benchmark
    public @Nullable Object run() throws Exception {
        return operation.call();
    }

    static Measurement measure(Trial trial, int threads, boolean platform, Callable<?> operation)
            throws RunnerException {
        current = operation;
        System.setProperty("jmh.executor", platform ? "PLATFORM" : "VIRTUAL");
        System.setProperty("jmh.ignoreLock", "true");
        RunResult result = new Runner(new OptionsBuilder()
                        .include(ShortOperation.class.getName())
                        .forks(0)
                        .threads(threads)
                        .warmupIterations(ITERATIONS)
                        .warmupTime(TimeValue.milliseconds(trial.warmup().toMillis() / ITERATIONS))
                        .measurementIterations(ITERATIONS)
                        .measurementTime(TimeValue.milliseconds(trial.time().toMillis() / ITERATIONS))
                        .addProfiler(GCProfiler.class)
                        .shouldFailOnError(true)
                        .verbosity(VerboseMode.SILENT)
                        .build())
                .runSingle();
        var allocated = Objects.requireNonNull(result.getSecondaryResults().get("gc.alloc.rate.norm"));
        return Measurement.of(Metric.RATE, result.getPrimaryResult().getScore())
                .with(Metric.BYTES, Math.rint(allocated.getScore()));
    }
}
