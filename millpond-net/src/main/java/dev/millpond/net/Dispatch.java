package dev.millpond.net;

import java.util.Objects;
import java.util.function.ToIntBiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Which worker gets a message. In every mode {@code onConnect} ends before a connection's first message is handled,
 * {@code onClose} starts after its last, and replies leave in request order.
 *
 * {@snippet :
 * Server.builder().workers(8).dispatch(Dispatch.by((connection, message) -> message[0] & 7));
 * }
 */
public final class Dispatch {
    /** Each worker in turn. */
    public static final Dispatch ROUND_ROBIN = new Dispatch(Mode.ROUND_ROBIN, null);

    /**
     * The default: a connection's messages are handled one at a time, and wait for no other connection's. With {@link
     * ServerBuilder#workers} they go to the worker that is the connection's id modulo the worker count.
     */
    public static final Dispatch BY_CONNECTION = new Dispatch(Mode.BY_CONNECTION, null);

    /** The worker that has been idle longest. If all are busy, the first to finish; never behind a busy one. */
    public static final Dispatch IDLE_WORKER = new Dispatch(Mode.IDLE_WORKER, null);

    /** The client's IPv4 address as a number, or the CRC32 of its IPv6 address, modulo the worker count. */
    public static final Dispatch BY_IP = new Dispatch(Mode.BY_IP, null);

    /** The uid, or the CRC32 of a text uid, modulo the worker count after {@link Connection#bind(long)}, and by connection before. */
    public static final Dispatch BY_UID = new Dispatch(Mode.BY_UID, null);

    /** One shared queue that idle workers pull from, the most recently busy first. */
    public static final Dispatch STREAM = new Dispatch(Mode.STREAM, null);

    /** No worker: handlers run on the I/O thread and must not block. One that does is logged with its stack. */
    public static final Dispatch INLINE = new Dispatch(Mode.INLINE, null);

    /** What a dispatch function returns to drop the message. */
    public static final int DISCARD = -1;

    enum Mode {
        ROUND_ROBIN,
        BY_CONNECTION,
        IDLE_WORKER,
        BY_IP,
        BY_UID,
        STREAM,
        INLINE,
        FUNCTION
    }

    final Mode mode;
    final @Nullable ToIntBiFunction<Connection, byte[]> function;

    private Dispatch(Mode mode, @Nullable ToIntBiFunction<Connection, byte[]> function) {
        this.mode = mode;
        this.function = function;
    }

    /**
     * The worker whose id the function returns, or none for {@link #DISCARD}. The function runs on an I/O thread and
     * must not block. Any other result, or an exception, counts as a failed handler.
     */
    public static Dispatch by(ToIntBiFunction<Connection, byte[]> function) {
        return new Dispatch(Mode.FUNCTION, Objects.requireNonNull(function, "function"));
    }

    /** Whether one connection's messages may be handled by several workers at once. */
    boolean spreads() {
        return switch (mode) {
            case ROUND_ROBIN, IDLE_WORKER, STREAM, FUNCTION -> true;
            case BY_CONNECTION, BY_IP, BY_UID, INLINE -> false;
        };
    }

    @Override
    public String toString() {
        return mode.name();
    }
}
