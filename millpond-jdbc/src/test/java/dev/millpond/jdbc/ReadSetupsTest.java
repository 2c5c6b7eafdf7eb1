package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.pool.Pool;
import dev.millpond.testkit.FaultRelay;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/** Pipelined reads after a failover, with a reset after every use, and on the user's own data source. */
class ReadSetupsTest {
    private static final RowMapper<Integer> INT = row -> row.getInt(1);
    private static final String ITEMS = "SELECT n FROM item";

    @OnEveryDriver
    void readsLeaveADemotedPrimaryOnceAWriteIsRefused(Db db) throws Exception {
        try (var box = Sandbox.withOwnServer(db);
                var successor = box.twinOn(db.server())) {
            box.admin("INSERT INTO $box.item (n) VALUES (1)");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            pool.setReadConnections(1);
            pool.fill();
            assertThat(pool.read(ITEMS, INT)).containsExactly(1);

            box.setServerReadOnly(true);
            relay.switchTo(successor.server);
            assertThat(pool.read(ITEMS, INT)).containsExactly(1);
            assertThatThrownBy(() -> Sandbox.execute(pool, insert(2))).hasMessageContaining("read-only");
            Sandbox.execute(pool, insert(2));
            assertThat(pool.read(ITEMS, INT)).containsExactly(2);
        }
    }

    @OnEveryDriver
    void aReadThatIsAnsweredInTimeCountsNoTimeoutAndOneOnASuspendedPoolSaysWhy(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            assertThat(pool.read(Duration.ofSeconds(30), "SELECT 1", INT)).containsExactly(1);
            var pools = new ArrayList<Pool<?>>();
            pool.forEachPool(pools::add);
            assertThat(pools).hasSize(2).allMatch(each -> each.stats().timeouts() == 0);

            pools.forEach(Pool::suspend);
            pool.setConnectionTimeout(300);
            assertThatThrownBy(() -> pool.read("SELECT 1", INT)).hasMessageContaining("suspended");
        }
    }

    @OnEveryDriver
    void aResetAfterEveryReadClearsHiddenStateAndKeepsLanesReadOnly(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Sandbox.execute(
                    box.pool(1),
                    box.pick(
                            "CREATE FUNCTION mark() RETURNS int LANGUAGE sql"
                                    + " AS $$ SELECT set_config('app.mark', '1', false)::int $$",
                            "CREATE FUNCTION mark() RETURNS int NO SQL RETURN @mark := 1"));
            // Behind a view, where the text of a read does not give it away.
            Sandbox.execute(box.pool(1), "CREATE VIEW marking AS SELECT mark() AS n");
            MillpondDataSource pool = box.pool(1);
            pool.setReadConnections(1);
            pool.setSessionReset(SessionReset.ALWAYS);

            assertThat(pool.read("SELECT n FROM marking", INT)).containsExactly(1);
            String mark =
                    box.pick("SELECT coalesce(current_setting('app.mark', true), '')", "SELECT ifnull(@mark, '')");
            assertThat(pool.read(mark, row -> row.getString(1))).containsExactly("");
            // With the pool's own connection held, the lane's is the one that is reset.
            try (var held = pool.getConnection()) {
                Db.execute(held, "SELECT 1");
                assertEachGetsItsOwnRows(pool);
                assertReadsCannotWrite(box, pool);
            }
        }
    }

    @OnEveryDriver
    void readsOnAWrappedDataSourceLeaveTheWritersAlone(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1, Route.WRAPPED_DATA_SOURCE);
            assertEachGetsItsOwnRows(pool);
            assertReadsCannotWrite(box, pool);
            Sandbox.execute(pool, insert(2));
            assertThat(pool.read(ITEMS, INT)).containsExactly(2);
        }
    }

    private static void assertEachGetsItsOwnRows(MillpondDataSource pool) throws Exception {
        var callers = IntStream.range(0, 100)
                .<Callable<?>>mapToObj(i -> () -> assertThat(pool.read("SELECT ? + 0 UNION ALL SELECT 0", INT, i))
                        .containsExactly(i, 0));
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<?> read : callers.<Future<?>>map(threads::submit).toList()) {
                read.get();
            }
        }
    }

    private static void assertReadsCannotWrite(Sandbox box, MillpondDataSource pool) throws SQLException {
        assertThat(catchThrowable(() -> pool.read(insert(1) + " RETURNING n", INT)))
                .isInstanceOf(SQLException.class);
        assertThat(box.items()).isEmpty();
    }
}
