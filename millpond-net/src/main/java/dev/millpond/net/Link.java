package dev.millpond.net;

import java.io.IOException;
import java.util.function.BooleanSupplier;

/** A client's socket. One thread may read while another writes, and any may close. */
sealed interface Link permits StreamLink, DatagramLink {
    void write(byte[] bytes) throws IOException;

    /** The next message. After a timeout, what has arrived of it is kept for the next call. */
    byte[] read(long timeoutNanos) throws IOException;

    /** Whether the peer is still there and nothing unread has arrived. Not to be called while a thread reads. */
    boolean isQuiet();

    void shutdownOutput() throws IOException;

    /** Closes at once, which may lose output. */
    void close();

    /**
     * Closes without losing what was written. It is for when no thread writes. A later close does not cut it short.
     *
     * @param beingRead whether another thread is still in {@link #read}
     * @param mayWait whether to give delivery a moment, since the program may be about to exit
     */
    default void closeAfterDelivery(Ledger ledger, BooleanSupplier beingRead, boolean mayWait) {
        close();
    }

    /** A socket timeout for this long, which is never the 0 that means none. */
    static int millis(long nanos) {
        return Math.clamp(Math.ceilDiv(nanos, 1_000_000), 1, Integer.MAX_VALUE);
    }
}
