package dev.millpond.redis;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Objects;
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
    private static final VarHandle STATE;

    static {
        try {
            STATE = MethodHandles.lookup().findVarHandle(Call.class, "state", int.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    /** Whether the command follows an ASK redirection, and so needs ASKING just before it. */
    private final boolean asking;

    final long bytes;
    final long queuedAt = System.nanoTime();

    private final Thread caller = Thread.currentThread();
    private @Nullable CommandArguments command;
    /** Published by the write of DONE. */
    private @Nullable Object reply;

    private @Nullable Wire lostOn;

    private volatile int state;

    Call(CommandArguments command, boolean asking) {
        this.command = command;
        this.asking = asking;
        long size = 8L * command.size(); // About what the framing takes.
        for (int i = 0; i < command.size(); i++) {
            size += command.get(i).getRaw().length; // So a faulty argument fails its own caller, and not a batch.
        }
        this.bytes = size;
    }

    /** Claims the call for a lane, which must then {@link #complete} it. False if its caller has left. */
    boolean take() {
        return STATE.compareAndSet(this, QUEUED, TAKEN);
    }

    void sendOn(Wire wire) {
        if (asking) {
            wire.sendCommand(Protocol.Command.ASKING);
        }
        wire.sendCommand(Objects.requireNonNull(command));
    }

    @Nullable
    Object receiveFrom(Wire wire) {
        if (asking) {
            wire.read();
        }
        return wire.read();
    }

    String name() {
        return CommandKind.word(Objects.requireNonNull(command), 0);
    }

    /** Hands over a reply, or an exception for the caller to throw. */
    void complete(@Nullable Object outcome) {
        reply = outcome;
        state = DONE;
        LockSupport.unpark(caller);
    }

    /** Says that the reply went with its connection. It allocates nothing, since the failure may be lack of memory. */
    void lose(Wire wire, Throwable failure) {
        lostOn = wire;
        complete(failure);
    }

    boolean isWithdrawn() {
        return state == WITHDRAWN;
    }

    /** Waits for the outcome. It sets no timer: the lanes keep the time, at a cost per batch instead of per call. */
    @Nullable
    Object await() {
        while (state != DONE) {
            if (caller.isInterrupted()) {
                if (STATE.compareAndSet(this, QUEUED, WITHDRAWN)) {
                    command = null; // The call stays queued until a lane drops it, but its values need not.
                    return CommandNotRunException.interrupted();
                }
                if (state != DONE) {
                    return new OutcomeUnknownException(name(), Wire.INTERRUPTED, null);
                }
            } else {
                LockSupport.park(this);
            }
        }
        return lostOn != null && reply instanceof Throwable failure ? lostOn.lost(name(), failure) : reply;
    }
}
