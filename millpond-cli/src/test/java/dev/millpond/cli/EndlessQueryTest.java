package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.SqlServer;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.ThrowingSupplier;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EndlessQueryTest {
    private static void assertGivesUp(ThrowingSupplier<Run> command) {
        Run run = assertTimeoutPreemptively(Duration.ofSeconds(30), command);

        assertThat(run.exit()).as(run.err()).isOne();
        assertThat(run.err().lines()).last().asString().contains("still running", "cancelled", "--duration");
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @ValueSource(strings = {"postgresql", "mariadb", "mysql"})
    void aTrialThatWaitsForALockIsCancelled(String driver) throws SQLException {
        boolean postgres = driver.equals("postgresql");
        try (SqlServer server = postgres ? PostgresServer.start() : MariaDbServer.start();
                var holder = server.connectAsAdmin();
                var statement = holder.createStatement()) {
            String url = driver.equals("mysql") ? ((MariaDbServer) server).mysqlUrl() : server.url();
            server.execute("CREATE TABLE held (n INT)");
            holder.setAutoCommit(false);
            statement.execute(postgres ? "LOCK TABLE held" : "LOCK TABLES held WRITE");

            assertGivesUp(() -> Run.on(server, url, "load", "--query=SELECT n FROM held"));
            await().until(() -> server.sessions() == 0);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void oneQueryThatHangsAmongManyEndsASweep() {
        try (var server = PostgresServer.start()) {
            server.execute("CREATE SEQUENCE turns", "GRANT ALL ON turns TO app");
            String query = "--query=SELECT pg_sleep(CASE nextval('turns') WHEN 3 THEN 600 ELSE 0 END)";

            assertGivesUp(() -> Run.on(server, server.url(), "size", "--allow-writes", query));
            await().until(() -> server.sessions() == 0);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aComparisonGivesUpToo() {
        var server = PostgresServer.shared();

        assertGivesUp(
                () -> Run.on(server, server.url(), "load", "--compare-pipelining", "--query=SELECT pg_sleep(600)"));
        await().until(() -> server.sessions() == 0);
    }

    @Test
    @Execution(CONCURRENT)
    void aRedisCommandThatBlocksIsCancelled() {
        try (var server = RedisServer.start()) {
            String[] load = {"load", "--url", server.url(), "--allow-writes", "--query=BLPOP jobs 0"};
            assertGivesUp(() -> Run.of(load));

            server.cli("RPUSH", "jobs", "for the trial");
            assertGivesUp(() -> Run.of(load));
            await().until(() -> server.cli("INFO", "clients").contains("blocked_clients:0"));
        }
    }

    @Test
    @Execution(CONCURRENT)
    void workThatFallsDueLaterIsWaitedFor() {
        long now = System.nanoTime();
        long hour = Duration.ofHours(1).toNanos();
        var looks = new AtomicInteger();

        assertThatNoException()
                .isThrownBy(() -> Watchdog.run(
                        () -> looks.getAndIncrement() == 0 ? now - hour : now + hour,
                        () -> await().until(() -> looks.get() > 2)));
    }

    /** Each query ends only while the table is empty, so the trial passes. */
    @ParameterizedTest
    @Execution(CONCURRENT)
    @CsvSource(delimiter = '|', textBlock = """
            jdbc:h2:     | SELECT MAX(RAND()) FROM t LEFT JOIN SYSTEM_RANGE(1, 1000000000000) ON TRUE
            jdbc:sqlite: | WITH RECURSIVE c(n) AS (SELECT 1 FROM t UNION ALL SELECT n FROM c) SELECT COUNT(*) FROM c
            """)
    void anEmbeddedQueryIsCancelledToo(String prefix, String select, @TempDir Path directory) throws SQLException {
        String url = prefix + directory.resolve("data");
        try (var connection = DriverManager.getConnection(url);
                var statement = connection.createStatement()) {
            statement.execute("CREATE TABLE t (n BIGINT)");

            assertGivesUp(() ->
                    Run.of("load", "--url", url, "--allow-writes", "--pool-size=1", "--query=INSERT INTO t " + select));
            // A query that ran on would still hold its lock.
            await().ignoreExceptions().untilAsserted(() -> statement.execute("DROP TABLE t"));
        }
    }
}
