package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * An open file and its <i>open file description</i> locks. Those conflict with every other {@code fcntl} lock, also
 * within this process, and last until this descriptor closes or the process dies, whatever else opens the file.
 *
 * <p>Not thread-safe: a call that races with a close could use a number that has been freed for reuse. Once shared, each
 * is guarded by its {@link Seat} or {@link RecordLock}.
 */
final class Descriptor implements AutoCloseable {
    static final short SHARED = 0;
    static final short EXCLUSIVE = 1;
    static final short UNLOCKED = 2;

    /** As the length of a range: up to the end of the file, however it grows. */
    static final long TO_END = 0;

    private static final int AT_FDCWD = -100;
    private static final int AT_SYMLINK_NOFOLLOW = 0x100;
    private static final int AT_EMPTY_PATH = 0x1000;
    private static final int O_RDONLY = 0;
    private static final int O_RDWR = 2;
    private static final int O_CREAT_EXCL = 0x40 | 0x80;
    // O_NOCTTY and O_NONBLOCK, in case the path names a device; O_CLOEXEC, or a child would keep our locks alive.
    private static final int O_ALWAYS = 0x100 | 0x800 | 0x80000;
    private static final int F_OFD_GETLK = 36;
    private static final int F_OFD_SETLK = 37;
    private static final int STATX_TYPE_INO_SIZE = 0x1 | 0x100 | 0x200;
    private static final int STATX_TYPE_MODE_UID_GID = 0x1 | 0x2 | 0x8 | 0x10;
    private static final int SAME_ID = -1;
    private static final int PROT_READ_WRITE = 3;
    private static final int MAP_SHARED = 1;
    // MAP_PRIVATE, MAP_FIXED, MAP_ANONYMOUS and MAP_NORESERVE.
    private static final int MAP_ZEROS_IN_PLACE = 0x2 | 0x10 | 0x20 | 0x4000;
    // Offsets in a struct statx. The device's major and minor numbers are read as one.
    private static final int STX_UID = 20;
    private static final int STX_GID = 24;
    private static final int STX_MODE = 28;
    private static final int STX_INO = 32;
    private static final int STX_SIZE = 40;
    private static final int STX_DEV = 136;
    private static final Charset FILE_NAMES = Charset.forName(System.getProperty("native.encoding"));

    /** What makes a file the same file under any name. */
    record Identity(long device, long inode) {}

    private record Status(Identity identity, long size, boolean regular) {}

    final Path path;
    private final Identity identity;
    private long number;

    // A file lock makes three calls for each hold, so their arguments are allocated once.
    private final Arena buffers = Arena.ofAuto();
    private final MemorySegment errno = Syscall.newErrno(buffers);
    private final MemorySegment flock = buffers.allocate(32, 8);
    private final MemorySegment statx = buffers.allocate(256, 8);
    private final MemorySegment name;

