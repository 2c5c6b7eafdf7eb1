package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import dev.millpond.testkit.Tls;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The server's window is small, so most of a message is still on the client's side when it closes. */
class ClientCloseTest extends Fixture {
    private static final byte[] MESSAGE = new byte[12 << 10];

    /** More than the kernel's buffers hold, so that writing it ends only if the client reads. */
    private static final byte[] FLOOD = new byte[16 << 20];

    private static final Duration FOR_EVER = Duration.ofHours(1);

    private final CompletableFuture<Socket> accepted = new CompletableFuture<>();

    private ClientBuilder listen(boolean secure) throws IOException {
        ServerSocket listener = closing(
                secure ? Tls.serverContext().getServerSocketFactory().createServerSocket() : new ServerSocket());
        listener.setReceiveBufferSize(2 << 10);
        listener.bind(new InetSocketAddress(InetAddress.ofLiteral(HOST), 0));
        var _ = inBackground(() -> {
            Socket socket = closing(new Peer(listener.accept())).socket;
            if (socket instanceof SSLSocket tls) {
                tls.startHandshake();
            }
            return accepted.complete(socket);
        });
        ClientBuilder builder = Client.tcp(HOST, listener.getLocalPort())
                .framing(LINES)
                .timeout(FOR_EVER)
                .closeWait(Duration.ofMillis(20));
        return secure ? builder.tls(Tls.clientContext()) : builder;
    }

    private void assertServerWritesAndThenGetsTheMessage(byte[] output) throws Exception {
        accepted.get().getOutputStream().write(output);
        assertThat(accepted.get().getInputStream().readAllBytes()).hasSameSizeAs(MESSAGE);
    }

    private Future<Throwable> receiving(Client client) {
        var failure = new FutureTask<>(() -> catchThrowable(() -> {
            while (true) {
                client.receive();
            }
        }));
        Thread reader = Thread.startVirtualThread(failure);
        eventually(() -> Stream.of(reader.getStackTrace())
                .anyMatch(frame -> frame.getClassName().endsWith("Link")));
        return failure;
    }

    /** Starts a send that cannot finish, and returns once it waits. */
    private static Future<Throwable> sending(Client client, Thread.Builder kind) {
        var failure = new FutureTask<>(() -> catchThrowable(() -> client.send(FLOOD)));
        Thread sender = kind.start(failure);
        eventually(() -> Stream.of(sender.getStackTrace())
                .anyMatch(frame -> frame.getClassName().endsWith("Readiness")));
        return failure;
    }

