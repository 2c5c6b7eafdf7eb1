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
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Runs the ordinary commands of any number of callers over a few connections to one server.
 *
 * <h2>Design</h2>
 *
 * Callers join one queue and park. A <i>lane</i> is a virtual thread that lives for one batch: it borrows a connection,
 * takes what is queued, sends it in one write, hands each caller its reply, and returns the connection. Several lanes
 * run at once, so the server works on one batch while the callers of another wake. Nothing waits on a timer: a new lane
 * is scheduled behind the callers that are already runnable, so batches grow with the load by themselves. With hardly
 * any company there is nothing to batch, and a caller makes the same exchange on its own thread.
 *
 * <p>The invariants:
 *
 * <ol>
 *   <li><b>A connection in the pool owes no reply.</b> An exchange reads every reply, whether or not its caller still
 *       waits, or else discards the connection. So replies cannot cross, and a connection that died while idle is found
 *       out by a look at the socket before anything is sent.
 *   <li><b>A call is sent at most once.</b> A lane gets its connection first and takes calls second, so while the
 *       server is away they stay in the queue, where they can still be withdrawn. Once taken they are never put back.
 *   <li><b>At most one lane is collecting</b>, that is, on its way to the queue. It is the queue's only consumer.
 *   <li><b>A queued call has a lane coming</b>, or all lanes are busy. Whoever adds a call, stops collecting or ends a
 *       lane does that first and then calls {@link #summon}, so one of any two racers sees the other.
 *   <li><b>Every wait ends.</b> A lane waits for a connection no longer than the oldest call may, and gives up on a
 *       server that is silent for the timeout. A queued call expires after that much time without any batch being
 *       answered, so a long queue that moves is not mistaken for a stalled one.
 * </ol>
 *
 * <p>A writer and a reader thread on each connection would keep more in flight, but that connection is never at rest:
 * it cannot be checked before use or left to the pool, and a failure puts more calls in doubt.
 */
final class Pipeliner {
    /** Up to this many callers at once do their own I/O. */
    static final int LONE_CALLERS = Integer.getInteger("lone", 2);

    /** Beyond this size a batch saves no more system calls, and only keeps the server and the callers from overlapping. */
    private static final int BATCH_CALLS = Integer.getInteger("batch", 256);

    private static final int BATCH_BYTES = Integer.getInteger("bytes", 256 * 1024);
    private static final int COLLECTING = 1;
    private static final int ONE_LANE = 2;
    private static final CommandArguments ASKING = new CommandArguments(Protocol.Command.ASKING);

    private final WirePool pool;
    private final Settings settings;
    private final long timeoutNanos;
    private final ThreadFactory threads;
    private final Queue<Call> queue = new ConcurrentLinkedQueue<>();
    /** Callers that are here now, plus withdrawn calls that are still queued. */
    private final AtomicInteger callers = new AtomicInteger();
    /** ONE_LANE for each running lane, plus COLLECTING. */
    private final AtomicInteger lanes = new AtomicInteger();

    private volatile long lastAnswered = System.nanoTime();

    Pipeliner(WirePool pool, Settings settings) {
        this.pool = pool;
        this.settings = settings;
        this.timeoutNanos = settings.timeout().toNanos();
        this.threads = Thread.ofVirtual()
                .name(pool.name() + "-lane")
                .inheritInheritableThreadLocals(false)
                .factory();
    }

    /** Runs a command and returns its raw reply. An error reply is thrown. */
    @Nullable
    Object call(CommandArguments command, boolean asking) {
        if (Thread.currentThread().isInterrupted()) {
            throw CommandNotRunException.interrupted();
        }
        var call = new Call(command, asking);
        int others = callers.getAndIncrement();
        Object outcome;
        try {
            if (others >= settings.maximumPending()) {
                throw new CommandNotRunException(
                        others + " commands are already waiting for " + pool.name()
                                + ". Send fewer at once, or raise maximumPending.",
                        null);
            } else if (others < LONE_CALLERS) {
                outcome = runAlone(call);
            } else {
                queue.add(call);
                summon();
                outcome = call.await();
            }
        } finally {
            if (!call.isWithdrawn()) {
                callers.decrementAndGet();
            }
        }
        if (outcome instanceof JedisException failure) {
            failure.fillInStackTrace(); // It may have been made on a lane.
            throw failure;
        }
        return outcome;
    }

    private @Nullable Object runAlone(Call call) {
        try (Lease<Wire> lease = pool.borrowLive(settings.timeout())) {
            Wire wire = lease.value();
            try {
                send(wire, call);
                wire.flush();
                return receive(wire, call);
            } catch (RuntimeException | Error e) {
                lease.discard();
                return wire.lost(CommandKind.word(call.command(), 0), e);
            }
        }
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
                List<Call> batch = collect();
                held = ONE_LANE;
                exchange(lease, batch);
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
        return timeoutNanos - Math.min(now - call.queuedAt, now - lastAnswered);
    }

    private void failQueued(JedisException failure) {
        for (Call call; (call = queue.peek()) != null; ) {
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

    private List<Call> collect() {
        int waiting = callers.get();
        int limit = Math.max(BATCH_CALLS, waiting / settings.lanes());
        List<Call> batch = new ArrayList<>(Math.min(limit, waiting));
        long bytes = 0;
        for (Call call; batch.size() < limit && (call = queue.peek()) != null; ) {
            bytes += call.bytes;
            // A huge command travels alone: the server hangs up on one that passes its limits.
            if (bytes > BATCH_BYTES && !batch.isEmpty()) {
                break;
            }
            if (takeNext()) {
                batch.add(call);
            }
        }
        return batch;
    }

    /** Completes every call of the batch, whatever is thrown. */
    private void exchange(Lease<Wire> lease, List<Call> batch) {
        Wire wire = lease.value();
        int answered = 0;
        try {
            release(COLLECTING);
            for (Call call : batch) {
                send(wire, call);
            }
            wire.flush();
            for (Call call : batch) {
                call.complete(receive(wire, call));
                answered++;
            }
        } catch (RuntimeException | Error e) {
            lease.discard();
            for (Call call : batch.subList(answered, batch.size())) {
                call.complete(wire.lost(CommandKind.word(call.command(), 0), e));
            }
        }
        if (answered > 0) {
            lastAnswered = System.nanoTime();
        }
    }

    private static void send(Wire wire, Call call) {
        if (call.asking) {
            wire.sendCommand(ASKING);
        }
        wire.sendCommand(call.command());
    }

    private static @Nullable Object receive(Wire wire, Call call) {
        if (call.asking) {
            wire.read();
        }
        return wire.read();
    }
}
