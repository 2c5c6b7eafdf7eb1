package dev.millpond.pool;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.locks.AbstractOwnableSynchronizer;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/**
 * Tells from their stacks which thread has the lock that others wait for. The JVM does not say that of virtual threads.
 *
 * <p>An owner is inside the code that took the lock. That is nearly always the method in which the others wait, at a later
 * line, or the map or cache in which they wait, loading a value. Failing that, it is a guess.
 */
final class LockOwners {
    // Scores, where less is likelier. Below GUESS, a score is the number of lines past the lock.
    static final int GUESS = 1 << 20;
    /** A guess that has been made in vain. It may have been right, and the owner gone on to want the lock again. */
    static final int REPEATED_GUESS = GUESS + 3;

    static final int NONE = Integer.MAX_VALUE;

    enum Role {
        /** A map or a cache. Whoever is in it and wants a resource is loading a value. */
        CACHE,
        /** It is taking the lock. */
        LOCKS,
        /** It has called the method that is taking the lock, which may return with it. */
        CALLS
    }

    private record Wait(StackTraceElement at, Role role) {
        int score(StackTraceElement frame) {
            if (!frame.getClassName().equals(at.getClassName())) {
                return NONE;
            }
            boolean sameMethod = frame.getMethodName().equals(at.getMethodName());
            int past = frame.getLineNumber() - at.getLineNumber();
            return switch (role) {
                case CACHE -> 0;
                case LOCKS -> !sameMethod ? GUESS + 1 : past >= 0 ? past : GUESS + 2;
                case CALLS -> sameMethod && past > 0 ? GUESS : NONE;
            };
        }
    }

    private LockOwners() {}

    static boolean isBlocked(Thread thread) {
        return wantsLock(thread) || LockSupport.getBlocker(thread) instanceof Future;
    }

    private static boolean wantsLock(Thread thread) {
        Object blocker = LockSupport.getBlocker(thread);
        return (blocker instanceof AbstractOwnableSynchronizer
                        && blocker.getClass().getNestHost() != CountDownLatch.class)
                || blocker instanceof StampedLock
                || thread.getState() == Thread.State.BLOCKED;
    }

    record Owner<T>(Waiter<T> waiter, List<StackTraceElement> stack) {}

    /**
     * The likeliest owner of a lock that any of the blocked threads wants, and the first of those that are as likely.
     *
     * @param inVain the stacks of earlier choices that went on to wait for a lock themselves, as their like would
     * @param limit the lowest score that is not good enough
     */
    static <T> @Nullable Owner<T> find(
            List<Thread> blocked, List<Waiter<T>> candidates, Set<List<StackTraceElement>> inVain, int limit) {
        List<Wait> waits = blocked.stream()
                .flatMap(thread -> waitsOf(thread).stream())
                .distinct()
                .toList();
        Owner<T> owner = null;
        int best = limit;
        for (int i = 0; i < candidates.size() && best > 0 && !waits.isEmpty(); i++) {
            List<StackTraceElement> stack = List.of(candidates.get(i).thread.getStackTrace());
            int score = score(stack, waits);
            if (score < best && inVain.contains(stack)) {
                // A loop may load one key after another from the same place.
                score = score < GUESS ? GUESS + 2 : REPEATED_GUESS;
            }
            if (score < best) {
                best = score;
                owner = new Owner<>(candidates.get(i), stack);
            }
        }
        return owner;
    }

    private static int score(List<StackTraceElement> stack, List<Wait> waits) {
        int best = NONE;
        for (StackTraceElement frame : stack) {
            for (Wait wait : waits) {
                best = Math.min(best, wait.score(frame));
            }
        }
        return best;
    }

    /** Outside a cache, a future is taken for a slow call, which no waiter is holding up. */
    private static List<Wait> waitsOf(Thread blocked) {
        List<StackTraceElement> top = Arrays.stream(blocked.getStackTrace())
                .filter(frame -> !isPlumbing(frame) || isCache(frame))
                .limit(2)
                .toList();
        boolean wantsLock = wantsLock(blocked);
        List<Wait> waits = new ArrayList<>();
        for (int depth = 0; depth < top.size(); depth++) {
            StackTraceElement frame = top.get(depth);
            if (isCache(frame)) {
                waits.add(new Wait(frame, Role.CACHE));
                break;
            } else if (wantsLock) {
                waits.add(new Wait(frame, depth == 0 ? Role.LOCKS : Role.CALLS));
            }
        }
        return waits;
    }

    /** Libraries keep their futures and locks in packages named as the JDK's is. */
    private static boolean isPlumbing(StackTraceElement frame) {
        return isJdks(frame) || frame.getClassName().contains(".util.concurrent.");
    }

    private static boolean isJdks(StackTraceElement frame) {
        return frame.getClassName().startsWith("java.") || frame.getClassName().startsWith("jdk.");
    }

    private static boolean isCache(StackTraceElement frame) {
        String name = frame.getClassName();
        return isJdks(frame) ? name.endsWith("Map") || name.endsWith("Hashtable") : name.contains("Cache");
    }
}
