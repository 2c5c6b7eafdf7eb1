package dev.millpond.bench.jdbc;

import static dev.millpond.bench.jdbc.JdbcSuite.SIZE;
import static dev.millpond.bench.jdbc.Pools.HIKARI;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Service;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;

/**
 * What reading the catalog costs with 100,000 tables and 10,000 routines. A hundred of each have effects on the session,
 * and the small schema has those alone.
 */
public final class LargeSchemaSuite implements Suite {
    private static final int TABLES = 100_000;
    private static final int ROUTINES = 10_000;
    private static final int WITH_EFFECTS = 100;
    private static final String SMALL = "Millpond, small schema";
    private static final String QUERY = "SELECT harmless_0(? + ?)";

    /** How to make each kind of object, with # for its number. */
    private record Ddl(String table, String harmless, String withEffect, String trigger) {}

    private static final Ddl POSTGRES = new Ddl(
            "CREATE TABLE table_# (id int)",
            "CREATE FUNCTION harmless_#(k int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN k + #; END'",
            "CREATE FUNCTION effect_#() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN SET app.mark = '#'; RETURN NEW; END$$",
            "CREATE TRIGGER trigger_# BEFORE INSERT ON table_# FOR EACH ROW EXECUTE FUNCTION effect_#()");

    // InnoDB would take many minutes to make so many tables, and the catalog is read from their definitions alone.
    private static final Ddl MARIADB = new Ddl(
            "CREATE TABLE table_# (id int) ENGINE = MEMORY",
            "CREATE FUNCTION harmless_#(k int) RETURNS int DETERMINISTIC RETURN k + #",
            "CREATE PROCEDURE effect_#() SET @mark = #",
            "CREATE TRIGGER trigger_# BEFORE INSERT ON table_# FOR EACH ROW CALL effect_#()");

    @Override
    public List<Benchmark> benchmarks() {
        return Stream.concat(
                        rows("postgres", PostgresServer::start, POSTGRES),
                        rows("mariadb", MariaDbServer::start, MARIADB))
                .toList();
    }

    private static Stream<Benchmark> rows(String name, Supplier<SqlServer> newServer, Ddl ddl) {
        Service server = Service.database(name, newServer, SqlServer::url);
        Service large = server.prepared("large", url -> create(url, ddl, TABLES, ROUTINES));
        Service small = server.prepared("small", url -> create(url, ddl, WITH_EFFECTS, WITH_EFFECTS + 1));
        String prefix = "state/large-schema/" + name;
        return Stream.of(
                Benchmark.of(prefix + "/first", "a new JVM's first query, with 100,000 tables and 10,000 routines")
                        .needs(large)
                        .needs(small)
                        .millpond(trial -> first(() -> Pools.millpond(trial.url(large), SIZE)))
                        .peer(HIKARI, trial -> first(() -> Pools.hikari(trial.url(large), SIZE)))
                        .shown(SMALL, trial -> first(() -> Pools.millpond(trial.url(small), SIZE)))
                        .target(Metric.TIME, 0.95)
                        .target(Metric.TIME, 0.95, SMALL),
                Benchmark.of(
                                prefix + "/steady",
                                "there, 10 callers call a harmless function; the heap that the pool keeps")
                        .needs(large)
                        .needs(small)
                        // Time for the catalog to be read.
                        .warmup(Duration.ofSeconds(5))
                        .millpond(trial -> steady(trial, () -> Pools.millpond(trial.url(large), SIZE)))
                        .peer(HIKARI, trial -> steady(trial, () -> Pools.hikari(trial.url(large), SIZE)))
                        .shown(SMALL, trial -> steady(trial, () -> Pools.millpond(trial.url(small), SIZE)))
                        .target(0.95)
                        .target(Metric.BYTES, 0.9, SMALL));
    }

    private static Measurement first(Supplier<DataSource> newPool) throws SQLException {
        long start = System.nanoTime();
        call(newPool.get(), 0);
        return Measurement.of(Metric.TIME, (double) (System.nanoTime() - start));
    }

    private static Measurement steady(Trial trial, Supplier<DataSource> newPool) throws InterruptedException {
        long before = liveHeap();
        DataSource pool = newPool.get();
        try {
            Measurement figures = trial.callers(SIZE).loop(caller -> call(pool, caller));
            return figures.with(Metric.BYTES, (double) (liveHeap() - before));
        } finally {
            Reference.reachabilityFence(pool);
        }
    }

    private static void call(DataSource pool, int caller) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            Queries.sum(connection, QUERY, caller);
        }
    }

    /** The serial collector leaves garbage in place in three of every four full collections. */
    private static long liveHeap() {
        long least = Long.MAX_VALUE;
        for (int i = 0; i < 4; i++) {
            System.gc();
            least = Math.min(
                    least,
                    ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
        }
        return least;
    }

    private static void create(String url, Ddl ddl, int tables, int routines) throws SQLException {
        try (Connection connection = DriverManager.getConnection(url)) {
            repeat(connection, ddl.table(), tables);
            repeat(connection, ddl.harmless(), routines - WITH_EFFECTS);
            repeat(connection, ddl.withEffect(), WITH_EFFECTS);
            repeat(connection, ddl.trigger(), WITH_EFFECTS);
            if (ddl.equals(POSTGRES)) {
                // Or autovacuum would do it during the measurement.
                Queries.execute(connection, "VACUUM ANALYZE pg_class, pg_attribute, pg_type, pg_depend, pg_proc");
            }
        }
    }

    private static void repeat(Connection connection, String sql, int count) throws SQLException {
        for (int i = 0; i < count; i++) {
            Queries.execute(connection, sql.replace("#", Integer.toString(i)));
        }
    }
}
