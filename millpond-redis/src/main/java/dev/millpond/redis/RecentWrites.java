package dev.millpond.redis;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The servers that took the writes which one thread's next WAIT speaks of. Times are those of {@code System.nanoTime}. */
final class RecentWrites {
    /**
     * How long a WAIT speaks of a write that another has followed. Without an end, every pooled thread that had ever
     * written would get one false alarm, perhaps days after a failover.
     */
    static final long RECENT = TimeUnit.MINUTES.toNanos(1);

    /** That of the last write or WAIT, if either was noted. */
    @Nullable
    String server;

    private long lastIsRecentUntil;
    private long scatteredUntil;

    RecentWrites(long now) {
        lastIsRecentUntil = now;
        scatteredUntil = now;
    }

    void wrote(String to, long now) {
        if (!to.equals(server)) {
            server = to;
            scatteredUntil = lastIsRecentUntil;
        }
        lastIsRecentUntil = now + RECENT;
    }

    /** Whether a recent write went to another server than the last. */
    boolean areScattered(long now) {
        return scatteredUntil - now > 0;
    }

    /** Notes that a WAIT has confirmed the writes so far, or told of their loss. */
    void settled(long now) {
        lastIsRecentUntil = now;
        scatteredUntil = now;
    }
}
