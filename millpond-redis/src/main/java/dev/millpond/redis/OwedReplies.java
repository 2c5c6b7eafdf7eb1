package dev.millpond.redis;

import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** The commands of an exclusive connection that await their replies: who sent them, and what losing them would mean. */
@SuppressWarnings("ReferenceEquality") // Threads have no other equality.
final class OwedReplies {
    /** A sender raises it and then looks at the loan; close does the reverse, so one sees the other. */
    final AtomicInteger count = new AtomicInteger();

    private @Nullable Thread lastSender;
    private boolean severalSenders;
    /** The longest that the server may hold one of them, or zero. */
    private long blockMillis;
    /** How many were sent from the first one on whose reply may be long in coming, or never come. */
    private int heldUp;
    /** The last that can take effect. Those queued in a transaction cannot. */
    private @Nullable CommandArguments atRisk;

    private boolean severalAtRisk;
    private boolean mayWrite;
    private boolean worthDelivering;

    /** Notes a command that has been counted. It is {@code queued} if it only joins a transaction. */
    void sent(CommandArguments command, CommandKind kind, boolean first, boolean queued) {
        severalSenders = !first && (severalSenders || isOfAnotherThread());
        lastSender = Thread.currentThread();
        if (!queued && kind != CommandKind.MULTI && kind != CommandKind.WATCH) {
            severalAtRisk = atRisk != null;
            atRisk = command;
            if (!worthDelivering && CommandKind.mayWrite(command)) {
                mayWrite = true;
                worthDelivering = kind != CommandKind.BLOCKING;
            }
        }
        if (!queued && (kind == CommandKind.BLOCKING || kind == CommandKind.WAIT)) {
            blockMillis = Math.max(blockMillis, CommandKind.blockMillis(command));
        }
        if (heldUp > 0 || blockMillis > 0 || (kind == CommandKind.ALTERING && CommandKind.stopsReplies(command))) {
            heldUp++;
        }
    }

    void received() {
        if (count.get() == 0 || count.decrementAndGet() == 0) { // MONITOR's lines are not owed.
            blockMillis = 0;
            heldUp = 0;
            atRisk = null;
            mayWrite = false;
            worthDelivering = false;
        }
    }

    /** Whether the last command came from another thread than this. */
    boolean isOfAnotherThread() {
        return lastSender != Thread.currentThread();
    }

    /**
     * Whether a reader of so many replies may get those of another. Several threads may take turns at one pipeline, but
     * then its reader wants all that are owed.
     */
    boolean mayCross(int wanted) {
        return severalSenders && wanted < count.get();
    }

    long blockMillis() {
        return blockMillis;
    }

    boolean mayWrite() {
        return mayWrite;
    }

    /** Whether one is a write that does not block. A pop whose reply nobody reads would only lose its element. */
    boolean isWorthDelivering() {
        return worthDelivering;
    }

    /**
     * Flushes the commands of a connection that is about to be closed. Closing a socket with replies unread resets it,
     * and the server then drops what it has yet to read, so it is safer to await those that nothing holds up.
     */
    void deliver(Wire wire, int timeoutMillis, boolean awaitReplies) {
        try {
            wire.setSoTimeout(timeoutMillis);
            wire.flush();
            if (awaitReplies) {
                wire.finishSwitch();
                for (int left = count.get() - heldUp; left > 0; left--) {
                    wire.read();
                }
            }
        } catch (JedisConnectionException e) {
            throw lost(wire, e);
        }
    }

    /** The error for the loss of these replies. */
    JedisConnectionException lost(Wire wire, Throwable failure) {
        if (failure instanceof CommandNotRunException notRun && (!severalAtRisk || !mayWrite)) {
            return notRun;
        }
        if (!mayWrite && Interrupts.caused(failure)) {
            return CommandNotRunException.interrupted();
        }
        if (failure instanceof OutcomeUnknownException unknown) {
            return unknown;
        }
        if (atRisk == null) {
            return new CommandNotRunException(
                    "the transaction ended before EXEC, because " + wire.diagnose(failure), failure);
        }
        String last = CommandKind.word(atRisk, 0);
        return wire.lost(severalAtRisk ? "each command up to " + last : last, failure);
    }
}
