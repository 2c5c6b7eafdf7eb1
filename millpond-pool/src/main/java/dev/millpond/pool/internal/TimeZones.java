package dev.millpond.pool.internal;

import java.time.ZoneId;
import java.util.TimeZone;

/**
 * The JDK reads its time-zone data on first use, which is often the stamp on a first warning. If that warning is about
 * the limit on open files, the read fails, and logging and {@code java.time} throw errors for the rest of the JVM's life.
 */
public final class TimeZones {
    private TimeZones() {}

    /** Reads the data now, while all is well. It leaves the default zone alone: the application may be about to set it. */
    public static void load() {
        // Each of the two APIs reads the file for itself.
        TimeZone.getTimeZone(ZoneId.of("Etc/UTC"));
    }
}
