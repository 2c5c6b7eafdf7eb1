package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.FaultRelay;
import java.io.StringReader;
import java.lang.ref.WeakReference;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class ReconnectTest {
    @OnEveryRoute
    void aConnectionThatDiedIdleIsNeverUsed(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2, route);
            int ownSockets = Route.OWN_SOCKETS.get();
            for (int i = 1; i <= 2; i++) {
                pool.fill();
                Sandbox.execute(pool, "SELECT 1");
                eventually(() -> pool.stats().idle() == 2);
                killNoticeably(box, route);
                Sandbox.execute(pool, insert(i));
                eventually(() -> box.sessions().size() == 2);
            }
            assertThat(box.items()).containsExactly(1L, 2L);
            if (route == Route.OWN_SOCKET_FACTORY) {
                assertThat(Route.OWN_SOCKETS.get() - ownSockets).isGreaterThanOrEqualTo(6);
            }
        }
    }

    @OnEveryRoute
    void aHeldConnectionIsReplacedWithItsSettingsAndStatements(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1, route);
            pool.setConnectionInitSql(box.pick("SET app.mark = 'init'", "SET @mark = 'init'"));
            String other = box.otherSchema();
            Connection held = box.own(pool.getConnection());
            box.setSchema(held, other);
            held.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            held.setNetworkTimeout(Runnable::run, 44_000);
            held.setAutoCommit(false);
            PreparedStatement select = held.prepareStatement("SELECT ? UNION ALL SELECT 'second'");
            select.setMaxRows(1);
            select.setQueryTimeout(33);
            select.setString(1, "first");
            PreparedStatement batch = held.prepareStatement(
                    "INSERT INTO " + box.name + ".item (n) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
            Statement plain = held.createStatement();
            plain.addBatch("INSERT INTO " + box.name + ".item (n) VALUES (3)");
            for (int n = 1; n <= 2; n++) {
                batch.setInt(1, n);
                batch.addBatch();
            }
            select.executeQuery().close();
            held.commit();

            killNoticeably(box, route);

            assertThat(batch.executeBatch()).hasSize(2);
            assertThat(batch.getGeneratedKeys().next()).isTrue();
            assertThat(plain.executeBatch()).containsExactly(1);
            ResultSet rows = select.executeQuery();
            assertThat(rows.next()).isTrue();
            assertThat(rows.getString(1)).isEqualTo("first");
            assertThat(rows.next()).isFalse();
            assertThat(select.getQueryTimeout()).isEqualTo(33);
            assertThat(held.getNetworkTimeout()).isEqualTo(44_000);
            assertThat(box.currentSchema(held)).isEqualTo(other);
            assertThat(query(held, box.pick("SHOW app.mark", "SELECT @mark"))).isEqualTo("init");
            assertThat(query(held, box.isolationQuery())).isEqualToIgnoringCase("serializable");
            assertThat(box.items()).isEmpty();
            held.commit();
            assertThat(box.items()).containsExactly(1L, 2L, 3L);
        }
    }

    @OnEveryDriver
    void aLostTransactionIsNotCalledUndoneIfTheServerHasCommittedAPart(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE TABLE scratch (n int)");
            Sandbox.execute(
                    pool,
                    box.pick(
                            "CREATE PROCEDURE empty_it() LANGUAGE sql AS 'TRUNCATE scratch'",
                            "CREATE PROCEDURE empty_it() TRUNCATE scratch"));
            Sandbox.execute(
                    pool,
                    box.pick(
                            "CREATE PROCEDURE by_text() LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'TRUNCATE scratch'; END $$",
                            "CREATE PROCEDURE by_text() BEGIN SET @s = 'TRUNCATE scratch'; PREPARE s FROM @s; EXECUTE s; END"));
            for (String sql : List.of(
                    "START TRANSACTION",
                    "CALL by_text()",
                    "CALL by_text()",
                    "CREATE TABLE made (n int)",
                    "TRUNCATE scratch",
                    "ALTER TABLE scratch ADD m int",
                    "CALL empty_it()",
                    "CALL empty_it()")) {
                box.admin("DELETE FROM $box.item");
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    execute(connection, insert(1));
                    execute(connection, sql);
                    execute(connection, insert(2));
                    box.killSessions();
                    assertThatThrownBy(() -> execute(connection, insert(3)))
                            .as(sql)
                            .isInstanceOf(box.pick(SessionLostException.class, OutcomeUnknownException.class));
                    assertThat(box.items()).as(sql).isEqualTo(box.pick(List.of(), List.of(1L)));
                }
            }
            // What an earlier transaction committed says nothing of this one.
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, "TRUNCATE scratch");
                connection.commit();
                execute(connection, "START TRANSACTION");
                execute(connection, insert(3));
                box.killSessions();
                assertThatThrownBy(() -> execute(connection, insert(4))).isInstanceOf(SessionLostException.class);
            }
        }
    }

    @OnEveryDriver
    void everyKindOfFirstCallSurvivesADeath(Db db) throws Exception {
        interface Use {
            void on(Connection connection) throws SQLException;
        }
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            MillpondDataSource pool = box.pool(1);
            List<Use> uses = List.of(
                    c -> assertThat(c.isValid(5)).isTrue(),
                    c -> assertThat(c.getMetaData()
                                    .getTables(null, null, "item", null)
                                    .next())
                            .isTrue(),
                    c -> box.setSchema(c, other),
                    c -> assertThat(box.pick(c.getSchema(), c.getCatalog())).isEqualTo(box.name),
                    c -> c.prepareStatement("SELECT n FROM item").getMetaData(),
                    c -> {
                        c.setAutoCommit(false);
                        c.rollback(c.setSavepoint());
                    },
                    c -> {
                        c.setAutoCommit(false);
                        c.commit();
                        c.rollback();
                    },
                    c -> {
                        c.setReadOnly(true);
                        c.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                    });
            for (Use use : uses) {
                try (Connection held = pool.getConnection()) {
                    query(held, "SELECT 1");
                    box.killSessions();
                    use.on(held);
                    assertThat(query(held, "SELECT 7")).isEqualTo("7");
                }
            }
        }
    }

    @OnEveryDriver
    void lookingForDeathCostsNoRoundTripEvenUnderTls(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            Connection held = box.own(box.pool(1, Route.TLS, relay.port()).getConnection());
            query(held, "SELECT 1");
            long before = relay.roundTrips();
            for (int i = 0; i < 20; i++) {
                box.sessions(); // Time passes.
                query(held, "SELECT 1");
            }
            assertThat(relay.roundTrips() - before).isEqualTo(20);
        }
    }

    @OnEveryDriver
    void aStreamParameterIsNotSentEmptyAfterAReconnect(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1).getConnection());
            PreparedStatement length = held.prepareStatement("INSERT INTO item (n) VALUES (length(?))");
            length.setCharacterStream(1, new StringReader("four"));
            box.killSessions();
            assertThatThrownBy(length::executeUpdate).isInstanceOf(SessionLostException.class);
            length.setCharacterStream(1, new StringReader("seven.."));
            length.executeUpdate();
            assertThat(box.items()).containsExactly(7L);
        }
    }

    @OnEveryDriver
    void whatLostItsReplyIsReportedUnknownAndRunsOnce(Db db) throws Exception {
        for (Route route : List.of(Route.TCP, Route.WRAPPED_DATA_SOURCE)) {
            try (var box = new Sandbox(db)) {
                FaultRelay relay = box.relay();
                Connection held = box.own(box.pool(1, route, relay.port()).getConnection());
                relay.cutAfter("INSERT");
                assertUnknown(() -> execute(held, insert(1)));

                Statement batch = held.createStatement();
                batch.addBatch(insert(2));
                relay.cutAfter("INSERT");
                assertUnknown(batch::executeBatch);

                execute(held, "BEGIN");
                execute(held, insert(3));
                relay.cutAfter("COMMIT");
                assertUnknown(() -> execute(held, "COMMIT"));
                execute(held, "ROLLBACK");

                held.setAutoCommit(false);
                execute(held, insert(4));
                relay.cutAfter("COMMIT");
                assertUnknown(held::commit);
                held.rollback();

                execute(held, insert(5));
                relay.cutAfter("COMMIT");
                assertUnknown(() -> held.setAutoCommit(true));
                assertThat(box.items()).containsExactly(1L, 2L, 3L, 4L, 5L);
            }
        }
    }

    @OnEveryDriver
    void aLostWriteIsNotCalledRolledBackBecauseOfWhatCameBeforeIt(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            try (Connection held = pool.getConnection()) {
                execute(held, "BEGIN");
                execute(held, "COMMIT");
                relay.cutAfter("INSERT");
                assertUnknown(() -> execute(held, insert(1)));
            }
            try (Connection held = pool.getConnection()) {
                execute(held, box.pick("SET app.mark = 1", "SET @mark = 1"));
                assertThatThrownBy(() -> execute(held, "SELECT nothing")).isInstanceOf(SQLException.class);
                relay.cutAfter("INSERT");
                assertUnknown(() -> execute(held, insert(2)));
            }
            assertThat(box.items()).containsExactly(1L, 2L);
        }
    }

    @OnEveryRoute
    void aSessionKilledInMidStatementGivesAnUnknownOutcome(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1, route).getConnection());
            Caller caller = Caller.start(() -> execute(held, box.slowQuery()));
            eventually(() -> box.slowQueries() == 1);
            box.killSessions();
            assertThat(caller.failure()).isInstanceOf(OutcomeUnknownException.class);
            assertThat(query(held, "SELECT 7")).isEqualTo("7");
        }
    }

    @OnEveryRoute
    void aLostTransactionThrowsUntilItIsRolledBack(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1, route).getConnection());
            held.setAutoCommit(false);
            PreparedStatement early = held.prepareStatement(insert(2));
            execute(held, insert(1));
            Savepoint savepoint = held.setSavepoint();
            box.killSessions();

            assertLost(early::executeUpdate);
            assertLost(() -> execute(held, insert(3)));
            assertLost(() -> held.rollback(savepoint));
            assertLost(held::setSavepoint);
            assertLost(held::commit);
            assertLost(() -> held.setAutoCommit(true));
            assertLost(early::executeUpdate);
            assertThat(held.isValid(5)).isFalse();

            held.rollback();
            early.executeUpdate();
            held.commit();
            assertThat(box.items()).containsExactly(2L);
        }
    }

    @OnEveryDriver
    void halfATransactionIsNeverCommittedHoweverItBegan(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            for (String begin : List.of(
                    "BEGIN",
                    "/* go */ start\ntransaction",
                    box.pick("SELECT 1; begin work", "SET autocommit = 0"),
                    box.pick(
                            "BEGIN ISOLATION LEVEL SERIALIZABLE",
                            "BEGIN NOT ATOMIC START TRANSACTION; END",
                            "START TRANSACTION WITH CONSISTENT SNAPSHOT"))) {
                for (boolean afterError : new boolean[] {false, true}) {
                    try (Connection held = pool.getConnection()) {
                        execute(held, begin);
                        execute(held, insert(1));
                        if (afterError) {
                            assertThatThrownBy(() -> execute(held, "SELECT nothing"))
                                    .isInstanceOf(SQLException.class);
                        }
                        box.killSessions();
                        assertLost(() -> execute(held, insert(2)));
                        assertLost(() -> execute(held, "COMMIT"));
                    }
                }
            }
            assertThat(box.items()).isEmpty();
        }
    }

    @OnEveryDriver
    void aCommitOnAConnectionAlreadyDeadSaysThatNothingWasCommitted(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1, Route.TLS).getConnection());
            held.setAutoCommit(false);
            execute(held, insert(1));
            box.killSessions();
            // PostgreSQL leaves the list of sessions a moment before it closes the socket.
            assertThatThrownBy(held::commit).isInstanceOfAny(SessionLostException.class, OutcomeUnknownException.class);
            assertLost(held::commit);
            held.rollback();

            execute(held, insert(2));
            box.killSessions();
            held.rollback();
            execute(held, insert(3));
            held.commit();
            assertThat(box.items()).containsExactly(3L);
        }
    }

    @OnEveryDriver
    void aSessionWithStateThatCannotBeRestoredFailsUntilItIsClosed(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            for (String state : List.of(
                    "create /**/ TEMPORARY table scratch (n int)",
                    box.pick("SELECT pg_try_advisory_lock(4711)", "select Get_Lock('reconnect', 0)"),
                    box.pick("SELECT set_config('app.mark', '1', false)", "SELECT 1 INTO @mark"),
                    box.pick("LISTEN news", "LOCK TABLES item READ"),
                    box.pick("PREPARE one AS SELECT 1", "PREPARE one FROM 'SELECT 1'"))) {
                try (Connection held = pool.getConnection()) {
                    execute(held, state);
                    box.killSessions();
                    assertLost(() -> query(held, "SELECT 1"));
                    assertLost(() -> query(held, "SELECT 1"));
                }
            }
            assertThat(Sandbox.query(pool, "SELECT 7")).isEqualTo("7");
        }
    }

    @OnEveryDriver
    void insertIdsFailRatherThanLieAfterAReconnect(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            for (String read : box.pick(
                    List.of("SELECT currval('item_id_seq')", "select LASTVAL ()"),
                    List.of("SELECT LAST_INSERT_ID()", "select @@identity", "SELECT @@session.last_insert_id"))) {
                try (Connection held = pool.getConnection()) {
                    execute(held, insert(1));
                    box.killSessions();
                    assertLost(() -> query(held, read));
                    execute(held, insert(2));
                    assertThat(query(held, read)).isEqualTo(query(held, "SELECT max(id) FROM item"));
                }
                try (Connection held = pool.getConnection()) {
                    execute(held, insert(1));
                    box.killSessions();
                    // PostgreSQL refuses by itself, where MySQL would answer 0.
                    assertThatThrownBy(() -> Db.runBatch(
                                    held, "INSERT INTO item VALUES (-1, 0)", "INSERT INTO item (n) " + read))
                            .isInstanceOf(
                                    db == Db.POSTGRESQL ? BatchUpdateException.class : SessionLostException.class);
                }
            }
        }
    }

    @OnEveryRoute
    void theLastRowCountIsRightOrRefused(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1, route).getConnection());
            Statement statement = held.createStatement();
            statement.execute("INSERT INTO item (n) VALUES (1), (2)");
            box.sessions(); // Time passes.
            if (db != Db.POSTGRESQL) {
                assertThat(query(held, "SELECT ROW_COUNT()")).isEqualTo("2");
            }
            killNoticeably(box, route);
            query(held, "SELECT 1");
            int count;
            try {
                count = statement.getUpdateCount();
            } catch (SessionLostException refused) {
                return;
            }
            assertThat(count).isEqualTo(2);
        }
    }

    @OnEveryDriver
    void resultsThatWereNotYetFetchedAreGivenOrRefusedAfterAReconnect(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            if (db != Db.POSTGRESQL) {
                Sandbox.execute(pool, "CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END");
            }
            // A name that is not known yet might hide session state.
            String two = box.pick("SELECT 1; SELECT 2", "CALL two()");
            Sandbox.execute(pool, two);
            for (boolean remade : new boolean[] {false, true}) {
                try (Connection connection = pool.getConnection()) {
                    Statement several = connection.createStatement();
                    Statement write = connection.createStatement();
                    several.execute(two);
                    write.execute(insert(1), Statement.RETURN_GENERATED_KEYS);
                    box.killSessions();
                    assertThat(Db.query(connection, "SELECT 3")).isEqualTo("3");
                    if (remade) {
                        assertThat(several.getMaxRows() + write.getMaxRows()).isZero();
                    }

                    assertLost(write::getGeneratedKeys);
                    if (db == Db.MYSQL) {
                        // That driver closes its statements with their connection.
                        eventually(() -> Player.answer(write::getUpdateCount).startsWith("error 08006"));
                        assertLost(several::getResultSet);
                        assertLost(several::getMoreResults);
                    } else {
                        assertThat(write.getUpdateCount()).isEqualTo(1);
                        assertThat(Player.rows(several.getResultSet())).containsExactly("1");
                        assertThat(several.getMoreResults()).isTrue();
                        assertThat(Player.rows(several.getResultSet())).containsExactly("2");
                    }
                    assertThat(Player.rows(several.executeQuery("SELECT 4"))).containsExactly("4");
                    assertThat(several.getMoreResults()).isFalse();
                }
            }
        }
    }

    @OnEveryDriver
    void theRollbackOfALostTransactionHasNoneOfItsResults(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1).getConnection());
            held.setAutoCommit(false);
            Statement statement = held.createStatement();
            statement.execute(insert(1));
            box.killSessions();
            assertThatThrownBy(held::commit).isInstanceOfAny(SessionLostException.class, OutcomeUnknownException.class);

            assertThat(statement.execute("ROLLBACK")).isFalse();
            assertThat(statement.getUpdateCount()).isZero();
            assertThat(statement.getMoreResults()).isFalse();
            assertThat(statement.getUpdateCount()).isEqualTo(-1);
            statement.execute("ROLLBACK");
            assertThat(statement.getUpdateCount()).as("the driver's own count").isZero();
        }
    }

    @Test
    void aCountOutlastsBothAReconnectAndSharing() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            Connection held = box.own(pool.getConnection());
            Statement statement = held.createStatement();
            statement.execute(insert(1));
            ResultSet open = held.createStatement().executeQuery("SELECT 1");
            statement.execute("INSERT INTO item (n) VALUES (2), (3)");
            box.killSessions();
            query(held, "SELECT 1");
            open.close();

            assertThat(statement.getUpdateCount()).isEqualTo(2);
        }
    }

    @OnEveryDriver
    void aReplacedConnectionIsNotKeptInMemory(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            WeakReference<Object> replaced = driversConnection(pool, db);
            pool.evictAll();
            Sandbox.query(pool, "SELECT 1");
            eventually(() -> {
                System.gc();
                return replaced.refersTo(null);
            });
        }
    }

    private static WeakReference<Object> driversConnection(MillpondDataSource pool, Db db) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            return new WeakReference<>(connection.unwrap(Sandbox.driversConnection(db)));
        }
    }

    private static void assertLost(ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOf(SessionLostException.class);
    }

    private static void assertUnknown(ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOf(OutcomeUnknownException.class).hasMessageContaining("Outcome unknown");
    }

    /** MariaDB hangs up without a word, which on a socket of the user's shows only to the ping after half a second. */
    private static void killNoticeably(Sandbox box, Route route) throws SQLException {
        long killed = System.nanoTime();
        box.killSessions();
        if (!route.isWatched() && box.db != Db.POSTGRESQL) {
            eventually(() -> System.nanoTime() - killed > Duration.ofMillis(500).toNanos());
        }
    }
}
