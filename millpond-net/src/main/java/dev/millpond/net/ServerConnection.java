package dev.millpond.net;

/** What the server itself needs of a connection, beyond what the application may do with it. */
interface ServerConnection extends Connection {
    void close(CloseReason reason);

    @Override
    default void close() {
        close(CloseReason.CLOSED);
    }
}
