package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import javax.sql.DataSource;
import org.h2.jdbcx.JdbcDataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.sqlite.SQLiteDataSource;

class EmbeddedDatabaseTest {
    private static MillpondDataSource pool(String url, boolean wrapped) {
        MillpondBuilder builder = MillpondDataSource.builder().maximumPoolSize(1);
        return (wrapped ? builder.dataSource(dataSource(url)) : builder.url(url)).build();
    }

    private static DataSource dataSource(String url) {
        if (url.startsWith("jdbc:h2:")) {
            var source = new JdbcDataSource();
            source.setURL(url);
            return source;
        }
        var source = new SQLiteDataSource();
        source.setUrl(url);
        return source;
    }

    @Test
    void aSharedStatementThatCouldNotBeMadeBeforeTheSchemaChangedStaysInItsOwn() throws Exception {
        try (MillpondDataSource pool = pool("jdbc:hsqldb:mem:stays;shutdown=true", false)) {
            pool.setConnectionSharing(true);
            try (Connection connection = pool.getConnection()) {
                execute(connection, "CREATE TABLE item (n int)");
                execute(connection, "CREATE SCHEMA other CREATE TABLE item (n int)");
                PreparedStatement insert = connection.prepareStatement(insert(1));
                // HSQLDB prepares no write while it is read-only.
                connection.setReadOnly(true);
                execute(connection, "SET SCHEMA other");
                connection.setReadOnly(false);
                insert.execute();
                assertThat(query(connection, "SELECT count(*) FROM public.item"))
                        .isEqualTo("1");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"login", "timeout", "getter", "metadata"})
    void aSerializableBorrowerOnH2GetsNoEarlierSnapshot(String takenBy) throws Exception {
        String url = "jdbc:h2:mem:snapshot-" + takenBy;
        try (MillpondDataSource pool = pool(url, false);
                Connection writer = DriverManager.getConnection(url)) {
            execute(writer, "CREATE TABLE item (n int)");
            pool.setAutoCommit(false);
            pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
            pool.fill();
            if (!takenBy.equals("login")) {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.setQueryTimeout(takenBy.equals("timeout") ? 5 : 0);
                    statement.execute("SELECT 1");
                    connection.commit();
                    if (takenBy.equals("getter")) {
                        assertThat(connection.isReadOnly()).isFalse();
                    } else if (takenBy.equals("metadata")) {
                        assertThat(connection.getMetaData().isReadOnly()).isFalse();
                    }
                }
            }
            execute(writer, insert(1));
            assertThat(Sandbox.query(pool, "SELECT count(*) FROM item")).isEqualTo("1");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "jdbc:h2:mem:replaced",
                "jdbc:h2:mem:replaced;MODE=MySQL",
                "jdbc:sqlite:file:replaced?mode=memory&cache=shared",
                "jdbc:sqlite:file::memory:?cache=shared",
                "jdbc:sqlite:file:/replaced?vfs=memdb"
            })
    void aDatabaseInMemoryOutlivesItsConnectionsAndEndsWithThePool(String url) throws Exception {
        for (boolean wrapped : new boolean[] {false, true}) {
            try (MillpondDataSource pool = pool(url, wrapped)) {
                Sandbox.execute(pool, "CREATE TABLE item (n int)");
                Sandbox.execute(pool, insert(1));
                Sandbox.execute(
                        pool, "CREATE " + (url.contains("h2") ? "LOCAL " : "") + "TEMPORARY TABLE scratch (n int)");
                assertThatThrownBy(() -> Sandbox.query(pool, "SELECT * FROM scratch"))
                        .isInstanceOf(SQLException.class);
                pool.evictAll();
                try (Connection connection = pool.getConnection()) {
                    execute(connection, "BEGIN");
                    execute(connection, insert(2));
                }
                assertThat(Sandbox.query(pool, "SELECT sum(n) FROM item")).isEqualTo("1");
                assertThat(pool.stats().opened()).isGreaterThanOrEqualTo(3);
            }
            try (Connection afterwards = DriverManager.getConnection(url)) {
                assertThatThrownBy(() -> query(afterwards, "SELECT * FROM item"))
                        .isInstanceOf(SQLException.class);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:mem:", "jdbc:sqlite::memory:", "jdbc:sqlite:"})
    void aDatabaseThatIsPrivateToItsConnectionIsNeverClosedForItsStateOrAge(String url) throws Exception {
        for (boolean wrapped : new boolean[] {false, true}) {
            try (MillpondDataSource pool = pool(url, wrapped);
                    MillpondDataSource ageing = pool("jdbc:h2:mem:ageing", false)) {
                pool.setMaxLifetime(50);
                ageing.setMaxLifetime(50);
                Sandbox.execute(pool, "CREATE TABLE item (n int)");
                Sandbox.execute(pool, insert(1));
                Sandbox.execute(pool, url.contains("h2") ? "SET @mark = 1" : "PRAGMA foreign_keys = ON");
                ageing.fill();
                eventually(() -> ageing.stats().opened() >= 3);
                assertThat(Sandbox.query(pool, "SELECT sum(n) FROM item")).isEqualTo("1");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:mem:", "jdbc:sqlite::memory:"})
    void withSharingEveryWayToWriteKeepsTheConnection(String url) throws Exception {
        try (MillpondDataSource pool = pool(url, false)) {
            pool.setConnectionSharing(true);
            try (Connection connection = pool.getConnection();
                    Statement plain = connection.createStatement()) {
                plain.executeUpdate("CREATE TABLE item (n int)");
                assertThat(plain.executeUpdate(insert(1))).isOne();
                assertThat(plain.executeLargeUpdate(insert(1))).isOne();
                plain.addBatch(insert(1));
                assertThat(plain.executeBatch()).containsExactly(1);
                plain.executeBatch();
                plain.executeUpdate(insert(1), Statement.RETURN_GENERATED_KEYS);
                plain.getGeneratedKeys().close();
                try (PreparedStatement prepared = connection.prepareStatement("INSERT INTO item (n) VALUES (?)")) {
                    prepared.setInt(1, 1);
                    assertThat(prepared.executeUpdate()).isOne();
                    prepared.addBatch();
                    assertThat(prepared.executeBatch()).containsExactly(1);
                }
            }
            assertThat(Sandbox.query(pool, "SELECT sum(n) FROM item")).isEqualTo("6");
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @Test
    void aStatementThatSqlitesDriverClosesAsItRunsAgainLeavesNoLock(@TempDir Path directory) throws Exception {
        String url = "jdbc:sqlite:" + directory.resolve("items.db");
        try (MillpondDataSource pool = pool(url, false);
                Connection other = DriverManager.getConnection(url)) {
            execute(other, "CREATE TABLE item AS SELECT 1 AS n UNION SELECT 2");
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.closeOnCompletion();
                statement.executeQuery("SELECT n FROM item");
                statement.executeQuery("SELECT n FROM item");
            }
            execute(other, insert(3));
            assertThat(Sandbox.query(pool, "SELECT sum(n) FROM item")).isEqualTo("6");
        }
    }

    @Test
    void aStalledWriteDoesNotGoToAnotherPrivateDatabase() throws Exception {
        var lock = new ReentrantLock();
        try (MillpondDataSource pool = pool("jdbc:h2:mem:", false);
                var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            pool.setConnectionSharing(true);
            pool.setConnectionInitSql("CREATE TABLE item (n int)");
            pool.fill();
            pool.setConnectionTimeout(700);
            lock.lock();
            try {
                var unused = threads.submit(() -> {
                    try (Connection connection = pool.getConnection()) {
                        connection.setAutoCommit(false);
                        execute(connection, insert(1));
                        lock.lock();
                        try {
                            return true;
                        } finally {
                            lock.unlock();
                        }
                    }
                });
                eventually(lock::hasQueuedThreads);
                assertThatThrownBy(() -> Sandbox.execute(pool, insert(2)))
                        .isInstanceOf(SQLTransientConnectionException.class);
            } finally {
                lock.unlock();
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc:h2:mem:", "jdbc:sqlite::memory:"})
    void aLargerPoolOfPrivateDatabasesGetsAWarning(String url) throws Exception {
        for (int size = 1; size <= 2; size++) {
            try (MillpondDataSource pool = pool(url, false);
                    var warnings = new Warnings(pool)) {
                pool.setMaximumPoolSize(size);
                pool.fill();
                assertThat(warnings.lines).hasSize(size - 1).allMatch(line -> line.contains("a database of its own"));
            }
        }
    }

    @Test
    void aReadIsNotToldAnotherCallersInsertId() throws Exception {
        try (MillpondDataSource pool = pool("jdbc:sqlite::memory:", false)) {
            Sandbox.execute(pool, "CREATE TABLE item (n int)");
            Sandbox.execute(pool, insert(1));
            assertThatThrownBy(() -> pool.read("SELECT last_insert_rowid()", row -> row.getLong(1)))
                    .hasMessageContaining("no earlier statement");
        }
    }
}
