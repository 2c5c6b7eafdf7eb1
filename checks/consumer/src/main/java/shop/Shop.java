package shop;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.micrometer.PoolMetrics;
import dev.millpond.redis.MillpondRedis;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.management.ObjectName;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/** Uses the libraries for Java 21 as an application would. The arguments are a properties file for PostgreSQL and a Redis URL. */
public final class Shop {
    private static final List<Integer> NUMBERS =
            IntStream.range(0, 1_024).boxed().toList();

    public static void main(String[] args) throws Exception {
        database(Path.of(args[0]));
        try (var redis = MillpondRedis.builder()
                .uri(args[1])
                .timeout(Duration.ofMinutes(1))
                .build()) {
            expect("Redis", NUMBERS, forEachNumber(n -> {
                redis.set("n" + n, n.toString());
                return Integer.valueOf(redis.get("n" + n));
            }));
        }
    }

    private static void database(Path settings) throws Exception {
        var registry = new SimpleMeterRegistry();
        try (var db = MillpondDataSource.builder().load(settings).build();
                var recording = new Recording()) {
            db.forEachPool(PoolMetrics.in(registry));
            recording.start();
            expect("connections", NUMBERS, forEachNumber(n -> query(db, "SELECT " + n)));
            expect(
                    "reads",
                    NUMBERS,
                    forEachNumber(
                            n -> db.readOne("SELECT ?", row -> row.getInt(1), n).orElseThrow()));

            // Only the pool's socket factory, which the driver loads by name, can see this before the next query.
            db.fill();
            try (var holder = db.getConnection()) {
                holder.createStatement().execute("SELECT 1");
                query(
                        db,
                        "SELECT count(pg_terminate_backend(pid, 10000))::int FROM pg_stat_activity"
                                + " WHERE usename = current_user AND pid <> pg_backend_pid()");
                holder.createStatement().execute("SELECT 1");
            }
            expect(
                    "meters",
                    true,
                    registry.get("millpond.pool.reconnects")
                                    .tag("pool", "shop")
                                    .counter()
                                    .count()
                            > 0);
            expect(
                    "JMX",
                    10,
                    ManagementFactory.getPlatformMBeanServer()
                            .getAttribute(new ObjectName("dev.millpond:type=Pool,name=shop"), "MaximumSize"));
            recording.dump(Path.of("shop.jfr"));
            expect(
                    "Flight Recorder",
                    true,
                    RecordingFile.readAllEvents(Path.of("shop.jfr")).stream()
                            .anyMatch(event -> event.getEventType().getName().equals("dev.millpond.Reconnect")));
        }
    }

    private interface Task {
        int run(Integer number) throws Exception;
    }

    /** Runs the task on a virtual thread for each number, all at once. */
    private static List<Integer> forEachNumber(Task task) throws Exception {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<Integer>> running =
                    NUMBERS.stream().map(n -> threads.submit(() -> task.run(n))).toList();
            List<Integer> results = new ArrayList<>();
            for (Future<Integer> result : running) {
                results.add(result.get());
            }
            return results;
        }
    }

    private static int query(MillpondDataSource db, String sql) throws Exception {
        try (var connection = db.getConnection();
                var rows = connection.createStatement().executeQuery(sql)) {
            rows.next();
            return rows.getInt(1);
        }
    }

    static void expect(String what, Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError(what + ": expected " + expected + ", but got " + actual);
        }
    }
}
