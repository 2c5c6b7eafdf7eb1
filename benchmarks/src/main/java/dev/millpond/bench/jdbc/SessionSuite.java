package dev.millpond.bench.jdbc;

import static dev.millpond.bench.Service.MARIADB;
import static dev.millpond.bench.Service.MYSQL;
import static dev.millpond.bench.Service.POSTGRES;
import static dev.millpond.bench.jdbc.JdbcSuite.CALLERS;
import static dev.millpond.bench.jdbc.JdbcSuite.LOOP;
import static dev.millpond.bench.jdbc.JdbcSuite.SIZE;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Service;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.bench.jdbc.Pools.Workload;
import java.sql.Connection;
import java.util.List;
import javax.sql.DataSource;

/** What it costs to keep sessions clean, and what sharing them gains. */
public final class SessionSuite implements Suite {
    private static final String CLEAN = "Millpond, clean";
    private static final String UNSHARED = "Millpond, unshared";

    @Override
    public List<Benchmark> benchmarks() {
        Workload think = (trial, pool) -> trial.callers(CALLERS).loop(caller -> {
            try (Connection connection = pool.getConnection()) {
                Queries.sum(connection, Queries.SUM, caller);
                Thread.sleep(10);
            }
        });
        return List.of(
                dirty("", POSTGRES, "SET statement_timeout = 60000"),
                dirty("", MARIADB, "SET @tenant = 1"),
                dirty("", MYSQL, "SET @tenant = 1"),
                dirty("whole-reset/", POSTGRES, "SELECT pg_advisory_lock_shared(1)"),
                dirty("whole-reset/", MARIADB, "SET sql_mode = 'ANSI'"),
                Benchmark.of(
                                "jdbc/sharing/think",
                                "1,024 callers query, then sleep 10 ms while holding; pool 10, PostgreSQL")
                        .needs(POSTGRES)
                        .millpond(trial -> think.run(trial, sharing(trial.url(POSTGRES))))
                        .peer(Pools.HIKARI, trial -> think.run(trial, Pools.hikari(trial.url(POSTGRES), SIZE)))
                        .target(20),
                nothingToGain(POSTGRES),
                nothingToGain(MARIADB));
    }

    private static Benchmark dirty(String kind, Service database, String set) {
        return Benchmark.of(
                        "jdbc/dirty/" + kind + database.name(),
                        "every borrow runs " + set + " (clean: SELECT 1), then a query")
                .needs(database)
                .millpond(trial -> thenQuery(trial, database, set))
                .shown(CLEAN, trial -> thenQuery(trial, database, "SELECT 1"))
                .target(0.5, CLEAN);
    }

    private static Measurement thenQuery(Trial trial, Service database, String first) throws InterruptedException {
        DataSource pool = Pools.millpond(trial.url(database), SIZE);
        return trial.callers(CALLERS).loop(caller -> {
            try (Connection connection = pool.getConnection()) {
                Queries.execute(connection, first);
                Queries.sum(connection, Queries.SUM, caller);
            }
        });
    }

    private static Benchmark nothingToGain(Service database) {
        return Benchmark.of("jdbc/sharing/loop/" + database.name(), "the loop, where sharing has nothing to gain")
                .needs(database)
                .millpond(trial -> LOOP.run(trial, sharing(trial.url(database))))
                .shown(UNSHARED, trial -> LOOP.run(trial, Pools.millpond(trial.url(database), SIZE)))
                .target(0.9, UNSHARED);
    }

    private static DataSource sharing(String url) {
        var pool = Pools.millpond(url, SIZE);
        pool.setConnectionSharing(true);
        return pool;
    }
}
