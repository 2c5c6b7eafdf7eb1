package dev.millpond.jdbc;

import dev.millpond.testkit.MariaDbServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** Transactions, and settings made through JDBC and SQL, among plain and prepared statements. */
final class SettingsPlayer extends Player {
    private static final int[] LEVELS = {
        Connection.TRANSACTION_READ_COMMITTED,
        Connection.TRANSACTION_REPEATABLE_READ,
        Connection.TRANSACTION_SERIALIZABLE,
        Connection.TRANSACTION_READ_UNCOMMITTED,
        77
    };

    private PreparedStatement insert;
    private Statement plain;
    private Savepoint savepoint;

    SettingsPlayer(Playground ground, Connection connection, Random random) {
        super(ground, connection, random);
    }

    @Override
    void step() {
        boolean flag = random.nextBoolean();
        int number = random.nextInt(30);
        switch (random.nextInt(10)) {
            case 0, 1 -> transaction();
            case 2, 3 -> setting(flag, number);
            case 4 -> getter();
            case 5, 6, 7 -> prepared(number);
            default -> statement(number);
        }
    }

    private void transaction() {
        switch (random.nextInt(8)) {
            case 0, 1, 2, 3, 4, 5 -> boundary();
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
            case 0, 1 -> {
                // The AWS wrapper takes a refused write for a demoted server, and fails over.
                boolean readOnly = number < 10 && ground.way != Way.AWS_WRAPPER;
                call("setReadOnly " + readOnly, () -> c.setReadOnly(readOnly));
            }
            case 2, 3 -> call("setIsolation " + level, () -> c.setTransactionIsolation(level));
            case 4 -> {
                String catalog = flag ? ground.other : number < 5 ? "missing" : number < 12 ? null : ground.home;
                call("setCatalog " + catalog, () -> c.setCatalog(catalog));
            }
            case 5 -> {
                String schema = flag ? ground.other : number < 12 ? null : ground.home;
                call("setSchema " + schema, () -> c.setSchema(schema));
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
        if (driver == Playground.Driver.HSQLDB && answer(c::isReadOnly).equals("true")) {
            // It refuses to prepare a write, and with sharing such an error may come only when the statement runs.
            return;
        }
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
            case 5 -> {
                // HSQLDB's statement goes on behaving as if it had a batch.
                if (driver != Playground.Driver.HSQLDB) {
                    call("clearBatch", insert::clearBatch);
                }
            }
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
            case 4 -> ask("update", () -> plain.execute("UPDATE played SET n = n + 1") + " " + plain.getUpdateCount());
            case 5 -> ask("insert", () -> plain.executeUpdate("INSERT INTO played VALUES (" + (200 + number) + ", 1)"));
            case 6 -> ask("bad SQL " + (number < 10), () -> number < 10 && plain.execute("SELECT nothing FROM played"));
            case 7 -> call("setMaxRows " + number % 3, () -> plain.setMaxRows(number % 3));
            case 8 -> ask("getMaxRows", plain::getMaxRows);
            case 9 ->
                ask(
                        "execute query",
                        () -> plain.execute("SELECT COUNT(*) FROM played")
                                + " " + rows(plain.getResultSet())
                                + plain.getMoreResults());
            case 10 -> {
                String sql = List.of("BEGIN", "COMMIT", "ROLLBACK").get(number % 3);
                // The embedded drivers keep their own account of transactions, which SQL would put out of step.
                ask(sql, () -> driver.hasServer() && plain.execute(sql));
            }
            default -> {
                if (number < 15) {
                    ask(sessionChange(number), () -> plain.execute(sessionChange(number)));
                }
            }
        }
    }

    private String serverState() {
        return switch (driver) {
            case POSTGRESQL ->
                "SELECT current_setting('transaction_isolation'), current_setting('search_path'),"
                        + " current_setting('transaction_read_only'), current_setting('application_name'),"
                        + " current_setting('lock_timeout'), current_setting('TimeZone'),"
                        + " current_setting('extra_float_digits')";
            case MARIADB, MYSQL ->
                "SELECT @@%1$s_isolation, @@%1$s_read_only, @@autocommit, DATABASE(), @mark,"
                                .formatted(MariaDbServer.isMySql() ? "transaction" : "tx")
                        + " @@sql_mode, @@time_zone, @@character_set_results, @@collation_connection";
            case H2 -> "SELECT SCHEMA(), AUTOCOMMIT(), @mark";
            case SQLITE -> "SELECT * FROM pragma_cache_size, pragma_read_uncommitted";
            case HSQLDB ->
                "VALUES (CURRENT_SCHEMA, IS_AUTOCOMMIT(), IS_READONLY_SESSION(), SESSION_ISOLATION_LEVEL(), SESSION_TIMEZONE())";
        };
    }

    private String sessionChange(int number) {
        List<String> changes = switch (driver) {
            case POSTGRESQL ->
                List.of(
                        "SET lock_timeout = 9000",
                        "SET search_path = " + ground.other + ", public",
                        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                        "SET TIME ZONE 'Asia/Tokyo'",
                        "SET application_name = 'changed'");
            case MARIADB, MYSQL ->
                List.of(
                        "SET @mark = 5",
                        "USE " + ground.other,
                        "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                        "SET sql_mode = '', time_zone = '+09:00'",
                        "SET autocommit = 0");
            case H2 -> List.of("SET @mark = 5", "SET SCHEMA " + ground.other);
            case SQLITE -> List.of("PRAGMA cache_size = 77");
            case HSQLDB -> List.of("SET TIME ZONE INTERVAL '9:00' HOUR TO MINUTE", "SET SCHEMA " + ground.other);
        };
        return changes.get(number % changes.size());
    }
}
