package dev.millpond.bench.jdbc;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.micrometer.PoolMetrics;
import dev.millpond.testkit.NothingDriver;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.List;

/** What Micrometer meters add to a borrow. */
public final class MetricsSuite implements Suite {
    private static final int SIZE = 32;

    @Override
    public List<Benchmark> benchmarks() {
        return List.of(Benchmark.of("jdbc/metrics", "borrow and return with each pool's default Micrometer meters")
                .millpond(trial -> millpond(trial, PoolMetrics.in(new SimpleMeterRegistry())))
                .shown(
                        "Millpond, timing every loan as HikariCP does",
                        trial -> millpond(
                                trial, PoolMetrics.in(new SimpleMeterRegistry()).withHikariNames()))
                .peer(Pools.HIKARI, trial -> {
                    var pool = Pools.hikari(NothingDriver.URL, SIZE);
                    pool.setMetricRegistry(new SimpleMeterRegistry());
                    return JdbcSuite.cycle(trial, pool);
                })
                .target(2));
    }

    private static Measurement millpond(Trial trial, PoolMetrics metrics) throws Exception {
        var pool = Pools.millpond(NothingDriver.URL, SIZE);
        pool.forEachPool(metrics);
        return JdbcSuite.cycle(trial, pool);
    }
}
