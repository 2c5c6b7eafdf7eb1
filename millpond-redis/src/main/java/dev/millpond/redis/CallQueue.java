package dev.millpond.redis;

import dev.millpond.pool.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisException;

/** A queue of calls and the lanes that drain it. {@link Pipeliner} gives the design and the invariants. */
final class CallQueue {
    /** A larger batch saves no more system calls, and only keeps the server and the callers from overlapping. */
    private static final int BATCH_BYTES = 512 * 1024;

    private static final int COLLECTING = 1;
    private static final int ONE_LANE = 2;

    /** Callers that are here now, plus withdrawn calls that are still queued. */
    final AtomicInteger callers = new AtomicInteger();

    private final Queue<Call> queue = new ConcurrentLinkedQueue<>();
    /** ONE_LANE for each running lane, plus COLLECTING. */
    private final AtomicInteger lanes = new AtomicInteger();

    private final Pipeliner pipeliner;
    private final WirePool pool;
    private final Settings settings;
    private final long timeoutNanos;
    private final ThreadFactory threads;

    CallQueue(Pipeliner pipeliner) {
        this.pipeliner = pipeliner;
        this.pool = pipeliner.pool;
        this.settings = pipeliner.settings;
        this.timeoutNanos = settings.timeout().toNanos();
        this.threads = Thread.ofVirtual()
                .name(pool.name() + "-lane")
                .inheritInheritableThreadLocals(false)
                .factory();
    }

    void add(Call call) {
        queue.add(call);
        summon();
    }

    /** Starts a lane, unless one is already collecting or all are busy. */
    private void summon() {
        for (int seen = lanes.get();
                (seen & COLLECTING) == 0 && seen / ONE_LANE < settings.lanes();
                seen = lanes.get()) {
            if (lanes.compareAndSet(seen, seen + ONE_LANE + COLLECTING)) {
                try {
                    threads.newThread(this::runLane).start();
                } catch (RuntimeException | Error e) {
                    lanes.addAndGet(-ONE_LANE - COLLECTING);
                    throw e;
                }
                return;
            }
        }
    }

    private void release(int share) {
        lanes.addAndGet(-share);
        if (!queue.isEmpty()) {
            summon();
        }
    }

    private void runLane() {
        int held = ONE_LANE + COLLECTING;
        try (Lease<Wire> lease = connectForQueue()) {
            if (lease != null) {
                Wire wire = lease.value();
                List<Call> batch = new ArrayList<>(Math.min(callers.get(), 1024));
                held = ONE_LANE;
                exchange(lease, wire, batch);
            }
        } finally {
            release(held);
        }
    }

    /** Waits for a connection, failing the calls that run out of time meanwhile. Null once no call is left. */
    private @Nullable Lease<Wire> connectForQueue() {
        JedisException failure = null;
        while (true) {
            long now = System.nanoTime();
            Call oldest;
            while ((oldest = queue.peek()) != null && (oldest.isWithdrawn() || nanosLeft(oldest, now) <= 0)) {
                if (takeNext()) {
                    oldest.complete(CommandNotRunException.unreachable(
                            pool.name() + " answered nothing for "
                                    + settings.timeout().toMillis() + " ms. Check the server, or raise timeout.",
                            failure));
                }
            }
            if (oldest == null) {
                return null;
            }
            try {
                return pool.borrowLive(Duration.ofNanos(nanosLeft(oldest, now)));
            } catch (JedisException e) {
                failure = e;
                if (!WirePool.isTimeout(e)) {
                    failQueued(e);
                    return null;
                }
            }
        }
    }

    private long nanosLeft(Call call, long now) {
        return timeoutNanos - Math.min(now - call.queuedAt, now - pipeliner.lastAnswered);
    }

    /** Spares later arrivals, or callers that retry at once would keep this lane from ever connecting again. */
    private void failQueued(JedisException failure) {
        long now = System.nanoTime();
        for (Call call; (call = queue.peek()) != null && now - call.queuedAt >= 0; ) {
            if (takeNext()) {
                call.complete(WirePool.copy(failure));
            }
        }
    }

    /** Removes the head of the queue, and says whether its caller still wants it. */
    private boolean takeNext() {
        if (queue.remove().take()) {
            return true;
        }
        callers.decrementAndGet();
        return false;
    }

    private void collect(List<Call> batch) {
        pipeliner.adjustSpread();
        long bytes = 0;
        for (Call call; (call = queue.peek()) != null; ) {
            bytes += call.bytes;
            // A huge command travels alone: the server hangs up on one that passes its limits.
            if (bytes > BATCH_BYTES && !batch.isEmpty()) {
                break;
            }
            batch.add(call); // First, since it can run out of memory.
            if (!takeNext()) {
                batch.removeLast();
            }
        }
    }

    /** Fills the batch, stops collecting, and completes every call of it, whatever is thrown. */
    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on what the scheduler does.
    private void exchange(Lease<Wire> lease, Wire wire, List<Call> batch) {
        int answered = 0;
        try {
            try {
                collect(batch);
            } finally {
                release(COLLECTING);
            }
            for (Call call : batch) {
                call.sendOn(wire);
            }
            wire.flush();
            if (batch.size() < pipeliner.callers()) {
                Thread.yield(); // By the time that the other callers have had a turn, the replies are often in.
            }
            for (Call call : batch) {
                call.complete(call.receiveFrom(wire));
                answered++;
            }
        } catch (RuntimeException | Error e) {
            wire.disconnect(); // Even if what follows runs out of memory, nobody can read the replies that are left.
            for (int i = answered; i < batch.size(); i++) {
                batch.get(i).lose(wire, e);
            }
            lease.discard();
        }
        if (answered > 0) {
            pipeliner.lastAnswered = System.nanoTime();
        }
    }
}
