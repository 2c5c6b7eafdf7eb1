package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.ByteArrayInputStream;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.mariadb.jdbc.ServerPreparedStatement;

/**
 * A statement that is kept while its connection changes database runs where a raw connection's would, on any session.
 *
 * <p>{@code -Dmillpond.sequences=1000} searches further. With version 3 of MariaDB's driver it then finds a known difference: a
 * text in the driver's cache is tied to its database when the statement is made, and a new raw connection's cache is empty.
 */
class StatementCatalogTest {
    private static final int SEQUENCES = Integer.getInteger("millpond.sequences", 50);
    private static final int STEPS = 10;

    private static final List<String> TEXTS = List.of(
            "{call mark(?, ?)}",
            "INSERT INTO twin (n, b) VALUES (?, ?)",
            // With sharing, only this one leaves no id or out parameter that holds the session.
            "UPDATE twin SET n = n + ? * 100, b = ? ORDER BY n DESC",
            // The server prepares this in the second database alone, and the next in neither.
            "INSERT INTO twin (m, b) VALUES (?, ?)",
            "INSERT INTO twin (n) VALUES (?); UPDATE twin SET b = ?");

    @ParameterizedTest
    @CsvSource({
        "MARIADB, false, ''",
        "MARIADB, true, &useServerPrepStmts=true&allowMultiQueries=true",
        "MARIADB, false, &useServerPrepStmts=true&allowMultiQueries=true&useCatalogTerm=SCHEMA",
        "MYSQL, false, ''",
        "MYSQL, true, &databaseTerm=SCHEMA"
    })
    void randomCallsWriteWhereARawConnectionsWould(Db db, boolean sharing, String options) throws Exception {
        try (var box = new Sandbox(db)) {
            List<String> databases = twins(box);
            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(box.url() + options);
            pool.setConnectionSharing(sharing);
            for (String database : databases) {
                // Until the pool has read a procedure, it cannot go on without the session that ran it.
                Sandbox.execute(pool, "CALL " + database + ".mark(0, NULL)");
            }
            boolean schemas = options.contains("SCHEMA");
            int whole = 0;
            for (int seed = 0; seed < SEQUENCES; seed++) {
                Caller.Work fault = sharing ? () -> {} : box::killSessions;
                Played actual = play(box, pool.getConnection(), databases, schemas, seed, STEPS, fault);
                Connection raw = DriverManager.getConnection(box.url() + options, box.name, box.password);
                int steps = actual.answers().size();
                assertThat(actual)
                        .as("seed %d", seed)
                        .isEqualTo(play(box, raw, databases, schemas, seed, steps, () -> {}));
                whole += steps == STEPS ? 1 : 0;
            }
            assertThat(whole).isGreaterThanOrEqualTo(sharing ? SEQUENCES : SEQUENCES * 2 / 3);
        }
    }

    private record Played(String sql, List<String> answers, List<List<Long>> rows) {}

    private static Played play(
            Sandbox box,
            Connection connection,
            List<String> databases,
            boolean schemas,
            int seed,
            int steps,
            Caller.Work fault)
            throws Exception {
        for (String database : databases) {
            box.admin("DELETE FROM " + database + ".twin", "INSERT INTO " + database + ".twin (n) VALUES (99)");
        }
        var random = new Random(seed * 7919L);
        String sql = TEXTS.get(seed % TEXTS.size());
        var log = new ArrayList<String>();
        try (connection;
                PreparedStatement statement =
                        sql.startsWith("{") ? connection.prepareCall(sql) : connection.prepareStatement(sql)) {
            int database = 0;
            for (int step = 1; step <= steps; step++) {
                int choice = random.nextInt(15);
                try {
                    switch (choice) {
                        case 0, 1, 2 -> {
                            database ^= 1;
                            use(connection, databases.get(database), schemas);
                        }
                        case 3 -> fault.run();
                        case 4 -> statement.setQueryTimeout(30);
                        case 5 -> statement.setMaxRows(0);
                        case 6 -> statement.getParameterMetaData();
                        case 7 -> statement.executeBatch();
                        case 14 -> {
                            // MariaDB's driver sends two rows in bulk, for which the server prepares the text.
                            for (int row = 0; row <= step % 2; row++) {
                                statement.setInt(1, step + 20 * row);
                                statement.setBytes(2, new byte[1]);
                                statement.addBatch();
                            }
                            statement.clearParameters();
                            statement.executeBatch();
                        }
                        case 8 -> {
                            statement.clearParameters();
                            statement.setNull(2, Types.BLOB);
                            statement.execute();
                        }
                        case 9 -> {
                            statement.setBinaryStream(2, new ByteArrayInputStream(new byte[1]));
                            database ^= 1;
                            use(connection, databases.get(database), schemas);
                            run(statement, step);
                        }
                        default -> {
                            statement.setBytes(2, new byte[1]);
                            // The same key again fails after the server has prepared the text.
                            run(statement, choice == 10 ? 0 : step);
                        }
                    }
                    log.add(choice + ": done");
                } catch (SessionLostException e) {
                    // A run in another database than the connection's can count as session state.
                    break;
                } catch (SQLException e) {
                    log.add(choice + ": " + e.getSQLState());
                }
            }
        }
        var rows = new ArrayList<List<Long>>();
        for (String database : databases) {
            rows.add(box.numbers("SELECT n FROM " + database + ".twin ORDER BY n"));
        }
        return new Played(sql, log, rows);
    }

