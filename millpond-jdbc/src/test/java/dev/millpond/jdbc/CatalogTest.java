package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.internal.driver.Profiles;
import dev.millpond.jdbc.internal.sql.CatalogReader;
import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.parallel.Execution;

/** When the pool learns what triggers, views and routines do, and what it does until then. */
@Execution(CONCURRENT)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class CatalogTest {
    private static final Logger LOGGER = Logger.getLogger("dev.millpond.jdbc");

    /** A connection of the sandbox's user, with no pool. */
    static Connection connect(Sandbox box) throws SQLException {
        return DriverManager.getConnection(box.url(), box.name, box.password);
    }

    /** Counts replacements too. Call it after a borrow, which waits for the clean-up before it. */
    static long resets(MillpondDataSource pool) {
        SessionStats stats = pool.sessionStats();
        return stats.resets().values().stream().mapToLong(Long::longValue).sum()
                + stats.replacements().values().stream()
                        .mapToLong(Long::longValue)
                        .sum();
    }

    /** Takes a lock, which no server reports. */
    private static String lock(Sandbox box) {
        return box.pick("pg_try_advisory_lock(pg_backend_pid())", "GET_LOCK(CONCAT(CONNECTION_ID()), 0)");
    }

    private static boolean holdsLock(Sandbox box, Connection connection) throws SQLException {
        return !"0"
                .equals(query(
                        connection,
                        box.pick(
                                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
                                "SELECT IS_USED_LOCK(CONCAT(CONNECTION_ID())) IS NOT NULL")));
    }

    private static boolean leavesLock(Sandbox box, MillpondDataSource pool, String sql) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            execute(connection, sql);
            assertThat(holdsLock(box, connection)).isTrue();
        }
        try (Connection connection = pool.getConnection()) {
            return holdsLock(box, connection);
        }
    }

    private static void addLockingTrigger(Sandbox box, Connection connection) throws SQLException {
        if (box.db == Db.POSTGRESQL) {
            execute(
                    connection,
                    "CREATE OR REPLACE FUNCTION locks() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM " + lock(box)
                            + "; RETURN NEW; END'");
        }
        execute(
                connection,
                "CREATE TRIGGER locks AFTER INSERT ON item FOR EACH ROW "
                        + box.pick("EXECUTE FUNCTION locks()", "DO " + lock(box)));
    }

    private static void define(Sandbox box, String... definitions) throws SQLException {
        try (Connection owner = connect(box)) {
            for (String definition : definitions) {
                execute(owner, definition);
            }
        }
    }

    private static void learnItem(MillpondDataSource pool) throws SQLException {
        Sandbox.execute(pool, insert(0));
        eventually(() -> pool.stats().idle() == pool.stats().size());
    }

    private static Queue<String> warnings(Sandbox box, MillpondDataSource pool) {
        pool.setPoolName(box.name);
        var lines = new ConcurrentLinkedQueue<String>();
        Handler recorder = new StreamHandler() {
            @Override
            public void publish(LogRecord entry) {
                if (entry.getMessage().matches("(?s)Pool " + box.name + " (cannot|may not) .*")) {
                    lines.add(entry.getMessage());
                }
            }
        };
        LOGGER.addHandler(recorder);
        box.own(() -> LOGGER.removeHandler(recorder));
        return lines;
    }

    @OnEveryDriver
    void definitionsMadeThroughThePoolCountAtOnce(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2);
            learnItem(pool);
            try (Connection migration = pool.getConnection()) {
                addLockingTrigger(box, migration);
                assertThat(leavesLock(box, pool, insert(1))).isFalse();
            }
        }
    }

    @Test
    void aDefinitionCountsFromItsCommitAndInItsOwnTransaction() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            define(box, "CREATE FUNCTION f() RETURNS bool RETURN true");
            MillpondDataSource pool = box.pool(2);
            String replace = "CREATE OR REPLACE FUNCTION f() RETURNS bool RETURN " + lock(box);
            try (Connection held = pool.getConnection()) {
                Sandbox.execute(pool, "SELECT f()");
                try (Connection undone = pool.getConnection()) {
                    undone.setAutoCommit(false);
                    execute(undone, replace);
                    execute(undone, "SELECT f()");
                    undone.rollback();
                    assertThat(holdsLock(box, undone)).isTrue();
                }
                held.setAutoCommit(false);
                execute(held, replace);
                try (Connection meanwhile = pool.getConnection()) {
                    assertThat(holdsLock(box, meanwhile)).isFalse();
                    execute(meanwhile, "SELECT f()");
                }
                eventually(() -> pool.stats().idle() == 1);
                held.commit();
                assertThat(leavesLock(box, pool, "SELECT f()")).isFalse();
            }
        }
    }

    /** First, so that the others run while it waits. */
    @Order(1)
    @OnEveryDriver
    void anIdlePoolAsksNothingYetSeesAnotherClientsDefinitionsInTenSeconds(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource idle = box.pool(1, relay);
            MillpondDataSource busy = box.pool(1);
            learnItem(idle);
            learnItem(busy);
            try (Connection other = connect(box)) {
                addLockingTrigger(box, other);
            }
            long trips = relay.roundTrips();
            await().during(Duration.ofSeconds(10)).atMost(Duration.ofMinutes(1)).until(() -> {
                Sandbox.execute(busy, "SELECT n FROM item");
                return relay.roundTrips() == trips;
            });
            assertThat(leavesLock(box, idle, insert(1))).isFalse();
            assertThat(leavesLock(box, busy, insert(1))).isFalse();
        }
    }

    @Order(1)
    @OnEveryDriver
    void whatAnotherClientsNewTriggerLeftBeforeThePoolSawItIsRemoved(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection other = connect(box)) {
            MillpondDataSource pool = box.pool(2);
            learnItem(pool);
            String id;
            try (Connection early = pool.getConnection()) {
                id = query(early, box.pick("SELECT pg_backend_pid()", "SELECT CONNECTION_ID()"));
                addLockingTrigger(box, other);
                execute(early, insert(1));
                // Held, so that only the other session ever runs the insert again.
                await().atMost(Duration.ofMinutes(1)).until(() -> {
                    Sandbox.execute(pool, "INSERT INTO item (n) SELECT n FROM item WHERE n < 0");
                    return pool.stats().opened() > 2;
                });
                assertThat(holdsLock(box, early)).isTrue();
            }
            String taken = box.pick(
                    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = " + id,
                    "SELECT IS_USED_LOCK('" + id + "') IS NOT NULL");
            eventually(() -> query(other, taken).equals("0"));
            assertThat(leavesLock(box, pool, insert(2))).isFalse();
            assertThat(pool.stats().opened()).isLessThanOrEqualTo(4);
        }
    }

    @OnEveryDriver
    void onlyTheUseThatFiresATriggerCostsAReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            try (Connection owner = connect(box)) {
                addLockingTrigger(box, owner);
                execute(owner, "CREATE TABLE other (n int, item int)");
            }
            MillpondDataSource pool = box.pool(1);
            for (String sql : List.of(
                    "SELECT n FROM item FOR UPDATE",
                    "UPDATE item SET n = 1",
                    "INSERT INTO other (n) SELECT n FROM item",
                    "INSERT INTO other (n, item) VALUES (1, 2)",
                    "SELECT 1")) {
                Sandbox.execute(pool, sql);
            }
            assertThat(resets(pool)).isZero();
        }
    }

    @OnEveryDriver
    void aFunctionThatAMigrationMadeCostsNoReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            learnItem(pool);
            Sandbox.execute(
                    pool,
                    "CREATE FUNCTION twice(a int) RETURNS int " + box.pick("IMMUTABLE", "DETERMINISTIC")
                            + " RETURN a * 2");
            for (int i = 0; i < 3; i++) {
                assertThat(Sandbox.query(pool, "SELECT twice(2)")).isEqualTo("4");
            }
            assertThat(resets(pool)).isZero();
        }
    }

    @Test
    void aFunctionNamedLikeABuiltInOfTheOtherServerIsSeen() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(1);
            boolean mariaDb = Sandbox.query(pool, "SELECT VERSION()").contains("MariaDB");
            if (mariaDb) {
                define(box, "CREATE SEQUENCE s", "CREATE FUNCTION `nextval`(n int) RETURNS int RETURN " + lock(box));
                Sandbox.execute(pool, "SELECT nextval(s)");
                Sandbox.execute(pool, "SELECT 1");
                assertThat(resets(pool)).isZero();
            }
            for (String name : mariaDb ? List.of("icu_version") : List.of("nvl", "nextval")) {
                define(box, "CREATE FUNCTION " + name + "(n int) RETURNS int NO SQL RETURN " + lock(box));
                // A pool of its own, which has to learn the name.
                assertThat(leavesLock(box, box.pool(1), "SELECT " + name + "(n) FROM (SELECT 1 AS n) one"))
                        .as(name)
                        .isFalse();
            }
        }
    }

    @OnEveryDriver
    void aTriggerThatAnUpdatableResultFiresIsSeen(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            try (Connection owner = connect(box)) {
                addLockingTrigger(box, owner);
            }
            MillpondDataSource pool = box.pool(1);
            for (int use = 0; use < 2; use++) {
                try (Connection connection = pool.getConnection()) {
                    ResultSet rows = connection
                            .createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE)
                            .executeQuery("SELECT id, n FROM item");
                    rows.moveToInsertRow();
                    rows.updateInt("n", use);
                    rows.insertRow();
                    assertThat(holdsLock(box, connection)).isTrue();
                }
                try (Connection connection = pool.getConnection()) {
                    assertThat(holdsLock(box, connection)).isFalse();
                }
            }
        }
    }

    @Test
    void aFunctionWrittenAsAColumnIsRolledBackWithPipelining() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String bump = " RETURNS int LANGUAGE sql AS 'UPDATE item SET n = n + 1 RETURNING n'";
            define(box, insert(1), "CREATE FUNCTION bump(item)" + bump, "CREATE FUNCTION up(int)" + bump);
            MillpondDataSource pool = box.pool(1);
            pool.setPipelining(true);
            for (int use = 0; use < 3; use++) {
                for (String sql : List.of("SELECT i.bump FROM item i", "SELECT (1).up")) {
                    try (Connection connection = pool.getConnection()) {
                        connection.setAutoCommit(false);
                        assertThat(query(connection, sql)).isEqualTo("2");
                        connection.rollback();
                    }
                }
            }
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @OnEveryDriver
    void definingCodeRunsNoneOfIt(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE FUNCTION f() RETURNS bool RETURN " + lock(box));
            Sandbox.execute(pool, "CREATE OR REPLACE VIEW hidden AS SELECT " + lock(box) + " AS taken");
            Sandbox.execute(pool, "SELECT 1");
            assertThat(resets(pool)).isZero();
            assertThat(leavesLock(box, pool, "CREATE TABLE policy AS SELECT " + lock(box) + " AS taken"))
                    .isFalse();
            assertThat(leavesLock(box, pool, "SELECT f()")).isFalse();
        }
    }

    @OnEveryDriver
    void codeThatIsGoneBeforeItIsLookedUpCostsAReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String create = "CREATE VIEW hidden AS SELECT " + lock(box) + " AS taken";
            define(box, create);
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection()) {
                execute(connection, "SELECT taken FROM hidden");
                execute(connection, "DROP VIEW hidden");
                assertThat(holdsLock(box, connection)).isTrue();
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(holdsLock(box, connection)).isFalse();
            }
            if (db == Db.POSTGRESQL) {
                assertThat(leavesLock(box, pool, create + "; SELECT taken FROM hidden; DROP VIEW hidden"))
                        .isFalse();
            }
        }
    }

    @OnEveryDriver
    void aTableThatIsGoneBeforeItIsLookedUpCostsAReset(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection owner = connect(box)) {
            for (String removal : List.of("DROP TABLE item", "ALTER TABLE item RENAME TO gone", "elsewhere")) {
                execute(owner, "CREATE TABLE IF NOT EXISTS item (n int)");
                addLockingTrigger(box, owner);
                MillpondDataSource pool = box.pool(2);
                try (Connection other = pool.getConnection()) {
                    try (Connection connection = pool.getConnection()) {
                        execute(connection, insert(1));
                        boolean elsewhere = removal.equals("elsewhere");
                        execute(elsewhere ? other : connection, elsewhere ? "DROP TABLE item" : removal);
                        assertThat(holdsLock(box, connection)).isTrue();
                    }
                    try (Connection connection = pool.getConnection()) {
                        assertThat(holdsLock(box, connection)).as(removal).isFalse();
                    }
                }
                execute(owner, "DROP TABLE IF EXISTS gone");
            }
        }
    }

    /** On a server of its own, which other tests do not change. */
    @Test
    void theStampOfTheWholeCatalogChangesWithEachKindOfDefinitionAndNothingElse() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL);
                Connection owner = connect(box)) {
            CatalogReader reader =
                    Profiles.of(owner).meet(owner, unused -> {}, unused -> {}).catalog();
            long stamp = reader.wholeStamp();
            execute(owner, insert(1));
            assertThat(reader.wholeStamp()).isEqualTo(stamp);
            for (String change : List.of(
                    "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
                    "CREATE TRIGGER a AFTER INSERT ON item EXECUTE FUNCTION f()",
                    "ALTER TABLE item DISABLE TRIGGER a",
                    "ALTER TABLE item ALTER n SET DEFAULT 1",
                    "CREATE POLICY p ON item USING (true)",
                    "CREATE VIEW v AS SELECT 1 AS n",
                    "CREATE OR REPLACE VIEW v AS SELECT 2 AS n",
                    "CREATE DOMAIN d AS int CHECK (VALUE > 0)",
                    "ALTER TABLE item ALTER n TYPE d",
                    "GRANT USAGE ON SCHEMA " + box.name + " TO public")) {
                execute(owner, change);
                long before = stamp;
                stamp = reader.wholeStamp();
                assertThat(stamp).as(change).isNotEqualTo(before);
            }
        }
    }

    @Test
    void whatOnlyATenantsRoleMayReadIsSeen() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            box.admin(
                    "CREATE DATABASE tenant$box",
                    "CREATE TABLE tenant$box.own (n int)",
                    "CREATE TRIGGER tenant$box.locks AFTER INSERT ON tenant$box.own FOR EACH ROW DO " + lock(box),
                    "CREATE ROLE tenant$box",
                    "GRANT ALL ON tenant$box.* TO tenant$box",
                    "GRANT tenant$box TO $box");
            MillpondDataSource pool = box.pool(1);
            // The server would report that the trigger ran in another database.
            pool.setConnectionInitSql("SET session_track_state_change = OFF, session_track_schema = OFF");
            try (Connection connection = pool.getConnection()) {
                execute(connection, "SET ROLE tenant" + box.name);
                execute(connection, "INSERT INTO tenant" + box.name + ".own VALUES (1)");
                assertThat(holdsLock(box, connection)).isTrue();
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(holdsLock(box, connection)).isFalse();
                assertThat(query(connection, "SELECT IFNULL(CURRENT_ROLE(), 'NONE')"))
                        .isEqualTo("NONE");
            }
        }
    }

    @Test
    void whatADefinersFunctionLeadsToIsFoundInSchemasThatTheUserMayNotUse() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String returning = "() RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN ";
            box.admin(
                    "CREATE SCHEMA $box_private",
                    "CREATE FUNCTION $box_private.$box_last" + returning + lock(box) + "; END'",
                    "CREATE FUNCTION $box_private.$box_middle" + returning + "$box_last(); END'",
                    "CREATE FUNCTION $box.enter" + returning
                            + "$box_middle(); END' SECURITY DEFINER SET search_path = $box_private");
            assertThat(leavesLock(box, box.pool(1), "SELECT enter()")).isFalse();

            box.admin(
                    "CREATE FUNCTION $box_private.$box_joins(int, int) RETURNS bool RETURN " + lock(box),
                    "CREATE OPERATOR $box_private.<~> (FUNCTION = $box_private.$box_joins, LEFTARG = int, RIGHTARG = int)",
                    "CREATE VIEW $box.joined AS SELECT 1 OPERATOR($box_private.<~>) 2",
                    "GRANT SELECT ON $box.joined TO $box");
            assertThat(leavesLock(box, box.pool(1), "SELECT * FROM joined")).isFalse();
        }
    }

    @Test
    void aMemberOfARoleIsChargedForThatRolesSchemasAndNoOthers() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("CREATE ROLE $box_tenant", "CREATE ROLE $box_group NOINHERIT", "GRANT $box_tenant TO $box_group");
            box.admin("GRANT $box_group TO $box", "CREATE TABLE $box.$box_log (n int)");
            for (String schema : List.of("$box_tenant", "$box_stranger")) {
                box.admin(
                        "CREATE SCHEMA " + schema,
                        "CREATE VIEW " + schema + "." + schema + "_view AS SELECT " + lock(box));
            }
            box.admin(
                    "CREATE VIEW $box_stranger.$box_log AS SELECT " + lock(box),
                    "GRANT USAGE ON SCHEMA $box_tenant TO $box_tenant",
                    "GRANT SELECT ON $box.$box_log, $box_tenant.$box_tenant_view TO $box, $box_tenant");
            MillpondDataSource pool = box.pool(1);

            Sandbox.execute(pool, "SELECT * FROM " + box.name + "_log");
            Sandbox.execute(pool, "SELECT 1");
            assertThat(resets(pool)).isZero();

            String asTenant = "SET LOCAL ROLE $t; SET LOCAL search_path = $t; SELECT * FROM $t_view";
            assertThat(leavesLock(box, pool, asTenant.replace("$t", box.name + "_tenant")))
                    .isFalse();
        }
    }

    @Test
    void functionsThatOnlyReportCostNoReset() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "SELECT pg_indexes_size('item'), pg_sequence_last_value('item_id_seq')");
            Sandbox.execute(pool, "SELECT 1");
            assertThat(resets(pool)).isZero();
        }
    }

    @OnEveryDriver
    void aRoutineThatIsVouchedForCostsNoReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            define(
                    box,
                    "CREATE PROCEDURE dynamic() "
                            + box.pick(
                                    "LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT 1'; END$$",
                                    "IF false THEN PREPARE s FROM 'SELECT 1'; END IF"));
            for (boolean vouched : new boolean[] {true, false}) {
                MillpondDataSource pool = box.pool(1);
                pool.setHarmlessRoutines(vouched ? List.of(box.name + ".Dynamic") : List.of());
                for (String sql : List.of("CALL dynamic()", "CALL dynamic()", "SELECT 1")) {
                    Sandbox.execute(pool, sql);
                }
                assertThat(resets(pool)).isEqualTo(vouched ? 0 : 2);
            }
        }
    }

    @OnEveryDriver
    void aSharedConnectionIsPinnedByAHiddenEffectTheFirstTimeAndByNothingElse(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            define(box, "CREATE VIEW hidden AS SELECT " + lock(box) + " AS taken");
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, "UPDATE item SET n = 1");
                connection.commit();
                connection.setAutoCommit(true);
                assertThat(Sandbox.query(pool, "SELECT 1")).isEqualTo("1");
                execute(connection, "SELECT taken FROM hidden");
                assertThat(holdsLock(box, connection)).isTrue();
                assertThat(pool.sessionStats().pins().get(PinReason.SESSION_STATE))
                        .isEqualTo(1);
            }
        }
    }

    @OnEveryDriver
    void aReconnectIsTransparentUnlessHiddenStateWasLost(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            define(box, "CREATE VIEW hidden AS SELECT " + lock(box) + " AS taken");
            try (Connection connection = box.pool(1).getConnection()) {
                execute(connection, insert(1));
                box.killSessions();
                execute(connection, "SELECT taken FROM hidden");
                box.killSessions();
                assertThatThrownBy(() -> execute(connection, insert(2))).isInstanceOf(SessionLostException.class);
            }
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @Test
    void whatSetsLocalStateSharesNoBatch() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            define(
                    box,
                    insert(7),
                    "CREATE FUNCTION enter(t text) RETURNS text STABLE LANGUAGE plpgsql AS"
                            + " $$BEGIN RETURN set_config('app.tenant', t, true); END$$",
                    "CREATE VIEW mine AS SELECT n FROM item WHERE n::text = current_setting('app.tenant', true)");
            MillpondDataSource pool = box.pool(2);
            Caller.allSucceed(Caller.crowd(40, () -> {
                for (int n = 0; n < 50; n++) {
                    assertThat(pool.read("SELECT enter('7')", row -> row.getString(1)))
                            .containsExactly("7");
                    assertThat(pool.read("SELECT n FROM mine", row -> row.getString(1)))
                            .isEmpty();
                }
            }));
            assertThat(resets(pool)).isZero();
        }
    }

    @Test
    void theDriversLimitsDoNotCutALongDefinitionShort() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String start = "() RETURNS bool LANGUAGE plpgsql AS $$BEGIN " + "PERFORM 'ünïcödé';".repeat(5_000);
            define(
                    box,
                    "CREATE FUNCTION harmless" + start + "RETURN true; END$$",
                    "CREATE FUNCTION locks" + start + "RETURN " + lock(box) + "; END$$");
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + "&maxResultBuffer=30K&defaultRowFetchSize=1");
            pool.setAutoCommit(false);
            Sandbox.execute(pool, "SELECT harmless()");
            Sandbox.execute(pool, "SELECT 1");
            assertThat(resets(pool)).isZero();
            assertThat(leavesLock(box, pool, "SELECT locks()")).isFalse();
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    @Test
    void aLockedViewIsTakenForTheWorstAndHoldsNobodyUp() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                Connection other = connect(box)) {
            define(box, "CREATE VIEW hidden AS SELECT " + lock(box) + " AS taken, (SELECT max(n) FROM item) AS n");
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection()) {
                execute(connection, "SELECT taken FROM hidden");
                other.setAutoCommit(false);
                execute(other, "LOCK TABLE item");
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(holdsLock(box, connection)).isFalse();
            }
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    @Test
    void withNoRightToTheCatalogThePoolIsCautiousAndSaysSoOnce() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            define(box, "CREATE FUNCTION locks() RETURNS bool STABLE RETURN " + lock(box));
            box.admin("REVOKE SELECT ON pg_proc FROM public");
            MillpondDataSource pool = box.pool(1);
            Queue<String> warnings = warnings(box, pool);
            learnItem(pool);
            assertThat(pool.read("SELECT count(*) FROM item", row -> row.getInt(1)))
                    .containsExactly(1);
            assertThat(resets(pool)).isZero();
            assertThat(leavesLock(box, pool, "SELECT locks()")).isFalse();
            assertThat(warnings).singleElement().asString().contains("cannot read the server's catalog", "pg_proc");
        }
    }

    @Test
    void whatMariaDbHidesIsTakenForTheWorstAndSaidOnce() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            define(box, "CREATE VIEW hidden AS SELECT " + lock(box) + " AS taken");
            try (Connection owner = connect(box)) {
                addLockingTrigger(box, owner);
            }
            box.admin(
                    "CREATE USER $box_reader IDENTIFIED BY '" + box.password + "'",
                    "GRANT SELECT, INSERT ON $box.* TO $box_reader");
            MillpondDataSource pool = box.pool(1);
            pool.setUsername(box.name + "_reader");
            Queue<String> warnings = warnings(box, pool);
            boolean listed = Sandbox.query(pool, "SELECT COUNT(*) FROM information_schema.triggers")
                    .equals("1");
            if (listed) {
                assertThat(leavesLock(box, pool, insert(1))).isFalse();
            }
            assertThat(leavesLock(box, pool, "SELECT taken FROM hidden")).isFalse();
            assertThat(warnings)
                    .singleElement()
                    .asString()
                    .contains(listed ? "may not read the text of locks" : "TRIGGER privilege");
        }
    }

    @Test
    void whatAnEventTriggerLeavesIsReset() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE TABLE earlier (n int)");
            assertThat(Sandbox.query(pool, "SELECT 1")).isEqualTo("1");
            assertThat(pool.sessionStats().resets().values()).containsOnly(0L);
            // It is newer than the pool's connection.
            box.admin(
                    "CREATE FUNCTION $box.locks() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM " + lock(box)
                            + "; END'",
                    "CREATE EVENT TRIGGER locks ON ddl_command_end EXECUTE FUNCTION $box.locks()");
            for (String ddl : List.of(
                    "CREATE TABLE made (n int)",
                    "COMMENT ON TABLE made IS 'a'",
                    "/* a tag */ SELECT 1 INTO copied",
                    "WITH one AS (SELECT 1) SELECT * INTO another FROM one",
                    "CREATE FUNCTION notes() RETURNS void LANGUAGE plpgsql AS $$ BEGIN COMMENT ON TABLE made IS 'b'; END $$",
                    "SELECT notes()",
                    "SELECT notes()")) {
                assertThat(leavesLock(box, pool, ddl)).as(ddl).isFalse();
            }
            // Nothing in the catalog shows afterwards that it has fired.
            box.admin("ALTER ROLE $box SUPERUSER");
            try (Connection connection = pool.getConnection()) {
                execute(connection, "CREATE TABLE last (n int)");
                execute(connection, "DROP EVENT TRIGGER locks");
                assertThat(holdsLock(box, connection)).isTrue();
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(holdsLock(box, connection)).isFalse();
            }
        }
    }

    @OnEveryDriver
    void aNameStaysAName(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String name = box.pick("\"It's \\\"\" Ü'); --\"", "`It's \\`` Ü'); --`");
            define(box, "CREATE VIEW " + name + " AS SELECT " + lock(box) + " AS taken");
            MillpondDataSource pool = box.pool(1);
            Queue<String> warnings = warnings(box, pool);
            assertThat(leavesLock(box, pool, "SELECT taken FROM " + name)).isFalse();
            assertThat(warnings).isEmpty();
        }
    }
}
