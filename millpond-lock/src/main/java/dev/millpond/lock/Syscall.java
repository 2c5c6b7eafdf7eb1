package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * The Linux system calls that the JDK does not offer, or offers with traps: a {@code FileChannel} closes when its
 * caller is interrupted, and its locks vanish when any descriptor of the file closes. All go through the C library's
 * {@code syscall}, so only one native stub has to be linked at start-up.
 */
enum Syscall {
    OPENAT(257, 56),
    CLOSE(3, 57),
    FCHMOD(91, 52),
    FCHOWN(93, 55),
    FCNTL(72, 25),
    STATX(332, 291),
    PREAD(17, 67),
    PWRITE(18, 68),
    MMAP(9, 222),
    MUNMAP(11, 215),
    FUTEX(202, 98);

    static final int ENOENT = 2;
    static final int EINTR = 4;
    static final int EAGAIN = 11;
    static final int EACCES = 13;
    static final int EEXIST = 17;

    private static final boolean ARM = System.getProperty("os.arch").equals("aarch64");

    private final long x86;
    private final long arm;

    Syscall(long x86, long arm) {
        this.x86 = x86;
        this.arm = arm;
    }

    static void requireSupported(String os, String arch) {
        if (!os.equals("Linux") || !(arch.equals("amd64") || arch.equals("aarch64"))) {
            throw new UnsupportedOperationException(
                    "Locks between processes need Linux on amd64 or aarch64, and this is " + os + " on " + arch);
        }
    }

    /** Room for a call to leave its error number in, for callers that make many. */
    static MemorySegment newErrno(Arena arena) {
        return arena.allocate(Native.ERRNO);
    }

    /** Returns the result, or the error number negated. Pointers are passed as addresses. */
    long call(MemorySegment errno, long a, long b, long c, long d, long e, long f) {
        while (true) {
            long result;
            try {
                result = (long) Native.SYSCALL.invokeExact(errno, ARM ? arm : x86, a, b, c, d, e, f);
            } catch (RuntimeException | Error failure) {
                throw failure;
            } catch (Throwable impossible) {
                throw new AssertionError(impossible);
            }
            if (result != -1) {
                return result;
            }
            int error = errno.get(JAVA_INT, Native.ERRNO_OFFSET);
            // An interrupted close has still closed the descriptor, whose number may be someone else's by now.
            if (error != EINTR || this == CLOSE) {
                return -error;
            }
        }
    }

    long call(long a, long b, long c, long d, long e, long f) {
        try (Arena scratch = Arena.ofConfined()) {
            return call(newErrno(scratch), a, b, c, d, e, f);
        }
    }

    static String describe(long result) {
        int error = (int) -result;
        return switch (error) {
            case 1, EACCES -> "permission denied";
            case 2 -> "no such file or directory";
            case 12 -> "out of memory or of mappings";
            case 19 -> "the file system cannot map files";
            case 20 -> "part of the path is not a directory";
            case 21 -> "it is a directory";
            case 23, 24 -> "too many open files";
            case 28, 122 -> "no space left";
            case 30 -> "the file system is read-only";
            case 36 -> "the name is too long";
            case 37 -> "the file system has no locks available";
            case 40 -> "too many symbolic links";
            default -> "errno " + error;
        };
    }

    /** Linked on first use, which is after the platform check. */
    private static final class Native {
        static final MemoryLayout ERRNO = Linker.Option.captureStateLayout();
        static final long ERRNO_OFFSET = ERRNO.byteOffset(MemoryLayout.PathElement.groupElement("errno"));
        static final MethodHandle SYSCALL = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                        FunctionDescriptor.of(
                                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                        Linker.Option.firstVariadicArg(1),
                        Linker.Option.captureCallState("errno"));
    }
}
