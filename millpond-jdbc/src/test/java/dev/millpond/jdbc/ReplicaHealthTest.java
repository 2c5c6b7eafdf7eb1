package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;
import static org.junit.jupiter.api.parallel.ResourceAccessMode.READ;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.jdbc.Cluster.Seen;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.pool.Pool;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ResourceLock;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.jdbc.PgResultSet;

/** Replicas that are down, strangers, busy or silent about their position. */
class ReplicaHealthTest {
    private static final Logger LOGGER = Logger.getLogger("dev.millpond.jdbc");
    private static final Queue<String> LOG = new ConcurrentLinkedQueue<>();
    /** Held alone by a test that pauses the replica, locks the table or hides positions. */
    private static final String CLUSTER = "cluster";

    private static Cluster cluster;
    private static ExecutorService threads;

    @BeforeAll
    static void start() {
        LOGGER.setFilter(entry -> LOG.add(entry.getMessage()));
        cluster = new Cluster(true, 2, "max_standby_streaming_delay=0");
        threads = Executors.newVirtualThreadPerTaskExecutor();
    }

    @AfterAll
    static void stop() {
        LOGGER.setFilter(null);
        threads.shutdownNow();
        cluster.close();
    }

    private static MillpondDataSource pool(Mode mode, String... replicaUrls) {
        MillpondDataSource pool = cluster.pool(Db.POSTGRESQL, mode);
        pool.setReplicaUrls(List.of(replicaUrls));
        return pool;
    }

    private static void awaitState(MillpondDataSource pool, State state) throws SQLException {
        pool.getConnection().close();
        eventually(() -> pool.replicas().getFirst().state() == state);
    }

    private static List<String> logOf(MillpondDataSource pool) {
        return LOG.stream()
                .filter(line -> line.contains(pool.getPoolName() + "-replica-1 "))
                .toList();
    }

