package dev.millpond.bench.jdbc;

import static dev.millpond.bench.jdbc.JdbcSuite.SIZE;
import static dev.millpond.bench.jdbc.Pools.HIKARI;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Operation;
import dev.millpond.bench.Service;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.testkit.PostgresServer;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.postgresql.PGConnection;
import org.postgresql.util.PGobject;

/** Work that could leave state in a session, which Millpond keeps from the next borrower and HikariCP does not. */
public final class StateSuite implements Suite {
    private static final int CALLERS = 200;
    private static final int TENANTS = 4;
    private static final double LEVEL = 0.95;

    private static final Service POSTGRES = Service.POSTGRES.prepared("state", StateSuite::preparePostgres);
    private static final Service MARIADB = Service.MARIADB.prepared("state", StateSuite::prepareMariaDb);
    private static final Service MYSQL = Service.MYSQL.prepared("state", StateSuite::prepareMariaDb);

    private interface Work {
        void run(Connection connection, int tenant) throws SQLException;
    }

    private record Row(String name, String description, Service database, Work work) {
        Benchmark at(String distance, Service server, String where) {
            Benchmark benchmark = Benchmark.of("state/" + distance + "/" + name, description + where)
                    .needs(server)
                    .millpond(trial -> loop(trial, on(Pools.millpond(trial.url(server), SIZE))))
                    .peer(HIKARI, trial -> loop(trial, on(Pools.hikari(trial.url(server), SIZE))))
                    .target(LEVEL);
            // The driver prepares anew when the path changes, which it seldom does while a few callers keep the pool.
            // On loopback, serving every caller costs a thread switch that shows.
            return name.contains("search-path") || distance.equals("loopback")
                    ? benchmark.shown(
                            Pools.FAIR_HIKARI,
                            trial -> loop(trial, Pools.inTurns(SIZE, on(Pools.hikari(trial.url(server), SIZE)))))
                    : benchmark;
        }

        private static Measurement loop(Trial trial, Operation operation) throws InterruptedException {
            return trial.callers(CALLERS).loop(operation);
        }

        private Operation on(DataSource pool) {
            return caller -> {
                try (Connection connection = pool.getConnection()) {
                    work.run(connection, caller % TENANTS);
                }
            };
        }
    }

    @Override
    public List<Benchmark> benchmarks() {
        String bySetting =
                "SELECT tenant FROM public.state_row WHERE id = ? AND tenant = current_setting('app.tenant')::int";
        String byPath = "SELECT tenant FROM state_own WHERE id = ?";
        String byRole = "SELECT tenant FROM state_row WHERE id = ? AND 'state_' || tenant = current_user";
        String byVariable = "SELECT tenant FROM state_row WHERE id = ? AND tenant = @tenant";
        List<Row> rows = List.of(
                procedure("postgres", POSTGRES, "CALL state_check(?)"),
                procedure("mariadb", MARIADB, "{call state_check(?)}"),
                procedure("mysql", MYSQL, "{call state_check(?)}"),
                unwrap(),
                tenant("set", POSTGRES, "SET app.tenant = '#'", bySetting),
                tenant("config", POSTGRES, "SELECT set_config('app.tenant', ?, false)", bySetting),
                tenant("search-path", POSTGRES, "SET search_path = state_#", byPath),
                tenant("role", POSTGRES, "SET ROLE state_#", byRole),
                tenant("local-set", POSTGRES, "SET LOCAL app.tenant = '#'", bySetting),
                tenant("local-config", POSTGRES, "SELECT set_config('app.tenant', ?, true)", bySetting),
                tenant("local-search-path", POSTGRES, "SET LOCAL search_path = state_#", byPath),
                tenant("local-role", POSTGRES, "SET LOCAL ROLE state_#", byRole),
                tenant("variable-mariadb", MARIADB, "SET @tenant = #", byVariable),
                tenant("variable-mysql", MYSQL, "SET @tenant = #", byVariable));
        var all = new ArrayList<Benchmark>();
        rows.forEach(row -> all.add(row.at("loopback", row.database(), "")));
        rows.forEach(row -> all.add(row.at("distant", row.database().distant(), ", 0.5 ms away")));
        return all;
    }

