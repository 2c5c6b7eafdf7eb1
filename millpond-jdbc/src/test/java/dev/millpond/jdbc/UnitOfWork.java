package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.StringReader;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.PGConnection;

/**
 * What an application does with one borrowed connection, for {@link CostTest}.
 *
 * @param extraTrips the round trips that it may take beyond those on HikariCP
 */
record UnitOfWork(String name, int extraTrips, Work work) {
    /** For work that leaves state which only a whole reset removes. That may take trips, but no login. */
    private static final int RESET = 4;

    interface Work {
        /** Borrowers take turns in being tenant 0 and tenant 1. */
        void run(Connection connection, int tenant) throws Exception;
    }

    /** Creates what the units need, and returns them. Those that leave state behind on HikariCP come last. */
    static List<UnitOfWork> in(Sandbox box, Way way) throws SQLException {
        box.admin("INSERT INTO $box.item (n) VALUES (7)");
        var units = new ArrayList<>(everyday(box));
        units.addAll(box.db == Db.POSTGRESQL ? postgres(box, way) : mySql(box));
        return units;
    }

    private static UnitOfWork level(String name, Work work) {
        return new UnitOfWork(name, 0, work);
    }

    private static List<UnitOfWork> everyday(Sandbox box) {
        return List.of(
                level("a prepared query", (c, tenant) -> lookUp(c)),
                level("a query after a pause", (c, tenant) -> {
                    Thread.sleep(3);
                    lookUp(c);
                }),
                level("a read-only transaction", (c, tenant) -> {
                    c.setReadOnly(true);
                    inTransaction(c, () -> lookUp(c));
                    c.setReadOnly(false);
                }),
                level("a serializable transaction", (c, tenant) -> {
                    int usual = c.getTransactionIsolation();
                    c.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                    inTransaction(c, () -> lookUp(c));
                    c.setTransactionIsolation(usual);
                }),
                level(
                        "a query, a savepoint and a batch",
                        (c, tenant) -> inTransaction(c, () -> {
                            lookUp(c);
                            Savepoint savepoint = c.setSavepoint();
                            try (PreparedStatement insert = c.prepareStatement("INSERT INTO item (n) VALUES (?)")) {
                                for (int n = 0; n < 4; n++) {
                                    insert.setInt(1, n);
                                    insert.addBatch();
                                }
                                assertThat(insert.executeBatch()).hasSize(4);
                            }
                            c.releaseSavepoint(savepoint);
                        })),
                level("an insert with its key", (c, tenant) -> {
                    try (Statement insert = c.createStatement()) {
                        insert.executeUpdate(Sandbox.insert(1), Statement.RETURN_GENERATED_KEYS);
                        assertThat(insert.getGeneratedKeys().next()).isTrue();
                    }
                }),
                level(
                        "a duplicate key",
                        (c, tenant) -> assertThatThrownBy(() -> Db.execute(c, "INSERT INTO item VALUES (1, 1)"))
                                .isInstanceOf(SQLException.class)),
                level("a harmless procedure", (c, tenant) -> {
                    try (CallableStatement call = c.prepareCall(box.pick("CALL touch(?)", "{call touch(?)}"))) {
                        call.setInt(1, 1);
                        call.execute();
                    }
                }),
                level(
                        "a harmless function",
                        (c, tenant) ->
                                assertThat(Db.query(c, "SELECT doubled(4)")).isEqualTo("8")),
                new UnitOfWork("an insert, then its id in SQL", 1, (c, tenant) -> {
                    Db.execute(c, Sandbox.insert(1));
                    assertThat(Db.query(c, box.pick("SELECT lastval()", "SELECT LAST_INSERT_ID()")))
                            .isNotEqualTo("0");
                }),
                new UnitOfWork("a temporary table", RESET, (c, tenant) -> {
                    Db.execute(c, "CREATE TEMPORARY TABLE scratch (n int)");
                    Db.execute(c, "DROP TABLE scratch");
                }));
    }

