package dev.millpond.jdbc.internal.sql;

import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Gets the stamp of some names in the quicker of two ways. Following each name is best for a few in a large catalog.
 * Where each is in a thousand schemas, it is far quicker to see that the catalog as a whole has not changed.
 * Thread-safe.
 */
final class Stamps {
    /** A quicker stamp is not worth a second way. */
    private static final long SLOW = TimeUnit.MILLISECONDS.toNanos(100);
    /** Then the names are followed again, in case that was slow only by chance. */
    private static final int MOST_SKIPS = 64;

    /** The entries were right when the catalog had this stamp. */
    private record Match(Entries entries, long whole, int skips) {}

    private final AtomicReference<@Nullable Match> match = new AtomicReference<>();
    private volatile long byNames;
    private final AtomicLong byWhole = new AtomicLong();

    /** @param expected the stamp that the names have if the entries are right */
    @SuppressWarnings("ReferenceEquality")
    long of(List<Name> names, long expected, Entries entries, CatalogReader reader) throws SQLException {
        if (names.isEmpty()) {
            return reader.stamp(names);
        }
        Match last = match.get();
        Long whole = null;
        if (byNames > SLOW && byNames > byWhole.get()) {
            long began = System.nanoTime();
            whole = reader.wholeStamp();
            byWhole.set(System.nanoTime() - began);
            if (last != null && last.entries == entries && last.whole == whole && last.skips < MOST_SKIPS) {
                match.compareAndSet(last, new Match(entries, whole, last.skips + 1));
                return expected;
            }
        }
        long began = System.nanoTime();
        long stamp = reader.stamp(names);
        byNames = System.nanoTime() - began;
        // One slow answer must not rule the other way out for good.
        byWhole.updateAndGet(nanos -> nanos - nanos / 16);
        match.compareAndSet(last, whole != null && stamp == expected ? new Match(entries, whole, 0) : null);
        return stamp;
    }

    /** Has the next stamp follow the names. */
    void forget() {
        match.set(null);
    }
}
