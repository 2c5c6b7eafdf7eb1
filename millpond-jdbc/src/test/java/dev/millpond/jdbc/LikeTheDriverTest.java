package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.FaultRelay;
import java.io.InputStream;
import java.sql.Connection;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.time.Duration;
import java.util.ArrayList;
import java.util.concurrent.CopyOnWriteArrayList;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.PGConnection;
import org.postgresql.PGResultSetMetaData;

/** Corners of JDBC in which a borrowed connection must do no worse than the driver's own. */
class LikeTheDriverTest {
    @OnEveryDriver
    void aWrongPasswordCostsOneLogin(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(10);
            pool.setPassword("wrong");
            assertThatThrownBy(pool::getConnection).isInstanceOf(SQLException.class);
            Awaitility.await()
                    .during(Duration.ofMillis(1200))
                    .until(() -> pool.stats().openFailures() == 1);
            pool.setPassword(box.password);
            assertThat(Sandbox.query(pool, "SELECT 1")).isEqualTo("1");
        }
    }

    @OnEveryDriver
    void isValidKeepsToItsTimeWhenTheServerIsGone(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setConnectionTimeout(100_000);
            try (Connection connection = pool.getConnection()) {
                relay.cutAll();
                assertThat(connection.isValid(30)).isTrue();
                relay.close();
                Caller.start(() -> assertThat(connection.isValid(1)).isFalse()).succeeds();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingInTheMiddleOfACopyReplacesTheConnection(boolean autoCommit) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.setValidationTimeout(100_000);
            Caller.start(() -> {
                        try (Connection connection = pool.getConnection()) {
                            connection.setAutoCommit(autoCommit);
                            connection.unwrap(PGConnection.class).getCopyAPI().copyIn("COPY item (n) FROM STDIN");
                        }
                    })
                    .succeeds();
            Sandbox.execute(pool, insert(1));
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void keptMetaDataAsksNothingOfAnotherBorrowersSession(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("CREATE TYPE $box.mood AS ENUM ('calm')", "CREATE TYPE $box.hue AS ENUM ('red')");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setConnectionSharing(sharing);
            pool.setConnectionTimeout(sharing ? 30_000 : 5_000);
            Connection first = pool.getConnection();
            ResultSetMetaData columns;
            ParameterMetaData parameters;
            try (PreparedStatement statement =
                    first.prepareStatement("SELECT id, 'calm'::mood FROM item WHERE 'red'::hue = ?")) {
                columns = statement.getMetaData();
                parameters = statement.getParameterMetaData();
            }
            if (!sharing) {
                first.close();
            }
            Caller asks;
            try (Connection other = pool.getConnection()) {
                other.setAutoCommit(false);
                execute(other, insert(1));
                long before = relay.roundTrips();
                assertThat(columns.getColumnType(2)).isEqualTo(Types.VARCHAR);
                assertThat(parameters.getParameterTypeName(1)).contains("hue");
                asks = Caller.start(() -> assertThat(((PGResultSetMetaData) columns).getBaseTableName(1))
                        .isEqualTo("item"));
                eventually(() -> pool.stats().waiting() == 1 || !asks.thread.isAlive());
                assertThat(relay.roundTrips()).isEqualTo(before);
            }
            if (sharing) {
                asks.succeeds();
            } else {
                assertThat(asks.failure()).hasMessageContaining("closed");
            }
            first.close();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aPlainBatchKeepsItsKeysUnderSharing(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.addBatch(insert(1));
                statement.addBatch(insert(2));
                statement.executeBatch();
                var keys = new ArrayList<Integer>();
                for (ResultSet rows = statement.getGeneratedKeys(); rows.next(); ) {
                    keys.add(rows.getInt(1));
                }
                assertThat(keys).containsExactly(1, 2);
            }
        }
    }

    @Test
    void aBlobsStreamCanGoBackToAMark() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                Connection connection = box.pool(1).getConnection()) {
            connection.setAutoCommit(false);
            ResultSet row = connection.createStatement().executeQuery("SELECT lo_from_bytea(0, 'abc')");
            assertThat(row.next()).isTrue();
            InputStream in = row.getBlob(1).getBinaryStream();
            assertThat(in.markSupported()).isTrue();
            assertThat(in.skip(1)).isEqualTo(1);
            in.mark(10);
            assertThat(in.readAllBytes()).asString().isEqualTo("bc");
            in.reset();
            assertThat(in.read()).isEqualTo('b');
        }
    }

    @Test
    void aStatementShowsItsSqlAndNoValues() throws Exception {
        try (MillpondDataSource pool = Db.H2.pool(1);
                Connection connection = pool.getConnection();
                PreparedStatement statement = connection.prepareStatement("SELECT 'hunter2', ?")) {
            statement.setString(1, "swordfish");
            assertThat(statement.toString()).isEqualTo("SELECT ?, ?");
            assertThat(connection.isWrapperFor(null)).isFalse();
            assertThat(statement.isWrapperFor(null)).isFalse();
        }
    }

    @Test
    void requestBoundariesReachTheDriverAndAnOpenOneIsEnded() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            var calls = new CopyOnWriteArrayList<String>();
            MillpondDataSource pool = box.pool(1);
            pool.setDataSource(Spy.on(box, (method, arguments) -> calls.add(method)));
            try (Connection connection = pool.getConnection()) {
                connection.beginRequest();
                connection.endRequest();
                connection.beginRequest();
            }
            assertThat(calls)
                    .filteredOn(call -> call.endsWith("Request"))
                    .containsExactly("beginRequest", "endRequest", "beginRequest", "endRequest");
        }
    }

    /** PostgreSQL's driver encodes a parameter at once, so whatever still holds the value is the pool. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLargeBatchIsNotKeptTwice(boolean autoCommit) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                Connection connection = box.pool(1).getConnection();
                PreparedStatement statement = connection.prepareStatement("INSERT INTO item (n) VALUES (length(?))")) {
            connection.setAutoCommit(autoCommit);
            var memory = java.lang.management.ManagementFactory.getMemoryMXBean();
            memory.gc();
            long before = memory.getHeapMemoryUsage().getUsed();
            byte[] row = new byte[200_000];
            for (int i = 0; i < 300; i++) {
                statement.setBytes(1, row);
                statement.addBatch();
            }
            memory.gc();
            assertThat(memory.getHeapMemoryUsage().getUsed() - before).isLessThan(90_000_000);
            assertThat(statement.executeBatch()).hasSize(300);
        }
    }

    @OnEveryDriver
    void aBatchThatWasRefusedIsNotSentWithTheNext(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection connection = box.pool(1).getConnection();
                PreparedStatement statement = connection.prepareStatement(insert(1))) {
            Caller.start(() -> {
                        statement.addBatch();
                        Thread.currentThread().interrupt();
                        assertThatThrownBy(statement::executeBatch).hasMessageContaining("not sent");
                    })
                    .succeeds();
            statement.addBatch();
            statement.executeBatch();
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @Test
    void aTextInAPreparedStatementsBatchIsCleanedUpAfter() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection();
                    PreparedStatement statement = connection.prepareStatement("UPDATE item SET n = 0")) {
                statement.addBatch("DO GET_LOCK('" + box.name + "', 0)");
                statement.executeBatch();
            }
            assertThat(Sandbox.query(pool, "SELECT IS_FREE_LOCK('" + box.name + "')"))
                    .isEqualTo("1");
        }
    }

    @Test
    void postgresqlsQueryTimeoutForTheConnectionIsPutBack() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            for (int round = 0; round < 2; round++) {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    assertThat(statement.getQueryTimeout()).isZero();
                    connection.unwrap(PGConnection.class).setQueryTimeout(7);
                }
            }
        }
    }
}
