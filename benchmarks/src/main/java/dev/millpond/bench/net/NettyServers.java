package dev.millpond.bench.net;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.LineBasedFrameDecoder;
import io.netty.util.concurrent.DefaultEventExecutorGroup;
import io.netty.util.concurrent.GlobalEventExecutor;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Function;

/** Line servers as a user of Netty would write them. Each returns its port. */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write shows in the client.
final class NettyServers {
    private NettyServers() {}

    /** Replies on the I/O thread, with one flush for each read. */
    static int plain(byte[] reply) {
        return start(pipeline -> pipeline.addLast(new Replier(reply)));
    }

    /** The same handler on an executor group of platform threads, one of which serves each connection. */
    @SuppressWarnings("deprecation") // Netty has no other way to keep a connection's order off the I/O thread.
    static int withExecutorGroup(byte[] reply) {
        var group = new DefaultEventExecutorGroup(16);
        return start(pipeline -> pipeline.addLast(group, new Replier(reply)));
    }

    /** A virtual thread for each message, so handlers may block; replies may then leave out of order. */
    static int withExecutor(Callable<byte[]> reply) {
        return withExecutorOn(_ -> reply);
    }

    /** The same, with a handler that is made from the line on the I/O thread. */
    static int withExecutorOn(Function<ByteBuf, Callable<byte[]>> handler) {
        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
        return start(pipeline -> pipeline.addLast(new LineHandler() {
            @Override
            protected void channelRead0(ChannelHandlerContext context, ByteBuf line) {
                Callable<byte[]> reply = handler.apply(line);
                executor.submit(() -> context.writeAndFlush(Unpooled.wrappedBuffer(reply.call())));
            }
        }));
    }

    /** Writes to every channel of a group that is not backed up, with no futures to keep track of. */
    static Audience.Broadcaster withChannelGroup() {
        var group = new DefaultChannelGroup(GlobalEventExecutor.INSTANCE);
        return new Audience.Broadcaster(
                start(pipeline -> group.add(pipeline.channel())),
                group::size,
                line -> group.writeAndFlush(Unpooled.wrappedBuffer(line), Channel::isWritable, true));
    }

    private static int start(Consumer<ChannelPipeline> handler) {
        Channel listener = new ServerBootstrap()
                .group(new MultiThreadIoEventLoopGroup(NioIoHandler.newFactory()))
                .channel(NioServerSocketChannel.class)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        handler.accept(channel.pipeline().addLast(new LineBasedFrameDecoder(2 << 20)));
                    }
                })
                .bind("127.0.0.1", 0)
                .syncUninterruptibly()
                .channel();
        return ((InetSocketAddress) listener.localAddress()).getPort();
    }

    private abstract static class LineHandler extends SimpleChannelInboundHandler<ByteBuf> {
        /** The load tool ends a run by resetting its connections. */
        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
            context.close();
        }
    }

    private static final class Replier extends LineHandler {
        private final byte[] reply;

        Replier(byte[] reply) {
            this.reply = reply;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf line) {
            context.write(context.alloc().ioBuffer(reply.length).writeBytes(reply), context.voidPromise());
        }

        @Override
        public void channelReadComplete(ChannelHandlerContext context) {
            context.flush();
        }
    }
}
