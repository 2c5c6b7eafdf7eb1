package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.jdbc.Cluster.Seen;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.testkit.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Execution;

/** Pairs of a write and then a read from another thread, while everything that can happen to a replica does. */
class ReplicaProofTest {
    @Test
    @Timeout(600)
    @Execution(CONCURRENT)
    void noReadIsStaleOrFailsOnPostgres() throws Exception {
        prove(Db.POSTGRESQL, 70_000);
    }

    @Test
    @Timeout(3600) // An emulated server is slow. Every wait inside has a limit of its own.
    @Execution(CONCURRENT)
    void noReadIsStaleOrFailsOnMySql() throws Exception {
        prove(Db.MARIADB, 30_000);
    }

    private static void prove(Db db, int pairs) throws Exception {
        try (var cluster = new Cluster(db == Db.POSTGRESQL, 2);
                var load = new Pairs(cluster, db)) {
            SqlServer first = cluster.replicas.get(0);
            SqlServer second = cluster.replicas.get(1);
            int phase = pairs / 8;
            load.awaitReadsOn(first);
            load.awaitReadsOn(second);
            load.run(phase);

            Cluster.delay(first, true);
            Cluster.delay(second, true);
            load.run(phase);
            Cluster.delay(first, false);
            Cluster.delay(second, false);
            load.awaitReadsOn(first);

            Cluster.pause(first, true);
            load.run(phase);
            Cluster.pause(second, true);
            load.awaitStates(State.BEHIND, State.BEHIND);
            Cluster.pause(first, false);
            Cluster.pause(second, false);
            load.awaitReadsOn(first);
            load.awaitReadsOn(second);

            first.kill();
            load.run(phase);
            first.restart();
            load.awaitReadsOn(first);

            Cluster.promote(second);
            load.awaitStates(State.READY, State.PROMOTED);
            long onPromoted = load.readsOn(second);
            load.run(Math.max(phase, pairs - load.done.get()));
            assertThat(load.readsOn(second) - onPromoted).isLessThanOrEqualTo(Cluster.ROWS);
            load.awaitReadsOn(first);

            assertThat(load.faults).isEmpty();
            assertThat(load.done.get()).isGreaterThanOrEqualTo(pairs);
        }
    }

    /** Each row has a writer, which cycles through the ways to commit and to read. */
    private static final class Pairs implements AutoCloseable {
        final AtomicLong done = new AtomicLong();
        final Queue<Object> faults = new ConcurrentLinkedQueue<>();

        private final Cluster cluster;
        private final List<MillpondDataSource> pools = new ArrayList<>();
        private final Map<Integer, AtomicLong> readsByPort = new ConcurrentHashMap<>();
        private final ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        private final AtomicBoolean running = new AtomicBoolean(true);

        /** Writes pause while this is set, as a replica that has fallen behind at full load may never catch up. */
        private volatile boolean gentle;

        Pairs(Cluster cluster, Db db) {
            this.cluster = cluster;
            for (Mode mode : Mode.values()) {
                pools.add(cluster.pool(db == Db.MARIADB && mode == Mode.SHARING ? Db.MYSQL : db, mode));
            }
            for (int id = 0; id < Cluster.ROWS; id++) {
                int row = id;
                threads.execute(() -> repeat(pools.get(row % pools.size()), row));
            }
        }

        private void repeat(MillpondDataSource pool, int id) {
            try {
                int naps = 1;
                for (long value = 1; running.get(); value++) {
                    write(pool, id, value);
                    boolean direct = value % 3 == 0;
                    Seen seen = threads.submit(() -> direct
                                    ? pool.readOne(cluster.select(id), Seen::of).orElseThrow()
                                    : cluster.read(pool, id))
                            .get();
                    if (seen.value() != value) {
                        faults.add("Wrote " + value + ", then read " + seen);
                    }
                    readsByPort
                            .computeIfAbsent(seen.port(), unused -> new AtomicLong())
                            .incrementAndGet();
                    done.incrementAndGet();
                    // Ever longer while no replica keeps up, since a slow one may apply only a few commits a second.
                    naps = gentle && seen.port() == cluster.primary.port() ? Math.min(2 * naps, 32) : 1;
                    for (int i = 0; i < naps && gentle; i++) {
                        Thread.sleep(50);
                    }
                }
            } catch (Exception e) {
                if (running.get()) {
                    faults.add(e);
                }
            }
        }

        private static void write(MillpondDataSource pool, int id, long value) throws SQLException {
            if (value % 4 != 0) {
                Cluster.write(pool, id, value);
                return;
            }
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                Cluster.write(connection, id, value);
                connection.commit();
            }
        }

        long readsOn(SqlServer server) {
            return readsByPort.getOrDefault(server.port(), new AtomicLong()).get();
        }

        void run(long pairs) {
            long target = done.get() + pairs;
            await(() -> done.get() >= target);
        }

        void awaitReadsOn(SqlServer server) {
            long target = readsOn(server) + 100;
            awaitGently(() -> readsOn(server) >= target);
        }

        void awaitStates(State... states) {
            awaitGently(() -> pools.stream()
                    .allMatch(pool -> pool.replicas().stream()
                            .map(ReplicaStats::state)
                            .toList()
                            .equals(List.of(states))));
        }

        private void awaitGently(Callable<Boolean> condition) {
            gentle = true;
            await(condition);
            gentle = false;
        }

        private void await(Callable<Boolean> condition) {
            Sandbox.within(Duration.ofMinutes(3), () -> !faults.isEmpty() || condition.call());
            assertThat(faults).isEmpty();
        }

        @Override
        public void close() {
            running.set(false);
            threads.close();
            eventually(() -> pools.stream().allMatch(pool -> pool.stats().active() == 0));
            pools.forEach(MillpondDataSource::close);
        }
    }
}
