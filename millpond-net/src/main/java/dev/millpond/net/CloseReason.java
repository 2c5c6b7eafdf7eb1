package dev.millpond.net;

/**
 * Why a connection ended. Where several things happened, it is the first.
 *
 * {@snippet :
 * Server.builder().onClose(connection -> System.out.println(connection.closeReason().orElseThrow()));
 * }
 */
public enum CloseReason {
    /** The client closed the connection, or its sending side. */
    CLIENT_CLOSED,
    /** The client reset the connection, or the network or TLS failed. */
    CONNECTION_LOST,
    /** The application called {@link Connection#close}. */
    CLOSED,
    /** The application called {@link Connection#abort}, or interrupted a send that was waiting. */
    ABORTED,
    /** A handler or the dispatch function threw. */
    HANDLER_FAILED,
    /** The client was silent for the {@link ServerBuilder#idleTimeout}. */
    IDLE_TIMEOUT,
    /** The client sent an oversized or malformed frame. */
    BAD_FRAME,
    /** The client did not read its output fast enough. */
    SLOW_READER,
    /** The server is closing. */
    SERVER_CLOSED
}
