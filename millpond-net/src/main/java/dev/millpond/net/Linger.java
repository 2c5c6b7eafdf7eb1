package dev.millpond.net;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.SocketTimeoutException;
import java.util.function.BooleanSupplier;

/**
 * Closes a client's socket without losing its output. If input is unread at a close, or comes after it, the kernel
 * resets the connection and throws away what it has not yet delivered. So once the output has ended, this discards
 * input until the server closes too. It has a thread of its own, so that a slow server does not hold up the caller.
 */
record Linger(WatchedSocket wire, BooleanSupplier beingRead, BooleanSupplier beingWritten) {
    /** Returns the thread. It closes the socket within {@code nanos}, or {@code briefNanos} if a call is stuck on it. */
    Thread start(long briefNanos, long nanos) {
        long start = System.nanoTime();
        long soon = start + Math.min(briefNanos, nanos);
        return Thread.ofVirtual()
                .name("millpond-client-close")
                .inheritInheritableThreadLocals(false)
                .start(() -> {
                    try (wire) {
                        // A Unix socket does not wake its writer when the output ends. Closing it does.
                        if (awaitReader(soon) && !discardInput(soon) && !beingWritten.getAsBoolean()) {
                            discardInput(start + nanos);
                        }
                    } catch (IOException | InterruptedException e) {
                        Client.LOG.log(Level.DEBUG, () -> wire + " ended before the server had closed it", e);
                    }
                });
    }

    /** Only input, or closing the socket, wakes a reader. Polling for it spares every receive a lock. */
    private boolean awaitReader(long deadline) throws InterruptedException {
        while (beingRead.getAsBoolean()) {
            if (deadline - System.nanoTime() <= 0) {
                return false;
            }
            Thread.sleep(1);
        }
        return true;
    }

    /** Says whether the server closed in time. */
    private boolean discardInput(long deadline) throws IOException {
        byte[] discarded = new byte[16 << 10];
        try {
            do {
                wire.setSoTimeout(Link.millis(deadline - System.nanoTime()));
                if (wire.getInputStream().read(discarded) < 0) {
                    return true;
                }
            } while (deadline - System.nanoTime() > 0);
            return false;
        } catch (SocketTimeoutException e) {
            return false;
        }
    }
}
