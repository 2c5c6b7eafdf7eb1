package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.insert;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.mysql.cj.jdbc.JdbcStatement;
import dev.millpond.testkit.FaultRelay;
import java.io.ByteArrayInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import org.assertj.core.api.ThrowingConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.PGConnection;

/** What a driver itself remembers of one borrower, where no SQL shows it, does not reach the next. */
class DriverStateTest {
    /** After DDL, the pool has to look a known procedure up again before it lends the session on. */
    private static void outdateCatalog(MillpondDataSource pool, int round) throws SQLException {
        if (round > 0) {
            Sandbox.execute(pool, "CREATE PROCEDURE other() DO 1");
            Sandbox.execute(pool, "DROP PROCEDURE other");
        }
    }

    private static int streaming(Db db) {
        return db == Db.MYSQL ? Integer.MIN_VALUE : 1;
    }

    /** MySQL's driver forgets the server's status at a ping, and when it prepares or closes a statement there. */
    @ParameterizedTest
    @CsvSource({"MYSQL, false", "MYSQL, true", "MARIADB, false", "MARIADB, true"})
    void aTransactionBegunInSqlIsKnownAfterCallsThatRunNothing(Db db, boolean sharing) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + "&useServerPrepStmts=true");
            pool.setConnectionSharing(sharing);
            Sandbox.execute(pool, "CREATE PROCEDURE open_one() START TRANSACTION");
            List<ThrowingConsumer<Connection>> calls = List.of(
                    connection -> connection.isValid(5),
                    connection -> connection.prepareStatement("SELECT ?").close(),
                    connection -> {
                        connection.isValid(5);
                        assertThatThrownBy(() -> execute(connection, "SELECT nothing"))
                                .isInstanceOf(SQLException.class);
                    });
            for (ThrowingConsumer<Connection> call : calls) {
                for (String begin : List.of("BEGIN", "CALL open_one()")) {
                    try (Connection connection = pool.getConnection()) {
                        execute(connection, begin);
                        execute(connection, insert(-1));
                        call.accept(connection);
                    }
                    Sandbox.execute(pool, insert(1));
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection, "BEGIN");
                    execute(connection, "COMMIT");
                    connection.setAutoCommit(false);
                    call.accept(connection);
                    execute(connection, insert(-2));
                }
            }
            assertThat(box.items()).containsExactly(1L, 1L, 1L, 1L, 1L, 1L);
        }
    }

    @ParameterizedTest
    @CsvSource({"MYSQL", "MARIADB"})
    void aFailedCallAfterACommitInSqlDoesNotKeepAutoCommitOn(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            try (Connection connection = box.pool(1).getConnection()) {
                execute(connection, "BEGIN");
                execute(connection, insert(1));
                execute(connection, "COMMIT");
                connection.setAutoCommit(false);
                assertThatThrownBy(() -> connection.setCatalog("missing")).isInstanceOf(SQLException.class);
                execute(connection, insert(2));
                connection.rollback();
            }
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aQueryThatMySqlsDriverRunsToDescribeItLeavesNothing(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL);
                Connection other = box.pool(1).getConnection()) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(sharing);
            Sandbox.execute(pool, insert(1));
            String lock = "'" + box.name + "'";
            for (String sql : List.of("SELECT n FROM item", "SELECT GET_LOCK(" + lock + ", 0)")) {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    try (PreparedStatement statement = connection.prepareStatement(sql)) {
                        statement.getMetaData();
                    }
                    connection.rollback();
                }
                execute(other, "UPDATE item SET n = n + 1");
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    assertThat(query(connection, "SELECT n FROM item")).isEqualTo(query(other, "SELECT n FROM item"));
                    assertThat(query(connection, "SELECT IS_FREE_LOCK(" + lock + ")"))
                            .isEqualTo("1");
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"MARIADB, false", "MARIADB, true", "MYSQL, false", "MYSQL, true"})
    void theRestOfAStreamedCallStaysWithItsBorrower(Db db, boolean sharing) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(sharing);
            Warnings warnings = box.own(new Warnings(pool));
            String rows = "SELECT 1 UNION SELECT 2 UNION SELECT 3; ";
            Sandbox.execute(pool, "CREATE PROCEDURE twice() BEGIN " + rows + rows + "END");
            Sandbox.execute(
                    pool,
                    "CREATE PROCEDURE fails() BEGIN " + rows + rows
                            + "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'theirs'; END");
            Sandbox.execute(pool, "CALL twice()");
            for (int round = 0; round < 3; round++) {
                for (String call : new String[] {"CALL twice()", "CALL fails()"}) {
                    outdateCatalog(pool, round);
                    try (Connection connection = pool.getConnection();
                            Statement statement = connection.createStatement()) {
                        statement.setFetchSize(streaming(db));
                        assertThat(statement.executeQuery(call).next()).isTrue();
                    } catch (SQLException e) {
                        // MySQL's driver complains at the close, as it does without a pool.
                        assertThat(db).isEqualTo(Db.MYSQL);
                        assertThat(e.getMessage()).contains("still active");
                    }
                    assertThat(Sandbox.query(pool, "SELECT 4")).isEqualTo("4");
                }
            }
            assertThat(warnings.lines).noneMatch(line -> line.contains("cannot read the server's catalog"));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStreamedCallThatWasReadUpToItsErrorHoldsUpNobody(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(sharing);
            Sandbox.execute(pool, "CREATE PROCEDURE fails() BEGIN SELECT 1; SIGNAL SQLSTATE '45000'; END");
            assertThatThrownBy(() -> Sandbox.execute(pool, "CALL fails()")).isInstanceOf(SQLException.class);
            for (int round = 0; round < 4; round++) {
                outdateCatalog(pool, round);
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.setFetchSize(1);
                    statement.execute("CALL fails()");
                    assertThatThrownBy(statement::getMoreResults).hasFieldOrPropertyWithValue("SQLState", "45000");
                }
                assertThat(Sandbox.query(pool, "SELECT 2")).isEqualTo("2");
            }
        }
    }

    @Test
    void aStreamedCallThatEndsWellCostsNoLogin() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(1);
            pool.addDataSourceProperty("defaultFetchSize", "1");
            Sandbox.execute(pool, "CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END");
            for (int round = 0; round < 3; round++) {
                assertThat(Sandbox.query(pool, "CALL two()")).isEqualTo("1");
            }
            assertThat(Sandbox.query(pool, "SELECT 3")).isEqualTo("3");
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @Test
    void anInterruptedBorrowerSkipsTheRestOfAStreamedCallWithoutACancel() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setConnectionSharing(true);
            Sandbox.execute(pool, "CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END");
            Sandbox.execute(pool, "CALL two()");
            int connections = relay.acceptedFlows();
            Caller caller = Caller.start(() -> {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.setFetchSize(1);
                    statement.execute("CALL two()");
                    relay.delay(Duration.ofMillis(100)); // Only a read that has to wait looks at the flag.
                    Thread.currentThread().interrupt();
                }
            });
            caller.succeeds();
            relay.delay(Duration.ZERO);
            assertThat(caller.endedInterrupted()).isTrue();
            assertThat(Sandbox.query(pool, "SELECT 3")).isEqualTo("3");
            // A cancel takes a connection of its own.
            assertThat(relay.acceptedFlows()).isEqualTo(connections);
        }
    }

    @Test
    void theLongestNetworkTimeoutStillLetsTheRestOfAStreamedCallBeSkipped() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END");
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                connection.setNetworkTimeout(Runnable::run, Integer.MAX_VALUE);
                statement.setFetchSize(1);
                statement.execute("CALL two()");
            }
            assertThat(Sandbox.query(pool, "SELECT 3")).isEqualTo("3");
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @Test
    void theNetworkTimeoutEndsTheWaitForTheRestOfAStreamedCall() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE PROCEDURE slow() BEGIN SELECT 1; DO SLEEP(3600); END");
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.setFetchSize(1);
                statement.execute("CALL slow()");
                connection.setNetworkTimeout(Runnable::run, 1000);
            }
            assertThat(Sandbox.query(pool, "SELECT 2")).isEqualTo("2");
        }
    }

    @Test
    void theDriversOwnComplaintsCostNoLogin() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.setFetchSize(streaming(Db.MYSQL));
                ResultSet rows = statement.executeQuery("SELECT 1 UNION SELECT 2");
                assertThat(rows.next()).isTrue();
                assertThatThrownBy(() -> rows.getString("missing")).hasMessageContaining("missing");
            }
            try (Connection connection = pool.getConnection();
                    PreparedStatement statement = connection.prepareStatement("INSERT INTO item (n) VALUES (?)")) {
                connection.setReadOnly(true);
                connection.setAutoCommit(false);
                query(connection, "SELECT count(*) FROM item");
                statement.setInt(1, 1);
                statement.addBatch();
                assertThatThrownBy(statement::executeBatch).hasMessageContaining("read-only");
            }
            assertThat(Sandbox.query(pool, "SELECT 2")).isEqualTo("2");
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @Test
    void sqlitesRefusedSavepointLeavesLaterTransactionsWhole(@TempDir Path directory) throws Exception {
        try (var pool = Db.SQLITE.pool(1)) {
            pool.setJdbcUrl("jdbc:sqlite:" + directory.resolve("db"));
            Sandbox.execute(pool, "CREATE TABLE item (n int)");
            try (Connection connection = pool.getConnection()) {
                assertThatThrownBy(() -> connection.setSavepoint("step-\0")).isInstanceOf(SQLException.class);
            }
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, insert(1));
                connection.rollback();
            }
            assertThat(Sandbox.query(pool, "SELECT count(*) FROM item")).isEqualTo("0");
        }
    }

    @Test
    void aFirstStatementThatFailsLeavesNoLockWithLocalTransactionState() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.addDataSourceProperty("useLocalTransactionState", "true");
            String first = "INSERT INTO item VALUES (1, 1)";
            Sandbox.execute(pool, first);
            for (int round = 0; round < 2; round++) {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    assertThatThrownBy(() -> execute(connection, first)).hasMessageContaining("Duplicate");
                }
                assertThat(box.numbers("SELECT n FROM $box.item FOR UPDATE NOWAIT"))
                        .containsExactly(1L);
            }
        }
    }

    @Test
    void aStreamForLoadDataIsNotLoadedByTheNextBorrower(@TempDir Path directory) throws Exception {
        try (var box = Sandbox.withOwnServer(Db.MYSQL, "local_infile=1")) {
            MillpondDataSource pool = box.pool(1);
            pool.addDataSourceProperty("allowLoadLocalInfile", "true");
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement
                        .unwrap(JdbcStatement.class)
                        .setLocalInfileInputStream(new ByteArrayInputStream("1".getBytes(UTF_8)));
            }
            Path file = Files.writeString(directory.resolve("mine"), "2");
            Sandbox.execute(pool, "LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE item (n)");
            assertThat(box.items()).containsExactly(2L);
        }
    }

    @Test
    void postgresqlsAdaptiveFetchIsPutBack() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            for (int round = 0; round < 2; round++) {
                try (Connection connection = pool.getConnection()) {
                    PGConnection driver = connection.unwrap(PGConnection.class);
                    assertThat(driver.getAdaptiveFetch()).isFalse();
                    driver.setAdaptiveFetch(true);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sqlitesSavepointUnderAutoCommitLeavesLaterWritesCommitted(boolean released, @TempDir Path directory)
            throws Exception {
        try (var pool = Db.SQLITE.pool(1);
                var observer = Db.SQLITE.pool(1)) {
            pool.setJdbcUrl("jdbc:sqlite:" + directory.resolve("db"));
            observer.setJdbcUrl(pool.getJdbcUrl());
            Sandbox.execute(pool, "CREATE TABLE item (n int)");
            try (Connection connection = pool.getConnection()) {
                Savepoint savepoint = connection.setSavepoint();
                execute(connection, insert(1));
                if (released) {
                    connection.releaseSavepoint(savepoint);
                }
            }
            Sandbox.execute(pool, insert(10));
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, insert(100));
                connection.rollback();
            }
            try (Connection connection = observer.getConnection()) {
                assertThat(query(connection, "SELECT sum(n) FROM item")).isEqualTo(released ? "11" : "10");
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }
}
