package dev.millpond.jdbc.internal.lane;

import static dev.millpond.jdbc.internal.lane.Database.POSTGRESQL;
import static dev.millpond.jdbc.internal.lane.Database.start;
import static dev.millpond.jdbc.internal.lane.Database.sum;
import static dev.millpond.jdbc.internal.lane.Database.together;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.jdbc.RowMapper;
import dev.millpond.testkit.FaultRelay;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What one caller, or the network, does wrong must not reach the others. Sleeps outlast the tests' timeout. */
class ReadIsolationTest {
    private static final RowMapper<Integer> INT = row -> row.getInt(1);
    private static final int FOR_EVER = 600;

    private static ConditionFactory await() {
        return Awaitility.await().pollInterval(Duration.ofMillis(5)).atMost(Duration.ofSeconds(30));
    }

    private static void assertSums(MillpondDataSource db) throws Exception {
        together(100, i -> assertThat(sum(db, i, 1)).isEqualTo(i + 1));
    }

    @ParameterizedTest
    @EnumSource
    void quickReadsPassSlowOnesThatNobodyHasSeenBefore(Database database) throws Exception {
        try (MillpondDataSource db = database.dataSource(2)) {
            List<Future<?>> slow = new ArrayList<>();
            together(200, i -> {
                if (i % 50 == 10) {
                    synchronized (slow) {
                        slow.add(start(() -> db.read(database.sleep("unseen" + i % 100), INT, FOR_EVER)));
                    }
                }
                for (int n = 0; n < 3; n++) {
                    assertThat(sum(db, i, n)).isEqualTo(i + n);
                }
            });
            // The pool's one session, and all lanes but one.
            await().until(() -> database.running("unseen") == 2);
            assertThat(db.read("SELECT 5 AS never_seen", INT)).containsExactly(5);
            assertSums(db);
            assertThat(slow).noneMatch(Future::isDone);
            slow.forEach(read -> read.cancel(true));
            await().until(() -> database.running("unseen") == 0);
        }
    }

    @Test
    void aQueryThatWasSlowOnceIsNotStuckBehindReports() throws Exception {
        try (MillpondDataSource db = POSTGRESQL.dataSource(2)) {
            Future<?> report = start(() -> db.read(POSTGRESQL.sleep("report"), INT, FOR_EVER));
            await().until(() -> POSTGRESQL.running("report") == 1);
            Future<?> reportToo = start(() -> db.read(POSTGRESQL.sleep("report"), INT, FOR_EVER));
            await().until(() -> POSTGRESQL.running("report") == 2);
            assertThatThrownBy(() -> db.read(Duration.ofMillis(200), POSTGRESQL.sleep("report"), INT, FOR_EVER))
                    .isInstanceOf(SQLTimeoutException.class);
            together(
                    20,
                    unused -> assertThat(db.read(POSTGRESQL.sleep("report"), INT, 0))
                            .containsExactly(7));
            report.cancel(true);
            reportToo.cancel(true);
        }
    }

    @ParameterizedTest
    @EnumSource
    void slowReadsThatWereCancelledForOthersStillGetTheirRows(Database database) throws Exception {
        try (MillpondDataSource db = database.dataSource(2)) {
            RowMapper<String> both = row -> row.getInt(1) + "/" + row.getString(2);
            // A cancelled SLEEP() returns 1.
            String expected = database == POSTGRESQL ? "7/" : "7/0";
            together(
                    40,
                    i -> assertThat(db.read(database.sleep("late"), both, i % 20 == 5 ? 0.1 : 0.0))
                            .containsExactly(expected));
        }
    }

