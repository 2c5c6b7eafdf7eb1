package dev.millpond.bench.net;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufAllocatorMetricProvider;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.nio.file.Path;
import java.util.ArrayList;

/** Holds many connections from a process of its own, so that the server's memory can be told apart. */
final class Crowd {
    private Crowd() {}

    /** The heap and buffer memory that this JVM keeps for each connection, once each has had one exchange. */
    static Measurement memoryForEach(int connections, int port) throws IOException {
        long before = memoryInUse();
        Process crowd = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-cp",
                        System.getProperty("java.class.path"),
                        Crowd.class.getName(),
                        Integer.toString(port),
                        Integer.toString(connections))
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try {
            if (!"ready".equals(crowd.inputReader().readLine())) {
                throw new IOException("Could not hold " + connections + " connections; see ulimit -n");
            }
            return Measurement.of(Metric.BYTES, (double) (memoryInUse() - before) / connections);
        } finally {
            crowd.destroy();
        }
    }

    private static long memoryInUse() {
        var memory = ManagementFactory.getMemoryMXBean();
        memory.gc();
        return memory.getHeapMemoryUsage().getUsed()
                + ((ByteBufAllocatorMetricProvider) ByteBufAllocator.DEFAULT)
                        .metric()
                        .usedDirectMemory();
    }

    /** Takes the port and the count, and holds the connections until its parent ends. */
    public static void main(String[] args) throws IOException {
        var sockets = new ArrayList<Socket>();
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            sockets.add(ServerSuite.connect(Integer.parseInt(args[0])));
        }
        for (Socket socket : sockets) {
            ServerSuite.ping(socket);
        }
        System.out.println("ready");
        System.in.transferTo(OutputStream.nullOutputStream());
        for (Socket socket : sockets) {
            socket.close();
        }
    }
}
