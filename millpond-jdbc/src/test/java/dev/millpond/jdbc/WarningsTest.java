package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A borrower sees the warnings that a new connection would, and none of an earlier borrower's, which may quote its data. */
class WarningsTest {
    private static final String QUIET = "SELECT 1";
    private static final String WARNS = "SELECT CAST('mine' AS SIGNED)";
    private static final List<List<String>> WORK = List.of(
            List.of(QUIET),
            List.of(QUIET, "SELECT now() IS NULL FROM dual", "COMMIT"),
            List.of("DO 1"),
            List.of("CALL nothing()"),
            List.of("SELECT n FROM item"),
            List.of(WARNS),
            List.of(WARNS, QUIET),
            List.of("INSERT IGNORE INTO item VALUES (1, 0)", "COMMIT"),
            List.of("CALL warn()"),
            List.of("SELECT missing"),
            List.of("SELECT missing", QUIET));
    private static final List<List<String>> QUESTIONS = List.of(
            List.of("SHOW WARNINGS"),
            List.of("SHOW ERRORS"),
            List.of("SELECT @@warning_count"),
            List.of("GET DIAGNOSTICS CONDITION 1 @text = MESSAGE_TEXT", "SELECT @text"),
            List.of(QUIET + "; SHOW WARNINGS"));

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void theWarningsAreThoseOfANewConnection(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.addDataSourceProperty("allowMultiQueries", "true");
            Sandbox.execute(pool, "CREATE PROCEDURE nothing() DO 1");
            Sandbox.execute(pool, "CREATE PROCEDURE warn() SIGNAL SQLSTATE '01000' SET MESSAGE_TEXT = 'mine'");
            Sandbox.execute(pool, "INSERT INTO item VALUES (1, 1)");
            for (List<String> work : WORK) {
                // The pool's look at a new name would replace the warnings.
                play(pool.getConnection(), work, List.of());
                for (List<String> question : QUESTIONS) {
                    assertThatThrownBy(() -> Sandbox.execute(pool, "SELECT someone_elses FROM item"))
                            .hasMessageContaining("someone_elses");
                    Connection raw =
                            DriverManager.getConnection(box.url() + "&allowMultiQueries=true", box.name, box.password);
                    assertThat(play(pool.getConnection(), work, question))
                            .as("%s, then %s", work, question)
                            .isEqualTo(play(raw, work, question));
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void jdbcsOwnWarningsAreNoEarlierBorrowers(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "SELECT CAST('theirs' AS SIGNED)");
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                assertThat((Object) connection.getWarnings()).isNull();
                assertThat((Object) statement.getWarnings()).isNull();
                statement.execute(QUIET);
                assertThat((Object) statement.getWarnings()).isNull();
                statement.execute(WARNS);
                SQLWarning own = statement.getWarnings();
                assertThat(own.getMessage()).contains("mine");
            }
        }
    }

    /** Returns the last column of each row that the question gives, and closes the connection. */
    private static List<String> play(Connection connection, List<String> work, List<String> question)
            throws SQLException {
        var answers = new ArrayList<String>();
        try (connection;
                Statement statement = connection.createStatement()) {
            for (String sql : work) {
                try {
                    execute(connection, sql);
                } catch (SQLException e) {
                    answers.add(e.getSQLState());
                }
            }
            for (String sql : question) {
                for (boolean more = statement.execute(sql); more; more = statement.getMoreResults()) {
                    for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                        answers.add(rows.getString(rows.getMetaData().getColumnCount()));
                    }
                }
            }
        }
        return answers;
    }
}
