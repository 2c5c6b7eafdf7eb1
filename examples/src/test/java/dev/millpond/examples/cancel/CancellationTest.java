package dev.millpond.examples.cancel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import dev.millpond.coroutine.DeadlineExceededException;
import dev.millpond.coroutine.Select;
import dev.millpond.coroutine.Task;
import dev.millpond.coroutine.WaitGroup;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.lock.Hold;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.lock.ProcessMutex;
import dev.millpond.lock.ProcessSemaphore;
import dev.millpond.net.Client;
import dev.millpond.net.ClientBuilder;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.pool.Pool;
import dev.millpond.redis.MillpondRedis;
import dev.millpond.redis.OutcomeUnknownException;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.SqlServer;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import redis.clients.jedis.JedisPubSub;

/** Every way of cancelling a coroutine, against every place in Millpond where one can wait. */
class CancellationTest {
    private static final Deque<AutoCloseable> OPENED = new ArrayDeque<>();
    private static final List<Wait> WAITS = new ArrayList<>();

    @TempDir
    static Path directory;

    private static RedisServer redisServer;
    private static MillpondRedis redis;
    private static final List<MillpondDataSource> DATABASES = new ArrayList<>();

    /** {@code body} is repeated for ever, and {@code reached} tells when a server has seen it, if one can. */
    record Wait(String name, Task body, Callable<Boolean> reached) {
        @Override
        public String toString() {
            return name;
        }
    }

    enum Way {
        CANCEL,
        CANCEL_ON_EXIT,
        DEADLINE,
        LOST_RACE,
        SERVER_CLOSE
    }

    private static <T extends AutoCloseable> T closing(T resource) {
        OPENED.push(resource);
        return resource;
    }

    private static void add(String name, Task body) {
        WAITS.add(new Wait(name, body, () -> true));
    }

    @BeforeAll
    static void start() throws Exception {
        addChannelsAndLocks();
        addClients();
        addRedis();
        addJdbc(
                "PostgreSQL",
                PostgresServer.shared(),
                "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'",
                "BEGIN",
                "LOCK TABLE locked");
        addJdbc(
                "MariaDB",
                MariaDbServer.shared(),
                "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'",
                "LOCK TABLES locked WRITE");
    }

    @AfterAll
    static void stop() throws Exception {
        for (AutoCloseable resource : OPENED) {
            resource.close();
        }
    }

    private static void addChannelsAndLocks() throws Exception {
        add("sleep", () -> Co.sleep(Duration.ofDays(1)));
        add("pop", () -> Channel.rendezvous().pop());
        add("push", () -> Channel.rendezvous().push(1));
        add("for loop", () -> Channel.rendezvous().forEach(_ -> {}));
        add(
                "select",
                () -> new Select<Object>()
                        .onPop(Channel.rendezvous(), item -> item)
                        .await());
        add("WaitGroup", () -> {
            var group = new WaitGroup();
            group.add();
            group.await();
        });
        Pool<Object> pool = closing(Pool.builder(Object::new).maximumSize(1).build());
        closing(pool.get());
        add("pool", () -> pool.get().close());

        // The holds end with the JVM: only the thread that took one could release it.
        ProcessMutex mutex = closing(ProcessLocks.mutex(directory.resolve("mutex")));
        ProcessSemaphore semaphore = closing(ProcessLocks.semaphore(directory.resolve("semaphore"), 1));
        var readWrite = closing(ProcessLocks.readWrite(directory.resolve("read-write")));
        var file = closing(ProcessLocks.file(directory.resolve("file")));
        List<Callable<Hold>> locks = List.of(mutex::hold, semaphore::hold, readWrite.writeLock()::hold, file::hold);
        for (Callable<Hold> lock : locks) {
            lock.call();
        }
        add("mutex", () -> mutex.hold().close());
        add("semaphore", () -> semaphore.hold().close());
        add("read lock", () -> readWrite.readLock().hold().close());
        add("file lock", () -> file.hold().close());
    }

    private static void addClients() {
        Server silent = closing(Server.builder().onReceive((_, _) -> {}).start());
        ClientBuilder clients = Client.tcp("127.0.0.1", silent.port()).framing(Framing.delimiter("\n"));
        add("Client.receive", () -> {
            try (Client client = clients.connect()) {
                client.receive();
            }
        });
        Pool<Client> pool = closing(clients.pool().build());
        add("pooled Client.request", () -> pool.use(client -> client.request("anyone?")));
        add("JDK socket", () -> {
            try (var socket = new Socket(InetAddress.getLoopbackAddress(), silent.port())) {
                assertThat(socket.getInputStream().read()).isNegative();
            }
        });
    }

