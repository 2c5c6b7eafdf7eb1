package dev.millpond.redis;

import dev.millpond.pool.Action;
import java.lang.System.Logger.Level;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.DefaultJedisSocketFactory;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;

/**
 * One borrower's handle on an exclusive connection. Jedis's transactions, pipelines and listeners keep a reference to
 * their Connection, so each borrow gets a new one, which is dead once closed. Everything that they send passes through
 * here, which is how it knows what to clean up.
 *
 * <p>It is for one thread at a time, and throws where two overlap. But any thread may close or disconnect it, and may
 * change a subscription.
 */
@SuppressWarnings("ReferenceEquality") // Threads have no other equality.
final class LeasedConnection extends GuardedConnection {
    private static final System.Logger LOG = System.getLogger(LeasedConnection.class.getName());

    /** Whether the borrower has this handle, or a {@link BorrowedJedis} on it, and so can close it after a failure. */
    boolean lent;

    private final Session session = new Session();
    private final OwedReplies owed = new OwedReplies();
    private final HeldWire held;

    private volatile @Nullable Subscription subscription;
    private @Nullable Resp2Replies resp2;
    private boolean used;
    /** Whether the borrower may have told others the connection's id, which a new one would not have. */
    private boolean idKnown;

    private boolean unflushed;
    private int timeoutMillis;
    private boolean waitForEver;

    LeasedConnection(Node node, WireLoan loan, RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        // Only getHostAndPort() uses the factory, and it insists on this class.
        super(new DefaultJedisSocketFactory(loan.wire().address instanceof Address.Tcp tcp ? tcp.hostAndPort() : null));
        this.held = new HeldWire(node, loan, protocol, reroute);
        this.protocol = protocol;
        this.timeoutMillis = node.settings.config().getSocketTimeoutMillis();
    }

    @Override
    void requireIdle() {
        held.checkUsable();
        if (subscription != null) {
            throw new IllegalStateException("This connection is subscribed, and nothing was sent. Borrow another.");
        }
        boolean owes = owed.count.get() > 0;
        if ((owes || session.isInMulti()) && owed.isOfAnotherThread()) {
            throw shared("nothing was sent");
        }
        if (owes && !session.isAltered()) { // After CLIENT REPLY OFF, say, they never come.
            throw new IllegalStateException(
                    "This connection still owes the reply to an earlier command, and nothing was sent. Borrow another.");
        }
    }

    @Override
    public void sendCommand(CommandArguments command) {
        CommandKind kind = CommandKind.of(command);
        Subscription current = subscription;
        if (kind == CommandKind.UNSUBSCRIBE && (current == null || !isConnected()) && Subscription.isListenersCall()) {
            return; // A listener that has already ended. The reply would go to the next command.
        }
        if (current != null) {
            held.checkUsable();
            current.send(command, kind);
            return;
        }
        boolean opening = kind == CommandKind.MULTI && !used && !lent;
        try {
            alone(() -> send(command, kind));
        } catch (RuntimeException | Error e) {
            if (opening) {
                close(); // Jedis sends it from a transaction's constructor, so nobody gets anything to close.
            }
            throw e;
        }
    }

