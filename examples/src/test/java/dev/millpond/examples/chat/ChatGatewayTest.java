package dev.millpond.examples.chat;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.lock.Hold;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.lock.ProcessMutex;
import dev.millpond.net.Client;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.net.ServerBuilder;
import dev.millpond.redis.MillpondRedis;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.SqlServer;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChatGatewayTest {
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final SqlServer POSTGRES = PostgresServer.shared();
    private static final String URL = POSTGRES.url() + "&user=" + POSTGRES.user() + "&password=" + POSTGRES.password();

    @TempDir
    static Path directory;

    private static RedisServer redisServer;
    private static MillpondDataSource db;
    private static MillpondRedis redis;
    private static ProcessMutex lock;

    private final List<Client> clients = new ArrayList<>();

    @BeforeAll
    static void start() {
        POSTGRES.execute(
                "CREATE TABLE logins AS SELECT name || '-token' AS token, name"
                        + " FROM unnest(ARRAY['ada', 'plumless', 'buckeroo']) name",
                "CREATE TABLE history (sent timestamp, sender text, recipient text, body text)");
        redisServer = RedisServer.start();
        db = MillpondDataSource.builder().url(URL).build();
        redis = MillpondRedis.create(redisServer.url());
        lock = ProcessLocks.mutex(directory.resolve("prune.lock"));
    }

    @AfterEach
    void hangUp() {
        clients.forEach(Client::close);
    }

    @AfterAll
    static void stop() {
        lock.close();
        redis.close();
        db.close();
        redisServer.close();
    }

    private static ServerBuilder gateway() {
        return new ChatGateway(db, redis, lock).server(Duration.ofMillis(10));
    }

    private Client connect(int port) throws IOException {
        clients.add(
                Client.tcp("127.0.0.1", port).framing(Framing.delimiter("\n")).connect());
        return clients.getLast();
    }

    private Client logIn(int port, String name, String... rooms) throws IOException {
        Client client = connect(port);
        assertThat(client.request("LOGIN " + name + "-token")).isEqualTo("OK " + name + " 0");
        for (String room : rooms) {
            assertThat(client.request("JOIN " + room)).isEqualTo("OK");
        }
        return client;
    }

    private static String next(Client client) throws IOException {
        return new String(client.receive(), UTF_8);
    }

    private static long recorded(String body) {
        return POSTGRES.queryLong("SELECT count(*) FROM history WHERE body = '" + body + "'");
    }

    @Test
    void aDirectMessageReachesEveryDeviceOfOneUserOrIsCounted() throws Exception {
        try (Server server = gateway().start()) {
            Client stranger = connect(server.port());
            assertThat(stranger.request("MSG ada hello")).isEqualTo("ERR log in first");
            assertThat(stranger.request("LOGIN 'or''='")).isEqualTo("ERR wrong token");

            Client ada = logIn(server.port(), "ada");
            Client phone = logIn(server.port(), "plumless");
            Client laptop = logIn(server.port(), "plumless");
            assertThat(ada.request("MSG buckeroo are you there")).isEqualTo("OK");
            assertThat(ada.request("MSG plumless tea at four")).isEqualTo("OK");
            assertThat(List.of(next(phone), next(laptop))).containsOnly("FROM ada tea at four");
            assertThat(stranger.request("LOGIN buckeroo-token")).isEqualTo("OK buckeroo 1");
        }
        assertThat(recorded("tea at four")).isOne();
    }

    @Test
    void aRoomHearsItsMembersAndWhyTheyLeft() throws Exception {
        try (Server server = gateway().start()) {
            Client ada = logIn(server.port(), "ada", "garden");
            Client member = logIn(server.port(), "plumless", "garden");
            Client outsider = logIn(server.port(), "buckeroo", "cellar");
            assertThat(ada.request("SAY garden the roses are out")).isEqualTo("OK");
            assertThat(next(member)).isEqualTo("ROOM garden ada the roses are out");
            assertThat(outsider.request("SAY garden hello")).isEqualTo("ERR join it first");
            ada.close();
            assertThat(next(member)).isEqualTo("LEFT garden ada client_closed");
        }
    }

    @Test
    void aSilentClientIsClosed() throws Exception {
        try (Server server = gateway().idleTimeout(Duration.ofMillis(100)).start()) {
            assertThatThrownBy(connect(server.port())::receive).isInstanceOf(EOFException.class);
            assertThat(server.stats().idleTimeouts()).isOne();
        }
    }

    @Test
    void oldHistoryIsPrunedOnlyWhileTheLockIsFree() throws Exception {
        try (Server server = gateway().start()) {
            try (Hold _ = lock.hold()) {
                POSTGRES.execute("INSERT INTO history VALUES (now() - interval '31 days', 'ada', 'ada', 'old')");
                await().during(Duration.ofMillis(200)).atMost(PATIENCE).until(() -> recorded("old") == 1);
            }
            await().atMost(PATIENCE).until(() -> recorded("old") == 0);
            assertThat(server.stats().handlerFailures()).isZero();
        }
    }

    @Test
    void sigtermSaysGoodbyeAndWaitsForTheHistory() throws Exception {
        Process gateway = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        ChatGateway.class.getName(),
                        "0",
                        URL,
                        redisServer.url(),
                        directory.resolve("prune.lock").toString())
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try (var blocker = POSTGRES.connect();
                var statement = blocker.createStatement()) {
            int port = Integer.parseInt(gateway.inputReader(UTF_8).readLine().replaceAll(".*:", ""));
            Client ada = logIn(port, "ada", "garden");
            blocker.setAutoCommit(false);
            statement.execute("LOCK TABLE history");
            // More than the pool has connections, so some have not even reached the database.
            for (int i = 0; i < 30; i++) {
                assertThat(ada.request("SAY garden last words")).isEqualTo("OK");
            }
            gateway.destroy();
            assertThat(next(ada)).isEqualTo("BYE");
            blocker.commit();
            assertThatThrownBy(ada::receive).isInstanceOf(EOFException.class);
            assertThat(gateway.waitFor()).isEqualTo(128 + 15);
            assertThat(recorded("last words")).isEqualTo(30);
        } finally {
            gateway.destroyForcibly();
        }
    }
}
