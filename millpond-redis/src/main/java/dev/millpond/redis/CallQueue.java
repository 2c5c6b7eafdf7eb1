package dev.millpond.redis;

import java.time.Duration;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisException;

/**
 * A queue of calls and the lanes that drain it. {@link Pipeliner} gives the design.
 *
 * <ol>
 *   <li><b>A call is sent at most once.</b> A lane gets its connection first and takes calls second, so while the
 *       server is away they stay in the queue, where they can still be withdrawn. Once taken they are never put back.
 *   <li><b>A queued call has a lane coming</b>, the <i>collector</i>. Whoever adds a call or stops collecting does that
 *       first and then summons one, so one of any two racers sees the other. A second collector is wasteful but safe.
 *   <li><b>A lane ends every call that it took</b>, and gives back its connection and permit, whatever is thrown. An
 *       error may leave the queue with no collector, which {@link #supervise} mends.
 *   <li><b>Every wait ends.</b> A lane waits for a connection no longer than the oldest call may, and gives up on a
 *       server that is silent for the timeout.
 * </ol>
 */
final class CallQueue {
    /** A larger batch saves no more system calls, and only keeps the server and the callers from overlapping. */
    static final int BATCH_BYTES = 512 * 1024;

    /** A lane that has not begun by then may have been lost to an error. */
    private static final long OVERDUE_NANOS = Duration.ofSeconds(1).toNanos();

    private static final AtomicReferenceFieldUpdater<CallQueue, @Nullable Lane> COLLECTOR =
            AtomicReferenceFieldUpdater.newUpdater(CallQueue.class, Lane.class, "collector");

    /** The server, as lanes see it. */
    interface Destination {
        /** Throws a JedisException if there is no connection to be had in that time. */
        Link connect(Duration patience);

        /** How much longer a call may stay queued. */
        long nanosLeft(Call call, long now);

        /** The error for a call whose time has run out, given the last failure to connect. */
        JedisException expiry(@Nullable JedisException failure);

        /** Hears that a withdrawn call has left its queue. */
        void dropped();
    }

    /** A borrowed connection. */
    interface Link {
        /** Sends the linked calls and completes each, or throws. */
        void exchange(Call batch);

        /** A count that grows while replies arrive. Any thread may ask, and may get a stale answer. */
        long progress();

        void close();
    }

    /** The callers that chose this queue and have not left. */
    final AtomicInteger callers = new AtomicInteger();

    private final Queue<Call> queue = new ConcurrentLinkedQueue<>();
    private final Set<Lane> running = ConcurrentHashMap.newKeySet(1);
    private final Destination destination;
    private final Executor threads;
    private final Semaphore permits;
    private volatile @Nullable Lane collector;

    /** A lane holds one of the permits while it has a connection. Several queues may share them. */
    CallQueue(Destination destination, Executor threads, Semaphore permits) {
        this.destination = destination;
        this.threads = threads;
        this.permits = permits;
    }

    void add(Call call) {
        queue.add(call);
        summon();
    }

    /** Makes up for a lane that an error kept from starting, and meanwhile keeps the time in its place. */
    void supervise() {
        Lane lane = collector;
        if (lane != null && !lane.begun && System.nanoTime() - lane.summonedAt > OVERDUE_NANOS) {
            COLLECTOR.compareAndSet(this, lane, null);
        }
        if (collector == null && !queue.isEmpty()) {
            expire(null);
            summon();
        }
    }

    /** Finds the lanes that have got nowhere for so long, warns their callers, and says whether there are any. */
    boolean strandSilentLanes(long nanos) {
        boolean found = false;
        long now = System.nanoTime();
        for (Lane lane : running) {
            long progress = lane.link instanceof Link link ? link.progress() : 0;
            if (progress != lane.lastProgress) {
                lane.lastProgress = progress;
                lane.silentSince = now;
            }
            if (now - lane.silentSince >= nanos) {
                found = true;
                for (Call call = lane.batch; call != null; call = call.next) {
                    call.strand();
                }
            }
        }
        return found;
    }

