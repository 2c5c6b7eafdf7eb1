package dev.millpond.pool;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Notices that the queue stands still while holders wait for a lock of the application's, and looks for that lock's owner
 * among the {@linkplain Loan#borrowLate late borrowers}. The owner gets one of the {@link Spares}. Any other waiter could
 * go on to want the lock too, and would then keep the spare. Guarded by the engine's lock, but for the search itself.
 */
final class StallWatch<T> {
    private static final long STILL = 2 * Housekeeper.BEAT;
    private static final long STILL_FOR_A_GUESS = TimeUnit.MILLISECONDS.toNanos(300);
    /** How long the holder of a spare is given to end the stall. */
    private static final long SPARES_TURN = TimeUnit.SECONDS.toNanos(1);
    /** In case an error ends a search. */
    private static final long LONGEST_SEARCH = TimeUnit.SECONDS.toNanos(5);

    private final Slots<T> slots;
    private final WaitQueue<T> queue;
    private final Spares<T> spares;
    private final PoolThreads threads;
    private final Consumer<LongConsumer> underLock;

    private long served = -1;
    private long stillSince;
    private long nextSearch = System.nanoTime();

    StallWatch(
            Slots<T> slots,
            WaitQueue<T> queue,
            Spares<T> spares,
            PoolThreads threads,
            Consumer<LongConsumer> underLock) {
        this.slots = slots;
        this.queue = queue;
        this.spares = spares;
        this.threads = threads;
        this.underLock = underLock;
    }

    /** Call at each beat. */
    void run(long now) {
        long count = queue.hasLate() ? queue.served() : -1;
        if (count != served || count < 0) {
            served = count;
            stillSince = now;
        } else if (now - stillSince >= STILL && now - nextSearch >= 0 && spares.wantedBy == null) {
            searchIfBlocked(now);
        }
    }

    private void searchIfBlocked(long now) {
        List<Thread> blocked = new ArrayList<>();
        boolean spareIsLent = false;
        for (Slot<T> slot : slots.list()) {
            if (slot.isHeld() && slot.holder() instanceof Thread holder) {
                if (LockOwners.isBlocked(holder)) {
                    blocked.add(holder);
                } else if (slot.spare && slot.heldFor(now) < SPARES_TURN) {
                    return;
                }
                spareIsLent |= slot.spare;
            }
        }
        if (!blocked.isEmpty()) {
            // Wrong guesses must not use up the spares.
            boolean guess = !spareIsLent && now - stillSince >= STILL_FOR_A_GUESS;
            List<Waiter<T>> late = queue.late();
            nextSearch = now + LONGEST_SEARCH;
            threads.execute(() -> found(LockOwners.find(blocked, late, waiter -> waiter.thread, guess), now));
        }
    }

    private void found(@Nullable Waiter<T> owner, long began) {
        underLock.accept(now -> {
            spares.wantedBy = owner;
            // Reading thousands of stacks takes time, so searches that find nobody get a tenth of a core at most.
            nextSearch = owner != null ? now : now + Math.max(Housekeeper.TICK, 10 * (now - began));
        });
    }
}