    private static void addRedis() {
        redisServer = closing(RedisServer.start());
        redis = closing(MillpondRedis.create(redisServer.url()));
        add("Redis reads", () -> redis.get("key"));
        add("Redis writes", () -> redis.incr("counter"));
        add("Redis pipelines", () -> {
            try (var pipeline = redis.pipelined()) {
                pipeline.incr("counter");
                pipeline.sync();
            }
        });
        add("Redis transactions", () -> {
            try (var transaction = redis.multi()) {
                transaction.incr("counter");
                transaction.exec();
            }
        });
        add("borrowed Jedis", () -> {
            try (var jedis = redis.borrow()) {
                jedis.incr("counter");
            }
        });
        WAITS.add(new Wait(
                "BLPOP",
                () -> redis.blpop(0, "empty"),
                () -> redisServer.cli("INFO", "clients").contains("blocked_clients:1")));
        WAITS.add(new Wait(
                "SUBSCRIBE", () -> redis.subscribe(new JedisPubSub() {}, "news"), () -> redis.publish("news", "") > 0));
    }

    private static void addJdbc(String name, SqlServer server, String countBlocked, String... lock) throws Exception {
        server.execute("CREATE TABLE locked (n int)", "CREATE TABLE unlocked (n int)");
        Statement holder = closing(server.connect()).createStatement();
        for (String sql : lock) {
            holder.execute(sql);
        }
        Callable<Boolean> blocked = () -> server.queryLong(countBlocked) > 0;
        MillpondDataSource db = closing(open(server, server.url()));
        DATABASES.add(db);
        WAITS.add(new Wait(name + " query", () -> execute(db, "SELECT * FROM locked"), blocked));
        WAITS.add(new Wait(name + " write", () -> execute(db, "INSERT INTO locked VALUES (1)"), blocked));
        WAITS.add(new Wait(name + " read", () -> db.read("SELECT n FROM locked", row -> row.getInt(1)), blocked));
        WAITS.add(new Wait(name + " transaction", () -> transact(db, "INSERT INTO locked VALUES (1)"), blocked));
        add(name + " quick writes", () -> execute(db, "DELETE FROM unlocked"));
        add(name + " quick transactions", () -> transact(db, "DELETE FROM unlocked"));
        add(name + " quick reads", () -> db.read("SELECT n FROM unlocked", row -> row.getInt(1)));

        MillpondDataSource full = closing(open(server, server.url()));
        closing(full.getConnection());
        add(name + " getConnection", () -> full.getConnection().close());
    }

    /** With one connection, so that losing it shows. */
    private static MillpondDataSource open(SqlServer server, String url) {
        return MillpondDataSource.builder()
                .url(url)
                .username(server.user())
                .password(server.password())
                .maximumPoolSize(1)
                .build();
    }

