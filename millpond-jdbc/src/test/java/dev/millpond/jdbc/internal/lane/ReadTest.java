package dev.millpond.jdbc.internal.lane;

import static dev.millpond.jdbc.internal.lane.Database.POSTGRESQL;
import static dev.millpond.jdbc.internal.lane.Database.sum;
import static dev.millpond.jdbc.internal.lane.Database.together;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.jdbc.RowMapper;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.PgBouncer;
import dev.millpond.testkit.PostgresServer;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.jdbc.PgResultSet;

class ReadTest {
    private static final RowMapper<Integer> INT = row -> row.getInt(1);
    private static final RowMapper<String> TEXT = row -> row.getString(1);

    @ParameterizedTest
    @EnumSource
    void waitingReadsShareRoundTripsWhateverTheirText(Database database) throws Exception {
        try (FaultRelay relay = FaultRelay.to(database.server());
                MillpondDataSource db = database.dataSource(database.url(relay.port()), 1)) {
            Database.Caller reads = i -> {
                switch (i % 3) {
                    case 0 -> assertThat(sum(db, i, 1)).isEqualTo(i + 1);
                    case 1 ->
                        assertThat(db.read("SELECT " + i + " -- rare", INT)).containsExactly(i);
                    default ->
                        assertThat(db.read("SELECT concat('a', coalesce(?, 'b'))", TEXT, (Object) null))
                                .containsExactly("ab");
                }
            };
            // A text joins batches once it has been quick by itself.
            for (int round = 0; round < 3; round++) {
                together(300, reads);
            }
            relay.delay(Duration.ofMillis(3));
            long before = relay.roundTrips();
            together(300, reads);
            assertThat(relay.roundTrips() - before).isLessThan(200);
        }
    }

