package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.h2.jdbcx.JdbcDataSource;
import org.junit.jupiter.api.Test;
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
