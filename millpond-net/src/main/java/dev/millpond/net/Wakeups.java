package dev.millpond.net;

import io.netty.util.concurrent.EventExecutor;
import java.util.ArrayList;
import java.util.List;

/**
 * The threads that one I/O thread has given work in this round of its loop, to be woken together at the round's end.
 * Woken one by one, each would rouse a carrier thread that goes back to sleep before the next arrives: two system calls
 * and a context switch for every message. Only the I/O thread calls this.
 */
final class Wakeups {
    /** A long round does not keep the carriers waiting for its end. Larger batches move as waves, and add latency. */
    private static final int MOST = 64;

    private static final int FEW = 4;

    private final EventExecutor loop;
    private List<Runnable> waiting = new ArrayList<>();

    Wakeups(EventExecutor loop) {
        this.loop = loop;
    }

    void add(Runnable wakeup) {
        waiting.add(wakeup);
        if (waiting.size() == MOST || loop.isShuttingDown()) {
            wakeAll();
        } else if (waiting.size() == 1) {
            loop.execute(this::wakeAll); // Tasks run when the sockets that were ready have been read.
        }
    }

    private void wakeAll() {
        List<Runnable> batch = waiting;
        waiting = new ArrayList<>(batch.size());
        if (batch.size() <= FEW) {
            batch.forEach(Runnable::run);
        } else {
            // From a virtual thread they go on its carrier's own queue, and that carrier is awake.
            Thread.startVirtualThread(() -> batch.forEach(Runnable::run));
        }
    }
}