    private static void use(Connection connection, String database, boolean schemas) throws SQLException {
        if (schemas) {
            connection.setSchema(database);
        } else {
            connection.setCatalog(database);
        }
    }

    private static void run(PreparedStatement statement, int key) throws SQLException {
        statement.setInt(1, key);
        try {
            statement.execute();
            while (statement.getUpdateCount() != -1) {
                statement.getMoreResults();
            }
        } finally {
            // A stream that stays bound would keep the statement on its session.
            statement.clearParameters();
        }
    }

    private static List<String> twins(Sandbox box) throws SQLException {
        List<String> databases = List.of(box.name, box.otherSchema());
        box.admin(
                "CREATE TABLE $box.twin (n int UNIQUE, b blob)",
                "CREATE TABLE $box_other.twin (n int DEFAULT -1 UNIQUE, b blob, m int)");
        try (Connection owner = DriverManager.getConnection(box.url(), box.name, box.password);
                Statement statement = owner.createStatement()) {
            for (String database : databases) {
                statement.execute(
                        "CREATE PROCEDURE " + database + ".mark(k int, v blob) INSERT INTO twin (n, b) VALUES (k, v)");
            }
        }
        return databases;
    }

    private static List<String> twinsHoldingOneAndTwo(Sandbox box) throws SQLException {
        List<String> databases = twins(box);
        box.admin("INSERT INTO $box.twin (n) VALUES (1)", "INSERT INTO $box_other.twin (n) VALUES (2)");
        return databases;
    }

