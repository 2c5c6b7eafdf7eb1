package dev.millpond.bench.lock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** One of the processes that compete for a lock to add to a shared counter. */
public final class Rival {
    /** In place of the work: take the lock and keep it. */
    static final long HOLD_FOREVER = -1;

    private Rival() {}

    /** Returns once the process has opened the lock. */
    static Process start(Guard guard, Path directory, long workNanos) throws IOException {
        Process rival = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Rival.class.getName(),
                        guard.name(),
                        directory.toString(),
                        Long.toString(workNanos))
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        if (!"ready".equals(rival.inputReader().readLine())) {
            rival.destroyForcibly();
            throw new IOException("A competing process did not start");
        }
        return rival;
    }

    static MemorySegment counter(Path directory) throws IOException {
        try (FileChannel file = FileChannel.open(directory.resolve("counter"), CREATE, READ, WRITE)) {
            return file.map(FileChannel.MapMode.READ_WRITE, 0, Long.BYTES, Arena.global());
        }
    }

    /** Takes the guard, the directory, and the nanoseconds of work to do both inside and outside the lock. */
    public static void main(String[] args) throws Exception {
        Path directory = Path.of(args[1]);
        long workNanos = Long.parseLong(args[2]);
        Guard.Section section = Guard.valueOf(args[0]).open(directory.resolve("lock"));
        MemorySegment counter = counter(directory);
        Runnable add = () -> {
            work(workNanos);
            counter.set(JAVA_LONG, 0, counter.get(JAVA_LONG, 0) + 1);
        };
        var _ = ProcessHandle.current().parent().orElseThrow().onExit().thenRun(() -> System.exit(0));
        if (workNanos == HOLD_FOREVER) {
            section.run(() -> {
                System.out.println("ready");
                while (true) {
                    LockSupport.park();
                }
            });
        }
        System.out.println("ready");
        while (true) {
            section.run(add);
            work(workNanos);
        }
    }

    private static void work(long nanos) {
        if (nanos > 0) {
            long start = System.nanoTime();
            while (System.nanoTime() - start < nanos) {
                Thread.onSpinWait();
            }
        }
    }
}
