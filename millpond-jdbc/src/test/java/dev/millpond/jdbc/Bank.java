package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.PostgresServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A thousand coroutines move money and record unique ids through one pool while things break. Then the audit. */
final class Bank {
    enum Mode {
        PLAIN,
        CONNECTION_SHARING,
        BESIDE_PIPELINED_READS,
        PIPELINING,
        /** On PostgreSQL. */
        PIPELINING_WITH_A_REPLICA
    }

    private static final int CLERKS = 1_000;
    private static final int ACCOUNTS = 200;
    private static final int OPENING_BALANCE = 1_000;
    private static final int POOL_SIZE = 10;
    /** On a busy machine it can take a while until the pool has seen a read run quickly, and will batch it. */
    private static final int MOST_EXTRA_ROUNDS = 10;

    private static final String TOTAL = "SELECT sum(balance) FROM account";
    private static final String RECORD = "INSERT INTO movement VALUES (?, ?, ?, ?, ?, DEFAULT)";

    private final Sandbox box;
    private final Mode mode;
    private final SplittableRandom random;
    private final MillpondDataSource pool;
    private final List<Clerk> clerks;
    private final LongAdder writes = new LongAdder();
    private final LongAdder reads = new LongAdder();
    private final LongAdder errors = new LongAdder();
    private volatile boolean closing;

    Bank(Sandbox box, Mode mode, long seed) throws SQLException {
        this.box = box;
        this.mode = mode;
        this.random = new SplittableRandom(seed);
        this.pool = box.pool(POOL_SIZE);
        this.clerks = IntStream.range(0, CLERKS)
                .mapToObj(id -> new Clerk(id, random.split()))
                .toList();
        pool.setConnectionSharing(mode == Mode.CONNECTION_SHARING);
        pool.setPipelining(mode == Mode.PIPELINING || hasReplica());
    }

    void run(Duration length) throws Exception {
        try (PostgresServer standby = hasReplica() ? ((PostgresServer) box.server).startStandby() : null;
                pool) {
            if (standby != null) {
                pool.setReplicaUrls(List.of(standby.url()));
            }
            createTables();
            List<Caller> callers =
                    clerks.stream().map(clerk -> Caller.start(clerk::work)).toList();
            int rounds = 0;
            try {
                for (long end = System.nanoTime() + length.toNanos();
                        rounds == 0
                                || end - System.nanoTime() > 0
                                || ((awaitsBatches() || awaitsReplica()) && rounds < MOST_EXTRA_ROUNDS);
                        rounds++) {
                    breakThings(callers);
                }
            } finally {
                closing = true;
                Caller.allSucceed(callers);
            }
            audit();
            System.out.printf(
                    "%s, %s: %d restarts, %d writes, %d reads, %d batched queries, %d on a replica, %d errors, %d logins%n",
                    box.db,
                    mode,
                    rounds,
                    writes.sum(),
                    reads.sum(),
                    batched(),
                    onReplica(),
                    errors.sum(),
                    pool.stats().opened());
        }
    }

    private boolean usesLanes() {
        return mode == Mode.BESIDE_PIPELINED_READS || pool.isPipelining();
    }

    private boolean hasReplica() {
        return mode == Mode.PIPELINING_WITH_A_REPLICA;
    }

    private boolean awaitsReplica() {
        return hasReplica() && onReplica() == 0;
    }

    private long onReplica() {
        return pool.replicas().stream().mapToLong(ReplicaStats::reads).sum();
    }

    private boolean awaitsBatches() {
        return usesLanes() && batched() == 0;
    }

    private long batched() {
        return pool.readRoutes().getOrDefault(ReadRoute.BATCHED, 0L);
    }

    private void createTables() throws SQLException {
        try (Connection connection = pool.getConnection()) {
            execute(connection, "DROP TABLE IF EXISTS account, movement");
            execute(connection, "CREATE TABLE account (id int PRIMARY KEY, balance bigint)");
            // No unique key, which would hide a write that was sent twice. The server's stamp tells that from one row
            // that it gives twice.
            execute(
                    connection,
                    "CREATE TABLE movement (clerk int, number int, source int, target int, amount int," + " stamp "
                            + box.pick("timestamp DEFAULT clock_timestamp())", "datetime(6) DEFAULT NOW(6))"));
            execute(connection, "CREATE INDEX movement_id ON movement (clerk, number)");
            execute(
                    connection,
                    IntStream.range(0, ACCOUNTS)
                            .mapToObj(id -> "(" + id + ", " + OPENING_BALANCE + ")")
                            .collect(Collectors.joining(", ", "INSERT INTO account VALUES ", "")));
        }
    }

