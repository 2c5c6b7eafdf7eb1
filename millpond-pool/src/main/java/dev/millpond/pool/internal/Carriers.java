package dev.millpond.pool.internal;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * All that this module assumes about the scheduler of virtual threads.
 *
 * <p>A virtual thread woken by another joins that carrier's own queue, which the carrier drains first. An endless chain
 * of such wakes starves every thread in the scheduler's shared queue. A wake from a platform thread joins the shared
 * queue, and so breaks the chain.
 */
public final class Carriers {
    private static final long BETWEEN_PROBES = TimeUnit.MILLISECONDS.toNanos(5);
    /** A scheduler that ran out of memory may have dropped the probe. */
    private static final long PRESUMED_LOST = TimeUnit.SECONDS.toNanos(1);

    /** These small frames stand in for the scheduler's own. */
    static final int FRAMES_TO_WAKE = 48;

    private static final int ROUNDS_BETWEEN_DETOURS = 256;
    private static final ThreadFactory PROBES = Thread.ofVirtual()
            .name("millpond-probe")
            .inheritInheritableThreadLocals(false)
            .factory();

    /** From Java 24 a virtual thread in a selector does not hold its carrier. */
    public static final boolean SELECTORS_UNMOUNT = Runtime.version().feature() >= 24;

    private static final Queue<Thread> TO_WAKE = new ConcurrentLinkedQueue<>();
    private static final Timer RELAY = Background.SHARED.timer(() -> {
        while (TO_WAKE.peek() instanceof Thread thread) {
            LockSupport.unpark(thread);
            TO_WAKE.remove();
        }
    });

    private static volatile boolean unanswered;
    private static volatile long unansweredSince;
    /** The clock thread's own. */
    private static long lastProbe = System.nanoTime() - PRESUMED_LOST;

    private Carriers() {}

    /** Puts a thread in the shared queue, to see how long it waits there. Call it from a {@link Timer}. */
    public static void probe(long now) {
        if (now - lastProbe >= (unanswered ? PRESUMED_LOST : BETWEEN_PROBES)) {
            Thread probe = PROBES.newThread(() -> unanswered = false);
            lastProbe = now;
            if (!unanswered) {
                unansweredSince = now;
                unanswered = true;
            }
            probe.start();
        }
    }

    /** Whether a probe has been waiting for a carrier for more than {@code nanos}. */
    public static boolean lagBy(long nanos, long now) {
        return unanswered && now - unansweredSince > nanos;
    }

    /**
     * Whether this is a virtual thread that no carrier is running. Its state does not tell. Only its description does,
     * which ends in "/runnable@carrier" or the like while it is mounted.
     */
    public static boolean isUnmounted(Thread thread) {
        String description = thread.toString();
        return thread.isVirtual() && description.indexOf('@', description.lastIndexOf("]/")) < 0;
    }

    /**
     * Unparks a thread, or throws {@code StackOverflowError} having done nothing. An overflow inside the JDK's own
     * unpark leaves a virtual thread marked as runnable and in no queue, for ever.
     */
    public static void wake(Thread thread) {
        if (thread.isVirtual()) {
            requireStack(FRAMES_TO_WAKE);
        }
        LockSupport.unpark(thread);
    }

    static int requireStack(int frames) {
        return frames == 0 ? 0 : requireStack(frames - 1) + 1;
    }

    /** Unparks a thread so that it runs behind those in the shared queue. */
    public static void wakeLast(Thread thread) {
        if (thread.isVirtual() && Thread.currentThread().isVirtual()) {
            TO_WAKE.add(thread);
            RELAY.runWithin(0);
        } else {
            wake(thread);
        }
    }

    /** Starts a thread that selects in a loop: a virtual one, except on a JDK whose selectors would pin it. */
    public static void startPoller(String name, Runnable loop) {
        Thread thread = SELECTORS_UNMOUNT
                ? Thread.ofVirtual()
                        .name(name)
                        .inheritInheritableThreadLocals(false)
                        .unstarted(loop)
                : Background.newThread(name, loop);
        thread.setContextClassLoader(null);
        thread.start();
    }

    /** Lets the threads that a loop has woken run, and every so many rounds those in the shared queue too. */
    @SuppressWarnings("ThreadPriorityCheck")
    public static void makeWay(int round) {
        if (round % ROUNDS_BETWEEN_DETOURS == 0 && Thread.currentThread().isVirtual()) {
            LockSupport.parkNanos(Carriers.class, 1); // A timer wakes it from a platform thread.
        } else {
            Thread.yield();
        }
    }
}
