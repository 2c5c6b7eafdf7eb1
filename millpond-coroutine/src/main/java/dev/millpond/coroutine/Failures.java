package dev.millpond.coroutine;

import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileLockInterruptionException;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** Tells failures from cancellations, and folds several failures into one. */
final class Failures {
    /** Past this many, later failures go to the log, so that a long-lived scope does not hoard them. */
    static final int MAX_SUPPRESSED = 100;

    /** A chain of causes can be a cycle. */
    private static final int MAX_CAUSES = 32;

    private Failures() {}

    /** Returns the first failure, with the later one suppressed unless it is the same one, seen again. */
    static Throwable combine(@Nullable Throwable first, Throwable later) {
        if (first == null) {
            return later;
        }
        Throwable[] suppressed = first.getSuppressed();
        boolean known = isSame(first, later);
        for (Throwable each : suppressed) {
            known |= isSame(each, later);
        }
        if (!known) {
            if (suppressed.length < MAX_SUPPRESSED) {
                first.addSuppressed(later);
            }
            // An exception may also have suppression switched off.
            if (first.getSuppressed().length == suppressed.length) {
                System.getLogger(Co.class.getName())
                        .log(Level.WARNING, "A coroutine failed, and its scope can hold no more failures", later);
            }
        }
        return first;
    }

    /** Whether {@code thrown}, or one of its causes, is how a wait reports that this thread was interrupted. */
    static boolean isInterruption(Throwable thrown) {
        Throwable cause = thrown;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
            if (cause instanceof InterruptedException
                    || cause instanceof CancellationException
                    || cause instanceof ClosedByInterruptException
                    || cause instanceof FileLockInterruptionException
                    || (cause instanceof InterruptedIOException && !(cause instanceof SocketTimeoutException))
                    // Interrupting a virtual thread closes the socket that it waits on, and leaves the status set.
                    || (cause instanceof SocketException
                            && Thread.currentThread().isInterrupted())) {
                return true;
            }
        }
        return false;
    }

    @SuppressWarnings("ReferenceEquality") // The question is whether they are one object.
    private static boolean isSame(Throwable one, Throwable other) {
        return unwrap(one) == unwrap(other);
    }

    private static @Nullable Throwable unwrap(Throwable failure) {
        return failure instanceof CoroutineException ? failure.getCause() : failure;
    }
}
