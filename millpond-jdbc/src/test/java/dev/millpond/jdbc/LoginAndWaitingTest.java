package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.NothingDriver;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoginAndWaitingTest {
    @OnEveryDriver
    void aHungFirstLoginIsGivenUpAndItsSocketClosed(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            List<Route> routes = List.of(Route.TLS, Route.OWN_SOCKET_FACTORY, Route.WRAPPED_DATA_SOURCE);
            Caller.allSucceed(routes.stream()
                    .map(route -> Caller.start(() -> {
                        FaultRelay relay = box.relay();
                        relay.swallowLogins(1);
                        MillpondDataSource pool = box.pool(1, route, relay.port());
                        pool.setConnectionTimeout(12_000); // Logins get a third of this.
                        assertThat(Sandbox.query(pool, "SELECT 7")).isEqualTo("7");
                        eventually(() -> relay.openFlows() == 1);
                    }))
                    .toList());
        }
    }

    @OnEveryDriver
    void aRejectedPasswordFailsAtOnceAndAProvidersNewOneHeals(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            var password = new AtomicReference<>(box.password);
            MillpondDataSource pool = box.pool(2);
            pool.setCredentialsProvider(() -> new Credentials(box.name, password.get()));
            pool.setConnectionTimeout(0); // For ever.
            Connection held = pool.getConnection();
            pool.fill();
            box.admin(box.pick("ALTER ROLE $box PASSWORD 'rotated'", "ALTER USER $box IDENTIFIED BY 'rotated'"));
            box.killSessions();
            assertThatThrownBy(() -> query(held, "SELECT 1")).isInstanceOf(SQLInvalidAuthorizationSpecException.class);
            password.set("rotated");
            eventually(() -> catchThrowable(() -> query(held, "SELECT 1")) == null);
            held.close();
            eventually(() -> pool.stats().idle() == 2);
        }
    }

    @OnEveryDriver
    void aFullServerLetsCallersWaitForTheConnectionsThereAre(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            box.admin(box.pick("ALTER ROLE $box CONNECTION LIMIT 1", "ALTER USER $box WITH MAX_USER_CONNECTIONS 1"));
            MillpondDataSource pool = box.pool(1);
            Connection held = pool.getConnection();
            pool.setMaximumPoolSize(3);
            Caller waiter = Caller.start(() -> Sandbox.query(pool, "SELECT 1"));
            eventually(() -> pool.stats().openFailures() >= 9);
            held.close();
            waiter.succeeds();
        }
    }

    @OnEveryDriver
    void oneDeadConnectionGetsItsSiblingsChecked(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(4);
            pool.fill();
            Connection held = box.own(pool.getConnection());
            box.killSessions();
            query(held, "SELECT 1");
            // Long before the keep-alive would find them.
            eventually(() -> box.sessions().size() == 4);
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"Driver.connect", "Connection.getAutoCommit", "Statement.execute", "Connection.clearWarnings"})
    @Execution(CONCURRENT)
    void aHundredFailuresAtAnyStepOfALoginCostNoCapacity(String step) throws Exception {
        var broken = new AtomicBoolean(true);
        var db = NothingDriver.script(call -> {
            if (call.equals(step) && broken.get()) {
                throw new SQLException("Out of order", "58000");
            }
        });
        try (var pool = MillpondDataSource.builder()
                .url(db.url())
                .connectionInitSql("SELECT 1")
                .build()) {
            assertThatThrownBy(pool::getConnection).hasMessageContainingAll("could not open", "Out of order");
            eventually(() -> {
                pool.evictAll(); // Makes the paced retry due.
                return pool.stats().openFailures() >= 100;
            });
            broken.set(false);
            pool.evictAll();
            eventually(() -> pool.stats().idle() == 10 && db.openConnections() == 10);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void callersPastTheWaiterLimitAreRefusedWhileTheRestWait() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            pool.setMaximumWaiters(100);
            Connection held = pool.getConnection();
            var refused = new CountDownLatch(9_900);
            List<Caller> crowd = Caller.crowd(10_000, () -> {
                if (catchThrowable(() -> pool.getConnection().close()) instanceof SQLException refusal) {
                    assertThat(refusal.getMessage()).contains("maximumWaiters");
                    refused.countDown();
                }
            });
            refused.await();
            assertThat(pool.stats().waiting()).isEqualTo(100);
            held.close();
            Caller.allSucceed(crowd);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void anUnrelatedCoroutineRunsThroughAnEndlessLoad() throws Exception {
        try (var box = new Sandbox(Db.MARIADB)) {
            MillpondDataSource pool = box.pool(10);
            var stop = new AtomicBoolean();
            List<Caller> load = Caller.crowd(2_000, () -> {
                while (!stop.get()) {
                    try (Connection unused = pool.getConnection()) {
                        Thread.sleep(1);
                    }
                }
            });
            try {
                eventually(() -> pool.stats().waiting() > 1_000);
                Caller.start(() -> {
                            for (int beat = 0; beat < 50; beat++) {
                                Thread.sleep(Duration.ofMillis(10));
                            }
                        })
                        .succeeds();
            } finally {
                stop.set(true);
            }
            Caller.allSucceed(load);
        }
    }

    @OnEveryDriver
    void withSharingCallersThatDoOtherWorkHoldNoConnection(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(5);
            pool.setConnectionSharing(true);
            var halfWay = new CountDownLatch(100);
            var next = new AtomicInteger();
            Caller.allSucceed(Caller.crowd(100, () -> {
                try (Connection connection = pool.getConnection()) {
                    query(connection, "SELECT 1");
                    halfWay.countDown();
                    halfWay.await();
                    execute(connection, insert(next.incrementAndGet()));
                }
            }));
            assertThat(box.items()).hasSize(100);
        }
    }
}
