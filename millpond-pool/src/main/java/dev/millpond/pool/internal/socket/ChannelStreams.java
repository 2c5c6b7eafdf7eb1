package dev.millpond.pool.internal.socket;

import dev.millpond.pool.WatchedSocket.Canceller;
import dev.millpond.pool.WatchedSocket.Probe;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketOption;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Blocking streams over a channel that never blocks. One thread may read while another writes. */
public final class ChannelStreams {
    private static final int SMALLEST_BUFFER = 256;
    private static final int LARGEST_BUFFER = 16 * 1024;
    private static final int LARGEST_TRANSFER = 128 * 1024;
    private static final int SAME_AS_READS = -1;

    private final InputStream input = new Input();
    private final OutputStream output = new Output();
    private final Readiness.Attempt read = this::tryRead;
    private final Readiness.Attempt write = this::tryWrite;

    private volatile Link link;
    private volatile int readTimeout;
    private volatile int writeTimeout = SAME_AS_READS;
    private volatile @Nullable Canceller canceller;
    private volatile @Nullable Runnable writeObserver;
    private volatile boolean closed;
    /** An error struck part way through a read or write, so bytes may have been lost. */
    private volatile boolean broken;
    /** What was set before the connection was made, in case that takes a second channel. */
    private final List<Option<?>> options = new ArrayList<>();

    /** Writers take turns, as on the JDK's sockets. */
    private final ReentrantLock writing = new ReentrantLock();

    /** Guards the reader's state below against a probe from another thread than the reader's. */
    private final ReentrantLock reading = new ReentrantLock();
    /** Bytes that have arrived and not been read. It grows only for a reader that has no buffer of its own. */
    private ByteBuffer arrived = ByteBuffer.allocate(SMALLEST_BUFFER).limit(0);

    private long received;
    private final BusyPoll busyPoll = new BusyPoll();
    private volatile @Nullable Trickle trickle;
    /** Whether something was written since the last read of the channel. Only a hint, so it may race. */
    private boolean requested;

    private record Link(SocketChannel channel, Readiness readable, Readiness writable) {
        static Link of(SocketChannel channel) throws IOException {
            channel.configureBlocking(false);
            return new Link(channel, new Readiness(channel, true), new Readiness(channel, false));
        }

        void close() throws IOException {
            try {
                channel.close();
            } finally {
                readable.close();
                writable.close();
            }
        }
    }

    private record Option<V>(SocketOption<V> name, V value) {
        void applyTo(SocketChannel channel) throws IOException {
            channel.setOption(name, value);
        }
    }

    /** Takes over a channel that is not yet connected. */
    public ChannelStreams(SocketChannel channel) throws IOException {
        link = Link.of(channel);
    }

    public SocketChannel channel() {
        return link.channel;
    }

    public InputStream input() {
        return input;
    }

    public OutputStream output() {
        return output;
    }

    public int readTimeout() {
        return readTimeout;
    }

    public void setReadTimeout(int millis) {
        readTimeout = millis;
    }

    public void setWriteTimeout(int millis) {
        writeTimeout = millis;
    }

    public void setCanceller(Canceller value) {
        canceller = value;
    }

    public void setWriteObserver(@Nullable Runnable value) {
        writeObserver = value;
    }

    public void gatherReplies() {
        trickle = new Trickle();
    }

    public long bytesReceived() {
        return received;
    }

    public <V> void setOption(SocketOption<V> name, V value) throws IOException {
        channel().setOption(name, value);
        if (!channel().isConnected()) {
            options.add(new Option<>(name, value));
        }
    }

