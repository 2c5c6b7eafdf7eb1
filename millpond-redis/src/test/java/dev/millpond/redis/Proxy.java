package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.millpond.testkit.RedisServer;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;

/** A relay to one test server, with the habits of the things that stand before real ones. */
final class Proxy implements AutoCloseable {
    private static final int LARGE = 400_000;

    final AtomicInteger flows = new AtomicInteger();
    /** How many transfers have been held up by {@link #holdLarge}. */
    final AtomicInteger held = new AtomicInteger();
    /** The commands on which it hangs up, as twemproxy does on all that it does not know. */
    volatile List<String> unknownCommands = List.of();
    /** Whether it expects a SOCKS 5 greeting. It goes to its own server, whatever address it is asked for. */
    volatile boolean socks;

    private final ServerSocket listener;
    private final RedisServer server;
    private volatile CountDownLatch gate = new CountDownLatch(0);

    private interface Work {
        void run() throws IOException, InterruptedException;
    }

    Proxy(RedisServer server) {
        this.server = server;
        try {
            listener = new ServerSocket(0, 500, InetAddress.getByName(server.host()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        start(() -> {
            while (true) {
                Socket client = listener.accept();
                flows.incrementAndGet();
                start(() -> serve(client));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    MillpondRedisBuilder client() {
        return Fixtures.to(server).server(server.host(), port());
    }

    /** Stops every large request or reply half way until {@link #release}, like a very slow link. */
    void holdLarge() {
        gate = new CountDownLatch(1);
    }

    void release() {
        gate.countDown();
    }

    private void serve(Socket client) throws IOException, InterruptedException {
        try (client;
                var upstream = new Socket(java.net.Proxy.NO_PROXY)) {
            if (socks) {
                greet(client);
            }
            upstream.connect(server.address());
            var sinceRequest = new AtomicInteger();
            var sinceReply = new AtomicInteger();
            start(() -> copy(upstream, client, sinceRequest, sinceReply));
            copy(client, upstream, sinceReply, sinceRequest);
        }
    }

    private void copy(Socket from, Socket to, AtomicInteger thisWay, AtomicInteger otherWay)
            throws IOException, InterruptedException {
        try (to) {
            to.setTcpNoDelay(true);
            byte[] buffer = new byte[32 * 1024];
            for (int length; (length = from.getInputStream().read(buffer)) >= 0; ) {
                String text = new String(buffer, 0, length, ISO_8859_1);
                if (unknownCommands.stream().anyMatch(name -> text.contains("\r\n" + name + "\r\n"))) {
                    return;
                }
                otherWay.set(0);
                if (thisWay.addAndGet(length) > LARGE && gate.getCount() > 0) {
                    held.incrementAndGet();
                    gate.await();
                }
                to.getOutputStream().write(buffer, 0, length);
            }
        }
    }

    private static void greet(Socket client) throws IOException {
        var in = new DataInputStream(client.getInputStream());
        in.skipNBytes(1);
        in.skipNBytes(in.readUnsignedByte());
        client.getOutputStream().write(new byte[] {5, 0});
        in.skipNBytes(3);
        int kind = in.readUnsignedByte();
        in.skipNBytes(2L + (kind == 1 ? 4 : kind == 4 ? 16 : in.readUnsignedByte()));
        client.getOutputStream().write(new byte[] {5, 0, 0, 1, 0, 0, 0, 0, 0, 0});
    }

    private static void start(Work work) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                work.run();
            } catch (IOException | InterruptedException closed) {
                // One end has gone, or the test is over.
            }
        });
    }

    @Override
    public void close() throws IOException {
        release();
        listener.close();
    }
}
