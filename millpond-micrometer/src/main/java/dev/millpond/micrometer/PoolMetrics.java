package dev.millpond.micrometer;

import dev.millpond.pool.Pool;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * Gives pools meters in a registry, tagged {@code pool=NAME}. A pool's meters are removed when it closes. Instances are
 * immutable.
 *
 * {@snippet :
 * db.forEachPool(PoolMetrics.in(registry));
 * db.forEachPool(PoolMetrics.in(registry).withHikariNames());
 * PoolMetrics.in(registry).accept(pool);
 * }
 */
public final class PoolMetrics implements Consumer<Pool<?>> {
    /** Makes looking for a name and taking it one step. */
    private static final Object NAMING = new Object();

    private final MeterRegistry registry;
    private final boolean hikariNames;
    private final boolean loanTimers;

    private PoolMetrics(MeterRegistry registry, boolean hikariNames, boolean loanTimers) {
        this.registry = registry;
        this.hikariNames = hikariNames;
        this.loanTimers = loanTimers;
    }

    /** Meters named {@code millpond.pool.*}, which add nothing to a borrow that does not wait. */
    public static PoolMetrics in(MeterRegistry registry) {
        return new PoolMetrics(Objects.requireNonNull(registry, "registry"), false, false);
    }

    /** Adds the timers {@code acquire} and {@code usage}, which record every loan. */
    public PoolMetrics withLoanTimers() {
        return new PoolMetrics(registry, hikariNames, true);
    }

    /** HikariCP's meters, {@code hikaricp.connections.*}, in place of Millpond's. They include the loan timers. */
    public PoolMetrics withHikariNames() {
        return new PoolMetrics(registry, true, true);
    }

    /** Registers the pool's meters. If its name is taken, this logs a warning rather than mix two pools' figures. */
    @Override
    public void accept(Pool<?> pool) {
        var meters = new Meters(registry, pool, hikariNames);
        synchronized (NAMING) {
            if (meters.isNameTaken()) {
                System.getLogger("dev.millpond.micrometer")
                        .log(
                                System.Logger.Level.WARNING,
                                "The registry already has meters for a pool named " + pool.name()
                                        + ", so none were added. Give each pool a name of its own.");
                return;
            }
            meters.register(loanTimers);
        }
        pool.onClose(meters::remove);
    }
}
