package dev.millpond.redis;

import dev.millpond.pool.Lease;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.DefaultJedisSocketFactory;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;

/**
 * One borrower's handle on an exclusive connection. Jedis's transactions, pipelines and listeners keep a reference to
 * their Connection, so each borrow gets a new one, which is dead once closed. Everything that they send passes through
 * here, which is how it knows what to clean up.
 *
 * <p>Like Jedis's own, it is for one thread at a time, except that any thread may close or disconnect it, and may
 * change a subscription.
 */
final class LeasedConnection extends Connection {
    private final Session session = new Session();
    private final Supplier<@Nullable Node> reroute;
    /** Null once closed. */
    private final AtomicReference<@Nullable Lease<Wire>> lease;
    /** Replies owed. A sender raises it and then looks at the lease; close does the reverse, so one sees the other. */
    private final AtomicInteger unread = new AtomicInteger();

    private Node node;
    private volatile Wire wire;
    private volatile boolean failed;
    private volatile @Nullable Subscription subscription;
    private boolean used;
    private int timeoutMillis;
    private boolean waitForEver;
    /** The longest that the server may hold a command whose reply is owed, or zero. */
    private long blockMillis;
    /** The last command that is owed a reply and can take effect. Those queued in a transaction cannot. */
    private @Nullable CommandArguments atRisk;

    private boolean severalAtRisk;

    LeasedConnection(Node node, RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        this(node, node.exclusive.borrow(), protocol, reroute);
    }

    private LeasedConnection(Node node, Lease<Wire> lease, RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        // Only getHostAndPort() uses the factory, and it insists on this class.
        super(new DefaultJedisSocketFactory(
                lease.value().address instanceof Address.Tcp tcp ? tcp.hostAndPort() : null));
        this.node = node;
        this.lease = new AtomicReference<>(lease);
        this.wire = lease.value();
        this.protocol = protocol;
        this.reroute = reroute;
        this.timeoutMillis = node.settings.config().getSocketTimeoutMillis();
    }

    @Override
    public void sendCommand(CommandArguments command) {
        CommandKind kind = CommandKind.of(command);
        Subscription current = subscription;
        if (kind == CommandKind.UNSUBSCRIBE && (current == null || !isConnected())) {
            return; // A listener that has already ended. The reply would go to the next command.
        }
        checkUsable();
        if (current != null) {
            current.send(command, kind);
            return;
        }
        boolean first = unread.getAndIncrement() == 0;
        try {
            checkUsable();
            if (first && Thread.currentThread().isInterrupted()) {
                if (session.isInMulti()) {
                    disconnect(); // Jedis now counts the transaction as over, and the server would go on queueing.
                }
                throw CommandNotRunException.interrupted();
            }
            if (!used) {
                prepare();
            }
        } catch (RuntimeException e) {
            unread.decrementAndGet();
            throw e;
        }
        if (kind == CommandKind.SUBSCRIBE) {
            var started = new Subscription(this, wire, node.settings, session.isPristine());
            session.sent(kind);
            subscription = started;
            unread.decrementAndGet();
            started.send(command, kind);
            return;
        }
        track(command, kind);
        try {
            wire.sendCommand(command);
            if (kind == CommandKind.MULTI && first) {
                wire.confirmMulti();
            }
        } catch (RuntimeException | Error e) {
            throw fail(e);
        }
    }

    /** Until the first command there is no session to lose, so a dead connection can be exchanged. */
    private void prepare() {
        Lease<Wire> held = heldLease();
        if (!node.exclusive.isLive(wire)) {
            failed = true; // Until there is a replacement.
            node.exclusive.replace(held);
            adopt(held, held);
            failed = false;
        }
        wire.speak(protocol);
        used = true;
    }

    /** Gives a subscription a new connection in place of its dead one. */
    Wire reconnect(JedisConnectionException cause) {
        node.onFailure.accept(cause);
        Lease<Wire> dead = heldLease();
        dead.discard();
        Node next = reroute.get();
        node = next == null ? node : next;
        adopt(dead, node.exclusive.borrowLive(node.settings.timeout()));
        wire.speak(protocol);
        return wire;
    }

    /** Gives the new connection straight back if another thread closed this handle during the wait for it. */
    private void adopt(Lease<Wire> old, Lease<Wire> fresh) {
        wire = fresh.value();
        if (!lease.compareAndSet(old, fresh)) {
            fresh.close();
            throw returned();
        }
    }

    private void track(CommandArguments command, CommandKind kind) {
        boolean queued = session.isInMulti() && wire.acceptsMulti() && kind != CommandKind.EXEC;
        if (!queued && kind != CommandKind.MULTI && kind != CommandKind.WATCH) {
            severalAtRisk = atRisk != null;
            atRisk = command;
        }
        if (!queued && (kind == CommandKind.BLOCKING || kind == CommandKind.WAIT)) {
            blockMillis = Math.max(blockMillis, CommandKind.blockMillis(command));
        }
        session.sent(kind);
    }