    private @Nullable Void send(CommandArguments command, CommandKind kind) {
        held.checkUsable();
        if (kind == CommandKind.SUBSCRIBE
                || (kind == CommandKind.MULTI && session.isInMulti() && owed.isOfAnotherThread())) {
            requireIdle();
        }
        boolean first = owed.count.getAndIncrement() == 0;
        try {
            held.checkUsable();
            if (first && isCalledOff(kind)) {
                var interrupted = CommandNotRunException.interrupted();
                if (session.isInMulti()) {
                    // Jedis now counts the transaction as over, and the server would go on queueing.
                    held.failure = interrupted;
                    forceDisconnect();
                }
                throw interrupted;
            }
            if (first && outlastsGrace(command, kind)) {
                throw held.node.exclusive.refusal();
            }
            if (!used) {
                prepare();
            }
        } catch (RuntimeException e) {
            owed.count.decrementAndGet();
            throw e;
        }
        if (kind == CommandKind.SUBSCRIBE) {
            var started = new Subscription(held, session.isPristine() && !idKnown);
            session.sent(kind);
            subscription = started;
            owed.count.decrementAndGet();
            started.send(command, kind);
            return null;
        }
        try {
            owed.sent(
                    command, kind, first, session.isInMulti() && held.wire.acceptsMulti() && kind != CommandKind.EXEC);
            session.sent(kind);
            if (kind == CommandKind.ALTERING) {
                held.wire.doubtMulti();
            }
            idKnown |= CommandKind.revealsId(command);
            if (resp2 != null) {
                resp2.sent(command);
            }
            unflushed = true;
            held.wire.owesWrite = owed.mayWrite();
            held.wire.sendCommand(command);
            if (kind == CommandKind.MULTI && first) {
                held.wire.confirmMulti();
            }
            return null;
        } catch (RuntimeException | Error e) {
            held.failed = true;
            throw fail(e);
        }
    }

    private boolean isCalledOff(CommandKind kind) {
        return switch (kind) {
            case BLOCKING, WAIT, SUBSCRIBE -> Thread.currentThread().isInterrupted();
            case DISCARD, UNWATCH -> false; // They tidy up after a cancellation.
            // Behind a refused MULTI the commands have run already.
            case EXEC -> Interrupts.isCancelled() && (held.wire.acceptsMulti() || !session.isInMulti());
            default -> Interrupts.isCancelled();
        };
    }

    /** Once sent it would be called off, which takes rights that the user may lack. */
    private boolean outlastsGrace(CommandArguments command, CommandKind kind) {
        return kind == CommandKind.BLOCKING
                && held.node.isClosing()
                && !session.isInMulti()
                && CommandKind.blockMillis(command) > held.node.graceMillisLeft();
    }

    private void prepare() {
        held.prepare(lent);
        resp2 = protocol == RedisProtocol.RESP3 && held.wire.lacksResp3() ? new Resp2Replies() : null;
        used = true;
    }

    @Override
    void beginReading(int replies) {
        if (!held.isHeld() && owed.mayWrite()) {
            throw new IllegalStateException(
                    "This connection has gone back to the pool with replies unread. Their commands may have run.");
        }
        held.checkUsable();
        requireListener();
        if (owed.mayCross(replies)) {
            forceDisconnect();
            throw shared("it is now closed. Their commands may have run");
        }
        if (unflushed) {
            try {
                unflushed = false;
                held.wire.setSoTimeout(timeoutMillis);
                held.wire.flush();
            } catch (RuntimeException | Error e) {
                held.failed = true;
                throw fail(e);
            }
        }
    }

    @Override
    void readRefused() {
        if (subscription == null) {
            forceDisconnect();
        }
    }

    private void requireListener() {
        if (subscription instanceof Subscription current && current.listener != Thread.currentThread()) {
            throw shared("only that thread can read from it");
        }
    }

    @Override
    @Nullable
    Object next(boolean direct) {
        held.checkUsable();
        Subscription current = subscription;
        Object reply = current != null ? nextMessage(current) : nextReply(direct);
        if (reply instanceof JedisDataException error) {
            session.receivedError();
            held.node.failed(error);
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
            held.failed = true;
            held.failure = e;
            forceDisconnect();
            throw e;
        }
    }

