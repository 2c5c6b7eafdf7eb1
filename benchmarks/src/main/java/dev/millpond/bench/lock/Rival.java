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

/** One of the processes that compete for a lock to add to a shared counter. */
public final class Rival {
    private Rival() {}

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
