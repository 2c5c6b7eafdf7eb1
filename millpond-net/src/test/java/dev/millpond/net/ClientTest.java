package dev.millpond.net;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.coroutine.Co;
import dev.millpond.testkit.Tls;
import java.io.EOFException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import java.net.ProtocolException;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ClientTest extends Fixture {
    private static final Duration BRIEF = Duration.ofMillis(30);

    @TempDir
    Path directory;

    private static ClientBuilder to(Server server) {
        return Client.tcp(HOST, server.port()).framing(LINES);
    }

    /** Starts a receive, and returns once it waits. */
    private static Thread receiving(Client client, CompletableFuture<Object> outcome, Thread.Builder kind) {
        Thread thread = kind.start(() -> {
            try {
                outcome.complete(text(client.receive()));
            } catch (IOException | RuntimeException e) {
                outcome.complete(e);
            }
        });
        eventually(() -> Stream.of(thread.getStackTrace())
                .anyMatch(frame -> frame.getClassName().endsWith("Link")));
        return thread;
    }

    @ParameterizedTest
    @MethodSource("dev.millpond.net.FramingTest#framings")
    void framingWorksBothWays(Framing framing) throws Exception {
        Client client =
                closing(to(start(echo().framing(framing))).framing(framing).connect());
        assertThat(client.request("héllo")).isEqualTo("héllo");
        client.sendFrame("");
        client.sendFrame("two");
        assertThat(client.receive()).isEmpty();
        assertThat(text(client.receive())).isEqualTo("two");
    }

    @Test
    void aShortReceiveTimeoutDoesNotFailAnotherCoroutinesStalledWrite() throws Exception {
        int half = 16 << 20;
        ServerSocket listener = closing(new ServerSocket());
        listener.setReceiveBufferSize(64 << 10);
        listener.bind(new InetSocketAddress(InetAddress.ofLiteral(HOST), 0));
        Client client = closing(
                Client.tcp(HOST, listener.getLocalPort()).timeout(PATIENCE).connect());
        var input = closing(new Peer(listener.accept())).socket.getInputStream();
        Future<Boolean> sent = inBackground(() -> {
            client.send(new byte[2 * half]);
            return true;
        });
        // The second stall begins after a receive has set its timeout.
        for (int stall = 0; stall < 2; stall++) {
            eventually(() -> input.available() > 0);
            for (int i = 0; i < 5; i++) {
                assertThatThrownBy(() -> client.receive(BRIEF)).isInstanceOf(SocketTimeoutException.class);
            }
            input.skipNBytes(half);
        }
        assertThat(sent).succeedsWithin(PATIENCE);
    }

    @Test
    void oneServerAnswersTcpUdpAndUnixClients() throws Exception {
        Path path = directory.resolve("s");
        Server server = start(echo().bind(0).bindUdp(HOST, 0).bindUnix(path));
        int udpPort = ((InetSocketAddress) server.addresses().get(1)).getPort();
        for (ClientBuilder builder : List.of(to(server), Client.udp(HOST, udpPort), Client.unix(path))) {
            Client client = closing(builder.framing(LINES).connect());
            for (String message : List.of("a", "x".repeat(60_000))) {
                assertThat(client.request(message)).isEqualTo(message);
            }
        }
    }

    @Test
    void aSecondReaderGetsAClearErrorAndSendsNothing() throws Exception {
        Server server = start(echo());
        Client client = closing(to(server).connect());
        var first = new CompletableFuture<>();
        receiving(client, first, Thread.ofVirtual().name("first-reader"));
        assertThatThrownBy(client::receive)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContainingAll("already being read", "first-reader");
        assertThatThrownBy(() -> client.request("mine")).isInstanceOf(IllegalStateException.class);
        client.sendFrame("for the first");
        assertThat(first.get()).isEqualTo("for the first");
    }

    @Test
    void manyWritersAndAReaderCoexistWithoutMixing() throws Exception {
        Client client = closing(to(start(echo())).connect());
        List<String> messages =
                IntStream.range(0, 10).mapToObj(i -> ("" + i).repeat(400_000)).toList();
        var received = new ArrayList<String>();
        Co.run(() -> {
            messages.forEach(message -> Co.go(() -> client.sendFrame(message)));
            while (received.size() < messages.size()) {
                received.add(text(client.receive()));
            }
        });
        assertThat(received.stream().sorted().toList().equals(messages)).isTrue();
    }

    @Test
    void aReceiveThatTimesOutKeepsWhatArrived() throws Exception {
        Client client = closing(to(start(echo().framing(Framing.none()))).connect());
        client.send("hal");
        assertThatThrownBy(() -> client.receive(BRIEF))
                .isInstanceOf(SocketTimeoutException.class)
                .hasMessageContainingAll("tcp 127.0.0.1", "30 ms");
        client.send("ves\n");
        assertThat(text(client.receive())).isEqualTo("halves");
    }

    @Test
    void theTimeoutBoundsATrickleAsAWhole() throws Exception {
        Server server = start(echo().onConnect(connection -> {
            while (connection.send("x")) {
                Thread.sleep(2);
            }
        }));
        Client client = closing(to(server).connect());
        assertThatThrownBy(() -> client.receive(Duration.ofMillis(100))).isInstanceOf(SocketTimeoutException.class);
    }

    @Test
    void aReplyThatOnConnectLeavesUnreadFailsTheConnect() throws Exception {
        Server server = start(echo().onReceive((connection, message) -> {
            if (!text(message).equals("unanswered")) {
                connection.sendFrame(message);
            }
        }));
        assertThatThrownBy(to(server).onConnect(client -> client.sendFrame("login"))::connect)
                .isInstanceOf(IOException.class)
                .hasMessageContaining("onConnect left the replies to 1 messages unread");
        eventually(() -> server.stats().accepted() == 1 && server.stats().connections() == 0);

        ClientBuilder settling = to(server).onConnect(client -> {
            client.sendFrame("unanswered");
            client.markSettled();
        });
        assertThat(closing(settling.connect()).request("mine")).isEqualTo("mine");
    }

    @Test
    void anErrorOrAnInterruptInOnConnectClosesTheSocket() throws Exception {
        var listener = closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)));
        ClientBuilder builder = Client.tcp(HOST, listener.getLocalPort());
        builder.onConnect(_ -> {
            throw new NoClassDefFoundError();
        });
        assertThatThrownBy(builder::connect).isInstanceOf(NoClassDefFoundError.class);
        assertThat(closing(new Peer(listener.accept())).read()).isNull();

        builder.onConnect(_ -> {
            throw new InterruptedException();
        });
        Throwable failure = catchThrowable(builder::connect);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(failure).isInstanceOf(InterruptedIOException.class);
        assertThat(closing(new Peer(listener.accept())).read()).isNull();
    }

    @Test
    void aLateReplyNeverAnswersAnotherRequest() throws Exception {
        Server server = start(echo().onReceive((_, _) -> {}));
        Client client = closing(to(server).timeout(BRIEF).connect());
        assertThatThrownBy(() -> client.request("a")).isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(() -> client.request("b")).hasMessageContaining("is closed: an earlier call failed");

        Client pipelining = closing(to(server).connect());
        pipelining.send("a\nb\n");
        assertThatThrownBy(() -> pipelining.request("c")).hasMessageContaining("replies to 2 earlier messages");
    }

    @Test
    void aUdpClientMovesToANewPortAfterALostReply() throws Exception {
        var first = new CompletableFuture<Connection>();
        Server server = start(echo().bindUdp(HOST, 0).onReceive((source, message) -> {
            if (!first.complete(source)) {
                first.get().send("late");
                source.send(message);
            }
        }));
        Client client = closing(Client.udp(HOST, server.port()).connect());
        Future<Throwable> lost = inBackground(() -> {
            Thread asker = Thread.currentThread();
            var _ = first.thenRun(asker::interrupt);
            return catchThrowable(() -> client.request("a"));
        });
        assertThat(lost.get()).isInstanceOf(InterruptedIOException.class);
        assertThat(client.request("b")).isEqualTo("b");
        assertThatThrownBy(() -> client.send("")).hasMessageContaining("length must be from 1 to 65507");
        assertThatThrownBy(() -> client.receive(BRIEF)).isInstanceOf(SocketTimeoutException.class);
    }

    @Test
    void aUdpLoginThatAsksAgainDoesNotStartOnConnectAgain() throws Exception {
        var mute = closing(new DatagramSocket(0, InetAddress.ofLiteral(HOST)));
        var runs = new AtomicInteger();
        ClientBuilder builder = Client.udp(HOST, mute.getLocalPort()).timeout(BRIEF);
        builder.onConnect(client -> {
            assertThat(runs.incrementAndGet()).isOne();
            assertThatThrownBy(() -> client.request("login")).isInstanceOf(SocketTimeoutException.class);
            client.request("login");
        });
        assertThatThrownBy(builder::connect).isInstanceOf(SocketTimeoutException.class);
    }

    @Test
    void aCloseEndsAUdpLoginThatKeepsAskingAfterAMove() throws Exception {
        var mute = closing(new DatagramSocket(0, InetAddress.ofLiteral(HOST)));
        var runs = new AtomicInteger();
        var timeouts = new AtomicInteger();
        ClientBuilder builder = Client.udp(HOST, mute.getLocalPort()).timeout(BRIEF);
        builder.onConnect(fresh -> {
            for (boolean asks = runs.incrementAndGet() > 1; asks; timeouts.incrementAndGet()) {
                asks = catchThrowable(() -> fresh.request("login")) instanceof SocketTimeoutException;
            }
        });
        Client client = closing(builder.connect());
        assertThatThrownBy(() -> client.request("lost")).isInstanceOf(SocketTimeoutException.class);
        Future<Throwable> failure = inBackground(() -> catchThrowable(() -> client.request("mine")));
        eventually(() -> timeouts.get() > 1);
        client.close();
        assertThat(failure.get(PATIENCE.toSeconds(), SECONDS)).hasMessageContaining("close() was called");
    }

    @Test
    void aStalledWriteTimesOutAndCloses() throws Exception {
        var deaf = closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)));
        Client client =
                closing(Client.tcp(HOST, deaf.getLocalPort()).timeout(BRIEF).connect());
        assertThatThrownBy(() -> client.send(new byte[64 << 20]))
                .isInstanceOf(SocketTimeoutException.class)
                .hasMessageContaining("took no more of a message");
        assertThat(client.isOpen()).isFalse();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptOrACloseEndsAWait(boolean secure) throws Exception {
        Server server = start(secure ? echo().tls(Tls.serverContext()) : echo());
        Client client = closing((secure ? to(server).tls(Tls.clientContext()) : to(server)).connect());
        for (Thread.Builder kind : List.of(Thread.ofVirtual(), Thread.ofPlatform())) {
            var interrupted = new CompletableFuture<>();
            receiving(client, interrupted, kind).interrupt();
            assertThat(interrupted.get()).isExactlyInstanceOf(InterruptedIOException.class);
            assertThat(client.request("still fine")).isEqualTo("still fine");
        }
        var closed = new CompletableFuture<>();
        receiving(client, closed, Thread.ofVirtual());
        client.close();
        assertThat((Throwable) closed.get()).hasMessageContaining("close() was called");
    }

    @Test
    void repliesArriveAfterAHalfCloseAndThenTheEnd() throws Exception {
        Client client = closing(to(start(echo().onReceive((connection, _) -> connection.send("whole\npart"))))
                .connect());
        client.sendFrame("?");
        client.shutdownOutput();
        assertThatThrownBy(() -> client.sendFrame("more"))
                .isInstanceOf(SocketException.class)
                .hasMessageContaining("shutdownOutput() was called");
        assertThat(text(client.receive())).isEqualTo("whole");
        assertThatThrownBy(client::receive).isInstanceOf(EOFException.class).hasMessageContaining("4 bytes into");
    }

    @Test
    void closingWithATlsSessionTicketUnreadLosesNothingThatWasSent() throws Exception {
        ServerSocket listener =
                closing(Tls.serverContext().getServerSocketFactory().createServerSocket());
        listener.setReceiveBufferSize(2 << 10); // So that most of the message is still on the client's side.
        listener.bind(new InetSocketAddress(InetAddress.ofLiteral(HOST), 0));
        Future<Socket> accepted = inBackground(() -> {
            var socket = (SSLSocket) closing(new Peer(listener.accept())).socket;
            socket.startHandshake(); // It ends by sending the ticket.
            return socket;
        });
        byte[] message = new byte[12 << 10];
        try (Client client = Client.tcp(HOST, listener.getLocalPort())
                .tls(Tls.clientContext())
                .connectTimeout(PATIENCE)
                .connect()) {
            assertThat(accepted).succeedsWithin(PATIENCE);
            client.send(message);
        }
        assertThat(accepted.get().getInputStream().readAllBytes()).hasSameSizeAs(message);
    }

    @Test
    void anOversizedReplyClosesTheClient() throws Exception {
        Client client =
                closing(to(start(echo())).framing(LINES.maximumLength(3)).connect());
        assertThatThrownBy(() -> client.request("four")).isInstanceOf(ProtocolException.class);
        assertThat(client.isOpen()).isFalse();
    }

    @Test
    void failuresToConnectNameTheAddress() throws Exception {
        Path missing = directory.resolve("missing");
        assertThatThrownBy(() -> Client.unix(missing).connect())
                .isInstanceOf(ConnectException.class)
                .hasMessageContaining("Cannot connect to unix " + missing);

        var mute = closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)));
        ClientBuilder builder = Client.tcp(HOST, mute.getLocalPort()).tls(Tls.clientContext());
        assertThatThrownBy(() -> builder.connectTimeout(BRIEF).connect())
                .isInstanceOf(SocketTimeoutException.class)
                .hasMessageContaining("connectTimeout of 30 ms");
    }

    @Test
    void aRefusedDatagramNamesTheAddress() throws Exception {
        var taken = closing(new DatagramSocket(0, InetAddress.ofLiteral(HOST)));
        taken.connect(taken.getLocalSocketAddress()); // It keeps the port, and refuses everyone else.
        Client client = closing(Client.udp(HOST, taken.getLocalPort()).connect());
        assertThatThrownBy(() -> client.request("anyone?"))
                .isInstanceOf(PortUnreachableException.class)
                .hasMessage("Nothing listens on udp " + HOST + ":" + taken.getLocalPort());
    }

    @Test
    void tlsVerifiesTheCertificateAndTheName() throws Exception {
        Path path = directory.resolve("s");
        Server server = start(echo().bind(0).bindUnix(path).tls(Tls.serverContext()));
        for (ClientBuilder builder : List.of(to(server), Client.unix(path).framing(LINES))) {
            assertThat(closing(builder.tls(Tls.clientContext()).connect()).request("hi"))
                    .isEqualTo("hi");
        }
        assertThatThrownBy(() -> to(server).tls().connect()).isInstanceOf(SSLHandshakeException.class);
        assertThatThrownBy(() -> to(server)
                        .tls(Tls.clientContext())
                        .serverName("other.invalid")
                        .connect())
                .isInstanceOf(SSLHandshakeException.class)
                .hasMessageContaining("other.invalid");
    }

    @Test
    void aServerNameWithoutTlsIsRefused() throws Exception {
        ClientBuilder builder = to(start(echo().tls(Tls.serverContext()))).serverName("localhost");
        assertThatThrownBy(builder::connect)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContainingAll("serverName", "plain text", "tls()");
        assertThatThrownBy(builder::pool).isInstanceOf(IllegalStateException.class);
        assertThat(closing(builder.tls(Tls.clientContext()).connect()).request("hi"))
                .isEqualTo("hi");
    }
}
