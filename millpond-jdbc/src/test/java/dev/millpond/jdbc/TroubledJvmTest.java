package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.ChildJvm;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.Trouble;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Data sources on PostgreSQL, each case in a JVM of its own. */
@EnabledOnOs(OS.LINUX)
class TroubledJvmTest {
    enum Case {
        BUSY_CARRIERS,
        STACK_OVERFLOW,
        MANY_POOLS
    }

    private static List<String> login;

    @ParameterizedTest
    @EnumSource
    void poolsCarryOn(Case trouble) throws Exception {
        PostgresServer server = PostgresServer.shared();
        ChildJvm.run(
                getClass(),
                List.of(Trouble.ONE_CARRIER, "-Xss256k", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
                trouble.name(),
                server.url(),
                server.user(),
                server.password());
    }

    public static void main(String[] arguments) throws Exception {
        login = List.of(arguments).subList(1, 4);
        switch (Case.valueOf(arguments[0])) {
            case BUSY_CARRIERS -> busyCarriers();
            case STACK_OVERFLOW -> stackOverflow();
            case MANY_POOLS -> manyPools();
        }
    }

    private static MillpondDataSource pool(int size) {
        var pool = new MillpondDataSource();
        pool.setJdbcUrl(login.get(0));
        pool.setUsername(login.get(1));
        pool.setPassword(login.get(2));
        pool.setMaximumPoolSize(size);
        return pool;
    }

    private static void echo(Connection connection, int value) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement("SELECT ?")) {
            statement.setInt(1, value);
            try (ResultSet rows = statement.executeQuery()) {
                if (!rows.next() || rows.getInt(1) != value) {
                    throw new AssertionError("Another query's reply");
                }
            }
        }
    }

    private static void echo(MillpondDataSource pool, int value) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            echo(connection, value);
        }
    }

    private static void assertWhole(MillpondDataSource pool, int size) throws SQLException {
        var all = new ArrayList<Connection>();
        while (all.size() < size) {
            all.add(pool.getConnection());
            echo(all.getLast(), all.size());
        }
        pool.setConnectionTimeout(1_000);
        assertThatThrownBy(pool::getConnection).isInstanceOf(SQLTransientConnectionException.class);
        for (Connection connection : all) {
            connection.close();
        }
    }

    private static void busyCarriers() throws Exception {
        try (MillpondDataSource pool = pool(2);
                var threads = Executors.newCachedThreadPool()) {
            echo(pool, 0);
            Trouble.takeCarriers();
            Callable<Boolean> caller = () -> {
                for (int i = 0; i < 50; i++) {
                    try (Connection connection = pool.getConnection()) {
                        echo(connection, i);
                        if (i % 10 == 0) {
                            connection.createStatement().execute("CREATE TEMP TABLE left_behind (n int)");
                        }
                    }
                }
                return true;
            };
            for (Future<Boolean> result : threads.invokeAll(Collections.nCopies(8, caller))) {
                result.get();
            }
            assertWhole(pool, 2);
        }
    }

    private static void stackOverflow() throws Exception {
        try (MillpondDataSource pool = pool(4)) {
            echo(pool, 0);
            for (int i = 0; i < 100; i++) {
                assertThat(runAway(pool, 150 + i)).isNegative();
            }
            assertWhole(pool, 4);
        }
    }

    /** Starts the recursion that queries some frames from the end of the stack, to save time. Negative once it has. */
    private static int runAway(MillpondDataSource pool, int frames) {
        int below;
        try {
            below = runAway(pool, frames);
        } catch (StackOverflowError end) {
            return 0;
        }
        if (below == frames) {
            try {
                queryForEver(pool, 0);
            } catch (StackOverflowError | SQLException e) {
                return -1;
            }
        }
        return below < 0 ? below : below + 1;
    }

    @SuppressWarnings("InfiniteRecursion")
    private static void queryForEver(MillpondDataSource pool, int depth) throws SQLException {
        echo(pool, depth);
        queryForEver(pool, depth + 1);
    }

    private static void manyPools() throws Exception {
        int count = 30;
        var pools = new ArrayList<MillpondDataSource>();
        pools.add(pool(1));
        echo(pools.getLast(), 0);
        long descriptors = Trouble.descriptors();
        long heap = heapInUse();
        while (pools.size() <= count) {
            pools.add(pool(1));
            echo(pools.getLast(), 1);
        }
        await().atMost(Duration.ofSeconds(20)).until(() -> Trouble.descriptors() - descriptors <= count + 4);
        assertThat(Trouble.millpondThreads()).isLessThan(count / 2);
        assertThat((heapInUse() - heap) / count).isLessThan(50_000);
        pools.forEach(MillpondDataSource::close);
        await().atMost(Duration.ofSeconds(20)).until(() -> Trouble.millpondThreads() == 0);
    }

    private static long heapInUse() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }
}
