package dev.millpond.bench.lock;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.millpond.lock.Hold;
import dev.millpond.lock.ProcessLock;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.lock.ProcessSemaphore;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** The locks that are timed, each as a way to run something while holding it. */
enum Guard {
    MUTEX,
    MUTEX_HOLD,
    SPIN,
    READ_LOCK,
    WRITE_LOCK,
    SEMAPHORE,
    FILE,
    FILE_CHANNEL,
    FILE_CHANNEL_SHARED,
    /** Also makes sure that the file has not been replaced, as {@link #FILE} does. */
    FILE_CHANNEL_CHECKED,
    /** {@code FileChannel.lock} throws if another thread has it, so threads need a lock of their own in front. */
    FILE_CHANNEL_FOR_THREADS,
    REENTRANT_LOCK;

    interface Section {
        void run(Runnable work) throws Exception;
    }

    /** The lock stays open until the JVM exits. */
    Section open(Path path) throws IOException {
        return switch (this) {
            case MUTEX -> of(ProcessLocks.mutex(path));
            case MUTEX_HOLD -> holding(ProcessLocks.mutex(path));
            case SPIN -> of(ProcessLocks.spin(path));
            case READ_LOCK -> of(ProcessLocks.readWrite(path).readLock());
            case WRITE_LOCK -> of(ProcessLocks.readWrite(path).writeLock());
            case SEMAPHORE -> of(ProcessLocks.semaphore(path, 8));
            case FILE -> of(ProcessLocks.file(path));
            case FILE_CHANNEL -> channel(path, false);
            case FILE_CHANNEL_SHARED -> channel(path, true);
            case FILE_CHANNEL_CHECKED -> checked(path, channel(path, false));
            case FILE_CHANNEL_FOR_THREADS -> forThreads(channel(path, false));
            case REENTRANT_LOCK -> of(new ReentrantLock());
        };
    }

    private static Section of(Lock lock) {
        return work -> {
            lock.lock();
            try {
                work.run();
            } finally {
                lock.unlock();
            }
        };
    }

    private static Section forThreads(Section channel) {
        Lock threads = new ReentrantLock();
        return work -> {
            threads.lock();
            try {
                channel.run(work);
            } finally {
                threads.unlock();
            }
        };
    }

    private static Section checked(Path path, Section channel) {
        Object locked = identity(path);
        return work -> channel.run(() -> {
            if (!identity(path).equals(locked)) {
                throw new IllegalStateException(path + " was replaced");
            }
            work.run();
        });
    }

    private static Object identity(Path path) {
        try {
            return Files.readAttributes(path, BasicFileAttributes.class).fileKey();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Section holding(ProcessLock lock) {
        return work -> {
            try (Hold _ = lock.hold()) {
                work.run();
            }
        };
    }

    private static Section of(ProcessSemaphore semaphore) {
        return work -> {
            semaphore.acquire();
            try {
                work.run();
            } finally {
                semaphore.release();
            }
        };
    }

    private static Section channel(Path path, boolean shared) throws IOException {
        FileChannel channel = FileChannel.open(path, CREATE, READ, WRITE);
        return work -> {
            try (FileLock _ = channel.lock(0, Long.MAX_VALUE, shared)) {
                work.run();
            }
        };
    }
}
