package dev.millpond.pool;

import dev.millpond.pool.internal.Classes;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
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
    /** For a guess, or if some holders are not waiting for a lock, and so may only be slow. */
    private static final long STILL_IF_UNSURE = TimeUnit.MILLISECONDS.toNanos(300);
    /** How long the holder of a spare is given to end the stall. */
    private static final long SPARES_TURN = TimeUnit.SECONDS.toNanos(1);
    /** Between two searches, also if an error ends the first. */
    private static final long LONGEST_PAUSE = TimeUnit.SECONDS.toNanos(5);

    static {
        Classes.initialize(LockOwners.Role.class);
    }

    private final Slots<T> slots;
    private final WaitQueue<T> queue;
    private final Spares<T> spares;
    private final PoolThreads threads;
    private final Consumer<LongConsumer> underLock;

    private long served = -1;
    private long stillSince;
    private long nextSearch = System.nanoTime();
    /** The id of the thread that was last found. */
    private long lastOwner;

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
            startSearch(now);
        }
    }

    /** {@code chosenFor} is null unless it has a spare. */
    private record Holder(
            Thread thread, long heldFor, @Nullable List<StackTraceElement> chosenFor) {}

    private void startSearch(long now) {
        List<Holder> holders = new ArrayList<>();
        for (Slot<T> slot : slots.list()) {
            if (slot.isHeld() && slot.holder() instanceof Thread thread) {
                holders.add(new Holder(thread, slot.heldFor(now), slot.chosenFor));
            }
        }
        List<Waiter<T>> late = queue.late();
        boolean longStill = now - stillSince >= STILL_IF_UNSURE;
        long likeliest = lastOwner;
        nextSearch = now + LONGEST_PAUSE;
        threads.execute(() -> {
            long began = System.nanoTime();
            LockOwners.Owner<T> owner = search(holders, late, longStill, likeliest);
            // Reading thousands of stacks takes time, so searches get a fifth of a core at most.
            long pause =
                    Math.clamp(4 * (System.nanoTime() - began), owner == null ? Housekeeper.TICK : 0, LONGEST_PAUSE);
            underLock.accept(then -> {
                spares.wantedBy = owner;
                lastOwner = owner == null ? lastOwner : owner.waiter().thread.threadId();
                nextSearch = then + pause;
            });
        });
    }

    private static <T> LockOwners.@Nullable Owner<T> search(
            List<Holder> holders, List<Waiter<T>> late, boolean longStill, long lastOwner) {
        List<Thread> blocked = new ArrayList<>();
        Set<List<StackTraceElement>> inVain = new HashSet<>();
        for (Holder holder : holders) {
            if (LockOwners.isBlocked(holder.thread)) {
                blocked.add(holder.thread);
                if (holder.chosenFor != null) {
                    inVain.add(holder.chosenFor);
                }
            } else if (!longStill || (holder.chosenFor != null && holder.heldFor < SPARES_TURN)) {
                return null;
            }
        }
        // An owner that runs several statements queues last each time, behind what may be thousands of stacks.
        List<Waiter<T>> again = late.stream()
                .filter(waiter -> waiter.thread.threadId() == lastOwner)
                .toList();
        LockOwners.Owner<T> same = again.isEmpty() ? null : LockOwners.find(blocked, again, inVain, LockOwners.GUESS);
        return same != null ? same : LockOwners.find(blocked, late, inVain, scoreLimit(holders, longStill));
    }

    /** The owner may not have joined the queue yet, so the weaker the evidence, the more spares it must leave. */
    private static int scoreLimit(List<Holder> holders, boolean longStill) {
        long lent = holders.stream().filter(holder -> holder.chosenFor != null).count();
        if (!longStill || lent >= Spares.MOST - 2) {
            return LockOwners.GUESS;
        }
        return lent >= Spares.MOST / 2 ? LockOwners.REPEATED_GUESS : LockOwners.NONE;
    }
}
