package dev.millpond.net;

import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;

/** Pauses a listener that cannot accept. It stays ready, so trying again at once would take the whole I/O thread. */
final class AcceptFailures extends ChannelInboundHandlerAdapter {
    private static final long PAUSE_MILLIS = 100;
    private static final long REPORT_INTERVAL = TimeUnit.MINUTES.toNanos(1);

    private final Engine engine;
    private long reportedAt = System.nanoTime() - REPORT_INTERVAL;

    AcceptFailures(Engine engine) {
        this.engine = engine;
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
        ChannelConfig listener = context.channel().config();
        listener.setAutoRead(false);
        var _ = context.executor()
                .schedule(() -> listener.setAutoRead(context.channel().isOpen()), PAUSE_MILLIS, TimeUnit.MILLISECONDS);
        long now = System.nanoTime();
        if (now - reportedAt >= REPORT_INTERVAL) {
            reportedAt = now;
            Server.LOG.log(
                    Level.WARNING,
                    "Cannot accept on " + context.channel().localAddress() + " with " + engine.connections()
                            + " connections open: " + failure + ". New clients wait until it can. If the process is out"
                            + " of open files, raise its limit (ulimit -n) or lower maximumConnections");
        }
    }
}