    private static Row procedure(String name, Service database, String call) {
        String description = "200 callers call a procedure that changes no state, then query; pool 10";
        return new Row("procedure/" + name, description, database, (connection, tenant) -> {
            try (CallableStatement statement = connection.prepareCall(call)) {
                statement.setInt(1, tenant);
                statement.execute();
            }
            query(connection, "SELECT tenant FROM state_row WHERE id = ?", tenant);
        });
    }

    /** As JDBI's plugin for PostgreSQL does for each handle. */
    private static Row unwrap() {
        String description = "200 callers unwrap the driver's connection to register a type, then query; pool 10";
        return new Row("unwrap", description, POSTGRES, (connection, tenant) -> {
            connection.unwrap(PGConnection.class).addDataType("vector", PGobject.class);
            query(connection, "SELECT tenant FROM state_row WHERE id = ?", tenant);
        });
    }

    /** The query finds its row only if the tenant is the caller's own. */
    private static Row tenant(String name, Service database, String set, String query) {
        boolean local = name.startsWith("local");
        String description = set + " for one of four tenants, then a query" + (local ? ", in a transaction" : "");
        return new Row("tenant/" + name, description, database, (connection, tenant) -> {
            if (local) {
                connection.setAutoCommit(false);
            }
            if (set.contains("?")) {
                try (PreparedStatement statement = connection.prepareStatement(set)) {
                    statement.setString(1, Integer.toString(tenant));
                    statement.execute();
                }
            } else {
                Queries.execute(connection, set.replace("#", Integer.toString(tenant)));
            }
            query(connection, query, tenant);
            if (local) {
                connection.commit();
                connection.setAutoCommit(true);
            }
        });
    }

    private static void query(Connection connection, String sql, int tenant) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, tenant);
            try (ResultSet row = statement.executeQuery()) {
                Queries.expect(tenant, row.next() ? row.getInt(1) : -1);
            }
        }
    }

    private static void preparePostgres(String url) throws SQLException {
        prepare(url, """
                CREATE OR REPLACE PROCEDURE state_check(k int) LANGUAGE plpgsql
                AS 'BEGIN PERFORM tenant FROM state_row WHERE id = k; END'""");
        var server = PostgresServer.shared();
        for (int tenant = 0; tenant < TENANTS; tenant++) {
            server.execute("""
                    DROP SCHEMA IF EXISTS state_# CASCADE;
                    DROP ROLE IF EXISTS state_#;
                    CREATE ROLE state_# ROLE %1$s;
                    GRANT SELECT ON state_row TO state_#;
                    CREATE SCHEMA state_# AUTHORIZATION %1$s;
                    CREATE TABLE state_#.state_own (id int PRIMARY KEY, tenant int);
                    INSERT INTO state_#.state_own VALUES (#, #)""".formatted(server.user()).replace("#", Integer.toString(tenant)));
        }
    }

    private static void prepareMariaDb(String url) throws SQLException {
        prepare(url, """
                CREATE OR REPLACE PROCEDURE state_check(k int)
                BEGIN DECLARE t int; SELECT tenant INTO t FROM state_row WHERE id = k; END""");
    }

    private static void prepare(String url, String procedure) throws SQLException {
        try (Connection connection = DriverManager.getConnection(url)) {
            Queries.execute(connection, "DROP TABLE IF EXISTS state_row");
            Queries.execute(connection, "CREATE TABLE state_row (id int PRIMARY KEY, tenant int)");
            for (int tenant = 0; tenant < TENANTS; tenant++) {
                Queries.execute(connection, "INSERT INTO state_row VALUES (%1$d, %1$d)".formatted(tenant));
            }
            Queries.execute(connection, procedure);
        }
    }
}
