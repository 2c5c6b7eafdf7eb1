package dev.millpond.lock;

import java.io.UncheckedIOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;

/**
 * Opens locks that the processes of one machine share by naming the same file. Inside one process, use the JDK's
 * {@code ReentrantLock}, {@code ReentrantReadWriteLock} and {@code Semaphore}, which already suit virtual threads.
 *
 * {@snippet :
 * try (ProcessMutex lock = ProcessLocks.mutex(Path.of("/run/lock/reports.lock"));
 *         Hold _ = lock.hold()) {
 *     writeReport();
 * }
 * }
 *
 * <p>A missing file is created for its owner only, plus any {@code alsoGranted} permissions; users of a lock need to
 * read and write it. Every method throws {@link UncheckedIOException} if the file cannot be opened or is not
 * that kind of lock, and {@link UnsupportedOperationException} anywhere but on Linux on amd64 or aarch64.
 */
public final class ProcessLocks {
    private ProcessLocks() {}

    /** Opens an exclusive lock. */
    public static ProcessMutex mutex(Path path, PosixFilePermission... alsoGranted) {
        return new MutexView(open(path, new Format(Kind.MUTEX, 1), alsoGranted));
    }

    /** Opens an exclusive lock for very short holds: a waiter spins for up to 50 microseconds before it parks. */
    public static ProcessMutex spin(Path path, PosixFilePermission... alsoGranted) {
        return new MutexView(open(path, new Format(Kind.SPIN, 1), alsoGranted));
    }

    /** Opens a lock for many readers or one writer. */
    public static ProcessReadWriteLock readWrite(Path path, PosixFilePermission... alsoGranted) {
        return new ReadWriteView(open(path, new Format(Kind.READ_WRITE, 1), alsoGranted));
    }

    /** Opens a semaphore with 1 to 65,536 permits. Every process must ask for the same number. */
    public static ProcessSemaphore semaphore(Path path, int permits, PosixFilePermission... alsoGranted) {
        if (permits < 1 || permits > Format.MAX_PERMITS) {
            throw new IllegalArgumentException(
                    "permits must be from 1 to " + Format.MAX_PERMITS + ", but is " + permits);
        }
        return new ProcessSemaphore(open(path, new Format(Kind.SEMAPHORE, permits), alsoGranted));
    }

    /**
     * Opens a lock on any regular file that also holds against other programs' {@code fcntl} locks, such as
     * {@code lockf} and {@code FileChannel.lock}, but not {@code flock}. The file is never written: the lock's own
     * state goes beside it, in a companion whose name ends in {@code .millpond}. A new companion gets the file's
     * read and write permissions, and its owner and group as far as this process may give them.
     */
    public static ProcessFileLock file(Path path, PosixFilePermission... alsoGranted) {
        requireSupported(path);
        int mode = mode(alsoGranted);
        RecordLock recordLock = RecordLock.open(path, mode);
        try {
            return new ReadWriteView(
                    OpenSeats.open(recordLock.companion(), new Format(Kind.FILE, 1), mode, recordLock));
        } catch (UncheckedIOException e) {
            recordLock.close();
            throw new UncheckedIOException(
                    "Cannot lock " + path + " because of its companion file, which every user of the lock must be able"
                            + " to read and write, and the first to create. " + e.getMessage(),
                    e.getCause());
        }
    }

    private static Handle open(Path path, Format format, PosixFilePermission[] alsoGranted) {
        requireSupported(path);
        return OpenSeats.open(path, format, mode(alsoGranted), null);
    }

    private static void requireSupported(Path path) {
        Syscall.requireSupported(System.getProperty("os.name"), System.getProperty("os.arch"));
        if (!path.getFileSystem().equals(FileSystems.getDefault())) {
            throw new IllegalArgumentException(
                    "A lock file must be on the default file system, unlike " + path.toUri());
        }
    }

    private static int mode(PosixFilePermission[] alsoGranted) {
        int mode = Permissions.OWNER_READ_WRITE;
        for (PosixFilePermission permission : alsoGranted) {
            mode |= switch (permission) {
                case OWNER_READ, OWNER_WRITE -> 0;
                case OWNER_EXECUTE -> 0b001_000_000;
                case GROUP_READ -> 0b000_100_000;
                case GROUP_WRITE -> 0b000_010_000;
                case GROUP_EXECUTE -> 0b000_001_000;
                case OTHERS_READ -> 0b000_000_100;
                case OTHERS_WRITE -> 0b000_000_010;
                case OTHERS_EXECUTE -> 0b000_000_001;
            };
        }
        return mode;
    }
}
