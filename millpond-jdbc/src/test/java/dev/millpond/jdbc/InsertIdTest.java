package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** {@code LAST_INSERT_ID()} and its kin give each borrower its own. */
class InsertIdTest {
    private static String lastId(Sandbox box) {
        return box.pick("SELECT lastval()", "SELECT LAST_INSERT_ID()");
    }

    @OnEveryDriver
    void withSharingEveryCallerGetsItsOwnTheFirstTimeToo(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.keyless (n int)", "GRANT ALL ON $box.keyless TO $box");
            List<String> asks = box.pick(
                    List.of(
                            "SELECT lastval()",
                            "SELECT currval('item_id_seq')",
                            "select pg_catalog.CURRVAL(pg_get_serial_sequence('item', 'id'))"),
                    List.of("SELECT LAST_INSERT_ID()", "SELECT @@identity"));
            MillpondDataSource pool = box.pool(3);
            pool.setConnectionSharing(true);
            var callers = new AtomicInteger();
            var allInserted = new CyclicBarrier(30);
            Caller.allSucceed(Caller.crowd(30, () -> {
                int caller = callers.incrementAndGet();
                try (Connection connection = pool.getConnection()) {
                    execute(connection, insert(caller));
                    execute(connection, "INSERT INTO keyless VALUES (1)");
                    allInserted.await(60, TimeUnit.SECONDS);
                    String ask = asks.get(caller % asks.size());
                    try (PreparedStatement prepared = connection.prepareStatement(ask)) {
                        for (int round = 0; round < 2; round++) {
                            String id = query(connection, ask);
                            ResultSet again = prepared.executeQuery();
                            again.next();
                            assertThat(again.getString(1)).isEqualTo(id);
                            assertThat(query(connection, "SELECT n FROM item WHERE id = " + id))
                                    .isEqualTo("" + (caller + 100 * round));
                            execute(connection, insert(caller + 100));
                        }
                    }
                }
            }));
        }
    }

    @OnEveryDriver
    void withSharingAnInsertThatIsClosedAtOnceCostsNothingMore(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setConnectionSharing(true);
            eventually(() -> {
                long before = relay.roundTrips();
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    statement.executeUpdate("INSERT INTO item (n) VALUES (1)");
                }
                // MySQL's driver asks before each write whether the session is read-only.
                return relay.roundTrips() - before == (db == Db.MYSQL ? 2 : 1) || relay.roundTrips() - before == 1;
            });
            // One that stays open does not keep the only session.
            try (Connection connection = pool.getConnection()) {
                execute(connection, insert(2));
                Sandbox.execute(pool, insert(3));
                assertThat(query(connection, "SELECT n FROM item WHERE id = " + query(connection, lastId(box))))
                        .isEqualTo("2");
            }
            assertThat(pool.stats().opened()).isOne();
        }
    }

    @OnEveryDriver
    void anIdDrawnPastTheStatementsIsTheBorrowersOwn(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            for (boolean sharing : new boolean[] {false, true}) {
                MillpondDataSource pool = box.pool(1);
                pool.setConnectionSharing(sharing);
                Sandbox.execute(pool, insert(1));
                try (Connection connection = pool.getConnection()) {
                    try (Statement statement =
                            connection.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE)) {
                        ResultSet rows = statement.executeQuery("SELECT id, n FROM item");
                        rows.moveToInsertRow();
                        rows.updateInt("n", 2);
                        rows.insertRow();
                    }
                    assertThat(query(connection, lastId(box))).isEqualTo(query(connection, "SELECT max(id) FROM item"));
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection.unwrap(Sandbox.driversConnection(db)), insert(3));
                    assertThat(query(connection, lastId(box))).isEqualTo(query(connection, "SELECT max(id) FROM item"));
                }
                if (db == Db.POSTGRESQL) {
                    assertThatThrownBy(() -> Sandbox.query(pool, lastId(box))).hasMessageContaining("not yet defined");
                } else {
                    assertThat(Sandbox.query(pool, lastId(box))).isEqualTo("0");
                }
            }
        }
    }

    @OnEveryDriver
    void anInsertThatDrawsNothingShowsNoOtherBorrowersId(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("CREATE TABLE $box.keyless (n int)", "GRANT ALL ON $box.keyless TO $box");
            MillpondDataSource pool = box.pool(1);
            for (int round = 0; round < 2; round++) {
                Sandbox.execute(pool, insert(1));
                try (Connection connection = pool.getConnection()) {
                    execute(connection, "INSERT INTO keyless VALUES (1)");
                    if (db == Db.POSTGRESQL) {
                        assertThatThrownBy(() -> query(connection, lastId(box)))
                                .hasMessageContaining("not yet defined");
                    } else {
                        assertThat(query(connection, lastId(box))).isEqualTo("0");
                    }
                }
            }
        }
    }

    @Test
    void aSequencesCacheOutlivesItsBorrower() throws SQLException {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            Sandbox.execute(pool, "CREATE TABLE cached (id int GENERATED ALWAYS AS IDENTITY (CACHE 100))");
            for (int i = 1; i <= 6; i++) {
                try (Connection connection = pool.getConnection()) {
                    String insert = "INSERT INTO cached DEFAULT VALUES";
                    execute(connection, i % 3 == 0 ? "DO $$ BEGIN EXECUTE '" + insert + "'; END $$" : insert);
                    assertThat(query(connection, "SELECT lastval()")).isEqualTo("" + i);
                }
            }
        }
    }
}
