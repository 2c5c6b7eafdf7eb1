package dev.millpond.net;

import io.netty.buffer.ByteBufUtil;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.DatagramPacket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.nio.channels.DatagramChannel;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Dispatches the datagrams of one UDP socket. There is no way to slow their senders, so overload drops and counts. */
final class DatagramPump extends SimpleChannelInboundHandler<DatagramPacket> {
    /** What a queued datagram costs beyond its bytes. */
    private static final int OVERHEAD = 192;

    private final Engine engine;
    private final @Nullable SourceQueues sources;
    private final AtomicLong queuedCost = new AtomicLong();

    /** The socket that Netty reads and that replies are written to. */
    final DatagramChannel socket;

    DatagramPump(Engine engine) throws IOException {
        socket = DatagramChannel.open();
        this.engine = engine;
        sources = engine.settings.workers() == 0 ? new SourceQueues(engine.workers) : null;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, DatagramPacket packet) {
        int length = packet.content().readableBytes();
        engine.counters.bytesReceived.add(length);
        long queued = queuedCost.get();
        int limit = engine.settings.datagramBuffer();
        if (queued >= limit || length > engine.settings.framing().limit() || engine.isStopping()) {
            engine.counters.droppedDatagrams.increment();
            return;
        }
        byte[] message = ByteBufUtil.getBytes(packet.content());
        var source = new DatagramSource(socket, engine.nextId(), packet.sender(), engine);
        int index = engine.workers.choose(source, message);
        InetAddress address = packet.sender().getAddress();
        // The second half of the buffer is kept for handlers that keep up, so that a slow one does not starve them.
        if (index == Dispatch.DISCARD
                || (queued >= limit / 2
                        && (sources == null ? engine.workers.hasWaitingJobs(index) : sources.isBusy(address)))) {
            engine.counters.droppedDatagrams.increment();
            return;
        }
        engine.counters.messages.increment();
        queuedCost.addAndGet(length + OVERHEAD);
        Runnable job = () -> {
            if (engine.isAborting()) {
                engine.counters.droppedDatagrams.increment();
            } else {
                engine.handlers.receive(source, message);
            }
            queuedCost.addAndGet(-(length + OVERHEAD));
        };
        if (sources == null) {
            engine.workers.submit(index, job);
        } else {
            sources.submit(address, job);
        }
    }

    boolean isIdle() {
        return queuedCost.get() == 0;
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
        Server.LOG.log(Level.WARNING, "Receiving on " + context.channel().localAddress() + " failed", failure);
    }
}
