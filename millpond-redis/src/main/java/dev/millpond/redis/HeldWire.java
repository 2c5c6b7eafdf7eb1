package dev.millpond.redis;

import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisException;

/** Which connection is behind a borrower's handle. The borrower may exchange it while another thread gives it up. */
final class HeldWire {
    Node node;
    /** Still set once it is given up, when it may be another borrower's. */
    volatile Wire wire;

    private final Supplier<@Nullable Node> reroute;
    /** Null once given up. */
    private final AtomicReference<@Nullable WireLoan> loan;

    HeldWire(Node node, WireLoan loan, Supplier<@Nullable Node> reroute) {
        this.node = node;
        this.wire = loan.wire();
        this.loan = new AtomicReference<>(loan);
        this.reroute = reroute;
    }

    boolean isHeld() {
        return loan.get() != null;
    }

    /** The loan, unless it has been given up. */
    WireLoan require() {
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

    /** Exchanges the connection for a live one to the same node, ahead of other waiters. */
    void replace() {
        WireLoan held = require();
        node.exclusive.replace(held);
        adopt(held, held);
    }

    /** False once the client is closed. */
    boolean canReconnect() {
        return reroute.get() != null;
    }

    /** Discards the connection, and borrows one wherever the router now leads. */
    void reconnect(JedisException cause) {
        node.failed(cause);
        WireLoan dead = require();
        dead.discard();
        Node next = reroute.get();
        node = next == null ? node : next;
        adopt(dead, node.exclusive.borrowLive(node.settings.timeout()));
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
