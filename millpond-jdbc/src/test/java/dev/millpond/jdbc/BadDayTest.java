package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.pool.Pool;
import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Lanes must not add to the troubles of a server, or of a JVM, that has enough of them. */
class BadDayTest {
    private static final RowMapper<Integer> INT = row -> row.getInt(1);

    /** Reads until every connection that the pool will ever have is open, and batches have been sent. */
    private static void warm(MillpondDataSource pool, Caller.Work read) throws SQLException {
        var pools = new CopyOnWriteArrayList<Pool<?>>();
        pool.forEachPool(pools::add);
        pool.fill();
        eventually(() -> {
            long before = pool.readRoutes().get(ReadRoute.BATCHED);
            Caller.allSucceed(Caller.crowd(100, read));
            for (Pool<?> each : pools) {
                each.fill();
            }
            return pool.readRoutes().get(ReadRoute.BATCHED) - before > 50;
        });
    }

    @Test
    void aServerThatTurnsSlowGetsHardlyAnExtraStatementAndNoLoginOrCancel() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("INSERT INTO $box.item (n) VALUES (0)", "CREATE TABLE $box.seen AS SELECT 1 AS one");
            box.admin("GRANT SELECT ON $box.seen TO $box");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(10, relay);
            pool.setPipelining(true);
            relay.delay(Duration.ofMillis(1));
            var asked = new AtomicInteger();
            Caller.Work read = () -> {
                asked.incrementAndGet();
                Sandbox.query(pool, "SELECT pg_sleep((SELECT n FROM item) / 1000.0) FROM seen");
            };
            warm(pool, read);
            int flows = relay.acceptedFlows();
            box.admin("UPDATE $box.item SET n = 100");
            Caller.allSucceed(Caller.crowd(300, read));
            assertThat(relay.acceptedFlows()).isEqualTo(flows);
            // A backend reports its scans, also those of statements that were stopped, by the time that it exits.
            pool.close();
            eventually(() -> box.sessions().isEmpty());
            long scans = box.numbers("SELECT seq_scan FROM pg_stat_user_tables WHERE relid = '$box.seen'::regclass")
                    .getFirst();
            assertThat(scans - asked.get()).isBetween(0L, 30L);
        }
    }

    @OnEveryDriver
    void readsThatWaitForALockLeaveTheRestOfThePoolToOthers(Db db) throws Exception {
        try (var box = new Sandbox(db);
                Connection locker = DriverManager.getConnection(box.url(), box.name, box.password)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(10, relay);
            relay.delay(Duration.ofMillis(1));
            Caller.Work read = () ->
                    assertThat(pool.read("SELECT count(*) FROM item", INT)).containsExactly(0);
            warm(pool, read);
            int flows = relay.acceptedFlows();
            locker.setAutoCommit(false);
            execute(locker, box.pick("LOCK TABLE item", "LOCK TABLES item WRITE"));
            List<Caller> blocked = Caller.crowd(5, read);
            eventually(() -> blocked.stream().allMatch(Caller::isParked));
            Caller.allSucceed(Caller.crowd(
                    10, () -> pool.read(box.pick("SELECT 1, pg_sleep(0.02)", "SELECT 1, SLEEP(0.02)"), INT)));
            assertThat(blocked).allMatch(caller -> caller.thread.isAlive());
            execute(locker, box.pick("ROLLBACK", "UNLOCK TABLES"));
            Caller.allSucceed(blocked);
            assertThat(relay.acceptedFlows()).isEqualTo(flows);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aBadParameterSendsOnlyItsOwnReadAgain(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin("INSERT INTO $box.item (n) VALUES (1), (2)");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(2, relay);
            relay.delay(Duration.ofMillis(2));
            String sql = "SELECT (SELECT n FROM item WHERE n <= ?)";
            warm(pool, () -> pool.read(sql, INT, 1));
            long before = pool.readRoutes().get(ReadRoute.RAN_AGAIN);
            var numbers = new AtomicInteger();
            Caller.allSucceed(Caller.crowd(200, () -> {
                if (numbers.incrementAndGet() % 20 == 0) {
                    assertThatThrownBy(() -> pool.read(sql, INT, 2)).hasMessageContaining("more than");
                } else {
                    assertThat(pool.read(sql, INT, 1)).containsExactly(1);
                }
            }));
            // A busy machine may push one or two more over the server's limit.
            assertThat(pool.readRoutes().get(ReadRoute.RAN_AGAIN) - before).isLessThan(15);
        }
    }

    @Test
    void aQueryThatEndsItsBackendRunsThreeTimesAtMost() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin(
                    "CREATE FUNCTION $box.me() RETURNS int STABLE LANGUAGE internal AS 'pg_backend_pid'",
                    "CREATE FUNCTION $box.crash(int, bigint) RETURNS bool STABLE LANGUAGE internal"
                            + " AS 'pg_terminate_backend'");
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            relay.delay(Duration.ofMillis(1));
            String sql = "SELECT 1, CASE WHEN ? THEN crash(me(), 0) END";
            warm(pool, () -> pool.read(sql, INT, false));
            try (Connection unused = pool.getConnection()) {
                long before = pool.readRoutes().get(ReadRoute.RAN_AGAIN);
                assertThatThrownBy(() -> pool.read(sql, INT, true)).isInstanceOf(SQLException.class);
                assertThat(pool.readRoutes().get(ReadRoute.RAN_AGAIN)).isEqualTo(before + 1);
            }
            eventually(() -> relay.acceptedFlows() - relay.openFlows() >= 3);
            assertThat(relay.acceptedFlows() - relay.openFlows()).isEqualTo(3);
        }
    }

    @OnEveryDriver
    void stalledMappersHoldABoundedNumberOfBytes(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2);
            pool.setReadConnections(2);
            var resume = new CompletableFuture<Integer>();
            var mapping = new AtomicInteger();
            List<Caller> readers = Caller.crowd(
                    60,
                    () -> pool.read("SELECT repeat('x', 2000000)", row -> {
                        mapping.incrementAndGet();
                        return resume.join();
                    }));
            eventually(() -> mapping.get() > 16 && pool.stats().active() == 2);
            Awaitility.await().during(Duration.ofMillis(600)).until(() -> mapping.get() <= 16 + 3);
            resume.complete(0);
            Caller.allSucceed(readers);
        }
    }

    @Test
    void rowsNeedNothingOfTheConnectionThatTheyCameFrom() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("CREATE TYPE $box.mood AS ENUM ('calm')");
            MillpondDataSource pool = box.pool(1);
            var resume = new CompletableFuture<Integer>();
            var mapping = new AtomicInteger();
            String sql = "SELECT 'calm'::mood, ARRAY['calm'::mood], '{}'::jsonb";
            warm(pool, () -> pool.read(sql, row -> 0));
            pool.evictAll();
            List<Caller> readers = Caller.crowd(
                    50,
                    () -> pool.read(sql, row -> {
                        mapping.incrementAndGet();
                        resume.join();
                        assertThat(row.getObject(1)).isEqualTo("calm");
                        assertThat((Object[]) row.getArray(2).getArray()).containsExactly("calm");
                        return assertThat(row.getObject(3)).hasToString("{}");
                    }));
            eventually(() -> mapping.get() == 50);
            pool.close(Duration.ZERO);
            resume.complete(0);
            Caller.allSucceed(readers);
        }
    }

    @Test
    void aReadTakesItsTurnAmongBorrowersWhenNoLaneCanOpen() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("ALTER ROLE $box CONNECTION LIMIT 1");
            MillpondDataSource pool = box.pool(1);
            var stop = new AtomicBoolean();
            List<Caller> borrowers = Caller.crowd(4, () -> {
                while (!stop.get()) {
                    Sandbox.execute(pool, "SELECT pg_sleep(0.005)");
                }
            });
            try {
                eventually(() -> pool.stats().waiting() == 3);
                assertThat(pool.read("SELECT 1", INT)).containsExactly(1);
            } finally {
                stop.set(true);
            }
            Caller.allSucceed(borrowers);
            eventually(() -> pool.stats().waiting() == 0 && pool.stats().idle() == 1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TCP", "WRAPPED_DATA_SOURCE"})
    void aTextThatTurnsLargeGetsNoRowsFromABatch(Route route) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, route, relay.port());
            relay.delay(Duration.ofMillis(1));
            String sql = "SELECT 1, repeat('x', ?)";
            warm(pool, () -> pool.read(sql, INT, 1));
            long before = pool.readRoutes().get(ReadRoute.BATCHED);
            Caller.allSucceed(Caller.crowd(20, () -> pool.read(sql, INT, 500_000)));
            assertThat(pool.readRoutes().get(ReadRoute.BATCHED)).isEqualTo(before);
        }
    }
}
