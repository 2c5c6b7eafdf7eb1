package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.OutcomeUnknownException;
import java.io.InputStream;
import java.io.Reader;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.time.temporal.Temporal;
import java.util.Date;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** One caller's wait for the result of one query. */
final class Read {
    static final int LARGEST_BATCH = 64;

    /**
     * The most characters of SQL and parameters in a batch. PostgreSQL's driver writes a whole batch before it reads,
     * so a batch has to fit in the socket buffers or both ends could wait to write.
     */
    static final int BATCH_WEIGHT = 32 * 1024;

    private static final int MOST_CONNECTIONS_LOST = 2;
    private static final Object ABANDONED = new Object();
    private static final VarHandle OUTCOME;

    static {
        try {
            OUTCOME = MethodHandles.lookup().findVarHandle(Read.class, "outcome", Object.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    final Query query;
    final @Nullable Object[] parameters;
    final Thread caller = Thread.currentThread();
    final long started = System.nanoTime();

    /** The caller's limit for the whole read in nanoseconds, or zero for none. */
    final long timeout;

    final int weight;

    /** Whether sending it twice is harmless. */
    final boolean repeatable;

    /**
     * Whether a parameter leaves its type to the server. PostgreSQL's driver describes such a statement when it
     * prepares it, and from then on waits for each reply before it sends the next statement of the batch.
     */
    final boolean untyped;

    // The rest belongs to whoever holds the read: the queue under its lock, or the flight that carries it.

    /** The size of the largest batch that it may join. It shrinks when a batch fails. */
    int limit;

    /** It must wait for a slow lane: it has overrun a quick one, or it could not be stopped and sent again. */
    boolean needsSlowLane;

    /** It takes a quick lane although its query is slow, to find out whether that is still so. */
    boolean onTrial;

    private int connectionsLost;

    /** Null while the caller waits; then {@link Rows}, a {@link Throwable} or {@link #ABANDONED}. */
    private volatile @Nullable Object outcome;

    Read(Query query, @Nullable Object[] parameters, long timeout) {
        this.query = query;
        this.parameters = parameters;
        this.timeout = timeout;
        long characters = query.sql.length();
        boolean anyUntyped = false;
        boolean anyStream = false;
        for (Object parameter : parameters) {
            characters += weigh(parameter);
            anyUntyped |= parameter == null || parameter instanceof Date;
            anyStream |= parameter instanceof InputStream || parameter instanceof Reader;
        }
        weight = (int) Math.min(characters, BATCH_WEIGHT);
        untyped = anyUntyped;
        repeatable = !query.traits.writes() && !anyStream;
        needsSlowLane = !repeatable;
        // With one parameter too few or too many, every later caller in a batch would get its neighbour's.
        boolean shares = query.traits.sharesBatch() && parameters.length == query.traits.parameters();
        limit = shares && weight <= BATCH_WEIGHT / 2 ? LARGEST_BATCH : 1;
    }

    /** Roughly how many characters a parameter takes to send. One of an unfamiliar type fills a batch by itself. */
    private static long weigh(@Nullable Object parameter) {
        if (parameter instanceof Integer || parameter instanceof Long || parameter == null) {
            return 16;
        }
        return switch (parameter) {
            case String text -> 8L + text.length();
            case BigDecimal number -> 8L + number.precision() + Math.abs((long) number.scale());
            case BigInteger number -> 8L + number.bitLength() / 3;
            case byte[] bytes -> 16L + 2L * bytes.length;
            case Object[] elements
            when !(elements instanceof Object[][]) -> {
                long sum = 32;
                for (Object element : elements) {
                    sum += element instanceof Object[] ? BATCH_WEIGHT : weigh(element);
                }
                yield sum;
            }

            default -> {
                if (parameter.getClass().isArray() && !(parameter instanceof Object[])) {
                    yield 32L + 16L * Array.getLength(parameter);
                }
                boolean small = parameter instanceof Number
                        || parameter instanceof Boolean
                        || parameter instanceof Character
                        || parameter instanceof UUID
                        || parameter instanceof Temporal
                        || parameter instanceof Date;
                yield small ? 40 : BATCH_WEIGHT;
            }
        };
    }

    boolean isSlow() {
        return needsSlowLane || (query.isSlow() && !onTrial);
    }

    int largestBatch() {
        return query.goesAlone() ? 1 : limit;
    }

    boolean isOverdue(long now) {
        return timeout != 0 && now - started >= timeout;
    }

    @Nullable
    Object outcome() {
        return outcome;
    }

    /** Hands the caller its rows or its error, and wakes it. Returns false if it has gone. */
    boolean settle(Object result) {
        if (!OUTCOME.compareAndSet(this, (Object) null, result)) {
            return false;
        }
        if (!caller.equals(Thread.currentThread())) {
            LockSupport.unpark(caller);
        }
        return true;
    }

    /** Delivers the failure of a call that held only this read, unless it should go again. Returns whether it did. */
    boolean failsWith(Throwable failure, boolean sessionLost) {
        Throwable error = failure;
        if (sessionLost && failure instanceof SQLException cause) {
            if (!repeatable) {
                error = new OutcomeUnknownException(
                        "Outcome unknown: the connection was lost during a read that is more than a plain query, so it"
                                + " was not sent again. Cause: " + cause.getMessage(),
                        cause);
            } else if (++connectionsLost <= MOST_CONNECTIONS_LOST) {
                return false;
            }
        }
        query.failed();
        settle(error);
        return true;
    }

    /** Gives up. Returns false if the outcome came first. */
    boolean abandon() {
        return settle(ABANDONED);
    }
}
