package dev.millpond.testkit;

import java.io.Closeable;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Ways to put a {@link ChildJvm} in trouble. */
public final class Trouble {
    /** The flag for a JVM in which {@link #takeCarriers} is to be called. */
    public static final String ONE_CARRIER = "-Djdk.virtualThreadScheduler.parallelism=1";

    @SuppressWarnings("unused")
    private static volatile Object ballast = "";

    /** Kept here, since the garbage collector closes a file that nobody holds. */
    private static final List<Closeable> TAKEN = new ArrayList<>();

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

    /** Opens files until the process may open no more. */
    public static void takeDescriptors() throws IOException, ClassNotFoundException {
        loadClassesFromDirectories();
        try {
            while (true) {
                TAKEN.add(new FileInputStream("/dev/null"));
            }
        } catch (FileNotFoundException atTheLimit) {
            // Which is the aim.
        }
    }

    /** Closes this many of the files that {@link #takeDescriptors} opened. */
    public static void freeDescriptors(int count) throws IOException {
        for (int i = 0; i < count; i++) {
            TAKEN.removeLast().close();
        }
    }

    /** An application's classes come from jars, which stay open. In a build, each is a file to be opened. */
    private static void loadClassesFromDirectories() throws IOException, ClassNotFoundException {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        Collections.list(loader.getResources("opens every jar")).clear();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            Path root = Path.of(entry);
            if (root.endsWith("classes")) {
                try (var files = Files.walk(root.resolve("dev"))) {
                    for (Path file : files.filter(Files::isRegularFile).toList()) {
                        String name = root.relativize(file).toString().replace('/', '.');
                        if (name.endsWith(".class")) {
                            Class.forName(name.substring(0, name.lastIndexOf('.')), false, loader);
                        }
                    }
                }
            }
        }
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
