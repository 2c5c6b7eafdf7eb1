package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Db.runBatch;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;

/** {@code LAST_INSERT_ID()} and its kin give each borrower its own. */
class InsertIdTest {
    private static final String THREE_ROWS = "UPDATE plain SET n = n + 10";

    private static String lastId(Sandbox box) {
        return box.pick("SELECT lastval()", "SELECT LAST_INSERT_ID()");
    }

    @OnEveryDriver
    void withSharingEveryCallerGetsItsOwnTheFirstTimeToo(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.keyless (n int)", "GRANT ALL ON $box.keyless TO $box");
            List<String> asks = box.pick(
                    List.of(
                            "SELECT lastval()",
                            "SELECT currval('item_id_seq')",
                            "select pg_catalog.CURRVAL(pg_get_serial_sequence('item', 'id'))"),
                    List.of("SELECT LAST_INSERT_ID()", "SELECT @@identity"));
            MillpondDataSource pool = box.pool(3);
            pool.setConnectionSharing(true);
            var callers = new AtomicInteger();
            var allInserted = new CyclicBarrier(30);
            Caller.allSucceed(Caller.crowd(30, () -> {
                int caller = callers.incrementAndGet();
                try (Connection connection = pool.getConnection()) {
                    execute(connection, insert(caller));
                    execute(connection, "INSERT INTO keyless VALUES (1)");
                    allInserted.await(60, TimeUnit.SECONDS);
                    String ask = asks.get(caller % asks.size());
                    try (PreparedStatement prepared = connection.prepareStatement(ask)) {
                        for (int round = 0; round < 2; round++) {
                            String id = query(connection, ask);
                            ResultSet again = prepared.executeQuery();
                            again.next();
                            assertThat(again.getString(1)).isEqualTo(id);
                            assertThat(query(connection, "SELECT n FROM item WHERE id = " + id))
                                    .isEqualTo("" + (caller + 100 * round));
                            execute(connection, insert(caller + 100));
                        }
                    }
                }
            }));
        }
    }

    @OnEveryDriver
    void withSharingAnInsertThatIsClosedAtOnceCostsNothingMore(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setConnectionSharing(true);
            eventually(() -> {
                long before = relay.roundTrips();
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.executeUpdate("INSERT INTO item (n) VALUES (1)");
                }
                // MySQL's driver asks before each write whether the session is read-only.
                return relay.roundTrips() - before == (db == Db.MYSQL ? 2 : 1) || relay.roundTrips() - before == 1;
            });
            // One that stays open does not keep the only session.
            try (Connection connection = pool.getConnection()) {
                execute(connection, insert(2));
                Sandbox.execute(pool, insert(3));
                assertThat(query(connection, "SELECT n FROM item WHERE id = " + query(connection, lastId(box))))
                        .isEqualTo("2");
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @OnEveryDriver
    void anIdDrawnPastTheStatementsIsTheBorrowersOwn(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            for (boolean sharing : new boolean[] {false, true}) {
                MillpondDataSource pool = box.pool(1);
                pool.setConnectionSharing(sharing);
                Sandbox.execute(pool, insert(1));
                try (Connection connection = pool.getConnection()) {
                    try (Statement statement =
                            connection.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE)) {
                        ResultSet rows = statement.executeQuery("SELECT id, n FROM item");
                        rows.moveToInsertRow();
                        rows.updateInt("n", 2);
                        rows.insertRow();
                    }
                    assertThat(query(connection, lastId(box))).isEqualTo(query(connection, "SELECT max(id) FROM item"));
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection.unwrap(Sandbox.driversConnection(db)), insert(3));
                    assertThat(query(connection, lastId(box))).isEqualTo(query(connection, "SELECT max(id) FROM item"));
                }
                if (db == Db.POSTGRESQL) {
                    assertThatThrownBy(() -> Sandbox.query(pool, lastId(box))).hasMessageContaining("not yet defined");
                } else {
                    assertThat(Sandbox.query(pool, lastId(box))).isEqualTo("0");
                }
            }
        }
    }

    @OnEveryDriver
    void anInsertThatDrawsNothingShowsNoOtherBorrowersId(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.keyless (n int)", "GRANT ALL ON $box.keyless TO $box");
            MillpondDataSource pool = box.pool(1);
            for (int round = 0; round < 2; round++) {
                Sandbox.execute(pool, insert(1));
                try (Connection connection = pool.getConnection()) {
                    execute(connection, "INSERT INTO keyless VALUES (1)");
                    if (db == Db.POSTGRESQL) {
                        assertThatThrownBy(() -> query(connection, lastId(box)))
                                .hasMessageContaining("not yet defined");
                    } else {
                        assertThat(query(connection, lastId(box))).isEqualTo("0");
                    }
                }
            }
        }
    }

    /** Each round is a new pool, so that the question is its application's first. */
    @OnEveryDriver
    void theFirstQuestionShowsOnlyWhatTheBorrowerDrew(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String nothing = box.pick("55000", "0");
            String ignored =
                    box.pick("INSERT INTO item (n) SELECT 1 WHERE false", "INSERT IGNORE INTO item VALUES (1, 0)");
            for (boolean sharing : new boolean[] {false, true}) {
                String given = "INSERT INTO item (id, n) VALUES (" + (sharing ? -1 : -2) + ", 0)";
                String drawing = box.pick("INSERT INTO item VALUES (DEFAULT, 2)", "INSERT INTO item VALUES (NULL, 2)");
                for (List<String> inserts : List.of(
                        List.of(given),
                        List.of(ignored),
                        List.of(drawing, ignored),
                        List.of("INSERT INTO item (n) SELECT max(n) FROM item"))) {
                    try (MillpondDataSource pool = box.pool(1)) {
                        pool.setConnectionSharing(sharing);
                        Sandbox.execute(pool, insert(1));
                        try (Connection connection = pool.getConnection()) {
                            for (String sql : inserts) {
                                execute(connection, sql);
                            }
                            boolean drew = !inserts.getFirst().equals(given)
                                    && !inserts.getFirst().equals(ignored);
                            String newest = sharing
                                    ? Sandbox.query(pool, "SELECT max(id) FROM item")
                                    : query(connection, "SELECT max(id) FROM item");
                            assertThat(answer(connection, lastId(box)))
                                    .as("%s", inserts)
                                    .isEqualTo(drew ? newest : nothing);
                        }
                    }
                }
            }
        }
    }

    @OnEveryDriver
    void theFirstQuestionShowsWhatARoutineOrATriggerDrew(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource owner = box.pool(1);
            Sandbox.execute(
                    owner,
                    box.pick(
                            "CREATE PROCEDURE put() LANGUAGE sql AS 'INSERT INTO item (n) VALUES (7)'",
                            "CREATE PROCEDURE put() INSERT INTO item (n) VALUES (7)"));
            if (db == Db.POSTGRESQL) {
                Sandbox.execute(owner, """
                        CREATE TABLE inbox (n int);
                        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN CALL put(); RETURN NEW; END';
                        CREATE TRIGGER pass BEFORE INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION pass()""");
            }
            for (String sql : box.pick(List.of("CALL put()", "INSERT INTO inbox VALUES (1)"), List.of("CALL put()"))) {
                for (boolean sharing : new boolean[] {false, true}) {
                    try (MillpondDataSource pool = box.pool(1)) {
                        pool.setConnectionSharing(sharing);
                        Sandbox.execute(pool, insert(1));
                        try (Connection connection = pool.getConnection()) {
                            execute(connection, sql);
                            assertThat(answer(connection, lastId(box)))
                                    .as(sql)
                                    .isEqualTo(Sandbox.query(owner, "SELECT max(id) FROM item"));
                        }
                    }
                }
            }
        }
    }

    /** The value, or the error's state. */
    private static String answer(Connection connection, String sql) {
        try {
            return query(connection, sql);
        } catch (SQLException e) {
            return e.getSQLState();
        }
    }

    @OnEveryDriver
    void aRoutineThatAsksAfterItsOwnInsertSeesNoOtherBorrowersId(Db db) throws Exception {
        // Other tests have sequences with a cache, for whose sake PostgreSQL's ids are not cleared.
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            // The text of a definition can look like a question, which would switch clearing on.
            MillpondDataSource owner = box.pool(1);
            Sandbox.execute(owner, put(box));
            String nothing = box.pick("55000", "0");
            String drawless = box.pick("UPDATE item SET n = 0", "INSERT INTO item VALUES (-9, 0)");
            // On its first call, on a later one, and after a statement of the borrower's that drew nothing.
            for (int i = 1; i <= 3; i++) {
                Sandbox.execute(pool, insert(i));
                try (Connection connection = pool.getConnection()) {
                    if (i == 3) {
                        execute(connection, drawless);
                    }
                    assertThat(answer(connection, box.pick("SELECT", "CALL") + " put(-" + i + ")"))
                            .as("round " + i)
                            .isEqualTo(nothing);
                }
            }

            Sandbox.execute(pool, insert(4));
            try (Connection connection = pool.getConnection()) {
                if (db == Db.POSTGRESQL) {
                    assertThatThrownBy(() -> execute(connection, "DO $$ BEGIN EXECUTE 'SELECT lastval()'; END $$"))
                            .hasMessageContaining("not yet defined");
                } else {
                    execute(connection, "PREPARE asking FROM 'SELECT LAST_INSERT_ID()'");
                    assertThat(answer(connection, "EXECUTE asking")).isEqualTo(nothing);
                }
            }

            Sandbox.execute(
                    owner,
                    box.pick(
                            "CREATE PROCEDURE maybe() LANGUAGE sql AS 'INSERT INTO item (n) SELECT 1 WHERE false'",
                            "CREATE PROCEDURE maybe() INSERT IGNORE INTO item VALUES (-1, 0)"));
            Sandbox.execute(pool, insert(5));
            try (Connection connection = pool.getConnection()) {
                execute(connection, "CALL maybe()");
                assertThat(answer(connection, lastId(box))).isEqualTo(nothing);
            }
        }
    }

    @OnEveryDriver
    void aRoutineSeesNoOtherBorrowersIdAfterAReadOrAnotherRoutine(Db db) throws Exception {
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            MillpondDataSource owner = box.pool(1);
            Sandbox.execute(owner, "CREATE TABLE unread (n int)");
            Sandbox.execute(owner, put(box));
            Sandbox.execute(
                    owner,
                    box.pick(
                            "CREATE PROCEDURE maybe() LANGUAGE sql AS 'INSERT INTO item (n) SELECT 1 WHERE false'",
                            "CREATE PROCEDURE maybe() INSERT INTO item (n) SELECT n FROM unread"));
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CALL maybe()");
            var answers = new ArrayList<String>();
            for (String first : List.of("SELECT count(*) FROM unread", "CALL maybe()", "CALL maybe()")) {
                Sandbox.execute(pool, insert(1));
                try (Connection connection = pool.getConnection()) {
                    execute(connection, first);
                    answers.add(answer(connection, box.pick("SELECT", "CALL") + " put(-" + (answers.size() + 1) + ")"));
                }
            }
            // In the second round the pool first meets a routine that asks after other SQL that may have drawn.
            assertThat(List.of(answers.getFirst(), answers.getLast())).containsOnly(box.pick("55000", "0"));
        }
    }

    @OnEveryDriver
    void aTriggerOrAViewSeesNoOtherBorrowersIdOnItsFirstUse(Db db) throws Exception {
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            MillpondDataSource owner = box.pool(1);
            Sandbox.execute(owner, "CREATE TABLE inbox (n int)");
            Sandbox.execute(
                    owner,
                    box.pick(
                            """
                            CREATE FUNCTION latest() RETURNS bigint LANGUAGE plpgsql
                                AS 'BEGIN RETURN lastval(); EXCEPTION WHEN OTHERS THEN RETURN 0; END';
                            CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
                                AS 'BEGIN NEW.n := latest(); RETURN NEW; END';
                            CREATE TRIGGER stamp BEFORE INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION stamp()""",
                            "CREATE TRIGGER stamp BEFORE INSERT ON inbox FOR EACH ROW SET NEW.n = LAST_INSERT_ID()"));
            Sandbox.execute(
                    owner, "CREATE VIEW asking AS SELECT " + box.pick("latest()", "LAST_INSERT_ID()") + " AS n");
            for (boolean sharing : new boolean[] {false, true}) {
                for (boolean drawsFirst : new boolean[] {false, true}) {
                    // Nothing sets PostgreSQL's ids, so code there cannot be given one that has left its session.
                    if (sharing && drawsFirst && db == Db.POSTGRESQL) {
                        continue;
                    }
                    for (String use : List.of("INSERT INTO inbox VALUES (-1)", "SELECT n FROM asking")) {
                        try (MillpondDataSource pool = box.pool(1)) {
                            pool.setConnectionSharing(sharing);
                            Sandbox.execute(owner, "DELETE FROM inbox");
                            Sandbox.execute(pool, insert(1));
                            try (Connection connection = pool.getConnection()) {
                                String own = "0";
                                if (drawsFirst) {
                                    execute(connection, insert(2));
                                    own = Sandbox.query(owner, "SELECT max(id) FROM item");
                                }
                                String seen;
                                if (use.startsWith("INSERT")) {
                                    execute(connection, use);
                                    seen = Sandbox.query(owner, "SELECT n FROM inbox");
                                } else {
                                    seen = query(connection, use);
                                }
                                assertThat(seen)
                                        .as("%s, sharing %s", use, sharing)
                                        .isEqualTo(own);
                            }
                        }
                    }
                }
            }
        }
    }

    private static String put(Sandbox box) {
        return box.pick(
                "CREATE FUNCTION put(a int) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN INSERT INTO item VALUES (a, 0); RETURN lastval(); END'",
                "CREATE PROCEDURE put(a int) BEGIN INSERT INTO item VALUES (a, 0); SELECT LAST_INSERT_ID(); END");
    }

    @OnEveryDriver
    void withSharingARoutineSeesTheIdThatItsCallerDrewEarlier(Db db) throws Exception {
        assumeFalse(db == Db.POSTGRESQL, "Nothing sets its ids.");
        try (var box = new Sandbox(db)) {
            Sandbox.execute(box.pool(1), put(box));
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            // On the routine's first call, and once the pool knows it.
            for (int i = 1; i <= 2; i++) {
                try (Connection connection = pool.getConnection()) {
                    execute(connection, insert(i));
                    Sandbox.execute(pool, insert(0));
                    String own = Sandbox.query(pool, "SELECT id FROM item WHERE n = " + i);
                    assertThat(query(connection, "CALL put(-" + i + ")")).isEqualTo(own);
                }
            }
        }
    }

    @OnEveryDriver
    void withSharingAnIdOfUnknownOriginStopsNoRoutine(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Sandbox.execute(
                    box.pool(1),
                    "CREATE FUNCTION harmless() RETURNS int " + box.pick("", "DETERMINISTIC ") + "RETURN 1");
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                assertThatThrownBy(() -> execute(connection, "INSERT INTO item VALUES (1, 0)"))
                        .isInstanceOf(SQLException.class);
                Sandbox.execute(pool, insert(2));
                assertThat(query(connection, "SELECT harmless()")).isEqualTo("1");
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void anApplicationThatNeverAsksNeedsNoProceduralLanguage() throws SQLException {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin(
                    "REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC",
                    "CREATE FUNCTION $box.harmless() RETURNS int RETURN 1");
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            assertThat(Sandbox.query(pool, "SELECT harmless()")).isEqualTo("1");
        }
    }

    @Test
    @Execution(CONCURRENT)
    void anApplicationThatNeverAsksNeedsNoRightToTheCatalog() throws SQLException {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin(
                    "REVOKE SELECT ON pg_sequence FROM PUBLIC", "CREATE FUNCTION $box.harmless() RETURNS int RETURN 1");
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, insert(2));
                assertThat(query(connection, "SELECT harmless()")).isEqualTo("1");
            }
        }
    }

    @OnEveryDriver
    void aRoutinesFirstCallFindsWhatTheStatementBeforeItLeft(Db db) throws Exception {
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            Sandbox.execute(
                    box.pool(1),
                    box.pick(
                            "CREATE FUNCTION harmless() RETURNS int RETURN 1",
                            "CREATE PROCEDURE counted() SELECT ROW_COUNT()"));
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, "INSERT INTO item (n) VALUES (2), (3)");
                if (db == Db.POSTGRESQL) {
                    execute(connection, "SAVEPOINT s");
                    assertThat(answer(connection, "SELECT 1 / 0")).isEqualTo("22012");
                    execute(connection, "ROLLBACK TO SAVEPOINT s; SELECT harmless()");
                }
                assertThat(query(connection, box.pick("SELECT count(*) FROM item WHERE n > 1", "CALL counted()")))
                        .isEqualTo("2");
            }
        }
    }

    @OnEveryDriver
    void aBatchThatInsertsAndAsksGetsItsOwnTheFirstTimeToo(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.child (parent int)", "GRANT ALL ON $box.child TO $box");
            for (String opening : box.pick(
                    List.of("DELETE FROM child", "SET CONSTRAINTS ALL DEFERRED", "SAVEPOINT s"),
                    List.of("DELETE FROM child", "SET @step = 1", "SAVEPOINT s"))) {
                MillpondDataSource pool = box.pool(1);
                for (int round = 0; round < 2; round++) {
                    Sandbox.execute(pool, insert(1));
                    try (Connection connection = pool.getConnection()) {
                        connection.setAutoCommit(false);
                        query(connection, "SELECT count(*) FROM item");
                        runBatch(connection, opening, insert(2), "INSERT INTO child " + lastId(box));
                        assertThat(query(connection, "SELECT n FROM item JOIN child ON id = parent"))
                                .as(opening)
                                .isEqualTo("2");
                    }
                }
            }
        }
    }

    @OnEveryDriver
    void aBatchWhoseInsertDrawsNothingSeesNobodyElses(Db db) throws Exception {
        // Other tests have sequences with a cache, for whose sake PostgreSQL's ids are not cleared.
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            box.admin("CREATE TABLE $box.child (parent int)", "GRANT ALL ON $box.child TO $box");
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                String[] texts = {"INSERT INTO item VALUES (-1, 0)", "INSERT INTO child " + lastId(box)};
                if (db == Db.POSTGRESQL) {
                    assertThatThrownBy(() -> runBatch(connection, texts)).hasMessageContaining("not yet defined in");
                } else {
                    runBatch(connection, texts);
                    assertThat(query(connection, "SELECT parent FROM child")).isEqualTo("0");
                }
            }
        }
    }

    @OnEveryDriver
    void clearingAnIdChangesNothingThatTheInsertDependsOn(Db db) throws Exception {
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            String counted = "INSERT INTO item (n) VALUES (ROW_COUNT())";
            prepareRowCounts(box, pool);
            List<Use> inserts = box.pick(
                    List.of(c -> {
                        execute(c, "SAVEPOINT s");
                        assertThat(answer(c, "SELECT 1 / 0")).isEqualTo("22012");
                        runBatch(c, "ROLLBACK TO s", insert(3));
                    }),
                    List.of(
                            c -> execute(c, counted),
                            c -> runBatch(c, counted),
                            c -> runBatch(c, "SET @n = ROW_COUNT()", "INSERT INTO item (n) VALUES (@n)"),
                            c -> runBatch(c, "CALL keep()", "INSERT INTO item (n) SELECT max(n) FROM plain")));
            for (Use use : inserts) {
                Sandbox.execute(pool, insert(1));
                var stored = new ArrayList<String>();
                // MySQL's driver may send a query of its own first, so a raw connection says what is right.
                try (Connection raw = DriverManager.getConnection(box.url(), box.name, box.password);
                        Connection pooled = pool.getConnection()) {
                    for (Connection connection : List.of(raw, pooled)) {
                        connection.setAutoCommit(false);
                        execute(connection, THREE_ROWS);
                        use.run(connection);
                        stored.add(query(connection, "SELECT n FROM item ORDER BY id DESC LIMIT 1"));
                        connection.rollback();
                    }
                }
                assertThat(stored.getLast())
                        .as("insert " + inserts.indexOf(use))
                        .isEqualTo(stored.getFirst());
            }
        }
    }

    @OnEveryDriver
    void anIdThatWasLeftForTheRowCountsSakeIsRefused(Db db) throws Exception {
        assumeFalse(db == Db.POSTGRESQL, "PostgreSQL has no ROW_COUNT()");
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            prepareRowCounts(box, pool);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                execute(connection, THREE_ROWS);
                execute(connection, "CALL log_if_large(ROW_COUNT())");
                assertThat(answer(connection, lastId(box))).isEqualTo("55000");
            }
        }
    }

    /** Leaves the pool knowing the table and the procedures, and clearing the session before each first insert. */
    private static void prepareRowCounts(Sandbox box, MillpondDataSource pool) throws SQLException {
        Sandbox.execute(pool, "CREATE TABLE plain (n int)");
        Sandbox.execute(pool, "INSERT INTO plain VALUES (1), (2), (3)");
        if (box.db != Db.POSTGRESQL) {
            Sandbox.execute(
                    pool,
                    "CREATE PROCEDURE keep() BEGIN DECLARE k int DEFAULT ROW_COUNT(); UPDATE plain SET n = k; END");
            Sandbox.execute(pool, "CREATE PROCEDURE log_if_large(k int) IF k > 9 THEN " + insert(9) + "; END IF");
            Sandbox.execute(pool, "CALL keep()");
            Sandbox.execute(pool, "CALL log_if_large(0)");
        }
        try (Connection connection = pool.getConnection()) {
            execute(connection, THREE_ROWS);
            execute(connection, insert(1));
            query(connection, lastId(box));
        }
    }

    @OnEveryDriver
    void aDefinitionThatFillsRowsGetsNoEarlierBorrowersValue(Db db) throws Exception {
        assumeFalse(db != Db.POSTGRESQL && MariaDbServer.isMySql(), "MySQL has no sequences.");
        try (var box = db == Db.POSTGRESQL ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            String ask = box.pick("currval('s')", "PREVIOUS VALUE FOR s");
            Sandbox.execute(pool, "CREATE SEQUENCE s");
            Sandbox.execute(pool, insert(1));
            Sandbox.execute(pool, box.pick("SELECT nextval('s')", "SELECT NEXT VALUE FOR s"));
            try (Connection connection = pool.getConnection()) {
                if (db == Db.POSTGRESQL) {
                    // Without an id of its own, the borrower would simply have the session cleared.
                    execute(connection, insert(2));
                }
                assertThatThrownBy(() -> execute(connection, "ALTER TABLE item ADD drawn bigint DEFAULT (" + ask + ")"))
                        .hasFieldOrPropertyWithValue("SQLState", "55000");
                if (db != Db.POSTGRESQL) {
                    execute(connection, "CREATE TABLE copy AS SELECT CASE WHEN 1 THEN " + ask + " END AS drawn");
                    assertThat(query(connection, "SELECT count(drawn) FROM copy"))
                            .isEqualTo("0");
                }
            }
        }
    }

    @OnEveryDriver
    void aQuestionInADefinitionIsStoredAsItWasWritten(Db db) throws Exception {
        assumeFalse(db != Db.POSTGRESQL && MariaDbServer.isMySql(), "MySQL has no sequences.");
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            String draw = box.pick("SELECT nextval('s')", "SELECT NEXT VALUE FOR s");
            String ask = box.pick("currval('s')", "PREVIOUS VALUE FOR s");
            Sandbox.execute(pool, "CREATE SEQUENCE s");
            Sandbox.execute(pool, "CREATE TABLE noted (k int, drawn bigint)");
            for (String definition : List.of(
                    "CREATE VIEW latest AS SELECT " + ask + " AS drawn",
                    "ALTER TABLE noted ALTER drawn SET DEFAULT (" + ask + ")",
                    "CREATE PROCEDURE note() " + box.pick("BEGIN ATOMIC", "BEGIN")
                            + " DELETE FROM noted; INSERT INTO noted VALUES (1, 0); UPDATE noted SET drawn = " + ask
                            + "; END",
                    "CREATE PROCEDURE renote() " + box.pick("BEGIN ATOMIC", "BEGIN")
                            + " DELETE FROM noted WHERE k = 0; UPDATE noted SET drawn = " + ask
                            + " WHERE k = 2; END")) {
                Sandbox.execute(pool, draw);
                try (Connection connection = pool.getConnection()) {
                    execute(connection, insert(1));
                    execute(connection, definition);
                }
            }
            try (Connection raw = DriverManager.getConnection(box.url(), box.name, box.password)) {
                String drawn = query(raw, draw);
                execute(raw, "CALL note()");
                execute(raw, "INSERT INTO noted VALUES (2, 0)");
                execute(raw, "CALL renote()");
                execute(raw, "INSERT INTO noted (k) VALUES (3)");
                assertThat(query(raw, "SELECT drawn FROM latest")).isEqualTo(drawn);
                assertThat(query(raw, "SELECT count(*) FROM noted WHERE drawn = " + drawn))
                        .isEqualTo("3");
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aBatchThatAsksForASequenceOfAnEarlierBorrowersIsRefused() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE SEQUENCE other");
            Sandbox.execute(pool, insert(1));
            Sandbox.execute(pool, "SELECT nextval('other')");
            try (Connection connection = pool.getConnection()) {
                execute(connection, insert(2));
                assertThatThrownBy(
                                () -> runBatch(connection, insert(3), "INSERT INTO item (n) SELECT currval('other')"))
                        .hasFieldOrPropertyWithValue("SQLState", "55000");
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aBatchThatLocksBeforeItsSnapshotIsRefusedItsQuestion() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                execute(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ");
                assertThatThrownBy(() ->
                                runBatch(connection, "LOCK item", insert(2), "INSERT INTO item (n) SELECT lastval()"))
                        .hasFieldOrPropertyWithValue("SQLState", "55000");
            }
        }
    }

    private interface Use {
        void run(Connection connection) throws SQLException;
    }

    @Test
    @Execution(CONCURRENT)
    void theFirstUseOfATableDisturbsNothingThatItsBorrowerIsDoing() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin(
                    "CREATE SCHEMA closed CREATE TABLE log (n int)",
                    "CREATE TABLE $box.first (n int); CREATE TABLE $box.second (n int); CREATE TABLE $box.third (n int)",
                    "CREATE TABLE $box.fourth (n int); CREATE TABLE $box.fifth (n int)",
                    "GRANT ALL ON ALL TABLES IN SCHEMA $box TO $box");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);

            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                assertThat(answer(connection, "INSERT INTO closed.log VALUES (1)"))
                        .isEqualTo("42501");
                assertThat(query(connection, "SELECT count(*) FROM first")).isEqualTo("0");
            }

            Sandbox.execute(pool, insert(2));
            try (Connection connection = pool.getConnection()) {
                execute(connection, "BEGIN");
                runBatch(connection, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "DELETE FROM second");
                assertThat(query(connection, box.isolationQuery())).isEqualTo("serializable");
            }

            // Three tries, since a reply that takes over 50 ms is rightly cancelled.
            assertThat(cleansUpUncancelled(pool, relay, "third")
                            || cleansUpUncancelled(pool, relay, "fourth")
                            || cleansUpUncancelled(pool, relay, "fifth"))
                    .isTrue();

            // Once the application has asked, a first insert is preceded by a clearing too.
            try (Connection connection = pool.getConnection()) {
                execute(connection, insert(4));
                query(connection, lastId(box));
            }
            try (Connection connection = pool.getConnection()) {
                execute(connection, "BEGIN");
                runBatch(connection, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", insert(5));
                assertThat(query(connection, lastId(box))).isEqualTo(query(connection, "SELECT max(id) FROM item"));
            }
        }
    }

    /** Whether a clean-up on an interrupted platform thread sends no cancel, which takes a connection of its own. */
    private static boolean cleansUpUncancelled(MillpondDataSource pool, FaultRelay relay, String table)
            throws Exception {
        Sandbox.execute(pool, insert(3));
        try (Connection connection = pool.getConnection()) {
            int connections = relay.acceptedFlows();
            var cleanUp = new FutureTask<>(() -> {
                Thread.currentThread().interrupt();
                String outcome = answer(connection, "WITH gone AS (DELETE FROM " + table + ") SELECT 'done'");
                return Thread.interrupted() && outcome.equals("done");
            });
            Thread.ofPlatform().start(cleanUp);
            boolean ran = cleanUp.get();
            execute(connection, "SELECT 1");
            return ran && relay.acceptedFlows() == connections;
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aPendingInterruptDoesNotCancelTheClearingBeforeATablesFirstUse() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("CREATE TABLE $box.fresh (n int)", "GRANT ALL ON $box.fresh TO $box");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            Sandbox.execute(pool, insert(1));
            // The driver refuses it for its missing parameter, so only the pool's own statements reach the server.
            try (Connection connection = pool.getConnection();
                    PreparedStatement unsent = connection.prepareStatement("DELETE FROM fresh WHERE n = ?")) {
                int connections = relay.acceptedFlows();
                long trips = relay.roundTrips();
                relay.delay(Duration.ofMillis(200)); // Only a read that has to wait looks at the flag.
                var caller = new Caller(Thread.ofPlatform(), () -> {
                    Thread.currentThread().interrupt();
                    unsent.execute();
                });
                assertThat(caller.failure()).hasMessageContaining("No value specified");
                assertThat(caller.endedInterrupted()).isTrue();
                assertThat(relay.roundTrips()).isGreaterThan(trips);
                relay.delay(Duration.ZERO);
                execute(connection, "SELECT 1");
                assertThat(relay.acceptedFlows()).isEqualTo(connections);
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void theFirstQuestionShowsWhatACascadeDrew() throws SQLException {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            Sandbox.execute(box.pool(1), """
                    CREATE TABLE parent (id int PRIMARY KEY);
                    CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE);
                    INSERT INTO parent VALUES (1);
                    INSERT INTO child VALUES (1);
                    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
                        AS 'BEGIN INSERT INTO item (n) VALUES (0); RETURN OLD; END';
                    CREATE TRIGGER audit BEFORE DELETE ON child FOR EACH ROW EXECUTE FUNCTION audit()""");
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, "DELETE FROM parent");
                assertThat(query(connection, "SELECT lastval()")).isEqualTo("2");
            }
        }
    }

    @OnEveryDriver
    void aSequenceShowsOnlyWhatTheBorrowerDrewFromIt(Db db) throws Exception {
        assumeFalse(db != Db.POSTGRESQL && MariaDbServer.isMySql(), "MySQL has no sequences.");
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE SEQUENCE a CACHE 100");
            Sandbox.execute(pool, "CREATE SEQUENCE b CACHE 100");
            String draw = box.pick("SELECT nextval('#')", "SELECT NEXT VALUE FOR #");
            String hidden = box.pick("DO $$ BEGIN PERFORM nextval('b'); END $$", "DO IF(true, NEXTVAL(b), 0)");
            String nothing = box.pick("55000", null);
            int round = 0;
            for (String ask : box.pick(
                    List.of("SELECT currval('#')", "SELECT currval('#'::regclass)", "SELECT currval(lower('#'))"),
                    List.of(
                            "SELECT PREVIOUS VALUE FOR #",
                            "SELECT LASTVAL(`#`)",
                            "SELECT lastval(" + box.name + ".#)"))) {
                round++;
                assertThat(Sandbox.query(pool, draw.replace("#", "a"))).isEqualTo("" + round);
                if (db != Db.POSTGRESQL) {
                    assertThat(Sandbox.query(pool, ask.replace("#", "a"))).isNull();
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection, round == 2 ? hidden : draw.replace("#", "b"));
                    assertThat(answer(connection, ask.replace("#", "a")))
                            .as(ask)
                            .isEqualTo(nothing);
                    assertThat(answer(connection, ask.replace("#", "b")))
                            .as(ask)
                            .isEqualTo("" + round);
                }
            }
            if (db == Db.POSTGRESQL) {
                MillpondDataSource other = box.pool(1);
                for (int i = 1; i <= 2; i++) {
                    Sandbox.execute(other, insert(i));
                    try (Connection connection = other.getConnection()) {
                        execute(connection, "INSERT INTO item VALUES (-" + i + ", 0)");
                        assertThat(answer(connection, lastId(box))).isEqualTo(nothing);
                    }
                }
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aSequencesCacheOutlivesItsBorrower() throws SQLException {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE TABLE cached (id int GENERATED ALWAYS AS IDENTITY (CACHE 100))");
            for (int i = 1; i <= 6; i++) {
                try (Connection connection = pool.getConnection()) {
                    String insert = "INSERT INTO cached DEFAULT VALUES";
                    execute(connection, i % 3 == 0 ? "DO $$ BEGIN EXECUTE '" + insert + "'; END $$" : insert);
                    assertThat(query(connection, "SELECT lastval()")).isEqualTo("" + i);
                }
            }
        }
    }
}