    @ParameterizedTest
    @EnumSource
    void aTimeoutStopsOnlyItsOwnQuery(Database database) throws Exception {
        try (MillpondDataSource db = database.dataSource(1)) {
            for (int callers : new int[] {1, 50}) {
                sum(db, 0, 0);
                String sql = database.sleep("timed" + callers);
                together(callers, i -> {
                    if (i == callers / 2) {
                        assertThatThrownBy(() -> db.read(Duration.ofMillis(30), sql, INT, FOR_EVER))
                                .isInstanceOf(SQLTimeoutException.class)
                                .hasMessageContaining("30 ms");
                    } else {
                        assertThat(sum(db, i, 1)).isEqualTo(i + 1);
                    }
                });
                await().until(() -> database.running("timed") == 0);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void anInterruptCancelsTheQueryAndKeepsTheFlag(Database database) throws Exception {
        try (MillpondDataSource db = database.dataSource(1)) {
            for (Thread.Builder threads : List.of(Thread.ofVirtual(), Thread.ofPlatform())) {
                sum(db, 0, 0);
                sum(db, 0, 0);
                var read = new FutureTask<>(() -> {
                    Throwable failure = catchThrowable(() -> db.read(database.sleep("stopped"), INT, FOR_EVER));
                    return failure.getMessage() + " " + Thread.currentThread().isInterrupted();
                });
                Thread caller = threads.start(read);
                await().until(() -> database.running("stopped") == 1);
                caller.interrupt();
                assertThat(read.get()).contains("interrupted").endsWith("true");
                await().until(() -> database.running("stopped") == 0);
            }
            assertSums(db);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aStalledMapperHoldsUpNobodyAndKeepsItsRows(Database database) throws Exception {
        try (FaultRelay relay = FaultRelay.to(database.server());
                MillpondDataSource db = database.dataSource(database.url(relay.port()), 1)) {
            String sql = "SELECT ? + 0 UNION ALL SELECT 0";
            var resume = new CompletableFuture<Integer>();
            var stalled = new AtomicInteger();
            Future<?> slow = start(() -> {
                RowMapper<Integer> stalls = row -> {
                    stalled.incrementAndGet();
                    return resume.join() + row.getInt(1);
                };
                together(20, i -> assertThat(db.read(sql, stalls, i)).containsExactly(i, 0));
                return null;
            });
            await().until(() -> stalled.get() == 20);
            together(300, i -> assertThat(db.read(sql, INT, -i)).containsExactly(-i, 0));
            relay.cutAll();
            assertSums(db);
            Future<?> busy = start(() -> db.read(database.sleep("busy"), INT, FOR_EVER));
            await().until(() -> database.running("busy") == 1);
            resume.complete(0);
            slow.get();
            busy.cancel(true);
        }
    }

    @ParameterizedTest
    @EnumSource
    void mappersMayReadAgainOrThrow(Database database) throws Exception {
        try (MillpondDataSource db = database.dataSource(1)) {
            together(100, i -> {
                RowMapper<Integer> again = row -> sum(db, i, 10 / (i % 2)) + row.getInt(1);
                if (i % 2 == 0) {
                    assertThatThrownBy(() -> db.read("SELECT ? + ?", again, 1, 2))
                            .isInstanceOf(ArithmeticException.class);
                } else {
                    assertThat(db.read("SELECT ? + ?", again, 1, 2)).containsExactly(i + 13);
                }
            });
        }
    }

    @ParameterizedTest
    @EnumSource
    void readsGoAgainWhenTheirConnectionIsLost(Database database) throws Exception {
        try (FaultRelay relay = FaultRelay.to(database.server());
                MillpondDataSource db = database.dataSource(database.url(relay.port()), 1)) {
            for (int callers : new int[] {1, 100}) {
                sum(db, 0, 0);
                relay.cutAfter("needle");
                together(
                        callers,
                        i -> assertThat(db.read("SELECT concat(?, '')", row -> row.getString(1), "needle" + i))
                                .containsExactly("needle" + i));
                assertThat(relay.isCutPending()).isFalse();
            }
        }
    }

    @Test
    void aReadThatMayHaveHadAnEffectIsNotSentAgain() throws Exception {
        try (FaultRelay relay = FaultRelay.to(POSTGRESQL.server());
                MillpondDataSource db = POSTGRESQL.dataSource(POSTGRESQL.url(relay.port()), 1)) {
            relay.cutAfter("once");
            assertThatThrownBy(() -> db.read("SELECT 1, pg_notify('once', '')", INT))
                    .isInstanceOf(SQLException.class)
                    .hasMessageContaining("unknown");
        }
    }

    @Test
    void aTimeoutHoldsWhenTheNetworkFreezes() throws Exception {
        try (FaultRelay relay = FaultRelay.to(POSTGRESQL.server());
                MillpondDataSource db = POSTGRESQL.dataSource(POSTGRESQL.url(relay.port()), 1)) {
            sum(db, 0, 0);
            relay.freeze();
            assertThatThrownBy(() -> db.read(Duration.ofMillis(50), "SELECT 1", INT))
                    .isInstanceOf(SQLTimeoutException.class);
            assertSums(db);
        }
    }

    @Test
    void theQueueIsBoundedInLengthAndTime() throws Exception {
        try (MillpondDataSource db = POSTGRESQL.dataSource(1)) {
            db.setMaximumWaiters(5);
            db.setConnectionTimeout(1_000);
            Future<?> busy = start(() -> db.read(POSTGRESQL.sleep("blocks"), INT, FOR_EVER));
            await().until(() -> POSTGRESQL.running("blocks") == 1);
            Future<?> busyToo = start(() -> db.read(POSTGRESQL.sleep("blocks"), INT, FOR_EVER));
            await().until(() -> POSTGRESQL.running("blocks") == 2);
            var refused = new AtomicInteger();
            together(20, unused -> {
                Throwable failure = catchThrowable(() -> sum(db, 1, 1));
                assertThat(failure)
                        .isInstanceOf(SQLTransientConnectionException.class)
                        .hasMessageContaining("readConnections");
                refused.addAndGet(failure.getMessage().contains("5 reads are already waiting") ? 1 : 0);
            });
            assertThat(refused.get()).isBetween(1, 15);
            busyToo.cancel(true);
            busy.cancel(true);
        }
    }

    @Test
    void aRejectedPasswordAndAClosedPoolFailAtOnce() throws Exception {
        MillpondDataSource wrong = POSTGRESQL.dataSource(1);
        try (wrong) {
            wrong.setPassword("wrong");
            together(
                    10,
                    unused -> assertThatThrownBy(() -> sum(wrong, 1, 1)).hasMessageContaining("authentication failed"));
        }
        MillpondDataSource db = POSTGRESQL.dataSource(1);
        try (db) {
            assertSums(db);
        }
        assertThatThrownBy(() -> sum(db, 1, 1)).isInstanceOf(SQLException.class).hasMessageContaining("closed");
    }
}
