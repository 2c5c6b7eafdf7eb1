package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.PgBouncer;
import dev.millpond.testkit.PostgresServer;
import java.lang.reflect.Proxy;
import java.sql.Blob;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What stands between the pool and its server must not make the pool's knowledge a source of faults. */
class WrappersAndProxiesTest {
    @Test
    void commitsAndRollbacksHoldAfterAWrapperHasFailedOver() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin(
                    "CREATE FUNCTION pg_catalog.aurora_db_instance_identifier() RETURNS text LANGUAGE sql AS $$ SELECT '1' $$",
                    "CREATE FUNCTION pg_catalog.aurora_replica_status() RETURNS TABLE (server_id text, session_id text,"
                            + " cpu float, replica_lag_in_msec float, last_update_timestamp timestamptz)"
                            + " LANGUAGE sql AS $$ SELECT '1', 'MASTER_SESSION_ID', 0.0::float, 0.0::float, now() $$");
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url().replace("jdbc:", "jdbc:aws-wrapper:"));
            pool.addDataSourceProperty("wrapperPlugins", "failover2");
            pool.addDataSourceProperty("failoverTimeoutMs", "20000");
            pool.addDataSourceProperty("wrapperDialect", "aurora-pg");
            pool.addDataSourceProperty("clusterInstanceHostPattern", "127.0.0.?:" + box.server.port());
            Caller killed = Caller.start(() -> Sandbox.execute(pool, box.slowQuery()));
            eventually(() -> box.slowQueries() == 1);
            box.kill(box.numbers("SELECT pid FROM pg_stat_activity WHERE usename = '$box' AND wait_event = 'PgSleep'")
                    .getFirst());
            assertThat(killed.failure())
                    .isInstanceOf(OutcomeUnknownException.class)
                    .hasMessageContaining("changed");
            assertEachTransactionEndsAsAsked(box, pool);
        }
    }

    /** No error tells of this swap, as none does when a wrapper splits reads from writes. */
    @OnEveryDriver
    void commitsAndRollbacksHoldAfterAWrapperHasSwappedItsConnectionInSilence(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            var inner = new AtomicReference<>(connect(box));
            MillpondDataSource pool = poolOnWrapperOf(box, inner);
            inner.set(connect(box));
            assertEachTransactionEndsAsAsked(box, pool);
        }
    }

    @Test
    void aLargeObjectAndALookUpOfNamesFollowASilentSwap() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            var inner = new AtomicReference<>(connect(box));
            MillpondDataSource pool = poolOnWrapperOf(box, inner);
            String oid = Sandbox.query(pool, "SELECT lo_from_bytea(0, 'abc')");
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                ResultSet row = connection.createStatement().executeQuery("SELECT " + oid + "::oid");
                assertThat(row.next()).isTrue();
                Blob blob = row.getBlob(1);
                connection.commit();
                inner.set(connect(box));
                inner.get().setAutoCommit(false);
                blob.setBytes(1, new byte[] {'x'});
                execute(connection, "SELECT count(*) FROM item");
                connection.commit();
            }
            Sandbox.execute(pool, insert(1));

            assertThat(box.numbers("SELECT get_byte(lo_get(" + oid + "), 0)")).containsExactly((long) 'x');
            assertThat(box.items()).containsExactly(1L);
        }
    }

    private static Connection connect(Sandbox box) throws SQLException {
        return box.own(DriverManager.getConnection(box.url(), box.name, box.password));
    }

    private static MillpondDataSource poolOnWrapperOf(Sandbox box, AtomicReference<Connection> inner) throws Exception {
        ClassLoader loader = WrappersAndProxiesTest.class.getClassLoader();
        Object wrapper = Proxy.newProxyInstance(
                loader,
                new Class<?>[] {Connection.class},
                (self, method, arguments) -> method.invoke(inner.get(), arguments));
        MillpondDataSource pool = box.pool(1);
        pool.setDataSource((DataSource) Proxy.newProxyInstance(
                loader, new Class<?>[] {DataSource.class}, (self, method, arguments) -> wrapper));
        pool.fill();
        return pool;
    }

    private static void assertEachTransactionEndsAsAsked(Sandbox box, DataSource pool) throws SQLException {
        for (int n = 1; n <= 3; n++) {
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, insert(n));
                if (n == 2) {
                    connection.rollback();
                } else {
                    connection.commit();
                }
                assertThat(box.items()).isEqualTo(n == 3 ? List.of(1L, 3L) : List.of(1L));
            }
        }
    }

    @OnEveryDriver
    void aWrappedUrlHasItsDriversProfile(Db db) throws Exception {
        for (String wrapper : List.of("jdbc:p6spy:", "jdbc:otel:")) {
            try (var box = new Sandbox(db)) {
                FaultRelay relay = box.relay();
                MillpondDataSource pool = box.pool(1);
                pool.setJdbcUrl(box.url(relay.port()).replace("jdbc:", wrapper));
                for (int i = 0; i < 3; i++) {
                    Sandbox.execute(pool, box.pick("SELECT pg_advisory_lock(1)", "SELECT GET_LOCK('$box', 0)"));
                }
                try (Connection connection = pool.getConnection()) {
                    assertThat(pool.stats().opened()).as(wrapper).isEqualTo(1);
                    // Only a watched socket shows a bare close.
                    relay.cutAll();
                    eventually(() -> box.sessions().isEmpty());
                    execute(connection, insert(1));
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aCancelThatReachesAnotherServerEndsNoQueryThere(Db db) throws Exception {
        try (var box = Sandbox.withOwnServer(db);
                var other = Sandbox.withOwnServer(db);
                var twin = box.twinOn(other.server)) {
            long latest = twin.numbers("SELECT CONNECTION_ID()").getFirst();
            for (int i = 0; i < latest; i++) {
                box.server.connect().close();
            }
            FaultRelay relay = box.relay();
            try (Connection mine = box.pool(1, relay).getConnection()) {
                long id = box.sessionId(mine);
                Connection stranger;
                do {
                    stranger = twin.own(DriverManager.getConnection(twin.url(), box.name, box.password));
                } while (twin.sessionId(stranger) < id);
                assertThat(twin.sessionId(stranger)).isEqualTo(id);
                Connection sleeper = stranger;
                Caller.start(() -> execute(sleeper, twin.slowQuery()));
                Caller caller = Caller.start(() -> execute(mine, box.slowQuery()));
                eventually(() -> box.slowQueries() + twin.slowQueries() == 2);
                relay.switchTo(twin.server);
                caller.thread.interrupt();
                assertThat(caller.failure()).isInstanceOf(SQLException.class);
                assertThat(twin.slowQueries()).isEqualTo(1);
                twin.killSessions();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void behindPgBouncerEveryTransactionHasItsOwnIsolation(boolean onThePool) throws Exception {
        try (PgBouncer bouncer =
                        PgBouncer.start(PostgresServer.shared(), PgBouncer.Mode.TRANSACTION, "default_pool_size=3");
                MillpondDataSource pool = Db.POSTGRESQL.pool(8)) {
            pool.setJdbcUrl(bouncer.url());
            pool.setTransactionIsolation(onThePool ? "TRANSACTION_REPEATABLE_READ" : null);
            var turns = new AtomicInteger();
            Caller.allSucceed(Caller.crowd(8, () -> {
                for (int i = 0; i < 30; i++) {
                    int turn = turns.incrementAndGet();
                    try (Connection connection = pool.getConnection()) {
                        String expected = onThePool ? "repeatable read" : "read committed";
                        if (turn % 2 == 0) {
                            connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                            expected = "serializable";
                        }
                        connection.setAutoCommit(turn % 3 == 0);
                        if (turn % 3 == 1) {
                            connection.setSavepoint();
                        }
                        for (int transactions = 0; transactions < 2; transactions++) {
                            assertThat(query(connection, "SHOW transaction_isolation"))
                                    .isEqualTo(expected);
                            if (!connection.getAutoCommit()) {
                                connection.commit();
                            }
                        }
                    }
                }
            }));
        }
    }

    @Test
    void aServerThatRefusesThePoolsQuestionsGetsPlainJdbc() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin(
                    "REVOKE ALL ON pg_proc, pg_settings FROM PUBLIC",
                    "REVOKE ALL ON FUNCTION pg_postmaster_start_time() FROM PUBLIC");
            MillpondDataSource pool = box.pool(2);
            pool.setPoolName("refused");
            var warnings = new CopyOnWriteArrayList<String>();
            var log = java.util.logging.Logger.getLogger("dev.millpond.jdbc");
            log.setFilter(entry -> warnings.add(entry.getMessage()));
            try {
                pool.fill();
            } finally {
                log.setFilter(null);
            }
            assertThat(warnings)
                    .filteredOn(line -> line.contains("refused uses plain JDBC"))
                    .hasSize(1);
            assertEachTransactionEndsAsAsked(box, pool);
            assertThat(pool.read("SELECT n FROM item ORDER BY n", row -> row.getInt(1)))
                    .containsExactly(1, 3);
            Sandbox.execute(pool, "SET statement_timeout = 5000");
            for (int i = 0; i < 4; i++) {
                assertThat(Sandbox.query(pool, "SHOW statement_timeout")).isEqualTo("0");
            }
        }
    }

    /** A pool that cannot reach the driver behind a wrapper, and so knows nothing of it. */
    private static MillpondDataSource behindAnOpaqueWrapper(Sandbox box) {
        var pool = box.own(new MillpondDataSource());
        pool.setMaximumPoolSize(1);
        pool.setDataSource(Spy.on(box, (method, arguments) -> {
            if (method.equals("unwrap")) {
                throw new SQLException("This wrapper hides its driver.");
            }
        }));
        return pool;
    }

    @Test
    void anUnknownDriverThatIsLeftWithNoSchemaDoesNotPassThatOn() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String other = box.otherSchema();
            box.admin("ALTER ROLE $box SET search_path = nowhere");
            MillpondDataSource pool = behindAnOpaqueWrapper(box);
            pool.setSchema(other);
            try (Connection connection = pool.getConnection()) {
                connection.setSchema(null);
                assertThat(box.currentSchema(connection)).isNull();
            }
            assertThat(Sandbox.query(pool, "SELECT current_schema")).isEqualTo(other);
        }
    }

    @Test
    void anUnknownDriversSchemaIsSetAgainAfterARollback() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                Connection connection = behindAnOpaqueWrapper(box).getConnection()) {
            String other = box.otherSchema();
            connection.setAutoCommit(false);
            connection.setSchema(other);
            connection.rollback();
            connection.setAutoCommit(true);
            connection.setSchema(other);
            assertThat(box.currentSchema(connection)).isEqualTo(other);
        }
    }

    @OnEveryDriver
    void limitsInTheUrlDoNotBendThePoolsOwnQueries(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + box.pick("&maxResultBuffer=30K&defaultRowFetchSize=1", "&maxRows=1"));
            Sandbox.execute(pool, box.pick("SELECT pg_advisory_lock(2)", "SET sql_mode = 'ANSI'"));
            assertThat(Sandbox.query(pool, "SELECT 1")).isEqualTo("1");
            assertThat(pool.stats().opened()).isEqualTo(1);
            assertThat(pool.read("SELECT 2", row -> row.getInt(1))).containsExactly(2);
        }
    }

    @Test
    void behindPgBouncerCallsAndScriptsAreIsolatedTooAndALostCommitIsUnknown() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                PgBouncer bouncer = PgBouncer.start(PostgresServer.shared(), PgBouncer.Mode.TRANSACTION);
                FaultRelay relay = FaultRelay.to(bouncer);
                MillpondDataSource pool = Db.POSTGRESQL.pool(1)) {
            box.admin("GRANT ALL ON SCHEMA $box TO PUBLIC", "GRANT ALL ON $box.item TO PUBLIC");
            pool.setJdbcUrl(bouncer.url().replace(":" + bouncer.port(), ":" + relay.port()));
            pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
            String check = "DO $$ BEGIN ASSERT current_setting('transaction_isolation') = 'serializable'; END $$";
            try (Connection connection = pool.getConnection()) {
                execute(connection, check);
                execute(connection, "BEGIN; " + check + "; COMMIT");
                execute(connection, "DO $$ BEGIN INSERT INTO " + box.name + ".item VALUES (1, 1); COMMIT; END $$");
                assertThat(box.items()).containsExactly(1L);
            }
            assertThat(pool.read("SELECT current_setting('transaction_isolation')", row -> row.getString(1)))
                    .containsExactly("serializable");
            try (Connection connection = pool.getConnection()) {
                query(connection, "SELECT 1");
                relay.cutAfter("COMMIT");
                assertThatThrownBy(() -> execute(connection, "INSERT INTO " + box.name + ".item VALUES (2, 2)"))
                        .isInstanceOf(OutcomeUnknownException.class);
                assertThat(query(connection, "SELECT 1")).isEqualTo("1");
            }
        }
    }

    /** AWS's wrapper answers the interrupt with a failover, which retries without a pause for five minutes. */
    @OnEveryDriver
    void closingDuringALoginLeavesNoFailoverSpinning(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(Way.AWS_WRAPPER.url(db, box.url(relay.port())) + "&failoverTimeoutMs=20000");
            pool.setConnectionInitSql(box.slowQuery());
            Caller caller = Caller.start(() -> Caller.mayFail(pool::getConnection));
            eventually(() -> box.slowQueries() == 1);
            int logins = relay.acceptedFlows();
            pool.close();
            caller.succeeds();
            eventually(() -> relay.openFlows() == 0);
            assertThat(relay.acceptedFlows() - logins).isLessThan(10);
        }
    }
}
