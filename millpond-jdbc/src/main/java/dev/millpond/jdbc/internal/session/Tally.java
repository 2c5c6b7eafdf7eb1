package dev.millpond.jdbc.internal.session;

import dev.millpond.pool.PoolCounter;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;

/** A count for each of an enum's constants. */
public final class Tally<E extends Enum<E>> {
    private final Class<E> reasons;
    private final Map<E, LongAdder> counts;

    public Tally(Class<E> reasons) {
        this.reasons = reasons;
        this.counts = new EnumMap<>(reasons);
        for (E reason : reasons.getEnumConstants()) {
            counts.put(reason, new LongAdder());
        }
    }

    public void add(E reason) {
        Objects.requireNonNull(counts.get(reason)).increment();
    }

    public void takeBack(E reason) {
        Objects.requireNonNull(counts.get(reason)).decrement();
    }

    public Map<E, Long> snapshot() {
        var now = new EnumMap<E, Long>(reasons);
        counts.forEach((reason, count) -> now.put(reason, count.sum()));
        return Collections.unmodifiableMap(now);
    }

    /** The counts as a pool publishes them. */
    public List<PoolCounter> counters(String name, String description) {
        return counts.entrySet().stream()
                .map(each -> new PoolCounter(
                        name, description, each.getKey().name().toLowerCase(Locale.ROOT), highest(each.getValue())))
                .toList();
    }

    /** Monitoring takes a counter that falls for one that has started again. */
    private static LongSupplier highest(LongAdder count) {
        var highest = new AtomicLong();
        return () -> highest.accumulateAndGet(count.sum(), Math::max);
    }
}
