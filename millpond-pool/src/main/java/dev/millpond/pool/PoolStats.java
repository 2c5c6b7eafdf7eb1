package dev.millpond.pool;

/**
 * A snapshot of a pool. Borrows go on while it is taken, so the split between idle and active may be a moment old.
 *
 * @param maximumSize the limit on open, opening and closing resources together, apart from {@linkplain
 *     Loan#borrowLate spares}
 * @param minimumIdle how many idle resources the pool keeps ready
 * @param size open resources: idle, active, being checked or cleaned, or kept as a spare
 * @param idle resources ready to lend
 * @param active resources that are lent
 * @param opening resources being opened
 * @param closing resources being closed
 * @param waiting callers in the queue
 * @param borrows loans since the pool was built
 * @param timeouts waits that ran out
 * @param opened resources opened
 * @param openFailures attempts to open that failed
 */
public record PoolStats(
        int maximumSize,
        int minimumIdle,
        int size,
        int idle,
        int active,
        int opening,
        int closing,
        int waiting,
        long borrows,
        long timeouts,
        long opened,
        long openFailures) {}
