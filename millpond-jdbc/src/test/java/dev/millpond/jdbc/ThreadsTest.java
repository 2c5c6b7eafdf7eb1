package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two threads on one connection, which drivers allow. */
class ThreadsTest {
    @OnEveryDriver
    void twoThreadsThatWaitForASessionWriteInOneTransaction(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2);
            pool.setConnectionSharing(true);
            List<Connection> busy = List.of(pool.getConnection(), pool.getConnection());
            for (Connection holder : busy) {
                holder.setAutoCommit(false);
                query(holder, "SELECT count(*) FROM item");
            }
            try (Connection shared = pool.getConnection()) {
                shared.setAutoCommit(false);
                List<Caller> writers = Caller.crowd(2, () -> execute(shared, insert(1)));
                eventually(() -> writers.stream().allMatch(Caller::isParked));
                for (Connection holder : busy) {
                    holder.close();
                }
                Caller.allSucceed(writers);
                shared.commit();
            }
            assertThat(box.items()).containsExactly(1L, 1L);
            assertThat(pool.stats().active()).isZero();
        }
    }

    @OnEveryDriver
    void threadsDoNotCloseEachOthersResults(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(2);
            pool.setConnectionSharing(true);
            var numbers = new AtomicInteger();
            try (Connection shared = pool.getConnection()) {
                Caller.allSucceed(Caller.crowd(4, () -> {
                    for (int i = 0; i < 100; i++) {
                        int n = numbers.incrementAndGet();
                        try (PreparedStatement statement = shared.prepareStatement("SELECT ? + 0")) {
                            statement.setInt(1, n);
                            ResultSet row = statement.executeQuery();
                            // Another thread runs while this result is open.
                            query(shared, "SELECT 1");
                            assertThat(row.next()).isTrue();
                            assertThat(row.getInt(1)).isEqualTo(n);
                        }
                    }
                }));
                assertThat(pool.stats().active()).isZero();
            }
        }
    }

    /** The driver is held still at the very call that would turn auto-commit on under the next borrower. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCallThatACloseOvertakesNeverReachesTheNextBorrower(boolean sharing) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            var stalls = new AtomicBoolean();
            var entered = new CountDownLatch(1);
            var resume = new CountDownLatch(1);
            MillpondDataSource pool = box.pool(1);
            pool.setConnectionSharing(sharing);
            pool.setDataSource(Spy.on(box, (method, arguments) -> {
                if (method.equals("setAutoCommit") && arguments[0].equals(true) && stalls.getAndSet(false)) {
                    entered.countDown();
                    resume.await();
                }
            }));
            Connection first = pool.getConnection();
            first.setAutoCommit(false);
            execute(first, insert(1));
            first.commit();
            first.setAutoCommit(true);
            stalls.set(true);
            Caller late = Caller.start(() -> execute(first, insert(2)));
            entered.await();
            first.close();
            try (Connection next = pool.getConnection()) {
                next.setAutoCommit(false);
                execute(next, insert(3));
                resume.countDown();
                assertThat(late.failure()).isInstanceOf(SQLException.class);
                next.rollback();
            }
            assertThat(box.items()).containsExactly(1L);
        }
    }

    @Test
    void anotherThreadReadsTheNoticesOfARunningStatementAndStopsItByClosingIt() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL);
                Connection connection = box.pool(1).getConnection()) {
            Statement statement = connection.createStatement();
            Caller runs = Caller.start(
                    () -> statement.execute("DO $$ BEGIN RAISE NOTICE 'begun'; PERFORM pg_sleep(60); END $$"));
            eventually(() -> box.slowQueries() == 1);
            Caller.start(() -> {
                        eventually(() -> statement.getWarnings() != null);
                        statement.close();
                    })
                    .succeeds();
            assertThat(runs.failure()).isInstanceOf(SQLException.class);
            assertThat(query(connection, "SELECT 1")).isEqualTo("1");
        }
    }
}
