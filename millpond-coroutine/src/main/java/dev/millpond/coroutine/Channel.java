package dev.millpond.coroutine;

import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/**
 * Passes items between coroutines, or any other threads, in order. Waiters are served in order too.
 *
 * {@snippet :
 * Channel<String> lines = Channel.buffered(16);
 * Co.go(() -> {
 *     try (lines) {
 *         lines.push("hello");
 *     }
 * });
 * for (String line : lines) {
 *     System.out.println(line);
 * }
 * }
 *
 * <p>An operation that does not succeed has no effect, and says why: {@link ChannelClosedException} for a closed
 * channel, {@code false} or an empty {@code Optional} for a timeout, {@link InterruptedException} for cancellation. One
 * that is interrupted just as it succeeds returns normally, with the interrupt status set. Items cannot be null.
 * Whatever a thread did before a push is visible to the thread that pops the item.
 */
@SuppressWarnings("ReferenceEquality") // Marks are told from items by identity.
public final class Channel<T> extends ChannelCore implements Iterable<T>, AutoCloseable {
    /**
     * A channel at one moment.
     *
     * @param length items in the buffer
     * @param capacity 0 for a rendezvous channel, {@link Integer#MAX_VALUE} for an unbounded one
     * @param waitingProducers pushes that wait, including those of selects
     * @param waitingConsumers pops that wait, including those of selects
     * @param pushed items ever accepted
     * @param popped items ever delivered
     * @param closed whether the channel has been closed
     */
    public record Stats(
            int length,
            int capacity,
            int waitingProducers,
            int waitingConsumers,
            long pushed,
            long popped,
            boolean closed) {}

    private Channel(int capacity) {
        super(capacity);
    }

    /** A channel with no buffer: each push waits for its pop. */
    public static <T> Channel<T> rendezvous() {
        return new Channel<>(0);
    }

    /** A channel whose pushes wait while it holds {@code capacity} items. Memory is taken as it fills. */
    public static <T> Channel<T> buffered(int capacity) {
        if (capacity < 0 || capacity > LARGEST_RING) {
            throw new IllegalArgumentException("A channel's capacity must be from 0 to " + LARGEST_RING + ", but is "
                    + capacity + ". For no limit, use Channel.unbounded().");
        }
        return new Channel<>(capacity);
    }

    /** A channel whose pushes never wait. */
    public static <T> Channel<T> unbounded() {
        return new Channel<>(UNBOUNDED);
    }

    /**
     * Pushes an item, waiting for room.
     *
     * @throws ChannelClosedException if the channel is closed, or closes during the wait
     */
    public void push(T item) throws InterruptedException {
        interruptibly(checked(item), Waits.FOREVER);
    }

    /** Like {@link #push(Object)}; false if the time ran out first. */
    public boolean push(T item, Duration timeout) throws InterruptedException {
        return interruptibly(checked(item), Waits.nanos(timeout)) != null;
    }

    /** Like {@link #push(Object)}; false if it would have to wait. */
    public boolean tryPush(T item) {
        return unlessClosed(transfer(checked(item), 0), item) != null;
    }

    /**
     * Pops the oldest item, waiting for one.
     *
     * @throws ChannelClosedException if the channel is closed and drained
     */
    public T pop() throws InterruptedException {
        return Objects.requireNonNull(asItem(interruptibly(null, Waits.FOREVER)));
    }

    /** Like {@link #pop()}; empty if the time ran out first. */
    public Optional<T> pop(Duration timeout) throws InterruptedException {
        return Optional.ofNullable(asItem(interruptibly(null, Waits.nanos(timeout))));
    }

    /** Like {@link #pop()}; empty if it would have to wait. */
    public Optional<T> tryPop() {
        return Optional.ofNullable(asItem(unlessClosed(transfer(null, 0), null)));
    }

    /**
     * Pops until the channel is closed and drained. Several consumers may each have an iterator, and each item goes to
     * one of them. {@code hasNext} waits for an item and takes it; if interrupted, it throws
     * {@link CancellationException} and leaves the interrupt status set.
     */
    @Override
    public Iterator<T> iterator() {
        return new Iterator<>() {
            private @Nullable Object next;

            @Override
            public boolean hasNext() {
                if (next == null && !Thread.currentThread().isInterrupted()) {
                    next = transfer(null, Waits.FOREVER);
                    if (next == CLOSED) {
                        // A producer that was cancelled along with the caller has not finished the stream.
                        Coroutine.catchUpWithScope();
                        next = Thread.currentThread().isInterrupted() ? null : CLOSED;
                    }
                }
                if (next == null) {
                    throw new CancellationException("Interrupted while iterating over " + Channel.this);
                }
                return next != CLOSED;
            }

            @Override
            public T next() {
                if (!hasNext()) {
                    throw new NoSuchElementException(Channel.this + " is closed and drained");
                }
                T item = Objects.requireNonNull(asItem(next));
                next = null;
                return item;
            }
        };
    }

    /** Refuses further pushes, and those that wait. Buffered items can still be popped. Closing again is harmless. */
    @Override
    public void close() {
        closeAndWake();
    }

    /** Whether {@link #close} has been called. Items may be left. */
    public boolean isClosed() {
        return stats().closed();
    }

    /** How many items are in the buffer. */
    public int length() {
        return stats().length();
    }

    /** 0 for a rendezvous channel, {@link Integer#MAX_VALUE} for an unbounded one. */
    public int capacity() {
        return capacity;
    }

    /** Whether the buffer holds no item. A rendezvous channel is always both empty and full. */
    public boolean isEmpty() {
        return length() == 0;
    }

    /** Whether the buffer has no room. */
    public boolean isFull() {
        return length() == capacity;
    }

    /** The length, the waiters and the totals, all from one moment. */
    public Stats stats() {
        return snapshot();
    }

    @Override
    public String toString() {
        return "channel #" + id + " ("
                + switch (capacity) {
                    case 0 -> "rendezvous";
                    case UNBOUNDED -> length() + " items, unbounded";
                    default -> length() + " of " + capacity + " items";
                }
                + ")";
    }

    static Object checked(Object item) {
        return Objects.requireNonNull(item, "A channel cannot carry null. Wrap the item in an Optional.");
    }

    @SuppressWarnings("unchecked") // Only a T is ever pushed.
    @Nullable
    T asItem(@Nullable Object outcome) {
        return (T) outcome;
    }

    /** Checks on entry too, or else a cancelled coroutine whose operations never wait would never stop. */
    private @Nullable Object interruptibly(@Nullable Object item, long nanos) throws InterruptedException {
        Waits.throwIfInterrupted();
        Object outcome = transfer(item, nanos);
        if (outcome == null || outcome == CLOSED) {
            Waits.throwIfCancelled();
        }
        return unlessClosed(outcome, item);
    }

    private @Nullable Object unlessClosed(@Nullable Object outcome, @Nullable Object item) {
        if (outcome == CLOSED) {
            throw ChannelClosedException.on(this, item != null);
        }
        return outcome;
    }
}
