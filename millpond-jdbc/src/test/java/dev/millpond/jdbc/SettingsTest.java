package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.PostgresServer;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.security.Key;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.ds.PGSimpleDataSource;

class SettingsTest {
    @Test
    void theDefaultsAreHikariCps() {
        var pool = new MillpondDataSource();
        assertThat(pool.getMaximumPoolSize()).isEqualTo(10);
        assertThat(pool.getMinimumIdle()).isEqualTo(10);
        assertThat(pool.getConnectionTimeout()).isEqualTo(30_000);
        assertThat(pool.getValidationTimeout()).isEqualTo(5_000);
        assertThat(pool.getIdleTimeout()).isEqualTo(600_000);
        assertThat(pool.getMaxLifetime()).isEqualTo(1_800_000);
        assertThat(pool.getKeepaliveTime()).isEqualTo(120_000);
        assertThat(pool.isAutoCommit()).isTrue();
    }

    @Test
    void anInvalidSettingIsNamedWithItsValueAndRange() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new MillpondDataSource().setMaximumPoolSize(0))
                .withMessage("maximumPoolSize is 0, but must be at least 1.");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> h2().maximumPoolSize(2).minimumIdle(3).build())
                .withMessage("minimumIdle is 3, but must be from 0 to maximumPoolSize (2).");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> h2().maxLifetime(Duration.ofSeconds(-1)))
                .withMessage("maxLifetime is -1000, but must be at least 0.");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> h2().transactionIsolation("STRICT").build())
                .withMessageStartingWith("transactionIsolation is STRICT, but must be TRANSACTION_");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new MillpondDataSource().getConnection())
                .withMessageContaining("jdbcUrl");
    }

    @Test
    void itStartsOnFirstUseOrOnFillAndThenKeepsItsSettings() throws SQLException {
        try (MillpondDataSource pool = h2().maximumPoolSize(3).minimumIdle(0).build()) {
            assertThat(pool.stats().opened()).isZero();
            pool.fill();
            assertThat(pool.stats().idle()).isEqualTo(3);
            assertThatIllegalStateException()
                    .isThrownBy(() -> pool.setAutoCommit(false))
                    .withMessageStartingWith("autoCommit cannot be changed");
        }
    }

    @Test
    void theSizeAndTheTimeoutChangeWhileItRuns() throws SQLException {
        try (MillpondDataSource pool = Db.H2.pool(1);
                Connection first = pool.getConnection()) {
            pool.setConnectionTimeout(50);
            assertThatThrownBy(pool::getConnection).isInstanceOf(SQLTransientConnectionException.class);
            pool.setConnectionTimeout(30_000);
            pool.setMaximumPoolSize(2);
            try (Connection second = pool.getConnection()) {
                assertThat(Db.query(second, "SELECT SESSION_ID()"))
                        .isNotEqualTo(Db.query(first, "SELECT SESSION_ID()"));
            }
            pool.setMaximumPoolSize(1);
            await().until(() -> pool.stats().size() == 1);
        }
    }

    @Test
    void aClosedDataSourceRefuses() throws SQLException {
        MillpondDataSource unused = h2().build();
        unused.close();
        assertThatThrownBy(unused::getConnection).hasMessageContaining("closed");
        MillpondDataSource used = h2().build();
        used.fill();
        used.close();
        assertThatThrownBy(used::getConnection).isInstanceOf(SQLException.class).hasMessageContaining("closed");
        assertThat(used.stats().size()).isZero();
    }

    @Test
    void anUnreachableServerFailsTheFirstCallerAtOnce() throws Exception {
        int port;
        try (var free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        try (MillpondDataSource pool = MillpondDataSource.builder()
                .url(PostgresServer.shared().url(port))
                .connectionTimeout(Duration.ofMinutes(10))
                .build()) {
            // Parts of the driver's class names and of its message.
            pool.setPassword("postgres");
            pool.addDataSourceProperty("sslpassword", "postmaster");
            assertThatThrownBy(pool::getConnection)
                    .isInstanceOf(SQLException.class)
                    .hasMessageContaining("refused")
                    .hasMessageNotContaining("postmaster")
                    .hasRootCauseInstanceOf(ConnectException.class);
        }
    }

    @Test
    void everyBorrowerGetsTheConfiguredState() throws SQLException {
        PostgresServer.shared().execute("CREATE SCHEMA IF NOT EXISTS configured AUTHORIZATION app");
        try (MillpondDataSource pool = Db.POSTGRESQL.pool(1)) {
            pool.setAutoCommit(false);
            pool.setReadOnly(true);
            pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
            pool.setSchema("configured");
            pool.setConnectionInitSql("SET lock_timeout = 1234");
            pool.addDataSourceProperty("ApplicationName", "settings");
            for (int borrower = 0; borrower < 3; borrower++) {
                try (Connection connection = pool.getConnection()) {
                    assertThat(connection.getAutoCommit()).isFalse();
                    assertThat(Db.query(
                                    connection,
                                    "SELECT concat_ws(' ', current_setting('transaction_read_only'),"
                                            + " current_setting('transaction_isolation'), current_schema(),"
                                            + " current_setting('lock_timeout'), current_setting('application_name'))"))
                            .isEqualTo("on serializable configured 1234ms settings");
                    connection.setAutoCommit(true);
                    connection.setReadOnly(false);
                    connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
                    connection.setSchema("public");
                    Db.execute(connection, borrower == 0 ? "SELECT 1" : "RESET ALL");
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void driverPropertiesReachTheDriver(Db db) throws SQLException {
        try (MillpondDataSource pool = db.pool(1)) {
            pool.addDataSourceProperty("connectionCollation", "utf8mb4_bin");
            try (Connection connection = pool.getConnection()) {
                assertThat(Db.query(connection, "SELECT @@collation_connection"))
                        .isEqualTo("utf8mb4_bin");
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL"})
    void itConnectsThroughAUnixSocket(Db db) throws SQLException {
        try (MillpondDataSource pool = db.pool(1)) {
            // Without TLS, MySQL takes these drivers on its socket file only after a login over TCP.
            db.connect().close();
            pool.setUnixSocket(db.server().unixSocket().toString());
            try (Connection connection = pool.getConnection()) {
                String peer = db == Db.POSTGRESQL
                        ? "SELECT coalesce(inet_client_addr()::text, 'localhost')"
                        : "SELECT host FROM information_schema.processlist WHERE id = CONNECTION_ID()";
                assertThat(Db.query(connection, peer)).isEqualTo("localhost");
            }
        }
    }

    @Test
    void theCredentialsAreAskedForAtEachLogin() throws SQLException {
        var logins = new AtomicInteger();
        PostgresServer server = PostgresServer.shared();
        try (MillpondDataSource pool = MillpondDataSource.builder()
                .url(server.url())
                .maximumPoolSize(3)
                .credentialsProvider(() -> {
                    logins.incrementAndGet();
                    return new Credentials(server.user(), server.password());
                })
                .build()) {
            pool.fill();
            assertThat(logins).hasValue(3);
        }
    }

    @Test
    void itWrapsADataSourceGivenOrNamed() throws SQLException {
        PostgresServer server = PostgresServer.shared();
        var source = new PGSimpleDataSource();
        source.setUrl(server.url());
        try (MillpondDataSource given = Db.POSTGRESQL.pool(1);
                MillpondDataSource named = Db.POSTGRESQL.pool(1)) {
            source.setApplicationName("given");
            given.setDataSource(source);
            named.setDataSourceClassName(PGSimpleDataSource.class.getName());
            named.addDataSourceProperty("databaseName", PostgresServer.DATABASE);
            named.addDataSourceProperty("serverName", server.host());
            named.addDataSourceProperty("portNumbers", String.valueOf(server.port()));
            named.addDataSourceProperty("applicationName", "named");
            try (Connection first = given.getConnection();
                    Connection second = named.getConnection()) {
                assertThat(Db.query(first, "SHOW application_name")).isEqualTo("given");
                assertThat(Db.query(second, "SHOW application_name")).isEqualTo("named");
            }
            assertThat(given.unwrap(PGSimpleDataSource.class)).isSameAs(source);
            assertThat(named.unwrap(PGSimpleDataSource.class).getApplicationName())
                    .isEqualTo("named");
        }
    }

    /** Has the kinds of property that drivers' own data sources have. */
    public static final class Typed extends PGSimpleDataSource {
        private static final long serialVersionUID = 1;

        char[] pin;

        public void setPin(char[] pin) {
            this.pin = pin;
        }

        public void setTask(Runnable task) {}
    }

    @Test
    void aDataSourcesPropertiesAreConvertedAsOnHikariCp() throws SQLException {
        try (MillpondDataSource pool = Db.POSTGRESQL.pool(1)) {
            pool.setDataSourceClassName(Typed.class.getName());
            pool.addDataSourceProperty("url", PostgresServer.shared().url());
            pool.addDataSourceProperty("pin", "1234");
            pool.addDataSourceProperty("task", "nonsense");
            assertThatThrownBy(pool::fill).hasMessageContaining("does not accept the value of its property task");
            pool.addDataSourceProperty("task", Thread.class.getName());
            pool.fill();
            assertThat(pool.unwrap(Typed.class).pin).containsExactly('1', '2', '3', '4');
        }
    }

    /** Reads one property as an object and one as text. */
    public static final class KeyDriver extends org.h2.Driver {
        @Override
        public Connection connect(String url, Properties properties) throws SQLException {
            assertThat(properties.remove("privateKey")).isInstanceOf(Key.class);
            assertThat(properties.remove("tries")).isEqualTo("3");
            return super.connect(url, properties);
        }
    }

    @Test
    void aDriverPropertyThatIsAnObjectReachesTheDriverAsOne() throws SQLException {
        try (MillpondDataSource pool = h2().maximumPoolSize(1).build()) {
            pool.setDriverClassName(KeyDriver.class.getName());
            pool.addDataSourceProperty("privateKey", new SecretKeySpec(new byte[16], "AES"));
            pool.addDataSourceProperty("tries", 3);
            assertThat(Sandbox.query(pool, "SELECT 1")).isEqualTo("1");
        }
    }

    @Test
    void theLoginTimeoutLeavesTheWaitForAConnectionAlone() {
        try (var pool = new MillpondDataSource()) {
            pool.setLoginTimeout(1);
            assertThat(pool.getLoginTimeout()).isOne();
            assertThat(pool.getConnectionTimeout()).isEqualTo(30_000);
        }
    }

    private static MillpondBuilder h2() {
        return MillpondDataSource.builder().url(Db.H2.url());
    }
}
