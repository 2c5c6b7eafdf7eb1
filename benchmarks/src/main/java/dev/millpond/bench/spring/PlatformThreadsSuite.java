package dev.millpond.bench.spring;

import static dev.millpond.bench.Service.POSTGRES;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Operation;
import dev.millpond.bench.Service;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.bench.jdbc.Pools;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import javax.sql.DataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** A Spring transaction from a few platform threads, as most services run. */
public final class PlatformThreadsSuite implements Suite {
    private static final Service FAR = POSTGRES.distant();
    private static final int SIZE = 10;

    @Override
    public List<Benchmark> benchmarks() {
        return List.of(
                threads("platform/4", 4, POSTGRES, "").target(1).target(Metric.CPU, 1),
                threads("platform/8", 8, POSTGRES, "").target(1).target(Metric.CPU, 1),
                threads("platform/16", 16, POSTGRES, "").target(0.8),
                threads("distant/platform/16", 16, FAR, " 0.5 ms away").target(0.95));
    }

    private static Benchmark threads(String name, int threads, Service database, String distance) {
        String description = " platform threads run one query in a Spring transaction; pool 10, PostgreSQL";
        return Benchmark.of("spring/" + name, threads + description + distance)
                .needs(database)
                .warmup(Duration.ofSeconds(12))
                .millpond(trial -> run(trial, threads, Pools.millpond(trial.url(database), SIZE)))
                .peer("HikariCP", trial -> run(trial, threads, Pools.hikari(trial.url(database), SIZE)));
    }

    private static Measurement run(Trial trial, int threads, DataSource pool) throws InterruptedException {
        return trial.callers(threads).platform().loop(transaction(pool));
    }

    private static Operation transaction(DataSource pool) {
        var jdbc = new JdbcTemplate(pool);
        var transactions = new TransactionTemplate(new DataSourceTransactionManager(pool));
        return caller -> transactions.executeWithoutResult(_ -> {
            int sum = Objects.requireNonNull(jdbc.queryForObject("SELECT ? + ?", Integer.class, caller, 1));
            if (sum != caller + 1) {
                throw new IllegalStateException("Expected " + (caller + 1) + " but got " + sum);
            }
        });
    }
}
