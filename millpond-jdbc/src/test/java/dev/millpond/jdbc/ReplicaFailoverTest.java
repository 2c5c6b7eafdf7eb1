package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.jdbc.Cluster.Seen;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.pool.Pool;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The primary's address moves to a promoted standby, while the old primary and its replica live on. */
class ReplicaFailoverTest {
    private static final Logger LOGGER = Logger.getLogger("dev.millpond.jdbc");
    private static final Queue<String> LOG = new ConcurrentLinkedQueue<>();

    private static Cluster cluster;

    private PostgresServer next;
    private FaultRelay address;
    private MillpondDataSource pool;

    @BeforeAll
    static void startCluster() {
        LOGGER.setFilter(entry -> LOG.add(entry.getMessage()));
        cluster = new Cluster(true, 1);
    }

    @AfterAll
    static void stopCluster() {
        LOGGER.setFilter(null);
        cluster.close();
    }

    @BeforeEach
    void start() {
        next = ((PostgresServer) cluster.primary).startStandby();
        address = FaultRelay.to(cluster.primary);
        pool = cluster.pool(Db.POSTGRESQL, Mode.PLAIN);
        pool.setJdbcUrl(next.url(address));
    }

    @AfterEach
    void stop() {
        pool.close();
        address.close();
        next.close();
    }

    private void assertTheWriteIsReadBack() throws SQLException {
        assertThat(cluster.read(pool, 6)).isEqualTo(new Seen(1, next.port()));
    }

    private void awaitTheReplicaLeftOut() throws SQLException {
        pool.getConnection().close();
        eventually(() -> pool.replicas().getFirst().state() == State.FOREIGN);
    }

    @Test
    void aStandbyOfTheFormerPrimaryIsLeftOut() throws Exception {
        cluster.awaitReadsOn(pool, cluster.replica());

        next.promote();
        address.switchTo(next);
        pool.evictAll();
        Cluster.write(pool, 6, 1);

        assertTheWriteIsReadBack();
        awaitTheReplicaLeftOut();
        eventually(() -> LOG.stream()
                .anyMatch(line -> line.contains(pool.getPoolName() + "-replica-1 ")
                        && line.contains("has not followed a failover")));
    }

    @Test
    void aLoginToTheFormerPrimaryThatEndsLateDoesNotHideTheFailover() throws Exception {
        try (Connection former = cluster.primary.connect()) {
            pool.setMinimumIdle(1);
            pool.setConnectionInitSql("SELECT pg_advisory_xact_lock_shared(7)");
            cluster.awaitReadsOn(pool, cluster.replica());
            next.promote();
            Db.execute(former, "SELECT pg_advisory_lock(7)");
            pool.evictAll();
            eventually(() ->
                    !"0".equals(Db.query(former, "SELECT count(*) FROM pg_locks WHERE objid = 7 AND NOT granted")));

            address.switchTo(next);
            pool.evictAll();
            Cluster.write(pool, 6, 1);
            Db.execute(former, "SELECT pg_advisory_unlock(7)");
            eventually(() -> pool.stats().opening() == 0);

            assertTheWriteIsReadBack();
            awaitTheReplicaLeftOut();
        }
    }

    @Test
    void aLoginThatBeganEarlyAndReachesTheNewPrimaryShowsTheFailover() throws Exception {
        var stallsNext = new AtomicBoolean();
        var mayLogIn = new CompletableFuture<Boolean>();
        pool.setMaximumPoolSize(2);
        pool.setCredentialsProvider(() -> {
            if (stallsNext.getAndSet(false)) {
                mayLogIn.join();
            }
            return new Credentials(next.user(), next.password());
        });
        pool.fill();
        cluster.awaitReadsOn(pool, cluster.replica());
        pool.fill();
        next.promote();
        var pools = new ArrayList<Pool<?>>();
        pool.forEachPool(pools::add);
        stallsNext.set(true);
        pools.getFirst().evictAll();

        try (Connection onFormer = pool.getConnection()) {
            assertThat(cluster.read(onFormer, 0).port()).isEqualTo(cluster.primary.port());
            address.switchTo(next);
            mayLogIn.complete(true);
            Cluster.write(pool, 6, 1);

            assertTheWriteIsReadBack();
        }
    }

    @Test
    void anInstanceThatOnlyReadsNoticesAFailoverThatItsReplicaHasMissed() throws Exception {
        pool.setConnectionSharing(true);
        pool.fill();
        cluster.awaitReadsOn(pool, cluster.replica());

        next.promote();
        address.switchTo(next);
        address.cutAll();
        next.execute("UPDATE counter SET n = 7 WHERE id = 11");

        eventually(() -> pool.read(cluster.select(11), Seen::of).contains(new Seen(7, next.port())));
    }
}
