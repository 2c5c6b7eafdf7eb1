package dev.millpond.redis;

import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What an interrupt means. On a virtual thread it is a cancellation, and ends any call. On a platform thread it ends
 * only a wait with no end in sight, because code written for Jedis counts on its commands going out regardless, such as
 * the one in a {@code finally} block that releases a lock. The flag always stays set.
 */
final class Interrupts {
    static final String REASON = "the calling thread was interrupted";
    /** How long a cancelled caller waits for the reply to a write, so that its outcome is known. */
    static final long GRACE_NANOS = Duration.ofMillis(750).toNanos();

    private static final int MAXIMUM_CAUSES = 8;

    private Interrupts() {}

    static boolean isCancelled() {
        Thread thread = Thread.currentThread();
        return thread.isVirtual() && thread.isInterrupted();
    }

    /** The cause by which a scope tells a cancellation from a failure. */
    static InterruptedException cause() {
        return new InterruptedException(REASON);
    }

    /** Whether an interrupt brought this about. A failure that only coincides with one does not count. */
    static boolean caused(Throwable failure) {
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MAXIMUM_CAUSES; depth++, cause = cause.getCause()) {
            if (cause instanceof InterruptedException
                    || (cause instanceof InterruptedIOException && !(cause instanceof SocketTimeoutException))) {
                return true;
            }
        }
        return false;
    }

    /** Waits between two tries of a command. */
    static void pause(Duration time) {
        boolean interrupted = !Thread.currentThread().isVirtual() && Thread.interrupted();
        LockSupport.parkNanos(time.toNanos());
        restore(interrupted);
        if (isCancelled()) {
            throw CommandNotRunException.interrupted();
        }
    }

    /** Runs a later part of a command in spite of a cancellation, since stopping would leave the command half done. */
    static <T extends @Nullable Object> T finish(Supplier<T> part) {
        boolean interrupted = false;
        try {
            while (true) {
                interrupted |= Thread.interrupted();
                try {
                    return part.get();
                } catch (CommandNotRunException e) {
                    if (!caused(e) || !Thread.currentThread().isInterrupted()) {
                        throw e;
                    }
                }
            }
        } finally {
            restore(interrupted);
        }
    }

    static void restore(boolean interrupted) {
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
