package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.coroutine.Co;
import dev.millpond.pool.Action;
import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolException;
import dev.millpond.testkit.Tls;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.net.ssl.SSLHandshakeException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ClientPoolTest extends Fixture {
    private Pool<Client> poolOfOne(ClientBuilder clients) {
        return closing(clients.pool().maximumSize(1).build());
    }

    private static ClientBuilder to(Server server) {
        return Client.tcp(HOST, server.port()).framing(LINES);
    }

    private static void borrow(Pool<Client> pool, Action<Client> action) throws Exception {
        try (Lease<Client> lease = pool.get()) {
            action.run(lease.value());
        }
    }

    /** A borrowed client whose next call will reconnect, and run the action as its {@code onConnect}. */
    private Client borrowDropped(ServerSocket listener, Action<Client> onReconnect)
            throws IOException, InterruptedException {
        var connects = new AtomicInteger();
        Pool<Client> pool = poolOfOne(Client.tcp(HOST, listener.getLocalPort())
                .timeout(Duration.ofHours(1))
                .onConnect(client -> {
                    if (connects.incrementAndGet() > 1) {
                        onReconnect.run(client);
                    }
                }));
        Client client = closing(pool.get()).value();
        listener.accept().close();
        eventually(() -> !client.isQuiet());
        return client;
    }

    private static void assertEchoes(Pool<Client> pool) throws Exception {
        borrow(pool, client -> assertThat(client.request("mine")).isEqualTo("mine"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "tls", "udp"})
    void manyCoroutinesShareAFewConnectionsAndGetTheirOwnReplies(String kind) {
        Set<SocketAddress> sources = ConcurrentHashMap.newKeySet();
        ServerBuilder echo = echo().onReceive((connection, message) -> {
            sources.add(connection.remoteAddress());
            connection.sendFrame(message);
        });
        ClientBuilder clients = switch (kind) {
            case "tcp" -> to(start(echo));
            case "tls" -> to(start(echo.tls(Tls.serverContext()))).tls(Tls.clientContext());
            default -> Client.udp(HOST, start(echo.bindUdp(HOST, 0)).port());
        };
        Pool<Client> pool = closing(clients.pool().maximumSize(4).build());
        List<String> messages = IntStream.range(0, 500).mapToObj(i -> "m" + i).toList();
        assertThat(Co.map(messages, message -> pool.use(client -> client.request(message))))
                .isEqualTo(messages);
        assertThat(sources).hasSizeBetween(1, 4);
    }

    static Stream<Action<Client>> unfinishedExchanges() {
        return Stream.of(
                client -> client.sendFrame("slow"),
                client -> client.send("half a mess"),
                client -> {
                    client.send("quick\nslow\n");
                    client.receive();
                },
                client -> {
                    client.sendFrame("slow");
                    assertThatThrownBy(() -> client.receive(Duration.ofMillis(1)))
                            .isInstanceOf(SocketTimeoutException.class);
                },
                client -> {
                    client.sendFrame("twice");
                    client.receive();
                    client.receive();
                    client.sendFrame("slow");
                },
                Client::shutdownOutput,
                Client::close);
    }

    @ParameterizedTest
    @MethodSource("unfinishedExchanges")
    void aConnectionWithAReplyOutstandingIsNotReused(Action<Client> exchange) throws Exception {
        // A slow reply is held back until the connection's next message, where it would do the most harm.
        Server server = start(echo().onReceive((connection, message) -> {
            if (connection.attachment() instanceof String held) {
                connection.sendFrame(held);
            }
            switch (text(message)) {
                case "slow" -> connection.attach("someone else's");
                case "twice" -> connection.send("1\n2\n");
                default -> connection.sendFrame(message);
            }
        }));
        Pool<Client> pool = poolOfOne(to(server));
        borrow(pool, exchange);
        assertEchoes(pool);
        eventually(() -> server.stats().accepted() == 2);
    }

    @Test
    void rawSendsAreCountedInFrames() throws Exception {
        Server server = start(echo());
        Pool<Client> pool = poolOfOne(to(server));
        borrow(pool, client -> {
            client.send("a\nb");
            client.send("b");
            client.send("\n");
            assertThat(text(client.receive()) + text(client.receive())).isEqualTo("abb");
        });
        assertEchoes(pool);
        assertThat(server.stats().accepted()).isOne();
    }

    @Test
    void anUnframedConnectionIsReusedOnlyOnceSettled() throws Exception {
        Server server = start(echo().framing(Framing.none()));
        Pool<Client> pool = poolOfOne(Client.tcp(HOST, server.port()));
        borrow(pool, client -> client.request("a"));
        for (int i = 0; i < 3; i++) {
            borrow(pool, client -> {
                assertThat(client.request("b")).isEqualTo("b");
                client.markSettled();
            });
        }
        assertThat(server.stats().accepted()).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aConnectionDroppedOrSpokenOnWhileIdleIsReplacedAndLogsInAgain(boolean secure) throws Exception {
        var latest = new AtomicReference<Connection>();
        Server server = start((secure ? echo().tls(Tls.serverContext()) : echo()).onConnect(connection -> {
            latest.set(connection);
            connection.sendFrame("welcome");
        }));
        var greetings = new CopyOnWriteArrayList<String>();
        Pool<Client> pool = poolOfOne((secure ? to(server).tls(Tls.clientContext()) : to(server))
                .onConnect(client -> greetings.add(text(client.receive()))));
        assertEchoes(pool);

        latest.get().sendFrame("stray");
        eventually(() -> server.stats().bytesSent() == "welcome\nmine\nstray\n".length());
        assertEchoes(pool);

        server.close();
        start((secure ? echo().tls(Tls.serverContext()) : echo())
                .bind(server.port())
                .onConnect(connection -> connection.sendFrame("back")));
        assertEchoes(pool);
        assertThat(greetings).containsExactly("welcome", "welcome", "back");
    }

    @Test
    void aBorrowersFirstReceiveDoesNotWaitForItsStalledFirstSend() throws Exception {
        var listener = closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)));
        var proceed = new CountDownLatch(1);
        Client client = borrowDropped(listener, _ -> proceed.await());
        var _ = inBackground(() -> {
            client.send(new byte[64 << 20]);
            return true;
        });
        Peer deaf = closing(new Peer(listener.accept()));
        var received = new FutureTask<>(() -> text(client.receive()));
        Thread reader = Thread.startVirtualThread(received);
        eventually(() -> reader.getState() == Thread.State.WAITING);
        proceed.countDown();
        deaf.write("!");
        assertThat(received).succeedsWithin(PATIENCE).isEqualTo("!");
    }

    @Test
    void aCloseEndsTheWaitForALoginAfterAReconnect() throws Exception {
        var listener = closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)));
        Client client = borrowDropped(listener, fresh -> fresh.request("login\n"));
        Future<Throwable> failure = inBackground(() -> catchThrowable(() -> client.request("mine")));
        Peer mute = closing(new Peer(listener.accept()));
        assertThat(mute.read()).isEqualTo("login");
        client.close();
        assertThat(mute.read()).isNull();
        assertThat(failure.get()).isInstanceOf(SocketException.class).hasMessageContaining("close() was called");
    }

    @Test
    void aTlsSessionTicketIsNotMistakenForAReply() throws Exception {
        Server server = start(echo().tls(Tls.serverContext()));
        Client client = closing(to(server).tls(Tls.clientContext()).connect());
        for (int i = 0; i < 10; i++) {
            assertThat(client.isQuiet()).isTrue();
            Thread.sleep(5); // The ticket's arrival cannot be observed.
        }
        assertThat(client.request("fine")).isEqualTo("fine");
    }

    @Test
    void anUntrustedCertificateFailsBorrowersAtOnce() {
        Pool<Client> pool = closing(to(start(echo().tls(Tls.serverContext())))
                .tls()
                .pool()
                .borrowTimeout(Duration.ofHours(1))
                .build());
        assertThatThrownBy(pool::get).isInstanceOf(PoolException.class).hasCauseInstanceOf(SSLHandshakeException.class);
    }
}
