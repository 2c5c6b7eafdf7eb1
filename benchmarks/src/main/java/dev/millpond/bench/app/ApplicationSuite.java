package dev.millpond.bench.app;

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
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.sql.DataSource;

/** What {@code pipelining=true} gains for unchanged code. HikariCP gets as many connections as Millpond uses in all. */
public final class ApplicationSuite implements Suite {
    private static final int CALLERS = 200;
    private static final int SIZE = 10;
    /** With the default of {@code readConnections}. */
    private static final int IN_ALL = SIZE + 4;

    private static final int ARRIVALS_PER_SECOND = 1_000;
    private static final double LEVEL = 0.95;
    private static final String HIKARI = "HikariCP";
    private static final String HIKARI_10 = "HikariCP, pool 10";
    private static final Duration SPRING_WARMUP = Duration.ofSeconds(4);
    private static final Duration HTTP_WARMUP = Duration.ofSeconds(15);
    private static final Duration HIBERNATE_WARMUP = Duration.ofSeconds(17);

    private static final Service POSTGRES = Service.POSTGRES.prepared("shop", Shop::createTables);
    private static final Service MARIADB = Service.MARIADB.prepared("shop", Shop::createTables);

    /** Which pool a contender uses. */
    private record Pool(boolean millpond, int size, boolean pipelining) {
        static Pool hikari(int size) {
            return new Pool(false, size, false);
        }

        DataSource open(String url) {
            if (!millpond) {
                return Pools.hikari(url, size);
            }
            var pool = Pools.millpond(url, size);
            pool.setPipelining(pipelining);
            return pool;
        }

        Map<String, Object> springSettings() {
            return millpond
                    ? Map.of(
                            "spring.datasource.millpond.maximum-pool-size", size,
                            "spring.datasource.millpond.pipelining", pipelining)
                    : Map.of(
                            "spring.datasource.hikari.maximum-pool-size",
                            size,
                            "spring.datasource.millpond.enabled",
                            false);
        }
    }

    private interface Load {
        Measurement run(Trial trial, String url, Pool pool) throws Exception;
    }

    /** A workload, and a database at one of two distances. */
    private record Row(String name, String description, Service database, Duration warmup, Load load) {
        Row distant() {
            return new Row(name + "/distant", description + ", 0.5 ms away", database.distant(), warmup, load);
        }

        Row near() {
            return new Row(name + "/loopback", description + ", on loopback", database, warmup, load);
        }

        Benchmark pipelined() {
            return with(new Pool(true, SIZE, true), Pool.hikari(IN_ALL))
                    .shown("Millpond, defaults", trial -> run(trial, new Pool(true, SIZE, false)))
                    .shown(HIKARI_10, trial -> run(trial, Pool.hikari(SIZE)))
                    .shown("HikariCP, pool 80", trial -> run(trial, Pool.hikari(80)));
        }

        Benchmark pipelined(double target) {
            return pipelined().target(target).target(Metric.CPU, LEVEL);
        }

        Benchmark onDefaults() {
            return with(new Pool(true, SIZE, false), Pool.hikari(SIZE));
        }

        private Benchmark with(Pool millpond, Pool peer) {
            return Benchmark.of("app/" + name, description)
                    .needs(database)
                    .warmup(warmup)
                    // Sends Hibernate's start-up messages to the silent logger.
                    .jvmFlags("-Dorg.jboss.logging.provider=slf4j")
                    .millpond(trial -> run(trial, millpond))
                    .peer(HIKARI, trial -> run(trial, peer));
        }

        private Measurement run(Trial trial, Pool pool) throws Exception {
            return load.run(trial, trial.url(database), pool);
        }
    }

