package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a reset keeps, what it costs, and how users hear of that. */
class ResetTest {
    private static final String SCRATCH = "CREATE TEMPORARY TABLE scratch (n int)";

    /** A pool over an application's own {@code DataSource}, which runs these at each login. */
    private static MillpondDataSource loggingInWith(Sandbox box, String... statements) {
        var source = (DataSource) Proxy.newProxyInstance(
                ResetTest.class.getClassLoader(), new Class<?>[] {DataSource.class}, (proxy, method, arguments) -> {
                    if (!method.getName().equals("getConnection")) {
                        return method.getReturnType() == int.class ? 0 : null;
                    }
                    Connection connection = DriverManager.getConnection(box.url(), box.name, box.password);
                    for (String sql : statements) {
                        execute(connection, sql.replace("$box", box.name));
                    }
                    return connection;
                });
        var pool = box.own(new MillpondDataSource());
        pool.setDataSource(source);
        pool.setMaximumPoolSize(1);
        return pool;
    }

    private static void assertEveryChangeIsUndone(Sandbox box, MillpondDataSource pool, String expected)
            throws SQLException {
        String state = box.pick(
                "SELECT concat_ws(' ', current_user, current_setting('statement_timeout'),"
                        + " nullif(current_setting('app.tenant', true), ''))",
                "SELECT CONCAT_WS(' ', CURRENT_ROLE(), @@lock_wait_timeout, @tenant)");
        String atLogin = Sandbox.query(pool, state);
        assertThat(atLogin).matches(expected);
        for (String change : box.pick(
                List.of("SET app.tenant = 'b'", "RESET ROLE", "SET statement_timeout = 0", SCRATCH, "RESET ALL"),
                List.of("SET @tenant = 'b'", "SET ROLE NONE", "SET lock_wait_timeout = 1", SCRATCH))) {
            Sandbox.execute(pool, change);
            assertThat(Sandbox.query(pool, state)).as(change).isEqualTo(atLogin);
        }
    }

