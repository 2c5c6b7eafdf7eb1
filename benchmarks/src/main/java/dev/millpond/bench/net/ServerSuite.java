package dev.millpond.bench.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Service;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.coroutine.Co;
import dev.millpond.net.Dispatch;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.net.ServerBuilder;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.ToIntFunction;

/** A line server that answers {@code +PONG}, under load from {@code redis-benchmark}. */
public final class ServerSuite implements Suite {
    static final byte[] PING = "PING\r\n".getBytes(UTF_8);
    static final byte[] PONG = "+PONG\r\n".getBytes(UTF_8);

    private static final RedisBenchmark PIPELINED = new RedisBenchmark(100, 16);
    private static final RedisBenchmark UNPIPELINED = new RedisBenchmark(100, 1);
    private static final String REDIS = "Redis";
    private static final String NETTY = "Netty";
    private static final String EXECUTOR = "Netty with an executor";
    private static final String GROUP = "Netty with an executor group, batched flushes";

    @Override
    public List<Benchmark> benchmarks() {
        Dispatch function = Dispatch.by((connection, _) -> (int) (connection.id() % 1024));
        return List.of(
                // The default and the slowest mode stand for all beside Netty, whose rate has no modes.
                besideExecutor(pipelined("by-connection", Dispatch.BY_CONNECTION), PIPELINED)
                        .shown(GROUP, trial -> PIPELINED.measure(trial, NettyServers.withExecutorGroup(PONG)))
                        .shown("Millpond, replying from Co.defer", trial -> PIPELINED.measure(trial, deferring())),
                besideExecutor(pipelined("round-robin", Dispatch.ROUND_ROBIN), PIPELINED),
                pipelined("idle-worker", Dispatch.IDLE_WORKER),
                pipelined("by-ip", Dispatch.BY_IP),
                pipelined("by-uid", Dispatch.BY_UID),
                pipelined("stream", Dispatch.STREAM),
                pipelined("function", function),
                inline("net/pipelined/inline", PIPELINED).target(0.6, REDIS),
                unpipelined("by-connection", Dispatch.BY_CONNECTION),
                unpipelined("round-robin", Dispatch.ROUND_ROBIN),
                inline("net/unpipelined/inline", UNPIPELINED),
                blocking(1000),
                blocking(10_000),
                broadcast(),
                large(),
                Benchmark.of("net/connections", "memory for each of 10,000 open connections")
                        .millpond(_ -> Crowd.memoryForEach(10_000, millpond(Dispatch.BY_CONNECTION)))
                        .shown(NETTY, _ -> Crowd.memoryForEach(10_000, NettyServers.plain(PONG)))
                        .atMost(Metric.BYTES, 4000));
    }

    private static Benchmark pipelined(String mode, Dispatch dispatch) {
        return besideRedis("net/pipelined/" + mode, dispatch, PIPELINED).target(0.3, REDIS);
    }

    private static Benchmark unpipelined(String mode, Dispatch dispatch) {
        return besideExecutor(besideRedis("net/unpipelined/" + mode, dispatch, UNPIPELINED), UNPIPELINED);
    }

    private static Benchmark besideExecutor(Benchmark benchmark, RedisBenchmark load) {
        return benchmark
                .peer(EXECUTOR, trial -> load.measure(trial, NettyServers.withExecutor(() -> PONG)))
                .target(2, EXECUTOR);
    }

    private static Benchmark inline(String name, RedisBenchmark load) {
        return besideRedis(name, Dispatch.INLINE, load)
                .peer(NETTY, trial -> load.measure(trial, NettyServers.plain(PONG)))
                .target(0.9, NETTY);
    }

    private static Benchmark besideRedis(String name, Dispatch dispatch, RedisBenchmark load) {
        return Benchmark.of(name, "100 connections send PING lines, " + load.pipeline() + " at a time")
                .needs(Service.REDIS)
                .millpond(trial -> load.measure(trial, millpond(dispatch)))
                .shown(REDIS, trial -> load.measureCompiled(trial, redisPort(trial)));
    }

