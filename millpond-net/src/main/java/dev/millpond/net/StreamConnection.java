package dev.millpond.net;

import java.lang.System.Logger.Level;
import java.net.SocketAddress;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The side of a TCP or Unix connection that any thread may touch. {@link Pump} is the I/O thread's side. */
final class StreamConnection implements ServerConnection {
    private static final long NOTHING = -1;

    final Outbox outbox;
    private final Pump pump;
    private final long id;
    private final SocketAddress remoteAddress;
    private final Engine engine;

    /** The number of the last request that is still to be handled. */
    private final AtomicLong lastWanted = new AtomicLong(Long.MAX_VALUE);

    private volatile boolean served;
    private volatile @Nullable Uid uid; // Written under the outbox's lock.
    private volatile @Nullable CloseReason closeReason; // Written under the outbox's lock.
    private volatile @Nullable Object attachment;

    StreamConnection(Pump pump, long id, SocketAddress remoteAddress, Engine engine) {
        this.pump = pump;
        this.id = id;
        this.remoteAddress = remoteAddress;
        this.engine = engine;
        outbox = new Outbox(engine.settings.sendBuffer(), engine.budget);
    }

    @Override
    public Server server() {
        return engine.server;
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
        return hasRoom(bytes.length, true) ? add(bytes) : whenRoom(bytes.length, () -> true, () -> add(bytes));
    }

    @Override
    public boolean trySend(byte[] bytes) {
        return hasRoom(bytes.length, true) && add(bytes);
    }

    boolean add(byte[] bytes) {
        if (!outbox.add(bytes, bytes.length)) {
            return false;
        }
        pump.signal();
        return true;
    }

    boolean hasRoom(int length, boolean itsTurn) {
        return outbox.hasRoom(itsTurn) && !isOverBudget(length);
    }

    private boolean isOverBudget(int length) {
        return engine.budget.stops(outbox.unsent() + length) && isOpen();
    }

    /** Runs the send once there is room for it, or the connection is closed, and returns its result. */
    boolean whenRoom(int length, BooleanSupplier itsTurn, BooleanSupplier send) {
        if (Thread.currentThread() instanceof IoThread) {
            if (!outbox.isBelowLimit(itsTurn.getAsBoolean()) || (isOverBudget(length) && engine.budget.staysFull())) {
                dropSlowReader("there is no room for its output and an I/O thread cannot wait; raise sendBuffer or"
                        + " totalSendBuffer, or use trySend");
            }
            return send.getAsBoolean();
        }
        try {
            outbox.awaitRoom(itsTurn);
            return isOverBudget(length) ? engine.budget.whenRoom(length, send) : send.getAsBoolean();
        } catch (InterruptedException e) {
            abort();
            Thread.currentThread().interrupt();
            return false;
        }
    }

    @Override
    public boolean sendFrame(byte[] message) {
        return send(frame(message));
    }

    @Override
    public boolean trySendFrame(byte[] message) {
        return trySend(frame(message));
    }

    byte[] frame(byte[] message) {
        return engine.settings.framing().encode(message);
    }

    @Override
    public void bind(long number) {
        bind(Uid.of(number));
    }

    @Override
    public void bind(String text) {
        bind(Uid.of(text));
    }

    private void bind(Uid user) {
        synchronized (outbox) {
            if (uid != null && !user.equals(uid)) {
                throw new IllegalStateException(
                        this + " is bound to uid " + uid + ", and cannot be bound again to " + user);
            }
            uid = user;
        }
        engine.registry.bind(this, user);
    }

    @Nullable
    Uid boundUid() {
        return uid;
    }

    @Override
    public OptionalLong uid() {
        Uid bound = uid;
        return bound == null ? OptionalLong.empty() : OptionalLong.of(bound.number());
    }

    @Override
    public Optional<String> uidText() {
        return Optional.ofNullable(uid).map(Uid::text);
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

    /** The handshake is over, and {@code onConnect} is next. */
    void markServed() {
        served = true;
    }

    boolean isServed() {
        return served && isOpen();
    }

    @Override
    public Optional<CloseReason> closeReason() {
        return Optional.ofNullable(closeReason);
    }

    /** Only the first reason counts. */
    void endsBecause(CloseReason reason) {
        synchronized (outbox) {
            if (closeReason == null) {
                closeReason = reason;
            }
        }
    }

    @Override
    public void close(CloseReason reason) {
        endsBecause(reason);
        wantNothingAfter(NOTHING);
        outbox.close();
        pump.signal();
    }

    @Override
    public void abort() {
        abort(CloseReason.ABORTED);
    }

    void abort(CloseReason reason) {
        endsBecause(reason);
        pump.requestReset();
        close(reason);
    }

    void dropSlowReader(String why) {
        endsBecause(CloseReason.SLOW_READER);
        if (pump.requestReset()) {
            engine.counters.slowReaders.increment();
            Server.LOG.log(Level.WARNING, "Aborting " + this + ": " + why);
        }
        close(CloseReason.SLOW_READER);
    }

    /** Drops it, and frees its output now if that can be done: inline handlers may need the room in this very round. */
    void evict(String why) {
        dropSlowReader(why);
        pump.serviceIfOwnThread();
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
