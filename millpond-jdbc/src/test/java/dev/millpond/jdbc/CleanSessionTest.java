package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.PGConnection;

class CleanSessionTest {
    /** Left out of the run on older drivers: version 3 of MariaDB's cannot read the server's reports. */
    private static final String NEEDS_REPORTS = "reports";

    private static final List<String> POSTGRESQL_STATE = List.of(
            "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE name !~ 'plpgsql'",
            "SELECT current_user || session_user",
            "SELECT coalesce(current_setting('app.mark', true), '')",
            "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()",
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
            "SELECT count(*) FROM pg_listening_channels()",
            "SELECT count(*) FROM pg_cursors WHERE is_holdable",
            "SELECT count(*) FROM pg_prepared_statements WHERE from_sql",
            "SELECT count(*) FROM item");

    private static final List<String> POSTGRESQL_CHANGES = List.of(
            "SET statement_timeout = '77s'",
            "  sEt\n/* a /* nested */ comment */ SESSION \"work_mem\" TO '7MB'",
            "-- comment\nSET search_path TO $box_other",
            "SET SCHEMA '$box_other'",
            "SET ROLE $box_role",
            "SET SESSION ROLE $box_role",
            "set \"ROLE\" to $box_role",
            "SET U&\"r\\006Fle\" = $box_role",
            "SET lock_timeout = 777; SET role = $box_role",
            "SET TIME ZONE 'Asia/Tokyo'",
            "SET application_name = 'other'",
            "SET extra_float_digits = -3",
            "SET standard_conforming_strings = off",
            "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY",
            "RESET ALL",
            "DISCARD ALL",
            "SELECT set_config('app.mark', 'x', false)",
            "SELECT pg_catalog.\"set_config\"('role', '$box_role', false)",
            "UPDATE pg_settings SET setting = '7777' WHERE name = 'lock_timeout'",
            "SELECT ';', $q$;$q$, E'\\';'; SET app.mark = 'x'",
            "CREATE TEMP TABLE item (n int)",
            "create table pg_temp.scratch (n int)",
            "SELECT 1 AS n INTO TEMPORARY scratch",
            "WITH l AS (SELECT PG_ADVISORY_LOCK(pg_backend_pid())) SELECT * FROM l",
            "SELECT pg_try_advisory_lock_shared(1, 2)",
            "listen news",
            "DECLARE held CURSOR WITH HOLD FOR SELECT 1",
            "PREPARE one AS SELECT 1",
            "BEGIN; INSERT INTO item (n) VALUES (1)",
            "BEGIN; SELECT pg_advisory_lock(pg_backend_pid()); SELECT 1 / 0",
            "DO $$ BEGIN PERFORM set_config('app.mark', 'x', false); END $$",
            "CALL mark()",
            "SELECT marked()");

    private static final List<String> MARIADB_STATE = List.of(
            "SELECT GROUP_CONCAT(variable_name, '=', session_value ORDER BY variable_name)"
                    + " FROM information_schema.system_variables WHERE variable_scope = 'SESSION'",
            "SELECT CONCAT_WS(' ', DATABASE(), CURRENT_ROLE(), @mark, @@in_transaction, IS_USED_LOCK(DATABASE()))",
            "SELECT YEAR(NOW()) > 2000",
            "SELECT CONCAT_WS(' ', @other, CHARSET(@other), IFNULL(@other, 5), IFNULL(@mark, 5), CHARSET(@mark))",
            "SELECT count(*) FROM scratch",
            "EXECUTE one",
            "HANDLER item READ FIRST",
            "SELECT count(*) FROM $box_other.item",
            "SELECT count(*) FROM item");

