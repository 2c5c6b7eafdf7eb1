package dev.millpond.bench.lock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Load;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;

/** Locks between processes, beside {@code FileChannel.lock}. */
public final class LockSuite implements Suite {
    private static final String PEER = "FileChannel.lock";
    private static final String IN_PROCESS = "ReentrantLock";

    @Override
    public List<Benchmark> benchmarks() {
        return List.of(
                mutexAlone("lock/alone/mutex", "a coroutine", false),
                mutexAlone("lock/alone/platform", "a platform thread", true),
                alone("hold", "a mutex with try-with-resources", Guard.MUTEX_HOLD, Guard.FILE_CHANNEL),
                alone("read", "a read lock", Guard.READ_LOCK, Guard.FILE_CHANNEL_SHARED),
                alone("write", "a write lock", Guard.WRITE_LOCK, Guard.FILE_CHANNEL),
                alone("semaphore", "one of 8 permits", Guard.SEMAPHORE, Guard.FILE_CHANNEL),
                alone("file", "a file lock", Guard.FILE, Guard.FILE_CHANNEL),
                Benchmark.of("lock/alone/file-platform", "a platform thread takes and releases a file lock")
                        .millpond(trial -> time(trial.callers(1).platform(), Guard.FILE))
                        .peer(PEER, trial -> time(trial.callers(1).platform(), Guard.FILE_CHANNEL))
                        .shown(
                                PEER + " and a check of the path",
                                trial -> time(trial.callers(1).platform(), Guard.FILE_CHANNEL_CHECKED))
                        .target(0.95),
                twoProcesses("mutex", "a mutex", Guard.MUTEX, 0).target(2),
                twoProcesses("work", "a mutex, with 1 us of work inside it and 1 us outside", Guard.MUTEX, 1_000)
                        .target(2),
                twoProcesses("spin", "a spin lock", Guard.SPIN, 0).target(2),
                twoProcesses("file", "a file lock", Guard.FILE, 0).target(0.95),
                Benchmark.of("lock/takeover", "the longest of 8 waits from killing the holder to holding the lock")
                        .millpond(_ -> takeOver(Guard.MUTEX))
                        .shown(PEER, _ -> takeOver(Guard.FILE_CHANNEL))
                        .atMost(Metric.TIME, 100e6),
                Benchmark.of("lock/1000-coroutines", "1,000 coroutines take one mutex")
                        .millpond(trial -> crowd(trial, Guard.MUTEX))
                        .peer(PEER, trial -> crowd(trial, Guard.FILE_CHANNEL_FOR_THREADS))
                        .shown(IN_PROCESS, trial -> crowd(trial, Guard.REENTRANT_LOCK))
                        .target(0.95));
    }

    private static Benchmark mutexAlone(String name, String caller, boolean platform) {
        return Benchmark.of(name, caller + " locks and unlocks a free mutex")
                .millpond(trial -> time(trial.callers(1).platform(platform), Guard.MUTEX))
                .peer(PEER, trial -> time(trial.callers(1).platform(platform), Guard.FILE_CHANNEL))
                .shown(IN_PROCESS, trial -> time(trial.callers(1).platform(platform), Guard.REENTRANT_LOCK))
                .target(20, PEER)
                .target(0.8, IN_PROCESS);
    }

    private static Benchmark alone(String name, String what, Guard ours, Guard theirs) {
        return Benchmark.of("lock/alone/" + name, "a coroutine takes and releases " + what)
                .millpond(trial -> time(trial.callers(1), ours))
                .peer(PEER, trial -> time(trial.callers(1), theirs))
                .target(0.95);
    }

    private static Benchmark twoProcesses(String name, String what, Guard ours, long workNanos) {
        return Benchmark.of("lock/2-processes/" + name, "two processes add to a counter under " + what)
                .millpond(trial -> compete(trial, ours, workNanos))
                .peer(PEER, trial -> compete(trial, Guard.FILE_CHANNEL, workNanos));
    }

    private static Measurement time(Load load, Guard guard) throws Exception {
        Guard.Section section = guard.open(scratchDirectory().resolve("lock"));
        return load.jmh(() -> {
            section.run(() -> {});
            return section;
        });
    }

    private static Measurement crowd(Trial trial, Guard guard) throws Exception {
        Guard.Section section = guard.open(scratchDirectory().resolve("lock"));
        return trial.callers(1_000).untimed().loop(_ -> section.run(() -> {}));
    }

    private static Measurement compete(Trial trial, Guard guard, long workNanos) throws Exception {
        Path directory = scratchDirectory();
        MemorySegment counter = Rival.counter(directory);
        List<Process> rivals = new ArrayList<>();
        try {
            for (int i = 0; i < 2; i++) {
                rivals.add(Rival.start(guard, directory, workNanos));
            }
            // The rivals leave their compilers little of two cores.
            Thread.sleep(trial.warmup().multipliedBy(2));
            long start = System.nanoTime();
            long before = counter.get(JAVA_LONG, 0);
            Thread.sleep(trial.time());
            double rate = (counter.get(JAVA_LONG, 0) - before) * 1e9 / (System.nanoTime() - start);
            if (!rivals.stream().allMatch(Process::isAlive)) {
                throw new IllegalStateException("A competing process has failed");
            }
            return Measurement.of(Metric.RATE, rate);
        } finally {
            rivals.forEach(Process::destroyForcibly);
        }
    }

    private static Measurement takeOver(Guard guard) throws Exception {
        Path directory = scratchDirectory();
        Guard.Section section = guard.open(directory.resolve("lock"));
        long longest = 0;
        for (int kill = 0; kill < 8; kill++) {
            Process holder = Rival.start(guard, directory, Rival.HOLD_FOREVER);
            FutureTask<Long> taken = new FutureTask<>(() -> {
                section.run(() -> {});
                return System.nanoTime();
            });
            Thread.startVirtualThread(taken);
            Thread.sleep(30 + 3 * kill); // Each kill meets the waiter at another point between its polls.
            long killed = System.nanoTime();
            holder.destroyForcibly();
            longest = Math.max(longest, taken.get() - killed);
        }
        return Measurement.of(Metric.TIME, (double) longest);
    }

    private static Path scratchDirectory() throws IOException {
        Path directory = Files.createTempDirectory("millpond-lock");
        directory.toFile().deleteOnExit();
        for (String name : List.of("lock", "lock.millpond", "counter")) {
            directory.resolve(name).toFile().deleteOnExit();
        }
        return directory;
    }
}
