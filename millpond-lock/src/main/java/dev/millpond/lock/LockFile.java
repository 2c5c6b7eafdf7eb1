package dev.millpond.lock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/** An open lock file that is complete, of the right format, and the only one in use under its name. */
record LockFile(Format format, Descriptor file, Descriptor directory) implements AutoCloseable {
    private static final Duration SET_UP_TIMEOUT = Duration.ofSeconds(5);
    private static final long BYTES_PER_NAME = 1 << 20;

    static LockFile open(Path path, Format format, int mode) {
        Descriptor file = Descriptor.openOrCreate(path, mode);
        Descriptor directory = null;
        try {
            format.check(file);
            Path realPath = file.realPath();
            directory = Descriptor.openDirectory(realPath.resolveSibling("."));
            LockFile opened = new LockFile(format, file, directory);
            opened.claimName(String.valueOf(realPath.getFileName()));
            opened.complete(realPath);
            // Again, because another process may have set it up as something else in the meantime.
            format.check(file);
            return opened;
        } catch (RuntimeException | Error e) {
            file.close();
            if (directory != null) {
                directory.close();
            }
            throw e;
        }
    }

    /**
     * If a lock file is deleted while in use, the next process makes a new one, and both would hold "the" lock. So
     * every user leaves a mark that survives the deletion: a shared lock on one byte of the directory, in a range
     * chosen by the file's name and at a place chosen by its inode. A mark elsewhere in the range is a user of another
     * file under this name. Each marks before it looks, so of two that race, at least one sees the other.
     */
    private void claimName(String name) {
        long start = (hash(name) >>> 22) * BYTES_PER_NAME;
        long before = file.identity().inode() & (BYTES_PER_NAME - 1);
        long after = BYTES_PER_NAME - before - 1;
        directory.trySetLock(Descriptor.SHARED, start + before, 1);
        if ((before > 0 && directory.isLockedByOthers(start, before))
                || (after > 0 && directory.isLockedByOthers(start + before + 1, after))) {
            throw file.refusal("it was deleted or replaced while in use, and the old file is still open, so the two"
                    + " would not exclude each other. Close the lock in every process that has the old file");
        }
    }

    private static long hash(String name) {
        try {
            return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(name.getBytes(UTF_8)))
                    .getLong();
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("Every JDK has SHA-256", e);
        }
    }

    /** Fills in a new file, or finishes the work of a process that died doing so. */
    private void complete(Path realPath) {
        long start = System.nanoTime();
        boolean interrupted = false;
        try {
            while (file.size() < format.size()) {
                if (file.trySetLock(Descriptor.EXCLUSIVE, Format.SET_UP_BYTE, 1)) {
                    fillIn(realPath);
                    file.unlock(Format.SET_UP_BYTE, 1);
                } else if (System.nanoTime() - start > SET_UP_TIMEOUT.toNanos()) {
                    throw file.refusal("another process has kept it locked for " + SET_UP_TIMEOUT.toSeconds()
                            + " s without setting it up. To share a lock with other programs, use ProcessLocks.file");
                } else {
                    interrupted |= Thread.interrupted();
                    LockSupport.parkNanos(1_000_000);
                }
                format.check(file);
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void fillIn(Path realPath) {
        format.check(file);
        long size = file.size();
        if (size >= format.size()) {
            return;
        }
        if (file.isLockedByOthers(1, Format.MAX_SEATS)) {
            throw file.refusal("it was truncated while in use. Close the lock in every process that has it open");
        }
        if (size == 0) {
            if (Files.exists(RecordLock.companionOf(realPath))) {
                throw file.refusal("it is a file lock, not " + format.kind().description
                        + ". Open it as that kind or name another path");
            }
            // The header goes first, in one small write, so that a file cut short by a kill can still be recognised.
            file.write(0, format.header());
            size = Format.HEADER_SIZE;
        }
        // Real zeros and not a hole: a full disk must fail here, not as a fault in the mapping.
        file.write(size, new byte[(int) (format.size() - size)]);
    }

    @Override
    public void close() {
        try (directory) {
            file.close();
        }
    }
}
