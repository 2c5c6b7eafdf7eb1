package dev.millpond.pool;

import dev.millpond.pool.WatchedSocket.Canceller;
import dev.millpond.pool.WatchedSocket.Probe;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Blocking streams over a channel that never blocks. One thread may read while another writes. */
final class ChannelStreams {
    private static final int BUFFER = 16 * 1024;
    private static final int LARGEST_TRANSFER = 128 * 1024;

    private static final int SAME_AS_READS = -1;

    final InputStream input = new Input();
    final OutputStream output = new Output();
    volatile int timeoutMillis;
    volatile int writeTimeoutMillis = SAME_AS_READS;
    volatile boolean connected;
    volatile @Nullable Canceller canceller;

    private final SocketChannel channel;
    private final Readiness connectable;
    private final Readiness readable;
    private final Readiness writable;
    /** Guards the reader's state below against a probe from another thread than the reader's. */
    private final ReentrantLock reading = new ReentrantLock();
    /** Bytes that have arrived and not been read. */
    private final ByteBuffer arrived = ByteBuffer.allocate(BUFFER).limit(0);

    private final Spin spin = new Spin();
    private final Trickle trickle = new Trickle();
    /** Whether something was written since the last read of the channel. Only a hint, so it may race. */
    private boolean requested;

    ChannelStreams(SocketChannel channel) throws IOException {
        this.channel = channel;
        this.connectable = new Readiness(channel, SelectionKey.OP_CONNECT, "Connect timed out");
        this.readable = new Readiness(channel, SelectionKey.OP_READ, "Read timed out");
        this.writable = new Readiness(channel, SelectionKey.OP_WRITE, "Write timed out");
        channel.configureBlocking(false);
    }

    void connect(SocketAddress address, int timeoutMillis) throws IOException {
        try {
            for (boolean done = channel.connect(address); !done; done = channel.finishConnect()) {
                await(connectable, timeoutMillis);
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
        boolean reply = requested;
        requested = false;
        // A nearby server has often answered already.
        int count = tryRead(target);
        if (reply) {
            if (spin.noteRequest() && count == 0) {
                count = poll(target);
            }
            readable.noteReply(count == 0);
            trickle.noteRequest();
        }
        if (count == 0 && trickle.nap()) {
            count = tryRead(target);
        }
        if (count == 0) {
            do {
                await(readable, timeoutMillis);
            } while ((count = tryRead(target)) == 0);
            trickle.notePiece(count);
        }
        return count;
    }

    private int poll(@Nullable ByteBuffer target) throws IOException {
        long start = System.nanoTime();
        do {
            int count = tryRead(target);
            if (count != 0) {
                spin.hit();
                return count;
            }
        } while (System.nanoTime() - start < Spin.NANOS);
        spin.missed();
        return 0;
    }

    private void await(Readiness readiness, int limitMillis) throws IOException {
        try {
            readiness.await(limitMillis, canceller);
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    private int tryRead(@Nullable ByteBuffer target) throws IOException {
        return target == null ? refill() : readOnce(target);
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
                requested = true;
                for (int sent = 0; sent < length; ) {
                    // The JDK copies all that it is offered to native memory, however little the socket takes.
                    int count = channel.write(
                            ByteBuffer.wrap(bytes, offset + sent, Math.min(length - sent, LARGEST_TRANSFER)));
                    if (count == 0) {
                        int own = writeTimeoutMillis;
                        await(writable, own == SAME_AS_READS ? timeoutMillis : own);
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
}