    private static void assertEndedByTheClose(Future<Throwable> failure) throws Exception {
        assertThat(failure).succeedsWithin(PATIENCE);
        assertThat(failure.get()).isInstanceOf(SocketException.class).hasMessageContaining("close() was called");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void unreadInputLosesNothingThatWasSent(boolean secure) throws Exception {
        try (Client client = listen(secure).connect()) {
            accepted.get().getOutputStream().write(new byte[40 << 10]);
            client.send(MESSAGE);
        }
        assertServerWritesAndThenGetsTheMessage(new byte[0]);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void inputAfterTheCloseLosesNothingThatWasSent(boolean secure) throws Exception {
        try (Client client = listen(secure).connect()) {
            client.send(MESSAGE);
            client.markSettled();
        }
        assertServerWritesAndThenGetsTheMessage(FLOOD);
    }

    @Test
    void aHalfCloseAnInterruptAndASecondCloseLoseNothingThatWasSent() throws Exception {
        Client client = listen(false).connect();
        client.send(MESSAGE);
        client.shutdownOutput();
        Thread.currentThread().interrupt();
        client.close();
        client.close();
        assertThat(Thread.interrupted()).isTrue();
        assertServerWritesAndThenGetsTheMessage(FLOOD);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCloseDuringAReceiveLosesNothingThatWasSent(boolean secure) throws Exception {
        Client client = listen(secure).closeWait(FOR_EVER).connect(); // However late the server wakes the receiver.
        client.send(MESSAGE);
        Future<Throwable> failure = receiving(client);
        var _ = inBackground(() -> catchThrowable(client::close));
        eventually(() -> !client.isOpen());
        accepted.get().getOutputStream().write('\n');
        assertServerWritesAndThenGetsTheMessage(FLOOD);
        assertEndedByTheClose(failure);
    }

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, true"})
    void aCloseDuringASendEndsItAndLosesNothingThatWasSentBefore(boolean secure, boolean virtual) throws Exception {
        Client client = listen(secure).closeWait(FOR_EVER).connect();
        client.send(MESSAGE);
        Future<Throwable> failure = sending(client, virtual ? Thread.ofVirtual() : Thread.ofPlatform());
        var _ = inBackground(() -> catchThrowable(client::close));
        assertEndedByTheClose(failure);
        accepted.get().getOutputStream().write(FLOOD);
        assertThat(accepted.get().getInputStream().readNBytes(MESSAGE.length)).hasSameSizeAs(MESSAGE);
    }

    @Test
    void aCloseEndsASendThoughAUnixServerTakesNothing(@TempDir Path directory) throws Exception {
        Path path = directory.resolve("s");
        var listener = closing(ServerSocketChannel.open(StandardProtocolFamily.UNIX));
        listener.bind(UnixDomainSocketAddress.of(path));
        Client client = Client.unix(path)
                .timeout(FOR_EVER)
                .closeWait(Duration.ofMillis(20))
                .connect();
        var input = Channels.newInputStream(closing(listener.accept()));
        client.send(MESSAGE);
        Future<Throwable> failure = sending(client, Thread.ofPlatform());
        client.close();
        assertEndedByTheClose(failure);
        assertThat(input.readNBytes(MESSAGE.length)).hasSameSizeAs(MESSAGE);
    }

    @Test
    void aCloseEndsAReceiveThoughTheServerTakesNothing() throws Exception {
        Client client = listen(false).connect();
        client.send(MESSAGE);
        Future<Throwable> failure = receiving(client);
        client.close();
        assertThat(failure).succeedsWithin(PATIENCE).isInstanceOf(SocketException.class);
    }

    @Test
    void aReconnectLosesNothingThatTheLastBorrowerSent() throws Exception {
        Pool<Client> pool = closing(
                listen(false).pool().maximumSize(1).checkAfterIdle(FOR_EVER).build());
        try (Lease<Client> lease = pool.get()) {
            lease.value().send(MESSAGE);
            lease.value().markSettled();
        }
        accepted.get().getOutputStream().write('\n');
        try (Lease<Client> lease = pool.get()) {
            eventually(() -> !lease.value().isQuiet());
            lease.value().sendFrame("next");
        }
        assertServerWritesAndThenGetsTheMessage(FLOOD);
    }

    @Test
    void aServerThatNeverStopsSendingIsCutOffAfterTheTimeout() throws Exception {
        Client client = listen(false).timeout(Duration.ofMillis(200)).connect();
        client.send(MESSAGE);
        assertClosingCutsAnEndlessReplyOff(client);
    }

    @Test
    void anEndlessReplyToAShortRequestIsCutOffSoonWhateverWasSentBefore() throws Exception {
        Client client = listen(false).connect();
        client.sendFrame(MESSAGE);
        accepted.get().getInputStream().readNBytes(MESSAGE.length);
        accepted.get().getOutputStream().write('\n');
        client.receive();
        client.sendFrame("more");
        assertClosingCutsAnEndlessReplyOff(client);
    }

    private void assertClosingCutsAnEndlessReplyOff(Client client) throws Exception {
        OutputStream output = accepted.get().getOutputStream();
        Future<Throwable> cutOff = inBackground(() -> catchThrowable(() -> {
            while (true) {
                output.write(MESSAGE);
            }
        }));
        client.close();
        assertThat(cutOff).succeedsWithin(PATIENCE).isInstanceOf(SocketException.class);
    }
}
