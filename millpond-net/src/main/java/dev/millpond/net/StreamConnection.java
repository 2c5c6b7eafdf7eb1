package dev.millpond.net;

import java.net.SocketAddress;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The side of a TCP or Unix connection that any thread may touch. {@link Pump} is the I/O thread's side. */
final class StreamConnection implements Connection {
    private static final long NOTHING = -1;

    final Outbox outbox;
    private final Pump pump;
    private final long id;
    private final SocketAddress remoteAddress;
    private final Framing framing;

    /** The number of the last request that is still to be handled. */
    private final AtomicLong lastWanted = new AtomicLong(Long.MAX_VALUE);

    private volatile OptionalLong uid = OptionalLong.empty(); // Written under the outbox's lock.
    private volatile @Nullable Object attachment;

    StreamConnection(Pump pump, long id, SocketAddress remoteAddress, Settings settings) {
        this.pump = pump;
        this.id = id;
        this.remoteAddress = remoteAddress;
        framing = settings.framing();
        outbox = new Outbox(settings.sendBuffer());
    }

    @Override
    public long id() {
        return id;
    }

    @Override
    public SocketAddress remoteAddress() {
        return remoteAddress;
    }

    @Override
    public boolean send(byte[] bytes) {
        if (!outbox.hasRoom(true)) {
            awaitRoom(() -> true);
        }
        if (!outbox.add(bytes, bytes.length)) {
            return false;
        }
        pump.signal();
        return true;
    }

    /** Returns once there is room to send, or the connection is closed. */
    void awaitRoom(BooleanSupplier itsTurn) {
        if (Thread.currentThread() instanceof IoThread) {
            pump.dropSlowReader("its send buffer is full and an I/O thread cannot wait; raise sendBuffer, or send from"
                    + " a worker");
            return;
        }
        try {
            outbox.awaitRoom(itsTurn);
        } catch (InterruptedException e) {
            abort();
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public boolean sendFrame(byte[] message) {
        return send(frame(message));
    }

    byte[] frame(byte[] message) {
        return framing.encode(message);
    }

    @Override
    public void bind(long newUid) {
        synchronized (outbox) {
            if (uid.orElse(newUid) != newUid) {
                throw new IllegalStateException(
                        this + " is bound to uid " + uid.getAsLong() + ", and cannot be bound again to " + newUid);
            }
            uid = OptionalLong.of(newUid);
        }
    }

    @Override
    public OptionalLong uid() {
        return uid;
    }

    @Override
    public void attach(@Nullable Object value) {
        attachment = value;
    }

    @Override
    public @Nullable Object attachment() {
        return attachment;
    }

    @Override
    public boolean isOpen() {
        return !outbox.isClosed();
    }

    @Override
    public void close() {
        wantNothingAfter(NOTHING);
        outbox.close();
        pump.signal();
    }

    @Override
    public void abort() {
        pump.requestReset();
        close();
    }

    void wantNothingAfter(long request) {
        lastWanted.accumulateAndGet(request, Math::min);
    }

    boolean wants(long request) {
        return request <= lastWanted.get();
    }

    /** False once the application has closed it. A client's leaving does not cancel the messages that it sent. */
    boolean wantsMore() {
        return wants(Long.MAX_VALUE);
    }

    void signal() {
        pump.signal();
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // A connection is equal to itself and to its views.
    public boolean equals(@Nullable Object other) {
        return other == this || (other instanceof Request request && request.connection == this);
    }

    @Override
    public int hashCode() {
        return Long.hashCode(id);
    }

    @Override
    public String toString() {
        return "connection " + id + " from " + remoteAddress;
    }
}