    /** Moves the calls that are still queued, for when this queue's lanes cannot run. */
    void evacuateTo(CallQueue other) {
        for (Call call; (call = queue.poll()) != null; ) {
            try {
                other.queue.add(call);
            } catch (Throwable e) {
                if (take(call)) {
                    call.lose(e);
                }
            }
        }
        if (!other.queue.isEmpty()) {
            other.summon();
        }
    }

    private void summon() {
        if (collector == null) {
            var lane = new Lane();
            if (COLLECTOR.compareAndSet(this, null, lane)) {
                try {
                    threads.execute(lane);
                } catch (Throwable e) {
                    collector = null; // No call, since the stack may be full.
                }
            }
        }
    }

    /** Fails the calls that have run out of time, and returns the oldest of the rest. */
    private @Nullable Call expire(@Nullable JedisException failure) {
        long now = System.nanoTime();
        Call oldest;
        while ((oldest = queue.peek()) != null && (oldest.isWithdrawn() || destination.nanosLeft(oldest, now) <= 0)) {
            fail(oldest, oldest.isWithdrawn() ? null : destination.expiry(failure));
        }
        return oldest;
    }

    private void fail(Call call, @Nullable JedisException failure) {
        if (queue.remove(call) && take(call)) {
            call.complete(failure);
        }
    }

    /** Claims a call that was removed from the queue, and says whether its caller still wants it. */
    private boolean take(Call call) {
        if (call.take()) {
            return true;
        }
        destination.dropped();
        return false;
    }

    /** Lives for one batch. */
    private final class Lane implements Runnable {
        final long summonedAt = System.nanoTime();
        volatile boolean begun;
        volatile @Nullable Call batch;
        volatile @Nullable Link link;

        // The watchdog's own.
        long silentSince = summonedAt;
        long lastProgress;

        @Override
        public void run() {
            begun = true;
            boolean permitted = false;
            try {
                running.add(this);
                permits.acquireUninterruptibly();
                permitted = true;
                link = connect();
                if (link != null) {
                    collect();
                }
                stopCollecting();
                if (link != null && batch instanceof Call first) {
                    link.exchange(first);
                }
            } catch (Throwable failure) {
                COLLECTOR.compareAndSet(CallQueue.this, this, null);
                for (Call call = batch; call != null; call = call.next) {
                    call.lose(failure);
                }
            } finally {
                try {
                    if (link != null) {
                        link.close();
                    }
                } finally {
                    if (permitted) {
                        permits.release();
                    }
                    running.remove(this);
                }
            }
        }

        /** Waits for a connection, failing the calls that run out of time meanwhile. Null once no call is left. */
        private @Nullable Link connect() {
            JedisException failure = null;
            for (Call oldest; (oldest = expire(failure)) != null; ) {
                try {
                    return destination.connect(Duration.ofNanos(destination.nanosLeft(oldest, System.nanoTime())));
                } catch (JedisException e) {
                    failure = e;
                    if (!WirePool.isTimeout(e)) {
                        failQueued(e);
                        break;
                    }
                }
            }
            return null;
        }

        /** Spares later arrivals, or callers that retry at once would keep this lane from ever connecting again. */
        private void failQueued(JedisException failure) {
            long now = System.nanoTime();
            for (Call call; (call = queue.peek()) != null && now - call.queuedAt >= 0; ) {
                fail(call, WirePool.copy(failure));
            }
        }

        private void collect() {
            Call last = null;
            long bytes = 0;
            // A huge command travels alone: the server hangs up on one that passes its limits.
            for (Call head; (head = queue.peek()) != null && (last == null || bytes + head.bytes <= BATCH_BYTES); ) {
                Call call = queue.poll();
                if (call != null && take(call)) {
                    if (last == null) {
                        batch = call;
                    } else {
                        last.next = call;
                    }
                    last = call;
                    bytes += call.bytes;
                }
            }
        }

        private void stopCollecting() {
            COLLECTOR.compareAndSet(CallQueue.this, this, null);
            if (!queue.isEmpty()) {
                summon();
            }
        }
    }
}
