package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.driver.Position;
import dev.millpond.jdbc.internal.route.PrimaryLooks.Look;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Which of the looks at the primary one replica has caught up with, and whether it is worth waiting for the next.
 *
 * <p>Callers use the first group of methods, which take no lock. The rest run under the {@link Replica}'s monitor.
 */
final class ReplicaProgress {
    /** A look that begins this long after the primary's, and finds a commit missing, ends the wait for that one. */
    private static final long PATIENCE = TimeUnit.MILLISECONDS.toNanos(5);
    /** One stall costs only the reads that it holds up. Lateness that lasts this long is a habit. */
    private static final long LATE_ON_END = 4 * PATIENCE;

    private static final int MOST_PENDING = 512;

    /** The number of the last look whose commits it shows, or zero while that is in doubt. */
    private volatile long covered;
    /** When that look began. */
    private volatile long coveredAt;
    /** The last look that it was late for. */
    private volatile long overdue;
    /** It has kept callers waiting in vain, so nobody waits for it until it has been in time again. */
    private volatile boolean slow;

    private volatile long behindBy;
    private volatile long doubtedAt = System.nanoTime();

    /** The looks that it has not caught up with, oldest first. */
    private final Deque<Look> pending = new ArrayDeque<>();

    private @Nullable Long lateSince;
    private String primaryServer = "";
    /** One of its positions, to be compared with the first look at the primary after the one numbered here. */
    private @Nullable Position probe;

    private long probedAfter;
    private @Nullable Boolean follows;

    // For callers.

    boolean hasReached(long number) {
        return covered >= number;
    }

    /** Whether it shows the look numbered {@code least}, and one that began no earlier than {@code time}. */
    boolean hasReached(long least, long time) {
        long at = coveredAt;
        return covered >= least && at - time >= 0;
    }

    /** Whether it lacks that look, and is likely to have it in a moment. */
    boolean mayReach(long number) {
        long reached = covered;
        return !slow && reached > 0 && reached < number && overdue < number;
    }

    /** For how many nanoseconds it is known to have lacked a commit. */
    long behindBy() {
        return behindBy;
    }

    void giveUp() {
        slow = true;
    }

    /** Nothing that was seen of it before now counts. */
    void doubt() {
        doubtedAt = System.nanoTime();
        covered = 0;
    }

    // For the watches.

    /** Whether its history is the primary's, or null if that is not known yet. */
    @Nullable
    Boolean follows() {
        return follows;
    }

    /** When the oldest look that it lacks ended, or null if it lacks none. */
    @Nullable
    Long lackingSince() {
        return pending.isEmpty() ? null : pending.getFirst().ended();
    }

    void forget() {
        covered = 0;
        probe = null;
        follows = null;
    }

    /** Returns whether only a look at the primary is missing, to tell if it follows. */
    boolean replicaSaw(@Nullable Position applied, long looksBegun) {
        if (probe == null) {
            probe = applied;
            probedAfter = looksBegun;
        }
        return follows == null && probe != null;
    }

    void primarySaw(Look look) {
        if (!look.sight().server().equals(primaryServer)) {
            primaryServer = look.sight().server();
            pending.clear();
            follows = null;
        }
        if (look.sight().position() instanceof Position committed) {
            thinOut();
            pending.add(look);
            if (probe != null && look.number() > probedAfter) {
                follows = probe.follows(committed);
                probe = null;
            }
        }
    }

    private void thinOut() {
        if (pending.size() >= MOST_PENDING) {
            for (int i = 0; i < MOST_PENDING / 2; i++) {
                pending.add(pending.remove());
                pending.remove();
            }
        }
    }

    /** Takes in where the replica was at {@code asOf} or later. Returns whether that may end a caller's wait. */
    boolean update(@Nullable Position applied, long asOf) {
        long coveredBefore = covered;
        long overdueBefore = overdue;
        boolean wasSlow = slow;
        if (applied != null && Boolean.TRUE.equals(follows) && asOf - doubtedAt >= 0) {
            advance(applied, asOf);
        }
        behindBy = pending.isEmpty() ? 0 : Math.max(0, asOf - pending.getFirst().ended());
        if (behindBy > PATIENCE) {
            noteLateness(asOf);
        }
        return covered != coveredBefore || overdue != overdueBefore || slow != wasSlow;
    }

    private void advance(Position applied, long asOf) {
        Look reached = null;
        if (!pending.isEmpty() && pending.getLast().isShownAt(applied)) {
            reached = pending.getLast();
            pending.clear();
        }
        while (!pending.isEmpty() && pending.getFirst().isShownAt(applied)) {
            reached = pending.remove();
        }
        if (reached == null) {
            return;
        }
        // In this order, a caller who reads them the other way round never takes it for fresher than it is.
        covered = reached.number();
        if (asOf - doubtedAt < 0) {
            covered = 0;
        }
        coveredAt = reached.began();
        if (reached.number() > overdue) {
            lateSince = null;
            slow = false;
        }
    }

    private void noteLateness(long asOf) {
        for (Look look : pending.reversed()) {
            if (asOf - look.ended() > PATIENCE) {
                overdue = look.number();
                break;
            }
        }
        if (lateSince == null) {
            lateSince = asOf - behindBy;
        }
        if (asOf - lateSince > LATE_ON_END) {
            slow = true;
        }
    }
}