    @Test
    @ResourceLock(CLUSTER)
    void aWaiterIsNotServedByALaggingServerThatTakesTheAddressOver() throws Exception {
        SqlServer lagging = cluster.replicas.getLast();
        try (var address = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url(address.port()))) {
            pool.setMaximumPoolSize(2);
            Cluster.pause(lagging, true);
            Cluster.write(pool, 9, 99);
            cluster.awaitReadsOn(pool, cluster.replica());
            var pools = new ArrayList<Pool<?>>();
            pool.forEachPool(pools::add);
            Pool<?> sessions = pools.getLast();
            // One holder stays, since a replica with no session at all counts as down after a refused login.
            try (Connection staying = pool.getConnection()) {
                Future<Seen> waiter;
                try (Connection leaving = pool.getConnection()) {
                    for (Connection holder : List.of(staying, leaving)) {
                        holder.setReadOnly(true);
                        eventually(() -> cluster.read(holder, 0).port()
                                == cluster.replica().port());
                    }
                    waiter = threads.submit(() -> cluster.read(pool, 9));
                    eventually(() -> sessions.stats().waiting() == 1 || waiter.isDone());
                    address.switchTo(lagging);
                    sessions.evictAll();
                }
                assertThat(waiter.get().value()).isEqualTo(99);
            }
        } finally {
            Cluster.pause(lagging, false);
        }
    }

    @Test
    @ResourceLock(CLUSTER)
    void aFreshServerThatTakesTheAddressOverVouchesForNoSessionOnTheOldOne() throws Exception {
        try (var address = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url(address.port()));
                Connection bound = pool.getConnection()) {
            bound.setReadOnly(true);
            bound.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            bound.setAutoCommit(false);
            eventually(() -> {
                bound.commit();
                return cluster.read(bound, 0).port() == cluster.replica().port();
            });
            bound.createStatement().executeQuery(cluster.select(0)).unwrap(PgResultSet.class);
            bound.commit();
            Cluster.pause(cluster.replica(), true);
            Cluster.write(pool, 10, 100);

            var read = new FutureTask<>(() -> cluster.read(bound, 10));
            Thread reader = Thread.ofVirtual().start(read);
            eventually(() -> reader.getState() == Thread.State.TIMED_WAITING || read.isDone());
            address.switchTo(cluster.replicas.getLast());
            pool.evictAll();

            assertThatThrownBy(read::get).hasMessageContaining("lacks a commit");
        } finally {
            Cluster.pause(cluster.replica(), false);
        }
    }

    @Test
    void theLeastBusyReplicaGetsTheRead() throws Exception {
        try (MillpondDataSource pool = cluster.pool(Db.POSTGRESQL, Mode.PLAIN)) {
            cluster.replicas.forEach(replica -> cluster.awaitReadsOn(pool, replica));
            pool.fill();
            var held = new ArrayList<Connection>();
            var ports = new ArrayList<Integer>();
            // As many as both have sessions, so one that got too many would keep its last caller waiting.
            for (int i = 0; i < 8; i++) {
                Connection connection = pool.getConnection();
                held.add(connection);
                connection.setReadOnly(true);
                ports.add(cluster.read(connection, 0).port());
            }
            for (Connection connection : held) {
                connection.close();
            }
            assertThat(ports)
                    .filteredOn(port -> port == cluster.replica().port())
                    .hasSize(4);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "PIPELINING"})
    @Execution(CONCURRENT)
    @ResourceLock(value = CLUSTER, mode = READ)
    void aReplicaThatFallsSilentIsLeftOutOnceAndTakenBack(Mode mode) throws Exception {
        try (var relay = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(mode, cluster.replica().url(relay))) {
            pool.setValidationTimeout(2_000);
            pool.setConnectionTimeout(0);
            cluster.awaitReadsOn(pool, cluster.replica());
            relay.swallowLogins(Integer.MAX_VALUE);
            relay.freeze();

            // Some are sent, and the rest wait for a connection.
            var reads = new ArrayList<Future<Seen>>();
            for (int i = 0; i < 20; i++) {
                reads.add(threads.submit(() -> cluster.read(pool, 0)));
                reads.add(threads.submit(
                        () -> pool.read(cluster.select(0), Seen::of).getFirst()));
            }
            for (Future<Seen> read : reads) {
                assertThat(read.get(30, TimeUnit.SECONDS).port()).isEqualTo(cluster.primary.port());
            }
            assertThat(pool.replicas().getFirst().state()).isEqualTo(State.DOWN);

            relay.swallowLogins(0);
            relay.thaw();
            // The logins that were swallowed keep their places until they time out.
            pool.setMaximumPoolSize(16);
            cluster.awaitReadsOn(pool, cluster.replica());
            eventually(() -> logOf(pool).getLast().contains("back in use"));
            // A stall of the machine can add an outage, but each is reported once.
            List<String> lines = logOf(pool);
            assertThat(lines).anyMatch(line -> line.contains("It is down"));
            for (int i = 0; i < lines.size(); i++) {
                assertThat(lines.get(i)).contains(i % 2 == 0 ? "left out" : "back in use");
            }
        }
    }

    @Test
    void aTransactionThatHasOnlyReadCommitsAlthoughItsReplicaIsGone() throws Exception {
        try (var relay = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url(relay))) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(true);
                connection.setAutoCommit(false);
                assertThat(cluster.read(connection, 0).port())
                        .isEqualTo(cluster.replica().port());
                relay.cutAll();
                connection.commit();
                assertThat(cluster.read(connection, 0).value()).isZero();
            }
        }
    }

    @Test
    void nobodyWaitsForALoginThatHangs() throws Exception {
        try (var relay = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url(relay))) {
            relay.swallowLogins(Integer.MAX_VALUE);
            pool.setValidationTimeout(600_000);
            assertThat(cluster.read(pool, 0).port()).isEqualTo(cluster.primary.port());
            assertThat(pool.fallbacks()).containsEntry(FallbackReason.UNAVAILABLE, 1L);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "PIPELINING"})
    @Execution(CONCURRENT)
    @ResourceLock(value = CLUSTER, mode = READ)
    void nobodyWaitsForANewLoginWhileTheWatchIsAnswered(Mode mode) throws Exception {
        int primary = cluster.primary.port();
        try (var relay = FaultRelay.to(cluster.replica());
                MillpondDataSource pool = pool(mode, cluster.replica().url(relay))) {
            pool.setMinimumIdle(0);
            pool.setMaximumPoolSize(16);
            pool.setValidationTimeout(2_000);
            pool.setConnectionTimeout(0);
            cluster.awaitReadsOn(pool, cluster.replica());
            relay.swallowLogins(Integer.MAX_VALUE);

            // The sessions that it has still serve, and the first caller beyond them goes to the primary.
            var held = new ArrayList<Connection>();
            for (int port = 0; port != primary; ) {
                Connection connection = pool.getConnection();
                held.add(connection);
                connection.setReadOnly(true);
                connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                connection.setAutoCommit(false);
                port = threads.submit(() -> cluster.read(connection, 0))
                        .get(30, TimeUnit.SECONDS)
                        .port();
            }
            assertThat(cluster.read(pool, 0).port()).isEqualTo(primary);
            assertThat(pool.read(cluster.select(0), Seen::of)).containsExactly(new Seen(0, primary));
            for (Connection connection : held) {
                connection.close();
            }
            cluster.awaitReadsOn(pool, cluster.replica());

            pool.forEachPool(each -> each.evictAll());
            eventually(() -> cluster.read(pool, 0).port() == primary
                    && pool.replicas().getFirst().state() == State.DOWN);
            relay.swallowLogins(0);
            cluster.awaitReadsOn(pool, cluster.replica());
            assertThat(logOf(pool)).anyMatch(line -> line.contains("left out") && line.contains("no login"));
        }
    }

    @Test
    @Execution(CONCURRENT)
    @ResourceLock(value = CLUSTER, mode = READ)
    void aReplicaWhoseSessionsCannotBeSetUpIsLeftOutUntilTheyCan() throws Exception {
        cluster.primary.execute("CREATE TABLE gate AS SELECT 0 AS open");
        ((PostgresServer) cluster.replica()).catchUpWith((PostgresServer) cluster.primary);
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            pool.setConnectionInitSql("SELECT 1 / (open + (NOT pg_is_in_recovery())::int) FROM gate");
            awaitState(pool, State.DOWN);
            assertThat(cluster.read(pool, 0).port()).isEqualTo(cluster.primary.port());

            cluster.primary.execute("UPDATE gate SET open = 1");
            cluster.awaitReadsOn(pool, cluster.replica());
        }
    }

    @Test
    @Execution(CONCURRENT)
    @ResourceLock(value = CLUSTER, mode = READ)
    void aRejectedLoginFailsNoReadAndIsNotTriedAtEveryBeat() throws Exception {
        cluster.primary.execute("CREATE ROLE rotated LOGIN PASSWORD 'old' IN ROLE " + cluster.primary.user());
        ((PostgresServer) cluster.replica()).catchUpWith((PostgresServer) cluster.primary);
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            pool.setUsername("rotated");
            pool.setPassword("old");
            pool.fill();
            cluster.awaitReadsOn(pool, cluster.replica());
            var pools = new ArrayList<Pool<?>>();
            pool.forEachPool(pools::add);
            Pool<?> sessions = pools.getLast();
            // While it has a session, the replica does not count as down.
            try (Connection holder = pool.getConnection()) {
                holder.setReadOnly(true);
                eventually(() ->
                        cluster.read(holder, 0).port() == cluster.replica().port());
                cluster.primary.execute("ALTER ROLE rotated PASSWORD 'new'");
                ((PostgresServer) cluster.replica()).catchUpWith((PostgresServer) cluster.primary);
                sessions.evictAll();
                assertThat(cluster.read(pool, 0).port()).isEqualTo(cluster.primary.port());
            }
            eventually(() -> cluster.read(pool, 0).port() == cluster.primary.port()
                    && pool.replicas().getFirst().state() == State.DOWN);
            eventually(() -> sessions.stats().opening() == 0);

            long began = System.nanoTime();
            long rejected = sessions.stats().openFailures();
            eventually(() -> sessions.stats().openFailures() >= rejected + 3);

            assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofMillis(1_500));
        }
    }

    @ParameterizedTest
    @EnumSource(Mode.class)
    @ResourceLock(CLUSTER)
    void aReadThatRecoveryCancelsRunsOnThePrimary(Mode mode) throws Exception {
        String slow = cluster.select(0) + " AND pg_sleep(pg_is_in_recovery()::int * 60) IS NOT NULL";
        try (MillpondDataSource pool = pool(mode, cluster.replica().url())) {
            Callable<String> inTransaction = () -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    connection.setAutoCommit(false);
                    String value = Db.query(connection, slow);
                    cluster.read(connection, 0);
                    connection.commit();
                    return value;
                }
            };
            Callable<String> direct =
                    () -> pool.read(slow, row -> row.getString(1)).getFirst();
            Callable<String> later = () -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    connection.setAutoCommit(false);
                    cluster.read(connection, 0);
                    String value = Db.query(connection, slow);
                    connection.commit();
                    return value;
                }
            };
            for (Callable<String> read : List.of(inTransaction, direct, later)) {
                assertThat(conflict(pool, read).get(30, TimeUnit.SECONDS)).isEqualTo("0");
            }
            assertThat(pool.fallbacks()).containsEntry(FallbackReason.FAILED, 3L);

            Future<String> second = conflict(pool, () -> {
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                    connection.setAutoCommit(false);
                    cluster.read(connection, 0);
                    return Db.query(connection, slow);
                }
            });
            assertThatThrownBy(() -> second.get(30, TimeUnit.SECONDS)).hasMessageContaining("conflict with recovery");
        }
    }

    private static Future<String> conflict(MillpondDataSource pool, Callable<String> read) {
        cluster.awaitReadsOn(pool, cluster.replica());
        Future<String> result = threads.submit(read);
        eventually(() ->
                cluster.replica().queryLong("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == 1);
        cluster.primary.execute("BEGIN", "LOCK counter", "COMMIT");
        return result;
    }

    @Test
    void whatAStandbyCannotRunGoesToThePrimary() throws Exception {
        cluster.primary.execute("CREATE UNLOGGED TABLE scratch AS SELECT 5 AS n");
        ((PostgresServer) cluster.replica()).catchUpWith((PostgresServer) cluster.primary);
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            cluster.awaitReadsOn(pool, cluster.replica());
            assertThat(pool.read("SELECT n FROM scratch", row -> row.getInt(1))).containsExactly(5);
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(true);
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                assertThat(cluster.read(connection, 0).port()).isEqualTo(cluster.primary.port());
            }
        }
    }

    @ParameterizedTest
    @EnumSource(Mode.class)
    void aConnectionThatTurnsSerializableLeavesItsStandby(Mode mode) throws Exception {
        try (MillpondDataSource pool = pool(mode, cluster.replica().url())) {
            cluster.awaitReadsOn(pool, cluster.replica());
            for (boolean autoCommit : new boolean[] {true, false}) {
                try (Connection connection = pool.getConnection()) {
                    connection.setReadOnly(true);
                    eventually(() -> cluster.read(connection, 0).port()
                            == cluster.replica().port());
                    connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                    connection.setAutoCommit(autoCommit);
                    assertThat(connection.getSchema()).isEqualTo("public");
                    try (var tables = connection.getMetaData().getTables(null, null, "counter", null)) {
                        assertThat(tables.next()).isTrue();
                    }
                    assertThat(cluster.read(connection, 0).port()).isEqualTo(cluster.primary.port());
                }
            }
        }
    }

    @Test
    void aStandbysConnectionThatWasLeftSerializableServesAgain() throws Exception {
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            pool.setMaximumPoolSize(1);
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = pool.getConnection()) {
                connection.setReadOnly(true);
                eventually(() ->
                        cluster.read(connection, 0).port() == cluster.replica().port());
                connection.setSchema("pg_catalog");
                // With a statement open, a setting is sent at once.
                connection.createStatement();
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            }
            // The new name has to be looked up on that connection.
            Sandbox.execute(pool, "CREATE VIEW whereabouts AS SELECT inet_server_port() AS port");
            eventually(() -> pool.read("SELECT port FROM whereabouts", row -> row.getInt(1))
                    .contains(cluster.replica().port()));
        }
    }

    @Test
    @ResourceLock(CLUSTER)
    void aCommitThatIsNotYetOnDiskIsSeenAndWalThatCommitsNothingHoldsNoReadBack() throws Exception {
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            pool.setConnectionInitSql("SET synchronous_commit = off");
            for (long value = 1; value <= 3; value++) {
                cluster.awaitReadsOn(pool, cluster.replica());
                Cluster.write(pool, 5, value);
                assertThat(cluster.read(pool, 5).value()).isEqualTo(value);
            }
            cluster.awaitReadsOn(pool, cluster.replica());
            Cluster.pause(cluster.replica(), true);
            try (Connection open = pool.getConnection()) {
                open.setAutoCommit(false);
                Db.execute(open, "UPDATE counter SET n = 9 WHERE id = 5");
                cluster.awaitReadsOn(pool, cluster.replica());
            } finally {
                Cluster.pause(cluster.replica(), false);
            }
        }
    }

    @Test
    @Execution(CONCURRENT)
    @ResourceLock(value = CLUSTER, mode = READ)
    void aStandbyOfAnotherClusterIsLeftOut() throws Exception {
        try (MillpondDataSource pool = pool(Mode.PLAIN, cluster.replica().url())) {
            pool.setJdbcUrl(PostgresServer.shared().url());
            awaitState(pool, State.FOREIGN);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aReplicaOfAnotherMySqlClusterIsLeftOut() throws Exception {
        try (var other = new Cluster(false, 1);
                MariaDbServer ours = MariaDbServer.startPrimary();
                MillpondDataSource pool = other.pool(Db.MARIADB, Mode.PLAIN)) {
            ours.execute("CREATE TABLE one (n int)");
            pool.setJdbcUrl(ours.url());
            awaitState(pool, State.FOREIGN);
        }
    }

    @Test
    @ResourceLock(CLUSTER)
    void withoutPositionsThePrimaryServesUnlessStalenessIsAccepted() throws Exception {
        SqlServer replica = cluster.replica();
        cluster.primary.execute("REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn FROM PUBLIC");
        try (MillpondDataSource strict = pool(Mode.PLAIN, replica.url());
                MillpondDataSource lax = pool(Mode.PLAIN, replica.url())) {
            awaitState(strict, State.NO_POSITION);
            assertThat(cluster.read(strict, 0).port()).isEqualTo(cluster.primary.port());
            assertThat(strict.fallbacks()).containsEntry(FallbackReason.NO_POSITION, 1L);
            eventually(() -> !logOf(strict).isEmpty());
            assertThat(logOf(strict)).singleElement().asString().contains("replicaLag", "permission denied");

            lax.setReplicaLag(60_000);
            cluster.awaitReadsOn(lax, replica);
            lax.catchUp(strict.position());
            assertThat(cluster.read(lax, 0).port()).isEqualTo(cluster.primary.port());
        } finally {
            cluster.primary.execute("GRANT EXECUTE ON FUNCTION pg_current_wal_insert_lsn TO PUBLIC");
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aServerWithGtidsOffIsNamedAsSuch() throws Exception {
        try (MariaDbServer readOnly = MariaDbServer.start("read_only");
                MillpondDataSource pool = Db.MARIADB.pool(1)) {
            pool.setReplicaUrls(List.of(readOnly.url()));
            awaitState(pool, State.NO_POSITION);
            eventually(() -> !logOf(pool).isEmpty());
            assertThat(logOf(pool)).singleElement().asString().contains("log_bin");
        }
    }

    @Test
    void urlsAreCheckedAndMayHoldCommas() {
        var pool = new MillpondDataSource();
        pool.set("replica-urls", "jdbc:mariadb://a/x?sessionVariables=a=1,b=2, jdbc:mariadb://b/x,");
        pool.set("replica-lag", "2s");
        assertThat(pool.getReplicaUrls())
                .containsExactly("jdbc:mariadb://a/x?sessionVariables=a=1,b=2", "jdbc:mariadb://b/x");
        assertThat(pool.getReplicaLag()).isEqualTo(2_000);

        assertThatThrownBy(() -> pool.set("replicaUrls", "jdbc:mariadb://a/x, mariadb://u:hush@b/x"))
                .hasMessageContaining("replicaUrls")
                .hasMessageNotContaining("hush");
        assertThatThrownBy(() -> pool.setReplicaLag(-1)).hasMessageContaining("replicaLag");
    }
}
