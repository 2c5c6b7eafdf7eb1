package dev.millpond.coroutine;

import dev.millpond.coroutine.Select.Case;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One use of a {@link Select}. It holds the locks of all its channels at once, so what it sees is one moment: the case
 * that it picks really is the first that is ready, and nothing slips in between looking and joining the queues.
 */
@SuppressWarnings("ReferenceEquality") // Marks and channels are compared by identity.
final class Selection<R extends @Nullable Object> {
    private static final Comparator<ChannelCore> BY_ID = (one, other) -> Long.compare(one.id, other.id);

    private final Case<R>[] cases;
    private final int count;
    private final ChannelCore[] lockOrder;
    private final boolean skipClosed;
    private @Nullable Object outcome;

    Selection(Case<R>[] cases, int count, ChannelCore[] lockOrder, boolean skipClosed) {
        this.cases = cases;
        this.count = count;
        this.lockOrder = lockOrder;
        this.skipClosed = skipClosed;
    }

    /** Each channel once, in an order on which all selects agree, so that they cannot deadlock. */
    static ChannelCore[] lockOrder(Case<?>[] cases, int count) {
        var channels = new ChannelCore[count];
        boolean ascending = true;
        for (int i = 0; i < count; i++) {
            channels[i] = cases[i].channel();
            ascending &= i == 0 || channels[i - 1].id < channels[i].id;
        }
        if (ascending) {
            return channels;
        }
        Arrays.sort(channels, BY_ID);
        int distinct = 1;
        for (ChannelCore channel : channels) {
            if (channel != channels[distinct - 1]) {
                channels[distinct++] = channel;
            }
        }
        return distinct == count ? channels : Arrays.copyOf(channels, distinct);
    }

    /** The popped item, {@code PUSHED} or {@code CLOSED}, for the case that {@link #complete} returned. */
    @Nullable
    Object outcome() {
        return outcome;
    }

    /** Returns the case that completed; or null if the time ran out or the thread was interrupted. */
    @Nullable
    Case<R> complete(long nanos) {
        // The first case outranks the rest, so it can win without a look at them.
        Case<R> first = cases[0];
        outcome = first.channel().transfer(first.item(), 0);
        if (ends(first)) {
            return first;
        }
        long start = Waits.start(nanos);
        Case<R> completed;
        do {
            completed = attemptAll(nanos, start);
        } while (completed != null && !ends(completed));
        return completed;
    }

    private boolean ends(Case<R> tried) {
        return outcome != null && !(outcome == FrontSlots.CLOSED && skipClosed && tried.whenClosed() == null);
    }

    private @Nullable Case<R> attemptAll(long nanos, long start) {
        @Nullable Waiter[] waiters;
        Waiter leader = null;
        lockAll();
        try {
            int skipped = 0;
            for (int i = 0; i < count; i++) {
                outcome = cases[i].channel().attempt(cases[i].item());
                if (ends(cases[i])) {
                    return cases[i];
                }
                skipped += outcome == null ? 0 : 1;
            }
            if (skipped == count) {
                throw new ChannelClosedException("The channels of all " + count + " case(s) of a select are closed");
            }
            if (nanos == 0) {
                return null;
            }
            // All are made before any is queued, so that running out of memory leaves none behind.
            waiters = new Waiter[count];
            for (int i = 0; i < count; i++) {
                if (!cases[i].channel().closed) {
                    waiters[i] = new Waiter(cases[i].item(), leader, i);
                    leader = leader == null ? waiters[i] : leader;
                }
            }
            for (int i = 0; i < count; i++) {
                Waiter waiter = waiters[i];
                if (waiter != null) {
                    cases[i].channel().enqueue(waiter);
                }
            }
        } finally {
            unlockAll();
        }
        return await(waiters, Objects.requireNonNull(leader), nanos, start);
    }

    private @Nullable Case<R> await(@Nullable Waiter[] waiters, Waiter leader, long nanos, long start) {
        ChannelCore pacer = lockOrder[0];
        if (pacer.pacing.shouldSpin()) {
            pacer.pacing.spun(leader.spin(pacer.pauseNanos(), pacer.pacing));
        }
        leader.park(this, nanos, start);
        int winner = leader.winner();
        if (winner != Waiter.ABANDONED) {
            cases[winner].channel().makeWay();
        }
        for (int i = 0; i < count; i++) {
            Waiter waiter = waiters[i];
            if (waiter != null) {
                cases[i].channel().leave(waiter);
                if (i == winner) {
                    outcome = waiter.item;
                }
            }
        }
        return winner == Waiter.ABANDONED ? null : cases[winner];
    }

    /** Never sleeps with a lock in hand: that channel would stand still until this thread next got a carrier. */
    private void lockAll() {
        int held = 0;
        while (held < lockOrder.length) {
            ChannelCore next = lockOrder[held];
            if (held == 0) {
                next.lock();
                held++;
            } else if (next.lockWithoutSleeping()) {
                held++;
            } else {
                while (held > 0) {
                    lockOrder[--held].unlock();
                }
                next.lock();
                next.unlock();
            }
        }
    }

    private void unlockAll() {
        Thread served = null; // At most one case has completed, so there is at most one.
        for (ChannelCore channel : lockOrder) {
            Thread thread = channel.release();
            served = thread == null ? served : thread;
        }
        if (served != null) {
            Parking.current.unpark(served);
        }
    }

    @Override
    public String toString() {
        return Arrays.toString(lockOrder); // For Co.tree().
    }
}
