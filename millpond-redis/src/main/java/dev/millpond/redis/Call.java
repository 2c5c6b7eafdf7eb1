package dev.millpond.redis;

import dev.millpond.pool.internal.Carriers;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;

/** One caller's command on its way through a {@link Pipeliner}. Either a lane takes it or its caller withdraws it. */
final class Call {
    private static final int QUEUED = 0;
    private static final int TAKEN = 1;
    private static final int DONE = 2;
    private static final int WITHDRAWN = 3;
    /** Not a VarHandle, each of whose call sites needs memory when it is first reached. */
    private static final AtomicIntegerFieldUpdater<Call> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Call.class, "state");

    final long queuedAt = System.nanoTime();
    /** How much of a batch it takes up: its own size, plus what its reply is expected to need. */
    long bytes;
    /** The next call of its batch. Linking calls, unlike listing them, cannot run out of memory. */
    @Nullable
    Call next;
    /** Whether the reply is known to be a number or a status, and so cannot be large. */
    boolean hasSmallReply;
    /** Whether the command follows an ASK redirection, and so needs ASKING just before it. */
    boolean asking;
    /** The {@linkplain Wire#serverId server} that alone may get this command, or null for any. */
    @Nullable
    String onlyOn;

    private final Thread caller = Thread.currentThread();
    private final boolean cancellable;
    private @Nullable CommandArguments command;

    // Published by the write of DONE.
    private @Nullable Object reply;
    private @Nullable Throwable loss;
    private @Nullable Wire sentOn;

    private volatile int state;
    private volatile boolean stranded;

    /** An interrupt ends the wait for a cancellable call. */
    Call(CommandArguments command, boolean cancellable) {
        this.command = command;
        this.cancellable = cancellable;
        long size = 8L * command.size(); // About what the framing takes.
        for (int i = 0; i < command.size(); i++) {
            size += command.get(i).getRaw().length; // So a faulty argument fails its own caller, and not a batch.
        }
        this.bytes = size;
    }

    CommandArguments command() {
        return Objects.requireNonNull(command);
    }

    /** Ask once the call has ended. */
    @Nullable
    Wire sentOn() {
        return sentOn;
    }

    /** Claims the call for a lane, which must then complete or lose it. False if its caller has left. */
    boolean take() {
        return STATE.compareAndSet(this, QUEUED, TAKEN);
    }

    void sendOn(Wire wire) {
        if (onlyOn == null || onlyOn.equals(wire.serverId())) {
            sentOn = wire;
            if (asking) {
                wire.sendCommand(Protocol.Command.ASKING);
            }
            wire.sendCommand(command());
        }
    }

    @Nullable
    Object receiveFrom(Wire wire) {
        if (sentOn == null) {
            return new CommandNotRunException(wire.address + " leads to another server now, or will not say", null);
        }
        if (asking) {
            wire.read();
        }
        Object received = wire.read();
        return wire.lacksResp3() ? Resp2Replies.adapt(command(), received) : received;
    }

    /** Hands over a reply, or an exception for the caller to throw. */
    @SuppressWarnings("ReferenceEquality") // Threads have no other equality.
    void complete(@Nullable Object outcome) {
        reply = outcome;
        state = DONE;
        if (caller != Thread.currentThread()) {
            LockSupport.unpark(caller);
        }
    }

    /** Ends the call, unless it has its reply. It allocates nothing, since the failure may be lack of memory. */
    void lose(Throwable failure) {
        if (state != DONE) {
            loss = failure;
            state = DONE;
        }
        try {
            LockSupport.unpark(caller);
        } catch (Throwable noMemory) {
            // An older JDK has then lost that virtual thread. The rest of the batch must still be ended.
        }
    }

    /** Tells the caller to keep its own time, because its lane is not running. */
    void strand() {
        if (!stranded) {
            stranded = true;
            LockSupport.unpark(caller);
        }
    }

    /** Whether its virtual caller is pinned, or has yet to park and so may turn out to be. */
    boolean callerHoldsCarrier() {
        return !Carriers.isUnmounted(caller);
    }

    boolean isWithdrawn() {
        return state == WITHDRAWN;
    }

    /** Waits for the outcome. As a rule it sets no timer: the lanes keep the time, at a cost per batch and not per call. */
    @Nullable
    Object await(long timeoutNanos) {
        boolean interrupted = false;
        try {
            while (state != DONE) {
                interrupted |= Thread.interrupted();
                if (interrupted && cancellable) {
                    return cancel(Math.min(Interrupts.GRACE_NANOS, timeoutNanos));
                }
                if (stranded) {
                    return awaitBriefly(timeoutNanos)
                            ? outcome()
                            : new OutcomeUnknownException(
                                    name(), "the virtual thread that was to read its reply got no carrier", null);
                }
                LockSupport.park(this);
            }
            return outcome();
        } finally {
            Interrupts.restore(interrupted);
        }
    }

    /** Gives up on behalf of the caller, and returns what it gets. */
    @Nullable
    Object cancel(long graceNanos) {
        if (STATE.compareAndSet(this, QUEUED, WITHDRAWN)) {
            command = null; // The call stays queued until a lane drops it, but its values need not.
            return CommandNotRunException.interrupted();
        }
        if (!CommandKind.mayWrite(command())) {
            return CommandNotRunException.interrupted();
        }
        return awaitBriefly(graceNanos)
                ? outcome()
                : new OutcomeUnknownException(name(), Interrupts.REASON, Interrupts.cause());
    }

    private boolean awaitBriefly(long nanos) {
        long deadline = System.nanoTime() + nanos;
        boolean interrupted = false;
        for (long left = nanos; state != DONE && left > 0; left = deadline - System.nanoTime()) {
            LockSupport.parkNanos(this, left);
            interrupted |= Thread.interrupted();
        }
        Interrupts.restore(interrupted);
        return state == DONE;
    }

    /** The reply, or the exception to throw, of a call that has ended. */
    @Nullable
    Object outcome() {
        if (loss == null) {
            return reply;
        }
        if (sentOn == null) {
            return new CommandNotRunException("it could not be sent: " + loss, loss);
        }
        return Interrupts.caused(loss) && !CommandKind.mayWrite(command())
                ? CommandNotRunException.interrupted()
                : sentOn.lost(name(), loss);
    }

    private String name() {
        return CommandKind.word(command(), 0);
    }
}
