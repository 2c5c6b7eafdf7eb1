package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A random sequence of JDBC calls gives the same results through the pool as on a fresh raw connection. The pool has one
 * connection, so each sequence also shows whether the one before it left anything behind.
 */
class DifferentialTest {
    private static final int SEQUENCES = Integer.getInteger("millpond.sequences", 25);
    private static final int CALLS = 40;

    static Stream<Arguments> databasesAndModes() {
        return Stream.of(Db.values()).flatMap(db -> Stream.of(Arguments.of(db, false), Arguments.of(db, true)));
    }

    @ParameterizedTest(name = "{0}, sharing {1}")
    @MethodSource("databasesAndModes")
    void thePoolBehavesAsAFreshConnection(Db db, boolean sharing) throws SQLException {
        var differences = new ArrayList<String>();
        try (Connection admin = db.connect();
                MillpondDataSource pool = db.pool(1)) {
            pool.setConnectionSharing(sharing);
            createTables(db, admin);
            for (int seed = 0; seed < SEQUENCES; seed++) {
                List<String> expected = play(db, db.connect(), admin, seed, true);
                List<String> actual = play(db, pool.getConnection(), admin, seed, false);
                int first = Arrays.mismatch(expected.toArray(), actual.toArray());
                if (first >= 0) {
                    differences.add("%s, sharing %s, seed %d: expected %s but got %s, after %s%n"
                            .formatted(
                                    db,
                                    sharing,
                                    seed,
                                    expected.get(first),
                                    actual.get(first),
                                    expected.subList(0, first)));
                }
            }
        }
        assertThat(differences).isEmpty();
    }

    private static void createTables(Db db, Connection admin) throws SQLException {
        if (db != Db.SQLITE) {
            Db.execute(admin, "CREATE SCHEMA IF NOT EXISTS millpond_other");
        }
        for (String table : tables(db)) {
            Db.execute(admin, "DROP TABLE IF EXISTS " + table);
            Db.execute(admin, "CREATE TABLE " + table + " (id INT PRIMARY KEY, n INT)");
        }
    }

    private static List<String> tables(Db db) {
        return db == Db.SQLITE ? List.of("played") : List.of("played", "millpond_other.played");
    }

    private static List<String> play(Db db, Connection connection, Connection admin, int seed, boolean raw)
            throws SQLException {
        for (String table : tables(db)) {
            Db.execute(admin, "DELETE FROM " + table);
        }
        var player = new Player(db, connection, new Random(seed * 7919L));
        try (connection) {
            // pgjdbc asks the server the first time only, and that would open a transaction later on.
            connection.getCatalog();
            for (int i = 0; i < CALLS; i++) {
                player.step();
            }
            if (raw && !connection.getAutoCommit()) {
                // What closing does to an open transaction is the driver's choice. The pool's is to roll back.
                connection.rollback();
            }
        }
        for (String table : tables(db)) {
            player.trace.add(table + " holds " + Db.query(admin, "SELECT COUNT(*) * 100000 + SUM(n) FROM " + table));
        }
        return player.trace;
    }

    private interface Call {
        Object run() throws SQLException;
    }

    private interface VoidCall {
        void run() throws SQLException;
    }

    private static final class Player {
        private static final int[] LEVELS = {
            Connection.TRANSACTION_READ_COMMITTED,
            Connection.TRANSACTION_REPEATABLE_READ,
            Connection.TRANSACTION_SERIALIZABLE,
            Connection.TRANSACTION_READ_UNCOMMITTED,
            77
        };

        final List<String> trace = new ArrayList<>();
        private final Db db;
        private final Connection c;
        private final Random random;
        private PreparedStatement insert;
        private Statement plain;
        private Savepoint savepoint;

        Player(Db db, Connection connection, Random random) {
            this.db = db;
            this.c = connection;
            this.random = random;
        }

