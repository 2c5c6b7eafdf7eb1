package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.millpond.pool.Pool;
import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Plain JDBC on a pool whose sessions are all taken gives what a connection of the caller's own would. */
class PipeliningTest {
    private static final String LOOKUP = "SELECT n FROM item WHERE id = ?";

    private static int lookUp(DataSource pool, String sql, int id) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            return lookUp(connection, sql, id);
        }
    }

    private static int lookUp(Connection connection, String sql, int id) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, id);
            try (ResultSet row = statement.executeQuery()) {
                return row.next() ? row.getInt(1) : -1;
            }
        }
    }

    private static Exhausted withItems(Sandbox box, MillpondDataSource pool) throws Exception {
        box.admin("INSERT INTO $box.item (n) VALUES (10), (20), (30)");
        var busy = new Exhausted(pool);
        busy.learn(() -> lookUp(pool, LOOKUP, 1));
        return busy;
    }

    @OnEveryDriver
    void waitingReadsShareRoundTripsAndEachGetsItsOwnRows(Db db) throws Exception {
        for (String wrapper : List.of("jdbc:", "jdbc:p6spy:")) {
            try (var box = new Sandbox(db)) {
                FaultRelay relay = box.relay();
                MillpondDataSource pool = box.pool(1);
                pool.setJdbcUrl(box.url(relay.port()).replace("jdbc:", wrapper));
                pool.setReadConnections(1);
                Exhausted busy = withItems(box, pool);
                String other = "SELECT n + 1 FROM item WHERE id = ? -- a comment";
                busy.learn(() -> lookUp(pool, other, 1));
                busy.release();
                relay.delay(Duration.ofMillis(5));
                // A cold JVM or a busy machine can make a first batch look slow.
                eventually(() -> {
                    long before = relay.roundTrips();
                    var numbers = new AtomicInteger();
                    Caller.allSucceed(Caller.crowd(300, () -> {
                        int n = numbers.getAndIncrement();
                        int id = n % 3 + 1;
                        assertThat(lookUp(pool, n % 2 == 0 ? LOOKUP : other, id))
                                .isEqualTo(id * 10 + n % 2);
                    }));
                    return relay.roundTrips() - before < 100;
                });
            }
        }
    }

    @OnEveryDriver
    void aBatchedResultIsAWholeResult(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection raw = DriverManager.getConnection(box.url(), box.name, box.password)) {
            Exhausted busy = withItems(box, box.pool(1));
            var expected = describe(raw);
            busy.learn(() -> {
                try (Connection connection = busy.pool.getConnection()) {
                    assertThat(describe(connection)).isEqualTo(expected);
                }
            });
        }
    }

    /** With the calls that Hibernate, MyBatis and jOOQ make around a query. */
    private static List<Object> describe(Connection connection) throws SQLException {
        var seen = new ArrayList<Object>();
        String sql = "SELECT id, n AS amount, CAST(? AS CHAR(10)), 1.50, NULL FROM item WHERE n > ? ORDER BY id";
        try (PreparedStatement prepared = connection.prepareStatement(sql);
                Statement plain = connection.createStatement()) {
            prepared.setQueryTimeout(7);
            prepared.setDate(1, java.sql.Date.valueOf("2020-02-03"));
            prepared.setObject(2, 10L);
            seen.add(prepared.execute());
            ResultSet rows = prepared.getResultSet();
            seen.addAll(List.of(
                    rows.getStatement().equals(prepared),
                    prepared.getResultSet().equals(rows),
                    rows.getType()));
            ResultSetMetaData columns = rows.getMetaData();
            while (rows.next()) {
                seen.addAll(List.of(rows.getRow(), rows.isLast(), rows.getInt("AMOUNT")));
                for (int i = 1; i <= columns.getColumnCount(); i++) {
                    seen.addAll(Arrays.asList(rows.getObject(i), rows.wasNull(), columns.getColumnType(i)));
                    seen.addAll(Arrays.asList(columns.getColumnClassName(i), i < 3 ? columns.getColumnLabel(i) : ""));
                }
            }
            seen.addAll(Arrays.asList(prepared.getUpdateCount(), prepared.getWarnings(), connection.getWarnings()));
            seen.add(connection.getMetaData().supportsMultipleResultSets());
            seen.addAll(Arrays.asList(prepared.getMoreResults(), rows.isClosed(), prepared.getResultSet()));
            seen.addAll(List.of(prepared.getMaxRows(), prepared.getQueryTimeout(), plain.getQueryTimeout()));
            ResultSet first = plain.executeQuery("SELECT count(*) FROM item;");
            ResultSet second = plain.executeQuery("SELECT count(*) FROM item;");
            seen.addAll(List.of(second.next(), second.getInt(1), first.equals(second)));
        }
        return seen;
    }

    @OnEveryDriver
    void whatABatchCannotHonourTakesASession(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            box.admin(
                    "ALTER TABLE " + other + ".item ADD id int, ADD n int",
                    "INSERT INTO " + other + ".item VALUES ('', 1, 7)");
            Exhausted busy = withItems(box, box.pool(1));
            MillpondDataSource pool = busy.pool;
            String all = "SELECT n FROM item";
            busy.learn(() -> Sandbox.query(pool, all));
            busy.needsSession(() -> {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.setMaxRows(1);
                    ResultSet rows = statement.executeQuery(all);
                    assertThat(List.of(rows.next(), rows.next())).containsExactly(true, false);
                }
            });
            busy.needsSession(
                    () -> assertThat(lookUp(pool, LOOKUP + " FOR UPDATE", 1)).isEqualTo(10));
            busy.needsSession(() -> {
                try (Connection connection = pool.getConnection()) {
                    assertThatThrownBy(() -> connection.prepareStatement(LOOKUP).executeQuery())
                            .isInstanceOf(SQLException.class);
                }
            });
            busy.release();
            try (Connection moved = pool.getConnection()) {
                box.setSchema(moved, other);
                busy.hold();
                busy.needsSession(() -> assertThat(lookUp(moved, LOOKUP, 1)).isEqualTo(7));
            }
            try (Connection strict = pool.getConnection()) {
                busy.needsSession(() -> {
                    strict.setAutoCommit(false);
                    strict.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                    assertThat(lookUp(strict, LOOKUP, 1)).isEqualTo(10);
                    box.admin("UPDATE $box.item SET n = 11 WHERE id = 1");
                    assertThat(lookUp(strict, LOOKUP, 1)).isEqualTo(10);
                    strict.commit();
                });
            }
        }
    }

    @OnEveryDriver
    void warningsAndErrorsReachOnlyTheirOwnCallers(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Sandbox.execute(
                    box.pool(1),
                    box.pick(
                            "CREATE FUNCTION noisy(n int) RETURNS int STABLE LANGUAGE plpgsql"
                                    + " AS $$ BEGIN IF n = 1 THEN RAISE NOTICE 'mine'; END IF; RETURN 1 / (2 - n); END $$",
                            "DO 0"));
            String sql = box.pick(
                    "SELECT noisy(?)",
                    "SELECT CASE k WHEN 1 THEN CAST('mine' AS SIGNED) WHEN 2 THEN (SELECT n FROM item WHERE n > k) ELSE 0 END"
                            + " FROM (SELECT ? + 0 AS k) AS given");
            FaultRelay relay = box.relay();
            Exhausted busy = withItems(box, box.pool(1, relay));
            busy.learn(() -> lookUp(busy.pool, sql, 0));
            busy.release();
            relay.delay(Duration.ofMillis(2));
            var numbers = new AtomicInteger();
            Caller.allSucceed(Caller.crowd(120, () -> {
                int n = numbers.getAndIncrement();
                int kind = n % 20 < 3 ? n % 20 : 0;
                try (Connection connection = busy.pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(sql)) {
                    statement.setInt(1, kind);
                    Throwable failure = catchThrowable(statement::executeQuery);
                    assertThat(failure).matches(thrown -> (kind == 2) == (thrown instanceof SQLException));
                    if (kind != 2) {
                        assertThat(String.valueOf(statement.getWarnings())).contains(kind == 1 ? "mine" : "null");
                    }
                }
            }));
            assertThat(busy.count(ReadRoute.RAN_AGAIN)).isPositive();
        }
    }

    @Test
    void aTransactionBeginsAtItsFirstWriteAndThenSeesIt() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            Exhausted busy = withItems(box, box.pool(1));
            try (Connection connection = busy.pool.getConnection()) {
                connection.setAutoCommit(false);
                assertThat(lookUp(connection, LOOKUP, 1)).isEqualTo(10);
                connection.commit();
                assertThat(lookUp(connection, LOOKUP, 2)).isEqualTo(20);
                busy.needsSession(() -> {
                    execute(connection, "UPDATE item SET n = 0");
                    assertThat(lookUp(connection, LOOKUP, 2)).isZero();
                    connection.rollback();
                });
                assertThat(lookUp(connection, LOOKUP, 2)).isEqualTo(20);
                busy.needsSession(() -> {
                    String began = query(connection, "SELECT now()");
                    assertThat(query(connection, "SELECT now()")).isEqualTo(began);
                    connection.commit();
                });
            }
        }
    }

    /** Each step gives the same on a raw connection, after a read that succeeded and after one that failed. */
    @ParameterizedTest
    @ValueSource(strings = {"", "&autosave=always"})
    void aTransactionThatHasOnlyReadActsAsIfItHadBegun(String option) throws Exception {
        List<Step> steps = List.of(
                connection -> connection.setReadOnly(true),
                connection -> connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE),
                connection -> execute(connection, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"),
                connection -> lookUp(connection, LOOKUP, 1),
                connection -> execute(connection, insert(1)),
                connection -> connection.rollback(connection.setSavepoint()),
                connection -> connection.setAutoCommit(true),
                Connection::commit,
                Connection::rollback,
                connection -> execute(connection, "ROLLBACK"));
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + option);
            withItems(box, pool).release();
            for (int divisor = 0; divisor <= 1; divisor++) {
                for (Step step : steps) {
                    try (Connection raw = DriverManager.getConnection(box.url() + option, box.name, box.password);
                            Connection pooled = pool.getConnection()) {
                        assertThat(outcomes(pooled, divisor, step))
                                .as("step %d after dividing by %d", steps.indexOf(step), divisor)
                                .isEqualTo(outcomes(raw, divisor, step));
                    }
                }
            }
        }
    }

    private interface Step {
        void run(Connection connection) throws SQLException;
    }

    private static List<String> outcomes(Connection connection, int divisor, Step step) throws SQLException {
        connection.setAutoCommit(false);
        var states = new ArrayList<String>();
        for (Step each : List.<Step>of(c -> lookUp(c, "SELECT 1 / ?", divisor), step, c -> lookUp(c, LOOKUP, 1))) {
            SQLException failure = catchThrowableOfType(SQLException.class, () -> each.run(connection));
            states.add(failure == null ? "fine" : failure.getSQLState());
        }
        return states;
    }

    @Test
    void aLargeObjectAndTheTablesOfABatchedRowAreReadOnTheCallersSession() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            Exhausted busy = withItems(box, box.pool(1));
            busy.release();
            Sandbox.execute(busy.pool, "CREATE TABLE file AS SELECT 1 AS id, lo_from_bytea(0, 'abc') AS content");
            String sql = "SELECT content FROM file";
            busy.learn(() -> Sandbox.query(busy.pool, sql));
            try (Connection connection = busy.pool.getConnection()) {
                connection.setAutoCommit(false);
                ResultSet row = connection.createStatement().executeQuery(sql);
                assertThat(row.next()).isTrue();
                busy.needsSession(() -> {
                    assertThat(row.getBlob(1).getBytes(1, 3)).asString().isEqualTo("abc");
                    row.close();
                    connection.commit();
                });
                connection.setAutoCommit(true);
                ResultSetMetaData columns =
                        connection.createStatement().executeQuery(sql).getMetaData();
                busy.needsSession(() -> assertThat(columns.getTableName(1)).isEqualTo("file"));
            }
        }
    }

    @OnEveryDriver
    void aCancelOrAnInterruptEndsOnlyItsOwnWait(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setReadConnections(1);
            withItems(box, pool);
            relay.freeze();
            PreparedStatement statement = box.own(pool.getConnection()).prepareStatement(LOOKUP);
            statement.setInt(1, 1);
            Caller cancelled = Caller.start(statement::executeQuery);
            Caller interrupted = Caller.start(() -> lookUp(pool, LOOKUP, 2));
            Caller patient =
                    Caller.start(() -> assertThat(lookUp(pool, LOOKUP, 3)).isEqualTo(30));
            eventually(() -> cancelled.isParked() && interrupted.isParked() && patient.isParked());
            statement.cancel();
            interrupted.thread.interrupt();
            assertThat(cancelled.failure()).hasMessageMatching("(?i).*(cancel|interrupted).*");
            assertThat(interrupted.failure()).hasCauseInstanceOf(InterruptedException.class);
            assertThat(interrupted.endedInterrupted()).isTrue();
            relay.thaw();
            patient.succeeds();
        }
    }

    @OnEveryDriver
    void aReadThatWaitsForALockHoldsUpNoOther(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection locker = DriverManager.getConnection(box.url(), box.name, box.password)) {
            execute(locker, "CREATE TABLE locked (n int)");
            MillpondDataSource pool = box.pool(1);
            pool.setReadConnections(1);
            Exhausted busy = withItems(box, pool);
            String waits = "SELECT count(*) + ? FROM locked";
            busy.learn(() -> lookUp(pool, waits, 1));
            locker.setAutoCommit(false);
            execute(locker, box.pick("LOCK TABLE locked", "LOCK TABLES locked WRITE"));
            List<Caller> blocked =
                    Caller.crowd(5, () -> assertThat(lookUp(pool, waits, 1)).isEqualTo(1));
            Caller.allSucceed(Caller.crowd(5, () -> {
                // On MySQL's driver the whole batch goes back to the sessions.
                eventually(() -> pool.stats().waiting() == 5);
                assertThat(lookUp(pool, LOOKUP, 1)).isEqualTo(10);
            }));
            execute(locker, box.pick("ROLLBACK", "UNLOCK TABLES"));
            busy.release();
            Caller.allSucceed(blocked);
        }
    }

    @OnEveryDriver
    void readsWaitForASessionWhenTheServerAllowsNoLane(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin(box.pick("ALTER ROLE $box CONNECTION LIMIT 1", "ALTER USER $box WITH MAX_USER_CONNECTIONS 1"));
            var busy = new Exhausted(box.pool(1));
            eventually(() -> lookUp(busy.pool, LOOKUP, 1) == -1 && busy.count(ReadRoute.FREE_CONNECTION) > 3);
            busy.hold();
            busy.needsSession(() -> lookUp(busy.pool, LOOKUP, 1));
            assertThat(busy.count(ReadRoute.BATCHED)).isZero();
        }
    }

    @OnEveryDriver
    void noLaneAnswersFromAnotherServer(Db db) throws Exception {
        try (var box = new Sandbox(db);
                var other = Sandbox.withOwnServer(db);
                var twin = box.twinOn(other.server)) {
            box.admin("INSERT INTO $box.item (n) VALUES (10)");
            FaultRelay relay = box.relay();
            var busy = new Exhausted(box.pool(1, relay));
            var pools = new CopyOnWriteArrayList<Pool<?>>();
            busy.pool.forEachPool(pools::add);
            eventually(() -> lookUp(busy.pool, LOOKUP, 1) == 10 && busy.count(ReadRoute.FREE_CONNECTION) > 3);
            relay.switchTo(twin.server);
            busy.hold();
            do {
                busy.needsSession(() -> assertThat(lookUp(busy.pool, LOOKUP, 1)).isEqualTo(10));
            } while (pools.size() < 2 || pools.get(1).stats().openFailures() == 0);
            assertThat(pools.get(1).stats().opened()).isZero();
        }
    }

    @Test
    void aTimeoutMentionsPipeliningOnlyWhereItWouldHaveHelped() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.fill();
            try (Connection holder = pool.getConnection()) {
                pool.setConnectionTimeout(50);
                query(holder, "SELECT 1");
                assertThat(Caller.start(pool::getConnection).failure()).hasMessageContaining("pipelining=true");
                execute(holder, insert(1));
                assertThat(Caller.start(pool::getConnection).failure()).hasMessageNotContaining("pipelining");
            }
        }
    }

    @Test
    void noBatchAnswersForATenantThatWasLostWithItsSession() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("CREATE VIEW $box.enter AS SELECT set_config('app.tenant', 'a', false)");
            box.admin("GRANT SELECT ON $box.enter TO $box");
            Exhausted busy = withItems(box, box.pool(1));
            busy.release();
            try (Connection connection = busy.pool.getConnection()) {
                try (Statement statement = connection.createStatement()) {
                    statement.executeQuery("SELECT * FROM enter");
                    box.killSessions();
                }
                busy.learn(() -> lookUp(busy.pool, LOOKUP, 1));
                busy.needsSession(() -> assertThatThrownBy(() -> lookUp(connection, LOOKUP, 1))
                        .isInstanceOf(SessionLostException.class));
            }
        }
    }

    @Test
    void aSessionThatASetterFindsDeadIsReplacedOnce() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(2);
            pool.setPipelining(true);
            try (Connection connection = pool.getConnection();
                    PreparedStatement statement = connection.prepareStatement("SELECT ?::text")) {
                statement.setString(1, "a");
                statement.executeQuery();
                box.killSessions();
                // The driver asks the server for this type.
                statement.setNull(1, Types.OTHER, "int4range");
                assertThat(statement.executeQuery().next()).isTrue();
            }
            eventually(() -> pool.stats().active() == 0);
        }
    }

    @Test
    void aFailedReadAbortsItsTransactionOnWhicheverSessionComesNext() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(2);
            pool.setPipelining(true);
            pool.setAutoCommit(false);
            pool.fill();
            try (Connection connection = pool.getConnection();
                    Connection other = pool.getConnection()) {
                assertThatThrownBy(() -> lookUp(connection, "SELECT 1 / ?", 0)).hasMessageContaining("zero");
                other.setSavepoint();
                assertThatThrownBy(() -> execute(connection, insert(1)))
                        .hasMessageContaining("aborted")
                        .rootCause()
                        .hasMessageContaining("zero");
                connection.commit();
            }
            assertThat(box.items()).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void aFloatThatTheServerPreparesIsNotRoundedByABatch(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.weight (f float)", "INSERT INTO $box.weight VALUES (1.1)");
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + "&useServerPrepStmts=true");
            String sql = "SELECT count(*) FROM weight WHERE f = ?";
            var busy = new Exhausted(pool);
            busy.learn(() -> lookUp(pool, sql, 1));
            busy.needsSession(() -> {
                try (Connection connection = pool.getConnection();
                        PreparedStatement statement = connection.prepareStatement(sql)) {
                    statement.setFloat(1, 1.1f);
                    ResultSet row = statement.executeQuery();
                    assertThat(List.of(row.next(), row.getInt(1))).containsExactly(true, 1);
                }
            });
        }
    }

    @OnEveryDriver
    void aStatementThatIsCancelledWhileItWaitsIsNeverSent(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            var busy = new Exhausted(box.pool(1));
            busy.hold();
            Statement statement = box.own(busy.pool.getConnection()).createStatement();
            Caller waits = Caller.start(() -> statement.executeUpdate(insert(1)));
            eventually(() -> busy.pool.stats().waiting() == 1);
            statement.cancel();
            busy.release();
            assertThat(waits.failure()).hasMessageMatching("(?i).*(cancel|interrupted).*");
            assertThat(box.items()).isEmpty();
            assertThat(statement.executeUpdate(insert(2))).isEqualTo(1);
        }
    }

    @Test
    void aBatchedArrayGivesItsRowsAndCompletesItsStatement() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            var busy = new Exhausted(box.pool(1));
            String sql = "SELECT ARRAY[4, 5]";
            busy.learn(() -> Sandbox.query(busy.pool, sql));
            Statement statement = box.own(busy.pool.getConnection()).createStatement();
            ResultSet row = statement.executeQuery(sql);
            assertThat(row.next()).isTrue();
            busy.pool.evictAll();
            busy.needsSession(() -> {
                try (ResultSet elements = row.getArray(1).getResultSet()) {
                    assertThat(List.of(elements.next(), elements.getObject(2))).containsExactly(true, 4);
                }
            });
            statement.closeOnCompletion();
            row.close();
            assertThat(statement.isClosed()).isTrue();
        }
    }
}
