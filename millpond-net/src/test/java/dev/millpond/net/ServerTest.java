package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.Tls;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ServerTest extends Fixture {
    @TempDir
    Path directory;

    @Test
    void theDefaultAddressIsLoopback() {
        assertThat(start(echo()).addresses())
                .singleElement()
                .matches(address -> ((InetSocketAddress) address).getAddress().isLoopbackAddress());
    }

    @Test
    void mistakesAreNamed() {
        int taken = start(echo()).port();
        assertThatThrownBy(() -> echo().bind(taken).start())
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining("Cannot listen on tcp 127.0.0.1:" + taken);
        assertThatThrownBy(() -> Server.builder().start()).hasMessageContaining("set onReceive");
        assertThatThrownBy(() -> echo().workers(0)).hasMessageContaining("workers must be from 1");
        assertThatThrownBy(() -> echo().idleTimeout(Duration.ZERO)).hasMessageContaining("idleTimeout");
        assertThatThrownBy(
                        () -> echo().bindUdp(HOST, 0).tls(Tls.serverContext()).start())
                .hasMessageContaining("TLS does not cover UDP");
    }

    @Test
    void statisticsCountTheTraffic() throws Exception {
        Server server = start(echo().onReceive((connection, _) -> connection.sendFrame("ok")));
        Peer peer = connect(server);
        peer.write("first\nsecond\n");
        eventually(() -> server.stats().equals(new ServerStats(1, 1, 0, 2, 13, 6, 0, 0, 0, 0, 0)));
    }

    @Test
    void connectionsBeyondTheLimitAreRefusedUntilOneLeaves() throws Exception {
        Server server = start(echo().maximumConnections(2));
        Peer first = connect(server);
        assertThat(first.ask("a")).isEqualTo("a");
        assertThat(connect(server).ask("b")).isEqualTo("b");
        assertThat(connect(server).read()).isNull();
        assertThat(server.stats().refused()).isOne();
        first.close();
        eventually(() -> server.stats().connections() == 1);
        assertThat(connect(server).ask("c")).isEqualTo("c");
    }

    @Test
    void silenceClosesAConnectionButWaitingForAHandlerDoesNot() throws Exception {
        var gate = new CountDownLatch(1);
        Server server = start(echo().idleTimeout(Duration.ofMillis(300)).onReceive((connection, message) -> {
            gate.await();
            connection.sendFrame(message);
        }));
        Peer waiting = connect(server);
        waiting.write("slow\n");
        assertThat(connect(server).read()).isNull();
        assertThat(server.stats().idleTimeouts()).isOne();
        gate.countDown();
        assertThat(waiting.readToEnd()).containsExactly("slow");
        assertThat(server.stats().idleTimeouts()).isEqualTo(2);
    }

    @Test
    void aUnixSocketRepliesAfterAHalfCloseAndRemovesItsFile() throws Exception {
        Path path = directory.resolve("s");
        Server server = start(echo().bindUnix(path).dispatch(Dispatch.BY_IP).onReceive((connection, message) -> {
            eventually(() -> connection.closeReason().isPresent()); // The half-close has arrived.
            connection.sendFrame(message);
        }));
        try (SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(path))) {
            channel.write(UTF_8.encode("a\nb\n"));
            channel.shutdownOutput();
            assertThat(text(Channels.newInputStream(channel).readAllBytes())).isEqualTo("a\nb\n");
        }
        server.close();
        assertThat(path).doesNotExist();
    }

    @Test
    void onlyAnAbandonedSocketFileIsReplaced() throws Exception {
        Path path = directory.resolve("s");
        ServerSocketChannel.open(StandardProtocolFamily.UNIX)
                .bind(UnixDomainSocketAddress.of(path))
                .close();
        start(echo().bindUnix(path));
        assertThatThrownBy(() -> echo().bindUnix(path).start()).hasMessageContaining("Cannot listen on unix " + path);
        assertThat(path).exists();

        Path document = Files.writeString(directory.resolve("document"), "precious");
        assertThatThrownBy(() -> echo().bindUnix(document).start()).isInstanceOf(UncheckedIOException.class);
        assertThat(document).hasContent("precious");
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void tlsCarriesLargeMessagesAndRepliesAfterAHalfClose(Dispatch mode) throws Exception {
        Server server = start(echo(mode)
                .tls(Tls.serverCertificate(), Tls.serverKey())
                .onConnect(connection -> connection.sendFrame("hello")));
        Peer peer = closing(new Peer(Tls.clientContext().getSocketFactory().createSocket(HOST, server.port())));
        String large = "x".repeat(100_000);
        peer.write("a\n" + large + "\n");
        peer.socket.shutdownOutput();
        assertThat(peer.readToEnd()).containsExactly("hello", "a", large);
    }

    @Test
    void aFailedHandshakeRunsNoHandler() throws Exception {
        var events = new AtomicInteger();
        Server server = start(echo().tls(Tls.serverContext())
                .onConnect(_ -> events.incrementAndGet())
                .onClose(_ -> events.incrementAndGet()));
        connect(server).write("this is not TLS\n");
        eventually(() -> server.stats().accepted() == 1 && server.stats().connections() == 0);
        assertThat(events).hasValue(0);
        assertThat(log).isEmpty();
    }
}