    @OnEveryDriver
    void whatADataSourceOrTheInitSqlSetsUpSurvivesEveryReset(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE ROLE $box_low", "GRANT $box_low TO $box");
            String timeout = box.pick("SET statement_timeout = '55s'", "SET lock_wait_timeout = 55");
            String tenant = box.pick("SET app.tenant = 'fixed'", "SET @tenant = 'fixed'");
            assertEveryChangeIsUndone(box, loggingInWith(box, "SET ROLE $box_low", timeout), ".*_low.* 55s?");
            assertEveryChangeIsUndone(box, loggingInWith(box, tenant), ".* fixed");

            MillpondDataSource plain = loggingInWith(box);
            assertEveryChangeIsUndone(box, plain, ".*");
            assertThat(plain.stats().opened()).isOne();

            MillpondDataSource initialised = box.pool(1);
            initialised.setConnectionInitSql(tenant);
            assertEveryChangeIsUndone(box, initialised, ".* fixed");
            assertThat(initialised.stats().opened()).isOne();
        }
    }

    /** Login triggers came with PostgreSQL 17. Before that, a role's own settings are the nearest thing. */
    @Test
    @Execution(CONCURRENT)
    void whatTheServerSetsUpAtLoginSurvivesEveryReset() throws Exception {
        try (var box = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            box.admin("CREATE ROLE $box_low", "GRANT $box_low TO $box");
            if (box.numbers("SHOW server_version_num").getFirst() >= 170000) {
                box.admin(
                        "CREATE FUNCTION public.greet() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN"
                                + " IF session_user = '$box' THEN SET ROLE $box_low; SET statement_timeout = '55s';"
                                + " SET app.tenant = 'fixed'; END IF; END $$",
                        "CREATE EVENT TRIGGER greet ON login EXECUTE FUNCTION public.greet()");
            } else {
                box.admin(
                        "ALTER ROLE $box SET role = $box_low",
                        "ALTER ROLE $box SET statement_timeout = '55s'",
                        "ALTER ROLE $box SET app.tenant = 'fixed'");
            }
            assertEveryChangeIsUndone(box, box.pool(1), ".*_low 55s fixed");
        }
    }

    @OnEveryDriver
    void noDriverOptionOrWrapperMakesAResetCostALoginOrLoseASetting(Db db) throws Exception {
        List<String> options = switch (db) {
            case POSTGRESQL ->
                List.of(
                        "maxResultBuffer=30K&defaultRowFetchSize=1",
                        "preferQueryMode=simple&autosave=always",
                        "prepareThreshold=-1");
            case MARIADB ->
                List.of(
                        "useServerPrepStmts=true&useResetConnection=false&sessionVariables=sql_select_limit=1",
                        "useCompression=true&defaultFetchSize=1&initSql=SET wait_timeout=555");
            default ->
                List.of(
                        "useServerPrepStmts=true&cachePrepStmts=true&useLocalSessionState=true",
                        "maxRows=1&useCursorFetch=true&defaultFetchSize=1&useCompression=true",
                        "sessionVariables=sql_select_limit=1");
        };
        try (var box = new Sandbox(db)) {
            var urls = new ArrayList<>(List.of(box.url().replace("jdbc:", "jdbc:p6spy:")));
            options.forEach(option -> urls.add(box.url() + "&" + option));
            for (String url : urls) {
                MillpondDataSource pool = box.pool(1);
                pool.setJdbcUrl(url);
                pool.setTransactionIsolation("SERIALIZABLE");
                var seen = new ArrayList<String>();
                for (int i = 0; i < 3; i++) {
                    try (Connection connection = pool.getConnection();
                            PreparedStatement select = connection.prepareStatement("SELECT ? UNION SELECT 'b'")) {
                        select.setString(1, "é");
                        var rows = new StringBuilder();
                        for (ResultSet result = select.executeQuery(); result.next(); ) {
                            rows.append(result.getString(1));
                        }
                        execute(connection, SCRATCH);
                        seen.add(rows
                                + query(connection, box.pick("SHOW TimeZone", "SELECT @@wait_timeout"))
                                + connection.getTransactionIsolation());
                    }
                }
                assertThat(seen).as(url).containsOnly(seen.getFirst());
                assertThat(pool.stats().opened()).as(url).isOne();
            }
        }
    }

    @OnEveryDriver
    void unwrappingCostsOneMoreRoundTrip(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            // Commands that are sent together can still reach the relay apart, so the best round counts.
            relay.delay(Duration.ofMillis(2));
            eventually(() -> {
                long before = relay.roundTrips();
                try (Connection connection = pool.getConnection()) {
                    query(connection.unwrap(Sandbox.driversConnection(db)), "SELECT 1");
                }
                eventually(() -> pool.stats().idle() == 1);
                return relay.roundTrips() - before == 2;
            });
            assertThat(pool.sessionStats().resets().get(ResetReason.UNWRAPPED)).isPositive();
        }
    }

    @Test
    @Execution(CONCURRENT)
    void outParametersReachNoLaterBorrowerAndCostNothingUntilTheyAreRead() throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            Sandbox.execute(pool, "CREATE PROCEDURE give(OUT secret int) SET secret = 7");
            Sandbox.execute(pool, "CREATE FUNCTION peek() RETURNS int RETURN @com_mysql_jdbc_outparam_secret");
            for (String read : List.of(
                    "SELECT @com_mysql_jdbc_outparam_secret",
                    "SELECT @'COM_mysql_jdbc_outparam_secret'",
                    "SELECT peek()",
                    "SELECT peek()")) {
                try (Connection connection = pool.getConnection();
                        CallableStatement call = connection.prepareCall("{call give(?)}")) {
                    call.registerOutParameter(1, Types.INTEGER);
                    call.execute();
                    assertThat(call.getInt(1)).isEqualTo(7);
                    assertThat(query(connection, read)).isEqualTo("7");
                }
                try (Connection connection = pool.getConnection()) {
                    long before = relay.roundTrips();
                    query(connection, "SELECT @other");
                    assertThat(relay.roundTrips() - before).isOne();
                    assertThat(query(connection, read)).as(read).isNull();
                }
            }
            assertThat(CatalogTest.resets(pool)).isZero();
        }
    }

    @Test
    @Execution(CONCURRENT)
    void plansOutliveAResetUnlessTheyWereDropped() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.addDataSourceProperty("prepareThreshold", "1");
            String plans = "SELECT string_agg(name, ' ') FROM pg_prepared_statements"
                    + " WHERE from_sql OR statement = 'SELECT * FROM item'";
            selectInTransaction(pool);
            String warm = Sandbox.query(pool, plans);
            try (Connection connection = pool.getConnection()) {
                execute(connection, "DO $$ BEGIN EXECUTE 'PREPARE hidden AS SELECT 1'; END $$");
                connection.unwrap(org.postgresql.PGConnection.class);
            }
            selectInTransaction(pool);
            assertThat(Sandbox.query(pool, plans)).isNotNull().isEqualTo(warm);
            Sandbox.execute(pool, "DO $$ BEGIN EXECUTE 'DEALLOCATE ALL'; END $$");
            selectInTransaction(pool);
        }
    }

    private static void selectInTransaction(MillpondDataSource pool) throws SQLException {
        try (Connection connection = pool.getConnection();
                PreparedStatement select = connection.prepareStatement("SELECT * FROM item")) {
            connection.setAutoCommit(false);
            assertThat(select.executeQuery().findColumn("n")).isEqualTo(2);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    @Execution(CONCURRENT)
    void theServersOtherTrackersAreNoChange(Db db) throws Exception {
        var trackers = new ArrayList<>(
                List.of("session_track_transaction_info='STATE'", "session_track_system_variables='*'"));
        if (MariaDbServer.isMySql()) {
            trackers.add("session_track_gtids='OWN_GTID'");
        }
        try (var box = new Sandbox(db)) {
            for (String tracker : trackers) {
                MillpondDataSource pool = box.pool(1);
                pool.addDataSourceProperty("sessionVariables", tracker);
                for (int i = 0; i < 4; i++) {
                    try (Connection connection = pool.getConnection()) {
                        connection.setAutoCommit(i < 2);
                        execute(connection, insert(i));
                        query(connection, "SELECT count(*) FROM item");
                    }
                }
                eventually(() -> pool.stats().idle() == 1);
                assertThat(pool.sessionStats().resets().values()).as(tracker).containsOnly(0L);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    @Execution(CONCURRENT)
    void reportsAreNotAskedForUnderNeverOrOfAProxy(Db db) throws Exception {
        String tracked = "SELECT @@session_track_state_change + 0";
        try (var box = new Sandbox(db)) {
            MillpondDataSource never = box.pool(1);
            never.setSessionReset(SessionReset.NEVER);
            assertThat(Sandbox.query(never, tracked)).isEqualTo("0");

            MillpondDataSource proxied = box.pool(1);
            proxied.setJdbcUrl(
                    box.url(box.own(new Renumbering(box.server.port())).port()));
            Sandbox.execute(proxied, SCRATCH);
            Sandbox.execute(proxied, SCRATCH);
            assertThat(Sandbox.query(proxied, tracked)).isEqualTo("0");
        }
    }

    @Test
    @Execution(CONCURRENT)
    void withNoResetOnlyAPlainChangeCostsALoginAndIsWarnedOfOnce() throws Exception {
        try (var pool = new MillpondDataSource();
                var log = new Warnings(pool)) {
            pool.setJdbcUrl("jdbc:hsqldb:mem:resets");
            pool.setMaximumPoolSize(1);
            try (Connection admin = DriverManager.getConnection(pool.getJdbcUrl())) {
                execute(admin, "CREATE PROCEDURE p() BEGIN ATOMIC DECLARE x INT; SET x = 1; END");
            }
            for (int i = 0; i < 50; i++) {
                try (Connection connection = pool.getConnection()) {
                    connection.prepareCall("{call p()}").execute();
                    connection.unwrap(org.hsqldb.jdbc.JDBCConnection.class);
                }
            }
            assertThat(pool.stats().opened()).isOne();
            assertThat(log.lines).isEmpty();

            for (int i = 1; i <= 3; i++) {
                Sandbox.execute(pool, "SET TIME ZONE INTERVAL '" + i + ":17' HOUR TO MINUTE");
                assertThat(Sandbox.query(pool, "VALUES EXTRACT(MINUTE FROM TIMEZONE())"))
                        .isNotEqualTo("17");
            }
            assertThat(pool.sessionStats().replacements()).containsEntry(ReplacementReason.NO_RESET, 3L);
            assertThat(log.lines)
                    .singleElement()
                    .asString()
                    .contains("SET TIME ZONE")
                    .doesNotContain(":17");
        }
    }

    @OnEveryDriver
    void aLockThatIsLeftBehindIsWarnedOfOnce(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Warnings log = box.own(new Warnings(pool));
            String key = box.pick("hashtext('" + box.name + "')", "'" + box.name + "'");
            String lock = box.pick("SELECT pg_try_advisory_lock(" + key + ")", "SELECT GET_LOCK(" + key + ", 0)");
            try (Connection connection = pool.getConnection()) {
                query(connection, lock);
                query(connection, box.pick("SELECT pg_advisory_unlock(", "SELECT RELEASE_LOCK(") + key + ")");
            }
            try (Connection other = db.connect()) {
                query(other, lock);
                Sandbox.query(pool, lock);
                Sandbox.query(pool, "SELECT 1");
                query(other, box.pick("SELECT pg_advisory_unlock(", "SELECT RELEASE_LOCK(") + key + ")");
            }
            assertThat(log.lines).isEmpty();
            for (int i = 0; i < 3; i++) {
                Sandbox.query(pool, lock);
            }
            assertThat(log.lines)
                    .singleElement()
                    .asString()
                    .containsIgnoringCase("_lock(")
                    .doesNotContain(box.name);
        }
    }

    @Test
    void resetsReplacementsAndPinsReachMetersAndFlightRecorder(@TempDir Path folder) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                var recording = new Recording()) {
            recording.start();
            MillpondDataSource pool = box.pool(1);
            pool.setPoolName(box.name);
            pool.setConnectionSharing(true);
            Sandbox.execute(pool, "SET app.tenant = 'secret'");
            Sandbox.execute(pool, "SELECT setseed(0.5)");
            Sandbox.execute(pool, "SELECT 1");
            var counted = new ArrayList<String>();
            pool.forEachPool(each -> each.counters().stream()
                    .filter(counter -> counter.count().getAsLong() > 0)
                    .forEach(counter -> counted.add(counter.name() + " " + counter.reason())));
            assertThat(counted)
                    .containsExactly(
                            "jdbc.resets settings", "jdbc.replacements lasting_change", "jdbc.pins session_state");
            // Once more, so that nothing depends on an event whose type was loaded while the recording ran.
            Sandbox.execute(pool, "SET app.tenant = 'other'");
            Sandbox.execute(pool, "SELECT setseed(0.5)");
            Sandbox.execute(pool, "SELECT 1");
            recording.dump(folder.resolve("pool.jfr"));
            assertThat(RecordingFile.readAllEvents(folder.resolve("pool.jfr")).stream()
                            .filter(event -> event.hasField("sql")
                                    && event.getString("pool").equals(box.name))
                            .map(event -> String.join(
                                    " ",
                                    event.getEventType().getName(),
                                    event.getString("reason"),
                                    event.getString("sql"))))
                    .contains(
                            "dev.millpond.SessionPinned SESSION_STATE SET app.tenant = ?",
                            "dev.millpond.SessionReset SETTINGS SET app.tenant = ?",
                            "dev.millpond.SessionReplaced LASTING_CHANGE SELECT setseed(?)");
        }
    }
}
