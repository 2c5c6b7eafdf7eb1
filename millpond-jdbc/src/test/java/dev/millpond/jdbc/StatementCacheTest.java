package dev.millpond.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.sql.Statement.RETURN_GENERATED_KEYS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.assertj.core.api.ThrowingConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The statement cache of MySQL's driver, which gives the next borrower the very object that the last one closed. */
class StatementCacheTest {
    private static final String INSERT = "INSERT INTO item (n) VALUES (?)";

    private static MillpondDataSource pool(Sandbox box, boolean sharing) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        pool.setJdbcUrl(box.url() + "&useServerPrepStmts=true&cachePrepStmts=true");
        pool.setConnectionSharing(sharing);
        return pool;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBatchThatWasNeverRunIsNotRunByTheNextBorrower(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            for (int n = 1; n <= 4; n++) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(INSERT)) {
                    connection.setAutoCommit(false);
                    Db.query(connection, "SELECT count(*) FROM item");
                    statement.setInt(1, n);
                    statement.addBatch();
                    if (n % 2 == 0) {
                        statement.executeBatch();
                        connection.commit();
                    }
                }
            }
            assertThat(box.items()).containsExactly(2L, 4L);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStreamThatWasLeftOpenDoesNotStopTheNextBorrower(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            for (int round = 0; round < 3; round++) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement("SELECT 1 UNION SELECT 2")) {
                    statement.setFetchSize(Integer.MIN_VALUE);
                    assertThat(statement.executeQuery().next()).isTrue();
                }
                assertThat(Sandbox.query(pool, "SELECT 3")).isEqualTo("3");
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStatementClosesAndPassesNoCountOnAfterAFailureOrARewrittenBatch(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            pool.addDataSourceProperty("rewriteBatchedStatements", "true");
            Sandbox.execute(pool, "INSERT INTO item VALUES (1, 1), (2, 2)");
            String sql = "UPDATE item SET id = ? WHERE n = 1";
            for (int fetchSize : List.of(0, Integer.MIN_VALUE)) {
                for (boolean fails : List.of(true, false, true)) {
                    try (Connection connection = pool.getConnection();
                            PreparedStatement statement = connection.prepareStatement(sql)) {
                        assertThat(statement.getUpdateCount()).isEqualTo(-1);
                        statement.setFetchSize(fetchSize);
                        statement.setInt(1, 3);
                        assertThat(statement.executeUpdate()).isOne();
                        if (fails) {
                            statement.setInt(1, 2);
                            assertThatThrownBy(statement::executeUpdate).hasMessageContaining("Duplicate");
                        } else {
                            for (int row = 0; row < 5; row++) {
                                statement.addBatch();
                            }
                            assertThat(statement.executeBatch()).hasSize(5);
                        }
                    }
                }
            }
        }
    }

    @Test
    void aStreamThatFailedIsNoPartOfTheNextBorrowersValue() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, false);
            Sandbox.execute(pool, "CREATE TABLE file (a blob, b blob)");
            String sql = "INSERT INTO file VALUES (?, ?)";
            InputStream closed = InputStream.nullInputStream();
            closed.close();
            try (Connection connection = pool.getConnection();
                    PreparedStatement statement = connection.prepareStatement(sql)) {
                statement.setBinaryStream(1, new ByteArrayInputStream("theirs".getBytes(UTF_8)));
                statement.setBinaryStream(2, closed);
                statement.addBatch();
                statement.clearParameters();
                assertThatThrownBy(statement::executeBatch).isInstanceOf(SQLException.class);
            }
            try (Connection connection = pool.getConnection();
                    PreparedStatement statement = connection.prepareStatement(sql)) {
                statement.setBinaryStream(1, new ByteArrayInputStream("mine".getBytes(UTF_8)));
                statement.setBytes(2, new byte[0]);
                statement.executeUpdate();
            }
            assertThat(Sandbox.query(pool, "SELECT a FROM file")).isEqualTo("mine");
        }
    }

    @Test
    void aReadsRowsAreNotLeftInIt() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, false);
            String sql = "SELECT concat(?, '!')";
            for (int round = 0; round < 3; round++) {
                assertThat(pool.read(sql, row -> row.getString(1), "theirs")).containsExactly("theirs!");
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(sql)) {
                    assertThat(statement.getResultSet()).isNull();
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStatementIsStillPreparedOnlyOnce(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            for (int n = 0; n < 5; n++) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(INSERT, RETURN_GENERATED_KEYS)) {
                    statement.setQueryTimeout(30);
                    statement.setInt(1, n);
                    statement.addBatch();
                    statement.executeBatch();
                    assertThat(statement.getGeneratedKeys().next()).isTrue();
                }
            }
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement();
                    ResultSet status = statement.executeQuery("SHOW SESSION STATUS LIKE 'Com_stmt_close'")) {
                assertThat(status.next()).isTrue();
                assertThat(status.getInt(2)).isZero();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void itPassesNoLimitToTheNextBorrower(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            for (boolean limited : List.of(true, false, true, false)) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement("SELECT 1 UNION SELECT 2")) {
                    assertThat(statement.getQueryTimeout()).isZero();
                    if (limited) {
                        statement.setMaxRows(1);
                        statement.setQueryTimeout(30);
                    }
                    ResultSet rows = statement.executeQuery();
                    assertThat(List.of(rows.next(), rows.next())).containsExactly(true, !limited);
                }
            }
            assertThat(Sandbox.query(pool, "SELECT 3")).isEqualTo("3");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void oneThatClosesOnCompletionPassesNoLimitOn(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            for (boolean limited : List.of(false, true, false, true, false)) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement("SELECT 1 UNION SELECT 2")) {
                    if (limited) {
                        statement.closeOnCompletion();
                        statement.setPoolable(true);
                        statement.setMaxRows(1);
                    }
                    assertThat(Player.rows(statement.executeQuery())).hasSize(limited ? 1 : 2);
                    assertThat(statement.isClosed()).isEqualTo(limited);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void itPassesNoKeysCountOrWarningsToTheNextBorrower(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            MillpondDataSource pool = pool(box, sharing);
            String sql = "INSERT IGNORE INTO item (n) VALUES (?)";
            List<ThrowingConsumer<PreparedStatement>> idleUses = List.of(
                    statement -> statement.setInt(1, 0),
                    PreparedStatement::executeBatch,
                    statement -> assertThatThrownBy(statement::executeUpdate).hasMessageContaining("parameter 1"));
            for (ThrowingConsumer<PreparedStatement> use : idleUses) {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(sql, RETURN_GENERATED_KEYS)) {
                    statement.setString(1, "theirs");
                    statement.addBatch();
                    statement.executeBatch();
                    assertThat(statement.getWarnings().getMessage()).contains("theirs");
                    assertThat(statement.getGeneratedKeys().next()).isTrue();
                }
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(sql, RETURN_GENERATED_KEYS)) {
                    use.accept(statement);
                    assertThat(statement.getUpdateCount()).isEqualTo(-1);
                    assertThat((Object) statement.getWarnings()).isNull();
                    assertThat(statement.getGeneratedKeys().next()).isFalse();
                    statement.setInt(1, 1);
                    statement.executeUpdate();
                    assertThat(statement.getUpdateCount()).isOne();
                    assertThat(statement.getGeneratedKeys().next()).isTrue();
                }
            }
        }
    }
}
