package dev.millpond.net;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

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
     * Closes without losing what was written, and without waiting. A write in progress fails, and a later close does
     * not cut the delivery short.
     *
     * @return the thread that finishes the close, if enough is undelivered to be worth a wait
     */
    default @Nullable Thread closeAfterDelivery(Ledger ledger) {
        close();
        return null;
    }

    /** A socket timeout for this long, which is never the 0 that means none. */
    static int millis(long nanos) {
        return Math.clamp(Math.ceilDiv(nanos, 1_000_000), 1, Integer.MAX_VALUE);
    }
}