    public void connect(SocketAddress address, int timeoutMillis) throws IOException {
        if (address instanceof InetSocketAddress host && host.isUnresolved()) {
            throw new UnknownHostException(host.getHostName());
        }
        SocketChannel channel = channel();
        try {
            if (!channel.connect(address) && !channel.finishConnect()) {
                link.writable.await(unused -> channel.finishConnect() ? 1 : 0, arrived, timeoutMillis, canceller);
            }
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    /** Starts again after a failed connect, which closes a channel. */
    void reopen() throws IOException {
        link.close();
        link = Link.of(SocketChannel.open());
        if (closed) {
            throw closed(null);
        }
        for (Option<?> option : options) {
            option.applyTo(channel());
        }
    }

    public Probe probe() {
        if (!tryLockBetweenReads()) {
            // The reader will find out for itself.
            return broken ? Probe.CLOSED : Probe.QUIET;
        }
        try {
            // Reads on past a farewell message, to see the close behind it.
            int count;
            do {
                count = refill(false);
            } while (count > 0);
            return count < 0 ? Probe.CLOSED : arrived.hasRemaining() ? Probe.DATA : Probe.QUIET;
        } catch (IOException e) {
            return Probe.CLOSED;
        } catch (Error e) {
            broken = true;
            throw e;
        } finally {
            reading.unlock();
        }
    }

    /** A canceller runs on the reader's own thread, in the middle of its read. */
    private boolean tryLockBetweenReads() {
        return !reading.isHeldByCurrentThread() && reading.tryLock();
    }

    public void close() throws IOException {
        closed = true;
        link.close();
    }

    private int refill(boolean wait) throws IOException {
        int capacity = arrived.capacity();
        if (arrived.limit() == capacity && capacity < LARGEST_BUFFER) {
            arrived = ByteBuffer.allocate(4 * capacity).put(arrived).flip();
        }
        arrived.compact();
        try {
            return wait ? readSome(arrived) : tryRead(arrived);
        } finally {
            arrived.flip();
        }
    }

    /** Reads at least one byte, or returns -1 at the end. */
    private int readSome(ByteBuffer target) throws IOException {
        Readiness readable = link.readable;
        Trickle pieces = trickle;
        boolean reply = requested;
        requested = false;
        // A nearby server has often answered already.
        int count = tryRead(target);
        if (reply) {
            if (busyPoll.noteRequest() && count == 0) {
                count = poll(target);
            }
            readable.noteReply(count == 0);
            if (pieces != null) {
                pieces.noteRequest();
            }
        }
        if (count == 0 && pieces != null && pieces.nap()) {
            count = tryRead(target);
        }
        if (count == 0) {
            count = await(readable, read, target, readTimeout);
            if (pieces != null) {
                pieces.notePiece(count);
            }
        }
        return count;
    }

    private int poll(ByteBuffer target) throws IOException {
        long start = System.nanoTime();
        do {
            int count = tryRead(target);
            if (count != 0) {
                busyPoll.hit();
                return count;
            }
        } while (System.nanoTime() - start < BusyPoll.NANOS);
        busyPoll.missed();
        return 0;
    }

    private int await(Readiness readiness, Readiness.Attempt attempt, ByteBuffer buffer, int timeoutMillis)
            throws IOException {
        try {
            return readiness.await(attempt, buffer, timeoutMillis, canceller);
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    private int tryRead(ByteBuffer target) throws IOException {
        try {
            int count = intact().read(target);
            received += Math.max(count, 0);
            return count;
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    private int tryWrite(ByteBuffer source) throws IOException {
        try {
            return intact().write(source);
        } catch (ClosedChannelException e) {
            throw closed(e);
        }
    }

    private SocketChannel intact() throws SocketException {
        if (broken) {
            throw new SocketException("Socket unusable, since an error of the JVM cut a read or write short");
        }
        return channel();
    }

    private static SocketException closed(@Nullable Exception cause) {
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
            } catch (Error e) {
                broken = true;
                throw e;
            } finally {
                reading.unlock();
            }
        }

        private int transfer(byte[] bytes, int offset, int length) throws IOException {
            intact();
            if (!arrived.hasRemaining() && length > 0) {
                if (length >= Math.max(arrived.capacity() / 2, SMALLEST_BUFFER)) {
                    return readSome(ByteBuffer.wrap(bytes, offset, Math.min(length, LARGEST_TRANSFER)));
                }
                if (refill(true) < 0) {
                    return -1;
                }
            }
            int count = Math.min(length, arrived.remaining());
            arrived.get(bytes, offset, count);
            return count;
        }

        @Override
        public int available() throws IOException {
            if (!tryLockBetweenReads()) {
                return 0;
            }
            try {
                if (!arrived.hasRemaining()) {
                    refill(false);
                }
                return arrived.remaining();
            } catch (Error e) {
                broken = true;
                throw e;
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
                // An error may have left the lock held.
                intact();
                if (writeObserver instanceof Runnable observer) {
                    observer.run();
                }
                takeTurn();
                try {
                    writeAll(bytes, offset, length);
                } finally {
                    writing.unlock();
                }
            } catch (Error e) {
                broken = true;
                throw e;
            }
        }

        /** As with any write, an interrupt matters only if there is a wait. */
        private void takeTurn() throws IOException {
            try {
                if (!writing.tryLock()) {
                    writing.lockInterruptibly();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw Readiness.interrupted();
            }
        }

        private void writeAll(byte[] bytes, int offset, int length) throws IOException {
            requested = true;
            for (int sent = 0; sent < length; ) {
                // The JDK copies all that it is offered to native memory, however little the socket takes.
                var part = ByteBuffer.wrap(bytes, offset + sent, Math.min(length - sent, LARGEST_TRANSFER));
                int count = tryWrite(part);
                if (count == 0) {
                    int own = writeTimeout;
                    count = await(link.writable, write, part, own == SAME_AS_READS ? readTimeout : own);
                }
                sent += count;
            }
        }

        @Override
        public void close() throws IOException {
            ChannelStreams.this.close();
        }
    }
}
