package dev.millpond.jdbc.internal.driver;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutorBase;
import org.postgresql.core.TransactionState;
import org.postgresql.core.VisibleBufferedInputStream;

/**
 * Sends a commit that has nothing to report, and takes its reply out of the driver's input whenever that comes. The
 * session's next statement can thus follow at once, with no thread to wait for the reply.
 *
 * <p>Any reply will do: the transaction changed nothing, and is over whether it committed or not. What the server says
 * unasked in between is passed on.
 */
final class PostgresUnawaitedCommit extends InputStream {
    private static final byte[] COMMIT = "Q\0\0\0\13COMMIT\0".getBytes(StandardCharsets.US_ASCII);
    private static final int HEADER = 5;
    private static final int BUFFER = 8192;

    private final BaseConnection driver;
    private final PGStream stream;
    private final InputStream in;
    private final byte[] scratch = new byte[64];

    private boolean owed;
    // The message that is being read.
    private byte type;
    private int position;
    private int length;

    private PostgresUnawaitedCommit(BaseConnection driver, PGStream stream, InputStream in) {
        this.driver = driver;
        this.stream = stream;
        this.in = in;
    }

    /** Puts itself beneath the driver's buffer. Null while that holds anything. */
    static @Nullable PostgresUnawaitedCommit install(BaseConnection driver) throws IOException {
        PGStream stream = PostgresInternals.stream(driver.getQueryExecutor());
        VisibleBufferedInputStream buffered = PostgresInternals.input(stream);
        if (buffered.available() > 0) {
            return null;
        }
        int timeout = stream.getNetworkTimeout();
        var commit = new PostgresUnawaitedCommit(driver, stream, buffered.getWrapped());
        PostgresInternals.setInput(stream, new VisibleBufferedInputStream(commit, BUFFER));
        // The buffer keeps whether a timeout is an error.
        stream.setNetworkTimeout(timeout);
        return commit;
    }

    /** Call only after a statement, which has read past any earlier reply. */
    void send() throws IOException {
        owed = true;
        stream.send(COMMIT);
        stream.flush();
        ((QueryExecutorBase) driver.getQueryExecutor()).setTransactionState(TransactionState.IDLE);
    }

    boolean isOwed() {
        return owed;
    }

    /** Reads what has arrived of the reply. Returns false if the server said more than that, or hung up. */
    boolean collect() throws IOException {
        int count = in.read(scratch);
        return count >= 0 && strip(scratch, 0, count) == 0;
    }

    @Override
    public int read(byte[] bytes, int offset, int wanted) throws IOException {
        while (true) {
            int count = in.read(bytes, offset, wanted);
            int kept = owed && count > 0 ? strip(bytes, offset, count) : count;
            if (kept != 0 || count == 0) {
                return kept;
            }
        }
    }

    /** Removes the reply's bytes, and returns how many are left. */
    private int strip(byte[] bytes, int offset, int count) {
        int from = offset;
        int to = offset;
        int end = offset + count;
        while (owed && from < end) {
            byte next = bytes[from++];
            if (position == 0) {
                type = next;
                length = 0;
            } else if (position < HEADER) {
                length = (length << 8) | (next & 0xFF);
            }
            // CommandComplete, ErrorResponse and ReadyForQuery.
            if (type != 'C' && type != 'E' && type != 'Z') {
                bytes[to++] = next;
            }
            if (++position >= HEADER && position > length) {
                position = 0;
                owed = type != 'Z';
            }
        }
        System.arraycopy(bytes, from, bytes, to, end - from);
        return to - offset + end - from;
    }

    @Override
    public int read() throws IOException {
        return read(scratch, 0, 1) < 0 ? -1 : scratch[0] & 0xFF;
    }

    @Override
    public int available() throws IOException {
        return owed ? 0 : in.available();
    }

    @Override
    public void close() throws IOException {
        in.close();
    }
}
