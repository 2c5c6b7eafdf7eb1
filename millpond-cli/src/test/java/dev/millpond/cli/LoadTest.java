package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class LoadTest {
    private static final int COROUTINES = 0;
    private static final int POOL_SIZE = 1;
    private static final int CONNECTIONS_USED = 2;
    private static final int QUERIES = 3;

    static List<Arguments> servers() {
        var postgres = PostgresServer.shared();
        var mariaDb = MariaDbServer.shared();
        return List.of(
                Arguments.of(Named.of("PostgreSQL", postgres), postgres.url()),
                Arguments.of(Named.of("MariaDB", mariaDb), mariaDb.url()),
                Arguments.of(Named.of("MySQL's driver", mariaDb), mariaDb.mysqlUrl()));
    }

    @Test
    void withNoOptionsAThousandCoroutinesShareTwoThenTenConnectionsToH2() {
        Run run = Run.of("load");

        assertThat(run.out()).startsWith("SELECT ? + ? on H2");
        assertThat(run.column(COROUTINES)).containsExactly(1024L, 1024L);
        assertThat(run.column(POOL_SIZE)).containsExactly(2L, 10L);
        assertThat(run.column(CONNECTIONS_USED)).containsExactly(2L, 10L);
        assertThat(run.err()).isEmpty();
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void theServerSeesOnlyThePoolsConnectionsAndNoneAfterwards(SqlServer server, String url) {
        Run run = Run.on(server, url, "load", "--pool-size", "5,2");

        assertThat(run.out()).containsPattern(" on (PostgreSQL|MariaDB) \\d\\d\\.");
        assertThat(run.column(CONNECTIONS_USED)).containsExactly(2L, 5L);
        assertThat(run.column(QUERIES)).allMatch(queries -> queries > 0);
        await().until(() -> server.sessions() == 0);
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void writesNeedPermissionAndParametersStayParameters(SqlServer server, String url) {
        server.execute("DROP TABLE IF EXISTS hits", "CREATE TABLE hits (n BIGINT, note VARCHAR(40))");
        String insert = "--query=INSERT INTO hits VALUES (?, ?)";
        String note = "--param=@x'); DROP TABLE hits; --";

        assertThat(Run.on(server, url, "load", insert, "--param=3..4", note).complaint())
                .contains("--allow-writes");
        assertThat(Run.on(server, url, "load", "--query=DROP TABLE hits").complaint())
                .contains("--allow-writes");
        assertThat(Run.on(server, url, "load", "--query=SELECT * FROM hits WHERE n = ?", "--param=7")
                        .column(QUERIES))
                .hasSize(2);
        assertThat(server.queryLong("SELECT COUNT(*) FROM hits")).isZero();

        Run allowed = Run.on(server, url, "load", insert, "--param=3..4", note, "--allow-writes", "--pool-size=2");

        assertThat(server.queryLong("SELECT COUNT(*) FROM hits WHERE n IN (3, 4) AND note LIKE '@x%--'"))
                .isGreaterThan(allowed.column(QUERIES).getFirst())
                .isEqualTo(server.queryLong("SELECT COUNT(*) FROM hits"));
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void comparesPipeliningOnTheUsersQueryAndStillForbidsWrites(SqlServer server, String url) {
        server.execute("DROP TABLE IF EXISTS stock", "CREATE TABLE stock (id BIGINT)", "INSERT INTO stock VALUES (1)");
        String[] compare = {"load", "--compare-pipelining", "--pool-size=2", "--coroutines=50", "--param=1..2"};

        Run run = Run.on(server, url, Run.with(compare, "--query=SELECT * FROM stock WHERE id = ?"));

        assertThat(run.column(POOL_SIZE)).containsExactly(2L);
        assertThat(run.out())
                .containsPattern("[1-9][\\d,]*/s +[1-9][\\d,]*/s +[\\d.]+x")
                .contains("4 connections");
        assertThat(Run.on(server, url, Run.with(compare, "--query=DELETE FROM stock WHERE id <= ?"))
                        .complaint())
                .contains("--allow-writes");
        assertThat(server.queryLong("SELECT COUNT(*) FROM stock")).isOne();
        await().until(() -> server.sessions() == 0);
    }

    @Test
    void aComparisonOfASlowQueryDoesNotDrainItsQueue() {
        var server = PostgresServer.shared();
        server.execute("DROP SEQUENCE IF EXISTS runs", "CREATE SEQUENCE runs", "GRANT ALL ON runs TO app");

        Run run = Run.on(
                server,
                server.url(),
                "load",
                "--compare-pipelining",
                "--pool-size=1",
                "--allow-writes",
                "--query=SELECT nextval('runs'), pg_sleep(0.05)");

        assertThat(run.column(POOL_SIZE)).containsExactly(1L);
        assertThat(server.queryLong("SELECT last_value FROM runs")).isLessThan(500);
    }

    @Test
    void aRunThatIsRefusedForItsSizeWritesNothing() {
        var server = PostgresServer.shared();
        server.execute("DROP TABLE IF EXISTS refused", "CREATE TABLE refused (n INT)");
        String[] load = {"load", "--query=INSERT INTO refused VALUES (1)", "--allow-writes", "--pool-size=2,1000"};

        assertThat(Run.on(server, server.url(), load).complaint()).contains("A pool of 1000 would leave");
        assertThat(server.queryLong("SELECT COUNT(*) FROM refused")).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:mem:", "jdbc:sqlite::memory:"})
    void eachPlaceholderNeedsOneParameter(String url) {
        assertThat(Run.of("load", "--url", url, "--query=SELECT '?', ?").mistake())
                .contains("1 '?' but 0 --param");
        assertThat(Run.of("load", "--url", url, "--query=SELECT 1", "--param=1").mistake())
                .contains("0 '?' but 1 --param");
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void aWrongNumberOfParametersIsCounted(SqlServer server, String url) {
        assertThat(Run.on(server, url, "load", "--query=SELECT '?'", "--param=1")
                        .mistake())
                .contains("0 '?' but 1 --param");
        assertThat(Run.on(server, url, "load", "--query=SELECT ?, ?", "--param=1")
                        .mistake())
                .contains("2 '?' but 1 --param");
    }

    @Test
    void aComparisonCountsParametersToo() {
        var server = PostgresServer.shared();

        assertThat(Run.on(server, server.url(), "load", "--compare-pipelining", "--query=SELECT ?")
                        .mistake())
                .contains("1 '?' but 0 --param");
    }

    @Test
    void postgresCountsNoEscapedOperatorAndNeedsNoTypesToCount() {
        var server = PostgresServer.shared();
        String[] load = {"load", "--pool-size=1", "--query=SELECT '{}'::jsonb ?? $$?$$, ? IS NULL -- ?"};

        assertThat(Run.on(server, server.url(), load).mistake()).contains("1 '?' but 0 --param");
        assertThat(Run.on(server, server.url(), Run.with(load, "--param=1")).column(POOL_SIZE))
                .containsExactly(1L);
    }

    @Test
    void aUrlThatUndoesReadOnlyIsRefused() {
        var server = PostgresServer.shared();

        Run run = Run.on(server, server.url() + "&options=-c%20work_mem=1MB", "load", "--query=SELECT 1");

        assertThat(run.complaint()).contains("not read-only");
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:", "jdbc:sqlite:"})
    void embeddedDatabasesAreReadOnlyToo(String prefix, @TempDir Path directory) throws SQLException {
        String url = prefix + directory.resolve("data");
        try (var connection = DriverManager.getConnection(url);
                var statement = connection.createStatement()) {
            statement.execute("CREATE TABLE kept (n INT)");
            statement.execute("INSERT INTO kept VALUES (1)");

            for (String write : List.of(
                    "DELETE FROM kept",
                    "DROP TABLE kept",
                    "SELECT 1; DROP TABLE kept",
                    "SELECT * FROM OLD TABLE (DELETE FROM kept)")) {
                Run.of("load", "--url", url, "--query", write, "--pool-size=1", "--coroutines=2");
                try (var rows = statement.executeQuery("SELECT n FROM kept")) {
                    assertThat(rows.next()).as(write).isTrue();
                }
            }
            assertThat(Run.of("load", "--url", url, "--query=DELETE FROM kept").complaint())
                    .contains("--allow-writes");
            assertThat(Run.of("load", "--url", url, "--query=SELECT m FROM kept")
                            .complaint())
                    .doesNotContain("--allow-writes");
            assertThat(Run.of("load", "--url", url, "--query=SELECT n FROM kept")
                            .column(CONNECTIONS_USED))
                    .containsExactly(2L, 10L);
        }
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void aBadLoginOrQueryIsOneLineWithTheServersReason(SqlServer server, String url) {
        Run wrongPassword = Run.of("load", "--url", url + "&user=app&password=hunter2");

        assertThat(wrongPassword.complaint())
                .containsAnyOf("authentication failed", "Access denied")
                .contains(Workload.PASSWORD)
                .doesNotContain("hunter2");
        for (String user : List.of("app", "app:hunter2", "app/hunter2")) {
            assertThat(Run.of("load", "--url", url, "--user", user).complaint()).contains(Workload.PASSWORD);
            assertThat(Run.in(Map.of(Workload.PASSWORD, "guess"), "", "load", "--url", url, "--user", user)
                            .complaint())
                    .doesNotContain("hunter2");
        }
        assertThat(Run.on(server, url, "load", "--query=SELECT * FROM nowhere").complaint())
                .contains("nowhere")
                .doesNotContain("--allow-writes");
        assertThat(Run.on(server, url, "load", "--query=SELECT ?").complaint()).contains("param");
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("servers")
    void aUserInTheUrlDoesNotOutrankTheOption(SqlServer server, String url) {
        String asAdmin = url + "&user=" + server.adminUser() + "&password=" + server.adminPassword();

        assertThat(Run.on(server, asAdmin, "load").mistake()).contains("--user", "names a user");
    }

    @Test
    void thePromptWinsOverTheEnvironment() {
        var server = PostgresServer.shared();

        Run run = Run.in(
                Map.of(Workload.PASSWORD, "stale"),
                server.password(),
                "load",
                "--url",
                server.url(),
                "--user",
                server.user(),
                "--ask-password",
                "--pool-size=1");

        assertThat(run.column(CONNECTIONS_USED)).containsExactly(1L);
    }

    @Test
    void aSlowQueryDoesNotRunOnceForEveryQueuedCoroutine() {
        var server = PostgresServer.shared();

        Run run = Run.on(server, server.url(), "load", "--query=SELECT pg_sleep(0.05)", "--pool-size=1");

        assertThat(run.column(QUERIES)).containsExactly(1L);
        assertThat(run.out()).contains("Raise --duration");
    }

    @Test
    void aDistantServerIsNotAskedForItsIdByEveryQueuedCoroutine() {
        var server = PostgresServer.shared();
        try (var relay = FaultRelay.to(server)) {
            relay.delay(Duration.ofMillis(10));

            Run run = Run.on(server, server.url(relay), "load", "--pool-size=2");

            assertThat(run.column(CONNECTIONS_USED)).containsExactly(2L);
            assertThat(relay.roundTrips()).isLessThan(500);
        }
    }

    @Test
    void aServerThatGoesAwayEndsTheRun() {
        var server = PostgresServer.shared();
        CompletableFuture<Run> run;
        try (var relay = FaultRelay.to(server)) {
            run = CompletableFuture.supplyAsync(
                    () -> Run.on(server, server.url(relay), "load", "--pool-size=2", "--duration", "10m"));
            await().until(() -> relay.roundTrips() > 200);
        }

        assertThat(run.join().complaint()).containsAnyOf("The query failed", "Cannot connect");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            --url=postgres://app:hunter2@127.0.0.1/shop       | 2 | must start with jdbc:
            --url=jdbc:postgres://127.0.0.1/?password=hunter2 | 1 | No driver accepts
            --url=jdbc:mariadb:/oops?password=hunter2         | 1 | Cannot connect
            --url=redis://:hunter2@127.0.0.1:port             | 1 | URI
            --uri=jdbc:h2:mem:x;PASSWORD=hunter2              | 2 | Unknown option
            --url=jdbc:mariadb:/oops?token=hunter2            | 1 | Cannot connect
            --url=jdbc:mariadb:/app/hunter2@oops              | 1 | Cannot connect
            --url=redis://hunter2@127.0.0.1:port              | 1 | URI
            --compare-pipelining                              | 2 | needs the --url of a PostgreSQL
            --pool-size=2,0                                   | 2 | '0' is not a number from 1
            --coroutines=many                                 | 2 | 'many' is not a number
            --param=9..1                                      | 2 | 9..1 is empty
            --param=1                                         | 2 | needs a --query
            --query=                                          | 2 | is empty
            """)
    void aMistakeIsOneLineWithoutThePassword(String argument, int exit, String expected) {
        Run run = Run.of("load", argument);

        assertThat(run.complaint()).contains(expected).doesNotContain("hunter2");
        assertThat(run.exit()).isEqualTo(exit);
    }
}