    private @Nullable Object nextReply(boolean direct) {
        BlockingWait wait = null;
        try {
            Object reply;
            if (owed.blockMillis() > 0) {
                wait = new BlockingWait(held.node, held.wire);
                reply = wait.await(owed.blockMillis(), timeoutMillis, owed.count.get() == 1);
                if (wait.mayBeUnblockedLater()) {
                    session.sent(CommandKind.ALTERING);
                }
            } else {
                held.wire.setSoTimeout(
                        waitForEver ? held.node.settings.config().getBlockingSocketTimeoutMillis() : timeoutMillis);
                reply = held.wire.read();
            }
            if (owed.mayWrite() && !(reply instanceof JedisDataException)) {
                writes++;
                held.node.replicaWait.wrote(held.wire);
            }
            return received(reply);
        } catch (RuntimeException | Error e) {
            if (direct && e instanceof CommandNotRunException && wait != null && !wait.mayBeUnblockedLater()) {
                received(null); // It was called off in good order, so its borrower can still tidy up.
                throw e;
            }
            held.failed = true;
            throw fail(e);
        }
    }

    private @Nullable Object received(@Nullable Object reply) {
        owed.received();
        return resp2 == null ? reply : resp2.received(reply);
    }

    private JedisConnectionException fail(Throwable cause) {
        forceDisconnect();
        JedisConnectionException explained = owed.lost(held.wire, cause);
        held.failure = explained;
        held.node.failed(explained);
        return explained;
    }

    /** For facts about the server. Nothing may be sent on it. */
    Wire wire() {
        return held.wire;
    }

    /** Whether the last command was an EXEC, and its reply has been read. */
    boolean hasJustExecuted() {
        return session.lastWasExec() && owed.count.get() == 0;
    }

    @Override
    public void close() {
        end(true);
    }

    /** Closes the connection for good. */
    void discard() {
        end(false);
    }

    private void end(boolean reusable) {
        // Taken first, so that no other thread's close or refused read can cut the delivery short.
        WireLoan loan = held.giveUp();
        if (loan == null) {
            return;
        }
        boolean sound = false;
        Action<Wire> cleanUp = null;
        try {
            sendLeftoversOrWarn();
            if (reusable && owed.count.get() == 0 && !held.failed && !session.isAltered()) {
                held.wire.setSoTimeout(held.node.settings.config().getSocketTimeoutMillis());
                if (!session.isPristine()) {
                    int database = held.node.settings.config().getDatabase();
                    cleanUp = returned -> session.undo(returned, database);
                }
                sound = true;
            }
        } finally {
            loan.end(sound, cleanUp);
        }
    }

    @Override
    public void disconnect() {
        try {
            if (held.isHeld()) {
                sendLeftovers(false);
            }
        } finally {
            forceDisconnect();
        }
    }

    @Override
    public void forceDisconnect() {
        held.cut();
    }

    private boolean hasLeftovers() {
        return unflushed && owed.isWorthDelivering() && !held.failed;
    }

    /** Sends the writes that nobody has flushed, as Jedis does, unless another thread is in the middle of a call. */
    private void sendLeftovers(boolean awaitReplies) {
        ifAlone(() -> {
            if (hasLeftovers()) {
                held.failed = true;
                owed.deliver(held.wire, timeoutMillis, awaitReplies);
            }
        });
    }

    /** For the calls that never throw in Jedis. */
    private void sendLeftoversOrWarn() {
        try {
            if (hasLeftovers()) { // Asked first, so that closing needs no heap otherwise.
                sendLeftovers(true);
            }
        } catch (JedisConnectionException e) {
            LOG.log(Level.WARNING, "A connection was given up with commands unsent, and sending them failed", e);
        }
    }

    @Override
    public void connect() {
        held.checkUsable();
    }

    @Override
    public boolean isConnected() {
        return held.isUsable();
    }

    @Override
    public boolean isBroken() {
        return held.failed;
    }

    @Override
    public void setBroken() {
        try {
            if (held.isHeld()) {
                sendLeftoversOrWarn();
            }
        } finally {
            held.failed = true;
        }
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
        requireListener(); // A listener calls this before it subscribes.
        waitForEver = true;
    }

    @Override
    public void rollbackTimeout() {
        waitForEver = false;
    }

    @Override
    public String toString() {
        return held.wire.toString();
    }
}
