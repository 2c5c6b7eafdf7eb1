package dev.millpond.net;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.SocketAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** One bound socket of a server. */
record Listener(
        Channel channel, SocketAddress address, @Nullable DatagramPump datagrams) {
    private static final int FILE_TYPE_MASK = 0xF000;
    private static final int SOCKET_FILE = 0xC000;

    static Listener open(Endpoint endpoint, Engine engine, EventLoopGroup loops) {
        try {
            SocketAddress address = endpoint.resolve();
            DatagramPump datagrams = endpoint.isDatagram() ? new DatagramPump(engine) : null;
            ChannelFuture bound =
                    datagrams == null ? bindStream(address, engine, loops) : bindDatagram(address, datagrams, loops);
            if (!bound.awaitUninterruptibly().isSuccess()) {
                throw bound.cause() instanceof IOException e ? e : new IOException(bound.cause());
            }
            return new Listener(bound.channel(), bound.channel().localAddress(), datagrams);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot listen on " + endpoint + ": " + e.getMessage(), e);
        }
    }

    private static ChannelFuture bindStream(SocketAddress address, Engine engine, EventLoopGroup loops)
            throws IOException {
        ServerBootstrap bootstrap = new ServerBootstrap()
                .group(loops)
                .option(ChannelOption.AUTO_READ, false)
                .handler(new AcceptFailures(engine))
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        engine.admit(channel);
                        if (address instanceof UnixDomainSocketAddress) {
                            channel.pipeline().addFirst(new UnixHalfClose());
                        }
                    }
                });
        if (address instanceof UnixDomainSocketAddress unix) {
            removeIfAbandoned(unix);
            bootstrap.channel(NioServerDomainSocketChannel.class);
        } else {
            bootstrap
                    .channel(NioServerSocketChannel.class)
                    .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
                    .childOption(ChannelOption.SO_KEEPALIVE, true);
        }
        return bootstrap.bind(address);
    }

    private static ChannelFuture bindDatagram(SocketAddress address, DatagramPump datagrams, EventLoopGroup loops) {
        ChannelFactory<Channel> socket = () -> new NioDatagramChannel(datagrams.socket);
        return new Bootstrap()
                .group(loops)
                .channelFactory(socket)
                .option(ChannelOption.AUTO_READ, false)
                // Netty's own 2 KiB would cut longer datagrams short without a word.
                .option(ChannelOption.RECVBUF_ALLOCATOR, new FixedRecvByteBufAllocator(65_536).maxMessagesPerRead(64))
                .option(ChannelOption.SO_RCVBUF, 4 << 20)
                .option(ChannelOption.SO_SNDBUF, 4 << 20)
                .handler(datagrams)
                .bind(address);
    }

    /** A server that was killed leaves its socket file behind. Any other file, and a live socket, stay. */
    private static void removeIfAbandoned(UnixDomainSocketAddress address) throws IOException {
        Path path = address.getPath();
        if (!Files.exists(path, LinkOption.NOFOLLOW_LINKS)) {
            return;
        }
        if (((int) Files.getAttribute(path, "unix:mode", LinkOption.NOFOLLOW_LINKS) & FILE_TYPE_MASK) != SOCKET_FILE) {
            throw new IOException("a file that is not a socket is already there. Remove it or name another path");
        }
        try (SocketChannel probe = SocketChannel.open(StandardProtocolFamily.UNIX)) {
            probe.configureBlocking(false);
            probe.connect(address);
        } catch (ConnectException nobodyListens) {
            Files.delete(path);
        }
    }

    /** Until now clients have waited in the kernel. */
    void startAccepting() {
        if (channel.isOpen()) { // onStart may have closed the server.
            channel.config().setAutoRead(true);
        }
    }

    /** A UDP socket stays open, for the replies that are still to come. */
    void stopAccepting() {
        if (datagrams == null) {
            channel.close().awaitUninterruptibly();
        }
    }

    boolean isIdle() {
        return datagrams == null || datagrams.isIdle();
    }
}
