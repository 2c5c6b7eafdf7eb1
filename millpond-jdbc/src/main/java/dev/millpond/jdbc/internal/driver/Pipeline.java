package dev.millpond.jdbc.internal.driver;

import java.sql.Array;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How one connection runs several callers' reads in a round trip, and gives rows that no longer depend on it. Used by
 * one thread at a time, with auto-commit on.
 */
public abstract class Pipeline {
    /** The server itself stops a batched read after this long, so a batch needs no watchdog and is never cancelled. */
    public static final int LIMIT_MILLIS = 50;

    /** One read's rows, which any thread may read whatever becomes of the connection. */
    public record Reply(ResultSet rows, @Nullable SQLWarning warnings) {}

    /**
     * What came of a batch.
     *
     * @param replies one for each of the first requests, and at least one; null where a request has to run alone. The
     *     other requests have not run.
     * @param failure what ended the batch early
     * @param overran whether that was the {@linkplain #LIMIT_MILLIS limit}
     */
    public record Outcome(
            List<@Nullable Reply> replies, @Nullable SQLException failure, boolean overran) {
        static Outcome allAlone(int requests, @Nullable SQLException failure, boolean overran) {
            return new Outcome(Collections.<@Nullable Reply>nCopies(requests, null), failure, overran);
        }
    }

    Pipeline() {}

    /** Readies a connection that nobody can borrow to be a lane. Returns false if it cannot run batches. */
    public abstract boolean openLane() throws SQLException;

    /** Notes that a reset may have undone what a lane had set on its session. */
    public void wasReset() {}

    /** Runs as many of the requests, from the first on, as go well together. */
    public abstract Outcome run(List<Request> requests) throws SQLException;

    /** Call before one read runs by itself, with no limit. If it is not {@code plain}, the server is to refuse writes. */
    public abstract void beginAlone(boolean plain) throws SQLException;

    public abstract void endAlone(boolean plain, boolean succeeded) throws SQLException;

    /** The statement's present rows, freed from it and from the connection; or null if they cannot be. */
    public abstract @Nullable ResultSet detach(Statement statement, ResultSet rows) throws SQLException;

    /** Rows that another connection has detached, at the same row, for a call that needs a connection. */
    public ResultSet adopt(ResultSet rows) throws SQLException {
        return rows;
    }

    /** The same for an array. */
    public Array adopt(Array array) throws SQLException {
        return array;
    }

    /** Roughly how many bytes the rows take, for when no socket has counted them. */
    public abstract long sizeOf(ResultSet rows) throws SQLException;

    /** Whether each statement of a READ COMMITTED transaction gives what it would have given before that began. */
    public boolean defersBegin() {
        return false;
    }

    /** Whether the error would have aborted a transaction, had the statement been in one. */
    public boolean abortsTransaction(SQLException failure) {
        return false;
    }

    /** The error that the driver gives for {@code Statement.cancel()}. */
    public abstract SQLException cancelled();
}
