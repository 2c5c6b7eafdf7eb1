package dev.millpond.redis;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.JedisSocketFactory;
import redis.clients.jedis.exceptions.JedisDataException;

/**
 * A connection that admits one thread at a time, and throws at a second. Jedis often sends and reads in two calls, so
 * this alone does not keep replies from crossing: the subclass must also check whose replies are owed.
 */
@SuppressWarnings("ReferenceEquality") // Threads have no other equality.
abstract class GuardedConnection extends Connection {
    private static final AtomicReferenceFieldUpdater<GuardedConnection, @Nullable Thread> USER =
            AtomicReferenceFieldUpdater.newUpdater(GuardedConnection.class, Thread.class, "user");

    /** Rises whenever the server accepts a command that may change data. */
    long writes;

    /** The thread that is inside a send or a read. Cleared by a plain write, which even a full stack allows. */
    private volatile @Nullable Thread user;

    GuardedConnection(JedisSocketFactory sockets) {
        super(sockets);
    }

    /** Refuses a command that expects the next reply to be its own, if that is not so. */
    abstract void requireIdle();

    /** Sends what is buffered, if this thread may go on to read so many replies. */
    abstract void beginReading(int replies);

    /** Hears that a read was refused. Its reply is still owed, and would answer that thread's next command. */
    abstract void readRefused();

    /** The next reply, which may be an error. It is {@code direct} if no pipeline keeps a place for it. */
    abstract @Nullable Object next(boolean direct);

    /** Runs an action as the only thread on this connection. */
    final <T extends @Nullable Object> T alone(Supplier<T> action) {
        return alone(false, action);
    }

    private <T extends @Nullable Object> T alone(boolean reading, Supplier<T> action) {
        Thread self = Thread.currentThread();
        if (user == self) {
            return action.get();
        }
        if (!USER.compareAndSet(this, null, self)) {
            if (reading) {
                readRefused();
                throw shared("this call cannot read its replies. Their commands may have run");
            }
            throw shared("this call was refused");
        }
        try {
            return action.get();
        } finally {
            user = null;
        }
    }

    /** Runs an action only if no thread is on this connection. */
    final void ifAlone(Runnable action) {
        if (USER.compareAndSet(this, null, Thread.currentThread())) {
            try {
                action.run();
            } finally {
                user = null;
            }
        }
    }

    final IllegalStateException shared(String outcome) {
        return new IllegalStateException("Another thread is using this " + this + ", so " + outcome
                + ". Borrow one for each thread or coroutine, or call the client itself.");
    }

    @Override
    public final <T> T executeCommand(CommandObject<T> command) {
        return alone(() -> {
            requireIdle();
            long before = writes;
            try {
                return super.executeCommand(command);
            } catch (CommandNotRunException e) {
                throw writes == before ? e : Node.afterHook(e);
            }
        });
    }

    @Override
    public final Object executeCommand(CommandArguments command) {
        return alone(() -> {
            requireIdle();
            return super.executeCommand(command);
        });
    }

    /** Left to {@link #beginReading}, which always follows. */
    @Override
    protected final void flush() {}

    @Override
    public final List<Object> getMany(int count) {
        return alone(true, () -> {
            beginReading(count);
            List<Object> replies = new ArrayList<>(count);
            while (replies.size() < count) {
                replies.add(next(false));
            }
            return replies;
        });
    }

    @Override
    protected final @Nullable Object readProtocolWithCheckingBroken() {
        boolean direct = user == Thread.currentThread();
        Object reply = alone(true, () -> {
            beginReading(1);
            return next(direct);
        });
        if (reply instanceof JedisDataException error) {
            throw error;
        }
        return reply;
    }
}
