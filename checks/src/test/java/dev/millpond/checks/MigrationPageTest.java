package dev.millpond.checks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PgBouncer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.testing.exporter.InMemorySpanExporter;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import java.io.IOException;
import java.io.StringReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.postgresql.PGConnection;

/** Runs the recipes of docs/from-hikaricp.md as they stand there, and checks what it says will break. */
class MigrationPageTest {
    private final PostgresServer postgres = PostgresServer.shared();

    @AutoClose
    private final MillpondDataSource db = pool(postgres);

    @TempDir
    Path directory;

    @Test
    void stateLastsForOneBorrow() throws SQLException {
        var mariaDb = MariaDbServer.shared();
        mariaDb.execute(
                "CREATE TABLE parent (id int PRIMARY KEY)",
                "CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id))");
        try (var pool = pool(mariaDb)) {
            borrowFor(pool, "SET FOREIGN_KEY_CHECKS=0");
            assertThatThrownBy(() -> borrowFor(pool, "TRUNCATE parent")).hasMessageContaining("foreign key");
            borrowFor(pool, "SET FOREIGN_KEY_CHECKS=0", "TRUNCATE parent");
        }
    }

    @Test
    void onlyTheDriversOwnTypeUnwrapsAndResultsEndWithTheirStatement() throws SQLException {
        try (Connection connection = db.getConnection()) {
            assertThat(connection.unwrap(Connection.class)).isNotInstanceOf(PGConnection.class);
            ResultSet rows;
            try (Statement statement = connection.createStatement()) {
                rows = statement.executeQuery("SELECT 1");
            }
            assertThatThrownBy(rows::next).isInstanceOf(SQLException.class);
        }
    }

    @Test
    void aNetworkErrorLeavesTheConnectionOpen() throws SQLException {
        try (Connection connection = db.getConnection();
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            postgres.killSession(postgres.sessionId(connection));

            assertThatThrownBy(() -> statement.execute("SELECT 1"))
                    .isInstanceOf(SQLNonTransientConnectionException.class);
            assertThat(connection.isClosed()).isFalse();
            assertThat(connection.isValid(30)).isFalse();
        }
    }

    @Test
    void listen() throws Exception {
        Predicate<String> handler = payload -> !payload.equals("last");
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            Future<Object> listening = threads.submit(() -> recipe("Listener", db, handler));
            await().atMost(Duration.ofSeconds(90)).until(() -> {
                postgres.execute("NOTIFY orders, 'first'", "NOTIFY orders, 'last'");
                return listening.isDone();
            });
            listening.get();
        }
        try (Connection next = db.getConnection()) {
            assertThat(text(next, "SELECT count(*) FROM pg_listening_channels()"))
                    .isEqualTo("0");
        }
    }

    @Test
    void copy() throws Exception {
        postgres.execute("CREATE TABLE orders (id int, item text)");

        assertThat(recipe("Importer", db, new StringReader("1,tea\n2,milk\n"))).isEqualTo(2L);
        assertThat(postgres.queryLong("SELECT sum(id) FROM orders")).isEqualTo(3);
    }

    @Test
    void tracing() throws Exception {
        var spans = InMemorySpanExporter.create();
        var tracer = SdkTracerProvider.builder().addSpanProcessor(SimpleSpanProcessor.create(spans));
        try (var telemetry =
                OpenTelemetrySdk.builder().setTracerProvider(tracer.build()).build()) {
            var traced = (DataSource) recipe("Tracing", db, telemetry);
            borrowFor(traced, "SET work_mem = '5MB'");
            borrowFor(traced, "SELECT count(*) FROM pg_class");

            assertThat(spans.getFinishedSpanItems())
                    .hasSize(2)
                    .last()
                    .asString()
                    .contains("pg_class");
            assertThat(traced.unwrap(MillpondDataSource.class)).isSameAs(db);
        }
    }

    @Test
    void pgBouncer() throws Exception {
        try (var bouncer = PgBouncer.start(postgres, PgBouncer.Mode.TRANSACTION, "default_pool_size=2");
                var threads = Executors.newVirtualThreadPerTaskExecutor();
                var pool = pool(postgres)) {
            String address = bouncer.host() + ":" + bouncer.port() + "/" + SqlServer.DATABASE;
            String settings = block("properties", ":6432").replace("localhost:6432/shop", address);
            pool.load(Files.writeString(directory.resolve("bouncer.properties"), settings));
            pool.setMaximumPoolSize(6);
            List<String> tenants =
                    IntStream.range(0, 100).mapToObj(i -> "t" + i).toList();

            var seen = threads.invokeAll(tenants.stream()
                    .<Callable<String>>map(tenant -> () -> {
                        try (Connection connection = pool.getConnection();
                                Statement statement = connection.createStatement()) {
                            connection.setAutoCommit(false);
                            statement.execute("SET LOCAL app.tenant = '" + tenant + "'");
                            String answer = text(connection, "SELECT current_setting('app.tenant')");
                            connection.commit();
                            return answer;
                        }
                    })
                    .toList());

            assertThat(seen).map(Future::get).isEqualTo(tenants);
        }
    }

    /** Compiles the page's class of this name, and calls its one public method. */
    private Object recipe(String name, Object... arguments) throws Exception {
        Path source = Files.writeString(directory.resolve(name + ".java"), block("java", "class " + name));
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString()))
                .isZero();
        try (var loader = new URLClassLoader(new URL[] {directory.toUri().toURL()})) {
            return loader.loadClass(name).getDeclaredMethods()[0].invoke(null, arguments);
        }
    }

    private static String block(String language, String containing) throws IOException {
        return Pattern.compile("(?s)```" + language + "\\R(.*?)```")
                .matcher(Files.readString(Path.of("../docs/from-hikaricp.md")))
                .results()
                .map(block -> block.group(1))
                .filter(code -> code.contains(containing))
                .findFirst()
                .orElseThrow();
    }

    private static MillpondDataSource pool(SqlServer server) {
        return MillpondDataSource.builder()
                .url(server.url())
                .username(server.user())
                .password(server.password())
                .maximumPoolSize(1)
                .build();
    }

    private static void borrowFor(DataSource pool, String... statements) throws SQLException {
        try (Connection connection = pool.getConnection();
                Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
        }
    }

    private static String text(Connection connection, String sql) throws SQLException {
        try (var query = connection.prepareStatement(sql);
                ResultSet row = query.executeQuery()) {
            row.next();
            return row.getString(1);
        }
    }
}
