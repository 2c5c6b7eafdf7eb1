package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.socket.DuplexChannel;
import io.netty.handler.ssl.SslHandler;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Writes one connection's output to its socket, and ends the socket. The I/O thread calls every method. */
@SuppressWarnings("FutureReturnValueIgnored") // A channel that fails to write or to close ends in channelInactive.
final class Wire {
    /** Large output is written in pieces, so that a slow reader's progress shows and frees memory. */
    private static final int PIECE = 64 << 10;

    private static final long LINGER_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final Channel channel;
    private final Pump pump;
    private final Outbox outbox;
    private final Engine engine;

    private long piecesStarted;
    private long piecesWritten;
    private long progressAt;
    private boolean lingering;

    /** The send timeout or, once everything is sent, the end of lingering. */
    private @Nullable Future<?> timer;

    Wire(Channel channel, Pump pump, Outbox outbox, Engine engine) {
        this.channel = channel;
        this.pump = pump;
        this.outbox = outbox;
        this.engine = engine;
    }

    void flush() {
        Bytes bytes = outbox.take();
        if (bytes == null) {
            return;
        }
        boolean wasDrained = piecesWritten == piecesStarted;
        for (int from = 0; from < bytes.size(); from += PIECE) {
            int length = Math.min(PIECE, bytes.size() - from);
            ByteBuf piece = channel.alloc().ioBuffer(length).writeBytes(bytes.array(), from, length);
            piecesStarted++;
            channel.write(piece, channel.newPromise().addListener(write -> written(length, write.isSuccess())));
        }
        channel.flush();
        if (wasDrained && piecesWritten != piecesStarted) {
            progressAt = System.nanoTime();
            if (timer == null) {
                checkProgress();
            }
        }
    }

    private void written(int length, boolean success) {
        piecesWritten++;
        if (timer != null) {
            progressAt = System.nanoTime();
        }
        if (success) {
            engine.counters.bytesSent.add(length);
        } else {
            outbox.close();
        }
        boolean awaited = outbox.isCongested() || outbox.isClosed();
        outbox.countWritten(length);
        if (awaited) {
            pump.signal();
        }
    }

    private void checkProgress() {
        timer = null;
        if (piecesWritten == piecesStarted) {
            return;
        }
        long timeout = engine.settings.sendTimeoutNanos();
        long left = timeout - (System.nanoTime() - progressAt);
        if (left > 0) {
            timer = channel.eventLoop().schedule(this::checkProgress, left, TimeUnit.NANOSECONDS);
        } else {
            pump.dropSlowReader(
                    "it read nothing for the sendTimeout of " + TimeUnit.NANOSECONDS.toMillis(timeout) + " ms");
        }
    }

    /**
     * Ends the output, but leaves the client a moment to close first. Closing a socket that is still receiving makes the
     * kernel send a reset, and throw away the replies that it has not yet delivered.
     */
    void linger() {
        if (lingering) {
            return;
        }
        lingering = true;
        cancelTimer();
        timer = channel.eventLoop().schedule(this::close, LINGER_NANOS, TimeUnit.NANOSECONDS);
        var socket = (DuplexChannel) channel;
        SslHandler tls = channel.pipeline().get(SslHandler.class);
        if (tls == null) {
            socket.shutdownOutput();
        } else {
            tls.closeOutbound().addListener(_ -> socket.shutdownOutput());
        }
    }

    void close() {
        channel.close();
    }

    void reset() {
        channel.config().setOption(ChannelOption.SO_LINGER, 0); // Unix sockets have no reset, and ignore this.
        channel.pipeline().firstContext().close(); // Goes around TLS, which would wait to say goodbye.
    }

    void cancelTimer() {
        if (timer != null) {
            timer.cancel(false);
            timer = null;
        }
    }
}
