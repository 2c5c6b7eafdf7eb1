package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.ReadRoute;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** The shared servers, with a table that gains a row at each login and each session reset. */
public enum TestDatabase {
    POSTGRESQL,
    MARIADB;

    /** The callers of {@link #together}, numbered from 0. */
    public static final int CROWD = 40;

    /** As {@code connectionInitSql}, which the pool runs on just those occasions. */
    public static final String RECORD_START = "INSERT INTO session_starts VALUES (1)";

    public SqlServer server() {
        return this == POSTGRESQL ? PostgresServer.shared() : MariaDbServer.shared();
    }

    public void prepare() {
        server().execute("CREATE TABLE IF NOT EXISTS session_starts (n int)");
    }

    public MillpondDataSource pool(int size, boolean sharing) {
        prepare();
        var pool = new MillpondDataSource();
        pool.setJdbcUrl(server().url());
        pool.setUsername(server().user());
        pool.setPassword(server().password());
        pool.setMaximumPoolSize(size);
        pool.setConnectionSharing(sharing);
        pool.setConnectionInitSql(RECORD_START);
        return pool;
    }

    /** Has far more callers than a pool has connections do the work at once. */
    public static void together(IntConsumer work) throws Exception {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> callers = IntStream.range(0, CROWD)
                    .<Future<?>>mapToObj(caller -> threads.submit(() -> work.accept(caller)))
                    .toList();
            for (Future<?> caller : callers) {
                caller.get();
            }
        }
    }

    /** Does the work {@link #together}, again and again until lanes have answered many of its reads. */
    public static void untilBatched(MillpondDataSource pool, IntConsumer work) {
        long before = batched(pool);
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(1))
                .atMost(Duration.ofSeconds(90))
                .dontCatchUncaughtExceptions()
                .until(() -> {
                    together(work);
                    return batched(pool) >= before + CROWD;
                });
    }

    private static long batched(MillpondDataSource pool) {
        return pool.readRoutes().getOrDefault(ReadRoute.BATCHED, 0L);
    }

    /** What a pool has had to do beyond lending. */
    public record Upkeep(long logins, long loginsAndResets, Map<PinReason, Long> pins) {}

    /** Waits until every connection is open, back and clean. */
    public Upkeep upkeep(MillpondDataSource pool) throws SQLException {
        pool.fill();
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .untilAsserted(() -> assertThat(pool.stats().idle()).isEqualTo(pool.getMaximumPoolSize()));
        return new Upkeep(
                pool.stats().opened(), server().queryLong("SELECT count(*) FROM session_starts"), pool.pins());
    }
}
