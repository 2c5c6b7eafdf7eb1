package dev.millpond.testkit;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Ways to put a {@link ChildJvm} in trouble. */
public final class Trouble {
    /** The flag for a JVM in which {@link #takeCarriers} is to be called. */
    public static final String ONE_CARRIER = "-Djdk.virtualThreadScheduler.parallelism=1";

    @SuppressWarnings("unused")
    private static volatile Object ballast = "";

    private Trouble() {}

    /** Keeps the only carrier busy until the result is run. */
    public static Runnable takeCarriers() {
        var running = new AtomicInteger();
        var stop = new AtomicBoolean();
        Thread.startVirtualThread(() -> {
            running.incrementAndGet();
            while (!stop.get()) {
                Thread.onSpinWait();
            }
        });
        while (running.get() == 0) {
            LockSupport.parkNanos(1_000_000);
        }
        return () -> stop.set(true);
    }

    /** Fills the heap to the last few bytes, keeps it so for a while, and frees it. */
    public static void fillHeap(long millis) {
        fillHeap(millis, new AtomicBoolean());
    }

    /** The same, and sets {@code full} once it is. */
    public static void fillHeap(long millis, AtomicBoolean full) {
        full.set(false); // Linking the call needs heap.
        LockSupport.parkNanos(1);
        long end = System.nanoTime();
        for (int size = 1 << 18; size > 0; ) {
            try {
                var next = new Object[size];
                next[0] = ballast;
                ballast = next;
            } catch (OutOfMemoryError e) {
                size /= 8;
                end = System.nanoTime() + millis * 1_000_000;
            }
        }
        full.set(true);
        while (end - System.nanoTime() > 0) {
            LockSupport.parkNanos(1_000_000);
        }
        ballast = "";
    }

    /** How many files, sockets and selectors this process has open. Linux only. */
    public static long descriptors() throws IOException {
        try (var open = Files.list(Path.of("/proc/self/fd"))) {
            return open.count();
        }
    }

    /** How many platform threads are Millpond's. */
    public static long millpondThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("millpond"))
                .count();
    }
}
