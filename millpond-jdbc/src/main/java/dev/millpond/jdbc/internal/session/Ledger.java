package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.ReplacementReason;
import dev.millpond.jdbc.ResetReason;
import dev.millpond.jdbc.SessionStats;
import dev.millpond.pool.PoolCounter;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** Tells users what one pool does with their sessions and reads: in counts, Flight Recorder events and log lines. */
public final class Ledger {
    /** SQL that is made up at run time must fill neither the log nor the memory. */
    private static final int MOST_WARNINGS = 100;

    /** A runtime made with jlink may lack it. */
    private static final boolean HAS_RECORDER =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    public final Tally<ReadRoute> reads = new Tally<>(ReadRoute.class);

    private final String pool;
    private final UnaryOperator<String> withoutValues;
    private final Tally<ResetReason> resets = new Tally<>(ResetReason.class);
    private final Tally<ReplacementReason> replacements = new Tally<>(ReplacementReason.class);
    private final Tally<PinReason> pins = new Tally<>(PinReason.class);
    private final Set<String> warnedOf = ConcurrentHashMap.newKeySet();

    public Ledger(String pool, UnaryOperator<String> withoutValues) {
        this.pool = pool;
        this.withoutValues = withoutValues;
    }

    public SessionStats stats() {
        return new SessionStats(resets.snapshot(), replacements.snapshot(), pins.snapshot());
    }

    List<PoolCounter> counters() {
        return Stream.of(
                        resets.counters("jdbc.resets", "Sessions cleaned between borrowers"),
                        replacements.counters("jdbc.replacements", "Connections that could not be cleaned"),
                        pins.counters("jdbc.pins", "Shared connections that kept a session until closed"),
                        reads.counters("jdbc.reads", "Reads, by how they reached the server"))
                .flatMap(List::stream)
                .toList();
    }

    void reset(ResetReason reason, @Nullable String sql) {
        resets.add(reason);
        record(reason, sql);
    }

    public void pinned(PinReason reason, @Nullable String sql) {
        pins.add(reason);
        record(reason, sql);
    }

    /** {@code why} completes "because", and ends in a full stop. Without it, nothing is logged. */
    void replaced(ReplacementReason reason, @Nullable String sql, @Nullable String why) {
        replacements.add(reason);
        record(reason, sql);
        if (why != null && isFirst("login", sql)) {
            Database.LOG.log(
                    Level.WARNING,
                    "Pool " + pool + " logs in again after each borrower that changes the session, because " + why
                            + (sql == null ? "" : " The SQL: " + withoutValues.apply(sql)));
        }
    }

    /** Whether {@link #lockLeft} would log anything. */
    boolean wantsToKnowOfLock(String sql) {
        return warnedOf.size() < MOST_WARNINGS && !warnedOf.contains(key("lock", sql));
    }

    void lockLeft(String sql) {
        if (isFirst("lock", sql)) {
            Database.LOG.log(
                    Level.WARNING,
                    "Pool " + pool + " released a session lock that was still held when its connection was closed."
                            + " Keep the connection, or the transaction, for as long as the lock must hold. The SQL: "
                            + withoutValues.apply(sql));
        }
    }

    private boolean isFirst(String kind, @Nullable String sql) {
        return warnedOf.size() < MOST_WARNINGS && warnedOf.add(key(kind, sql));
    }

    private String key(String kind, @Nullable String sql) {
        return sql == null ? kind : kind + withoutValues.apply(sql);
    }

    private void record(Enum<?> reason, @Nullable String sql) {
        if (HAS_RECORDER && FlightRecorder.isInitialized()) {
            SessionEvents.record(pool, reason, () -> sql == null ? "" : withoutValues.apply(sql));
        }
    }
}
