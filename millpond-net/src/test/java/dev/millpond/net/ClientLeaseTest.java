package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.pool.Action;
import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import java.net.SocketException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ClientLeaseTest extends Fixture {
    private static final List<Action<Client>> CALLS = List.of(
            Client::receive,
            client -> client.receive(PATIENCE),
            client -> client.send("stale\n"),
            client -> client.sendFrame("stale"),
            client -> client.request("stale"),
            Client::markSettled,
            Client::shutdownOutput);

    private Pool<Client> poolOfOne(Server server, Action<Client> onConnect) {
        return closing(Client.tcp(HOST, server.port())
                .framing(LINES)
                .onConnect(onConnect)
                .pool()
                .maximumSize(1)
                .build());
    }

    private static void assertCannotTouchTheNextLoan(Client kept, Pool<Client> pool, String cause) throws Exception {
        try (Lease<Client> next = pool.get()) {
            next.value().sendFrame("mine");
            for (Action<Client> call : CALLS) {
                assertThatThrownBy(() -> call.run(kept))
                        .isInstanceOf(IllegalStateException.class)
                        .hasMessageContaining(cause);
            }
            assertThat(kept.isOpen()).isFalse();
            kept.close();
            assertThat(text(next.value().receive())).isEqualTo("mine");
        }
    }

    private static Future<Throwable> receiving(Client client) {
        var failure = new FutureTask<>(() -> catchThrowable(client::receive));
        Thread reader = Thread.startVirtualThread(failure);
        eventually(() -> Stream.of(reader.getStackTrace())
                .anyMatch(frame -> frame.getClassName().endsWith("Link")));
        return failure;
    }

    static Stream<Action<Lease<Client>>> endings() {
        return Stream.of(Lease::close, Lease::discard, lease -> lease.closeAfter(_ -> {}), lease -> {
            lease.replace();
            lease.close();
        });
    }

    @ParameterizedTest
    @MethodSource("endings")
    void aKeptClientCannotTouchTheNextLoan(Action<Lease<Client>> ending) throws Exception {
        Pool<Client> pool = poolOfOne(start(plain()), _ -> {});
        Lease<Client> lease = pool.get();
        Client kept = lease.value();
        ending.run(lease);
        assertCannotTouchTheNextLoan(kept, pool, "its lease has ended");
    }

    @Test
    void staleCallsDoNotCostTheConnection() throws Exception {
        Server server = start(plain());
        Pool<Client> pool = poolOfOne(server, _ -> {});
        for (int i = 0; i < 2; i++) {
            assertCannotTouchTheNextLoan(pool.use(client -> client), pool, "its lease has ended");
        }
        assertThat(server.stats().accepted()).isOne();
    }

    @Test
    void theClientThatOnConnectGetsEndsWithIt() throws Exception {
        var kept = new CompletableFuture<Client>();
        Pool<Client> pool = poolOfOne(start(plain()), kept::complete);
        pool.fill();
        assertCannotTouchTheNextLoan(kept.get(), pool, "onConnect");
    }

    @Test
    void aReceiveThatOutlastsItsLeaseTakesNoReply() throws Exception {
        Pool<Client> pool = poolOfOne(start(plain()), _ -> {});
        Future<Throwable> failure = pool.use(ClientLeaseTest::receiving);
        assertThat(pool.<String, Exception>use(client -> client.request("mine")))
                .isEqualTo("mine");
        assertThat(failure.get()).isInstanceOf(SocketException.class).hasMessageContaining("its lease has ended");
    }

    @Test
    void aReplyThatACleanUpLeavesDueGoesToNoBorrower() throws Exception {
        // The clean-up's reply is held back until the next message, where it would do the most harm.
        Server server = start(plain().onReceive((connection, message) -> {
            if (text(message).equals("clean up")) {
                connection.attach("someone else's");
            } else {
                connection.sendFrame(connection.attachment() instanceof String held ? held : text(message));
            }
        }));
        Pool<Client> pool = poolOfOne(server, _ -> {});
        pool.get().closeAfter(client -> client.sendFrame("clean up"));
        try (Lease<Client> next = pool.get()) {
            next.value().sendFrame("mine");
            assertThat(text(next.value().receive())).isEqualTo("mine");
        }
    }
}
