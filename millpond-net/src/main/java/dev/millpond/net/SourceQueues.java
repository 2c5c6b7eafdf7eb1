package dev.millpond.net;

import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Without workers: a thread for each IP address that has datagrams, so each keeps its order and waits for no other. */
final class SourceQueues {
    private final Workers workers;

    /** The jobs behind the one that runs. A queue is touched only inside the map's compute methods, which lock it. */
    private final Map<InetAddress, ArrayDeque<Runnable>> waiting = new ConcurrentHashMap<>();

    SourceQueues(Workers workers) {
        this.workers = workers;
    }

    boolean isBusy(InetAddress source) {
        return waiting.containsKey(source);
    }

    /** Only the socket's I/O thread calls this. */
    void submit(InetAddress source, Runnable job) {
        boolean queued = waiting.computeIfPresent(source, (_, jobs) -> {
                    jobs.add(job);
                    return jobs;
                })
                != null;
        if (!queued) {
            waiting.put(source, new ArrayDeque<>(0));
            workers.spawn(() -> {
                for (Runnable next = job; next != null; next = next(source)) {
                    next.run();
                }
            });
        }
    }

    private @Nullable Runnable next(InetAddress source) {
        var taken = new ArrayDeque<Runnable>(1);
        waiting.computeIfPresent(source, (_, jobs) -> {
            if (jobs.isEmpty()) {
                return null;
            }
            taken.add(jobs.remove());
            return jobs;
        });
        return taken.poll();
    }
}