    private static void execute(MillpondDataSource db, String sql) throws SQLException {
        try (Connection connection = db.getConnection();
                Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    private static void transact(MillpondDataSource db, String sql) throws SQLException {
        try (Connection connection = db.getConnection();
                var statement = connection.prepareStatement(sql)) {
            connection.setAutoCommit(false);
            statement.execute();
            connection.commit();
        }
    }

    private static void until(Callable<Boolean> condition) {
        Awaitility.await()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(2))
                .atMost(Duration.ofSeconds(30))
                .until(condition);
    }

    static Stream<Arguments> matrix() {
        return WAITS.stream().flatMap(wait -> Stream.of(Way.values()).map(way -> Arguments.of(wait, way)));
    }

    @ParameterizedTest(name = "{0}, {1}")
    @MethodSource("matrix")
    void theCoroutineEndsCleanlyAndItsCleanUpCanUseEveryPool(Wait wait, Way way) throws Exception {
        redis.set("lock", "held");
        var thread = new CompletableFuture<Thread>();
        var rounds = new AtomicLong();
        Task victim = () -> {
            Co.defer(() -> {
                for (MillpondDataSource db : DATABASES) {
                    execute(db, "SELECT 1");
                }
                redis.del("lock");
            });
            thread.complete(Thread.currentThread());
            while (true) {
                wait.body().run();
                rounds.incrementAndGet();
            }
        };
        cancel(way, victim, () -> {
            Thread waiter = thread.get();
            until(() -> rounds.get() > 2
                    || (waiter.getState() != Thread.State.RUNNABLE
                            && wait.reached().call()));
            assertThat(waiter.isAlive()).isTrue();
        });
        assertThat(redis.exists("lock")).isFalse();
    }

    /** Runs the victim, cancels it once {@code untilWaiting} returns, and expects no failure. */
    private static void cancel(Way way, Task victim, Task untilWaiting) throws Exception {
        Callable<String> survivor = () -> {
            untilWaiting.run();
            return "result";
        };
        switch (way) {
            case CANCEL ->
                Co.run(() -> {
                    Coroutine<?> handle = Co.go(victim);
                    untilWaiting.run();
                    handle.cancel();
                    assertThatThrownBy(handle::result).isInstanceOf(CancellationException.class);
                    assertThat(Co.isCancelled()).isFalse();
                });
            case CANCEL_ON_EXIT ->
                assertThat(Co.scope().cancelOnExit().run(() -> {
                            Co.go(victim);
                            return survivor.call();
                        }))
                        .isEqualTo("result");
            // Wherever the victim has got to by then, which adds the moments before its wait.
            case DEADLINE ->
                assertThatThrownBy(
                                () -> Co.scope().timeout(Duration.ofMillis(2)).run(victim))
                        .isInstanceOf(DeadlineExceededException.class)
                        .hasNoSuppressedExceptions();
            case LOST_RACE ->
                assertThat(Co.race(survivor, () -> {
                            Co.go(victim).join(); // Unlike the job's own failure, its child's fails the race.
                            return "never";
                        }))
                        .isEqualTo("result");
            case SERVER_CLOSE -> {
                try (Server server = Server.builder()
                                .ioThreads(1)
                                .onReceive((_, _) -> victim.run())
                                .start();
                        Client client = Client.tcp("127.0.0.1", server.port()).connect()) {
                    client.send("go");
                    untilWaiting.run();
                    server.close(Duration.ZERO);
                    until(() -> !redis.exists("lock"));
                    assertThat(server.stats().handlerFailures()).isZero();
                }
            }
        }
    }

    @Test
    void aRedisWriteThatGetsNoReplyIsReportedAsUnknownButAReadIsNot() throws Exception {
        try (FaultRelay relay = FaultRelay.to(redisServer);
                MillpondRedis far = MillpondRedis.create("redis://" + relay.host() + ":" + relay.port())) {
            far.ping();
            relay.delay(Duration.ofSeconds(20));
            cancelOnceParked(() -> far.get("key"));
        }
        try (MillpondRedis far = MillpondRedis.create(redisServer.url())) {
            redisServer.cli("CLIENT", "PAUSE", "60000", "WRITE");
            try {
                assertThatThrownBy(() -> Co.scope().cancelOnExit().run(() -> {
                            Co.go(() -> far.incr("counter"));
                            until(() -> redisServer.cli("INFO", "clients").contains("blocked_clients:1"));
                        }))
                        .isInstanceOf(OutcomeUnknownException.class);
            } finally {
                redisServer.cli("CLIENT", "UNPAUSE");
            }
        }
    }

    private static void cancelOnceParked(Task body) {
        var thread = new CompletableFuture<Thread>();
        Co.scope().cancelOnExit().run(() -> {
            Co.go(() -> {
                thread.complete(Thread.currentThread());
                body.run();
            });
            until(() -> thread.get().getState() != Thread.State.RUNNABLE);
        });
    }

    @Test
    void aJdbcWriteWhoseConnectionIsLostAfterTheCancelIsReportedAsUnknown() throws Exception {
        SqlServer postgres = PostgresServer.shared();
        try (FaultRelay relay = FaultRelay.to(postgres);
                MillpondDataSource far = open(postgres, postgres.url(relay))) {
            assertThatThrownBy(() -> Co.run(() -> {
                        Coroutine<?> writer =
                                Co.go(() -> execute(far, "INSERT INTO unlocked SELECT 1 FROM pg_sleep(3)"));
                        until(() ->
                                postgres.queryLong("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
                                        > 0);
                        relay.freeze();
                        writer.cancel();
                        relay.cutAll();
                        relay.thaw();
                        writer.join();
                    }))
                    .hasCauseInstanceOf(dev.millpond.jdbc.OutcomeUnknownException.class);
        }
    }
}
