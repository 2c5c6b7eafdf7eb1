package dev.millpond.net;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** Checks of settings, with errors that name the setting. */
final class Checks {
    /** About 146 years: as good as for ever, and safe to add to {@link System#nanoTime}. */
    private static final long LONGEST_NANOS = Long.MAX_VALUE / 2;

    private Checks() {}

    static int between(String setting, int value, int least, int most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(
                    setting + " must be from " + least + " to " + most + ", but is " + value);
        }
        return value;
    }

    static long positiveNanos(String setting, Duration value) {
        if (!Objects.requireNonNull(value, setting).isPositive()) {
            throw new IllegalArgumentException(setting + " must be positive, but is " + value);
        }
        return nanos(value);
    }

    static long nanos(Duration value) {
        return Math.clamp(TimeUnit.NANOSECONDS.convert(value), 0, LONGEST_NANOS);
    }
}
