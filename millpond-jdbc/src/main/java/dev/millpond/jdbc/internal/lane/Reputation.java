package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.driver.Pipeline;
import java.util.concurrent.TimeUnit;

/**
 * Whether one text of SQL has been quick and small enough to share a batch. A text starts outside, and earns its place
 * by running alone. It is a hint, so races on it do no harm.
 */
public final class Reputation {
    /** A read, or a whole batch, that keeps the server busier than this is slow. */
    public static final long SLOW_NANOS = TimeUnit.MILLISECONDS.toNanos(Pipeline.LIMIT_MILLIS) / 2;

    public static final long LARGE_BYTES = 64 * 1024;

    /** So many bad runs in a row cost a text its place. One slow run is more often the client's pause than the server's. */
    private static final int STREAK = 3;

    private static final int TRUSTED = 1 - STREAK;

    /** A batch that a text has cut short was work for nothing, so that text needs a long run of luck. */
    private static final int AFTER_OVERRUN = 32;

    /** How many more quick runs it needs. */
    private int doubt = 1;

    public boolean isQuick() {
        return doubt <= 0;
    }

    public void ranWell() {
        // Every caller comes through here, so write only on a change.
        if (doubt > TRUSTED) {
            doubt = doubt > 1 ? doubt - 1 : TRUSTED;
        }
    }

    void trust() {
        if (doubt != TRUSTED) {
            doubt = TRUSTED;
        }
    }

    /** It was slow, failed, or could not be answered from a batch. */
    public void ranBadly() {
        if (doubt < STREAK) {
            doubt++;
        }
    }

    public void wasLarge() {
        doubt = Math.max(doubt, STREAK);
    }

    void overran() {
        doubt = AFTER_OVERRUN;
    }
}
