package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.NothingDriver;
import dev.millpond.testkit.PostgresServer;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.PGConnection;

class HandlesTest {
    /** What JDBC lets a closed object answer, or gives no way to refuse. */
    private static final Set<String> HARMLESS_WHEN_CLOSED =
            Set.of("close", "isClosed", "isValid", "abort", "beginRequest", "endRequest");

    @Test
    void afterTheReturnEveryMethodFailsAndNoneReachesTheDriver() throws Exception {
        List<String> calls = new CopyOnWriteArrayList<>();
        try (MillpondDataSource pool = MillpondDataSource.builder()
                .url(NothingDriver.script(calls::add).url())
                .maximumPoolSize(1)
                .build()) {
            Connection connection = pool.getConnection();
            CallableStatement statement = connection.prepareCall("SELECT 1");
            ResultSet rows = statement.executeQuery();
            DatabaseMetaData metaData = connection.getMetaData();
            connection.close();
            assertThat(calls).contains("Statement.close");
            calls.clear();

            assertAllFail(Connection.class, connection);
            assertAllFail(CallableStatement.class, statement);
            assertAllFail(ResultSet.class, rows);
            assertAllFail(DatabaseMetaData.class, metaData);
            assertThat(List.of(connection.isClosed(), statement.isClosed(), rows.isClosed()))
                    .containsOnly(true);
            assertThat(connection.isValid(1)).isFalse();
            assertThat(calls).isEmpty();
        }
    }

