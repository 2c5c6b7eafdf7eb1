package dev.millpond.examples.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import dev.millpond.coroutine.Co;
import dev.millpond.net.Client;
import dev.millpond.net.Framing;
import dev.millpond.pool.Pool;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;
import dev.millpond.testkit.SqlServer;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URLDecoder;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class ProfileServiceTest {
    private static final CountDownLatch ASKED_ABOUT_SLOW = new CountDownLatch(1);

    private static RedisServer redis;
    private static HttpServer advice;
    private static ProfileService service;
    private static Pool<Client> clients;

    @BeforeAll
    static void start() throws IOException {
        SqlServer mariaDb = MariaDbServer.shared();
        mariaDb.execute(
                "CREATE TABLE accounts (name VARCHAR(50) PRIMARY KEY, plan VARCHAR(50))",
                "INSERT INTO accounts SELECT CONCAT('user', seq), CONCAT('plan', seq) FROM seq_0_to_99");
        SqlServer postgres = PostgresServer.shared();
        postgres.execute("CREATE TABLE orders AS SELECT 'user' || n AS customer"
                + " FROM generate_series(0, 99) n, generate_series(1, n)");
        redis = RedisServer.start();
        advice = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 200);
        advice.setExecutor(Thread::startVirtualThread);
        advice.createContext("/", exchange -> {
            try (exchange) {
                String user = URLDecoder.decode(exchange.getRequestURI().getRawQuery(), UTF_8)
                        .substring("user=".length());
                if (user.equals("slow")) {
                    ASKED_ABOUT_SLOW.countDown();
                }
                exchange.sendResponseHeaders(user.equals("broken") ? 500 : 200, 0);
                exchange.getResponseBody().write(("hello " + user).getBytes(UTF_8));
            }
        });
        advice.start();
        URI adviceUrl = URI.create("http://127.0.0.1:" + advice.getAddress().getPort() + "/");
        service = new ProfileService(0, loginUrl(mariaDb), loginUrl(postgres), redis.url(), adviceUrl);
        clients = Client.tcp("127.0.0.1", service.port())
                .framing(Framing.delimiter("\n"))
                .pool()
                .build();
    }

    private static String loginUrl(SqlServer server) {
        return server.url() + "&user=" + server.user() + "&password=" + server.password();
    }

    @AfterAll
    static void stop() {
        clients.close();
        service.close();
        advice.stop(0);
        redis.close();
    }

    private static String ask(String name) throws Exception {
        return clients.use(client -> client.request(name));
    }

    @Test
    void manyClientsAtOnceEachGetTheirOwnProfile() {
        List<Integer> users = IntStream.range(0, 100).boxed().toList();
        assertThat(Co.map(users, n -> ask("user" + n)))
                .isEqualTo(users.stream()
                        .map(n -> "plan=plan%1$d orders=%1$d visits=1 advice=hello user%1$d".formatted(n))
                        .toList());
    }

    @Test
    void theBackendsAreAskedSideBySide() throws Exception {
        try (var mariaDb = MariaDbServer.shared().connect();
                var lock = mariaDb.createStatement()) {
            lock.execute("LOCK TABLES accounts WRITE");
            List<String> answers = Co.batch(() -> ask("slow"), () -> {
                // The last backend is reached while the first cannot answer.
                ASKED_ABOUT_SLOW.await();
                lock.execute("UNLOCK TABLES");
                return "unlocked";
            });
            assertThat(answers).startsWith("plan=none orders=0 visits=1 advice=hello slow");
        }
    }

    @Test
    void aNameStaysText() throws Exception {
        assertThat(ask("' OR ''='&x")).isEqualTo("plan=none orders=0 visits=1 advice=hello ' OR ''='&x");
    }

    @Test
    void aFailingBackendCostsOnlyThatRequest() throws Exception {
        assertThatThrownBy(() -> ask("broken")).isInstanceOf(EOFException.class);
        assertThat(ask("next")).isEqualTo("plan=none orders=0 visits=1 advice=hello next");
    }
}
