package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.NothingDriver;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a pool that has never connected waits for. */
@Execution(CONCURRENT)
class FirstLoginTest {
    /** Takes URLs as Testcontainers' driver does. */
    public static final class ContainerDriver extends org.postgresql.Driver {
        @Override
        public boolean acceptsURL(String url) {
            return url.startsWith("jdbc:tc:");
        }

        @Override
        public Connection connect(String url, Properties properties) throws SQLException {
            return super.connect(url.replace("jdbc:tc:", "jdbc:"), properties);
        }
    }

    @Test
    void aShortConnectionTimeoutStartsAfterTheFirstLogin() throws Exception {
        var db = NothingDriver.script(call -> {
            if (call.equals("Driver.connect")) {
                Thread.sleep(1_000); // The login's own duration.
            }
        });
        try (db;
                var pool = MillpondDataSource.builder()
                        .url(db.url())
                        .maximumPoolSize(1)
                        .connectionTimeout(Duration.ofMillis(250))
                        .build()) {
            pool.setInitializationFailTimeout(600_000);
            var served = new AtomicInteger();
            Caller.allSucceed(Caller.crowd(3, () -> {
                if (catchThrowable(pool::getConnection) instanceof SQLException refusal) {
                    assertThat(refusal.getMessage()).contains("1 active");
                } else {
                    served.incrementAndGet();
                }
            }));
            assertThat(served).hasValue(1);
            pool.close(Duration.ZERO);
        }
    }

    @Test
    void initializationFailTimeoutWaitsForAServerThatIsStillBeingSetUp() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("ALTER ROLE $box NOLOGIN");
            MillpondDataSource pool = box.pool(1);
            pool.setInitializationFailTimeout(600_000);
            Caller first = Caller.start(() -> pool.getConnection().close());
            Caller reader = Caller.start(() -> pool.read(Duration.ofMinutes(10), "SELECT 1", row -> row.getInt(1)));
            eventually(() -> pool.stats().openFailures() >= 2);
            box.admin("ALTER ROLE $box LOGIN");
            first.succeeds();
            reader.succeeds();
        }
    }

    @Test
    void aRejectedLoginIsTriedOnceASecondUntilInitializationFailTimeoutHasPassed() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            box.admin("ALTER ROLE $box NOLOGIN");
            MillpondDataSource pool = box.pool(1);
            pool.setInitializationFailTimeout(2_500);
            long started = System.nanoTime();
            assertThatThrownBy(pool::getConnection).hasMessageContainingAll("could not open", "not permitted");
            assertThat(Duration.ofNanos(System.nanoTime() - started)).isGreaterThan(Duration.ofSeconds(1));
            assertThat(pool.stats().openFailures()).isLessThanOrEqualTo(4);
        }
    }

    @ParameterizedTest
    @CsvSource({"TCP, 600000", "WRAPPED_DATA_SOURCE, 0"})
    void aReadKeepsToItsOwnTimeout(Route route, long initializationFailTimeout) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            relay.swallowLogins(Integer.MAX_VALUE);
            MillpondDataSource pool = box.pool(1, route, relay.port());
            pool.setConnectionTimeout(600_000);
            pool.setInitializationFailTimeout(initializationFailTimeout);
            assertThatThrownBy(() -> pool.read(Duration.ofSeconds(2), "SELECT 1", row -> row.getInt(1)))
                    .isInstanceOf(SQLTimeoutException.class)
                    .matches(late -> initializationFailTimeout == 0 || late.getCause() instanceof SQLException);
        }
    }

    @Test
    void aReadKeepsToItsOwnTimeoutWhileOnlyALoginCanTellTheDriver() throws Exception {
        var mayLogIn = new CountDownLatch(1);
        var db = NothingDriver.script(call -> {
            if (call.equals("Driver.connect")) {
                mayLogIn.await();
            }
        });
        try (db;
                var pool = MillpondDataSource.builder()
                        .url(db.url())
                        .maximumPoolSize(1)
                        .build()) {
            pool.setConnectionTimeout(600_000);
            pool.setInitializationFailTimeout(0);
            Throwable late = Caller.start(() -> pool.read(Duration.ofMillis(100), "SELECT 1", row -> 1))
                    .failure();
            mayLogIn.countDown();
            assertThat(late)
                    .isInstanceOf(SQLTimeoutException.class)
                    .hasMessageContaining("within its 100 ms")
                    .hasCauseInstanceOf(SQLException.class);
            assertThat(pool.read(Duration.ofMinutes(10), "SELECT 1", row -> 1)).containsExactly(1);
        }
    }

    @Test
    void aLoginThatStartsAContainerIsNotGivenUp() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            relay.delayLogins(Duration.ofSeconds(3));
            MillpondDataSource pool = box.pool(1, relay);
            pool.setJdbcUrl(pool.getJdbcUrl().replace("jdbc:", "jdbc:tc:"));
            pool.setDriverClassName(ContainerDriver.class.getName());
            pool.setConnectionTimeout(1_000);
            assertThat(Sandbox.query(pool, "SELECT 7")).isEqualTo("7");
            assertThat(pool.stats().openFailures()).isZero();
        }
    }
}