    /** Kills and interrupts, then restarts the server. Writes have to get through between any two faults. */
    private void breakThings(List<Caller> callers) throws Exception {
        for (int fault = 0; fault < 12; fault++) {
            awaitWrites();
            if (random.nextInt(12) == 0) {
                box.killSessions();
            } else if (fault % 2 == 0) {
                int choice = random.nextInt(1_000);
                List<Long> sessions = box.sessions();
                if (!sessions.isEmpty()) {
                    box.kill(sessions.get(choice % sessions.size()));
                }
            } else {
                // Most callers only wait in the queue, so many have to be hit to catch one in a query.
                random.ints(200, 0, CLERKS).forEach(id -> callers.get(id).thread.interrupt());
            }
        }
        if (random.nextBoolean()) {
            box.server.kill();
        }
        box.server.restart();
        awaitWrites();
    }

    private void awaitWrites() {
        long before = writes.sum();
        eventually(() -> writes.sum() >= before + 30);
    }

    private void audit() throws SQLException {
        // The pool may hold connections that it does not yet know to be dead. Using them all finds them.
        eventually(() -> {
            Caller.allSucceed(Caller.crowd(2 * POOL_SIZE, () -> Sandbox.query(pool, TOTAL)));
            // With a replica, one more connection asks for the primary's position.
            int others = box.sessions().size() - POOL_SIZE - (hasReplica() ? 1 : 0);
            return pool.stats().idle() == POOL_SIZE
                    && others >= 0
                    && others <= (usesLanes() ? pool.getReadConnections() : 0);
        });
        assertThat(box.numbers("SELECT sum(balance) FROM $box.account"))
                .containsExactly((long) ACCOUNTS * OPENING_BALANCE);

        assertThat(box.numbers(
                        "SELECT clerk FROM $box.movement GROUP BY clerk, number HAVING count(DISTINCT stamp) > 1"))
                .as("clerks with a write that was sent twice")
                .isEmpty();

        long[] expected = new long[ACCOUNTS];
        try (Connection connection = pool.getConnection();
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            statement.setFetchSize(10_000);
            for (ResultSet rows = statement.executeQuery("SELECT * FROM movement"); rows.next(); ) {
                clerks.get(rows.getInt("clerk")).found(rows.getInt("number"));
                expected[rows.getInt("source")] -= rows.getInt("amount");
                expected[rows.getInt("target")] += rows.getInt("amount");
            }
        }
        assertThat(box.numbers("SELECT balance - " + OPENING_BALANCE + " FROM $box.account ORDER BY id"))
                .as("balances against the recorded movements")
                .isEqualTo(Arrays.stream(expected).boxed().toList());
        clerks.forEach(Clerk::assertNothingMissing);
        assertThat(errors.sum()).as("errors that the faults caused").isPositive();
        assertThat(reads.sum()).isPositive();
        assertThat(awaitsBatches())
                .as("no read was batched: " + pool.readRoutes())
                .isFalse();
        assertThat(awaitsReplica())
                .as("no read ran on the replica: " + pool.fallbacks())
                .isFalse();
    }

    private final class Clerk {
        private final int id;
        private final SplittableRandom choices;
        // By the number of the write. Bits, so that the test's own memory stays flat.
        private final BitSet acknowledged = new BitSet();
        private final BitSet unknown = new BitSet();
        private final BitSet found = new BitSet();
        private int number;

        Clerk(int id, SplittableRandom choices) {
            this.id = id;
            this.choices = choices;
        }

        void work() {
            while (!closing) {
                Thread.interrupted();
                number++;
                try {
                    switch (choices.nextInt(10)) {
                        case 0 -> dirtyASession();
                        case 1, 2 -> read();
                        case 3, 4, 5 -> recordAlone();
                        default -> transfer();
                    }
                } catch (OutcomeUnknownException e) {
                    unknown.set(number);
                    errors.increment();
                } catch (SQLException e) {
                    errors.increment();
                }
            }
        }

