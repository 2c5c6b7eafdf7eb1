package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import java.net.SocketAddress;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * One message that is handled beside others of its connection, and the view of the connection that its handler gets.
 * Sends and a close are held back until every earlier request has ended; from then on they pass straight through.
 */
final class Request implements ServerConnection, Runnable {
    final StreamConnection connection;
    final int cost;
    private final Handlers handlers;
    private final long number;
    private byte @Nullable [] message;

    private volatile boolean itsTurn; // Written under this.
    private volatile boolean done;
    private @Nullable ByteBuf held; // Guarded by this.
    private volatile boolean closing; // Written under this.

    Request(StreamConnection connection, Handlers handlers, long number, byte[] message) {
        this.connection = connection;
        this.handlers = handlers;
        this.number = number;
        this.message = message;
        cost = Inbox.costOf(message);
    }

    @Override
    public void run() {
        byte[] taken = message;
        message = null; // The application may keep this view for long.
        if (taken != null && connection.wants(number)) {
            handlers.receive(this, taken);
        }
        end();
    }

    /** The I/O thread sets {@code itsTurn} and then reads {@code done}, so one of the two notices the other. */
    void end() {
        done = true;
        if (itsTurn) {
            connection.signal();
        }
    }

    /** Called by the I/O thread once every earlier request has ended. Returns whether this one has too. */
    boolean takeTurn() {
        if (!itsTurn) {
            release();
            connection.outbox.wakeSenders();
        }
        return done;
    }

    private synchronized void release() {
        releaseHeld();
        if (closing) {
            connection.close();
        }
        itsTurn = true;
    }

    /** Passes what was held back to the outbox, which drops it if it is closed. */
    synchronized void releaseHeld() {
        ByteBuf reply = held;
        if (reply != null) {
            held = null; // First, so that it is not counted off twice if the copy runs out of memory.
            connection.outbox.countHeld(-reply.readableBytes());
            connection.outbox.add(reply.array(), reply.readableBytes());
        }
    }

    @Override
    public boolean send(byte[] bytes) {
        if (itsTurn) {
            return connection.send(bytes);
        }
        return connection.hasRoom(bytes.length, false)
                ? addOrHold(bytes)
                : connection.whenRoom(bytes.length, () -> itsTurn, () -> addOrHold(bytes));
    }

    private synchronized boolean addOrHold(byte[] bytes) {
        return itsTurn ? connection.add(bytes) : hold(bytes);
    }

    @Override
    public synchronized boolean trySend(byte[] bytes) {
        return itsTurn ? connection.trySend(bytes) : connection.hasRoom(bytes.length, false) && hold(bytes);
    }

    private boolean hold(byte[] bytes) {
        if (!isOpen()) {
            return false;
        }
        if (held == null) {
            held = Buffers.onHeap(bytes.length);
        }
        Buffers.readyFor(held, bytes.length).writeBytes(bytes);
        connection.outbox.countHeld(bytes.length);
        if (connection.outbox.holdsMuch()) {
            connection.signal(); // The I/O thread tells the server's budget.
        }
        return true;
    }

    @Override
    public boolean sendFrame(byte[] bytes) {
        return send(connection.frame(bytes));
    }

    @Override
    public boolean trySendFrame(byte[] bytes) {
        return trySend(connection.frame(bytes));
    }

    @Override
    public Optional<CloseReason> closeReason() {
        return connection.closeReason();
    }

    @Override
    public synchronized void close(CloseReason reason) {
        connection.endsBecause(reason);
        if (itsTurn) {
            connection.close();
        } else {
            closing = true;
            connection.wantNothingAfter(number);
        }
    }

    @Override
    public void abort() {
        connection.abort();
    }

    @Override
    public boolean isOpen() {
        return !closing && connection.isOpen();
    }

    @Override
    public Server server() {
        return connection.server();
    }

    @Override
    public long id() {
        return connection.id();
    }

    @Override
    public SocketAddress remoteAddress() {
        return connection.remoteAddress();
    }

    @Override
    public void bind(long uid) {
        connection.bind(uid);
    }

    @Override
    public void bind(String uid) {
        connection.bind(uid);
    }

    @Override
    public Optional<String> uidText() {
        return connection.uidText();
    }

    @Override
    public OptionalLong uid() {
        return connection.uid();
    }

    @Override
    public void attach(@Nullable Object attachment) {
        connection.attach(attachment);
    }

    @Override
    public @Nullable Object attachment() {
        return connection.attachment();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return connection.equals(other);
    }

    @Override
    public int hashCode() {
        return connection.hashCode();
    }

    @Override
    public String toString() {
        return connection.toString();
    }
}
