package dev.millpond.net;

import io.netty.channel.ChannelOption;
import io.netty.channel.nio.AbstractNioChannel;
import io.netty.channel.socket.DuplexChannel;
import io.netty.handler.ssl.SslHandler;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Ends a socket whose output has all been written, without losing that output. When input reaches a closed socket the
 * kernel answers with a reset, and throws away what it has not yet delivered. So this waits until the client has taken
 * the output, then ends the stream, and then leaves the client a moment to close first. It runs on the I/O thread.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A channel that fails to shut down or to close ends in channelInactive.
final class Farewell {
    /** Linux's smallest send buffer, and also an amount that any client's kernel takes without the client reading. */
    static final int LITTLE = 2304;

    private static final long SHORTEST_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private final DuplexChannel socket;
    private final long sendTimeoutNanos;
    private final long lingerNanos;
    private final long start = System.nanoTime();
    private final @Nullable Future<?> tlsGoodbye;
    private @Nullable Future<?> timer;

    Farewell(DuplexChannel socket, long sendTimeoutNanos, long lingerNanos) {
        this.socket = socket;
        this.sendTimeoutNanos = sendTimeoutNanos;
        this.lingerNanos = lingerNanos;
        SslHandler tls = socket.pipeline().get(SslHandler.class);
        tlsGoodbye = tls == null ? null : tls.closeOutbound();
    }

    /** Takes the next step, for a socket that has been given this many bytes in its life. */
    void proceed(long written) {
        if (!socket.isOpen()) {
            return;
        }
        long waited = System.nanoTime() - start;
        if ((tlsGoodbye == null || tlsGoodbye.isDone()) && (written <= LITTLE || kernelHoldsLittle())) {
            after(lingerNanos, socket::close);
            socket.shutdownOutput();
        } else if (waited < sendTimeoutNanos) {
            after(Math.min(SHORTEST_POLL_NANOS + waited / 4, sendTimeoutNanos - waited), () -> proceed(written));
        } else {
            socket.close();
        }
    }

    void cancel() {
        if (timer != null) {
            timer.cancel(false);
        }
    }

    /**
     * Java cannot ask how much is undelivered, but a socket whose send buffer has been shrunk is writable only when next
     * to nothing is. That stops working once the output is shut down.
     */
    private boolean kernelHoldsLittle() {
        socket.config().setOption(ChannelOption.SO_SNDBUF, LITTLE);
        try {
            return ((IoThread) Thread.currentThread())
                    .isWritable(((AbstractNioChannel) socket).unsafe().ch());
        } catch (IOException e) {
            Server.LOG.log(Level.DEBUG, () -> "Cannot tell whether the output of " + socket + " was delivered", e);
            return false;
        }
    }

    private void after(long nanos, Runnable step) {
        timer = socket.eventLoop().schedule(step, nanos, TimeUnit.NANOSECONDS);
    }
}
