package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.Cluster.Mode;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Transactions that take their connection at their start, so that they do not wait for it under a lock. */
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
