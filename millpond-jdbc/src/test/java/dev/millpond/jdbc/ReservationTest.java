package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.pool.Action;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** No transaction waits under a lock for the connection of one that wants the lock. */
@Execution(CONCURRENT)
class ReservationTest {
    private static final String DRAW = "SELECT nextval('ids')";

    /** A plain pool takes its connection late only if it has replicas. */
    private static MillpondDataSource poolOfOne(Sandbox box, Mode mode) throws SQLException {
        return poolOfOne(box, mode, true);
    }

    private static MillpondDataSource poolOfOne(Sandbox box, Mode mode, boolean autoCommit) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        pool.setAutoCommit(autoCommit);
        pool.setConnectionSharing(mode == Mode.SHARING);
        pool.setPipelining(mode == Mode.PIPELINING);
        pool.setReplicaUrls(mode == Mode.PLAIN ? List.of(box.url()) : List.of());
        Sandbox.execute(pool, box.pick("CREATE SEQUENCE ids" + (autoCommit ? "" : "; COMMIT"), "DO 0"));
        eventually(() -> pool.stats().idle() == 1);
        return pool;
    }

    private static void begin(Connection connection, MillpondDataSource pool) throws SQLException {
        connection.setAutoCommit(true);
        connection.setAutoCommit(false);
        assertThat(pool.stats().active()).isOne();
    }

    @ParameterizedTest
    @EnumSource
    void anIdGeneratorNeverWaitsUnderItsLockForTheConnectionOfOneWhoWantsIt(Mode mode) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = poolOfOne(box, mode);
            Sandbox.execute(pool, "select * from information_schema.sequences");
            var generator = new ReentrantLock();
            var drawn = new FutureTask<>(() -> {
                try (Connection second = pool.getConnection()) {
                    second.setAutoCommit(false);
                    generator.lock();
                    try {
                        return query(second, DRAW);
                    } finally {
                        generator.unlock();
                    }
                }
            });
            try (Connection first = pool.getConnection()) {
                first.setAutoCommit(false);
                Db.execute(first, Sandbox.insert(1));
                Thread.startVirtualThread(drawn);
                eventually(() -> pool.stats().waiting() == 1);
                assertThat(generator.isLocked()).isFalse();
                first.commit();
            }
            assertThat(drawn.get()).isEqualTo("1");
        }
    }

    /** Runs work in a cache's loader, while a transaction on the only connection wants that entry and another is queued. */
    private static void loadInAStall(MillpondDataSource pool, Connection loader, Action<Connection> work)
            throws Exception {
        var cache = new ConcurrentHashMap<String, Boolean>();
        var others = new ArrayList<FutureTask<Boolean>>();
        cache.computeIfAbsent("key", key -> {
            for (int i = 0; i < 2; i++) {
                others.add(new FutureTask<>(() -> writeAndConsult(pool, cache)));
                // Before Java 24, virtual threads that wait for a monitor could take every carrier.
                (Runtime.version().feature() < 24 ? Thread.ofPlatform() : Thread.ofVirtual()).start(others.getLast());
            }
            eventually(() -> pool.stats().active() == 1 && pool.stats().waiting() == 1);
            assertThatCode(() -> work.run(loader)).doesNotThrowAnyException();
            return true;
        });
        for (FutureTask<Boolean> other : others) {
            other.get();
        }
    }

    private static boolean writeAndConsult(MillpondDataSource pool, Map<String, Boolean> cache) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(false);
            Db.execute(connection, Sandbox.insert(0));
            boolean cached = cache.computeIfAbsent("key", key -> false);
            connection.rollback();
            return cached;
        }
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL,PLAIN",
        "POSTGRESQL,SHARING",
        "POSTGRESQL,PIPELINING",
        "MARIADB,SHARING",
        "MARIADB,PIPELINING"
    })
    void aCacheIsFilledUnderItsLockThoughAllHoldersWantThatLock(Db db, Mode mode) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = poolOfOne(box, mode);
            List<Action<Connection>> loads = List.of(
                    connection -> query(connection, "SELECT count(*) FROM item"),
                    connection -> Db.execute(connection, Sandbox.insert(1)),
                    connection -> connection
                            .getMetaData()
                            .getColumns(null, null, "item", null)
                            .close(),
                    connection -> {
                        connection.setAutoCommit(false);
                        Db.execute(connection, Sandbox.insert(2));
                        connection.commit();
                    });
            for (Action<Connection> load : loads) {
                try (Connection loader = pool.getConnection()) {
                    loadInAStall(pool, loader, load);
                }
            }
            assertThat(box.items()).containsExactlyInAnyOrder(1L, 2L);
        }
    }

    @Test
    void afterFrequentStallsTransactionsTakeTheirConnectionAtTheirStart() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = poolOfOne(box, Mode.PIPELINING);
            var stalls = new AtomicInteger();
            eventually(() -> {
                try (Connection loader = pool.getConnection()) {
                    loader.setAutoCommit(false);
                    if (pool.stats().active() == 1) {
                        return true;
                    }
                    loadInAStall(pool, loader, connection -> Db.execute(connection, Sandbox.insert(1)));
                    stalls.incrementAndGet();
                    return false;
                }
            });
            assertThat(stalls).hasValueGreaterThan(1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void withPipeliningATransactionThatCannotBeBatchedTakesItsConnectionAtItsStart(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            pool.setPipelining(true);
            Sandbox.query(pool, "SELECT 1");
            eventually(() -> pool.stats().idle() == 1);
            try (Connection connection = pool.getConnection()) {
                connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                begin(connection, pool);
                connection.setReadOnly(true);
                assertThat(pool.stats().active()).isOne();
                connection.commit();
                assertThat(pool.stats().active()).isZero();

                connection.setAutoCommit(true);
                connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
                connection.setAutoCommit(false);
                assertThat(pool.stats().active()).isEqualTo(db == Db.POSTGRESQL ? 0 : 1);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void withAutoCommitOffAllAlongTheTransactionStartsWhenThatIsAskedOrAtItsFirstRead(Mode mode) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = poolOfOne(box, mode, false);
            Sandbox.execute(pool, DRAW);
            eventually(() -> pool.stats().idle() == 1);
            try (Connection connection = pool.getConnection()) {
                assertThat(connection.getAutoCommit()).isFalse();
                assertThat(pool.stats().active()).isOne();
            }
            try (Connection connection = pool.getConnection()) {
                for (int transaction = 0; transaction < 2; transaction++) {
                    query(connection, "SELECT 1");
                    assertThat(pool.stats().active()).isOne();
                    connection.commit();
                }
            }
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(true);
                assertThat(connection.getAutoCommit()).isFalse();
                assertThat(pool.stats().active()).isZero();
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHARING", "PIPELINING"})
    void theConnectionIsKeptThroughReadsAndGoesBackWhenTheTransactionEndsOrTurnsReadOnly(Mode mode) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = poolOfOne(box, mode);
            Sandbox.execute(pool, DRAW);
            try (Connection connection = pool.getConnection()) {
                begin(connection, pool);
                query(connection, "SELECT 1");
                assertThat(pool.stats().active()).isOne();
                connection.commit();
                assertThat(pool.stats().active()).isZero();

                connection.setAutoCommit(false);
                assertThat(pool.stats().active()).as("restoring the mode").isZero();

                begin(connection, pool);
                connection.rollback();
                assertThat(pool.stats().active()).isZero();

                begin(connection, pool);
                Db.execute(connection, "COMMIT");
                assertThat(pool.stats().active()).isZero();

                begin(connection, pool);
                connection.setAutoCommit(true);
                assertThat(pool.stats().active()).isZero();

                begin(connection, pool);
                connection.setReadOnly(true);
                assertThat(pool.stats().active()).isZero();
                connection.setAutoCommit(true);
                connection.setAutoCommit(false);
                assertThat(pool.stats().active()).isZero();
            }
        }
    }
}
