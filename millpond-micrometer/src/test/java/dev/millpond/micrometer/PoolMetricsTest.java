package dev.millpond.micrometer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.metrics.PoolStats;
import com.zaxxer.hikari.metrics.micrometer.MicrometerMetricsTrackerFactory;
import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolCounter;
import dev.millpond.pool.PoolException;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class PoolMetricsTest {
    private final MeterRegistry registry = new SimpleMeterRegistry();
    private final AtomicBoolean refuse = new AtomicBoolean();

    @AutoClose
    final Pool<Object> pool = Pool.builder(this::open)
            .name("shop")
            .maximumSize(3)
            .leakWarning(Duration.ofMillis(100))
            .build();

    private Object open() throws IOException {
        if (refuse.getAndSet(false)) {
            throw new IOException("refused");
        }
        return new Object();
    }

    @Test
    void gaugesFollowThePool() throws Exception {
        PoolMetrics.in(registry).accept(pool);
        pool.fill();
        try (var unused = pool.get()) {
            assertThat(List.of("size", "idle", "active", "pending", "max", "min"))
                    .map(name -> registry.get("millpond.pool." + name)
                            .tag("pool", "shop")
                            .gauge()
                            .value())
                    .containsExactly(3.0, 2.0, 1.0, 0.0, 3.0, 0.0);
        }
        assertThat(registry.get("millpond.pool.borrows").functionCounter().count())
                .isEqualTo(1);
        assertThat(registry.get("millpond.pool.creation").timer().count()).isEqualTo(3);
        assertThat(registry.find("millpond.pool.usage").meters()).isEmpty();
    }

    @Test
    void publishesTheOwnersCountersByReasonUntilThePoolCloses() {
        try (Pool<Object> counted = Pool.builder(Object::new)
                .name("counted")
                .counters(List.of(
                        new PoolCounter("jdbc.resets", "Resets", "settings", () -> 3),
                        new PoolCounter("jdbc.resets", "Resets", "unwrapped", () -> 4)))
                .build()) {
            PoolMetrics.in(registry).accept(counted);
            assertThat(List.of("settings", "unwrapped"))
                    .map(reason -> registry.get("millpond.jdbc.resets")
                            .tags("pool", "counted", "reason", reason)
                            .functionCounter()
                            .count())
                    .containsExactly(3.0, 4.0);
        }
        assertThat(registry.find("millpond.jdbc.resets").meters()).isEmpty();
    }

    @Test
    void countsTroubles() throws Exception {
        pool.resize(1);
        PoolMetrics.in(registry).accept(pool);
        try (Lease<Object> held = pool.get()) {
            assertThatThrownBy(() -> pool.get(Duration.ofMillis(20))).isInstanceOf(PoolException.Timeout.class);
            refuse.set(true);
            held.replace();
            await().until(() -> registry.get("millpond.pool.leaks").counter().count() >= 1);
        }
        assertThat(List.of("timeout", "reconnects", "creation.failures"))
                .map(name -> registry.get("millpond.pool." + name).counter().count())
                .containsOnly(1.0);
        assertThat(registry.get("millpond.pool.closed")
                        .tag("reason", "discarded")
                        .counter()
                        .count())
                .isEqualTo(1);
        assertThat(registry.get("millpond.pool.wait").timer().totalTime(MILLISECONDS))
                .isGreaterThanOrEqualTo(20);
    }

    @Test
    void loanTimersRecordEveryLoanAndEveryTimeout() throws Exception {
        pool.resize(1);
        PoolMetrics.in(registry).withLoanTimers().accept(pool);
        pool.get().close();
        try (var unused = pool.get()) {
            assertThatThrownBy(() -> pool.get(Duration.ofMillis(20))).isInstanceOf(PoolException.Timeout.class);
        }
        assertThat(registry.get("millpond.pool.acquire").timer().count()).isEqualTo(3);
        assertThat(registry.get("millpond.pool.usage").timer().count()).isEqualTo(2);
        assertThat(registry.get("millpond.pool.usage").timer().totalTime(MILLISECONDS))
                .isGreaterThanOrEqualTo(20);
    }

    @Test
    void hikariNamesAreTheMetersThatHikariRegisters() {
        var theirs = new SimpleMeterRegistry();
        new MicrometerMetricsTrackerFactory(theirs).create("shop", new PoolStats(0) {
            @Override
            protected void update() {}
        });
        PoolMetrics.in(registry).withHikariNames().accept(pool);
        assertThat(shapes(registry)).hasSize(10).containsExactlyInAnyOrderElementsOf(shapes(theirs));
    }

    @Test
    void aNameBelongsToOnePoolUntilItCloses() throws Exception {
        PoolMetrics metrics = PoolMetrics.in(registry).withLoanTimers();
        metrics.accept(pool);
        metrics.accept(pool);
        try (var twin = Pool.builder(Object::new).name("shop").build()) {
            metrics.accept(twin);
            twin.get().close();
        }
        pool.get().close();
        assertThat(registry.get("millpond.pool.usage").timer().count()).isEqualTo(1);
        pool.close();
        assertThat(registry.getMeters()).isEmpty();
    }

    @Test
    void aPoolThatTakesANameAsSoonAsItIsFreeKeepsAllItsMeters() {
        PoolMetrics metrics = PoolMetrics.in(registry);
        metrics.accept(pool);
        List<String> all = shapes(registry);
        var taken = new AtomicBoolean();
        try (var successor = Pool.builder(Object::new).name("shop").build()) {
            registry.config().onMeterRemoved(meter -> {
                if (meter.getId().getName().equals("millpond.pool.size") && !taken.getAndSet(true)) {
                    metrics.accept(successor);
                }
            });
            pool.close();
            assertThat(shapes(registry)).containsExactlyInAnyOrderElementsOf(all);
        }
    }

    private static List<String> shapes(MeterRegistry registry) {
        return registry.getMeters().stream()
                .map(meter -> meter.getId() + " " + meter.getId().getType() + " "
                        + meter.getId().getBaseUnit())
                .toList();
    }
}
