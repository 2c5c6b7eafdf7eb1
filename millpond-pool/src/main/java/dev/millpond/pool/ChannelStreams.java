package dev.millpond.pool;

import dev.millpond.pool.WatchedSocket.Canceller;
import dev.millpond.pool.WatchedSocket.Probe;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Blocking streams over a channel that never blocks. The JDK closes a socket when it interrupts a thread that blocks on
 * it; a thread that waits on a selector is only woken. One thread may read while another writes.
 */
final class ChannelStreams {
    private static final int BUFFER = 16 * 1024;
    private static final int LARGEST_TRANSFER = 128 * 1024;
    private static final long FIRST_CANCEL_PAUSE = TimeUnit.MILLISECONDS.toNanos(50);
    private static final int SAME_AS_READS = -1;

    final InputStream input = new Input();
    final OutputStream output = new Output();
    volatile int timeoutMillis;
    volatile int writeTimeoutMillis = SAME_AS_READS;
    volatile boolean connected;
    volatile @Nullable Canceller canceller;

    private final SocketChannel channel;
    private final Readiness connectable = new Readiness(SelectionKey.OP_CONNECT);
    private final Readiness readable = new Readiness(SelectionKey.OP_READ);
    private final Readiness writable = new Readiness(SelectionKey.OP_WRITE);
    /** Guards the two fields below against a probe from another thread than the reader's. */
    private final ReentrantLock reading = new ReentrantLock();
    /** Bytes that have arrived and not been read. */
    private final ByteBuffer arrived = ByteBuffer.allocate(BUFFER).limit(0);

    ChannelStreams(SocketChannel channel) throws IOException {
        this.channel = channel;
        channel.configureBlocking(false);
    }

    void connect(SocketAddress address, int timeoutMillis) throws IOException {
        try {
            for (boolean done = channel.connect(address); !done; done = channel.finishConnect()) {
                connectable.await(timeoutMillis, "Connect timed out");
            }
            connected = true;
        } finally {
            connectable.close();
        }
    }

    Probe probe() {
        if (!reading.tryLock()) {
            // The reader will find out for itself.
            return Probe.QUIET;
        }
        try {
            // Reads on past a farewell message, to see the close behind it.
            int count;
            do {
                count = refill();
            } while (count > 0);
            return count < 0 ? Probe.CLOSED : arrived.hasRemaining() ? Probe.DATA : Probe.QUIET;
        } catch (IOException e) {
            return Probe.CLOSED;
        } finally {
            reading.unlock();
        }
    }

    void close() throws IOException {
        try {
            channel.close();
        } finally {
            // Wakes waiting threads, and releases the descriptor: a registered channel keeps it until then.
            connectable.close();
            readable.close();
            writable.close();
        }
    }

    private int refill() throws IOException {
        try {
            return readOnce(arrived.compact());
        } finally {
            arrived.flip();
        }
    }

    private int readOnce(ByteBuffer target) throws IOException {
        try {
            return channel.read(target);
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    /** Reads at least one byte into {@code target}, or into the buffer if that is null. Returns -1 at the end. */
    private int readSome(@Nullable ByteBuffer target) throws IOException {
        while (true) {
            // A nearby server has often answered already, and then the selector would be a wasted call.
            int count = target == null ? refill() : readOnce(target);
            if (count != 0) {
                return count;
            }
            readable.await(timeoutMillis, "Read timed out");
        }
    }

    private static SocketException closed(Exception cause) {
        return new SocketException("Socket closed", cause);
    }

    private final class Input extends InputStream {
        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, bytes.length);
            reading.lock();
            try {
                return transfer(bytes, offset, length);
            } finally {
                reading.unlock();
            }
        }

        private int transfer(byte[] bytes, int offset, int length) throws IOException {
            if (!arrived.hasRemaining() && length > 0) {
                if (length >= BUFFER / 2) {
                    return readSome(ByteBuffer.wrap(bytes, offset, Math.min(length, LARGEST_TRANSFER)));
                }
                if (readSome(null) < 0) {
                    return -1;
                }
            }
            int count = Math.min(length, arrived.remaining());
            arrived.get(bytes, offset, count);
            return count;
        }

        @Override
        public int available() throws IOException {
            if (!reading.tryLock()) {
                return 0;
            }
            try {
                if (!arrived.hasRemaining()) {
                    refill();
                }
                return arrived.remaining();
            } finally {
                reading.unlock();
            }
        }

        @Override
        public void close() throws IOException {
            ChannelStreams.this.close();
        }
    }

    private final class Output extends OutputStream {
        @Override
        public void write(int oneByte) throws IOException {
            write(new byte[] {(byte) oneByte}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, bytes.length);
            try {
                for (int sent = 0; sent < length; ) {
                    // The JDK copies all that it is offered to native memory, however little the socket takes.
                    int count = channel.write(
                            ByteBuffer.wrap(bytes, offset + sent, Math.min(length - sent, LARGEST_TRANSFER)));
                    if (count == 0) {
                        int own = writeTimeoutMillis;
                        writable.await(own == SAME_AS_READS ? timeoutMillis : own, "Write timed out");
                    }
                    sent += count;
                }
            } catch (ClosedChannelException e) {
                throw closed(e);
            }
        }

        @Override
        public void close() throws IOException {
            ChannelStreams.this.close();
        }
    }

    /** Waits for one kind of event, on a selector that is opened on first need. */
    private final class Readiness {
        private final int operation;
        private volatile @Nullable Selector selector;

        Readiness(int operation) {
            this.operation = operation;
        }

        void await(int timeoutMillis, String timeoutMessage) throws IOException {
            long start = timeoutMillis == 0 ? 0 : System.nanoTime();
            int cancels = 0;
            try {
                Selector waiting = selector();
                for (long pause = timeoutMillis; waiting.select(key -> {}, pause) == 0; ) {
                    if (!channel.isOpen()) {
                        throw new ClosedChannelException();
                    }
                    long left = timeoutMillis == 0
                            ? Long.MAX_VALUE
                            : TimeUnit.MILLISECONDS.toNanos(timeoutMillis) - (System.nanoTime() - start);
                    if (left <= 0) {
                        throw new SocketTimeoutException(timeoutMessage);
                    }
                    if (Thread.interrupted() || cancels > 0) {
                        Canceller cancel = canceller;
                        int attempt = cancels++;
                        if (cancel == null || !cancel.cancel(attempt)) {
                            throw new InterruptedIOException("Interrupted while waiting for the peer");
                        }
                        left = Math.min(left, FIRST_CANCEL_PAUSE << Math.min(attempt, 6));
                    }
                    pause = left == Long.MAX_VALUE ? 0 : Math.ceilDiv(left, 1_000_000);
                }
            } catch (ClosedChannelException | ClosedSelectorException | CancelledKeyException e) {
                throw closed(e);
            } finally {
                if (cancels > 0) {
                    Thread.currentThread().interrupt();
                }
            }
        }

        private Selector selector() throws IOException {
            Selector open = selector;
            if (open == null) {
                open = Selector.open();
                // Published first: a racing close() either sees it, or has closed the channel before it registers.
                selector = open;
                try {
                    channel.register(open, operation);
                } catch (IOException | RuntimeException e) {
                    open.close();
                    throw e;
                }
            }
            return open;
        }

        void close() throws IOException {
            Selector open = selector;
            if (open != null) {
                open.close();
            }
        }
    }
}
