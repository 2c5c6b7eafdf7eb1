package dev.millpond.net;

import java.net.SocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * One client, as a {@link Server}'s handlers see it. Any thread may use it, and may keep it: once the client has gone,
 * sends return false and reach nobody.
 *
 * <p>Where one client's messages are handled side by side, each handler gets its own view of the connection, which
 * puts what is sent through it in request order. Views of one connection are {@code equals}, but not {@code ==}.
 *
 * <p>On UDP it stands for the source of one datagram: each send is a datagram to that source, and there is nothing to
 * bind, attach to or close.
 */
public interface Connection {
    /** A number from 1 up that this server never uses again. */
    long id();

    /** The server that it belongs to, through which a handler reaches other connections. */
    Server server();

    /** The client's address. */
    SocketAddress remoteAddress();

    /**
     * Queues a copy of the bytes, as given. Waits while the {@linkplain ServerBuilder#sendBuffer send buffer} is full.
     * A sender that cannot wait, because it is interrupted or on an I/O thread, aborts the connection, so a client
     * never sees a gap in the stream.
     *
     * @return false if the connection is closed, or the datagram was dropped
     */
    boolean send(byte[] bytes);

    /** Sends the text in UTF-8, as given. */
    default boolean send(String text) {
        return send(text.getBytes(StandardCharsets.UTF_8));
    }

    /**
     * Sends the message with the server's {@link Framing} added.
     *
     * @throws IllegalArgumentException if the framing cannot carry this message
     */
    boolean sendFrame(byte[] message);

    /** Sends the text in UTF-8, with the server's {@link Framing} added. */
    default boolean sendFrame(String text) {
        return sendFrame(text.getBytes(StandardCharsets.UTF_8));
    }

    /**
     * Like {@link #send(byte[])}, but where that would wait this queues nothing, and the connection stays open. For a
     * broadcast, which one slow client must not hold up.
     *
     * @return false if none of the bytes will be sent
     */
    boolean trySend(byte[] bytes);

    /** Like {@link #trySend(byte[])}, in UTF-8. */
    default boolean trySend(String text) {
        return trySend(text.getBytes(StandardCharsets.UTF_8));
    }

    /** Like {@link #trySend(byte[])}, with the server's {@link Framing} added. */
    boolean trySendFrame(byte[] message);

    /** Like {@link #trySendFrame(byte[])}, in UTF-8. */
    default boolean trySendFrame(String text) {
        return trySendFrame(text.getBytes(StandardCharsets.UTF_8));
    }

    /**
     * Names the user of this connection, for {@link Server#connectionsOf(long)} and {@link Dispatch#BY_UID}.
     * Connections may share a uid.
     *
     * @throws IllegalStateException if the connection is already bound to another uid
     */
    void bind(long uid);

    /** Like {@link #bind(long)}, for {@link Server#connectionsOf(String)}. The text "7" is not the number 7. */
    void bind(String uid);

    /** The uid, once bound. For a text it is 64 bits of the text's SHA-256. */
    OptionalLong uid();

    /** The uid, once bound to a text. */
    Optional<String> uidText();

    /** Keeps one object of the application's with this connection. */
    void attach(@Nullable Object attachment);

    /** What was last attached. */
    @Nullable
    Object attachment();

    /** Whether sends are still accepted. */
    boolean isOpen();

    /** Why the connection is ending or has ended; empty until then. {@code onClose} always finds a reason. */
    Optional<CloseReason> closeReason();

    /**
     * Delivers what was sent so far, and the replies to earlier requests, then closes. Later messages are not handled.
     * Does not wait.
     */
    void close();

    /** Closes at once with a reset, discarding unsent output and unhandled messages. */
    void abort();
}
