package dev.millpond.net;

import java.net.SocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.OptionalLong;
import java.util.zip.CRC32;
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
     * Names the user of this connection. Under {@link Dispatch#BY_UID}, later messages go to worker {@code uid} modulo
     * the worker count. Connections may share a uid.
     *
     * @throws IllegalStateException if the connection is already bound to another uid
     */
    void bind(long uid);

    /** Binds to the CRC32 of the text's UTF-8 bytes. */
    default void bind(String uid) {
        var crc = new CRC32();
        crc.update(uid.getBytes(StandardCharsets.UTF_8));
        bind(crc.getValue());
    }

    /** The uid, once bound. */
    OptionalLong uid();

    /** Keeps one object of the application's with this connection. */
    void attach(@Nullable Object attachment);

    /** What was last attached. */
    @Nullable
    Object attachment();

    /** Whether sends are still accepted. */
    boolean isOpen();

    /**
     * Delivers what was sent so far, and the replies to earlier requests, then closes. Later messages are not handled.
     * Does not wait.
     */
    void close();

    /** Closes at once with a reset, discarding unsent output and unhandled messages. */
    void abort();
}
