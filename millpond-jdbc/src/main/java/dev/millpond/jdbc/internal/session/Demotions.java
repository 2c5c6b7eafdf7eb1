package dev.millpond.jdbc.internal.session;

import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;

/** Decides when a pool leaves a primary that has turned read-only. */
final class Demotions {
    // New logins may reach the same server. While it stays read-only, the pool is replaced a few times at once, since
    // a switch-over is usually close behind, and from then on at this pace.
    private static final long PACE = TimeUnit.SECONDS.toNanos(1);
    private static final int AT_ONCE = 3;

    private final String poolName;
    private final Runnable evictAll;

    /** Counts the evictions. A session that logged in before the last is to be left. */
    volatile int count;
    /** A pool that has never seen a writable server is on a replica by choice. */
    volatile boolean everWritable;

    private long nextEviction = System.nanoTime();

    Demotions(String poolName, Runnable evictAll) {
        this.poolName = poolName;
        this.evictAll = evictAll;
    }

    /** A session that logged in at {@code countAtLogin} has found its server read-only. */
    void confirmed(int countAtLogin) {
        synchronized (this) {
            long now = System.nanoTime();
            if (countAtLogin != count || nextEviction - now > (AT_ONCE - 1) * PACE) {
                return;
            }
            nextEviction = now + Math.max(0, nextEviction - now) + PACE;
            // First, so that no login that the eviction keeps can have read the old count.
            count = countAtLogin + 1;
        }
        Database.LOG.log(Level.WARNING, "The server of pool " + poolName + " has turned read-only. Reconnecting.");
        evictAll.run();
    }
}
