package dev.millpond.net;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.DuplexChannel;

/**
 * Lets a Unix client stop sending and still get its replies. Netty's channel for these sockets ignores {@code
 * ALLOW_HALF_CLOSURE}: at the end of the input it closes the socket, unless the input has been shut down by then.
 */
final class UnixHalfClose extends ChannelInboundHandlerAdapter {
    @Override
    @SuppressWarnings({"deprecation", "FutureReturnValueIgnored"}) // If shutting down fails, Netty closes the socket.
    public void channelReadComplete(ChannelHandlerContext context) {
        context.fireChannelReadComplete();
        var channel = (DuplexChannel) context.channel();
        if (channel.unsafe().recvBufAllocHandle().lastBytesRead() < 0 && !channel.isInputShutdown()) {
            channel.shutdownInput();
            context.fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        }
    }
}
