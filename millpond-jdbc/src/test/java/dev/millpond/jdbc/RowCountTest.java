package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Db.runBatch;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** {@code ROW_COUNT()} gives what the borrower's own last statement left, wherever it is asked. */
class RowCountTest {
    private static final String THREE_ROWS = "UPDATE plain SET n = n + 10";
    private static final String STORE = "INSERT INTO item (n) VALUES (ROW_COUNT())";
    private static final String STORED = "SELECT n FROM item ORDER BY id DESC LIMIT 1";

    private interface Work {
        void run(Connection connection) throws SQLException;
    }

    private static MillpondDataSource poolWithThreeRows(Sandbox box) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        Sandbox.execute(pool, "CREATE TABLE plain (n int)");
        Sandbox.execute(pool, "INSERT INTO plain VALUES (1), (2), (3)");
        return pool;
    }

    private static MillpondDataSource poolOfLongTexts(Sandbox box) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        pool.addDataSourceProperty("allowMultiQueries", "true");
        return pool;
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aWriteDoesNotMakeAnEarlierBorrowersFoundRowsItsOwn(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(pool, "SELECT n FROM plain");
            try (Connection connection = pool.getConnection()) {
                assertThatThrownBy(() -> runBatch(connection, THREE_ROWS, "INSERT INTO item (n) VALUES (FOUND_ROWS())"))
                        .isInstanceOf(SessionLostException.class);
            }
            Sandbox.execute(pool, "SELECT n FROM plain");
            try (Connection connection = pool.getConnection()) {
                execute(connection, THREE_ROWS);
                assertThatThrownBy(() -> query(connection, "SELECT FOUND_ROWS()"))
                        .isInstanceOf(SessionLostException.class);
            }
            for (String before : List.of("", "INSERT INTO item (n) ")) {
                Sandbox.execute(pool, "SELECT n FROM plain");
                // MySQL's driver may send a query of its own before a write, so a raw connection says what is right.
                try (Connection raw = DriverManager.getConnection(box.url(), box.name, box.password);
                        Connection pooled = pool.getConnection()) {
                    for (Connection connection : List.of(raw, pooled)) {
                        execute(connection, before + "SELECT n FROM plain LIMIT 2");
                        execute(connection, THREE_ROWS);
                    }
                    assertThat(query(pooled, "SELECT FOUND_ROWS()")).isEqualTo(query(raw, "SELECT FOUND_ROWS()"));
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void whatFindsNoRowsLeavesAnEarlierBorrowersCountOutOfReach(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(pool, "CREATE PROCEDURE put() " + insert(0));
            Sandbox.execute(pool, "CALL put()");
            for (Work work : List.<Work>of(
                    connection -> execute(connection, "CALL put()"),
                    connection -> runBatch(connection),
                    connection -> assertThatThrownBy(() -> query(connection, "SELECT n FROM missing"))
                            .hasMessageContaining("missing"))) {
                Sandbox.execute(pool, "SELECT n FROM plain");
                try (Connection connection = pool.getConnection()) {
                    work.run(connection);
                    assertThatThrownBy(() -> query(connection, "SELECT FOUND_ROWS()"))
                            .isInstanceOf(SessionLostException.class);
                }
            }
            Sandbox.execute(pool, THREE_ROWS);
            try (Connection connection = pool.getConnection();
                    PreparedStatement empty = connection.prepareStatement(THREE_ROWS)) {
                empty.executeBatch();
                assertThatThrownBy(() -> query(connection, "SELECT ROW_COUNT()"))
                        .isInstanceOf(SessionLostException.class);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aBorrowerGetsTheCountsThatItsOwnWorkLeaves(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(pool, "CREATE PROCEDURE touch() " + THREE_ROWS);
            Sandbox.execute(pool, "CREATE PROCEDURE page() SELECT SQL_CALC_FOUND_ROWS n FROM plain LIMIT 1");
            Sandbox.execute(pool, "CREATE PROCEDURE first() SELECT SQL_CALC_FOUND_ROWS n INTO @n FROM plain LIMIT 1");
            Sandbox.execute(pool, "CALL touch()");
            Sandbox.execute(pool, "CALL first()");
            Sandbox.execute(pool, "CALL page()");
            Map<Work, String> questions = Map.of(
                    connection -> execute(connection, "CALL page()"), "SELECT FOUND_ROWS()",
                    connection -> execute(connection, "CALL first()"), "SELECT FOUND_ROWS()",
                    connection -> execute(connection, THREE_ROWS), "SELECT ROW_COUNT() AS found_rows",
                    connection -> runBatch(connection, "CALL touch()", STORE), STORED,
                    connection -> runBatch(connection, insert(0), "INSERT INTO item (n) SELECT n FROM plain"),
                            "SELECT FOUND_ROWS()");
            for (var question : questions.entrySet()) {
                Sandbox.execute(pool, "SELECT 1");
                try (Connection connection = pool.getConnection()) {
                    question.getKey().run(connection);
                    assertThat(query(connection, question.getValue()))
                            .as(question.getValue())
                            .isEqualTo("3");
                }
            }
        }
    }

    @Test
    void sqlitesChangesAreTheBorrowersOwn() throws Exception {
        try (var pool = Db.SQLITE.pool(1)) {
            Sandbox.execute(pool, "CREATE TABLE counted (n int)");
            Sandbox.execute(pool, "INSERT INTO counted VALUES (1), (2), (3)");
            try (Connection connection = pool.getConnection()) {
                int before = Integer.parseInt(query(connection, "SELECT total_changes()"));
                assertThatThrownBy(() -> query(connection, "SELECT changes()"))
                        .isInstanceOf(SessionLostException.class);
                execute(connection, "DELETE FROM counted WHERE n < 3");
                assertThat(query(connection, "SELECT total_changes()")).isEqualTo("" + (before + 2));
                assertThat(query(connection, "SELECT changes()")).isEqualTo("2");
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aTextThatNeedsTheCountIsRefusedAnIdThatCouldNotBeCleared(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            poolWithThreeRows(box);
            try (var pool = poolOfLongTexts(box)) {
                // At a table's first use, the pool would clear the session anyway.
                Sandbox.execute(pool, THREE_ROWS);
                Sandbox.execute(pool, "INSERT INTO plain VALUES (4)");
                Sandbox.execute(pool, insert(0));
                try (Connection connection = pool.getConnection()) {
                    execute(connection, THREE_ROWS);
                    assertThatThrownBy(() -> execute(
                                    connection, "INSERT INTO plain VALUES (ROW_COUNT()); SELECT LAST_INSERT_ID()"))
                            .hasFieldOrPropertyWithValue("SQLState", "55000");
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aBatchMayAskForItsIdAfterAProcedureThatNeedsNoCount(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(pool, "CREATE PROCEDURE touch() " + THREE_ROWS);
            Sandbox.execute(pool, "CALL touch()");
            for (int round = 0; round < 2; round++) {
                Sandbox.execute(pool, insert(0));
                try (Connection connection = pool.getConnection()) {
                    execute(connection, THREE_ROWS);
                    runBatch(
                            connection,
                            "CALL touch()",
                            insert(0),
                            "UPDATE item SET n = id WHERE id = LAST_INSERT_ID()");
                    assertThat(query(connection, STORED)).isEqualTo("" + (2 * round + 2));
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aBorrowersFirstBatchCountsItsOwnRows(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection connection = poolWithThreeRows(box).getConnection()) {
            runBatch(connection, THREE_ROWS, STORE);
            assertThat(query(connection, STORED)).isEqualTo("3");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aBatchThatAsksForAnEarlierBorrowersCountIsRefused(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection connection = poolWithThreeRows(box).getConnection()) {
            assertThatThrownBy(() -> runBatch(connection, STORE)).isInstanceOf(SessionLostException.class);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aBorrowersFirstTextCountsItsOwnRows(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            poolWithThreeRows(box);
            try (var pool = poolOfLongTexts(box)) {
                Sandbox.execute(pool, "UPDATE plain SET n = 0 WHERE n = 1");
                Sandbox.execute(pool, THREE_ROWS + "; " + STORE);
                try (Connection connection = pool.getConnection()) {
                    assertThat(query(connection, STORED)).isEqualTo("3");
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aProcedureThatCountsCanBeCreatedAndGivesItsId(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(
                    pool,
                    "CREATE PROCEDURE put(k int) BEGIN UPDATE item SET n = -k WHERE n = k;"
                            + " IF ROW_COUNT() = 0 THEN INSERT INTO item (n) VALUES (k); END IF; END");
            for (int k = 1; k <= 3; k++) {
                try (Connection connection = pool.getConnection()) {
                    execute(connection, THREE_ROWS);
                    execute(connection, "CALL put(" + k + ")");
                    assertThat(query(connection, "SELECT LAST_INSERT_ID()")).isEqualTo("" + k);
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aProcedureThatInsertsGetsItsCallersCount(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolWithThreeRows(box);
            Sandbox.execute(pool, "CREATE PROCEDURE store() " + STORE);
            Sandbox.execute(pool, "CALL store()");
            for (int round = 0; round < 2; round++) {
                // From this question on, the pool clears the last borrower's id ahead of a first insert.
                try (Connection connection = pool.getConnection()) {
                    execute(connection, THREE_ROWS);
                    execute(connection, insert(0));
                    query(connection, "SELECT LAST_INSERT_ID()");
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection, THREE_ROWS);
                    execute(connection, "CALL store()");
                    assertThat(query(connection, STORED)).isEqualTo("3");
                }
            }
        }
    }
}
