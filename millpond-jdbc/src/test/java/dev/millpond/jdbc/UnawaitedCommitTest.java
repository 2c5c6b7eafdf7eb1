package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** On default settings, the commit of a read-only transaction on PostgreSQL waits only if it can have news. */
class UnawaitedCommitTest {
    private static Connection reading(DataSource pool, String sql) throws SQLException {
        Connection connection = pool.getConnection();
        connection.setReadOnly(true);
        connection.setAutoCommit(false);
        execute(connection, sql);
        return connection;
    }

    @ParameterizedTest
    @EnumSource(names = {"TCP", "TLS", "WRAPPED_DATA_SOURCE"})
    void itReturnsAtOnceAndTheSessionGoesOn(Route route) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, route, relay.port());
            try (Connection connection = reading(pool, "SELECT 1")) {
                relay.freeze();
                Caller.start(connection::commit).succeeds();
                relay.thaw();
                eventually(
                        () -> box.numbers("SELECT pid FROM pg_stat_activity WHERE usename = '$box' AND state = 'idle'")
                                        .size()
                                == 1);
            }
            // The reply comes before, with, or after the start of the next statement.
            for (int i = 0; i < 300; i++) {
                try (Connection connection = reading(pool, "SELECT 1")) {
                    connection.commit();
                    assertThat(query(connection, "SELECT " + i)).isEqualTo("" + i);
                    connection.commit();
                }
                if (i % 10 == 0) {
                    Sandbox.execute(pool, insert(i));
                    assertThat(box.items()).contains((long) i);
                }
            }
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"NOTIFY news", "SET TRANSACTION READ WRITE", "SELECT pg_advisory_xact_lock(7)", "SELECT 1"})
    void anythingElseWaits(String sql) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setTransactionIsolation(sql.equals("SELECT 1") ? "TRANSACTION_SERIALIZABLE" : null);
            try (Connection connection = reading(pool, sql)) {
                relay.freeze();
                Caller commits = Caller.start(connection::commit);
                eventually(commits::isParked);
                relay.thaw();
                commits.succeeds();
            }
        }
    }

    @Test
    void aSessionThatDiesWithTheReplyUnreadIsReplaced() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            try (Connection connection = reading(box.pool(1), "SELECT 1")) {
                connection.commit();
                box.killSessions();
                assertThat(query(connection, "SELECT 2")).isEqualTo("2");
            }
        }
    }
}
