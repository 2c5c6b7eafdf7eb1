package dev.millpond.bench.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Trial;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.function.Consumer;
import java.util.function.IntSupplier;

/** Clients that read broadcasts, and one that has stopped reading. */
final class Audience {
    private static final byte[] LINE = ("x".repeat(98) + "\r\n").getBytes(UTF_8);

    /** More than the kernel's buffers and a server's own hold for one client. */
    private static final int FLOOD_MIB = 24;

    private static final int PATIENCE_MILLIS = 30_000;

    /** A server that can tell how many clients it has, and send to all that keep up. */
    record Broadcaster(int port, IntSupplier clients, Consumer<byte[]> broadcast) {}

    private Audience() {}

    /** Broadcasts a second. Each counts once every client but the stalled one has read it. */
    static Measurement measure(Trial trial, int clients, Broadcaster server) throws Exception {
        try (Socket _ = ServerSuite.connect(server.port());
                Selector selector = Selector.open()) {
            awaitClients(server, 1);
            for (int i = 0; i < FLOOD_MIB; i++) {
                server.broadcast().accept(new byte[1 << 20]);
                Thread.sleep(5); // Lets the server write what the kernel will take.
            }
            Crowd.connect(selector, server.port(), clients - 1);
            awaitClients(server, clients);
            ByteBuffer buffer = ByteBuffer.allocateDirect(4096);
            return trial.callers(1).platform().loop(_ -> {
                server.broadcast().accept(LINE);
                read(selector, buffer, (clients - 1L) * LINE.length);
            });
        }
    }

    private static void read(Selector selector, ByteBuffer buffer, long bytes) throws IOException {
        for (long left = bytes; left > 0; selector.selectedKeys().clear()) {
            if (selector.select(PATIENCE_MILLIS) == 0) {
                throw new IOException(left + " bytes of a broadcast did not arrive");
            }
            for (SelectionKey key : selector.selectedKeys()) {
                int count = ((SocketChannel) key.channel()).read(buffer.clear());
                if (count < 0) {
                    throw new EOFException("The server closed a client that was reading");
                }
                left -= count;
            }
        }
    }

    private static void awaitClients(Broadcaster server, int count) throws IOException, InterruptedException {
        for (int waited = 0; server.clients().getAsInt() < count; waited++) {
            if (waited > PATIENCE_MILLIS) {
                throw new IOException("The server has " + server.clients().getAsInt() + " of " + count + " clients");
            }
            Thread.sleep(1);
        }
    }
}
