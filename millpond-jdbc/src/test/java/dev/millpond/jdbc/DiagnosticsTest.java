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
import java.io.PrintWriter;
import java.io.StringWriter;
import java.sql.Connection;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;

class DiagnosticsTest {
    private static final Logger LOGGER = Logger.getLogger("dev.millpond");
    private static final Queue<String> LOG = new ConcurrentLinkedQueue<>();
    private static final Handler RECORDER = new Handler() {
        @Override
        public void publish(LogRecord entry) {
            LOG.add(new SimpleFormatter().format(entry));
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
    };

    @BeforeAll
    static void recordTheLog() {
        LOGGER.setLevel(Level.ALL);
        LOGGER.addHandler(RECORDER);
    }

    @AfterAll
    static void stopRecording() {
        LOGGER.removeHandler(RECORDER);
        LOGGER.setLevel(null);
    }

    private static boolean logged(String... parts) {
        return LOG.stream().anyMatch(entry -> List.of(parts).stream().allMatch(entry::contains));
    }

    @OnEveryDriver
    void aTimeoutNamesTheHoldersTheCountsAndTheLastFailureToConnect(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            Caller holder = Caller.start(() -> Sandbox.query(pool, box.slowQuery() + ", 'hush' /* 'quiet' */"));
            eventually(() -> box.slowQueries() == 1);
            FaultRelay gone = box.relay();
            gone.close();
            relay.switchTo(gone.port());
            pool.setMaximumPoolSize(2);
            eventually(() -> pool.stats().openFailures() > 0);
            pool.setConnectionTimeout(600);

            Throwable timeout = catchThrowable(pool::getConnection);
            assertThat(timeout)
                    .isInstanceOf(SQLTransientConnectionException.class)
                    .hasMessageContainingAll("1 active", "maximum 2", "#" + holder.thread.threadId() + " for ")
                    .hasMessageContainingAll("running: SELECT", "The last attempt to open failed")
                    .hasMessageNotContainingAny("hush", "quiet", "(60)");
            relay.switchTo(box.server);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void aNestedBorrowIsServedIfThereIsRoomAndReportedIfNot() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(2);
            pool.setPoolName(box.name);
            Caller nester = Caller.start(() -> {
                try (Connection unused = pool.getConnection();
                        Connection unusedToo = pool.getConnection()) {
                    pool.getConnection().close();
                }
            });
            eventually(() -> logged("Deadlock in pool " + box.name + ":"));
            pool.setMaximumPoolSize(3);
            nester.succeeds();
        }
    }

