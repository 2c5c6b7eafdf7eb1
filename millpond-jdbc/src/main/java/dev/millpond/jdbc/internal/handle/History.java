package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.sql.Unjudged;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** What few connections need, kept out of the object that every borrow allocates. Guarded by the connection's lock. */
final class History {
    boolean transactionLost;
    /** Whether the server may have committed a part of the lost transaction. */
    boolean partlyCommitted;

    boolean stateLost;
    /** What ran on a lost session before the catalog had told its effects. */
    @Nullable
    Unjudged unjudged;

    @Nullable
    SQLException cause;

    boolean pinned;

    /** A write's results are being streamed, and it commits whenever the server has sent the last of them. */
    boolean streamsWrite;

    /** Whether a connection that is bound to a replica has run no query in its transaction. A setting takes no snapshot. */
    boolean awaitsSnapshot;

    /** Whether SQL has begun its transaction on a MySQL replica, after which nothing shows when the snapshot is taken. */
    boolean hidesSnapshot;

    /** That of its transaction on a replica, where the connection's has changed since. */
    @Nullable
    Integer isolation;

    /** Other threads read it to close the connection, and to use a LOB. */
    volatile @Nullable FormerSession former;

    /** The failure of a read that ran outside the transaction, which the server has yet to be told. */
    @Nullable
    SQLException failedRead;

    /** Between {@code beginRequest} and {@code endRequest}, which belong on one session. */
    boolean inRequest;

    @Nullable
    SQLWarning warnings;

    final InsertIds insertIds = new InsertIds();

    /** The open statements and results beyond the first. */
    @Nullable
    Child children;

    /** Once two threads have met on the connection. */
    @Nullable
    ReentrantLock lock;
}