    private static MillpondDataSource serverPreparing(Sandbox box) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        pool.setJdbcUrl(Way.TUNED.url(Db.MARIADB, box.url()));
        return pool;
    }

    @ParameterizedTest
    @CsvSource({"MARIADB, false", "MARIADB, true", "MYSQL, false", "MYSQL, true"})
    void aCallStaysInItsCatalogAsOnARawConnection(Db db, boolean sharing) throws Exception {
        try (var box = new Sandbox(db)) {
            String other = box.otherSchema();
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(sharing);
            Sandbox.execute(pool, "CREATE PROCEDURE mark() INSERT INTO item (n) VALUES (1)");
            Sandbox.execute(pool, "CREATE PROCEDURE " + other + ".mark() INSERT INTO item VALUES ('wrong')");
            Sandbox.execute(pool, "CALL mark()");
            for (boolean pooled : new boolean[] {false, true}) {
                try (Connection connection = pooled
                        ? pool.getConnection()
                        : DriverManager.getConnection(box.url(), box.name, box.password)) {
                    CallableStatement call = connection.prepareCall("{call mark()}");
                    call.execute();
                    connection.setCatalog(other);
                    if (pooled) {
                        box.killSessions();
                    }
                    call.execute();
                    assertThat(box.currentSchema(connection)).isEqualTo(other);
                }
                assertThat(box.items()).hasSize(pooled ? 5 : 3);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"run", "empty batch", "duplicate", "unknown column", "described"})
    void aServerPreparedStatementWritesWhereARawConnectionsWould(String first) throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            String other = box.otherSchema();
            String column = first.equals("unknown column") ? "m" : "n";
            box.admin("CREATE TABLE $box.twin (n int UNIQUE)", "CREATE TABLE $box_other.twin (n int, m int)");
            MillpondDataSource pool = serverPreparing(box);
            String url = pool.getJdbcUrl();
            var written = new ArrayList<List<Long>>();
            for (boolean pooled : new boolean[] {false, true}) {
                box.admin("DELETE FROM $box.twin", "DELETE FROM $box_other.twin", "INSERT INTO $box.twin VALUES (1)");
                try (Connection connection =
                        pooled ? pool.getConnection() : DriverManager.getConnection(url, box.name, box.password)) {
                    PreparedStatement insert =
                            connection.prepareStatement("INSERT INTO twin (" + column + ") VALUES (?)");
                    insert.setInt(1, first.equals("duplicate") ? 1 : 2);
                    switch (first) {
                        case "run" -> insert.execute();
                        case "empty batch" -> insert.executeBatch();
                        case "described" -> insert.getParameterMetaData();
                        default -> assertThatThrownBy(insert::execute).isInstanceOf(SQLException.class);
                    }
                    connection.setCatalog(other);
                    if (pooled) {
                        box.killSessions();
                    }
                    insert.setInt(1, 3);
                    insert.execute();
                }
                written.add(box.numbers("SELECT count(*) FROM $box_other.twin"));
            }
            assertThat(written.getLast()).isEqualTo(written.getFirst());
        }
    }

    @Test
    void aBatchInBulkStaysInItsDatabase() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twins(box);
            assertWritesAsOnARawConnection(box, box.pool(1), (connection, fault) -> {
                PreparedStatement insert = connection.prepareStatement("INSERT INTO twin (n) VALUES (?)");
                for (int row = 1; row <= 4; row++) {
                    insert.setInt(1, row);
                    insert.addBatch();
                    if (row % 2 == 0) {
                        insert.executeBatch();
                        connection.setCatalog(databases.getLast());
                        fault.run();
                    }
                }
            });
        }
    }

    @Test
    void aCallKeepsTheNamesOfItsParameters() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twins(box);
            MillpondDataSource pool = box.pool(1);
            String body = " INSERT INTO twin (n) VALUES (10 * x + y)";
            Sandbox.execute(pool, "CREATE PROCEDURE pair(x int, y int)" + body);
            Sandbox.execute(pool, "CREATE PROCEDURE " + databases.getLast() + ".pair(y int, x int)" + body);
            Sandbox.execute(pool, "CALL pair(0, 0)");
            assertWritesAsOnARawConnection(box, pool, (connection, fault) -> {
                CallableStatement call = connection.prepareCall("{call pair(?, ?)}");
                for (int x = 1; x <= 2; x++) {
                    call.setInt("x", x);
                    call.setInt("y", 9);
                    call.execute();
                    connection.setCatalog(databases.getLast());
                    fault.run();
                }
            });
        }
    }

    @Test
    void aSharedStatementDoesNotFollowAUseInSql() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twins(box);
            MillpondDataSource pool = serverPreparing(box);
            pool.setConnectionSharing(true);
            assertWritesAsOnARawConnection(box, pool, (connection, fault) -> {
                PreparedStatement update = connection.prepareStatement("UPDATE twin SET n = n + 1");
                update.execute();
                Db.execute(connection, "USE " + databases.getLast());
                update.execute();
            });
        }
    }

    private interface Writes {
        void run(Connection connection, Caller.Work fault) throws Exception;
    }

    private static void assertWritesAsOnARawConnection(Sandbox box, MillpondDataSource pool, Writes writes)
            throws Exception {
        var rows = new ArrayList<List<Long>>();
        for (boolean pooled : new boolean[] {false, true}) {
            box.admin("DELETE FROM $box.twin", "DELETE FROM $box_other.twin");
            box.admin("INSERT INTO $box.twin (n) VALUES (100)", "INSERT INTO $box_other.twin (n) VALUES (200)");
            try (Connection connection = pooled
                    ? pool.getConnection()
                    : DriverManager.getConnection(pool.getJdbcUrl(), box.name, box.password)) {
                writes.run(connection, pooled ? box::killSessions : () -> {});
            }
            rows.add(box.numbers("SELECT n FROM $box.twin UNION ALL SELECT -n FROM $box_other.twin ORDER BY 1"));
        }
        assertThat(rows.getLast()).isEqualTo(rows.getFirst()).isNotEqualTo(List.of(-200L, 100L));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anErrorOnTheWayBackLeavesNobodyInTheWrongDatabase(boolean sameBorrower) throws Exception {
        try (var box = new Sandbox(Db.MYSQL)) {
            String other = twins(box).getLast();
            var armed = new AtomicBoolean();
            var pool = box.own(new MillpondDataSource());
            pool.setMaximumPoolSize(1);
            pool.setDataSource(Spy.on(box, (method, arguments) -> {
                if (method.equals("setCatalog") && other.equals(arguments[0]) && armed.getAndSet(false)) {
                    throw new OutOfMemoryError("staged");
                }
            }));
            pool.setConnectionSharing(true);
            Connection held = box.own(pool.getConnection());
            PreparedStatement delete = held.prepareStatement("DELETE FROM twin");
            held.setCatalog(other);
            armed.set(true);
            assertThatThrownBy(delete::execute).hasMessage("staged");

            if (!sameBorrower) {
                held.close();
                held = box.own(pool.getConnection());
                held.setCatalog(other);
            }
            assertThat(box.currentSchema(held)).isEqualTo(other);
        }
    }

    @Test
    void aSessionThatCannotReturnToItsDatabaseWritesNowhereElse() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twins(box);
            MillpondDataSource pool = serverPreparing(box);
            pool.setConnectionSharing(true);
            Connection held = box.own(pool.getConnection());
            PreparedStatement delete = held.prepareStatement("DELETE FROM twin WHERE n = 1");
            delete.execute();
            held.setCatalog(databases.getLast());
            Db.query(held, "SELECT 1");
            box.admin("DROP DATABASE $box_other");

            assertThatThrownBy(delete::execute).isInstanceOf(SQLException.class);
            assertThatThrownBy(() -> held.createStatement().execute("INSERT INTO twin (n) VALUES (2)"))
                    .isInstanceOf(SQLException.class);
            assertThat(box.numbers("SELECT n FROM $box.twin")).isEmpty();
        }
    }

    @Test
    void anUnwrappedStatementStaysInItsDatabase() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twins(box);
            MillpondDataSource pool = serverPreparing(box);
            Connection held = box.own(pool.getConnection());
            PreparedStatement insert = held.prepareStatement("INSERT INTO twin (b) VALUES (NULL)");
            insert.execute();
            held.setCatalog(databases.getLast());
            box.killSessions();

            insert.unwrap(ServerPreparedStatement.class).execute();
            assertThat(box.numbers("SELECT count(*) FROM $box.twin")).containsExactly(2L);
        }
    }

    @Test
    void aQueryThatALaneAnsweredFirstStaysInItsDatabase() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twinsHoldingOneAndTwo(box);
            MillpondDataSource pool = serverPreparing(box);
            var busy = new Exhausted(pool);
            String sql = "SELECT n FROM twin";
            busy.learn(() -> {
                try (Connection connection = pool.getConnection()) {
                    assertThat(first(connection.prepareStatement(sql))).isEqualTo(1);
                }
            });
            Connection held = box.own(pool.getConnection());
            PreparedStatement query = held.prepareStatement(sql);
            assertThat(first(query)).isEqualTo(1);
            busy.release();
            held.setCatalog(databases.getLast());

            assertThat(first(query)).isEqualTo(1);
        }
    }

    @Test
    void aQueryThatTheServerCannotPrepareRunsAfterALaneAsOnARawConnection() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            List<String> databases = twinsHoldingOneAndTwo(box);
            MillpondDataSource pool = serverPreparing(box);
            Connection raw = box.own(DriverManager.getConnection(pool.getJdbcUrl(), box.name, box.password));
            assumeTrue(raw.getMetaData().getDriverMajorVersion() >= 4, "older drivers do not fall back to text");
            var busy = new Exhausted(pool);
            busy.learn(() -> {
                try (Connection connection = pool.getConnection()) {
                    first(joining(connection));
                }
            });
            for (Connection connection : List.of(raw, box.own(pool.getConnection()))) {
                PreparedStatement query = joining(connection);
                assertThat(first(query)).isEqualTo(1);
                if (!connection.equals(raw)) {
                    busy.release();
                }
                connection.setCatalog(databases.getLast());
                assertThat(first(query)).isEqualTo(2);
            }
        }
    }

    private static PreparedStatement joining(Connection connection) throws SQLException {
        PreparedStatement query = connection.prepareStatement("SELECT GROUP_CONCAT(n SEPARATOR ?) FROM twin");
        query.setString(1, ",");
        return query;
    }

    private static int first(PreparedStatement query) throws SQLException {
        try (ResultSet rows = query.executeQuery()) {
            return rows.next() ? rows.getInt(1) : -1;
        }
    }
}
