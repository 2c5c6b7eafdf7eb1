package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.PGConnection;

@SuppressWarnings("ThreadPriorityCheck") // Yields invite other callers in between two calls.
class SharingTest {
    @ParameterizedTest
    @EnumSource
    void aPhysicalConnectionIsHeldOnlyForAnOpenResultOrATransaction(Db db) throws SQLException {
        try (MillpondDataSource pool = shared(db, 1);
                Connection connection = pool.getConnection();
                PreparedStatement statement = connection.prepareStatement("SELECT ? + 1")) {
            statement.setInt(1, 1);
            assertThat(pool.stats().active()).isZero();
            for (int again = 0; again < 2; again++) {
                try (ResultSet row = statement.executeQuery()) {
                    assertThat(pool.stats().active()).isOne();
                    row.next();
                    assertThat(row.getInt(1)).isEqualTo(2);
                }
                assertThat(pool.stats().active()).isZero();
            }
            connection.setAutoCommit(false);
            assertThat(pool.stats().active()).isZero();
            statement.executeQuery().close();
            assertThat(pool.stats().active()).isOne();
            connection.commit();
            assertThat(pool.stats().active()).isZero();

            connection.setAutoCommit(true);
            assertThat(connection.getMetaData().getDatabaseProductName()).isNotBlank();
            try (ResultSet types = connection.getMetaData().getTableTypes()) {
                assertThat(types.next()).isTrue();
                assertThat(pool.stats().active()).isOne();
            }
            assertThat(pool.stats().active()).isZero();
            assertThat(pool.pins().values()).containsOnly(0L);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aHundredCallersThatEachBorrowTwiceFinishOnAPoolOfFive(Db db) throws Exception {
        var allHoldOne = new CyclicBarrier(100);
        try (MillpondDataSource pool = shared(db, 5)) {
            together(100, caller -> () -> {
                try (Connection outer = pool.getConnection()) {
                    assertThat(Db.query(outer, "SELECT " + caller)).isEqualTo("" + caller);
                    allHoldOne.await();
                    try (Connection inner = pool.getConnection()) {
                        assertThat(Db.query(inner, "SELECT -1 - " + caller)).isEqualTo("" + (-1 - caller));
                    }
                    return Db.query(outer, "SELECT 1");
                }
            });
            assertThat(pool.stats().opened()).isLessThanOrEqualTo(5);
        }
    }

    @Test
    void sessionStatePinsAndIsCountedByReason() throws SQLException {
        try (MillpondDataSource pool = shared(Db.POSTGRESQL, 2)) {
            try (Connection pinned = pool.getConnection();
                    Connection other = pool.getConnection()) {
                Db.execute(pinned, "SET lock_timeout = 4321");
                assertThat(pool.stats().active()).isOne();
                assertThat(Db.query(other, "SHOW lock_timeout")).isEqualTo("0");
                assertThat(Db.query(pinned, "SHOW lock_timeout")).isEqualTo("4321ms");
                other.unwrap(PGConnection.class);
                assertThat(pool.stats().active()).isEqualTo(2);
            }
            assertThat(pool.stats().active()).isZero();
            assertThat(pool.pins()).containsEntry(PinReason.SESSION_STATE, 1L).containsEntry(PinReason.UNWRAPPED, 1L);
        }
    }

    @ParameterizedTest
    @EnumSource
    void generatedKeysAreTheCallersOwn(Db db) throws Exception {
        try (MillpondDataSource pool = shared(db, db == Db.SQLITE ? 1 : 3)) {
            createOrders(db);
            together(60, caller -> () -> {
                try (Connection connection = pool.getConnection();
                        PreparedStatement insert = connection.prepareStatement(
                                "INSERT INTO orders (caller) VALUES (?)", Statement.RETURN_GENERATED_KEYS)) {
                    insert.setInt(1, caller);
                    insert.executeUpdate();
                    Thread.yield();
                    long id;
                    try (ResultSet keys = insert.getGeneratedKeys()) {
                        keys.next();
                        id = keys.getLong(1);
                    }
                    return assertThat(Db.query(connection, "SELECT caller FROM orders WHERE id = " + id))
                            .isEqualTo("" + caller);
                }
            });
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void anotherCallersStatementMakesEarlierValuesFailRatherThanLie(Db db) throws SQLException {
        createOrders(db);
        try (MillpondDataSource pool = shared(db, 1);
                Connection first = pool.getConnection();
                Connection second = pool.getConnection()) {
            Db.query(first, "SELECT 1 UNION SELECT 2");
            assertThat(Db.query(first, "SELECT FOUND_ROWS()")).isEqualTo("2");
            Db.execute(first, "INSERT INTO orders (caller) VALUES (1)");
            Db.execute(second, "INSERT INTO orders (caller) VALUES (2), (2)");
            for (String sql : new String[] {"SELECT ROW_COUNT()", "SELECT FOUND_ROWS()"}) {
                assertThatThrownBy(() -> Db.query(first, sql)).isInstanceOf(SessionLostException.class);
            }
            try (Connection third = pool.getConnection()) {
                assertThat(Db.query(third, "SELECT LAST_INSERT_ID()")).isEqualTo("0");
                Db.query(third, "SELECT SQL_CALC_FOUND_ROWS id FROM orders LIMIT 1");
                assertThat(pool.pins()).containsEntry(PinReason.ROW_COUNT, 1L);
                assertThat(Db.query(third, "SELECT FOUND_ROWS()")).isEqualTo("3");
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL"})
    void warningsAndUpdateCountsOutliveThePhysicalConnection(Db db) throws SQLException {
        createOrders(db);
        try (MillpondDataSource pool = shared(db, 1);
                Connection first = pool.getConnection();
                Connection second = pool.getConnection();
                Statement warned = first.createStatement();
                Statement counted = first.createStatement()) {
            warned.executeUpdate("DROP TABLE IF EXISTS never_made");
            counted.execute("INSERT INTO orders (caller) VALUES (1), (2)");
            Db.execute(second, "DROP TABLE IF EXISTS nor_this");
            assertThat((Throwable) warned.getWarnings()).hasMessageContaining("never_made");
            assertThat(counted.getUpdateCount()).isEqualTo(2);
            assertThat((Throwable) counted.getWarnings()).isNull();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL", "H2"})
    void lobsCanBeWrittenAndRead(Db db) throws Exception {
        byte[] content = new byte[300_000];
        content[299_999] = 9;
        try (MillpondDataSource pool = shared(db, 1);
                Connection connection = pool.getConnection()) {
            Db.execute(connection, "DROP TABLE IF EXISTS files");
            Db.execute(connection, "CREATE TABLE files (content " + (db == Db.POSTGRESQL ? "OID" : "LONGBLOB") + ")");
            connection.setAutoCommit(false);
            try (PreparedStatement insert = connection.prepareStatement("INSERT INTO files VALUES (?)")) {
                insert.setBlob(1, new ByteArrayInputStream(content));
                insert.executeUpdate();
            }
            connection.commit();
            assertThat(pool.stats().active()).isZero();
            Blob blob;
            try (Statement select = connection.createStatement();
                    ResultSet row = select.executeQuery("SELECT content FROM files")) {
                row.next();
                blob = row.getBlob(1);
            }
            assertThat(blob.getBinaryStream().readAllBytes()).isEqualTo(content);
            connection.commit();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL"})
    void outParametersOutlastTheResultOfACall(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(true);
            Sandbox.execute(pool, "CREATE PROCEDURE five(OUT n INT) BEGIN SELECT 1; SET n = 5; END");
            try (Connection connection = pool.getConnection();
                    CallableStatement call = connection.prepareCall("{call five(?)}")) {
                call.registerOutParameter(1, Types.INTEGER);
                call.executeQuery().close();
                assertThat(call.getInt(1)).isEqualTo(5);
            }
        }
    }

    private static MillpondDataSource shared(Db db, int size) {
        MillpondDataSource pool = db.pool(size);
        pool.setConnectionSharing(true);
        return pool;
    }

    private static void createOrders(Db db) throws SQLException {
        String id = switch (db) {
            case POSTGRESQL -> "SERIAL";
            case SQLITE -> "INTEGER";
            default -> "INT AUTO_INCREMENT";
        };
        try (Connection admin = db.connect()) {
            Db.execute(admin, "DROP TABLE IF EXISTS orders");
            Db.execute(admin, "CREATE TABLE orders (id " + id + " PRIMARY KEY, caller INT)");
        }
    }

    private static void together(int callers, IntFunction<Callable<?>> work) throws Exception {
        try (var coroutines = Executors.newVirtualThreadPerTaskExecutor()) {
            var results = new ArrayList<Future<?>>();
            for (int caller = 0; caller < callers; caller++) {
                results.add(coroutines.submit(work.apply(caller)));
            }
            for (Future<?> result : results) {
                result.get();
            }
        }
    }
}
