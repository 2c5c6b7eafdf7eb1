package shop;

import dev.millpond.coroutine.Co;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.micrometer.PoolMetrics;
import dev.millpond.net.Client;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.redis.MillpondRedis;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import javax.management.ObjectName;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/** Uses each library as an application would. The arguments are a properties file for PostgreSQL and a Redis URL. */
public final class Shop {
    private static final List<Integer> NUMBERS =
            IntStream.range(0, 1_024).boxed().toList();

    public static void main(String[] args) throws Exception {
        database(Path.of(args[0]));
        try (var redis = MillpondRedis.create(args[1])) {
            expect("Redis", NUMBERS, Co.map(NUMBERS, n -> {
                redis.set("n" + n, n.toString());
                return Integer.valueOf(redis.get("n" + n));
            }));
        }
        try (var lock = ProcessLocks.mutex(Path.of("shop.lock"))) {
            expect("lock", true, lock.tryLock());
            lock.unlock();
        }
        Framing lines = Framing.delimiter("\n");
        try (var server = Server.builder()
                        .bind("127.0.0.1", 0)
                        .framing(lines)
                        .onReceive((connection, message) -> connection.sendFrame(message))
                        .start();
                var client =
                        Client.tcp("127.0.0.1", server.port()).framing(lines).connect()) {
            expect("server", "hello", client.request("hello"));
        }
    }

    private static void database(Path settings) throws Exception {
        var registry = new SimpleMeterRegistry();
        try (var db = MillpondDataSource.builder().load(settings).build();
                var recording = new Recording()) {
            db.forEachPool(PoolMetrics.in(registry));
            recording.start();
            expect("connections", NUMBERS, Co.map(NUMBERS, n -> query(db, "SELECT " + n)));
            expect(
                    "reads",
                    NUMBERS,
                    Co.map(
                            NUMBERS,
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

    private static int query(MillpondDataSource db, String sql) throws Exception {
        try (var connection = db.getConnection();
                var rows = connection.createStatement().executeQuery(sql)) {
            rows.next();
            return rows.getInt(1);
        }
    }

    private static void expect(String what, Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError(what + ": expected " + expected + ", but got " + actual);
        }
    }
}