    private static final List<String> MARIADB_CHANGES = List.of(
            "SET max_statement_time = 77",
            "# comment\n sEt @@SESSION.`sql_mode` = 'ANSI,NO_BACKSLASH_ESCAPES'",
            "/*!40101 SET time_zone = '+09:00' */",
            "/*M! SET sql_select_limit = 0 */",
            "SET NAMES utf8mb3 COLLATE utf8mb3_bin",
            "SET timestamp = 1",
            "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY",
            "SET autocommit = 0; INSERT INTO item (n) VALUES (1)",
            "use `$box_other`",
            "SET @mark = 'x'",
            "set @Other := 1.5, @MARK = 7;",
            "SET time_zone = '+09:00', SESSION foreign_key_checks = OFF, unique_checks = 0, sql_safe_updates = 1",
            "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 2, @mark = 3",
            "SET @other = marked()",
            "SET @other = (@mark := 1)",
            "SELECT @`mark` := 'x'",
            "SELECT 'x' INTO @mark",
            "SELECT ';', \"\\\";\"; SET @mark = 'x'",
            "CREATE OR REPLACE TEMPORARY TABLE scratch (n int)",
            "DO GET_LOCK(DATABASE(), 0)",
            "select get_lock /**/ (DATABASE(), 0)",
            "LOCK TABLES item WRITE",
            "HANDLER item OPEN",
            "PREPARE one FROM 'SELECT 1'",
            "EXECUTE IMMEDIATE 'SET @mark = 1'",
            "BEGIN; INSERT INTO item (n) VALUES (1)",
            "START TRANSACTION; INSERT INTO item (n) VALUES (1); SELECT 1 / nothing",
            "BEGIN NOT ATOMIC SET @mark = 'x'; END",
            "SET ROLE $box_role",
            "EXECUTE IMMEDIATE 'SET ROLE $box_role'",
            "CALL mark()",
            "SELECT marked()");

    /** No reset undoes these, so they may cost the connection. */
    private static final List<String> MARIADB_LASTING_CHANGES =
            List.of("XA START '$box'; INSERT INTO item (n) VALUES (1)");

    /** The same on MySQL, which has other names and lacks some statements. */
    private static String onThisServer(String sql) {
        if (!MariaDbServer.isMySql()) {
            return sql;
        }
        return sql.replace("max_statement_time", "max_execution_time")
                .replace("tx_isolation", "transaction_isolation")
                .replace("@@in_transaction, ", "")
                .replace("CREATE OR REPLACE TEMPORARY", "CREATE TEMPORARY")
                .replace("/*M! ", "/*! ")
                .replaceAll("EXECUTE IMMEDIATE '(.*)'|BEGIN NOT ATOMIC (.*); END", "$1$2")
                .replace("session_value", "variable_value")
                .replace(
                        "information_schema.system_variables WHERE variable_scope = 'SESSION'",
                        "performance_schema.session_variables"
                                + " WHERE variable_name NOT IN ('statement_id', 'timestamp')");
    }

    @OnEveryRoute
    void nothingThatSqlChangedReachesTheNextBorrower(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1, route);
            pool.setConnectionInitSql(box.pick("SET lock_timeout = '55s'", "SET lock_wait_timeout = 55"));
            pool.setTransactionIsolation(box.pick("REPEATABLE_READ", "READ_COMMITTED"));
            boolean severalStatements = db == Db.POSTGRESQL || route != Route.WRAPPED_DATA_SOURCE;
            if (db != Db.POSTGRESQL) {
                pool.addDataSourceProperty("allowMultiQueries", "true");
            }
            if (route == Route.UNIX_SOCKET) {
                // MySQL takes a password on a Unix socket from these drivers only once it has cached it.
                Sandbox.query(box.pool(1), "SELECT 1");
            }
            box.otherSchema();
            box.admin("CREATE ROLE $box_role", "GRANT $box_role TO $box");
            createRoutines(box);
            List<String> baseline = state(box, pool);
            long opened = pool.stats().opened();

