package dev.millpond.pool;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A full pool in which every holder is in the queue.
 *
 * <p>A borrower that passed its lease to another thread looks just the same, for as long as that thread likes. So the
 * deadlock is certain only if every loan is a call of {@link Pool#use}, which nobody else can end.
 *
 * @param victim the holder whose wait would run out first
 */
record Deadlock<T>(int threads, boolean certain, Waiter<T> victim) {
    /** Time for the others to finish, if their waits would run out together with the victim's. */
    private static final long HEAD_START = TimeUnit.MILLISECONDS.toNanos(200);

    static <T> @Nullable Deadlock<T> find(List<Slot<T>> slots, WaitQueue<T> queue, boolean reclaims) {
        Set<Thread> holders = new HashSet<>();
        boolean certain = !reclaims;
        for (Slot<T> slot : slots) {
            if (slot.isUnlentSpare()) {
                continue;
            }
            certain &= slot.isConfined();
            if (!slot.isHeld() || !(slot.holder() instanceof Thread holder)) {
                return null;
            }
            holders.add(holder);
        }
        List<Waiter<T>> waiting = queue.waitersAmong(holders);
        if (waiting.size() < holders.size()) {
            return null;
        }
        Waiter<T> victim = waiting.stream()
                .min((one, other) -> Long.signum(one.deadline - other.deadline))
                .orElseThrow();
        return new Deadlock<>(holders.size(), certain, victim);
    }

    /**
     * Whether to end the victim's wait, so that the rest can go on: now if the deadlock is certain, or else at the last
     * moment. A lone thread has nobody to help, and its timeout tells it why.
     */
    boolean isDue(long now) {
        long headStart = Math.min(HEAD_START, (victim.deadline - victim.since) / 10);
        return threads > 1 && (certain || victim.deadline - now <= headStart);
    }

    void endVictimsWait(String pool, WaitQueue<T> queue) {
        if (certain) {
            queue.refuse(victim, () -> new PoolException.Deadlock(Messages.deadlock(pool, threads)));
        } else {
            victim.expire();
        }
    }
}
