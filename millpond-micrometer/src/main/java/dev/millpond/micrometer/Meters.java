package dev.millpond.micrometer;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millpond.pool.CloseReason;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolCounter;
import dev.millpond.pool.PoolGauge;
import dev.millpond.pool.PoolListener;
import dev.millpond.pool.PoolStats;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToIntFunction;

/** The meters of one pool. */
final class Meters {
    private final MeterRegistry registry;
    private final Pool<?> pool;
    private final boolean hikari;
    private final String prefix;
    private final String sizeName;
    private final Tags tags;
    private final List<Meter> registered = new ArrayList<>();

    Meters(MeterRegistry registry, Pool<?> pool, boolean hikari) {
        this.registry = registry;
        this.pool = pool;
        this.hikari = hikari;
        this.prefix = hikari ? "hikaricp.connections." : "millpond.pool.";
        this.sizeName = hikari ? "hikaricp.connections" : "millpond.pool.size";
        this.tags = Tags.of("pool", pool.name());
    }

    boolean isNameTaken() {
        return registry.find(sizeName).tags(tags).meter() != null;
    }

    void register(boolean loanTimers) {
        gauge(sizeName, "Open resources", PoolStats::size);
        gauge(prefix + "idle", "Resources ready to lend", PoolStats::idle);
        gauge(prefix + "active", "Resources that are lent", PoolStats::active);
        gauge(prefix + "pending", "Callers in the queue", PoolStats::waiting);
        gauge(prefix + "max", "The limit on resources", PoolStats::maximumSize);
        gauge(prefix + "min", "Idle resources to keep ready", PoolStats::minimumIdle);
        pool.addListener(
                new Basics(timer("creation", "Time to open a resource"), counter("timeout", "Waits that ran out")));
        if (loanTimers) {
            pool.addListener(new Loans(timer("acquire", "Time to borrow"), timer("usage", "Time held")));
        }
        if (!hikari) {
            registerOwn();
        }
        // A pool with replicas has no counterpart on HikariCP, whose meters would leave it unwatched.
        pool.counters().stream()
                .filter(counter -> !hikari || counter.name().startsWith("jdbc.replica."))
                .forEach(this::register);
        pool.gauges().forEach(this::register);
    }

    /** The pool keeps the counter, which the meter holds only weakly. */
    private void register(PoolCounter counter) {
        keep(FunctionCounter.builder("millpond." + counter.name(), counter, c ->
                        (double) c.count().getAsLong())
                .description(counter.description())
                .tags(tags.and("reason", counter.reason()))
                .register(registry));
    }

    private void registerOwn() {
        keep(FunctionCounter.builder(
                        prefix + "borrows", pool, p -> (double) p.stats().borrows())
                .description("Loans")
                .tags(tags)
                .register(registry));
        var closed = new EnumMap<CloseReason, Counter>(CloseReason.class);
        for (CloseReason reason : CloseReason.values()) {
            closed.put(
                    reason,
                    counter(
                            "closed",
                            "Resources closed",
                            "reason",
                            reason.name().toLowerCase(Locale.ROOT)));
        }
        pool.addListener(new Troubles(
                timer("wait", "Time in the queue, of callers who had to wait"),
                counter("reconnects", "Dead resources replaced for their holder"),
                counter("creation.failures", "Attempts to open that failed"),
                counter("leaks", "Loans that outlasted the leak warning"),
                closed));
    }

    void remove() {
        // The first one holds the name, so a new pool cannot take that while others are left.
        registered.reversed().forEach(registry::remove);
    }

    private void register(PoolGauge gauge) {
        keep(Gauge.builder("millpond." + gauge.name(), gauge, g -> g.value().getAsDouble())
                .description(gauge.description())
                .tags(tags)
                .register(registry));
    }

    private void gauge(String name, String description, ToIntFunction<PoolStats> count) {
        keep(Gauge.builder(name, pool, p -> count.applyAsInt(p.stats()))
                .description(description)
                .tags(tags)
                .register(registry));
    }

    private Timer timer(String name, String description) {
        return keep(
                Timer.builder(prefix + name).description(description).tags(tags).register(registry));
    }

    private Counter counter(String name, String description, String... moreTags) {
        return keep(Counter.builder(prefix + name)
                .description(description)
                .tags(tags.and(moreTags))
                .register(registry));
    }

    private <M extends Meter> M keep(M meter) {
        registered.add(meter);
        return meter;
    }

    private record Basics(Timer creation, Counter timeouts) implements PoolListener {
        @Override
        public void opened(long openNanos) {
            creation.record(openNanos, NANOSECONDS);
        }

        @Override
        public void timedOut(long waitNanos) {
            timeouts.increment();
        }
    }

    private record Loans(Timer acquire, Timer usage) implements PoolListener {
        @Override
        public boolean timesEveryLoan() {
            return true;
        }

        @Override
        public void borrowed(long waitNanos) {
            acquire.record(waitNanos, NANOSECONDS);
        }

        /** As in HikariCP, a wait that ran out counts too. */
        @Override
        public void timedOut(long waitNanos) {
            acquire.record(waitNanos, NANOSECONDS);
        }

        @Override
        public void returned(long heldNanos) {
            usage.record(heldNanos, NANOSECONDS);
        }
    }

    private record Troubles(
            Timer waits, Counter reconnects, Counter failures, Counter leaks, Map<CloseReason, Counter> closes)
            implements PoolListener {
        @Override
        public void waited(long waitNanos) {
            waits.record(waitNanos, NANOSECONDS);
        }

        @Override
        public void timedOut(long waitNanos) {
            waits.record(waitNanos, NANOSECONDS);
        }

        @Override
        public void replaced(long waitNanos) {
            reconnects.increment();
        }

        @Override
        public void openFailed(Throwable failure) {
            failures.increment();
        }

        @Override
        public void leaked(Throwable borrowedFrom) {
            leaks.increment();
        }

        @Override
        public void closed(CloseReason reason) {
            Objects.requireNonNull(closes.get(reason)).increment();
        }
    }
}
