package dev.millpond.redis;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Waits for the reply to a blocking command, and calls the command off if its caller gives up.
 *
 * <p>Closing the socket would not do: the server may already have popped an element for it, or may do so before it
 * notices. CLIENT UNBLOCK settles the race on the server. Either it wins and nothing was consumed, or the element is on
 * its way, and the caller gets it after all. Connections are numbered by each server for itself, so the command goes
 * only to the server that is known to hold this one.
 */
final class BlockingWait {
    /** How often a waiter looks whether the client is closed, or its server has been replaced. */
    static final int LOOK_MILLIS = 500;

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
    Object await(long blockMillis, int timeoutMillis, boolean cancellable) {
        long limitMillis = limit(blockMillis, timeoutMillis);
        long start = System.nanoTime();
        String reason;
        while (true) {
            long left = limitMillis - millisSince(start);
            if (Thread.currentThread().isInterrupted()) {
                reason = Interrupts.REASON;
            } else if (left <= 0) {
                reason = wire.address + " was silent for " + limitMillis + " ms";
            } else if (!node.exclusive.isCurrent(wire)) {
                reason = wire.address + " is no longer the primary";
            } else if (cancellable && node.hasDeparted()) {
                reason = wire.address + " has left the cluster";
            } else if (cancellable && blockMillis - millisSince(start) > node.graceMillisLeft()) {
                reason = "the client was closed"; // It could outlast the grace, and a cut may lose an element.
            } else if (wire.awaitReply((int) Math.min(left, LOOK_MILLIS))) {
                return settle(null);
            } else {
                continue;
            }
            if (!cancellable || wire.id() == Wire.NO_ID || wire.serverId() == null || !node.exclusive.isCurrent(wire)) {
                throw gaveUp(reason);
            }
            return settle(reason);
        }
    }

    /** A server that is still silent a whole timeout after the command's own limit is frozen. */
    private long limit(long blockMillis, int timeoutMillis) {
        long limit = timeoutMillis == 0
                ? Long.MAX_VALUE
                : Math.min(blockMillis, Long.MAX_VALUE - timeoutMillis) + timeoutMillis;
        int configured = node.settings.config().getBlockingSocketTimeoutMillis();
        return configured > 0 ? Math.min(limit, configured) : limit;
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
            if (reasonToCancel != null && Wire.isError(reply, "UNBLOCKED")) {
                throw new CommandNotRunException(
                        reasonToCancel + ", so it was called off and consumed nothing", causeOf(reasonToCancel));
            }
            return reply;
        } finally {
            Interrupts.restore(interrupted);
        }
    }

    private boolean unblock(String reason) {
        try {
            return node.unblock(wire);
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
        return new OutcomeUnknownException("a blocking command", reason, causeOf(reason));
    }

    private static @Nullable Throwable causeOf(String reason) {
        return reason.equals(Interrupts.REASON) ? Interrupts.cause() : null;
    }

    private static long millisSince(long start) {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
    }
}
