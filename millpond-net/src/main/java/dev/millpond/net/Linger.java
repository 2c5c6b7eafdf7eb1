package dev.millpond.net;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/**
 * Closes a client's socket without losing its output. If input is unread at a close, or comes after it, the kernel
 * resets the connection and throws away what it has not yet delivered. So once the output has ended, this discards
 * input until the server closes too. It has a thread of its own, so that a slow server does not hold up the caller.
 */
final class Linger {
    /** The longest that a close holds up its caller, or another coroutine's receive. */
    static final Duration BRIEF = Duration.ofSeconds(1);

    private Linger() {}

    /** Returns the thread, which closes the socket within {@code nanos}. */
    static Thread start(WatchedSocket wire, long nanos, BooleanSupplier beingRead) {
        long start = System.nanoTime();
        return Thread.ofVirtual()
                .name("millpond-client-close")
                .inheritInheritableThreadLocals(false)
                .start(() -> {
                    try (wire) {
                        if (awaitReader(beingRead, start + Math.min(nanos, BRIEF.toNanos()))) {
                            discardInput(wire, start + nanos);
                        }
                    } catch (IOException | InterruptedException e) {
                        Client.LOG.log(Level.DEBUG, () -> wire + " ended before the server had closed it", e);
                    }
                });
    }

    /** Only input, or closing the socket, wakes a reader. Polling for it spares every receive a lock. */
    private static boolean awaitReader(BooleanSupplier beingRead, long deadline) throws InterruptedException {
        while (beingRead.getAsBoolean()) {
            if (deadline - System.nanoTime() <= 0) {
                return false;
            }
            Thread.sleep(1);
        }
        return true;
    }

    private static void discardInput(WatchedSocket wire, long deadline) throws IOException {
        byte[] discarded = new byte[16 << 10];
        do {
            wire.setSoTimeout(Link.millis(deadline - System.nanoTime()));
        } while (wire.getInputStream().read(discarded) >= 0 && deadline - System.nanoTime() > 0);
    }
}
