package dev.millpond.net;

/**
 * A server's counters since it started. Each is exact, but they are not read at one instant.
 *
 * @param connections connections open now, or whose handlers have yet to finish
 * @param accepted connections accepted
 * @param refused connections closed at once because the limit was reached
 * @param messages messages and datagrams received, not counting those dropped
 * @param bytesReceived bytes read, after decryption
 * @param bytesSent bytes written to sockets, before encryption
 * @param droppedDatagrams datagrams that the server dropped, coming in or going out
 * @param badFrames connections closed for an oversized or malformed frame
 * @param handlerFailures exceptions from handlers, the coroutines that they started and the dispatch function
 * @param idleTimeouts connections closed for silence
 * @param slowReaders connections aborted because the client did not read its output
 */
public record ServerStats(
        int connections,
        long accepted,
        long refused,
        long messages,
        long bytesReceived,
        long bytesSent,
        long droppedDatagrams,
        long badFrames,
        long handlerFailures,
        long idleTimeouts,
        long slowReaders) {}
