package dev.millpond.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * A TCP relay on loopback that makes a server seem distant. It is one thread in a process of its own, so it takes no
 * turns on a contender's scheduler or collector, and its processor time is not counted as the contender's.
 *
 * <p>Requests pass at once and replies wait for the whole round trip. Neither end can tell that from half each way,
 * and it takes half the timers. Replies in flight do not delay each other.
 */
final class DelayRelay {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    /** Bytes on their way to a client; null for the server's close. */
    private record Reply(long due, End client, @Nullable ByteBuffer bytes) {}

    /** A relay's process, which ends with the JVM that started it. */
    record Running(int port, Process process) implements AutoCloseable {
        @Override
        public void close() {
            process.destroyForcibly().onExit().join();
        }
    }

    private final PreciseSelector selector = new PreciseSelector();
    private final ServerSocketChannel listener = ServerSocketChannel.open();
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(64 * 1024);
    /** In the order in which they are due, since all wait equally long. */
    private final Queue<Reply> inFlight = new ArrayDeque<>();

    private final int serverPort;
    private final long delayNanos;

    private DelayRelay(int serverPort, Duration delay) throws IOException {
        this.serverPort = serverPort;
        this.delayNanos = delay.toNanos();
        selector.register(listener.bind(new InetSocketAddress(LOOPBACK, 0), 4096), SelectionKey.OP_ACCEPT, listener);
    }

    static Running start(int serverPort, Duration roundTrip) throws IOException {
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UseSerialGC",
                        // Fully compiled within moments, so that the first contender meets the same relay as the last.
                        "-XX:TieredStopAtLevel=1",
                        "--enable-native-access=ALL-UNNAMED",
                        "-cp",
                        Catalog.jar().toString(),
                        DelayRelay.class.getName(),
                        Integer.toString(serverPort),
                        roundTrip.toString())
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        String port = process.inputReader(UTF_8).readLine();
        if (port == null) {
            throw new IOException("The relay did not start; its error is above.");
        }
        return new Running(Integer.parseInt(port), process);
    }

    /** Takes the server's port and the round trip, and prints its own port. */
    public static void main(String[] args) throws IOException {
        var _ = ProcessHandle.current().parent().orElseThrow().onExit().thenRun(() -> System.exit(0));
        var relay = new DelayRelay(Integer.parseInt(args[0]), Duration.parse(args[1]));
        System.out.println(relay.listener.socket().getLocalPort());
        while (true) {
            relay.selector.select(relay::ready, relay.deliverDue());
        }
    }

    /** Returns the nanoseconds until the next reply is due, or -1 if there is none. */
    private long deliverDue() {
        for (Reply reply; (reply = inFlight.peek()) != null; inFlight.remove()) {
            long early = reply.due() - System.nanoTime();
            if (early > 0) {
                return early;
            }
            reply.client().send(reply.bytes());
        }
        return -1;
    }

    private void ready(SelectionKey key) {
        if (key.attachment() instanceof End end) {
            if (key.isValid() && key.isWritable()) {
                end.flush();
            }
            if (key.isValid() && key.isReadable()) {
                end.read();
            }
        } else {
            accept();
        }
    }

    private void accept() {
        try {
            var client = new End(listener.accept(), false);
            var server = new End(SocketChannel.open(new InetSocketAddress(LOOPBACK, serverPort)), true);
            client.other = server;
            server.other = client;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static ByteBuffer copy(ByteBuffer bytes) {
        return ByteBuffer.allocate(bytes.remaining()).put(bytes).flip();
    }

    /** The socket to a client, or to the server for that client. */
    private final class End {
        private final SocketChannel channel;
        private final SelectionKey key;
        private final boolean isServer;
        /** What the socket would not take yet. */
        private final Queue<ByteBuffer> unsent = new ArrayDeque<>();

        private @Nullable End other;
        private boolean closing;

        End(SocketChannel channel, boolean isServer) throws IOException {
            this.channel = channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
            this.isServer = isServer;
            this.key = selector.register(channel, SelectionKey.OP_READ, this);
        }

        void read() {
            End to = Objects.requireNonNull(other);
            boolean open;
            try {
                open = channel.read(buffer.clear()) >= 0;
            } catch (IOException reset) {
                open = false;
            }
            if (!open) {
                close();
            }
            if (isServer) {
                inFlight.add(new Reply(System.nanoTime() + delayNanos, to, open ? copy(buffer.flip()) : null));
            } else {
                to.send(open ? buffer.flip() : null);
            }
        }

        /** Writes the bytes after those before them, or for null closes after them. */
        void send(@Nullable ByteBuffer bytes) {
            if (bytes == null) {
                closing = true;
                flush();
            } else if (!(unsent.isEmpty() && write(bytes)) && key.isValid()) {
                unsent.add(copy(bytes));
                selector.setInterest(key, SelectionKey.OP_READ | SelectionKey.OP_WRITE);
            }
        }

        void flush() {
            while (!unsent.isEmpty() && write(unsent.peek())) {
                unsent.remove();
            }
            if (unsent.isEmpty() && closing) {
                close();
            } else if (unsent.isEmpty()) {
                selector.setInterest(key, SelectionKey.OP_READ);
            }
        }

        /** Whether the bytes are dealt with. Those for a lost socket are dropped, and a read reports the loss. */
        private boolean write(ByteBuffer bytes) {
            try {
                channel.write(bytes);
                return !bytes.hasRemaining();
            } catch (IOException lost) {
                return true;
            }
        }

        private void close() {
            selector.close(key);
        }
    }
}
