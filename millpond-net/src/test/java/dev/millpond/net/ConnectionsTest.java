package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Channel;
import dev.millpond.testkit.Tls;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Finding connections, and learning why they ended. */
class ConnectionsTest extends Fixture {
    private final Channel<CloseReason> reasons = Channel.unbounded();

    private static ServerBuilder login() {
        return plain().onReceive((connection, name) -> {
            connection.bind(text(name));
            connection.sendFrame("" + connection.id());
        });
    }

    @Test
    void connectionsAreFoundByIdAndByExactUidUntilTheyClose() throws Exception {
        Server server = start(login());
        Peer phone = connect(server);
        long phoneId = Long.parseLong(phone.ask("plumless"));
        long laptopId = Long.parseLong(connect(server).ask("plumless"));
        long otherId = Long.parseLong(connect(server).ask("buckeroo")); // The two names have one CRC32.
        assertThat(server.connections()).map(Connection::id).containsExactlyInAnyOrder(phoneId, laptopId, otherId);
        assertThat(server.connectionsOf("plumless")).map(Connection::id).containsExactly(phoneId, laptopId);
        assertThat(server.connectionsOf("Plumless")).isEmpty();

        Connection other = server.connection(otherId).orElseThrow();
        assertThat(server.connectionsOf("buckeroo")).containsExactly(other);
        assertThat(other.uidText()).hasValue("buckeroo");
        assertThat(server.connectionsOf(other.uid().orElseThrow())).containsExactly(other);
        assertThatThrownBy(() -> other.bind("plumless")).hasMessageContaining("bound to uid \"buckeroo\"");

        phone.close();
        eventually(() -> server.connection(phoneId).isEmpty());
        assertThat(server.connectionsOf("plumless")).map(Connection::id).containsExactly(laptopId);
        other.close();
        assertThat(server.connections()).map(Connection::id).containsExactly(laptopId);
    }

    @Test
    void aNumberIsNotItsText() throws Exception {
        Server server = start(plain().onConnect(connection -> connection.bind(7)));
        assertThat(connect(server).ask("a")).isEqualTo("a");
        assertThat(server.connectionsOf(7))
                .singleElement()
                .matches(each -> each.uidText().isEmpty());
        assertThat(server.connectionsOf("7")).isEmpty();
    }

    @Test
    void aClientInItsHandshakeIsNotListed() throws Exception {
        Server server = start(plain().tls(Tls.serverContext()));
        connect(server);
        eventually(() -> server.stats().connections() == 1);
        assertThat(server.connections()).isEmpty();
    }

    private ServerBuilder tellsWhy() {
        return echo().framing(LINES.maximumLength(10))
                .onReceive((connection, message) -> {
                    switch (text(message)) {
                        case "close" -> connection.close();
                        case "abort" -> connection.abort();
                        case "fail" -> throw new IOException("as asked");
                        default -> connection.sendFrame("" + connection.closeReason());
                    }
                })
                .onClose(connection -> reasons.push(connection.closeReason().orElseThrow()));
    }

    private CloseReason reasonAfter(Server server, String line) throws Exception {
        try (Peer peer = connect(server)) {
            peer.write(line + "\n");
            return reasons.pop();
        }
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void onCloseCanTellWhy(Dispatch mode) throws Exception {
        Server server = start(tellsWhy().dispatch(mode));
        assertThat(reasonAfter(server, "close")).isEqualTo(CloseReason.CLOSED);
        assertThat(reasonAfter(server, "abort")).isEqualTo(CloseReason.ABORTED);
        assertThat(reasonAfter(server, "fail")).isEqualTo(CloseReason.HANDLER_FAILED);
        assertThat(reasonAfter(server, "far too long")).isEqualTo(CloseReason.BAD_FRAME);
        for (boolean reset : new boolean[] {false, true}) {
            try (Peer peer = connect(server)) {
                assertThat(peer.ask("")).isEqualTo("Optional.empty");
                peer.socket.setSoLinger(reset, 0);
            }
            assertThat(reasons.pop()).isEqualTo(reset ? CloseReason.CONNECTION_LOST : CloseReason.CLIENT_CLOSED);
        }
        assertThat(connect(server).ask("")).isEqualTo("Optional.empty");
        server.close();
        assertThat(reasons.pop()).isEqualTo(CloseReason.SERVER_CLOSED);
    }

    @Test
    void silenceIsAReason() throws Exception {
        connect(start(tellsWhy().idleTimeout(Duration.ofMillis(20))));
        assertThat(reasons.pop()).isEqualTo(CloseReason.IDLE_TIMEOUT);
    }

    @Test
    void aTlsClientThatSaysGoodbyeHasClosed() throws Exception {
        Server server = start(tellsWhy().tls(Tls.serverContext()));
        try (var peer = new Peer(Tls.clientContext().getSocketFactory().createSocket(HOST, server.port()))) {
            assertThat(peer.ask("")).isEqualTo("Optional.empty");
        }
        assertThat(reasons.pop()).isEqualTo(CloseReason.CLIENT_CLOSED);
    }
}