        void step() {
            boolean flag = random.nextBoolean();
            int number = random.nextInt(30);
            switch (random.nextInt(10)) {
                case 0, 1 -> transaction(flag);
                case 2, 3 -> setting(flag, number);
                case 4 -> getter();
                case 5, 6, 7 -> prepared(number);
                default -> statement(number);
            }
        }

        private void transaction(boolean flag) {
            switch (random.nextInt(8)) {
                case 0, 1, 2 -> call("setAutoCommit " + flag, () -> c.setAutoCommit(flag));
                case 3, 4 -> call("commit", c::commit);
                case 5 -> call("rollback", c::rollback);
                case 6 -> call("savepoint", () -> savepoint = c.getAutoCommit() ? null : c.setSavepoint("mark"));
                default -> {
                    if (savepoint != null) {
                        call("rollback to savepoint", () -> c.rollback(savepoint));
                    }
                }
            }
        }

        private void setting(boolean flag, int number) {
            int level = LEVELS[number % LEVELS.length];
            switch (random.nextInt(9)) {
                case 0, 1 -> call("setReadOnly " + (number < 10), () -> c.setReadOnly(number < 10));
                case 2, 3 -> call("setIsolation " + level, () -> c.setTransactionIsolation(level));
                case 4 -> {
                    String catalog = flag ? "millpond_other" : number < 5 ? "missing" : "millpond";
                    call("setCatalog " + catalog, () -> c.setCatalog(catalog));
                }
                case 5 -> {
                    String schema = flag ? "millpond_other" : "public";
                    String name = db == Db.H2 ? schema.toUpperCase(Locale.ROOT) : schema;
                    call("setSchema " + name, () -> c.setSchema(name));
                }
                case 6 -> call("setNetworkTimeout", () -> c.setNetworkTimeout(Runnable::run, 20_000 + number));
                case 7 -> {
                    int holdability = flag ? ResultSet.HOLD_CURSORS_OVER_COMMIT : ResultSet.CLOSE_CURSORS_AT_COMMIT;
                    call("setHoldability " + holdability, () -> c.setHoldability(holdability));
                }
                default -> call("setClientInfo", () -> c.setClientInfo("ApplicationName", "app" + number));
            }
        }

        private void getter() {
            switch (random.nextInt(10)) {
                case 0 -> ask("getAutoCommit", c::getAutoCommit);
                case 1 -> ask("isReadOnly", c::isReadOnly);
                case 2 -> ask("getIsolation", c::getTransactionIsolation);
                case 3 -> ask("getCatalog", c::getCatalog);
                case 4 -> ask("getSchema", c::getSchema);
                case 5 -> ask("getNetworkTimeout", c::getNetworkTimeout);
                case 6 -> ask("getHoldability", c::getHoldability);
                case 7 -> ask("getClientInfo", () -> c.getClientInfo("ApplicationName"));
                case 8 -> ask("isValid", () -> c.isValid(5));
                default -> ask("product", () -> c.getMetaData().getDatabaseProductName());
            }
        }

        private void prepared(int number) {
            if (insert == null || random.nextInt(12) == 0) {
                call("prepare", () -> {
                    insert = c.prepareStatement("INSERT INTO played VALUES (?, ?)");
                    insert.setInt(1, number);
                    insert.setInt(2, number);
                });
                return;
            }
            switch (random.nextInt(8)) {
                case 0, 1 -> call("bind id " + number, () -> insert.setInt(1, number));
                case 2 -> call("bind n " + number, () -> insert.setObject(2, number));
                case 3 -> call("addBatch", insert::addBatch);
                case 4 -> ask("executeBatch", () -> Arrays.toString(insert.executeBatch()));
                case 5 -> call("clearBatch", insert::clearBatch);
                default -> ask("executeUpdate", insert::executeUpdate);
            }
            if (trace.getLast().contains("Batch")) {
                // Drivers differ in whether a batch call keeps the parameters.
                call("bind both", () -> {
                    insert.setInt(1, number + 100);
                    insert.setInt(2, number);
                });
            }
        }