    @Override
    public List<Benchmark> benchmarks() {
        var find = new Row(
                "find",
                "200 callers load an entity in a read-only transaction, and one in ten updates it instead; PostgreSQL",
                POSTGRES,
                HIBERNATE_WARMUP,
                loop(CALLERS, false, Shop::find));
        var page = new Row(
                "page",
                "200 platform threads load an entity and its lazy children in a read-only transaction; PostgreSQL",
                POSTGRES,
                HIBERNATE_WARMUP,
                loop(CALLERS, true, Shop::page));
        String lookUp = "200 callers look up a row with JdbcTemplate; ";
        Load template = loop(CALLERS, false, Shop::template);
        var postgres = new Row("template/postgres", lookUp + "PostgreSQL", POSTGRES, SPRING_WARMUP, template);
        var mariadb = new Row("template/mariadb", lookUp + "MariaDB", MARIADB, SPRING_WARMUP, template);
        var tls = new Row(
                "template/tls",
                "200 platform threads look up a row with JdbcTemplate; PostgreSQL over TLS",
                Service.POSTGRES_TLS.prepared("shop", Shop::createTables),
                SPRING_WARMUP,
                loop(CALLERS, true, Shop::template));
        var transfer = new Row(
                "transfer",
                "200 callers select, update twice and insert in a transaction; PostgreSQL",
                POSTGRES,
                SPRING_WARMUP,
                loop(CALLERS, false, Shop::transfer));
        var one = new Row(
                "one",
                "one caller loads an entity in a read-only transaction, without pipelining; PostgreSQL",
                POSTGRES,
                HIBERNATE_WARMUP,
                loop(1, false, Shop::readOnlyFind));
        var http = new Row(
                "http",
                "Spring Boot serves pages, one request in ten a write: the rate for 200 clients, and the latency at"
                        + " 1,000 requests a second; PostgreSQL",
                POSTGRES,
                HTTP_WARMUP,
                ApplicationSuite::overHttp);
        var rush = new Row(
                "rush",
                "that application, saturated by 200 clients from its start; PostgreSQL",
                POSTGRES,
                HTTP_WARMUP,
                ApplicationSuite::rushed);
        return List.of(
                find.distant().pipelined(3.5),
                find.near().pipelined(2),
                page.distant().pipelined(3.5),
                page.near().pipelined(LEVEL),
                postgres.distant().pipelined(6),
                postgres.near().pipelined(3),
                mariadb.distant().pipelined(2.5),
                mariadb.near().pipelined(1.5),
                tls.distant().pipelined(2),
                transfer.distant().pipelined(0.85).target(1, HIKARI_10),
                transfer.near().pipelined().target(LEVEL, HIKARI_10).target(Metric.CPU, LEVEL),
                one.distant().onDefaults().target(1.6),
                one.near().onDefaults().target(LEVEL),
                http.distant().pipelined(LEVEL).target(Metric.P50, LEVEL).target(Metric.P99, LEVEL),
                http.near().pipelined(LEVEL).target(Metric.P50, LEVEL).target(Metric.P99, LEVEL),
                rush.distant().pipelined(LEVEL),
                rush.near().pipelined(LEVEL));
    }

    private static Load loop(int callers, boolean platform, Function<DataSource, Operation> operation) {
        return (trial, url, pool) -> trial.callers(callers).platform(platform).loop(operation.apply(pool.open(url)));
    }

    /** The clients run in the application's JVM, so the processor time includes theirs. */
    private static WebClient startShop(String url, Pool pool) {
        return new WebClient(WebShop.start(url, pool.springSettings()));
    }

    private static Measurement rushed(Trial trial, String url, Pool pool) throws InterruptedException {
        WebClient client = startShop(url, pool);
        return trial.callers(CALLERS).loop(_ -> client.visit());
    }

    /** Both loads warm it up, since under saturation alone the JIT compiler gets too little of the processor to finish. */
    private static Measurement overHttp(Trial trial, String url, Pool pool) throws InterruptedException {
        WebClient client = startShop(url, pool);
        Measurement first = trial.callers(CALLERS).loop(_ -> client.visit());
        Measurement second = trial.callers(CALLERS).fixedRate(ARRIVALS_PER_SECOND, _ -> client.visit());
        Measurement saturated = trial.warmed().callers(CALLERS).loop(_ -> client.visit());
        Measurement paced = trial.warmed().callers(CALLERS).fixedRate(ARRIVALS_PER_SECOND, _ -> client.visit());
        for (Metric latency : List.of(Metric.P50, Metric.P99, Metric.P999)) {
            saturated = saturated.with(latency, paced.get(latency));
        }
        double errors = Stream.of(first, second, saturated, paced)
                .mapToDouble(load -> load.get(Metric.ERRORS))
                .sum();
        return saturated.with(Metric.ERRORS, errors);
    }
}
