package dev.millpond.pool;

import static dev.millpond.pool.PoolFixture.eventually;
import static java.time.Duration.ofMillis;
import static jdk.net.ExtendedSocketOptions.TCP_KEEPCOUNT;
import static jdk.net.ExtendedSocketOptions.TCP_KEEPIDLE;
import static jdk.net.ExtendedSocketOptions.TCP_KEEPINTERVAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.pool.WatchedSocket.Probe;
import dev.millpond.testkit.Tls;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class WatchedSocketTest {
    enum Kind {
        TCP,
        UNIX
    }

    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final byte[] MORE_THAN_THE_BUFFERS = new byte[64 << 20];

    @TempDir
    Path directory;

    @AutoClose
    private WatchedSocket socket;

    private SocketChannel peer;

    @AfterEach
    void closePeer() throws IOException {
        if (peer != null) {
            peer.close();
        }
    }

    private void connect(Kind kind) throws IOException {
        Path path = directory.resolve("s");
        boolean unix = kind == Kind.UNIX;
        try (var server = unix ? ServerSocketChannel.open(StandardProtocolFamily.UNIX) : ServerSocketChannel.open()) {
            server.bind(unix ? UnixDomainSocketAddress.of(path) : new InetSocketAddress(LOOPBACK, 0));
            socket = unix ? WatchedSocket.unix(path) : new WatchedSocket();
            socket.connect(server.getLocalAddress(), 10_000);
            peer = server.accept();
        }
    }

    private void peerSends(byte... bytes) throws IOException {
        peer.write(ByteBuffer.wrap(bytes));
    }

    private int read() throws IOException {
        return socket.getInputStream().read();
    }

    private static void awaitSelecting(Caller<?> caller) {
        eventually(() -> isWaiting(caller.thread()));
    }

    static boolean isWaiting(Thread thread) {
        return Arrays.toString(thread.getStackTrace()).matches(".*(doSelect|LockSupport.park.*Watch.await).*");
    }

    @Test
    void twoWritersTakeTurns() throws Exception {
        connect(Kind.TCP);
        var writers = new ArrayList<Caller<Boolean>>();
        for (int i = 0; i < 2; i++) {
            var own = new byte[16 << 20];
            Arrays.fill(own, (byte) i);
            writers.add(Caller.start(true, () -> {
                socket.getOutputStream().write(own);
                return true;
            }));
        }
        byte[] received = Channels.newInputStream(peer).readNBytes(32 << 20);
        assertThat(IntStream.range(1, received.length).filter(i -> received[i] != received[i - 1]))
                .containsExactly(16 << 20);
        for (Caller<Boolean> writer : writers) {
            assertThat(writer.result()).isTrue();
        }
    }

    @Test
    void aWriterThatWaitsForItsTurnCanBeInterrupted() throws Exception {
        connect(Kind.TCP);
        Caller.start(() -> {
            socket.getOutputStream().write(MORE_THAN_THE_BUFFERS);
            return true;
        });
        peer.read(ByteBuffer.allocate(1));
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> socket.getOutputStream().write(1)).isInstanceOf(InterruptedIOException.class);
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void aCancellerMayProbeTheSocketThatItsThreadIsReading() throws Exception {
        connect(Kind.TCP);
        var probes = new CopyOnWriteArrayList<Probe>();
        socket.onInterrupt(attempt -> probes.add(socket.probe()));
        Caller<Integer> reader = Caller.start(this::read);
        reader.thread().interrupt();
        eventually(() -> !probes.isEmpty());
        peerSends((byte) 7);
        assertThat(reader.result()).isEqualTo(7);
    }

    @Test
    void anObserverHearsOfEachWriteUntilItIsRemoved() throws Exception {
        connect(Kind.TCP);
        var writers = new CopyOnWriteArrayList<Thread>();
        socket.onWrite(() -> writers.add(Thread.currentThread()));
        socket.getOutputStream().write(1);
        socket.onWrite(null);
        socket.getOutputStream().write(2);
        assertThat(writers).containsExactly(Thread.currentThread());
    }

    @Test
    void keepAliveFindsASilentPeerWithinThreeMinutes() throws Exception {
        connect(Kind.TCP);
        assertThat(socket.getKeepAlive()).isTrue();
        int probing = socket.getOption(TCP_KEEPINTERVAL) * socket.getOption(TCP_KEEPCOUNT);
        assertThat(socket.getOption(TCP_KEEPIDLE) + probing).isLessThan(180);
    }

    @ParameterizedTest
    @EnumSource
    void bytesArriveIntactWhateverTheSizesOfWritesAndReads(Kind kind) throws Exception {
        connect(kind);
        byte[] sent = new byte[3_000_000];
        var random = new Random(1);
        random.nextBytes(sent);
        Caller<Long> echo = Caller.start(() -> {
            long total = 0;
            for (var buffer = ByteBuffer.allocate(50_000); peer.read(buffer.clear()) >= 0; ) {
                for (buffer.flip(); buffer.hasRemaining(); ) {
                    total += peer.write(buffer);
                }
            }
            peer.close();
            return total;
        });
        Caller<Boolean> writer = Caller.start(() -> {
            socket.getOutputStream().write(sent[0]);
            socket.getOutputStream().write(sent, 1, sent.length - 1);
            socket.shutdownOutput();
            return true;
        });
        var received = ByteBuffer.allocate(sent.length);
        while (received.hasRemaining()) {
            received.put((byte) read());
            int length = Math.min(received.remaining(), random.nextInt(1 << random.nextInt(19)));
            int count = socket.getInputStream().readNBytes(received.array(), received.position(), length);
            received.position(received.position() + count);
        }
        assertThat(Arrays.mismatch(received.array(), sent)).isEqualTo(-1);
        assertThat(read()).isEqualTo(-1);
        assertThat(writer.result()).isTrue();
        assertThat(echo.result()).isEqualTo(sent.length);
        assertThat(socket.bytesReceived()).isEqualTo(sent.length);
    }

    @ParameterizedTest
    @EnumSource
    void aProbeTellsSilenceFromDataFromACloseAndLosesNoByte(Kind kind) throws Exception {
        connect(kind);
        assertThat(socket.probe()).isEqualTo(Probe.QUIET);
        peerSends((byte) 200);
        eventually(() -> socket.probe() == Probe.DATA);
        assertThat(socket.getInputStream().available()).isEqualTo(1);
        assertThat(read()).isEqualTo(200);
        assertThat(socket.probe()).isEqualTo(Probe.QUIET);
        peer.close();
        eventually(() -> socket.probe() == Probe.CLOSED);
        assertThat(read()).isEqualTo(-1);
    }

    @Test
    void aProbeSeesAReset() throws Exception {
        connect(Kind.TCP);
        peer.socket().setSoLinger(true, 0);
        peer.close();
        eventually(() -> socket.probe() == Probe.CLOSED);
    }

    @ParameterizedTest
    @EnumSource
    void theTimeoutBoundsReadsAndStalledWritesAndLeavesTheSocketOpen(Kind kind) throws Exception {
        connect(kind);
        socket.setSoTimeout(50);
        long start = System.nanoTime();
        assertThatThrownBy(this::read).isInstanceOf(SocketTimeoutException.class);
        assertThat(PoolFixture.since(start)).isGreaterThanOrEqualTo(ofMillis(50));
        assertThatThrownBy(() -> socket.getOutputStream().write(MORE_THAN_THE_BUFFERS))
                .isInstanceOf(SocketTimeoutException.class);
        socket.setSoTimeout(0);
        peerSends((byte) 7);
        assertThat(read()).isEqualTo(7);
    }

    @Test
    void aWriteTimeoutBoundsWritesWhenReadsHaveNone() throws Exception {
        connect(Kind.TCP);
        socket.setWriteTimeout(50);
        socket.setSoTimeout(0);
        assertThatThrownBy(() -> socket.getOutputStream().write(MORE_THAN_THE_BUFFERS))
                .isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(() -> socket.setWriteTimeout(-1)).isInstanceOf(IllegalArgumentException.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anInterruptEndsAReadOrAWriteAndKeepsTheFlagAndTheSocket(boolean virtual) throws Exception {
        connect(Kind.TCP);
        Caller<Boolean> caller = Caller.start(virtual, () -> {
            assertThatThrownBy(this::read).isExactlyInstanceOf(InterruptedIOException.class);
            assertThatThrownBy(() -> socket.getOutputStream().write(MORE_THAN_THE_BUFFERS))
                    .isExactlyInstanceOf(InterruptedIOException.class);
            return socket.probe() == Probe.QUIET && Thread.interrupted();
        });
        awaitSelecting(caller);
        caller.thread().interrupt();
        assertThat(caller.result()).isTrue();
        peerSends((byte) 7);
        assertThat(read()).isEqualTo(7);
    }

    @Test
    void aCancellerIsAskedAgainUntilThePeerAnswers() throws Exception {
        connect(Kind.TCP);
        var attempts = new CopyOnWriteArrayList<Integer>();
        socket.onInterrupt(attempt -> !Thread.currentThread().isInterrupted() && attempts.add(attempt));
        Caller<Boolean> caller = Caller.start(() -> read() == 7 && Thread.interrupted());
        caller.thread().interrupt();
        eventually(() -> attempts.size() >= 2);
        peerSends((byte) 7);
        assertThat(caller.result()).isTrue();
        assertThat(attempts).startsWith(0, 1);
    }

    @Test
    void aCancellerCanGiveUp() throws Exception {
        connect(Kind.TCP);
        socket.onInterrupt(attempt -> attempt == 0);
        Thread.currentThread().interrupt();
        assertThatThrownBy(this::read).isExactlyInstanceOf(InterruptedIOException.class);
        assertThat(Thread.interrupted()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void closeWakesAReaderAndReachesThePeer(boolean virtual) throws Exception {
        connect(Kind.TCP);
        Caller<Integer> reader = Caller.start(virtual, this::read);
        awaitSelecting(reader);
        socket.close();
        assertThat(reader.failure()).isInstanceOf(SocketException.class);
        assertThat(peer.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        assertThat(socket.probe()).isEqualTo(Probe.CLOSED);
        assertThatThrownBy(() -> socket.getOutputStream().write(1)).isInstanceOf(SocketException.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aConnectThatGetsNoAnswerEndsAtItsTimeoutOrAtClose(boolean virtual) throws Exception {
        var backlog = new ArrayList<Socket>();
        try (var server = new ServerSocket(0, 1, LOOPBACK)) {
            assertThatThrownBy(() -> {
                        while (backlog.size() < 100) {
                            backlog.add(new WatchedSocket());
                            backlog.getLast().connect(server.getLocalSocketAddress(), 100);
                        }
                    })
                    .isInstanceOf(SocketTimeoutException.class);
            assertThat(backlog.getLast().isClosed()).isTrue();

            socket = new WatchedSocket();
            Caller<Boolean> connector = Caller.start(virtual, () -> {
                socket.connect(server.getLocalSocketAddress());
                return true;
            });
            awaitSelecting(connector);
            socket.close();
            assertThat(connector.failure()).isInstanceOf(SocketException.class);
        } finally {
            for (Socket queued : backlog) {
                queued.close();
            }
        }
    }

    @Test
    void aFailedConnectClosesTheSocket() throws Exception {
        socket = WatchedSocket.unix(directory.resolve("absent"));
        assertThatThrownBy(() -> socket.connect(UnixDomainSocketAddress.of(directory)))
                .isInstanceOf(SocketException.class)
                .hasMessageContaining(directory.resolve("absent").toString());
        assertThat(socket.isClosed()).isTrue();
        socket = new WatchedSocket();
        assertThatThrownBy(() -> socket.connect(InetSocketAddress.createUnresolved("localhost", 0)))
                .isInstanceOf(UnknownHostException.class);
        assertThat(socket.isClosed()).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void takesTheOptionsThatDriversSet(Kind kind) throws Exception {
        connect(kind);
        socket.setTcpNoDelay(true);
        socket.setKeepAlive(true);
        socket.setSoLinger(true, 0);
        socket.setSendBufferSize(65_536);
        assertThat(socket.getTcpNoDelay()).isTrue();
        assertThat(socket.getKeepAlive()).isEqualTo(kind == Kind.TCP);
        assertThat(socket.getSendBufferSize()).isGreaterThanOrEqualTo(65_536);
        assertThat(socket.getInetAddress()).isEqualTo(LOOPBACK);
        assertThat(socket.isConnected()).isTrue();
        assertThatThrownBy(() -> socket.setSoTimeout(-1)).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void underTlsAnInterruptKeepsTheSessionAndAProbeSeesTheFarewell() throws Exception {
        connect(Kind.TCP);
        var server = (SSLSocket) Tls.serverContext().getSocketFactory().createSocket(peer.socket(), null, true);
        Caller<Integer> handshake = Caller.start(() -> server.getInputStream().read());
        Socket client =
                Tls.clientContext().getSocketFactory().createSocket(socket, "localhost", socket.getPort(), true);
        client.getOutputStream().write(1);
        assertThat(handshake.result()).isEqualTo(1);

        Thread.currentThread().interrupt();
        assertThatThrownBy(client.getInputStream()::read).isInstanceOf(InterruptedIOException.class);
        assertThat(Thread.interrupted()).isTrue();
        server.getOutputStream().write(2);
        assertThat(client.getInputStream().read()).isEqualTo(2);

        assertThat(socket.probe()).isEqualTo(Probe.QUIET);
        server.close();
        eventually(() -> socket.probe() != Probe.QUIET);
        assertThat(client.getInputStream().read()).isEqualTo(-1);
    }
}
