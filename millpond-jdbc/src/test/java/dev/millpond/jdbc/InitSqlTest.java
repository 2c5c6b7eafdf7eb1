package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** SQL at login that changes what JDBC has a setter for. */
@Execution(CONCURRENT)
class InitSqlTest {
    /** Runs the check on a new session, and again once that has been reset. */
    private static void beforeAndAfterAReset(MillpondDataSource pool, Caller.Work check) throws Exception {
        check.run();
        Sandbox.query(pool, "SELECT GET_LOCK(DATABASE(), 0)");
        check.run();
        assertThat(CatalogTest.resets(pool)).isOne();
        assertThat(pool.stats().opened()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void autoCommitThatOnlyTheInitSqlTurnsOffIsRefused(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionInitSql("SET autocommit = 0");
            assertThatThrownBy(pool::getConnection).hasMessageContaining("Set autoCommit to false");
        }
    }

    @Test
    void thatIsRefusedOnH2Too() {
        try (MillpondDataSource pool = Db.H2.pool(1)) {
            pool.setConnectionInitSql("SET AUTOCOMMIT OFF");
            assertThatThrownBy(pool::getConnection).hasMessageContaining("Set autoCommit to false");
        }
    }

    @ParameterizedTest
    @CsvSource({"MARIADB, DIRECT", "MYSQL, DIRECT", "MYSQL, TUNED"})
    void aBorrowerCanTurnAutoCommitOnAgain(Db db, Way way) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(way.url(db, box.url()));
            pool.setConnectionInitSql("SET autocommit = 0");
            pool.setAutoCommit(false);
            beforeAndAfterAReset(pool, () -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(true);
                    execute(connection, insert(1));
                }
                Sandbox.execute(pool, insert(2));
            });
            assertThat(box.items()).containsExactly(1L, 1L);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aDatabaseThatItChoosesIsEveryBorrowers(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionInitSql("USE " + other);
            beforeAndAfterAReset(pool, () -> {
                for (String catalog : new String[] {box.name, other}) {
                    try (Connection connection = pool.getConnection()) {
                        connection.setCatalog(catalog);
                        assertThat(box.currentSchema(connection)).isEqualTo(catalog);
                    }
                    assertThat(Sandbox.query(pool, "SELECT DATABASE()")).isEqualTo(other);
                }
            });
        }
    }

    @ParameterizedTest
    @CsvSource({"MARIADB, DIRECT", "MYSQL, DIRECT", "MYSQL, TUNED"})
    void aBorrowersSettersDoNotUndoItsReadOnlyModeOrIsolation(Db db, Way way) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(way.url(db, box.url()));
            pool.setConnectionInitSql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY");
            beforeAndAfterAReset(pool, () -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                    query(connection, "SELECT 1");
                }
                assertThat(Sandbox.query(pool, box.isolationQuery())).isEqualTo("READ-COMMITTED");
                assertThatThrownBy(() -> Sandbox.execute(pool, insert(1))).isInstanceOf(SQLException.class);
            });
        }
    }
}
