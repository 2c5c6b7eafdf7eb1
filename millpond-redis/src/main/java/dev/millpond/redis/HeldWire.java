package dev.millpond.redis;

import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Which connection is behind a borrower's handle, and whether it is still fit for use. The borrower may exchange it while
 * another thread cuts it or gives it up.
 */
final class HeldWire {
    Node node;
    /** Still set once it is given up, when it may be another borrower's. */
    volatile Wire wire;

    /** Set by a plain write, which even a full stack allows. */
    volatile boolean failed;

    volatile @Nullable Throwable failure;

    private final RedisProtocol protocol;
    private final Supplier<@Nullable Node> reroute;
    /** Null once given up. */
    private final AtomicReference<@Nullable WireLoan> loan;

    HeldWire(Node node, WireLoan loan, RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        this.protocol = protocol;
        this.node = node;
        this.wire = loan.wire();
        this.loan = new AtomicReference<>(loan);
        this.reroute = reroute;
    }

    boolean isHeld() {
        return loan.get() != null;
    }

    boolean isUsable() {
        return !failed && isHeld();
    }

    void checkUsable() {
        require();
        if (failed) {
            throw new JedisConnectionException(
                    "This connection has failed, and its database, WATCH and MULTI went with it. Close it and borrow another.",
                    failure);
        }
    }

    /** Closes the socket at once, and sends nothing that is buffered. */
    void cut() {
        failed = true; // Before the look at the loan, so that a racing close() discards.
        if (isHeld()) {
            wire.disconnect();
        }
    }

    private WireLoan require() {
        WireLoan held = loan.get();
        if (held == null) {
            throw returned();
        }
        return held;
    }

    /** The loan, for the first caller to end. Null for any other. */
    @Nullable
    WireLoan giveUp() {
        return loan.getAndSet(null);
    }

    /** Readies it for its first command. Until then there is no session to lose, so a dead one can be exchanged. */
    void prepare(boolean borrowerCanLogIn) {
        WireLoan held = require();
        try {
            if (!node.exclusive.isLive(wire)) {
                failed = true; // Until there is a replacement.
                node.exclusive.replace(held);
                adopt(held, held);
                failed = false;
            }
            if (wire.lacksLogin && !borrowerCanLogIn) {
                cut();
                throw wire.noLogin(); // Or a pipeline would hide the refusals in its responses.
            }
        } catch (JedisException e) {
            failure = e;
            throw e;
        }
        wire.speak(protocol);
    }

    /** Whether a subscription should go on: nobody has closed this connection or the client. */
    boolean isWanted() {
        return isUsable() && reroute.get() != null;
    }

    boolean isOnPrimary() {
        return node.exclusive.isCurrent(wire);
    }

    /** Gives a subscription a new connection in place of its dead one, wherever the router now leads. */
    Wire reconnect(JedisException cause) {
        node.failed(cause);
        WireLoan dead = require();
        dead.discard();
        Node next = reroute.get();
        node = next == null ? node : next;
        adopt(dead, node.exclusive.borrowLive(node.settings.timeout()));
        if (wire.lacksLogin) {
            throw wire.noLogin();
        }
        wire.speak(protocol);
        return wire;
    }

    /** Gives the new connection straight back if another thread closed the handle during the wait for it. */
    private void adopt(WireLoan old, WireLoan fresh) {
        wire = fresh.wire();
        if (!loan.compareAndSet(old, fresh)) {
            fresh.end();
            throw returned();
        }
    }

    private static IllegalStateException returned() {
        return new IllegalStateException(
                "This connection has gone back to the pool, and nothing was sent. Borrow another.");
    }
}
