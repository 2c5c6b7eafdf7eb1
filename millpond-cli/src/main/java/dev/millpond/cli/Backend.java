package dev.millpond.cli;

import dev.millpond.pool.Pool;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/** A server with a pool in front of it and a query to run. */
interface Backend extends AutoCloseable {
    /** A thousand callers of a slow query on a pool of one wait far longer than any default allows. */
    Duration LONGEST_WAIT = Duration.ofDays(7);

    /** If the server has room for a pool of this size, makes ours ready. */
    void start(int size) throws SQLException;

    /** Runs the query once to see that it works. */
    void trial();

    /** The server's name and version. */
    String name();

    /** The query, as the user would write it. */
    String query();

    /** The tightest limit on connections at this moment; empty for a database that has none. */
    Optional<Capacity> capacity() throws SQLException;

    /** The engine beneath the pool that {@link #borrow} lends from. */
    Pool<?> engine();

    /** How many of the server's connections in use are the pool's. */
    default int openConnections() {
        return engine().stats().size();
    }

    /** Sets the limit on the connections that {@link #borrow} lends. */
    default void resize(int size) {
        engine().resize(0, size);
    }

    /** How many connections it may open beyond the pool's size. Only pipelining opens any. */
    default int pipelinedConnections() {
        return 0;
    }

    /** The limit that a pool of this size would come too near, if there is one. */
    default Optional<Capacity> obstacleTo(int size) throws SQLException {
        return capacity().filter(capacity -> largestPool(capacity) < size);
    }

    /** The largest size that this limit has room for. */
    default int largestPool(Capacity capacity) {
        return Math.max(0, openConnections() + capacity.room() - pipelinedConnections());
    }

    /** Fails unless the server has room for a pool of this size. */
    default void requireRoomFor(int size) throws SQLException {
        Optional<Capacity> obstacle = obstacleTo(size);
        if (obstacle.isPresent()) {
            throw new Failure("A pool of %d would leave the server too few connections: %s, so the most is %d."
                    .formatted(size, obstacle.get().describe(), largestPool(obstacle.get())));
        }
    }

    /** Waits for a connection. */
    Borrowed borrow() throws SQLException;

    /** Cancels any query that is still running. */
    @Override
    void close() throws SQLException;

    /** A connection that one coroutine holds. */
    interface Borrowed extends AutoCloseable {
        /** Runs the query and reads its whole result. The built-in query uses {@code number}, and checks the answer. */
        void query(int number) throws SQLException;

        /** The server's own number for this connection; SQLite has none. */
        OptionalLong sessionId() throws SQLException;

        @Override
        void close() throws SQLException;
    }
}
