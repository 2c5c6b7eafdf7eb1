package dev.millpond.coroutine;

import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/**
 * Waits on several pushes and pops at once. Exactly one completes: the first, in the order of the cases, that is ready.
 * Its handler then runs on the calling thread, and gives the result.
 *
 * {@snippet :
 * String event = new Select<String>()
 *         .onPop(orders, order -> "received " + order)
 *         .onPush(receipts, receipt, () -> "sent")
 *         .await(Duration.ofSeconds(1), () -> "idle");
 * }
 *
 * <p>A case is also ready when its channel is closed (for a pop, closed and drained). The select then throws
 * {@link ChannelClosedException}, unless the case has a handler for that or {@link #skipClosed} is set. A handler's
 * checked exception, other than an interrupt, is wrapped in {@link CoroutineException}.
 *
 * <p>Once its cases have been added, a select can be used again and again, also by several threads at once.
 */
public final class Select<R extends @Nullable Object> {
    /** Pushes {@code item}, or pops if that is null. {@code handler} takes the outcome. */
    record Case<R extends @Nullable Object>(
            Channel<?> channel,
            @Nullable Object item,
            Mapper<Object, ? extends R> handler,
            @Nullable Callable<? extends R> whenClosed) {}

    @SuppressWarnings("unchecked") // Holds only what add() puts there.
    private Case<R>[] cases = (Case<R>[]) new Case<?>[2];

    private int count;
    private boolean skipClosed;
    private volatile ChannelCore @Nullable [] lockOrder;

    /** A select with no cases yet. */
    public Select() {}

    /** Adds a case that pops from {@code channel}. */
    public <T> Select<R> onPop(Channel<T> channel, Mapper<? super T, ? extends R> handler) {
        return add(channel, null, untyped(handler), null);
    }

    /** Adds a case that pops from {@code channel}, or calls {@code whenClosed} once it is closed and drained. */
    public <T> Select<R> onPop(
            Channel<T> channel, Mapper<? super T, ? extends R> handler, Callable<? extends R> whenClosed) {
        return add(channel, null, untyped(handler), Objects.requireNonNull(whenClosed, "whenClosed"));
    }

    /** Adds a case that pushes {@code item} to {@code channel}. */
    public <T> Select<R> onPush(Channel<T> channel, T item, Callable<? extends R> handler) {
        Objects.requireNonNull(handler, "handler");
        return add(channel, Channel.checked(item), _ -> handler.call(), null);
    }

    /** Passes over closed channels whose cases have no handler for that, and throws only when no case is left. */
    public Select<R> skipClosed() {
        skipClosed = true;
        return this;
    }

    /** Waits for a case to complete, and returns what its handler does. */
    public R await() throws InterruptedException {
        return interruptibly(Waits.FOREVER, null);
    }

    /** Like {@link #await()}; if the time runs out first, no case completes and {@code onTimeout} gives the result. */
    public R await(Duration timeout, Callable<? extends R> onTimeout) throws InterruptedException {
        return interruptibly(Waits.nanos(timeout), Objects.requireNonNull(onTimeout, "onTimeout"));
    }

    /**
     * Completes a case if one is ready now; otherwise {@code otherwise} gives the result. Only a handler can make this
     * throw {@code InterruptedException}.
     */
    public R orElse(Callable<? extends R> otherwise) throws InterruptedException {
        Objects.requireNonNull(otherwise, "otherwise");
        var selection = selection();
        return handle(selection.complete(0), selection.outcome(), otherwise);
    }

    @SuppressWarnings("ReferenceEquality") // Marks are told from items by identity.
    private R interruptibly(long nanos, @Nullable Callable<? extends R> onTimeout) throws InterruptedException {
        var selection = selection();
        Waits.throwIfInterrupted();
        Case<R> completed;
        try {
            completed = selection.complete(nanos);
        } catch (ChannelClosedException allClosed) {
            Waits.throwIfCancelled();
            throw allClosed;
        }
        if (completed == null || selection.outcome() == FrontSlots.CLOSED) {
            Waits.throwIfCancelled();
        }
        return handle(completed, selection.outcome(), onTimeout);
    }

    @SuppressWarnings("ReferenceEquality") // Marks are told from items by identity.
    private R handle(@Nullable Case<R> completed, @Nullable Object outcome, @Nullable Callable<? extends R> fallback)
            throws InterruptedException {
        try {
            if (completed == null) {
                return Objects.requireNonNull(fallback).call();
            }
            if (outcome != FrontSlots.CLOSED) {
                return completed.handler().apply(Objects.requireNonNull(outcome));
            }
            if (completed.whenClosed() != null) {
                return completed.whenClosed().call();
            }
            throw ChannelClosedException.on(completed.channel(), completed.item() != null);
        } catch (InterruptedException e) {
            throw e;
        } catch (Exception e) {
            throw CoroutineException.unchecked(e);
        }
    }

    Selection<R> selection() {
        if (count == 0) {
            throw new IllegalStateException("This select has no cases. Add one with onPop or onPush.");
        }
        ChannelCore[] order = lockOrder;
        if (order == null) {
            lockOrder = order = Selection.lockOrder(cases, count);
        }
        return new Selection<>(cases, count, order, skipClosed);
    }

    private Select<R> add(
            Channel<?> channel,
            @Nullable Object item,
            Mapper<Object, ? extends R> handler,
            @Nullable Callable<? extends R> whenClosed) {
        var added = new Case<R>(Objects.requireNonNull(channel, "channel"), item, handler, whenClosed);
        if (count == cases.length) {
            cases = Arrays.copyOf(cases, 2 * count);
        }
        cases[count++] = added;
        if (lockOrder != null) {
            lockOrder = null;
        }
        return this;
    }

    @SuppressWarnings("unchecked") // It is given only items from the channel that it was added with.
    private Mapper<Object, ? extends R> untyped(Mapper<?, ? extends R> handler) {
        return (Mapper<Object, ? extends R>) Objects.requireNonNull(handler, "handler");
    }
}
