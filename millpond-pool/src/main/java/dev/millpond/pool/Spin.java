package dev.millpond.pool;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * Decides whether one socket's reader polls for a reply before it sleeps. A nearby server answers in less time than a
 * sleeping thread takes to wake. But polling takes a core, so it is done only while one socket or one thread makes all
 * of the requests in this JVM. Races here cost only speed.
 */
final class Spin {
    static final long NANOS = 50_000;

    private static final boolean SPARE_CORE = Runtime.getRuntime().availableProcessors() > 1;
    private static final int REQUESTS_ALONE = 8;
    private static final int LONGEST_REST = 1024;
    private static final AtomicInteger SOCKETS = new AtomicInteger();

    // The latest request, and how many in a row came from the same socket or thread as the one before.
    private static int lastSocket;
    private static int lastThread;
    private static int streak;

    private final int socket = SOCKETS.incrementAndGet();
    /** How many chances to pass up. It doubles with each miss, so a distant server costs next to no CPU. */
    private int rest;

    private int restLeft;

    /** Notes a request, and returns whether its reply is worth polling for. */
    boolean noteRequest() {
        int thread = (int) Thread.currentThread().threadId();
        streak = socket == lastSocket || thread == lastThread ? Math.min(streak + 1, REQUESTS_ALONE) : 0;
        lastSocket = socket;
        lastThread = thread;
        if (streak < REQUESTS_ALONE || !SPARE_CORE) {
            return false;
        }
        return restLeft == 0 || restLeft-- == 0;
    }

    void hit() {
        rest /= 2;
    }

    void missed() {
        rest = Math.min(2 * rest + 1, LONGEST_REST);
        restLeft = rest;
    }
}
