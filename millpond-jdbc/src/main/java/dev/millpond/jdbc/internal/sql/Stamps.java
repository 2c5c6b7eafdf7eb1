package dev.millpond.jdbc.internal.sql;

import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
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

    /** These names of the entries were right, with that stamp, when the catalog as a whole had this one. */
    private record Match(Entries entries, Set<Name> names, long stamp, long whole, int skips) {}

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
                // A name that came later may have been read before the last change.
                List<Name> later = names.stream()
                        .filter(name -> !last.names.contains(name))
                        .toList();
                long stamp = last.stamp + (later.isEmpty() ? 0 : reader.stamp(later));
                var next = new Match(entries, new HashSet<>(names), stamp, whole, last.skips + 1);
                match.compareAndSet(last, stamp == expected ? next : null);
                return stamp;
            }
        }
        long began = System.nanoTime();
        long stamp = reader.stamp(names);
        byNames = System.nanoTime() - began;
        // One slow answer must not rule the other way out for good.
        byWhole.updateAndGet(nanos -> nanos - nanos / 16);
        match.compareAndSet(
                last,
                whole != null && stamp == expected ? new Match(entries, new HashSet<>(names), stamp, whole, 0) : null);
        return stamp;
    }
}
