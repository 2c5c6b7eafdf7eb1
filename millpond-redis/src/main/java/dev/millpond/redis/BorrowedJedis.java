package dev.millpond.redis;

import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.exceptions.JedisConnectionException;

/**
 * A {@link Jedis} with a connection to itself, from {@link MillpondRedis#borrow()}. Like one from a {@code
 * JedisPool}, it speaks RESP2 and <b>adds no key prefix</b>, even if the client has one: give it whole keys.
 *
 * <p>It is for one thread at a time: a call that overlaps another thread's throws {@link IllegalStateException}. So do
 * it and every transaction or pipeline made from it once it is closed.
 *
 * {@snippet :
 * try (BorrowedJedis jedis = redis.borrow()) {
 *     jedis.set("balance", "100");
 *     jedis.waitReplicas(1, 500);
 * }
 * }
 */
public final class BorrowedJedis extends Jedis {
    private final LeasedConnection leased;
    private @Nullable Pipeline pipelined;

    private int database;

    BorrowedJedis(LeasedConnection connection, int database) {
        super(connection);
        this.leased = connection;
        this.database = database;
        connection.lent = true;
    }

    @Override
    protected void checkIsInMultiOrPipeline() {
        super.checkIsInMultiOrPipeline();
        leased.requireIdle();
    }

    /** The client's own database, until {@link #select} chooses another. */
    @Override
    public int getDB() {
        return database;
    }

    @Override
    public String select(int index) {
        String reply = super.select(index);
        database = index;
        return reply;
    }

    @Override
    public Pipeline pipelined() {
        pipelined = super.pipelined();
        return pipelined;
    }

    /**
     * Jedis also calls this as {@code exec()} returns, to send an {@code UNWATCH}. If the connection fails then, {@code
     * exec()} still gives its result, and the next command reports the failure.
     */
    @Override
    public void resetState() {
        boolean afterExec = leased.hasJustExecuted();
        try {
            super.resetState();
        } catch (JedisConnectionException e) {
            if (!afterExec) {
                throw e;
            }
            leased.forceDisconnect();
            super.resetState(); // Without a connection, it only forgets the transaction.
        }
    }

    /**
     * Closes the connection for good instead of returning it. The pool opens another when it needs one. Buffered writes
     * are sent first and their replies awaited, as in {@link #close()}.
     */
    public void discard() {
        leased.discard();
    }

    /**
     * Returns the connection. The next borrower finds no trace of this one's database, {@code WATCH}, {@code MULTI},
     * subscriptions or replies. Closing twice is harmless.
     *
     * <p>An unsynced {@link #pipelined()} is synced first. Any other buffered writes are sent, and this waits for their
     * replies, up to the first blocking command or until the server has been silent for the timeout. If that fails, it
     * logs a warning.
     */
    @Override
    public void close() {
        try {
            if (pipelined != null && connection.isConnected()) {
                pipelined.sync();
            }
        } finally {
            connection.close();
        }
    }
}
