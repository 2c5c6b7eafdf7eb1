package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.handler.ssl.SslCloseCompletionEvent;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import io.netty.handler.timeout.IdleStateEvent;
import io.netty.handler.timeout.IdleStateHandler;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ProtocolException;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * Moves one TCP or Unix connection along, on its I/O thread.
 *
 * <p><b>One thread decides.</b> What to dispatch, whose reply may leave, when to read and when to close are all decided
 * in {@link #service}, from state that only the I/O thread changes. Other threads do two things: they leave a fact
 * where it will be found (bytes in the {@link Outbox}, a handler's end, a wish to close) and call {@link #signal}.
 * Signals merge, so a burst of replies costs one task and one write, while a lone reply leaves at once and no timer is
 * involved. The alternative, a Netty task for each message and each reply, spends most of its time in system calls.
 *
 * <p><b>Order.</b> {@code onConnect} and {@code onClose} run alone. Between them the {@link Inbox} either has one batch
 * with one worker, so order needs no further care even when a bind changes the worker; or a window of {@link Request}s
 * with many workers, of which only the oldest may write. Jobs enter every worker's queue in request order, so the
 * oldest request is never queued behind a younger one that waits for it.
 *
 * <p><b>Bounded memory.</b> Unsent output above a low mark stops the dispatch of this connection's messages; messages
 * that pile up stop the reading of its socket; and the kernel then stops the client. No worker waits in that chain.
 * Only a handler that itself sends more than the whole send buffer waits, and the send timeout bounds that. The
 * {@link SendBudget} bounds the sum over all connections.
 *
 * <p><b>The end.</b> When input ends, for whatever reason, the messages already received are still handled and their
 * replies delivered. Only the application's own close, a failed handler or a timeout drops any. The connection counts
 * towards the limit until both its socket is closed and {@code onClose} has run.
 */
final class Pump extends ByteToMessageDecoder {
    private enum Stage {
        HANDSHAKE,
        SERVING,
        IN_ON_CLOSE,
        RELEASED
    }

    final StreamConnection connection;

    private final Engine engine;
    private final Channel channel;
    private final @Nullable IdleStateHandler idleClock;
    private final FrameFormat.Decoder decoder;
    private final Inbox inbox;
    private final Wire wire;
    private final ReadSize readSize = new ReadSize();

    private final AtomicBoolean signalled = new AtomicBoolean();
    private volatile boolean resetRequested;

    private Stage stage = Stage.HANDSHAKE;
    private boolean servicing;
    private boolean serviceAgain;
    private boolean inputEnded;
    private boolean inputDiscarded;
    private boolean clientFinished;
    private boolean socketClosed;
    private boolean wasBusy;
    private boolean wasStalled;
    private long lastUnsent;

    Pump(Engine engine, Channel channel, long id, @Nullable IdleStateHandler idleClock) {
        this.engine = engine;
        this.channel = channel;
        this.idleClock = idleClock;
        decoder = engine.settings.framing().newDecoder();
        connection = new StreamConnection(this, id, channel.remoteAddress(), engine);
        inbox = Inbox.of(connection, engine);
        wire = new Wire(channel, this, connection.outbox, engine);
        channel.config().setRecvByteBufAllocator(readSize);
        setCumulator((allocator, earlier, arrived) ->
                MERGE_CUMULATOR.cumulate(allocator, Buffers.readyFor(earlier, arrived.readableBytes()), arrived));
    }

    /** Has the I/O thread look at this connection soon. Any thread may call it. */
    void signal() {
        if (servicing && channel.eventLoop().inEventLoop()) {
            serviceAgain = true;
        } else if (!signalled.get() && signalled.compareAndSet(false, true)) {
            try {
                channel.eventLoop().execute(() -> {
                    signalled.set(false);
                    service();
                });
            } catch (RejectedExecutionException stopped) {
                connection.outbox.close();
            }
        }
    }

    /** Returns whether this is the first request. */
    boolean requestReset() {
        boolean first = !resetRequested;
        resetRequested = true;
        return first;
    }

    /** Acts on a signal at once, if the caller is this connection's I/O thread. It must not be inside a handler. */
    void serviceIfOwnThread() {
        if (channel.eventLoop().inEventLoop()) {
            service();
        }
    }

    private void service() {
        if (servicing) {
            serviceAgain = true;
            return;
        }
        servicing = true;
        try {
            do {
                serviceAgain = false;
                step();
            } while (serviceAgain);
        } catch (RuntimeException | Error e) { // Out of memory, say. Output may be lost, so none must follow it.
            wire.reset();
            throw e;
        } finally {
            servicing = false;
        }
    }

    private void step() {
        if (engine.isStopping()) {
            endInput(CloseReason.SERVER_CLOSED);
        }
        inputEnded |= clientFinished || !connection.wantsMore();
        inbox.advance();
        boolean finished = inputEnded && inbox.isIdle() && !isHeldOpen();
        if (finished) {
            connection.outbox.close();
        }
        if (!socketClosed) {
            driveSocket();
        }
        accountForOutput();
        if (finished) {
            finish();
        } else if (idleClock != null) {
            watchSilence(idleClock);
        }
    }

    private void endInput(CloseReason reason) {
        connection.endsBecause(reason);
        inputEnded = true;
    }

    /** Not for a client that has left: its {@code onClose} may be what ends the background work. */
    private boolean isHeldOpen() {
        return engine.isStopping() && !clientFinished && connection.isServed() && engine.holdsConnections();
    }

    private void accountForOutput() {
        boolean stalled = !socketClosed && (wire.isBlocked() || connection.outbox.holdsMuch());
        if (stalled && !wasStalled) {
            connection.outbox.pace.caughtUp(System.nanoTime());
            engine.budget.stalled(connection);
        } else if (wasStalled && !stalled) {
            engine.budget.cleared(connection);
        }
        wasStalled = stalled;
        long before = lastUnsent;
        lastUnsent = connection.outbox.unsent();
        engine.budget.enforce(channel.eventLoop(), lastUnsent > before);
    }

    private void dropOutput() {
        connection.outbox.discard();
        inbox.dropHeldReplies();
    }

    private boolean mustReset() {
        return resetRequested || engine.isAborting();
    }

    private void driveSocket() {
        if (mustReset() && channel.isOpen()) {
            dropOutput();
            wire.reset();
            return;
        }
        wire.flush();
        channel.config().setAutoRead(inputEnded || !inbox.isFull());
        // An abort that came since the look above has closed the outbox too, and must not pass for a clean end.
        if (connection.outbox.isFinished() && !mustReset()) {
            if (clientFinished || stage == Stage.HANDSHAKE) {
                wire.close();
            } else {
                wire.linger(engine.isStopping() && !inputDiscarded); // Quiet clients must not hold up a stop.
            }
        }
    }

    private void finish() {
        if (stage == Stage.SERVING) {
            stage = Stage.IN_ON_CLOSE;
            if (engine.settings.onClose() != null) {
                inbox.runAlone(() -> engine.handlers.close(connection));
                return;
            }
        }
        if (socketClosed && stage != Stage.RELEASED) {
            stage = Stage.RELEASED;
            engine.release(connection);
        }
    }

    /** A client that waits for a handler is not idle: its silence counts from the handler's end. */
    private void watchSilence(IdleStateHandler clock) {
        boolean busy = !inbox.isIdle();
        if (wasBusy && !busy) {
            clock.resetReadTimeout();
        }
        wasBusy = busy;
    }

    private void begin() {
        if (stage == Stage.HANDSHAKE && !inputEnded && !engine.isStopping()) {
            stage = Stage.SERVING;
            connection.markServed();
            if (engine.settings.onConnect() != null) {
                inbox.runAlone(() -> engine.handlers.connect(connection));
            }
        }
    }

    @Override
    public void channelActive(ChannelHandlerContext context) {
        if (engine.settings.tls() == null) {
            begin();
        }
        service();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object bytes) throws Exception {
        engine.counters.bytesReceived.add(((ByteBuf) bytes).readableBytes());
        super.channelRead(context, bytes);
    }

    @Override
    protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> unused) {
        begin(); // TLS may deliver data before it announces the end of the handshake.
        if (!inputEnded && stage == Stage.SERVING) {
            cut(in);
        }
        if (inputEnded || stage != Stage.SERVING) {
            inputDiscarded = true;
            in.skipBytes(in.readableBytes());
        } else if (inbox.isFull()) {
            channel.config().setAutoRead(false);
        }
    }

    private void cut(ByteBuf in) {
        int count = 0;
        try {
            for (byte[] message; in.isReadable() && (message = decoder.next(in)) != null; count++) {
                inbox.add(message);
                readSize.follow(message.length);
            }
        } catch (ProtocolException e) {
            endInput(CloseReason.BAD_FRAME);
            engine.counters.badFrames.increment();
            Server.LOG.log(Level.WARNING, "Closing " + connection + ". " + e.getMessage());
        }
        engine.counters.messages.add(count);
    }

    /** Does not call the superclass, which would keep reading a paused socket because nothing is passed on from here. */
    @Override
    public void channelReadComplete(ChannelHandlerContext context) {
        discardSomeReadBytes();
        service();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        switch (event) {
            case SslHandshakeCompletionEvent handshake when handshake.isSuccess() -> begin();
            case SslCloseCompletionEvent goodbye when !goodbye.isSuccess() -> clientEnds(CloseReason.CONNECTION_LOST);
            case SslHandshakeCompletionEvent _, SslCloseCompletionEvent _, ChannelInputShutdownEvent _ ->
                clientEnds(CloseReason.CLIENT_CLOSED);
            case IdleStateEvent _
            when !inputEnded && inbox.isIdle() && !wasBusy -> {
                engine.counters.idleTimeouts.increment();
                endInput(CloseReason.IDLE_TIMEOUT);
            }
            default -> {}
        }
        signal(); // Not service(): TLS may still be about to deliver the data that came before its event.
    }

    private void clientEnds(CloseReason reason) {
        connection.endsBecause(reason);
        clientFinished = true;
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        endInput(CloseReason.CONNECTION_LOST);
        socketClosed = true;
        dropOutput();
        wire.cancelTimers();
        service();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
        boolean clientsFault = failure instanceof IOException || failure.getCause() instanceof SSLException;
        Server.LOG.log(clientsFault ? Level.DEBUG : Level.ERROR, () -> "Closing " + connection, failure);
        connection.endsBecause(CloseReason.CONNECTION_LOST);
        wire.close();
    }
}
