package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.nio.AbstractNioChannel;
import io.netty.channel.socket.DuplexChannel;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Writes one connection's output to its socket, and ends the socket. The I/O thread calls every method. */
@SuppressWarnings("FutureReturnValueIgnored") // A channel that fails to write or to close ends in channelInactive.
final class Wire {
    private static final long LINGER_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long BRIEF_LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** Progress counts from when it is seen, so a client that stops is aborted up to one such part late. */
    private static final int CHECKS_PER_TIMEOUT = 8;

    private final Channel channel;
    private final Pump pump;
    private final Outbox outbox;
    private final Engine engine;

    private long piecesStarted;
    private long piecesWritten;

    /** Whether the last flush left pieces for later. */
    private boolean flushedPartly;

    /** When output that is blocked last moved, by {@link System#nanoTime}. */
    private long movedAt;

    private long bytesWritten;
    private @Nullable Farewell farewell;

    /** The send timeout. */
    private @Nullable Future<?> timer;

    Wire(Channel channel, Pump pump, Outbox outbox, Engine engine) {
        this.channel = channel;
        this.pump = pump;
        this.outbox = outbox;
        this.engine = engine;
    }

    /** Whether the socket has yet to take what it was given. */
    boolean isBlocked() {
        return piecesWritten != piecesStarted;
    }

    void flush() {
        // Behind a blocked socket small sends gather in the outbox. In Netty's queue each would cost some 200 bytes.
        List<ByteBuf> pieces = isBlocked() ? null : outbox.take();
        if (pieces == null) {
            return;
        }
        flushedPartly = false;
        for (ByteBuf piece : pieces) {
            int length = piece.readableBytes();
            piecesStarted++;
            channel.write(piece, channel.newPromise().addListener(write -> written(length, write.isSuccess())));
        }
        channel.flush();
        flushedPartly = isBlocked();
        if (flushedPartly || outbox.holdsMuch()) {
            movedAt = System.nanoTime();
            outbox.pace.caughtUp(movedAt);
            watchProgress();
        }
    }

    private void written(int length, boolean success) {
        piecesWritten++;
        if (flushedPartly) {
            movedAt = System.nanoTime();
            outbox.pace.took(length, movedAt);
        }
        if (success) {
            bytesWritten += length;
            engine.counters.bytesSent.add(length);
        } else {
            pump.connection.endsBecause(CloseReason.CONNECTION_LOST);
            outbox.close();
        }
        boolean awaited = outbox.mayBeCongested() || outbox.isClosed() || (flushedPartly && !isBlocked());
        outbox.countWritten(length);
        if (awaited) {
            pump.signal();
        }
    }

    private void watchProgress() {
        if (timer == null && isBlocked()) {
            long timeout = engine.settings.sendTimeoutNanos();
            long wait = Math.min(timeout - (System.nanoTime() - movedAt), timeout / CHECKS_PER_TIMEOUT);
            timer = channel.eventLoop().schedule(this::checkProgress, wait, TimeUnit.NANOSECONDS);
        }
    }

    private void checkProgress() {
        timer = null;
        // The kernel calls a socket writable only once a third of its buffer is free, which can take a slow reader
        // minutes. It takes bytes long before that.
        ((AbstractNioChannel) channel).unsafe().forceFlush();
        long timeout = engine.settings.sendTimeoutNanos();
        if (System.nanoTime() - movedAt < timeout) {
            watchProgress();
        } else if (isBlocked()) {
            pump.connection.dropSlowReader(
                    "it read nothing for the sendTimeout of " + TimeUnit.NANOSECONDS.toMillis(timeout) + " ms");
        }
    }

    /** Ends the socket once all output has been written. {@code briefly} gives the client less time to close first. */
    void linger(boolean briefly) {
        if (farewell == null) {
            cancelTimers();
            farewell = new Farewell(
                    (DuplexChannel) channel,
                    engine.settings.sendTimeoutNanos(),
                    briefly ? BRIEF_LINGER_NANOS : LINGER_NANOS);
            farewell.proceed(bytesWritten);
        }
    }

    void close() {
        channel.close();
    }

    void reset() {
        // When the grace period ends, complete output is left to the kernel, which may still deliver it.
        if (farewell == null || !engine.isAborting()) {
            channel.config().setOption(ChannelOption.SO_LINGER, 0); // Unix sockets have no reset, and ignore this.
        }
        channel.pipeline().firstContext().close(); // Goes around TLS, which would wait to say goodbye.
    }

    void cancelTimers() {
        if (farewell != null) {
            farewell.cancel();
        }
        if (timer != null) {
            timer.cancel(false);
            timer = null;
        }
    }
}