    @Override
    protected void flush() {
        if (subscription == null && unread.get() > 0) {
            checkUsable();
            try {
                wire.setSoTimeout(timeoutMillis);
                wire.flush();

            } catch (RuntimeException | Error e) {
                throw fail(e);
            }
        }
    }

    @Override
    protected @Nullable Object readProtocolWithCheckingBroken() {
        checkUsable();
        Subscription current = subscription;
        Object reply = current != null ? nextMessage(current) : nextReply();
        if (reply instanceof JedisDataException error) {
            session.receivedError();
            node.onFailure.accept(error);
            throw error;
        }
        return reply;
    }

    private @Nullable Object nextMessage(Subscription current) {
        try {
            Object message = current.next();
            if (current.hasEnded()) {
                subscription = null;
            }
            return message;
        } catch (RuntimeException | Error e) {
            disconnect();
            throw e;
        }
    }

    private @Nullable Object nextReply() {
        Object reply;
        try {
            if (blockMillis > 0) {
                var wait = new BlockingWait(node, wire);
                reply = wait.await(blockingLimit(), unread.get() == 1);
                if (wait.mayBeUnblockedLater()) {
                    session.sent(CommandKind.ALTERING);
                }
            } else {
                wire.setSoTimeout(
                        waitForEver ? node.settings.config().getBlockingSocketTimeoutMillis() : timeoutMillis);
                reply = wire.read();
            }
        } catch (RuntimeException | Error e) {
            throw fail(e);
        }
        if (unread.updateAndGet(owed -> Math.max(0, owed - 1)) == 0) { // MONITOR's lines are not owed.
            blockMillis = 0;
            atRisk = null;
        }
        return reply;
    }

    /** A server that is still silent a whole timeout after the command's own limit is frozen. */
    private long blockingLimit() {
        long limit = timeoutMillis == 0
                ? Long.MAX_VALUE
                : Math.min(blockMillis, Long.MAX_VALUE - timeoutMillis) + timeoutMillis;
        int configured = node.settings.config().getBlockingSocketTimeoutMillis();
        return configured > 0 ? Math.min(limit, configured) : limit;
    }

    private JedisConnectionException fail(Throwable failure) {
        disconnect();
        JedisConnectionException explained = explain(failure);
        node.onFailure.accept(explained);
        return explained;
    }

    private JedisConnectionException explain(Throwable failure) {
        if ((failure instanceof CommandNotRunException && !severalAtRisk)
                || failure instanceof OutcomeUnknownException) {
            return (JedisConnectionException) failure;
        }
        if (atRisk == null) {
            return new CommandNotRunException(
                    "the transaction ended before EXEC, because " + wire.diagnose(failure), failure);
        }
        String last = CommandKind.word(atRisk, 0);
        return wire.lost(severalAtRisk ? "each command up to " + last : last, failure);
    }

    /** Whether a subscription should go on: nobody has closed this connection or the client. */
    boolean isWanted() {
        return isConnected() && reroute.get() != null;
    }

    boolean isOnPrimary() {
        return node.exclusive.isCurrent(wire);
    }

    private void checkUsable() {
        heldLease();
        if (failed) {
            throw new JedisConnectionException(
                    "This connection has failed, and its database, WATCH and MULTI went with it. Close it and borrow another.");
        }
    }

    private Lease<Wire> heldLease() {
        Lease<Wire> held = lease.get();
        if (held == null) {
            throw returned();
        }
        return held;
    }

    private static IllegalStateException returned() {
        return new IllegalStateException(
                "This connection has gone back to the pool, and nothing was sent. Borrow another.");
    }

    @Override
    public void close() {
        Lease<Wire> held = lease.getAndSet(null);
        if (held == null) {
            return;
        }
        if (unread.get() > 0 || failed || session.isAltered()) {
            held.discard();
            return;
        }
        wire.setSoTimeout(node.settings.config().getSocketTimeoutMillis());
        if (session.isPristine()) {
            held.close();
        } else {
            int database = node.settings.config().getDatabase();
            held.closeAfter(returned -> session.undo(returned, database));
        }
    }

    @Override
    public void disconnect() {
        failed = true; // Before the look at the lease, so that a racing close() discards.
        if (lease.get() != null) {
            wire.disconnect();
        }
    }

    @Override
    public void forceDisconnect() {
        disconnect();
    }

    @Override
    public void connect() {
        checkUsable();
    }

    @Override
    public boolean isConnected() {
        return !failed && lease.get() != null;
    }

    @Override
    public boolean isBroken() {
        return failed;
    }

    @Override
    public void setBroken() {
        failed = true;
    }

    @Override
    public int getSoTimeout() {
        return timeoutMillis;
    }

    @Override
    public void setSoTimeout(int millis) {
        timeoutMillis = millis;
    }

    @Override
    public void setTimeoutInfinite() {
        waitForEver = true;
    }

    @Override
    public void rollbackTimeout() {
        waitForEver = false;
    }

    @Override
    public String toString() {
        return wire.toString();
    }
}