    private static void assertAllFail(Class<?> api, Object handle) throws IllegalAccessException {
        for (Method method : api.getMethods()) {
            if (Modifier.isStatic(method.getModifiers()) || HARMLESS_WHEN_CLOSED.contains(method.getName())) {
                continue;
            }
            Object[] arguments = Arrays.stream(method.getParameterTypes())
                    .map(type -> type == Class.class ? Object.class : Array.get(Array.newInstance(type, 1), 0))
                    .toArray();
            try {
                method.invoke(handle, arguments);
                throw new AssertionError(method + " worked after the return");
            } catch (InvocationTargetException e) {
                assertThat(e.getCause()).as(method.toString()).hasMessageContaining("closed");
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void nothingButUnwrapLeadsToThePhysicalConnection(Db db) throws SQLException {
        try (MillpondDataSource pool = db.pool(1);
                Connection connection = pool.getConnection();
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT 1");
                ResultSet tables = connection.getMetaData().getTableTypes()) {
            assertThat(statement.getConnection()).isSameAs(connection);
            assertThat(rows.getStatement()).isSameAs(statement);
            assertThat(connection.getMetaData().getConnection()).isSameAs(connection);
            assertThat(tables.getStatement()).isNull();
            assertThat(connection.unwrap(Connection.class)).isSameAs(connection);
        }
    }

    @Test
    void arraysCursorsAndLobsDoNotLeadBackEither() throws Exception {
        try (MillpondDataSource pool = Db.POSTGRESQL.pool(1)) {
            java.sql.Array array;
            Blob blob;
            InputStream stream;
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                Db.execute(connection, "DECLARE numbers CURSOR FOR SELECT 7");
                Statement statement = connection.createStatement();
                ResultSet row =
                        statement.executeQuery("SELECT ARRAY[1, 2], 'numbers'::refcursor, lo_from_bytea(0, 'abc')");
                row.next();
                array = row.getArray(1);
                assertThat(array.getResultSet().getStatement()).isNull();
                assertThat(((ResultSet) row.getObject(2)).getStatement()).isSameAs(statement);
                blob = row.getBlob(3);
                stream = blob.getBinaryStream();
                assertThat(stream.read()).isEqualTo('a');

                PreparedStatement again = connection.prepareStatement("SELECT cardinality(?)");
                again.setArray(1, array);
                ResultSet size = again.executeQuery();
                size.next();
                assertThat(size.getInt(1)).isEqualTo(2);
                assertThat(connection.unwrap(PGConnection.class).getBackendPID())
                        .isPositive();
            }
            assertThat((Integer[]) array.getArray()).containsExactly(1, 2);
            assertThatThrownBy(blob::length).hasMessageContaining("closed");
            assertThatIOException().isThrownBy(stream::read);
        }
    }

    @ParameterizedTest
    @EnumSource
    void anOpenTransactionIsRolledBackByTheTimeCloseReturns(Db db) throws SQLException {
        try (MillpondDataSource pool = db.pool(1);
                Connection other = db.connect()) {
            Db.execute(other, "DROP TABLE IF EXISTS abandoned");
            Db.execute(other, "CREATE TABLE abandoned (id INT PRIMARY KEY)");
            for (boolean bySql : new boolean[] {false, true}) {
                try (Connection connection = pool.getConnection()) {
                    if (bySql) {
                        Db.execute(connection, "BEGIN");
                    } else {
                        connection.setAutoCommit(false);
                    }
                    Db.execute(connection, "INSERT INTO abandoned VALUES (1)");
                }
                // This would wait for the lock, or fail as a duplicate, had the row stayed.
                Db.execute(other, "INSERT INTO abandoned VALUES (1)");
                Db.execute(other, "DELETE FROM abandoned");
            }
            try (Connection connection = pool.getConnection()) {
                Db.execute(connection, "INSERT INTO abandoned VALUES (2)");
            }
            assertThat(Db.query(other, "SELECT SUM(id) FROM abandoned")).isEqualTo("2");
        }
    }

    @Test
    void aReadOnlyTransactionCostsOnlyItsQueryAndItsCommit() throws SQLException {
        try (FaultRelay relay = FaultRelay.to(MariaDbServer.shared());
                MillpondDataSource pool = Db.MARIADB.pool(1)) {
            MariaDbServer.shared().execute("CREATE TABLE IF NOT EXISTS counted (id INT)");
            pool.setJdbcUrl(MariaDbServer.shared().url(relay));
            long fewest = Long.MAX_VALUE;
            // The fewest, because a slow machine adds the check after idleness.
            for (int i = 0; i < 10; i++) {
                long before = relay.roundTrips();
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    connection.setAutoCommit(false);
                    Db.query(connection, "SELECT COUNT(*) FROM counted");
                    connection.commit();
                    connection.setAutoCommit(true);
                    connection.setReadOnly(false);
                }
                fewest = Math.min(fewest, relay.roundTrips() - before);
            }
            assertThat(fewest).isEqualTo(2);
        }
    }

    @Test
    void anUnknownDriverGetsEverySettingAtOnceAndIsEvictedWhenBroken() throws SQLException {
        List<String> calls = new CopyOnWriteArrayList<>();
        var broken = new AtomicBoolean();
        var driver = NothingDriver.script(call -> {
            calls.add(call);
            if (call.equals("Statement.execute") && broken.getAndSet(false)) {
                throw new SQLException("link failure", "08S01");
            }
        });
        try (MillpondDataSource pool = MillpondDataSource.builder()
                .url(driver.url())
                .maximumPoolSize(1)
                .build()) {
            try (Connection connection = pool.getConnection()) {
                calls.clear();
                connection.setAutoCommit(false);
                assertThat(calls).containsOnlyOnce("Connection.setAutoCommit");
                Db.execute(connection, "SELECT 1");
                calls.clear();
            }
            assertThat(calls).containsSubsequence("Connection.rollback", "Connection.setAutoCommit");

            try (Connection connection = pool.getConnection()) {
                broken.set(true);
                assertThatThrownBy(() -> Db.execute(connection, "DELETE FROM t"))
                        .isInstanceOf(OutcomeUnknownException.class);
            }
            await().until(() -> driver.openedConnections() == 2 && driver.openConnections() == 1);
        }
    }

    @Test
    void aStreamIsNotBoundTwiceButCanBeBoundAgain() throws SQLException {
        PostgresServer server = PostgresServer.shared();
        try (MillpondDataSource pool = Db.POSTGRESQL.pool(1);
                Connection connection = pool.getConnection();
                PreparedStatement statement =
                        connection.prepareStatement("SELECT length(?::bytea) + length(?::bytea)")) {
            byte[] reused = {1, 2, 3};
            statement.setBytes(1, reused);
            statement.setBinaryStream(2, new ByteArrayInputStream(new byte[5]), 5);
            server.killSession(server.sessionId(connection));
            assertThatThrownBy(statement::executeQuery)
                    .isInstanceOf(SessionLostException.class)
                    .hasMessageContaining("stream");

            statement.setBinaryStream(2, new ByteArrayInputStream(new byte[7]), 7);
            ResultSet row = statement.executeQuery();
            row.next();
            assertThat(row.getInt(1)).isEqualTo(10);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL"})
    void closingOrAbortingFromAnotherThreadStopsTheRunningQuery(Db db) throws Exception {
        String sleep = db == Db.POSTGRESQL ? "SELECT pg_sleep(61)" : "SELECT SLEEP(61)";
        String running = db == Db.POSTGRESQL
                ? "SELECT count(*) FROM pg_stat_activity WHERE query = '" + sleep + "' AND state = 'active'"
                : "SELECT count(*) FROM information_schema.processlist WHERE info = '" + sleep + "'";
        try (MillpondDataSource pool = db.pool(1)) {
            for (boolean abort : new boolean[] {false, true}) {
                Connection connection = pool.getConnection();
                var query = new FutureTask<>(() -> Db.query(connection, sleep));
                Thread.startVirtualThread(query);
                await().until(() -> db.server().queryLong(running) == 1);
                if (abort) {
                    connection.abort(Runnable::run);
                } else {
                    connection.close();
                }
                await().until(() -> query.isDone() && db.server().queryLong(running) == 0);
            }
            try (Connection next = pool.getConnection()) {
                assertThat(Db.query(next, "SELECT 3")).isEqualTo("3");
            }
        }
    }
}
