package dev.millpond.bench.coroutine;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import dev.millpond.coroutine.Task;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadFactory;
import java.util.function.Consumer;

/** What a coroutine costs over the bare virtual thread that it runs on. */
public final class CoroutineSuite implements Suite {
    private static final String BARE = "Virtual thread";
    private static final ThreadFactory THREADS = Thread.ofVirtual().factory();
    private static final int SLEEPERS = 1_000_000;

    @Override
    public List<Benchmark> benchmarks() {
        return List.of(
                goAndJoin(1),
                goAndJoin(1000),
                Benchmark.of("coroutine/sleepers", "Heap for each of a million sleeping coroutines, in a 2 GB heap")
                        .jvmFlags("-Xms2g", "-Xmx2g")
                        .millpond(_ -> Co.scope().cancelOnExit().run(() -> sleepers(Co::go)))
                        .shown(BARE, _ -> sleepers(CoroutineSuite::startBare))
                        .atMost(Metric.BYTES, 2e9 / SLEEPERS));
    }

    private static Benchmark goAndJoin(int width) {
        return Benchmark.of("coroutine/go-join/" + width, "Start " + width + " that do nothing, then join")
                .millpond(trial -> {
                    var started = new Coroutine<?>[width];
                    return Co.run(() -> rate(trial, width, () -> {
                        for (int i = 0; i < width; i++) {
                            started[i] = Co.go(() -> {});
                        }
                        for (Coroutine<?> coroutine : started) {
                            coroutine.join();
                        }
                    }));
                })
                .peer(BARE, trial -> {
                    var started = new Thread[width];
                    return onVirtualThread(() -> rate(trial, width, () -> {
                        for (int i = 0; i < width; i++) {
                            started[i] = THREADS.newThread(() -> {});
                            started[i].start();
                        }
                        for (Thread thread : started) {
                            thread.join();
                        }
                    }));
                })
                .target(0.95);
    }

    /** Times on the calling thread, since only a coroutine can start another. */
    private static Measurement rate(Trial trial, int perRound, Task round) throws Exception {
        roundsPerSecond(trial.warmup().multipliedBy(2), round);
        return Measurement.of(Metric.RATE, perRound * roundsPerSecond(trial.time(), round));
    }

    private static double roundsPerSecond(Duration time, Task round) throws Exception {
        long start = System.nanoTime();
        long rounds = 0;
        long elapsed;
        do {
            for (int i = 0; i < 16; i++, rounds++) {
                round.run();
            }
            elapsed = System.nanoTime() - start;
        } while (elapsed < time.toNanos());
        return (double) rounds * 1e9 / (double) elapsed;
    }

    private static Measurement sleepers(Consumer<Task> starter) throws InterruptedException {
        long before = liveHeap();
        var started = new CountDownLatch(SLEEPERS);
        for (int i = 0; i < SLEEPERS; i++) {
            starter.accept(() -> {
                started.countDown();
                Co.sleep(Duration.ofHours(1));
            });
        }
        started.await();
        return Measurement.of(Metric.BYTES, (double) (liveHeap() - before) / SLEEPERS);
    }

    private static long liveHeap() {
        var memory = ManagementFactory.getMemoryMXBean();
        memory.gc();
        return memory.getHeapMemoryUsage().getUsed();
    }

    private static void startBare(Task task) {
        Thread.startVirtualThread(() -> {
            try {
                task.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
    }

    private static Measurement onVirtualThread(Callable<Measurement> job) throws Exception {
        var future = new FutureTask<>(job);
        Thread.startVirtualThread(future);
        return future.get();
    }
}
