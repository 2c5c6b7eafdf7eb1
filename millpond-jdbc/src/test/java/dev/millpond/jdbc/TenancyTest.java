package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Borrowers who each set their own tenant pay for no reset, and those who set none see none. */
class TenancyTest {
    private static final String TENANT = "SELECT coalesce(current_setting('app.tenant', true), '')";

    /** {@code $t} stands for the tenant, which is also a schema and a role. */
    private record Idiom(String set, String show, boolean local) {}

    private static final List<Idiom> POSTGRESQL = List.of(
            new Idiom("SET app.tenant = '$t'", TENANT, false),
            new Idiom("SELECT set_config('app.tenant', ?, false)", TENANT, false),
            new Idiom("set session \"App\".Tenant to $t; SET TIME ZONE 'Asia/Tokyo';", TENANT, false),
            new Idiom("SET search_path TO $t, public", "SHOW search_path", false),
            new Idiom("SELECT pg_catalog.set_config('search_path', ?::text, false) AS p", "SHOW search_path", false),
            new Idiom("SET ROLE $t", "SELECT current_user", false),
            new Idiom("SET application_name = '$t'", "SHOW application_name", false),
            new Idiom("SET LOCAL app.tenant = '$t'", TENANT, true),
            new Idiom("SELECT set_config('app.tenant', ?, true)", TENANT, true),
            new Idiom("SET LOCAL search_path = $t", "SHOW search_path", true),
            new Idiom("SET LOCAL application_name = '$t'", "SHOW application_name", true),
            new Idiom("SET LOCAL ROLE $t", "SELECT current_user", true));

    private static final List<Idiom> MYSQL = List.of(
            new Idiom("SET @tenant = '$t'", "SELECT @tenant", false),
            new Idiom("SET @tenant := ?, @@session.time_zone = '+09:00', @n = -1", "SELECT @tenant", false),
            new Idiom("SET ROLE $t", "SELECT CURRENT_ROLE()", false));