    @Test
    @Execution(CONCURRENT)
    void connectionsHandedToOtherThreadsAreNoDeadlock() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(2);
            pool.setPoolName(box.name);
            pool.fill();
            var together = new CyclicBarrier(2);
            Caller.allSucceed(Caller.crowd(2, () -> {
                Connection first = pool.getConnection();
                var inUse = new CountDownLatch(1);
                Caller helper = Caller.start(() -> {
                    try (first) {
                        query(first, "SELECT 1");
                        inUse.countDown();
                        query(first, "SELECT pg_sleep(2)");
                    }
                });
                inUse.await();
                together.await();
                pool.getConnection().close();
                helper.succeeds();
            }));
            assertThat(logged("Deadlock in pool " + box.name + ":")).isFalse();
        }
    }

    @OnEveryDriver
    void aLeakIsLoggedWithItsStackAndReclaimedOnlyOnRequest(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            Sandbox.execute(box.pool(1), insert(1));
            for (boolean reclaim : new boolean[] {false, true}) {
                MillpondDataSource pool = box.pool(1);
                pool.setPoolName(box.name + reclaim);
                pool.setLeakDetectionThreshold(reclaim ? 2_000 : 200);
                pool.setReclaimLeaks(reclaim);
                Connection leaked = pool.getConnection();
                leaked.setAutoCommit(false);
                execute(leaked, "UPDATE item SET n = n + 10");
                eventually(
                        () -> logged("leak in pool " + box.name + reclaim, "aLeakIsLoggedWithItsStack", "UPDATE item"));
                if (reclaim) {
                    Sandbox.execute(pool, "UPDATE item SET n = n + 100");
                    assertThatThrownBy(leaked::commit).hasMessageContaining("took it back");
                    assertThatThrownBy(() -> query(leaked, "SELECT 1")).hasMessageContaining("took it back");
                } else {
                    leaked.commit();
                }
                leaked.close();
            }
            assertThat(box.items()).containsExactly(111L);
        }
    }

    @OnEveryDriver
    void aMaximumAboveTheServersLimitIsWarnedOf(Db db) throws Exception {
        try (var box = new Sandbox(db)) {
            MillpondDataSource pool = box.pool(600);
            pool.setPoolName(box.name);
            pool.setMinimumIdle(0);
            Sandbox.query(pool, "SELECT 1");
            assertThat(logged("Pool " + box.name + " may open")).isFalse();
            pool.setMaximumPoolSize(601);
            assertThat(logged("Pool " + box.name + " may open 601", "max_connections is 600"))
                    .isTrue();
        }
    }

    @OnEveryDriver
    void noPasswordShowsAnywhere(Db db) throws Exception {
        String secret = "hunter2" + db;
        try (var box = new Sandbox(db)) {
            String url = box.url();
            String withLogin = url + "&user=" + box.name + "&password=" + secret;
            String host = box.server.host();
            for (String bad : List.of(
                    withLogin,
                    withLogin + "%zz",
                    withLogin + "&connectTimeout=soon",
                    withLogin.replace("jdbc:", "jbdc:"),
                    withLogin.replace(":" + box.server.port(), ":port"),
                    withLogin.replace("://", ":bad://"),
                    // A driver that knows no login before the host quotes the piece that it takes for a port.
                    url.replace(host, box.name + ":" + secret + "/rest@" + host),
                    url.replace(host, box.name + ":" + secret + ":rest@" + host),
                    url.replace(host, box.name + ":" + secret + ":key=rest@" + host),
                    url.replace(host, box.name + ":" + secret + ",rest@" + host),
                    url.replace(host, box.name + ":" + secret + "/rest==@" + host),
                    url.replace(host, box.name + ":" + secret + "?rest==@" + host),
                    url.replace(host, box.name + ":" + secret + "/" + "long".repeat(20_000) + "@" + host),
                    url.replace("jdbc:", "jdbc:x").replace(host, box.name + ":" + secret + "@" + host),
                    url.replace("?", "?PWD=" + secret + "&") + "&socketFactory=missing")) {
                var pool = box.own(new MillpondDataSource());
                pool.setJdbcUrl(bad);
                pool.setMaximumPoolSize(1);
                assertThat(everything(catchThrowable(pool::getConnection)) + pool + pool.stats())
                        .doesNotContain(secret);
            }
            for (Route route : List.of(Route.TCP, Route.WRAPPED_DATA_SOURCE)) {
                MillpondDataSource pool = box.pool(1, route);
                pool.setPassword(secret);
                assertThat(everything(catchThrowable(pool::getConnection))).doesNotContain(secret);
            }

            MillpondDataSource pool = box.pool(1);
            pool.setJdbcUrl(url + "&password=" + box.password);
            try (Connection held = pool.getConnection()) {
                Caller.mayFail(() ->
                        execute(held, "ALTER USER nobody " + box.pick("PASSWORD '", "IDENTIFIED BY '") + secret + "'"));
                pool.setConnectionTimeout(250);
                assertThat(everything(catchThrowable(pool::getConnection)) + held + held.getMetaData() + pool)
                        .contains("ALTER USER")
                        .doesNotContain(secret, box.password);
            }
            assertThat(new Credentials(box.name, secret).toString()).doesNotContain(secret);
            assertThat(logged(secret) || logged(box.password)).isFalse();
        }
    }

    private static String everything(Throwable failure) {
        var text = new StringWriter();
        failure.printStackTrace(new PrintWriter(text));
        return text.toString();
    }
}