            for (String change : box.pick(POSTGRESQL_CHANGES, MARIADB_CHANGES)) {
                if (severalStatements || !change.contains(";")) {
                    change(box, pool, change);
                    assertThat(state(box, pool)).as(change).containsExactlyElementsOf(baseline);
                }
            }
            assertThat(pool.stats().opened()).isEqualTo(opened);
            for (String change : box.pick(List.<String>of(), MARIADB_LASTING_CHANGES)) {
                if (severalStatements || !change.contains(";")) {
                    change(box, pool, change);
                    assertThat(state(box, pool)).as(change).containsExactlyElementsOf(baseline);
                }
            }
        }
    }

    private static void change(Sandbox box, MillpondDataSource pool, String change) throws SQLException {
        String sql = onThisServer(change).replace("$box", box.name);
        if (change.contains("1 / ")) {
            assertThatThrownBy(() -> Sandbox.execute(pool, sql)).isInstanceOf(SQLException.class);
        } else {
            Sandbox.execute(pool, sql);
        }
    }

    private static List<String> state(Sandbox box, MillpondDataSource pool) throws SQLException {
        var state = new ArrayList<String>();
        try (Connection connection = pool.getConnection()) {
            for (String sql : box.pick(POSTGRESQL_STATE, MARIADB_STATE)) {
                try {
                    state.addAll(List.of(
                            String.valueOf(query(connection, onThisServer(sql).replace("$box", box.name)))
                                    .split("[ ,]")));
                } catch (SQLException e) {
                    state.add("error " + e.getSQLState() + e.getErrorCode());
                }
            }
            state.add(connection.getCatalog() + connection.getAutoCommit() + connection.getTransactionIsolation());
        }
        return state;
    }

    private static void createRoutines(Sandbox box) throws SQLException {
        if (box.db == Db.POSTGRESQL) {
            box.admin(
                    "CREATE PROCEDURE $box.mark() LANGUAGE sql AS $$ SELECT set_config('app.mark', 'x', false) $$",
                    "CREATE FUNCTION $box.marked() RETURNS text LANGUAGE sql"
                            + " AS $$ SELECT set_config('app.mark', 'x', false) $$");
        } else {
            box.admin(
                    "CREATE DEFINER = $box PROCEDURE $box.mark() SET @mark = 'x'",
                    "CREATE FUNCTION $box.marked() RETURNS text RETURN @mark := 'x'");
        }
    }

    @Tag(NEEDS_REPORTS)
    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    @Execution(CONCURRENT)
    void assignedVariablesAreUndoneInOneRoundTripUnlessSomethingElseChanged(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TRIGGER $box.marks BEFORE INSERT ON $box.item FOR EACH ROW SET @mark = 'x'");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.fill();
            // A connection that has been idle is pinged first.
            Sandbox.eventually(() -> {
                long before = relay.roundTrips();
                Sandbox.execute(pool, setMark(box));
                assertThat(mark(box, pool)).isEmpty();
                return relay.roundTrips() - before == 3;
            });

            try (Connection connection = pool.getConnection();
                    Statement batch = connection.createStatement()) {
                batch.addBatch("SET @other = 1");
                batch.addBatch("INSERT INTO item (n) VALUES (1)");
                batch.addBatch("DO 1");
                batch.executeBatch();
            }
            assertThat(mark(box, pool)).isEmpty();

            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.execute("SET @other = 1");
                assertThatThrownBy(() -> statement.execute("INSERT INTO item (n) VALUES (2), ('no number')"))
                        .isInstanceOf(SQLException.class);
            }
            assertThat(mark(box, pool)).isEmpty();

            // This server does not know the setting, so undoing it fails as well.
            String unknown = MariaDbServer.isMySql() ? "max_statement_time" : "max_execution_time";
            assertThatThrownBy(() -> Sandbox.execute(pool, "SET " + unknown + " = 1"))
                    .isInstanceOf(SQLException.class);
            for (int i = 0; i < 200; i++) {
                Sandbox.execute(pool, "SET @v" + i + " = 1");
            }
            assertThat(pool.sessionStats().resets().get(ResetReason.SESSION_STATE))
                    .as("resets that rid the server of emptied variables")
                    .isGreaterThanOrEqualTo(3);
            assertThat(pool.stats().opened()).isOne();
        }
    }

    private static String mark(Sandbox box, MillpondDataSource pool) throws SQLException {
        return Sandbox.query(
                pool, box.pick("SELECT coalesce(current_setting('app.mark', true), '')", "SELECT IFNULL(@mark, '')"));
    }

    private static String setMark(Sandbox box) {
        return box.pick("SET app.mark = 'x'", "SET @mark = 'x'");
    }

    @OnEveryDriver
    void changesThroughAnyJdbcCallAreSeen(Db db) throws Exception {
        interface Use {
            void on(Connection connection) throws SQLException;
        }
        try (var box = new Sandbox(db)) {
            createRoutines(box);
            MillpondDataSource pool = box.pool(1);
            Class<? extends Connection> driversOwn = Sandbox.driversConnection(db);
            for (Use use : List.<Use>of(
                    c -> c.prepareStatement(setMark(box)).executeUpdate(),
                    c -> c.prepareCall(box.pick("{call marked()}", "{call mark()}"))
                            .execute(),
                    c -> {
                        Statement batch = c.createStatement();
                        batch.addBatch("DELETE FROM item");
                        batch.addBatch(setMark(box));
                        batch.addBatch("DELETE FROM item");
                        batch.executeBatch();
                    },
                    c -> execute(
                            c.createStatement()
                                    .executeQuery("SELECT 1")
                                    .getStatement()
                                    .getConnection(),
                            setMark(box)),
                    c -> execute(c.getMetaData().getConnection(), setMark(box)),
                    c -> {
                        Connection raw = c.unwrap(driversOwn);
                        execute(raw, setMark(box));
                        raw.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                        raw.setAutoCommit(false);
                        execute(raw, insert(1));
                    },
                    c -> {
                        Connection raw = c.unwrap(driversOwn);
                        execute(raw, "BEGIN");
                        execute(raw, insert(2));
                    })) {
                try (Connection connection = pool.getConnection()) {
                    use.on(connection);
                }
                assertThat(mark(box, pool)).isEmpty();
                assertThat(Sandbox.query(pool, "SELECT count(*) FROM item")).isEqualTo("0");
                assertThat(Sandbox.query(
                                pool, box.pick("SHOW transaction_isolation", onThisServer("SELECT @@tx_isolation"))))
                        .isEqualTo(box.pick("read committed", "REPEATABLE-READ"));
            }
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    @Tag(NEEDS_REPORTS)
    @OnEveryDriver
    void theServersOwnReportRevealsWhatATriggerDid(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            if (db == Db.POSTGRESQL) {
                box.admin(
                        "CREATE FUNCTION $box.travel() RETURNS trigger LANGUAGE plpgsql"
                                + " AS $$ BEGIN SET TIME ZONE 'Asia/Tokyo'; RETURN NEW; END $$",
                        "CREATE TRIGGER travel BEFORE INSERT ON $box.item FOR EACH ROW EXECUTE FUNCTION $box.travel()");
            } else {
                box.admin("CREATE TRIGGER $box.travel BEFORE INSERT ON $box.item FOR EACH ROW SET @zone = 'Tokyo'");
            }
            MillpondDataSource pool = box.pool(1);
            String zone = box.pick("SHOW TimeZone", "SELECT IFNULL(@zone, '')");
            try (Connection connection = pool.getConnection()) {
                execute(connection, insert(1));
                assertThat(query(connection, zone)).endsWith("Tokyo");
            }
            assertThat(Sandbox.query(pool, zone)).doesNotContain("Tokyo");
        }
    }

    @OnEveryDriver
    void aLimitOnTheWaitForARowLockCostsNoReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, insert(1));
            boolean waits = db != Db.POSTGRESQL && !MariaDbServer.isMySql();
            for (String lock : waits
                    ? List.of("FOR UPDATE NOWAIT", "FOR UPDATE WAIT 5", "LOCK IN SHARE MODE WAIT 5")
                    : List.of("FOR UPDATE NOWAIT")) {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    assertThat(query(connection, "SELECT n FROM item " + lock)).isEqualTo("1");
                    execute(connection, "UPDATE item SET n = 1");
                    connection.commit();
                }
                eventually(() -> pool.stats().idle() == 1);
                assertThat(pool.sessionStats().resets().values()).as(lock).containsOnly(0L);
            }
        }
    }

    @OnEveryDriver
    void onlyNeverLeavesTheLockThatAViewTook(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String lock = box.pick("pg_try_advisory_lock(pg_backend_pid())", "GET_LOCK(CONCAT(CONNECTION_ID()), 0)");
            String locks = box.pick(
                    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
                    "SELECT IS_USED_LOCK(CONCAT(CONNECTION_ID())) IS NOT NULL");
            Sandbox.execute(box.pool(1), "CREATE VIEW hidden AS SELECT " + lock + " AS taken");
            for (SessionReset mode : SessionReset.values()) {
                MillpondDataSource pool = box.pool(1);
                pool.setSessionReset(mode);
                Sandbox.execute(pool, "SELECT taken FROM hidden");
                assertThat(Sandbox.query(pool, locks)).isEqualTo(mode == SessionReset.NEVER ? "1" : "0");
                try (Connection connection = pool.getConnection()) {
                    execute(connection, setMark(box));
                    execute(connection, "BEGIN");
                    execute(connection, insert(1));
                }
                assertThat(mark(box, pool)).isEqualTo(mode == SessionReset.NEVER ? "x" : "");
                assertThat(Sandbox.query(pool, "SELECT count(*) FROM item")).isEqualTo("0");
                assertThat(pool.stats().opened()).isEqualTo(1);
            }
        }
    }

    @OnEveryDriver
    void ordinaryWorkIsNeverResetAndItsReturnCostsNoRoundTrip(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            // The first use of a name is followed by a look in the catalog.
            Sandbox.query(pool, "SELECT abs(count(*)) FROM item");
            for (int i = 0; i < 8; i++) {
                Connection connection = pool.getConnection();
                connection.setAutoCommit(i % 2 == 0);
                connection.setTransactionIsolation(
                        i % 4 < 2 ? Connection.TRANSACTION_SERIALIZABLE : Connection.TRANSACTION_READ_COMMITTED);
                try (PreparedStatement insert = connection.prepareStatement("INSERT INTO item (n) VALUES (abs(?))")) {
                    insert.setQueryTimeout(i < 4 ? 0 : 20);
                    insert.setMaxRows(i < 6 ? 0 : 5);
                    insert.setInt(1, i);
                    insert.executeUpdate();
                    insert.addBatch();
                    insert.addBatch();
                    insert.executeBatch();
                }
                execute(connection, "UPDATE item SET n = n + 1 WHERE 'SET @a = 1; LISTEN x' <> ''");
                query(connection, "SELECT count(*), now() FROM item");
                if (i % 2 == 0) {
                    assertThatThrownBy(() -> query(connection, "SELECT nothing"))
                            .isInstanceOf(SQLException.class);
                } else {
                    connection.commit();
                }
                long before = relay.roundTrips();
                connection.close();
                eventually(() -> pool.stats().idle() == 1);
                assertThat(relay.roundTrips()).as("borrow " + i).isEqualTo(before);
            }
        }
    }

    @OnEveryDriver
    void aDirtySessionIsResetOffTheCallersPath(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            try (Connection connection = pool.getConnection()) {
                execute(connection, setMark(box));
                execute(connection, "CREATE TEMPORARY TABLE scratch (n int)");
                relay.freeze();
            }
            assertThat(pool.stats().idle()).isZero();
            relay.thaw();
            assertThat(mark(box, pool)).isEmpty();
        }
    }

    @OnEveryDriver
    void aResetKeepsConfiguredStateAndNeedsNoLogin(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            // A limit of the user's own shows as a session variable that cannot be set.
            box.admin(box.pick("ALTER ROLE $box CONNECTION LIMIT 9", "ALTER USER $box WITH MAX_USER_CONNECTIONS 9"));
            MillpondDataSource pool = box.pool(2);
            pool.setAutoCommit(false);
            pool.setConnectionInitSql("CREATE TEMPORARY TABLE from_init (n int)");
            pool.setSchema(box.pick(other, null));
            pool.setCatalog(box.pick(null, other));
            pool.addDataSourceProperty(
                    box.pick("options", "sessionVariables"), box.pick("-c lock_timeout=55", "lock_wait_timeout=55"));
            Caller.allSucceed(Caller.crowd(50, () -> {
                try (Connection connection = pool.getConnection()) {
                    assertThat(connection.getAutoCommit()).isFalse();
                    assertThat(box.currentSchema(connection)).isEqualTo(other);
                    assertThat(query(connection, "SELECT count(*) FROM from_init"))
                            .isEqualTo("0");
                    assertThat(query(connection, box.pick("SHOW lock_timeout", "SELECT @@lock_wait_timeout")))
                            .startsWith("55");
                    execute(connection, "INSERT INTO from_init VALUES (1)");
                    execute(connection, box.pick("SET lock_timeout = 7000", "SET lock_wait_timeout = 7"));
                    execute(connection, box.pick("SET search_path = ", "USE ") + box.name);
                    connection.commit();
                }
            }));
            assertThat(pool.stats().opened()).isLessThanOrEqualTo(2);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void plansMadeForAnotherSearchPathDoNotFailTheNextBorrower() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String other = box.otherSchema();
            for (String change : List.of(
                    "SET search_path = " + other,
                    "SELECT set_config('search_path', '" + other + "', false)",
                    "CREATE TEMP TABLE item (other_shape date)")) {
                MillpondDataSource pool = box.pool(1);
                try (Connection connection = pool.getConnection()) {
                    execute(connection, change);
                    for (int i = 0; i < 10; i++) {
                        try (PreparedStatement select = connection.prepareStatement("SELECT * FROM item")) {
                            select.execute();
                        }
                    }
                }
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    execute(connection, insert(1));
                    assertThat(connection
                                    .prepareStatement("SELECT * FROM item")
                                    .executeQuery()
                                    .findColumn("n"))
                            .isEqualTo(2);
                }
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void notificationsReachTheirListenerAndNoLaterBorrower() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection()) {
                execute(connection, "LISTEN " + box.name);
                box.admin("NOTIFY $box, 'first'");
                query(connection, "SELECT 1");
                assertThat(connection.unwrap(PGConnection.class).getNotifications(20_000))
                        .hasSize(1);
                box.admin("NOTIFY $box, 'second'");
            }
            try (Connection connection = pool.getConnection()) {
                box.admin("NOTIFY $box, 'third'");
                query(connection, "SELECT 1");
                assertThat(connection.unwrap(PGConnection.class).getNotifications())
                        .isEmpty();
            }
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }
}
