package dev.millpond.pool;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** How opening has gone, and so when to try next. Guarded by the engine's lock. */
final class Backoff {
    private static final long FIRST_RETRY = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long SLOWEST_RETRY = TimeUnit.MILLISECONDS.toNanos(500);
    private static final int LONGEST_TIMEOUT_SCALE = 4;

    private long opened;
    private long firstOpened;
    private long failures;
    /** Null once an open has succeeded since. */
    private @Nullable Throwable lastFailure;

    private boolean rejected;
    private long failedAt;
    private long delay;
    private long retryAt;
    private int timeoutScale = 1;

    long opened() {
        return opened;
    }

    long failures() {
        return failures;
    }

    @Nullable
    Throwable lastFailure() {
        return lastFailure;
    }

    /** The last failure, if it is one that waiting does not cure. */
    @Nullable
    Throwable rejection() {
        return rejected ? lastFailure : null;
    }

    long failedAt() {
        return failedAt;
    }

    boolean isDue(long now) {
        return lastFailure == null || now - retryAt >= 0;
    }

    /** A new pool opens one, lets its first caller get going, and then doubles towards its minimum. */
    long aheadAtOnce(long now) {
        return opened == 0 ? 1 : now - firstOpened < Housekeeper.TICK ? 0 : opened;
    }

    /** Notes an attempt, and returns its time limit. */
    long attempt(long now, long timeout) {
        retryAt = now + delay;
        return Math.min(timeout * timeoutScale, Settings.NEVER);
    }

    void succeeded(long now) {
        if (opened++ == 0) {
            firstOpened = now;
        }
        timeoutScale = 1;
        reset();
    }

    void countFailure() {
        failures++;
    }

    void failed(Throwable failure, boolean timedOut, long now) {
        lastFailure = failure;
        rejected = false;
        failedAt = now;
        timeoutScale = timedOut ? Math.min(timeoutScale * 2, LONGEST_TIMEOUT_SCALE) : timeoutScale;
        delay = Math.clamp(delay * 2, FIRST_RETRY, SLOWEST_RETRY);
        retryAt = now + delay;
    }

    /** A rejection that no caller heard is kept for one who is on the way, who would otherwise cause a second. */
    void rejected(boolean heard) {
        rejected = true;
        retryAt = heard ? retryAt : failedAt + SLOWEST_RETRY;
    }

    void reset() {
        lastFailure = null;
        rejected = false;
        delay = 0;
    }
}
