package dev.millpond.jdbc;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.jdbc.Playground.Driver;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;

/**
 * Plays a {@link ReplicaPlayer}'s sequences on raw connections to the primary, and through a pool that has the replica too.
 *
 * <p>{@code -Dmillpond.sequences=500} searches further, and {@code -Dmillpond.seed} says where to begin. That also finds a
 * quirk which the pool does not copy: MariaDB's driver skips a commit while the transaction's first result is streaming.
 */
final class ReplicaGame {
    private static final int SEQUENCES = Integer.getInteger("millpond.sequences", 10);
    private static final int FIRST_SEED = Integer.getInteger("millpond.seed", 0);
    private static final int STEPS = 40;

    private final Cluster cluster;
    private final Sandbox box;
    private final Playground ground;
    private final MillpondDataSource pool;
    private boolean lagging;

    private ReplicaGame(Cluster cluster, Sandbox box, Playground ground, MillpondDataSource pool) {
        this.box = box;
        this.cluster = cluster;
        this.ground = ground;
        this.pool = pool;
    }

    /** The shortest example of each difference. */
    static Collection<String> differences(Cluster cluster, Db db, Mode mode) throws Exception {
        var box = new Sandbox(db, cluster.primary);
        try (var ground = new Playground(Driver.valueOf(db.name()), Way.DIRECT, box);
                MillpondDataSource pool = ground.pool()) {
            // The replica has to know the new user before the pool logs in there.
            Sandbox.eventually(() -> hasTables(cluster, box));
            pool.setMaximumPoolSize(2);
            // How long each read waits while its connection is bound to a lagging replica.
            pool.setValidationTimeout(1_000);
            pool.setReplicaUrls(List.of(box.url(cluster.replica().port())));
            pool.setConnectionSharing(mode == Mode.SHARING);
            pool.setPipelining(mode == Mode.PIPELINING);
            return new ReplicaGame(cluster, box, ground, pool).compare();
        }
    }

    private static boolean hasTables(Cluster cluster, Sandbox box) {
        String count =
                "SELECT count(*) FROM information_schema.tables WHERE table_name = 'lobs' AND table_schema = '%s'"
                        .formatted(box.name);
        return cluster.replica().queryLong(count) == 1;
    }

    private Collection<String> compare() throws Exception {
        Map<String, String> differences = new TreeMap<>();
        for (int seed = FIRST_SEED; seed < FIRST_SEED + SEQUENCES; seed++) {
            List<String> expected = play(ground::connect, seed, false);
            List<String> actual = play(pool::getConnection, seed, true);
            int first = Arrays.mismatch(expected.toArray(), actual.toArray());
            if (first >= 0 && !isAllowed(expected.subList(0, first), expected.get(first), actual.get(first))) {
                String what = "expected <%s> but got <%s>".formatted(expected.get(first), actual.get(first));
                String example = "%n%s%n  with seed %d, after %s".formatted(what, seed, expected.subList(0, first));
                differences.merge(what, example, (one, other) -> one.length() <= other.length() ? one : other);
            }
        }
        return differences.values();
    }

    private static boolean isAllowed(List<String> before, String expected, String actual) {
        String past = String.join("\n", before);
        // As the manual says, a snapshot can bind a connection to its replica.
        boolean bound = past.contains("setIsolation " + Connection.TRANSACTION_REPEATABLE_READ)
                && actual.matches(".*: error (25006|40001) 0");
        // Drivers let a write pass, or refuse it, by how their transaction began, and a move to the primary begins
        // another.
        String write = "(insert|batch): (ok|error 25006.*)";
        boolean begunAgain = expected.matches(write)
                && actual.matches(write)
                && (past.contains("kept LOB") || past.contains("at once"));
        // A cursor or an open LOB that has outlived its transaction fails, and aborts the next one if it shares the
        // session.
        boolean outlived = expected.contains("error 42704") || past.contains("error 34000");
        return bound || begunAgain || outlived;
    }

    private List<String> play(Callable<Connection> source, int seed, boolean pooled) throws Exception {
        var world = new ReplicaPlayer.World() {
            @Override
            public void write() throws Exception {
                execute(source, "UPDATE item SET n = n + 1");
            }

            @Override
            public void setLagging(boolean lagging) {
                if (pooled) {
                    lag(lagging);
                }
            }
        };
        String lob = ground.driver.isMySqlFamily() ? "'abc'" : "lo_from_bytea(0, 'abc')";
        // Were PostgreSQL to prune old rows during a snapshot, the standby would stop replaying.
        box.admin("TRUNCATE $box.item");
        execute(source, "INSERT INTO item VALUES (1, 1), (2, 2), (3, 3)", "INSERT INTO lobs (b) VALUES (" + lob + ")");
        world.setLagging(false);
        Connection connection = source.call();
        var random = new Random(seed * 7919L);
        try {
            return ground.play(
                    connection, !pooled, () -> new ReplicaPlayer(ground, connection, random, world).steps(STEPS));
        } finally {
            world.setLagging(false);
        }
    }

    private static void execute(Callable<Connection> source, String... statements) throws Exception {
        try (Connection connection = source.call()) {
            for (String sql : statements) {
                Db.execute(connection, sql);
            }
        }
    }

    /** Once it has stopped lagging, reads go to the replica again. */
    private void lag(boolean wanted) {
        if (lagging != wanted) {
            Cluster.pause(cluster.replica(), wanted);
            lagging = wanted;
        }
        if (!lagging) {
            Sandbox.eventually(() -> readersPort() == cluster.replica().port());
        }
    }

    private int readersPort() throws SQLException {
        String port = ground.driver.isMySqlFamily() ? "@@global.port" : "inet_server_port()";
        return pool.read("SELECT " + port, row -> row.getInt(1)).getFirst();
    }
}
