package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

class CancellationTest {
    @OnEveryRoute
    void anInterruptCancelsTheQueryOnTheServerAndIsNoOutage(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2, route);
            pool.fill();
            // A platform thread that waits on a socket which is not the pool's never notices an interrupt.
            for (Thread.Builder kind : route.isWatched()
                    ? List.of(Thread.ofVirtual(), Thread.ofPlatform())
                    : List.of(Thread.ofVirtual())) {
                Caller caller = new Caller(kind, () -> {
                    try (Connection connection = pool.getConnection()) {
                        connection.setAutoCommit(false);
                        execute(connection, insert(1));
                        query(connection, box.slowQuery());
                        connection.commit();
                    }
                });
                eventually(() -> box.slowQueries() == 1);
                caller.thread.interrupt();
                assertThat(caller.failure()).isInstanceOf(SQLException.class);
                assertThat(caller.endedInterrupted()).isTrue();
                // MariaDB would notice a closed socket by itself after five seconds.
                Sandbox.within(Duration.ofSeconds(db == Db.POSTGRESQL ? 30 : 4), () -> box.slowQueries() == 0);
            }
            pool.fill();
            assertThat(pool.stats().opened()).isEqualTo(route.isWatched() ? 2 : 3);
            assertThat(Sandbox.query(pool, "SELECT count(*) FROM item")).isEqualTo("0");
        }
    }

    @Test
    void anInterruptThatCancelsAFetchIsNamedAsTheCause() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            var fetching = new CountDownLatch(1);
            Caller caller = Caller.start(() -> {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    connection.setAutoCommit(false);
                    statement.setFetchSize(1);
                    ResultSet rows = statement.executeQuery("SELECT pg_sleep(n) FROM (VALUES (0), (600)) AS t (n)");
                    rows.next();
                    fetching.countDown();
                    rows.next();
                }
            });
            fetching.await();
            caller.thread.interrupt();
            assertThat(caller.failure())
                    .isInstanceOf(SQLException.class)
                    .hasCauseInstanceOf(InterruptedException.class);
            assertThat(Sandbox.query(pool, "SELECT 7")).isEqualTo("7");
        }
    }

    @OnEveryDriver
    void aLateCancelNeverHitsTheNextStatement(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            var random = new Random(1);
            for (int i = 0; i < 40; i++) {
                var started = new CountDownLatch(1);
                Caller caller = Caller.start(() -> {
                    try (Connection connection = pool.getConnection()) {
                        started.countDown();
                        query(connection, box.pick("SELECT pg_sleep(0.002)", "SELECT SLEEP(0.002)"));
                    }
                });
                started.await();
                LockSupport.parkNanos(random.nextInt(3_000_000));
                caller.thread.interrupt();
                caller.failure();
                try (Connection next = pool.getConnection()) {
                    next.setTransactionIsolation(
                            i % 2 == 0 ? Connection.TRANSACTION_SERIALIZABLE : Connection.TRANSACTION_READ_COMMITTED);
                    assertThat(query(next, box.pick("SELECT 0 FROM pg_sleep(0.02)", "SELECT SLEEP(0.02)")))
                            .isEqualTo("0");
                }
            }
        }
    }

    @OnEveryRoute
    void anInterruptedThreadSendsNoStatementButCanStillEndItsTransaction(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1, route);
            Caller caller = Caller.start(() -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    execute(connection, insert(1));
                    Thread.currentThread().interrupt();
                    assertThatThrownBy(() -> execute(connection, insert(2))).hasMessageContaining("not sent");
                    connection.commit();
                    assertThat(Thread.interrupted()).isTrue();
                    execute(connection, insert(3));
                    Thread.currentThread().interrupt();
                }
            });
            caller.succeeds();
            assertThat(caller.endedInterrupted()).isTrue();
            assertThat(Sandbox.query(pool, "SELECT sum(n) FROM item")).isEqualTo("1");
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    @OnEveryDriver
    void aCancelThatHangsHoldsNobodyUpForLong(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            Caller caller = Caller.start(() -> Sandbox.query(pool, box.slowQuery()));
            eventually(() -> box.slowQueries() == 1);
            relay.swallowLogins(1);
            caller.thread.interrupt();
            assertThat(caller.failure()).isInstanceOf(SQLException.class);
            assertThat(Sandbox.query(pool, "SELECT 7")).isEqualTo("7");
            Sandbox.within(Duration.ofSeconds(20), () -> box.slowQueries() == 0 && relay.openFlows() == 1);
        }
    }

    @OnEveryDriver
    void aNetworkTimeoutStopsTheQueryToo(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection blocker = box.own(box.pool(1).getConnection());
            execute(blocker, insert(1));
            blocker.setAutoCommit(false);
            execute(blocker, "UPDATE item SET n = 2");
            try (Connection held = box.pool(1).getConnection()) {
                long session = box.sessionId(held);
                held.setNetworkTimeout(Runnable::run, 1_500);
                assertThatThrownBy(() -> execute(held, "UPDATE item SET n = 3"))
                        .isInstanceOf(OutcomeUnknownException.class);
                eventually(() -> !box.sessions().contains(session));
            }
        }
    }

    @OnEveryRoute
    void closingLetsHoldersFinishAndThenCancels(Db db, Route route) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2, route);
            Connection finishing = pool.getConnection();
            Caller slow = new Caller(Thread.ofPlatform(), () -> Sandbox.query(pool, box.slowQuery()));
            eventually(() -> box.slowQueries() == 1);
            Caller closer = Caller.start(() -> pool.close(Duration.ofHours(1)));
            eventually(() -> closer.isParked() && pool.isClosed());
            assertThatThrownBy(pool::getConnection).hasMessageContaining("closed");
            execute(finishing, insert(1));
            finishing.close();
            assertThat(box.slowQueries()).isEqualTo(1);

            closer.thread.interrupt(); // Ends the grace period.
            closer.succeeds();
            assertThat(slow.failure()).isInstanceOf(SQLException.class);
            eventually(() -> box.sessions().isEmpty());
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @OnEveryDriver
    void closingCancelsAResultThatIsStillBeingFetched(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(1);
            Caller reader = Caller.start(() -> {
                try (Connection connection = pool.getConnection();
                        Statement statement = connection.createStatement()) {
                    connection.setAutoCommit(false);
                    statement.setFetchSize(db == Db.MYSQL ? Integer.MIN_VALUE : 1);
                    ResultSet rows = statement.executeQuery(box.pick(
                            "SELECT pg_sleep(n * 60) FROM generate_series(0, 1) n",
                            "SELECT REPEAT('x', 9999), SLEEP(IF(seq > 20, 60, 0)) FROM seq_1_to_99",
                            "WITH RECURSIVE s (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM s WHERE seq < 99)"
                                    + " SELECT REPEAT('x', 9999), SLEEP(IF(seq > 20, 60, 0)) FROM s"));
                    while (rows.next()) {
                        rows.getString(1);
                    }
                }
            });
            eventually(() -> box.slowQueries() == 1);
            pool.close(Duration.ZERO);
            assertThat(reader.failure()).isInstanceOf(SQLException.class);
            eventually(() -> box.sessions().isEmpty());
        }
    }

    @OnEveryDriver
    void aCallersOwnCancelKeepsTheSession(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Connection held = box.own(box.pool(1, Route.UNIX_SOCKET).getConnection());
            long session = box.sessionId(held);
            Statement statement = held.createStatement();
            Caller caller = Caller.start(() -> Caller.mayFail(() -> statement.execute(box.slowQuery())));
            eventually(() -> box.slowQueries() == 1);
            statement.cancel();
            caller.succeeds();
            assertThat(box.sessionId(held)).isEqualTo(session);
        }
    }
}
