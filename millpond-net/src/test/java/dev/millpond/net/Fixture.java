package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Servers and sockets that close with the test, and the server's log. */
abstract class Fixture {
    static final String HOST = "127.0.0.1";
    static final Framing LINES = Framing.delimiter("\n");
    static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final Logger LOGGER = Logger.getLogger(Server.class.getName());

    final List<LogRecord> log = new CopyOnWriteArrayList<>();
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();

    @BeforeEach
    void captureLog() {
        var handler = new Handler() {
            @Override
            public void publish(LogRecord entry) {
                log.add(entry);
            }

            @Override
            public void flush() {}

            @Override
            public void close() {
                LOGGER.removeHandler(this);
            }
        };
        LOGGER.setUseParentHandlers(false);
        LOGGER.addHandler(handler);
        opened.push(handler::close);
    }

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable resource : opened) {
            resource.close();
        }
    }

    synchronized <T extends AutoCloseable> T closing(T resource) {
        opened.push(resource);
        return resource;
    }

    static Stream<Dispatch> allModes() {
        return Stream.concat(workerModes(), Stream.of(Dispatch.INLINE));
    }

    static Stream<Dispatch> workerModes() {
        return Stream.concat(Stream.of(Dispatch.BY_CONNECTION, Dispatch.BY_IP, Dispatch.BY_UID), spreadingModes());
    }

    static Stream<Dispatch> spreadingModes() {
        return Stream.of(
                Dispatch.ROUND_ROBIN,
                Dispatch.IDLE_WORKER,
                Dispatch.STREAM,
                Dispatch.by((_, message) -> message.length == 0 ? 0 : message[message.length - 1] & 3));
    }

    /** One mode for each way of running handlers. */
    static Stream<Dispatch> mainModes() {
        return Stream.of(Dispatch.BY_CONNECTION, Dispatch.ROUND_ROBIN, Dispatch.INLINE);
    }

    /** A line echo server with no workers, as by default. */
    static ServerBuilder plain() {
        return Server.builder().ioThreads(2).framing(LINES).onReceive(Connection::sendFrame);
    }

    /** A line echo server with four workers, to be changed as the test needs. */
    static ServerBuilder echo() {
        return plain().workers(4);
    }

    /** The default mode has no workers here; the modes by address and by uid share the rest of its code. */
    static ServerBuilder echo(Dispatch mode) {
        return mode.equals(Dispatch.BY_CONNECTION) ? plain() : echo().dispatch(mode);
    }

    Server start(ServerBuilder builder) {
        return closing(builder.start());
    }

    /** Starts a server of Netty's own, for protocols that ours does not speak, and returns its host and port. */
    String startNetty(Consumer<ChannelPipeline> handlers) {
        EventLoopGroup loop = new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory());
        closing(() -> loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).sync());
        Channel listener = new ServerBootstrap()
                .group(loop)
                .channel(NioServerSocketChannel.class)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        handlers.accept(channel.pipeline());
                    }
                })
                .bind(HOST, 0)
                .syncUninterruptibly()
                .channel();
        return HOST + ":" + ((InetSocketAddress) listener.localAddress()).getPort();
    }

    Peer connect(Server server) throws IOException {
        return closing(new Peer(new Socket(InetAddress.ofLiteral(HOST), server.port())));
    }

    Peer connectFrom(String address, Server server) throws IOException {
        return closing(new Peer(new Socket(HOST, server.port(), InetAddress.getByName(address), 0)));
    }

    /** Another JVM that runs the class. */
    static ProcessBuilder java(Class<?> main, String... flags) {
        var command = new ArrayList<String>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of(flags));
        command.addAll(
                List.of("-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"), main.getName()));
        return new ProcessBuilder(command);
    }

    static String text(byte[] bytes) {
        return new String(bytes, UTF_8);
    }

    static void eventually(Callable<Boolean> condition) {
        Awaitility.await()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(2))
                .atMost(PATIENCE)
                .until(condition);
    }

    /** The number, once it is positive and has stopped changing. */
    static long settled(LongSupplier number) throws InterruptedException {
        eventually(() -> number.getAsLong() > 0);
        long last;
        do {
            last = number.getAsLong();
            Thread.sleep(100);
        } while (number.getAsLong() != last);
        return last;
    }

    static <T> Future<T> inBackground(Callable<T> job) {
        var task = new FutureTask<>(job);
        Thread.startVirtualThread(task);
        return task;
    }

    /** A client made of nothing but the JDK. */
    static final class Peer implements AutoCloseable {
        final Socket socket;
        private final BufferedReader lines;

        Peer(Socket socket) throws IOException {
            this.socket = socket;
            socket.setSoTimeout((int) PATIENCE.toMillis());
            socket.setTcpNoDelay(true);
            lines = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
        }

        void write(String text) throws IOException {
            write(text.getBytes(UTF_8));
        }

        void write(byte[] bytes) throws IOException {
            socket.getOutputStream().write(bytes);
        }

        String read() throws IOException {
            return lines.readLine();
        }

        List<String> read(int count) throws IOException {
            var all = new ArrayList<String>();
            while (all.size() < count) {
                all.add(read());
            }
            return all;
        }

        List<String> readToEnd() {
            return lines.lines().toList();
        }

        String ask(String line) throws IOException {
            write(line + "\n");
            return read();
        }

        @Override
        public void close() throws IOException {
            socket.close();
        }
    }
}