    private static List<UnitOfWork> postgres(Sandbox box, Way way) throws SQLException {
        box.admin(
                "ALTER ROLE $box SET search_path = $box",
                "CREATE PROCEDURE $box.touch(k int) LANGUAGE plpgsql AS 'BEGIN UPDATE item SET n = 7 WHERE id = k; END'",
                "CREATE FUNCTION $box.doubled(k int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 2 * k; END'");
        for (int tenant = 0; tenant < 2; tenant++) {
            box.admin(
                    "CREATE ROLE $box_%d ROLE $box".formatted(tenant),
                    "CREATE SCHEMA $box_%d AUTHORIZATION $box".formatted(tenant),
                    "GRANT USAGE ON SCHEMA $box TO $box_" + tenant,
                    "GRANT SELECT ON $box.item TO $box_" + tenant);
        }
        String path = "search_path = " + box.name + "_%d, " + box.name;
        String role = "ROLE " + box.name + "_%d";
        return List.of(
                new UnitOfWork("unwrap", way == Way.OWN_DATA_SOURCE ? 1 : 0, (c, tenant) -> {
                    assertThat(c.unwrap(PGConnection.class).getBackendPID()).isPositive();
                    lookUp(c);
                }),
                new UnitOfWork(
                        "COPY",
                        1,
                        (c, tenant) -> inTransaction(
                                c,
                                () -> assertThat(c.unwrap(PGConnection.class)
                                                .getCopyAPI()
                                                .copyIn("COPY item (n) FROM STDIN", new StringReader("1\n2\n")))
                                        .isEqualTo(2))),
                new UnitOfWork("a session lock", RESET, (c, tenant) -> {
                    Db.execute(c, "SELECT pg_advisory_lock(pg_backend_pid())");
                    Db.execute(c, "SELECT pg_advisory_unlock(pg_backend_pid())");
                }),
                local("SET LOCAL app.tenant = '%d'"),
                local("SELECT set_config('app.tenant', ?, true)"),
                local("SET LOCAL " + path),
                local("SET LOCAL " + role),
                lasting("SET app.tenant = '%d'"),
                lasting("SELECT set_config('app.tenant', '%d', false)"),
                lasting("SELECT set_config('app.tenant', ?, false)"),
                lasting("SET " + path),
                lasting("SET " + role));
    }

    private static List<UnitOfWork> mySql(Sandbox box) throws SQLException {
        String other = box.otherSchema();
        try (Connection owner = DriverManager.getConnection(box.url(), box.name, box.password)) {
            Db.execute(owner, "CREATE PROCEDURE touch(k int) UPDATE item SET n = 7 WHERE id = k");
            Db.execute(owner, "CREATE FUNCTION doubled(k int) RETURNS int DETERMINISTIC RETURN 2 * k");
        }
        return List.of(
                new UnitOfWork("a session lock", RESET, (c, tenant) -> {
                    Db.execute(c, "SELECT GET_LOCK(DATABASE(), 0)");
                    Db.execute(c, "SELECT RELEASE_LOCK(DATABASE())");
                }),
                new UnitOfWork("a variable that a query assigns", RESET, (c, tenant) -> {
                    Db.execute(c, "SELECT n INTO @found FROM item WHERE id = 1");
                }),
                lasting("SET @tenant = %d"),
                lasting("SET @tenant = ?"),
                level("setCatalog", (c, tenant) -> {
                    c.setCatalog(tenant == 0 ? box.name : other);
                    assertThat(Db.query(c, "SELECT COUNT(*) FROM item")).isNotNull();
                }));
    }

    /** A way to name the tenant for the rest of the session, followed by a query. */
    private static UnitOfWork lasting(String set) {
        return level(set, (c, tenant) -> asTenant(c, set, tenant));
    }

    private static UnitOfWork local(String set) {
        return level(set, (c, tenant) -> inTransaction(c, () -> asTenant(c, set, tenant)));
    }

    private static void asTenant(Connection c, String set, int tenant) throws SQLException {
        if (set.contains("?")) {
            try (PreparedStatement statement = c.prepareStatement(set)) {
                statement.setString(1, Integer.toString(tenant));
                statement.execute();
            }
        } else {
            Db.execute(c, set.formatted(tenant));
        }
        lookUp(c);
    }

    private static void lookUp(Connection c) throws SQLException {
        try (PreparedStatement query = c.prepareStatement("SELECT n FROM item WHERE id = ?")) {
            query.setInt(1, 1);
            try (ResultSet row = query.executeQuery()) {
                assertThat(row.next()).isTrue();
                assertThat(row.getInt(1)).isEqualTo(7);
            }
        }
    }

    /** As Spring's transaction manager makes one. */
    private static void inTransaction(Connection c, Caller.Work work) throws Exception {
        c.setAutoCommit(false);
        work.run();
        c.commit();
        c.setAutoCommit(true);
    }
}
