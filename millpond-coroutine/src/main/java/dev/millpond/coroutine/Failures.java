package dev.millpond.coroutine;

import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileLockInterruptionException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Tells failures from cancellations, and folds several failures into one. */
final class Failures {
    /** Past this many, later failures are only counted, so that a long-lived scope does not hoard them. */
    static final int MAX_SUPPRESSED = 100;

    /** A chain of causes can be a cycle. */
    private static final int MAX_CAUSES = 32;

    /** What the JDK's sockets say of that, and of their next use. A reset or a refusal is a real failure. */
    private static final Set<String> SOCKET_CLOSED = Set.of("Closed by interrupt", "Socket closed", "Socket is closed");

    /** Stands for the failures past the limit. They mostly have one cause, so their stacks would only flood the log. */
    private static final class Tally extends RuntimeException {
        private static final long serialVersionUID = 1;

        private final ConcurrentSkipListMap<String, Long> counts = new ConcurrentSkipListMap<>();

        Tally() {
            super(null, null, false, false);
        }

        Tally add(Throwable failure) {
            counts.merge(failure.getClass().getName(), 1L, Long::sum);
            log(Level.DEBUG, "A coroutine failed, and its scope can hold no more failures", failure);
            return this;
        }

        @Override
        public String getMessage() {
            return "Further failures, which " + Co.class.getName() + " logs at DEBUG: " + counts;
        }
    }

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
        if (known) {
            return first;
        }
        if (suppressed.length >= MAX_SUPPRESSED && suppressed[suppressed.length - 1] instanceof Tally tally) {
            tally.add(later);
            return first;
        }
        first.addSuppressed(suppressed.length < MAX_SUPPRESSED ? later : new Tally().add(later));
        if (first.getSuppressed().length == 0) {
            log(Level.WARNING, "A coroutine failed, and its scope's first failure cannot hold suppressed ones", later);
        }
        return first;
    }

    static void log(Level level, String message, Throwable failure) {
        System.getLogger(Co.class.getName()).log(level, message, failure);
    }

    /** Whether {@code thrown} says no more than that a wait of this thread was interrupted. */
    static boolean isInterruption(Throwable thrown) {
        return anyCause(thrown, Failures::reportsInterrupt) && !anyCause(thrown, Failures::isUnknownOutcome);
    }

    /** Whether a write may or may not have happened, which someone must learn even if a cancellation caused it. */
    static boolean hasUnknownOutcome(Throwable thrown) {
        return anyCause(thrown, Failures::isUnknownOutcome)
                || suppressedIn(thrown).stream().anyMatch(each -> anyCause(each, Failures::isUnknownOutcome));
    }

    /** The JDBC and Redis modules each have such an exception, and share no type with this one. */
    private static boolean isUnknownOutcome(Throwable cause) {
        return cause.getClass().getSimpleName().equals("OutcomeUnknownException");
    }

    /** All that {@code thrown} has suppressed, also inside its causes and inside each other. */
    static List<Throwable> suppressedIn(Throwable thrown) {
        var found = new ArrayList<Throwable>();
        collectSuppressed(thrown, Collections.newSetFromMap(new IdentityHashMap<>(4)), found);
        return found;
    }

    private static void collectSuppressed(Throwable thrown, Set<Throwable> seen, List<Throwable> found) {
        for (Throwable cause = thrown; cause != null && seen.add(cause); cause = cause.getCause()) {
            for (Throwable suppressed : cause.getSuppressed()) {
                found.add(suppressed);
                collectSuppressed(suppressed, seen, found);
            }
        }
    }

    private static boolean reportsInterrupt(Throwable cause) {
        return switch (cause) {
            case SocketTimeoutException _ -> false;
            case InterruptedException _,
                    InterruptedIOException _,
                    CancellationException _,
                    ClosedByInterruptException _,
                    FileLockInterruptionException _ -> true;
            // Interrupting a virtual thread closes the socket that it waits on, and leaves the status set.
            case SocketException _ ->
                Thread.currentThread().isInterrupted() && SOCKET_CLOSED.contains(String.valueOf(cause.getMessage()));
            default -> false;
        };
    }

    private static boolean anyCause(Throwable thrown, Predicate<Throwable> test) {
        Throwable cause = thrown;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
            if (test.test(cause)) {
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