    @OnEveryDriver
    void eachIdiomCostsOnlyItsOwnStatements(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            List<String> tenants = tenants(box);
            FaultRelay relay = box.relay();
            for (boolean autoCommit : new boolean[] {true, false}) {
                MillpondDataSource pool = box.pool(1, relay);
                pool.setAutoCommit(autoCommit);
                for (Idiom idiom : box.pick(POSTGRESQL, MYSQL)) {
                    if (idiom.local && autoCommit) {
                        continue;
                    }
                    String nobody = Sandbox.query(pool, idiom.show);
                    long fewest = Long.MAX_VALUE;
                    long resets = resets(pool);
                    for (int i = 0; i < 6; i++) {
                        long before = relay.roundTrips();
                        try (Connection connection = pool.getConnection()) {
                            set(connection, idiom.set, tenants.get(i % 2));
                            assertThat(query(connection, idiom.show)).contains(tenants.get(i % 2));
                            if (!autoCommit) {
                                connection.commit();
                            }
                        }
                        fewest = Math.min(fewest, relay.roundTrips() - before);
                    }
                    assertThat(fewest).as(idiom.set).isLessThanOrEqualTo(autoCommit ? 2 : 3);
                    assertThat(resets(pool)).as(idiom.set).isEqualTo(resets);
                    assertThat(Sandbox.query(pool, idiom.show)).as(idiom.set).isEqualTo(nobody);
                }
                assertThat(pool.stats().opened()).isOne();
            }
        }
    }

    private static long resets(MillpondDataSource pool) {
        return pool.sessionStats().resets().values().stream()
                .mapToLong(Long::longValue)
                .sum();
    }

    private static List<String> tenants(Sandbox box) throws SQLException {
        List<String> tenants = List.of(box.name + "_a", box.name + "_b");
        for (String tenant : tenants) {
            box.admin("CREATE ROLE " + tenant, "GRANT " + tenant + " TO $box", "CREATE SCHEMA " + tenant);
        }
        return tenants;
    }

    private static void set(Connection connection, String sql, String tenant) throws SQLException {
        if (!sql.contains("?")) {
            execute(connection, sql.replace("$t", tenant));
            return;
        }
        try (PreparedStatement set = connection.prepareStatement(sql)) {
            set.setString(1, tenant);
            set.execute();
        }
    }

    private interface Look {
        String at(Connection connection) throws SQLException;
    }

    @OnEveryDriver
    void aLeftoverIsGoneBeforeAnythingElseReachesTheServer(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            String show = box.pick(TENANT, "SELECT IFNULL(@tenant, '')");
            String other = box.pick("SET app.other = 1", "SET @other = 1");
            Class<? extends Connection> driversOwn = Sandbox.driversConnection(db);
            List<Look> looks = List.of(
                    c -> query(c, show),
                    c -> first(c.prepareStatement(show).executeQuery()),
                    c -> query(c.unwrap(driversOwn), show),
                    c -> first(c.createStatement().unwrap(statementClass(db)).executeQuery(show)),
                    c -> {
                        execute(c, other);
                        return query(c, show);
                    },
                    c -> {
                        c.setAutoCommit(false);
                        c.rollback(c.setSavepoint());
                        c.rollback();
                        return query(c, show);
                    },
                    c -> {
                        Statement batch = c.createStatement();
                        batch.addBatch(other);
                        batch.addBatch("INSERT INTO item (n) SELECT length(t) FROM (" + show + " AS t) AS s");
                        batch.executeBatch();
                        return query(c, "SELECT repeat('x', max(n)) FROM item");
                    });
            for (boolean sharing : new boolean[] {false, true}) {
                MillpondDataSource pool = box.pool(1);
                pool.setConnectionSharing(sharing);
                for (Look look : looks) {
                    try (Connection connection = pool.getConnection()) {
                        execute(connection, box.pick("SET app.tenant = 'a'", "SET @tenant = 'a'"));
                        execute(connection, other);
                    }
                    try (Connection connection = pool.getConnection()) {
                        assertThat(look.at(connection))
                                .as("look " + looks.indexOf(look))
                                .isEmpty();
                    }
                }
                Sandbox.execute(pool, box.pick("SET app.tenant = 'a'", "SET @tenant = 'a'"));
                assertThat(pool.read(show, row -> row.getString(1))).containsExactly("");
            }
        }
    }

    private static Class<? extends Statement> statementClass(Db db) {
        return switch (db) {
            case POSTGRESQL -> org.postgresql.core.BaseStatement.class;
            case MARIADB -> org.mariadb.jdbc.Statement.class;
            default -> com.mysql.cj.jdbc.JdbcStatement.class;
        };
    }

    private static String first(ResultSet rows) throws SQLException {
        rows.next();
        return rows.getString(1);
    }

    @Test
    @Execution(CONCURRENT)
    void aLeftoverPathReachesNoGetterMetadataSetterOrTestQuery() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String other = box.otherSchema();
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionTestQuery("SELECT n FROM item");
            for (Look look : List.<Look>of(
                    Connection::getSchema,
                    c -> c.prepareStatement("SELECT * FROM item").getMetaData().getColumnCount() == 2 ? box.name : "",
                    c -> c.isValid(5) ? box.name : "",
                    c -> {
                        c.setSchema(box.name);
                        execute(c, "SET search_path = " + other);
                        c.close();
                        try (Connection next = pool.getConnection()) {
                            next.setSchema(box.name);
                            return query(next, "SHOW search_path");
                        }
                    })) {
                Sandbox.execute(pool, "SET search_path = " + other);
                try (Connection connection = pool.getConnection()) {
                    assertThat(look.at(connection)).isEqualTo(box.name);
                }
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @Test
    @Execution(CONCURRENT)
    void whatASetterGaveIsNotTakenForTheLoginsValue() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String show = "SELECT current_setting('search_path') || current_setting('application_name')";
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionInitSql("SET work_mem = '5MB'");
            String nobody = Sandbox.query(pool, show);
            for (String set : List.of("SET search_path = b", "SET application_name = 'b'")) {
                try (Connection connection = pool.getConnection()) {
                    connection.setSchema("a");
                    connection.setClientInfo("ApplicationName", "a");
                    execute(connection, set);
                }
                Sandbox.execute(pool, set);
                assertThat(Sandbox.query(pool, show)).as(set).isEqualTo(nobody);
            }
        }
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @CsvSource({
        "POSTGRESQL, nothing",
        "POSTGRESQL, setting",
        "POSTGRESQL, init SQL",
        "MARIADB, nothing",
        "MARIADB, setting"
    })
    void nullForASchemaMeansWhatItDoesToTheDriverAndOnlyForThatBorrower(Db db, String startsElsewhereBy)
            throws Exception {
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            MillpondDataSource pool = box.pool(1);
            if (startsElsewhereBy.equals("init SQL")) {
                pool.setConnectionInitSql("SET search_path = " + other);
            } else if (startsElsewhereBy.equals("setting")) {
                pool.set(box.pick("schema", "catalog"), other);
            }
            String start = startsElsewhereBy.equals("nothing") ? box.name : other;
            String tenant = start.equals(other) ? box.name : other;
            for (boolean killed : new boolean[] {false, true}) {
                try (Connection connection = pool.getConnection()) {
                    box.setSchema(connection, tenant);
                    box.setSchema(connection, null);
                    if (killed) {
                        box.killSessions();
                    }
                    // PostgreSQL's driver goes to the default path, and MariaDB's stays where it is.
                    assertThat(box.currentSchema(connection)).isEqualTo(box.pick(box.name, tenant));
                }
                try (Connection connection = pool.getConnection()) {
                    assertThat(box.currentSchema(connection)).isEqualTo(start);
                }
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aPathThatNullHasPutBackIsNotSentAgain() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            try (Connection connection = pool.getConnection()) {
                connection.setSchema("a");
                connection.setSchema(null);
            }
            try (Connection connection = pool.getConnection()) {
                long before = relay.roundTrips();
                query(connection, "SELECT 1");
                assertThat(relay.roundTrips() - before).isOne();
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    void whatTheInitSqlPreparedOutlivesATenantsPath() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionInitSql("PREPARE seven AS SELECT 7");
            Sandbox.execute(pool, "SET search_path = a");
            assertThat(Sandbox.query(pool, "EXECUTE seven")).isEqualTo("7");
        }
    }

    @Test
    @Execution(CONCURRENT)
    void noRollbackBringsAnEarlierTenantBack() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            List<Look> endings = List.of(
                    c -> {
                        c.rollback();
                        return "";
                    },
                    c -> {
                        execute(c, "ROLLBACK");
                        return "";
                    },
                    c -> {
                        assertThatThrownBy(() -> query(c, "SELECT 1 / 0")).isInstanceOf(SQLException.class);
                        c.rollback();
                        return "";
                    },
                    c -> {
                        c.rollback(c.setSavepoint());
                        return "b";
                    },
                    c -> {
                        execute(c, "SAVEPOINT s");
                        execute(c, "ROLLBACK TO SAVEPOINT s");
                        assertThat(query(c, TENANT)).isEqualTo("b");
                        execute(c, "RELEASE s");
                        c.rollback();
                        return "";
                    },
                    c -> {
                        c.unwrap(Sandbox.driversConnection(Db.POSTGRESQL)).commit();
                        query(c, "SELECT 1");
                        c.rollback();
                        return "b";
                    },
                    c -> {
                        execute(c, "SAVEPOINT s");
                        assertThatThrownBy(() -> query(c, "SELECT 1 / 0")).isInstanceOf(SQLException.class);
                        execute(c, "/* a tag */ ROLLBACK TO SAVEPOINT s; RELEASE s");
                        return "b";
                    },
                    c -> {
                        execute(c, "CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
                        execute(c, "INSERT INTO once VALUES (1), (1)");
                        assertThatThrownBy(() -> execute(c, "COMMIT")).isInstanceOf(SQLException.class);
                        return "";
                    },
                    c -> {
                        assertThatThrownBy(() -> query(c, "SELECT 1 / 0")).isInstanceOf(SQLException.class);
                        c.commit();
                        return "";
                    },
                    c -> {
                        assertThatThrownBy(() -> query(c, "SELECT 1 / 0")).isInstanceOf(SQLException.class);
                        execute(c, "COMMIT");
                        return "";
                    },
                    c -> {
                        c.commit();
                        c.rollback();
                        return "b";
                    },
                    c -> {
                        assertThatThrownBy(() -> query(c, "COMMIT")).isInstanceOf(SQLException.class);
                        return "b";
                    },
                    c -> {
                        assertThatThrownBy(() -> query(c, "SAVEPOINT s")).isInstanceOf(SQLException.class);
                        c.rollback();
                        return "";
                    },
                    c -> {
                        Db.runBatch(c, "SAVEPOINT s");
                        c.rollback();
                        return "";
                    },
                    c -> {
                        execute(c, "COMMIT");
                        c.rollback();
                        return "b";
                    },
                    c -> {
                        c.setAutoCommit(true);
                        c.setAutoCommit(false);
                        c.rollback();
                        return "b";
                    });
            for (Look ending : endings) {
                Sandbox.execute(pool, "SET app.tenant = 'a'");
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    execute(connection, "SET app.tenant = 'b'");
                    String expected = ending.at(connection);
                    assertThat(query(connection, TENANT))
                            .as("ending " + endings.indexOf(ending))
                            .isEqualTo(expected);
                }
            }
            Sandbox.execute(pool, "SET app.tenant = 'a'");
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, "SET app.tenant = 'b'");
                execute(connection, "ROLLBACK; INSERT INTO item (n) SELECT 1 WHERE (" + TENANT + ") = 'a'; COMMIT");
            }
            assertThat(box.items()).isEmpty();
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aFailedSetLeavesNoEarlierRoleAndAbortsItsTransaction() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            String tenant = tenants(box).getFirst();
            MillpondDataSource pool = box.pool(1);
            for (boolean autoCommit : new boolean[] {true, false}) {
                Sandbox.execute(pool, "SET ROLE " + tenant);
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(autoCommit);
                    assertThatThrownBy(() -> execute(connection, "SET ROLE no_such_role"))
                            .hasMessageContaining("no_such_role");
                    if (!autoCommit) {
                        assertThatThrownBy(() -> query(connection, "SELECT 1")).hasMessageContaining("aborted");
                        connection.rollback();
                    }
                    assertThat(query(connection, "SELECT current_user")).isEqualTo(box.name);
                }
            }
        }
    }

    @OnEveryDriver
    void withSharingOnlyALastingSettingPins(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2);
            pool.setConnectionSharing(true);
            try (Connection connection = pool.getConnection()) {
                if (db == Db.POSTGRESQL) {
                    connection.setAutoCommit(false);
                    execute(connection, "SET LOCAL search_path = elsewhere");
                    execute(connection, "SET LOCAL TIME ZONE 'Asia/Tokyo'");
                    connection.setAutoCommit(true);
                }
                assertThat(pool.pins()).containsEntry(PinReason.SESSION_STATE, 0L);
                execute(connection, box.pick("SET app.tenant = 'a'", "SET @tenant = 'a'"));
                assertThat(pool.sessionStats().pins()).containsEntry(PinReason.SESSION_STATE, 1L);
                assertThat(Sandbox.query(pool, box.pick(TENANT, "SELECT IFNULL(@tenant, '')")))
                        .isEmpty();
                assertThat(query(connection, box.pick(TENANT, "SELECT @tenant")))
                        .isEqualTo("a");
            }
        }
    }
}
