package dev.millpond.jdbc;

import java.time.Duration;

/**
 * A snapshot of one replica.
 *
 * {@snippet :
 * for (ReplicaStats replica : db.replicas()) {
 *     System.out.println(replica.name() + " is " + replica.state() + ", " + replica.lag() + " behind");
 * }
 * }
 *
 * @param name the name of its pool, such as {@code shop-replica-1}
 * @param lag for how long it is known to have lacked a commit of the primary; zero without positions
 * @param reads how many reads were sent to it
 */
public record ReplicaStats(String name, State state, Duration lag, long reads) {
    /** Whether a replica gets reads, and if not, why. */
    public enum State {
        /** It gets the reads for which it is fresh enough. */
        READY,
        /** It has not yet been compared with the primary. */
        STARTING,
        /** It cannot be reached, or does not answer. */
        DOWN,
        /** It lags by over a second more than {@code replicaLag}, as when its replay is paused. */
        BEHIND,
        /** It is not a replica, or no longer one. */
        PROMOTED,
        /** Its history is not the primary's: it belongs to another cluster, or has not followed a failover. */
        FOREIGN,
        /** It or the primary gives no replication position, and {@code replicaLag} is zero. */
        NO_POSITION
    }
}
