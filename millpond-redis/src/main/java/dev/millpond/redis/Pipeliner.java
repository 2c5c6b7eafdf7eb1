package dev.millpond.redis;

import dev.millpond.pool.Lease;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Runs the ordinary commands of any number of callers over a few connections to one server.
 *
 * <h2>Design</h2>
 *
 * Callers join a queue and park. A <i>lane</i> is a virtual thread that lives for one batch: it borrows a connection,
 * takes what is queued, sends it in one write, hands each caller its reply, and returns the connection. Several lanes
 * run at once, so the server works on one batch while the callers of another wake. Nothing waits on a timer: a new lane
 * is scheduled behind the callers that are already runnable, so batches grow with the load by themselves. With hardly
 * any company there is nothing to batch, and a caller makes the same exchange on its own thread.
 *
 * <p>A crowd is split over several {@link CallQueue}s by thread id. One lane then wakes the same callers every time, and
 * they mostly stay on its core; through a single queue they would all pass from one core's cache to another's.
 *
 * <p>The invariants:
 *
 * <ol>
 *   <li><b>A connection in the pool owes no reply.</b> An exchange reads every reply, whether or not its caller still
 *       waits, or else discards the connection. So replies cannot cross, and a connection that died while idle is found
 *       out by a look at the socket before anything is sent.
 *   <li><b>A call is sent at most once.</b> A lane gets its connection first and takes calls second, so while the
 *       server is away they stay in the queue, where they can still be withdrawn. Once taken they are never put back.
 *   <li><b>At most one lane is collecting</b>, that is, on its way to a given queue. It is the queue's only consumer.
 *   <li><b>A queued call has a lane coming</b>, or all lanes are busy. Whoever adds a call, stops collecting or ends a
 *       lane does that first and then summons one, so one of any two racers sees the other.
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
    static final int LONE_CALLERS = 2;

    /** With fewer callers than this to a queue, larger batches are worth more than staying on one core. */
    private static final int CROWD = 128;

    final WirePool pool;
    final Settings settings;
    /** When a batch was last answered. */
    volatile long lastAnswered = System.nanoTime();

    private final CallQueue[] queues;
    /** How many of the queues new calls are spread over. */
    private volatile int spread = 1;

    Pipeliner(WirePool pool, Settings settings) {
        this.pool = pool;
        this.settings = settings;
        this.queues = new CallQueue[settings.lanes()];
        Arrays.setAll(queues, _ -> new CallQueue(this));
    }

    /** Runs a command and returns its raw reply. An error reply is thrown. */
    @Nullable
    Object call(CommandArguments command, boolean asking) {
        Thread caller = Thread.currentThread();
        if (caller.isInterrupted()) {
            throw CommandNotRunException.interrupted();
        }
        var call = new Call(command, asking);
        int inUse = spread;
        CallQueue queue = queues[inUse == 1 ? 0 : Math.floorMod(caller.threadId(), inUse)];
        int others = queue.callers.getAndIncrement();
        Object outcome;
        try {
            if (others < LONE_CALLERS && inUse == 1) {
                outcome = runAlone(call);
            } else {
                if ((long) others * queues.length >= settings.maximumPending()) {
                    refuseIfFull();
                }
                queue.add(call);
                outcome = call.await();
            }
        } finally {
            if (!call.isWithdrawn()) {
                queue.callers.decrementAndGet();
            }
        }
        if (outcome instanceof JedisException failure) {
            failure.fillInStackTrace(); // It may have been made on a lane.
            throw failure;
        }
        return outcome;
    }

    /** Called for each batch, so that callers need not share a counter. */
    void adjustSpread() {
        int callers = callers();
        int inUse = spread;
        // The gap between the two limits keeps a steady load from changing queues all the time.
        if (callers >= (inUse + 1) * CROWD || callers < inUse * CROWD / 2) {
            int wanted = Math.clamp(callers / CROWD, 1, queues.length);
            if (wanted != inUse) {
                spread = wanted;
            }
        }
    }

    int callers() {
        int total = 0;
        for (CallQueue queue : queues) {
            total += queue.callers.get();
        }
        return total;
    }

    private void refuseIfFull() {
        int others = callers() - 1;
        if (others >= settings.maximumPending()) {
            throw new CommandNotRunException(
                    others + " commands are already waiting for " + pool.name()
                            + ". Send fewer at once, or raise maximumPending.",
                    null);
        }
    }

    private @Nullable Object runAlone(Call call) {
        try (Lease<Wire> lease = pool.borrowLive(settings.timeout())) {
            Wire wire = lease.value();
            try {
                call.sendOn(wire);
                wire.flush();

                return call.receiveFrom(wire);
            } catch (RuntimeException | Error e) {
                lease.discard();
                return wire.lost(call.name(), e);
            }
        }
    }
}
