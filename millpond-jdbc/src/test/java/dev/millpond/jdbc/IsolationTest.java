package dev.millpond.jdbc;

import static java.sql.Connection.TRANSACTION_READ_COMMITTED;
import static java.sql.Connection.TRANSACTION_READ_UNCOMMITTED;
import static java.sql.Connection.TRANSACTION_REPEATABLE_READ;
import static java.sql.Connection.TRANSACTION_SERIALIZABLE;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Concurrent transactions at every isolation level, on an exhausted pool with pipelining, meet no anomaly that their
 * level forbids. The levels share the pool, and each has rows of its own. {@code -Dmillpond.seed=7} picks other work.
 */
class IsolationTest {
    private static final long SEED = Long.getLong("millpond.seed", 1);
    private static final int CALLERS_EACH = 6;
    private static final int COMMITS_EACH = Integer.getInteger("millpond.commits", 150);
    private static final int BATCHED_READS = 50;

    private static final String READ = "SELECT v FROM cell WHERE id = ?";
    private static final String ADD = "UPDATE cell SET v = v + ? WHERE id = ?";

    static Stream<Arguments> driversAndDefaultLevels() {
        return Stream.of(Db.POSTGRESQL, Db.MARIADB, Db.MYSQL)
                .flatMap(db -> Stream.of("READ_COMMITTED", "REPEATABLE_READ").map(level -> Arguments.of(db, level)));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("driversAndDefaultLevels")
    void noAnomalyAppearsThatTheLevelForbids(Db db, String defaultLevel) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = pool(box);
            pool.setTransactionIsolation(defaultLevel);
            // Only there can reads inside a transaction be batched, so there they must be.
            boolean onlyTransactions = db == Db.POSTGRESQL && defaultLevel.equals("READ_COMMITTED");
            var ledgers = new ArrayList<Ledger>();
            for (int level : List.of(
                    TRANSACTION_READ_UNCOMMITTED,
                    TRANSACTION_READ_COMMITTED,
                    TRANSACTION_REPEATABLE_READ,
                    TRANSACTION_SERIALIZABLE)) {
                ledgers.add(new Ledger(box, pool, level, level, onlyTransactions));
            }
            run(
                    ledgers,
                    () -> pool.readRoutes().getOrDefault(ReadRoute.BATCHED, 0L) >= BATCHED_READS
                            && ledgers.stream().allMatch(ledger -> ledger.commits.get() >= COMMITS_EACH));
            for (Ledger ledger : ledgers) {
                ledger.audit();
                assertThat(ledger.anomalies).as("at level " + ledger.promised).isEmpty();
            }
        }
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void theChecksNoticeAWeakerLevelThanWasPromised(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            var ledger = new Ledger(box, pool(box), TRANSACTION_SERIALIZABLE, TRANSACTION_READ_COMMITTED, true);
            run(
                    List.of(ledger, ledger),
                    () -> ledger.anomalies.containsAll(
                            List.of("non-repeatable read", "read skew", "phantom", "write skew")));
            ledger.audit();
            assertThat(ledger.anomalies).doesNotContain("dirty read", "stale read", "dirty write");
        }
    }

    private static MillpondDataSource pool(Sandbox box) throws SQLException {
        box.admin("CREATE TABLE $box.cell (id int PRIMARY KEY, v bigint)", "GRANT ALL ON $box.cell TO $box");
        MillpondDataSource pool = box.pool(3);
        pool.setPipelining(true);
        return pool;
    }

    private static void run(List<Ledger> ledgers, Callable<Boolean> enough) throws InterruptedException {
        var running = new AtomicBoolean(true);
        var seeds = new SplittableRandom(SEED);
        var callers = new ArrayList<Caller>();
        for (int i = 0; i < CALLERS_EACH * ledgers.size(); i++) {
            Ledger ledger = ledgers.get(i % ledgers.size());
            SplittableRandom random = seeds.split();
            callers.add(Caller.start(() -> {
                while (running.get()) {
                    ledger.transact(random);
                }
            }));
        }
        try {
            Sandbox.within(
                    Duration.ofSeconds(100),
                    () -> enough.call() || callers.stream().anyMatch(caller -> !caller.thread.isAlive()));
        } finally {
            running.set(false);
            Caller.allSucceed(callers);
        }
    }

    /**
     * One level's rows. A commit raises both cells of the pair by two and adds an item, so an odd value was never
     * committed. The counter is raised by reading and then writing it. Of the two guards, one must stay on duty.
     */
    private static final class Ledger {
        final Set<String> anomalies = ConcurrentHashMap.newKeySet();
        final AtomicLong commits = new AtomicLong();
        final int promised;

        private final Sandbox box;
        private final MillpondDataSource pool;
        private final int asked;
        private final boolean onlyTransactions;
        private final int pair;
        private final int counter;
        private final int guards;
        private final AtomicLong raised = new AtomicLong();
        private final AtomicLong counted = new AtomicLong();

        Ledger(Sandbox box, MillpondDataSource pool, int promised, int asked, boolean onlyTransactions)
                throws SQLException {
            this.box = box;
            this.pool = pool;
            this.promised = promised;
            this.asked = asked;
            this.onlyTransactions = onlyTransactions;
            pair = promised * 10;
            counter = pair + 2;
            guards = pair + 3;
            box.admin("INSERT INTO $box.cell VALUES (%d, 0), (%d, 0), (%d, 0), (%d, 1), (%d, 1)"
                    .formatted(pair, pair + 1, counter, guards, guards + 1));
        }

        void transact(SplittableRandom random) throws SQLException {
            int kind = random.nextInt(onlyTransactions ? 8 : 11);
            try (Connection c = pool.getConnection()) {
                if (kind >= 8) {
                    readAlone(c);
                    return;
                }
                c.setReadOnly(kind < 2);
                begin(c, random.nextInt(5) == 0);
                try {
                    switch (kind) {
                        case 0, 1, 2 -> readTwice(c);
                        case 3, 4 -> raise(c, random.nextInt(4) > 0);
                        case 5 -> count(c);
                        default -> changeGuard(c, random.nextInt(2));
                    }
                    commits.incrementAndGet();
                } catch (SQLException e) {
                    // A serialization failure or a deadlock is the server keeping its promise.
                    if (!String.valueOf(e.getSQLState()).startsWith("40")) {
                        throw e;
                    }
                    c.rollback();
                }
            }
        }

        private void begin(Connection c, boolean inSql) throws SQLException {
            c.setAutoCommit(false);
            if (inSql) {
                Db.execute(
                        c,
                        "SET TRANSACTION ISOLATION LEVEL "
                                + switch (asked) {
                                    case TRANSACTION_READ_UNCOMMITTED -> "READ UNCOMMITTED";
                                    case TRANSACTION_READ_COMMITTED -> "READ COMMITTED";
                                    case TRANSACTION_REPEATABLE_READ -> "REPEATABLE READ";
                                    default -> "SERIALIZABLE";
                                });
            } else {
                c.setTransactionIsolation(asked);
            }
        }

        /** Under auto-commit at the pool's own level, which is never READ UNCOMMITTED. */
        private void readAlone(Connection c) throws SQLException {
            long acknowledged = raised.get();
            long seen = number(c, READ, pair);
            forbid(0, "dirty read", seen % 2 != 0);
            forbid(0, "stale read", seen < 2 * acknowledged);
        }

        private void readTwice(Connection c) throws SQLException {
            String items = "SELECT COUNT(*) FROM item WHERE n = ?";
            long acknowledged = raised.get();
            long first = number(c, READ, pair);
            long rows = number(c, items, pair);
            long acknowledgedLater = raised.get();
            long other = number(c, READ, pair + 1);
            long spread = number(c, "SELECT MAX(v) - MIN(v) FROM cell WHERE id IN (?, ?)", pair, pair + 1);
            long rowsAgain = number(c, items, pair);
            long again = number(c, READ, pair);
            c.commit();

            int committed = TRANSACTION_READ_COMMITTED;
            forbid(0, "stale read", first < 2 * acknowledged);
            forbid(0, "stale read", asked <= committed && other < 2 * acknowledgedLater);
            forbid(committed, "dirty read", (first | other | again) % 2 != 0);
            forbid(committed, "half a commit in one statement", spread != 0);
            forbid(committed, "a commit seen and then not", 2 * rows < first || other < 2 * rows || again < other);
            forbid(TRANSACTION_REPEATABLE_READ, "non-repeatable read", again != first);
            forbid(TRANSACTION_REPEATABLE_READ, "read skew", other != first);
            forbid(TRANSACTION_REPEATABLE_READ, "phantom", rowsAgain != rows);
        }

        /** It begins with a read, which may run before the transaction really begins. */
        private void raise(Connection c, boolean commit) throws SQLException {
            long before = number(c, READ, pair);
            update(c, ADD, 1, pair);
            long own = number(c, READ, pair);
            forbid(0, "own write not seen", own % 2 != 1);
            forbid(TRANSACTION_READ_COMMITTED, "a commit seen and then not", own <= before);
            update(c, ADD, 1, pair + 1);
            update(c, "INSERT INTO item (n) VALUES (?)", pair);
            if (commit) {
                update(c, ADD, 1, pair);
                update(c, ADD, 1, pair + 1);
                c.commit();
                raised.incrementAndGet();
            } else {
                c.rollback();
            }
        }

        /** With a lock only where the level allows a lost update, as MySQL's REPEATABLE READ does. */
        private void count(Connection c) throws SQLException {
            boolean safe = asked >= box.pick(TRANSACTION_REPEATABLE_READ, TRANSACTION_SERIALIZABLE);
            long value = number(c, safe ? READ : READ + " FOR UPDATE", counter);
            update(c, "UPDATE cell SET v = ? WHERE id = ?", value + 1, counter);
            c.commit();
            counted.incrementAndGet();
        }

        private void changeGuard(Connection c, int guard) throws SQLException {
            long onDuty = number(c, "SELECT SUM(v) FROM cell WHERE id IN (?, ?)", guards, guards + 1);
            update(c, "UPDATE cell SET v = ? WHERE id = ?", onDuty == 2 ? 0 : 1, guards + guard);
            c.commit();
            forbid(TRANSACTION_SERIALIZABLE, "write skew", onDuty == 0);
        }

        void audit() throws SQLException {
            List<Long> cells = box.numbers(
                    "SELECT v FROM $box.cell WHERE id BETWEEN %d AND %d ORDER BY id".formatted(pair, counter));
            List<Long> items = box.numbers("SELECT COUNT(*) FROM $box.item WHERE n = " + pair);
            forbid(0, "dirty write", cells.get(0) != 2 * raised.get() || cells.get(1) != 2 * raised.get());
            forbid(0, "lost or repeated insert", items.getFirst() != raised.get());
            forbid(0, "lost update", cells.get(2) != counted.get());
        }

        private void forbid(int fromLevel, String anomaly, boolean happened) {
            if (happened && promised >= fromLevel) {
                anomalies.add(anomaly);
            }
        }
    }

    private static long number(Connection c, String sql, long... parameters) throws SQLException {
        try (PreparedStatement query = prepare(c, sql, parameters);
                ResultSet row = query.executeQuery()) {
            assertThat(row.next()).isTrue();
            return row.getLong(1);
        }
    }

    private static void update(Connection c, String sql, long... parameters) throws SQLException {
        try (PreparedStatement update = prepare(c, sql, parameters)) {
            assertThat(update.executeUpdate()).isOne();
        }
    }

    private static PreparedStatement prepare(Connection c, String sql, long... parameters) throws SQLException {
        PreparedStatement statement = c.prepareStatement(sql);
        for (int i = 0; i < parameters.length; i++) {
            statement.setLong(i + 1, parameters[i]);
        }
        return statement;
    }
}