    private Descriptor(Path path, long opened) {
        this.path = path;
        this.name = buffers.allocateFrom(JAVA_BYTE, nameOf(path));
        this.number = check("open", opened);
        try {
            this.identity = status().identity();
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Opens a regular file to read and write, creating it with exactly these permission bits if it is missing. */
    static Descriptor openOrCreate(Path path, int mode) {
        long created;
        long opened;
        int tries = 0;
        // Another program may delete it between the two calls. A dangling link looks the same, however often it is
        // tried.
        do {
            created = open(path, O_RDWR | O_CREAT_EXCL, mode);
            opened = created == -Syscall.EEXIST ? open(path, O_RDWR, 0) : created;
        } while (created == -Syscall.EEXIST && opened == -Syscall.ENOENT && ++tries < 100);
        Descriptor file = new Descriptor(path, opened);
        try {
            if (created >= 0) { // The umask may have taken away bits that the caller asked for.
                file.setMode(mode);
            } else if (!file.status().regular()) {
                throw file.refusal("it is not a regular file");
            }
            return file;
        } catch (RuntimeException e) {
            file.close();
            throw e;
        }
    }

    static Descriptor openDirectory(Path path) {
        return new Descriptor(path, open(path, O_RDONLY, 0));
    }

    /**
     * Creates a file in this directory for the users of another in it, with these bits added. Does nothing if the name
     * is taken, since that could be a link to any file, or if it cannot: opening the file then says why.
     *
     * <p>Each step goes through a descriptor. With paths, whoever may rename a parent directory could have root make a
     * file for them anywhere.
     */
    void createLike(Path model, Path sibling, int mode) {
        if (!(permissionsOf(model) instanceof Permissions wanted)) {
            return;
        }
        long created = open(number(), lastNameOf(sibling), O_RDWR | O_CREAT_EXCL, Permissions.OWNER_READ_WRITE);
        if (created >= 0) {
            try (Descriptor file = new Descriptor(sibling, created)) {
                // Only a member may give a file to a group, and only root to a user, so a refusal is no failure.
                boolean sameGroup = Syscall.FCHOWN.call(created, SAME_ID, wanted.group(), 0, 0, 0) == 0;
                file.setMode(mode | wanted.readWriteBits(sameGroup));
                Syscall.FCHOWN.call(created, wanted.user(), SAME_ID, 0, 0, 0);
            }
        }
    }

    /** Null unless this directory has a regular file of that name. */
    private @Nullable Permissions permissionsOf(Path entry) {
        try (Arena scratch = Arena.ofConfined()) {
            long last = scratch.allocateFrom(JAVA_BYTE, lastNameOf(entry)).address();
            long result = Syscall.STATX.call(
                    number(), last, AT_SYMLINK_NOFOLLOW, STATX_TYPE_MODE_UID_GID, statx.address(), 0);
            int mode = statx.get(JAVA_SHORT, STX_MODE);
            return result == 0 && isRegular(mode)
                    ? new Permissions(mode & 0xFFF, statx.get(JAVA_INT, STX_UID), statx.get(JAVA_INT, STX_GID))
                    : null;
        }
    }

    private static boolean isRegular(int mode) {
        return (mode & 0xF000) == 0x8000;
    }

    private void setMode(int mode) {
        check("set the permissions of", Syscall.FCHMOD.call(number(), mode, 0, 0, 0, 0));
    }

    private static long open(Path path, int flags, int mode) {
        return open(AT_FDCWD, nameOf(path), flags, mode);
    }

    private static long open(long directory, byte[] path, int flags, int mode) {
        try (Arena scratch = Arena.ofConfined()) {
            long name = scratch.allocateFrom(JAVA_BYTE, path).address();
            return Syscall.OPENAT.call(directory, name, flags | O_ALWAYS, mode, 0, 0);
        }
    }

    private static byte[] nameOf(Path path) {
        return (path.toAbsolutePath() + "\0").getBytes(FILE_NAMES);
    }

    private static byte[] lastNameOf(Path path) {
        return (path.getFileName() + "\0").getBytes(FILE_NAMES);
    }

    Identity identity() {
        return identity;
    }

    long size() {
        return status().size();
    }

    /** The path with every link resolved. */
    Path realPath() {
        try {
            return path.toRealPath();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot resolve " + path, e);
        }
    }

    /** Whether the path still leads to this file. */
    boolean isStillAtPath() {
        return Syscall.STATX.call(errno, AT_FDCWD, name.address(), 0, STATX_TYPE_INO_SIZE, statx.address(), 0) == 0
                && statx.get(JAVA_LONG, STX_INO) == identity.inode()
                && statx.get(JAVA_LONG, STX_DEV) == identity.device();
    }

    private Status status() {
        long emptyName = name.address() + name.byteSize() - 1;
        check(
                "examine",
                Syscall.STATX.call(errno, number(), emptyName, AT_EMPTY_PATH, STATX_TYPE_INO_SIZE, statx.address(), 0));
        return new Status(
                new Identity(statx.get(JAVA_LONG, STX_DEV), statx.get(JAVA_LONG, STX_INO)),
                statx.get(JAVA_LONG, STX_SIZE),
                isRegular(statx.get(JAVA_SHORT, STX_MODE)));
    }

    /** The first bytes of the file: fewer than {@code length} if it is shorter. */
    byte[] readStart(int length) {
        try (Arena scratch = Arena.ofConfined()) {
            MemorySegment bytes = scratch.allocate(length);
            long read = check("read", Syscall.PREAD.call(number(), bytes.address(), length, 0, 0, 0));
            return Arrays.copyOf(bytes.toArray(JAVA_BYTE), (int) read);
        }
    }

    void write(long position, byte[] bytes) {
        try (Arena scratch = Arena.ofConfined()) {
            long from = scratch.allocateFrom(JAVA_BYTE, bytes).address();
            for (long done = 0; done < bytes.length; ) {
                done += check(
                        "write",
                        Syscall.PWRITE.call(number(), from + done, bytes.length - done, position + done, 0, 0));
            }
        }
    }

    /** Maps the start of the file. The addresses stay valid for as long as the segment is reachable. */
    MemorySegment map(long length) {
        long address = check("map", Syscall.MMAP.call(0, length, PROT_READ_WRITE, MAP_SHARED, number(), 0));
        return MemorySegment.ofAddress(address)
                .reinterpret(length, Arena.ofAuto(), _ -> Syscall.MUNMAP.call(address, length, 0, 0, 0, 0));
    }

    /**
     * Unmaps the file by putting private zeros in its place, so that a thread that is still using the segment comes to
     * no harm. The zeros take no memory until touched, and the kernel merges neighbouring ones into one mapping.
     */
    void detach(MemorySegment mapping) {
        try {
            check(
                    "unmap",
                    Syscall.MMAP.call(
                            mapping.address(), mapping.byteSize(), PROT_READ_WRITE, MAP_ZEROS_IN_PLACE, -1, 0));
        } finally {
            Reference.reachabilityFence(mapping);
        }
    }

    /** Sets this descriptor's lock on a range without waiting. Returns false if another lock is in the way. */
    boolean trySetLock(short type, long start, long length) {
        long result = fcntl(F_OFD_SETLK, type, start, length);
        return result != -Syscall.EAGAIN && result != -Syscall.EACCES && check("lock", result) == 0;
    }

    void unlock(long start, long length) {
        trySetLock(UNLOCKED, start, length);
    }

    /** Whether anything but this descriptor has a lock in the range. */
    boolean isLockedByOthers(long start, long length) {
        check("test the locks of", fcntl(F_OFD_GETLK, EXCLUSIVE, start, length));
        return flock.get(JAVA_SHORT, 0) != UNLOCKED;
    }

    private long fcntl(int command, short type, long start, long length) {
        flock.set(JAVA_SHORT, 0, type);
        flock.set(JAVA_LONG, 8, start);
        flock.set(JAVA_LONG, 16, length);
        flock.set(JAVA_LONG, 24, 0); // l_pid, which a test may have filled in.
        return Syscall.FCNTL.call(errno, number(), command, flock.address(), 0, 0, 0);
    }

    @Override
    public void close() {
        if (number >= 0) {
            try {
                // A child that is being started shares the descriptor for a moment, and would prolong its locks.
                unlock(0, TO_END);
            } finally {
                Syscall.CLOSE.call(number, 0, 0, 0, 0, 0);
                number = -1;
            }
        }
    }

    private long number() {
        if (number < 0) {
            throw Handle.closed(path);
        }
        return number;
    }

    private long check(String action, long result) {
        if (result < 0) {
            throw failure("Cannot " + action + " " + path + ": " + Syscall.describe(result));
        }
        return result;
    }

    UncheckedIOException refusal(String reason) {
        return failure("Cannot use " + path + " as a lock file: " + reason);
    }

    private static UncheckedIOException failure(String message) {
        return new UncheckedIOException(message, new IOException(message));
    }
}