    @ParameterizedTest
    @EnumSource
    void lanesOpenOnFirstNeedAndStayWithinTheirLimit(Database database) throws Exception {
        try (FaultRelay relay = FaultRelay.to(database.server());
                MillpondDataSource db = database.dataSource(database.url(relay.port()), 2);
                Connection held = db.getConnection()) {
            assertThat(relay.acceptedFlows()).isEqualTo(1);
            Set<Long> sessions = ConcurrentHashMap.newKeySet();
            together(300, unused -> sessions.addAll(db.read(database.sessionId(), row -> row.getLong(1))));
            assertThat(sessions)
                    .hasSizeBetween(1, 2)
                    .doesNotContain(database.server().sessionId(held));
            if (database != POSTGRESQL) {
                assertThatThrownBy(() -> held.createStatement().execute("SELECT 1; SELECT 2"))
                        .hasMessageContaining("syntax");
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void readsSeeEarlierCommitsAndCannotWrite(Database database) throws Exception {
        database.server().execute("DROP TABLE IF EXISTS read_seen", "CREATE TABLE read_seen (id int)");
        try (MillpondDataSource db = database.dataSource(2)) {
            db.setAutoCommit(false);
            db.setTransactionIsolation("TRANSACTION_REPEATABLE_READ");
            together(60, id -> {
                try (Connection connection = db.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.execute("INSERT INTO read_seen VALUES (" + id + ")");
                    connection.commit();
                }
                assertThat(db.read("SELECT id FROM read_seen WHERE id = ?", INT, id))
                        .containsExactly(id);
            });
            // The driver refuses a statement that gives no rows, but only after the server has run it.
            catchAll(
                    db,
                    "SET SESSION " + (database == POSTGRESQL ? "CHARACTERISTICS AS " : "") + "TRANSACTION READ WRITE");
            catchAll(db, "START TRANSACTION READ WRITE");
            for (String write : List.of(
                    "DELETE FROM read_seen RETURNING id", "TRUNCATE read_seen", "COMMIT; DROP TABLE read_seen")) {
                together(4, unused -> catchAll(db, write));
            }
            assertThat(db.readOne("SELECT count(*) FROM read_seen", INT)).contains(60);
        }
    }

    private static void catchAll(MillpondDataSource db, String sql) {
        try {
            assertThat(db.read(sql, INT)).isEmpty(); // MariaDB's driver may answer with an empty result instead.
        } catch (SQLException refused) {
            assertThat(refused.getMessage()).doesNotContain("got no connection");
        }
    }

    @ParameterizedTest
    @EnumSource
    void sessionStateDoesNotReachTheNextRead(Database database) throws Exception {
        boolean postgresql = database == POSTGRESQL;
        String set = postgresql ? "SELECT set_config('app.x', 'mine', false)" : "SELECT @x := 'mine'";
        String get = postgresql ? "SELECT coalesce(current_setting('app.x', true), '')" : "SELECT ifnull(@x, '')";
        try (MillpondDataSource db = database.dataSource(1)) {
            together(
                    20,
                    i -> assertThat(db.read(i % 4 == 0 ? set : get, TEXT)).containsExactly(i % 4 == 0 ? "mine" : ""));
            assertThatThrownBy(() -> db.read(postgresql ? "SELECT lastval()" : "SELECT FOUND_ROWS()", INT))
                    .isInstanceOf(SQLFeatureNotSupportedException.class)
                    .hasMessageContaining("no earlier statement");
            assertThatThrownBy(() -> db.read("SELECT 'secret'; SELECT 2", INT))
                    .hasMessageContaining("one statement")
                    .hasMessageNotContaining("secret");
        }
    }

    @Test
    void manyQueriesDoNotFillTheServerWithPreparedStatements() throws Exception {
        try (MillpondDataSource db = POSTGRESQL.dataSource(1)) {
            for (int text = 0; text < 20; text++) {
                String sql = "SELECT ? + " + text;
                together(128, i -> {
                    for (int n = 0; n < 6; n++) {
                        db.read(sql, INT, i);
                    }
                });
            }
            sum(db, 1, 1);
            assertThat(db.readOne("SELECT count(*) FROM pg_prepared_statements", INT)
                            .orElseThrow())
                    .isBetween(1, 300);
        }
    }

    @Test
    void preparedBatchesSurviveAChangeOfColumns() throws Exception {
        POSTGRESQL.server().execute("CREATE TABLE read_altered AS SELECT 1 AS a");
        try (MillpondDataSource db = POSTGRESQL.dataSource(1)) {
            RowMapper<Integer> columns = row -> row.getMetaData().getColumnCount();
            together(1_000, unused -> db.read("SELECT * FROM read_altered", columns));
            POSTGRESQL.server().execute("ALTER TABLE read_altered ADD b int");
            together(
                    300,
                    unused -> assertThat(db.read("SELECT * FROM read_altered", columns))
                            .containsExactly(2));
        }
    }

    @Test
    void mappersMayLookUpTypesWhileTheLaneWorks() throws Exception {
        POSTGRESQL.server().execute("CREATE TYPE read_mood AS ENUM ('calm')");
        try (MillpondDataSource db = POSTGRESQL.dataSource(1)) {
            RowMapper<Object> first = row -> ((Object[]) row.getArray(1).getArray())[0];
            together(
                    200,
                    unused -> assertThat(
                                    db.read("SELECT ARRAY['calm'::read_mood], ?::timestamp", first, new Timestamp(0)))
                            .containsExactly("calm"));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL_DRIVER"})
    void driverOptionsForServerPreparesAndStreamingDoNotMatter(Database database) throws Exception {
        String options = "&useServerPrepStmts=true&useCursorFetch=true&defaultFetchSize=1";
        try (MillpondDataSource db =
                database.dataSource(database.url(database.server().port()) + options, 1)) {
            together(
                    200,
                    i -> assertThat(db.read("SELECT ? + 0 UNION ALL SELECT 0", INT, i))
                            .containsExactly(i, 0));
        }
    }

    @Test
    void behindPgBouncerReadOnlyModeStaysWithTheReads() throws Exception {
        POSTGRESQL.server().execute("CREATE TABLE read_bounced (id int)");
        try (PgBouncer bouncer =
                        PgBouncer.start(PostgresServer.shared(), PgBouncer.Mode.TRANSACTION, "default_pool_size=1");
                MillpondDataSource db = POSTGRESQL.dataSource(bouncer.url(), 2)) {
            together(100, i -> assertThat(sum(db, i, 1)).isEqualTo(i + 1));
            assertThatThrownBy(() -> db.read("INSERT INTO read_bounced VALUES (1) RETURNING id", INT))
                    .hasMessageContaining("read-only");
            try (Connection connection = db.getConnection()) {
                connection.createStatement().execute("INSERT INTO read_bounced VALUES (2)");
            }
            assertThat(db.read("SELECT id FROM read_bounced", INT)).containsExactly(2);
        }
    }

    @Test
    void aMapperCannotReachBeyondItsRow() throws Exception {
        try (MillpondDataSource db = POSTGRESQL.dataSource(1)) {
            for (RowMapper<?> mapper : List.<RowMapper<?>>of(
                    ResultSet::next, ResultSet::getStatement, row -> row.unwrap(PgResultSet.class))) {
                assertThatThrownBy(() -> db.read("SELECT 1", mapper)).hasMessageContaining("mapper");
            }
            ResultSet kept = db.readOne("SELECT 1", row -> row).orElseThrow();
            assertThatThrownBy(() -> kept.getInt(1)).isInstanceOf(SQLException.class);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:", "jdbc:sqlite:"})
    void otherDatabasesReadThroughThePool(String prefix, @TempDir Path directory) throws Exception {
        try (var db = new MillpondDataSource()) {
            db.setJdbcUrl(prefix + directory.resolve("db"));
            db.setMaximumPoolSize(2);
            together(50, i -> assertThat(db.read("SELECT ? + 1", INT, i)).containsExactly(i + 1));
            assertThat(db.readOne(Duration.ofSeconds(30), "SELECT 1 WHERE 1 = 0", INT))
                    .isEmpty();
            assertThatThrownBy(() -> db.readOne("SELECT 1 UNION SELECT 2", INT))
                    .hasMessageContaining("more than one row");
            assertThatThrownBy(() -> db.read(Duration.ZERO, "SELECT 1", INT))
                    .isInstanceOf(IllegalArgumentException.class);
            try (Connection unused = db.getConnection();
                    Connection unusedToo = db.getConnection()) {
                Future<?> waits = Database.start(() -> db.read(Duration.ofMillis(50), "SELECT 1", INT));
                assertThatThrownBy(waits::get).hasCauseInstanceOf(SQLTimeoutException.class);
            }
            String endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT count(*) FROM t";
            assertThatThrownBy(() -> db.read(Duration.ofMillis(50), endless, INT))
                    .isInstanceOf(SQLTimeoutException.class);
        }
    }
}
