package dev.millpond.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** One test for each kind of server, because starting it is what takes the time. */
@Execution(ExecutionMode.CONCURRENT)
class ServersTest {
    @Test
    void postgresWorksDirectlyBehindPgBouncerAndThroughAPromotion() throws Exception {
        try (var primary = PostgresServer.start()) {
            keepsItsPromises(primary);
            String ssl = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
            assertThat(query(primary, primary.url(), ssl)).isEqualTo("f");
            assertThat(query(primary, primary.tlsUrl(), ssl)).isEqualTo("t");
            for (var mode : PgBouncer.Mode.values()) {
                try (var bouncer = PgBouncer.start(primary, mode)) {
                    assertThat(query(primary, bouncer.url(), "SELECT n FROM kept"))
                            .isEqualTo("7");
                }
            }
            try (var standby = primary.startStandby()) {
                standby.setReplayPaused(true);
                primary.execute("UPDATE kept SET n = 8");
                assertThat(standby.queryLong("SELECT n FROM kept")).isEqualTo(7);
                standby.setReplayPaused(false);
                standby.catchUpWith(primary);
                assertThatThrownBy(() -> standby.execute("DELETE FROM kept")).hasMessageContaining("read-only");
                primary.stop();
                standby.promote();
                assertThat(standby.queryLong("UPDATE kept SET n = n + 1 RETURNING n"))
                        .isEqualTo(9);
            }
        }
    }

    @Test
    void mariaDbWorksThroughBothDriversAndAPromotion() throws Exception {
        try (var server = MariaDbServer.startPrimary()) {
            keepsItsPromises(server);
            String ssl = "SELECT variable_value FROM " + (MariaDbServer.isMySql() ? "performance" : "information")
                    + "_schema.session_status WHERE variable_name = 'SSL_VERSION'";
            assertThat(query(server, server.url(), ssl)).isEmpty();
            assertThat(query(server, server.mysqlUrl(), ssl)).isEmpty();
            assertThat(query(server, server.tlsUrl(), ssl)).startsWith("TLS");
            assertThat(query(server, server.mysqlTlsUrl(), ssl)).startsWith("TLS");
            assertThat(server.queryText("SELECT VERSION()").contains("MariaDB")).isNotEqualTo(MariaDbServer.isMySql());
            try (var replica = server.startReplica()) {
                replica.catchUpWith(server);
                replica.setReplayPaused(true);
                server.execute("UPDATE kept SET n = 8");
                assertThat(replica.queryLong("SELECT n FROM kept")).isEqualTo(7);
                replica.setReplayPaused(false);
                replica.catchUpWith(server);
                String locking = "SELECT n FROM kept WHERE NOT @@read_only FOR UPDATE";
                assertThat(replica.queryLong("SELECT @@read_only")).isOne();
                replica.promote();
                assertThat(query(replica, replica.url(), locking)).isEqualTo("8");
            }
        }
    }

    @Test
    void closingStopsTheServerAndDeletesItsFiles() {
        var redis = RedisServer.start();
        Path directory = redis.directory();
        assertThat(redis.cli("PING")).isEqualTo("PONG");
        redis.close();
        assertThat(redis.isRunning()).isFalse();
        assertThat(directory).doesNotExist();
    }

    @Test
    void aServerThatCannotStartShowsItsLog() {
        assertThatThrownBy(() -> RedisServer.start("--no-such-option", "1")).hasMessageContaining("no-such-option");
    }

    @Test
    void aMissingProgramNamesTheCommandThatInstallsIt() {
        assertThatThrownBy(() -> Host.program("no-such-server", "its-package"))
                .hasMessageContaining("apt-get install its-package");
    }

    private static void keepsItsPromises(SqlServer server) throws SQLException {
        assertThat(server.unixSocket()).exists();
        try (Connection first = server.connect();
                Connection second = server.connect()) {
            assertThat(server.sessions()).isEqualTo(2);
            server.killSession(server.sessionId(first));
            assertThat(server.sessionIds()).containsExactly(server.sessionId(second));
            assertThat(server.killSessions()).isEqualTo(1);
            assertThat(second.isValid(5)).isFalse();
        }
        assertThatThrownBy(() -> DriverManager.getConnection(server.url(), server.user(), "wrong"))
                .isInstanceOfSatisfying(
                        SQLException.class, e -> assertThat(e.getSQLState()).startsWith("28"));
        server.execute("CREATE TABLE kept (n int)", "INSERT INTO kept VALUES (7)");
        server.kill();
        server.restart();
        assertThat(query(server, server.url(), "SELECT n FROM kept")).isEqualTo("7");
    }

    private static String query(SqlServer server, String url, String sql) throws SQLException {
        try (Connection connection = DriverManager.getConnection(url, server.user(), server.password());
                ResultSet rows = connection.createStatement().executeQuery(sql)) {
            assertThat(rows.next()).isTrue();
            return rows.getString(1);
        }
    }
}
