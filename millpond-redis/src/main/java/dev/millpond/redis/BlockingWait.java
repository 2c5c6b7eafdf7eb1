package dev.millpond.redis;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Waits for the reply to a blocking command, and calls the command off if its caller gives up.
 *
 * <p>Closing the socket would not do: the server may already have popped an element for it, or may do so before it
 * notices. CLIENT UNBLOCK settles the race on the server. Either it wins and nothing was consumed, or the element is on
 * its way, and the caller gets it after all.
 */
final class BlockingWait {
    /** How often a waiter looks whether Sentinel has named another primary. */
    private static final int LOOK_MILLIS = 1000;

    private static final int UNBLOCK_RETRY_MILLIS = 20;

    private final Node node;
    private final Wire wire;
    private boolean mayBeUnblockedLater;

    BlockingWait(Node node, Wire wire) {
        this.node = node;
        this.wire = wire;
    }

    /** Returns the reply. Throws CommandNotRunException if it was called off, and anything else if that is not known. */
    @Nullable
    Object await(long limitMillis, boolean cancellable) {
        long start = System.nanoTime();
        String reason;
        while (true) {
            long left = limitMillis - millisSince(start);
            if (Thread.currentThread().isInterrupted()) {
                reason = Wire.INTERRUPTED;
            } else if (left <= 0) {
                reason = wire.address + " was silent for " + limitMillis + " ms";
            } else if (!node.exclusive.isCurrent(wire)) {
                reason = wire.address + " is no longer the primary";
            } else if (wire.awaitReply((int) Math.min(left, LOOK_MILLIS))) {
                return settle(null);
            } else {
                continue;
            }
            if (!cancellable || wire.id() == Wire.NO_ID || !node.exclusive.isCurrent(wire)) {
                throw gaveUp(reason);
            }
            return settle(reason);
        }
    }

    /** Whether a CLIENT UNBLOCK may still be under way, which must not hit the connection's next borrower. */
    boolean mayBeUnblockedLater() {
        return mayBeUnblockedLater;
    }

    /** Reads the reply with the interrupt set aside, since dropping it now would lose an element. */
    private @Nullable Object settle(@Nullable String reasonToCancel) {
        boolean interrupted = Thread.interrupted();
        try {
            if (reasonToCancel != null) {
                long start = System.nanoTime();
                boolean ask = true;
                do {
                    if (millisSince(start) > node.settings.timeout().toMillis()) {
                        throw gaveUp(reasonToCancel);
                    }
                    interrupted |= Thread.interrupted();
                    // The command may not have reached the server yet, so one refusal settles nothing.
                    ask = ask && !unblock(reasonToCancel);
                } while (!wire.awaitReply(UNBLOCK_RETRY_MILLIS));
            }
            Object reply = wire.read();
            if (reasonToCancel != null
                    && reply instanceof JedisDataException error
                    && String.valueOf(error.getMessage()).startsWith("UNBLOCKED")) {
                throw new CommandNotRunException(reasonToCancel + ", so it was called off and consumed nothing", null);
            }
            return reply;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private boolean unblock(String reason) {
        try {
            var command = new CommandArguments(Protocol.Command.CLIENT)
                    .add("UNBLOCK")
                    .add(wire.id())
                    .add("ERROR");
            return Long.valueOf(1).equals(node.call(command));
        } catch (JedisException e) {
            mayBeUnblockedLater = true;
            if (!Thread.currentThread().isInterrupted() && !wire.awaitReply(UNBLOCK_RETRY_MILLIS)) {
                JedisException failure = gaveUp(reason);
                failure.addSuppressed(e);
                throw failure;
            }
            return false;
        }
    }

    private OutcomeUnknownException gaveUp(String reason) {
        return new OutcomeUnknownException("a blocking command", reason, null);
    }

    private static long millisSince(long start) {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
    }
}
