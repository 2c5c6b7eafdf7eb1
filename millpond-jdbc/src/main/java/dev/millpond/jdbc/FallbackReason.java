package dev.millpond.jdbc;

/**
 * Why a read ran on the primary although there are replicas.
 *
 * {@snippet :
 * long lagging = db.fallbacks().get(FallbackReason.BEHIND);
 * }
 */
public enum FallbackReason {
    /** No replica was known to be fresh enough in time. */
    BEHIND,
    /** Every replica was down, promoted, of another cluster, or not yet known. */
    UNAVAILABLE,
    /** The servers give no replication positions. */
    NO_POSITION,
    /** The statement is not a plain read, or a replica cannot give its isolation level. */
    STATEMENT,
    /** A replica cancelled or refused the read, or was lost during it. */
    FAILED
}