        private void transfer() throws SQLException {
            // The lower account first, so that transfers cannot deadlock.
            int source = choices.nextInt(ACCOUNTS - 1);
            int target = choices.nextInt(source + 1, ACCOUNTS);
            int amount = choices.nextInt(-50, 50);
            boolean inSql = choices.nextInt(4) == 0;
            try (Connection connection = pool.getConnection();
                    PreparedStatement add =
                            connection.prepareStatement("UPDATE account SET balance = balance + ? WHERE id = ?")) {
                if (inSql) {
                    execute(connection, "BEGIN");
                } else {
                    connection.setAutoCommit(false);
                }
                // With pipelining this may run before the transaction really begins.
                assertThat(readNumber(connection, "SELECT id FROM account WHERE id = ?", source))
                        .isEqualTo(source);
                try {
                    update(add, -amount, source);
                    update(add, amount, target);
                    record(connection, source, target, amount);
                } catch (SessionLostException lost) {
                    // A careless caller goes on.
                    assertThatThrownBy(() -> update(add, amount, target)).isInstanceOf(SQLException.class);
                    assertThatThrownBy(connection::commit).isInstanceOf(SQLException.class);
                    throw lost;
                }
                if (inSql) {
                    execute(connection, "COMMIT");
                } else {
                    connection.commit();
                }
                acknowledge();
            }
        }

        private void recordAlone() throws SQLException {
            try (Connection connection = pool.getConnection()) {
                record(connection, 0, 0, 0);
                acknowledge();
            }
        }

        private void record(Connection connection, int source, int target, int amount) throws SQLException {
            // Left for the connection to close, so that no error can follow a write that succeeded.
            update(connection.prepareStatement(RECORD), id, number, source, target, amount);
        }

        private static void update(PreparedStatement statement, int... parameters) throws SQLException {
            for (int i = 0; i < parameters.length; i++) {
                statement.setInt(i + 1, parameters[i]);
            }
            statement.executeUpdate();
        }

        private void acknowledge() {
            acknowledged.set(number);
            writes.increment();
        }

        private void dirtyASession() throws SQLException {
            String mark =
                    box.pick("SELECT coalesce(current_setting('app.clerk', true), '')", "SELECT IFNULL(@clerk, '')");
            try (Connection connection = pool.getConnection()) {
                assertThat(query(connection, mark)).isEmpty();
                execute(connection, box.pick("SET app.clerk = ", "SET @clerk = ") + id);
                assertThat(query(connection, mark)).isEqualTo(String.valueOf(id));
            }
        }

        private void read() throws SQLException {
            assertThat(readNumber(TOTAL)).isEqualTo(ACCOUNTS * OPENING_BALANCE);
            int last = acknowledged.length() - 1;
            if (last >= 0) {
                assertThat(readNumber("SELECT sum(clerk) FROM movement WHERE clerk = ? AND number = ?", id, last))
                        .as("a write just acknowledged")
                        .isEqualTo(id);
            }
            reads.increment();
        }

        private long readNumber(String sql, Object... parameters) throws SQLException {
            if (mode == Mode.BESIDE_PIPELINED_READS) {
                return pool.read(sql, Clerk::number, parameters).getFirst();
            }
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(hasReplica());
                return readNumber(connection, sql, parameters);
            }
        }

        private static long readNumber(Connection connection, String sql, Object... parameters) throws SQLException {
            try (PreparedStatement select = connection.prepareStatement(sql)) {
                for (int i = 0; i < parameters.length; i++) {
                    select.setObject(i + 1, parameters[i]);
                }
                ResultSet row = select.executeQuery();
                row.next();
                return number(row);
            }
        }

        private static long number(ResultSet row) throws SQLException {
            long value = row.getLong(1);
            return row.wasNull() ? -1 : value;
        }

        void found(int written) {
            if (found.get(written) || !(acknowledged.get(written) || unknown.get(written))) {
                throw new AssertionError("Write " + written + " of clerk " + id + " on " + box.db
                        + (found.get(written)
                                ? " came twice from the server, with one stamp."
                                : " took effect, but was reported as failed."));
            }
            found.set(written);
        }

        void assertNothingMissing() {
            acknowledged.andNot(found);
            assertThat(acknowledged.stream())
                    .as("lost writes of clerk " + id + " on " + box.db)
                    .isEmpty();
        }
    }
}