    private static Benchmark blocking(int connections) {
        Callable<byte[]> slowly = () -> {
            Thread.sleep(20);
            return PONG;
        };
        return Benchmark.of(
                        "net/blocking/" + connections / 1000 + "k",
                        connections / 1000 + ",000 connections; each handler blocks for 20 ms")
                .millpond(trial -> Crowd.rate(
                        trial,
                        connections,
                        lineServer()
                                .onReceive((connection, _) -> connection.send(slowly.call()))
                                .start()
                                .port()))
                .peer(EXECUTOR, trial -> Crowd.rate(trial, connections, NettyServers.withExecutor(slowly)))
                .target(0.95);
    }

    /** A handler pays for being a coroutine only when it uses that. */
    private static int deferring() {
        return lineServer()
                .onReceive((connection, _) -> Co.defer(() -> connection.send(PONG)))
                .start()
                .port();
    }

    private static Benchmark broadcast() {
        return Benchmark.of("net/broadcast", "100 bytes to 5,000 connections, one of which has stopped reading")
                .millpond(trial -> {
                    Server server = lineServer().onReceive((_, _) -> {}).start();
                    return Audience.measure(
                            trial,
                            5000,
                            new Audience.Broadcaster(
                                    server.port(),
                                    () -> server.connections().size(),
                                    line -> server.connections().forEach(each -> each.trySend(line))));
                })
                .peer("Netty's ChannelGroup", trial -> Audience.measure(trial, 5000, NettyServers.withChannelGroup()))
                .target(0.95);
    }

    private static Benchmark large() {
        return Benchmark.of("net/large", "8 connections exchange lines of 256 KiB")
                .millpond(trial -> exchangeLarge(
                        trial,
                        line -> lineServer()
                                .onReceive((connection, _) -> connection.send(line))
                                .start()
                                .port()))
                .peer(EXECUTOR, trial -> exchangeLarge(trial, line -> NettyServers.withExecutor(() -> line)))
                .shown(
                        EXECUTOR + ", handler given the bytes",
                        trial -> exchangeLarge(trial, _ -> NettyServers.withExecutorOn(ServerSuite::echoOfCopy)))
                .target(0.95);
    }

    /** Copies the line into an array, as the server does for every handler. */
    private static Callable<byte[]> echoOfCopy(ByteBuf line) {
        int length = line.readableBytes();
        byte[] reply = new byte[length + 2];
        line.readBytes(reply, 0, length);
        reply[length] = '\r';
        reply[length + 1] = '\n';
        return () -> reply;
    }

    private static Measurement exchangeLarge(Trial trial, ToIntFunction<byte[]> server) throws Exception {
        byte[] line = ("0123456789abcdef".repeat(16 << 10) + "\r\n").getBytes(UTF_8);
        int port = server.applyAsInt(line);
        var sockets = new ArrayList<Socket>();
        while (sockets.size() < 8) {
            sockets.add(connect(port));
        }
        return trial.callers(sockets.size()).loop(caller -> exchange(sockets.get(caller), line, line));
    }

    private static int millpond(Dispatch dispatch) {
        ServerBuilder server = lineServer().dispatch(dispatch).onReceive((connection, _) -> connection.send(PONG));
        if (dispatch.equals(Dispatch.BY_UID)) {
            server.onConnect(connection -> connection.bind("user " + connection.id()));
        }
        return server.start().port();
    }

    private static ServerBuilder lineServer() {
        return Server.builder().framing(Framing.delimiter("\r\n"));
    }

    static int redisPort(Trial trial) {
        return URI.create(trial.url(Service.REDIS)).getPort();
    }

    static Socket connect(int port) throws IOException {
        var socket = new Socket(InetAddress.getLoopbackAddress(), port);
        socket.setTcpNoDelay(true);
        return socket;
    }

    static void ping(Socket socket) throws IOException {
        exchange(socket, PING, PONG);
    }

    private static void exchange(Socket socket, byte[] request, byte[] expected) throws IOException {
        socket.getOutputStream().write(request);
        byte[] reply = new byte[expected.length];
        if (socket.getInputStream().readNBytes(reply, 0, reply.length) < reply.length
                || !Arrays.equals(reply, expected)) {
            throw new IOException("The server's reply was not the expected one");
        }
    }
}
