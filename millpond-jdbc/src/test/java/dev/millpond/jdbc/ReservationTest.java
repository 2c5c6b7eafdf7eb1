package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.pool.Action;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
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
        Sandbox.execute(pool, autoCommit ? "CREATE SEQUENCE ids" : "CREATE SEQUENCE ids; COMMIT");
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

    enum Loader {
        NEW_TABLE(connection -> query(connection, "SELECT count(*) FROM country")),
        LARGE(connection -> query(connection, "SELECT repeat('x', 100000)")),
        LONG_TEXT(connection -> query(connection, "SELECT '" + "x".repeat(20_000) + "'")),
        METADATA(connection -> {
            try (ResultSet columns = connection.getMetaData().getColumns(null, null, "country", null)) {
                assertThat(columns.next()).isTrue();
            }
        });

        @SuppressWarnings("ImmutableEnumChecker")
        final Action<Connection> load;

        Loader(Action<Connection> load) {
            this.load = load;
        }
    }

    private static FutureTask<Boolean> writeAndConsult(MillpondDataSource pool, int item, ReentrantLock cache) {
        var task = new FutureTask<>(() -> {
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                // None of these may keep the spare.
                switch (item) {
                    case 1 -> query(connection, "SELECT count(*) FROM account");
                    case 2 -> query(connection, "SELECT now(), count(*) FROM account");
                    default -> Loader.METADATA.load.run(connection);
                }
                Db.execute(connection, Sandbox.insert(item));
                cache.lock();
                try {
                    connection.commit();
                } finally {
                    cache.unlock();
                }
                return true;
            }
        });
        Thread.startVirtualThread(task);
        return task;
    }

    /** The transaction that fills it is last in the queue. */
    @ParameterizedTest
    @EnumSource
    void aCacheIsFilledUnderItsLockThoughAllHoldersWantThatLock(Loader loader) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            Sandbox.execute(box.pool(1), "CREATE TABLE country (name text); CREATE TABLE account (name text)");
            MillpondDataSource pool = poolOfOne(box, Mode.PIPELINING);
            var cache = new ReentrantLock();
            var others = new ArrayList<FutureTask<Boolean>>();
            try (Connection filler = pool.getConnection()) {
                filler.setAutoCommit(false);
                cache.lock();
                try {
                    for (int item = 0; item < 4; item++) {
                        others.add(writeAndConsult(pool, item, cache));
                        eventually(
                                () -> cache.hasQueuedThreads() && pool.stats().waiting() == others.size() - 1);
                    }
                    loader.load.run(filler);
                } finally {
                    cache.unlock();
                }
                filler.commit();
            }
            for (FutureTask<Boolean> other : others) {
                other.get();
            }
            assertThat(box.items()).hasSize(4);
            eventually(() -> pool.stats().size() == 1);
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
