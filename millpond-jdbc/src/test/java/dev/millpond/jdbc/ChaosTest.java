package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Runs a {@link Bank} through each driver at once, each on its own server. {@code -Dmillpond.soak=PT10M} sets the total
 * time and adds a check that memory stays flat. {@code -Dmillpond.seed=7} picks other faults and other work.
 */
class ChaosTest {
    private static final String SOAK = System.getProperty("millpond.soak");
    private static final long SEED = Long.getLong("millpond.seed", 1);
    private static final Duration EACH =
            Duration.parse(SOAK == null ? "PT10S" : SOAK).dividedBy(Bank.Mode.values().length);
    private static final int HEAP_SAMPLES = 20;
    /** Above the noise of stacks and buffers in use. */
    private static final long MOST_GROWTH = 4 << 20;

    private static final List<Sandbox> SERVERS = new CopyOnWriteArrayList<>();

    @BeforeAll
    static void startServers() throws InterruptedException {
        Caller.allSucceed(Stream.of(Db.POSTGRESQL, Db.MARIADB, Db.MYSQL)
                .map(db -> new Caller(Thread.ofPlatform(), () -> SERVERS.add(start(db))))
                .toList());
    }

    /** A standby has to find its way back after each of the primary's restarts. */
    private static Sandbox start(Db db) throws SQLException {
        return db == Db.POSTGRESQL
                ? Sandbox.withOwnServer(db, "wal_keep_size=256MB", "wal_retrieve_retry_interval=50ms")
                : Sandbox.withOwnServer(db);
    }

    @AfterAll
    static void stopServers() throws SQLException {
        for (Sandbox box : SERVERS) {
            box.close();
        }
    }

    @ParameterizedTest
    @EnumSource
    @Timeout(value = 1, unit = TimeUnit.DAYS) // A soak may be any length. Every wait inside has a limit of its own.
    void nothingIsLostOrRepeated(Bank.Mode mode) throws Exception {
        List<Caller> banks = SERVERS.stream()
                .filter(box -> mode != Bank.Mode.PIPELINING_WITH_A_REPLICA || box.db == Db.POSTGRESQL)
                .map(box -> new Caller(Thread.ofPlatform(), () -> new Bank(box, mode, SEED).run(EACH)))
                .toList();
        List<Long> heap = SOAK == null ? List.of() : sampleHeap();
        for (Caller bank : banks) {
            bank.thread.join(Duration.ofMinutes(3));
        }
        Caller.allSucceed(banks);
        if (SOAK != null) {
            System.out.println(mode + ": live heap in KB "
                    + heap.stream().map(bytes -> bytes >> 10).toList());
            // The first quarter is warm-up.
            long early = median(heap.subList(HEAP_SAMPLES / 4, HEAP_SAMPLES / 2));
            long late = median(heap.subList(HEAP_SAMPLES * 3 / 4, HEAP_SAMPLES));
            assertThat(late - early).as("growth of the live heap").isLessThan(MOST_GROWTH);
        }
    }

    private static long median(List<Long> samples) {
        var sorted = new ArrayList<>(samples);
        Collections.sort(sorted);
        return sorted.get(sorted.size() / 2);
    }

    private static List<Long> sampleHeap() throws InterruptedException {
        var samples = new ArrayList<Long>();
        long start = System.nanoTime();
        for (int i = 1; i <= HEAP_SAMPLES; i++) {
            TimeUnit.NANOSECONDS.sleep(start + EACH.toNanos() / HEAP_SAMPLES * i - System.nanoTime());
            System.gc();
            samples.add(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
        }
        return samples;
    }
}
