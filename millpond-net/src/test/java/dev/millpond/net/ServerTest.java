package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Co;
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
import java.security.KeyPairGenerator;
import java.time.Duration;
import java.util.Base64;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.ssl.SSLSocket;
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
        assertThatThrownBy(() -> echo().bindUnix(document).start())
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining(document + ": a file that is not a socket");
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
    void underTls12AHalfCloseEndsBothDirections() throws Exception {
        var sent = new CompletableFuture<Boolean>();
        Server server = start(echo().tls(Tls.serverContext()).onReceive((connection, message) -> {
            eventually(() -> connection.closeReason().isPresent());
            sent.complete(connection.sendFrame(message));
        }));
        var socket = (SSLSocket) Tls.clientContext().getSocketFactory().createSocket(HOST, server.port());
        socket.setEnabledProtocols(new String[] {"TLSv1.2"});
        Peer peer = closing(new Peer(socket));
        peer.write("a\n");
        socket.shutdownOutput();
        assertThat(peer.readToEnd()).isEmpty();
        assertThat(sent).succeedsWithin(PATIENCE);
        eventually(() -> server.stats().connections() == 0);
        assertThat(log).isEmpty();
    }

    @Test
    void aClientThatStopsSendingIsOpenUntilItsWholeMessagesAreHandled() throws Exception {
        var lateSend = new CompletableFuture<Boolean>();
        Server server = start(plain().onReceive((connection, message) -> {
            eventually(() -> connection.closeReason().isPresent());
            connection.sendFrame(text(message) + " " + connection.isOpen() + " "
                    + connection.closeReason().orElseThrow());
            Co.go(() -> {
                eventually(() -> !connection.isOpen());
                lateSend.complete(connection.sendFrame("late"));
            });
        }));
        Peer peer = connect(server);
        peer.write("whole\nunfinish");
        peer.socket.shutdownOutput();
        assertThat(peer.readToEnd()).containsExactly("whole true CLIENT_CLOSED");
        assertThat(lateSend).succeedsWithin(PATIENCE).isEqualTo(false);
        assertThat(server.stats().messages()).isOne();
        assertThat(server.stats().badFrames()).isZero();
    }

    @Test
    void mistakesInPemFilesAreNamed() throws Exception {
        Path chain = Tls.serverCertificate();
        Path key = Tls.serverKey();
        assertRefused(
                Tls.caCertificate(), key, "does not match the first certificate, which is for CN=millpond-test-ca");
        assertRefused(chain, pem("PRIVATE KEY", newKey("EC", 384)), "does not match the first certificate");
        assertRefused(chain, pem("PRIVATE KEY", newKey("RSA", 512)), "needs a valid EC key");
        assertRefused(chain, pem("RSA PRIVATE KEY", new byte[9]), "in PKCS #1 format, and must be unencrypted PKCS #8");
        assertRefused(chain, pem("EC PRIVATE KEY", new byte[9]), "openssl pkcs8 -topk8");
        assertRefused(chain, pem("ENCRYPTED PRIVATE KEY", new byte[9]), "the key is encrypted");
        assertRefused(pem("CERTIFICATE", new byte[9]), key, "certificate 1 of the chain is damaged");
        assertRefused(key, chain, key + " holds no CERTIFICATE");
        assertRefused(chain, chain, chain + " holds no PRIVATE KEY");
        assertRefused(chain, directory.resolve("missing"), "NoSuchFileException");
    }

    @Test
    void oneFileMayHoldTheKeyAndTheWholeChain() throws Exception {
        Path all = Files.writeString(
                directory.resolve("all.pem"),
                Files.readString(Tls.serverKey())
                        + Files.readString(Tls.serverCertificate())
                        + Files.readString(Tls.caCertificate()));
        Server server = start(echo().tls(all, all));
        var socket = (SSLSocket) Tls.clientContext().getSocketFactory().createSocket(HOST, server.port());
        assertThat(closing(new Peer(socket)).ask("a")).isEqualTo("a");
        assertThat(socket.getSession().getPeerCertificates()).hasSize(2);
    }

    private static void assertRefused(Path chain, Path key, String cause) {
        assertThatThrownBy(() -> echo().tls(chain, key))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining(cause);
    }

    private static byte[] newKey(String algorithm, int bits) throws Exception {
        var generator = KeyPairGenerator.getInstance(algorithm);
        generator.initialize(bits);
        return generator.generateKeyPair().getPrivate().getEncoded();
    }

    private Path pem(String label, byte[] content) throws Exception {
        String text = Base64.getMimeEncoder().encodeToString(content);
        return Files.writeString(
                directory.resolve("made.pem"),
                "-----BEGIN " + label + "-----\n" + text + "\n-----END " + label + "-----\n");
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