        private void statement(int number) {
            if (plain == null || random.nextInt(12) == 0) {
                call("createStatement", () -> plain = c.createStatement());
                return;
            }
            switch (random.nextInt(12)) {
                case 0, 1 -> ask("rows", () -> rows(plain.executeQuery("SELECT id, n FROM played ORDER BY id")));
                case 2, 3 -> ask("server state", () -> rows(plain.executeQuery(serverState())));
                case 4 ->
                    ask("update", () -> plain.execute("UPDATE played SET n = n + 1") + " " + plain.getUpdateCount());
                case 5 ->
                    ask("insert", () -> plain.executeUpdate("INSERT INTO played VALUES (" + (200 + number) + ", 1)"));
                case 6 -> ask("bad SQL", () -> number < 10 && plain.execute("SELECT nothing FROM played"));
                case 7 -> call("setMaxRows " + number % 3, () -> plain.setMaxRows(number % 3));
                case 8 -> ask("getMaxRows", plain::getMaxRows);
                case 9 ->
                    ask(
                            "execute query",
                            () -> plain.execute("SELECT COUNT(*) FROM played")
                                    + rows(plain.getResultSet())
                                    + plain.getMoreResults());
                case 10 -> {
                    String sql = List.of("BEGIN", "COMMIT", "ROLLBACK").get(number % 3);
                    // These two drivers keep their own account of transactions, which SQL would put out of step.
                    ask(sql, () -> db.isServer() && plain.execute(sql));
                }
                default -> ask("change session", () -> number < 15 && plain.execute(sessionChange(number)));
            }
        }

        private String serverState() {
            return switch (db) {
                case POSTGRESQL ->
                    "SELECT current_setting('transaction_isolation'), current_setting('search_path'),"
                            + " current_setting('transaction_read_only'), current_setting('application_name'),"
                            + " current_setting('lock_timeout'), current_setting('TimeZone'),"
                            + " current_setting('extra_float_digits')";
                case MARIADB, MYSQL ->
                    "SELECT @@tx_isolation, @@tx_read_only, @@autocommit, DATABASE(), @mark,"
                            + " @@sql_mode, @@time_zone, @@character_set_results, @@collation_connection";
                case H2 -> "SELECT SCHEMA(), AUTOCOMMIT(), @mark";
                case SQLITE -> "SELECT * FROM pragma_cache_size, pragma_read_uncommitted";
            };
        }

        private String sessionChange(int number) {
            List<String> changes = switch (db) {
                case POSTGRESQL ->
                    List.of(
                            "SET lock_timeout = 9000",
                            "SET search_path = millpond_other, public",
                            "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                            "SET TIME ZONE 'Asia/Tokyo'",
                            "SET application_name = 'changed'");
                case MARIADB, MYSQL ->
                    List.of(
                            "SET @mark = 5",
                            "USE millpond_other",
                            "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                            "SET sql_mode = '', time_zone = '+09:00'",
                            "SET autocommit = 0");
                case H2 -> List.of("SET @mark = 5", "SET SCHEMA millpond_other");
                case SQLITE -> List.of("PRAGMA cache_size = 77");
            };
            return changes.get(number % changes.size());
        }

        private static String rows(ResultSet rows) throws SQLException {
            try (rows) {
                var all = new ArrayList<Object>();
                while (rows.next()) {
                    for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                        all.add(rows.getString(column));
                    }
                }
                return all.toString();
            }
        }

        private void call(String name, VoidCall call) {
            ask(name, () -> {
                call.run();
                return "ok";
            });
        }

        private void ask(String name, Call call) {
            try {
                trace.add(name + ": " + call.run());
            } catch (SQLException e) {
                trace.add(name + ": error " + e.getSQLState() + " " + e.getErrorCode());
            }
        }
    }
}
