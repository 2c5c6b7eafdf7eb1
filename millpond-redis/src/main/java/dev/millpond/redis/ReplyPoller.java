package dev.millpond.redis;

import dev.millpond.pool.WatchedSocket;

/**
 * Two cheap ways to catch a reply without going to sleep on the socket, which costs several system calls and, on a
 * virtual thread, takes longer than a nearby server does to answer. Neither is needed for correctness.
 */
final class ReplyPoller {
    private static final long SPIN_NANOS = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;
    private static final int LONGEST_REST = 1024;

    private final WatchedSocket socket;
    /** How many chances to spin to pass up. It doubles with each miss, so a distant server costs next to no CPU. */
    private int rest;

    private int restLeft;

    ReplyPoller(WatchedSocket socket) {
        this.socket = socket;
    }

    /** For a thread with company: by the time that the other virtual threads have had a turn, the reply is often in. */
    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on what the scheduler does.
    void yieldOnce() {
        if (Thread.currentThread().isVirtual()) {
            Thread.yield();
            var _ = hasArrived();
        }
    }

    /** For a thread on its own. */
    void spinBriefly() {
        if (restLeft > 0) {
            restLeft--;
            return;
        }
        long start = System.nanoTime();
        while (!hasArrived()) {
            if (System.nanoTime() - start >= SPIN_NANOS) {
                rest = Math.min(2 * rest + 1, LONGEST_REST);
                restLeft = rest;
                return;
            }
        }
        rest /= 2;
    }

    /** The socket keeps what it finds for the next read. */
    private boolean hasArrived() {
        return socket.probe() != WatchedSocket.Probe.QUIET;
    }
}
