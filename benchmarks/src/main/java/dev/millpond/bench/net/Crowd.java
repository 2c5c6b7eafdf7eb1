package dev.millpond.bench.net;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Trial;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufAllocatorMetricProvider;
import java.io.EOFException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Holds many connections from a process of its own, which has its own memory and its own limit on open files.
 * {@code redis-benchmark} would connect anew for each run, and soon use up the machine's ports.
 */
final class Crowd implements AutoCloseable {
    private static final Duration WARMUP_STEP = Duration.ofMillis(500);

    private final Process process;

    private Crowd(int connections, int port, boolean repeat) throws IOException {
        process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UseSerialGC",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Crowd.class.getName(),
                        Integer.toString(port),
                        Integer.toString(connections),
                        Boolean.toString(repeat))
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
    }

    /** The heap and buffer memory that this JVM keeps for each connection, once each has had one exchange. */
    static Measurement memoryForEach(int connections, int port) throws IOException, InterruptedException {
        long before = memoryInUse();
        try (var crowd = new Crowd(connections, port, false)) {
            while (crowd.replies() < connections) {
                Thread.sleep(10);
            }
            return Measurement.of(Metric.BYTES, (double) (memoryInUse() - before) / connections);
        }
    }

    /** Replies a second, when each connection asks again as soon as it is answered. Warms up until that stops rising. */
    static Measurement rate(Trial trial, int connections, int port) throws IOException, InterruptedException {
        try (var crowd = new Crowd(connections, port, true)) {
            double best = crowd.rateOver(trial.warmup());
            for (int flat = 0; flat < 2; ) {
                double next = crowd.rateOver(WARMUP_STEP);
                flat = next < best * 1.05 ? flat + 1 : 0;
                best = Math.max(best, next);
            }
            return Measurement.of(Metric.RATE, crowd.rateOver(trial.time()));
        }
    }

    private double rateOver(Duration time) throws IOException, InterruptedException {
        long before = replies();
        long start = System.nanoTime();
        Thread.sleep(time);
        return (replies() - before) * 1e9 / (System.nanoTime() - start);
    }

    /** Waits until all are connected. */
    private long replies() throws IOException {
        process.getOutputStream().write('?');
        process.getOutputStream().flush();
        String count = process.inputReader().readLine();
        if (count == null) {
            throw new IOException("The clients' process failed; see ulimit -n");
        }
        return Long.parseLong(count);
    }

    @Override
    public void close() {
        process.destroy();
    }

    private static long memoryInUse() {
        var memory = ManagementFactory.getMemoryMXBean();
        memory.gc();
        return memory.getHeapMemoryUsage().getUsed()
                + ((ByteBufAllocatorMetricProvider) ByteBufAllocator.DEFAULT)
                        .metric()
                        .usedDirectMemory();
    }

    /** Opens connections that end with a reset, so that their ports are free again at once. */
    static void connect(Selector selector, int port, int count) throws IOException {
        for (int i = 0; i < count; i++) {
            SocketChannel.open(new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
                    .setOption(StandardSocketOptions.TCP_NODELAY, true)
                    .setOption(StandardSocketOptions.SO_LINGER, 0)
                    .configureBlocking(false)
                    .register(selector, SelectionKey.OP_READ);
        }
    }

    /** Takes the port, the count and whether to keep asking. Prints the replies so far for each byte of its input. */
    public static void main(String[] args) throws IOException {
        boolean repeat = Boolean.parseBoolean(args[2]);
        Selector selector = Selector.open();
        connect(selector, Integer.parseInt(args[0]), Integer.parseInt(args[1]));
        var replies = new AtomicLong();
        Thread.ofPlatform().daemon().start(() -> report(replies));
        ByteBuffer ping = ByteBuffer.allocateDirect(ServerSuite.PING.length).put(ServerSuite.PING);
        ByteBuffer reply = ByteBuffer.allocateDirect(64);
        for (SelectionKey key : selector.keys()) {
            ((SocketChannel) key.channel()).write(ping.clear());
        }
        while (true) {
            selector.select();
            for (SelectionKey key : selector.selectedKeys()) {
                var socket = (SocketChannel) key.channel();
                if (socket.read(reply.clear()) != ServerSuite.PONG.length) {
                    throw new EOFException("The server's reply was not the expected one");
                }
                replies.incrementAndGet();
                if (repeat) {
                    socket.write(ping.clear());
                }
            }
            selector.selectedKeys().clear();
        }
    }

    private static void report(AtomicLong replies) {
        try {
            while (System.in.read() >= 0) {
                System.out.println(replies.get());
            }
        } catch (IOException e) {
            System.err.println("Lost the parent process: " + e);
        }
        System.exit(0);
    }
}
