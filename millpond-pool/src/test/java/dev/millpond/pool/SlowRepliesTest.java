package dev.millpond.pool;

import static dev.millpond.pool.PoolFixture.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sockets whose replies have to be waited for, mostly by virtual threads and so through the shared poller. */
class SlowRepliesTest {
    private static final int LONG_TIMEOUT = 100_000;

    @AutoClose
    private ServerSocketChannel server;

    private final List<AutoCloseable> opened = new ArrayList<>();

    private record Pair(WatchedSocket socket, SocketChannel peer) {
        int ask(int value) throws IOException {
            socket.getOutputStream().write(value);
            return socket.getInputStream().read();
        }

        void answer(int value) throws IOException {
            peer.write(ByteBuffer.wrap(new byte[] {(byte) value}));
        }
    }

    @BeforeEach
    void listen() throws IOException {
        server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    }

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable each : opened) {
            each.close();
        }
    }

    private Pair connect() throws IOException {
        var socket = new WatchedSocket();
        socket.connect(server.getLocalAddress(), 10_000);
        socket.setTcpNoDelay(true);
        var pair = new Pair(socket, server.accept());
        pair.peer.socket().setTcpNoDelay(true);
        opened.addAll(List.of(socket, pair.peer));
        return pair;
    }

    private static <V> Caller<V> parked(Callable<V> read) {
        Caller<V> caller = Caller.start(read);
        eventually(() -> WatchedSocketTest.isWaiting(caller.thread()));
        return caller;
    }

    @ParameterizedTest
    @ValueSource(ints = {30, 250})
    void aTimeoutEndsTheWaitNoSoonerThanItShouldAndTheReplyStillComes(int millis) throws Exception {
        Pair pair = connect();
        pair.socket.setSoTimeout(millis);
        long start = System.nanoTime();
        assertThat(Caller.start(() -> pair.ask(1)).failure()).isInstanceOf(SocketTimeoutException.class);
        assertThat((System.nanoTime() - start) / 1_000_000).isGreaterThanOrEqualTo(millis);
        pair.socket.setSoTimeout(0);
        Caller<Integer> again = parked(() -> pair.socket.getInputStream().read());
        pair.answer(7);
        assertThat(again.result()).isEqualTo(7);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, LONG_TIMEOUT})
    void anInterruptEndsTheWaitAndKeepsTheFlagAndTheSocket(int timeout) throws Exception {
        Pair pair = connect();
        pair.socket.setSoTimeout(timeout);
        Caller<Boolean> caller = parked(() -> {
            assertThatThrownBy(() -> pair.ask(1)).isExactlyInstanceOf(InterruptedIOException.class);
            return Thread.interrupted();
        });
        caller.thread().interrupt();
        assertThat(caller.result()).isTrue();
        pair.answer(7);
        assertThat(pair.socket.getInputStream().read()).isEqualTo(7);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, LONG_TIMEOUT})
    void closeWakesTheReaderAndReleasesTheDescriptor(int timeout) throws Exception {
        Pair pair = connect();
        pair.socket.setSoTimeout(timeout);
        Caller<Integer> caller = parked(() -> pair.socket.getInputStream().read());
        pair.socket.close();
        assertThat(caller.failure()).isInstanceOf(SocketException.class);
        // A socket that was only shut down would go on accepting these.
        eventually(() -> {
            try {
                pair.answer(1);
                return false;
            } catch (IOException reset) {
                return true;
            }
        });
    }

    @Test
    void thePeersCloseWakesTheReader() throws Exception {
        Pair pair = connect();
        Caller<Integer> caller = parked(() -> pair.socket.getInputStream().read());
        pair.peer.close();
        assertThat(caller.result()).isEqualTo(-1);
    }

    @Test
    void noReplyIsMissedWhileSocketsSwitchBetweenPromptAndSlowAndBetweenKindsOfThread() throws Exception {
        List<Caller<Integer>> clients = new ArrayList<>();
        for (int i = 0; i < 24; i++) {
            Pair pair = connect();
            pair.socket.setSoTimeout(i % 2 * LONG_TIMEOUT);
            if (i % 3 == 0) {
                pair.socket.gatherReplies();
            }
            var delays = new Random(i);
            Caller.start(false, () -> {
                var buffer = ByteBuffer.allocate(1);
                while (pair.peer.read(buffer.clear()) > 0) {
                    if (buffer.get(0) < 0) {
                        LockSupport.parkNanos(delays.nextInt(200_000));
                    }
                    pair.peer.write(buffer.flip());
                }
                return true;
            });
            clients.add(Caller.start(() -> {
                int right = 0;
                for (int round = 0; round < 4; round++) {
                    right += Caller.start(round % 4 != 3, () -> countEchoes(pair))
                            .result();
                }
                return right;
            }));
        }
        assertThat(Caller.results(clients)).containsOnly(4 * 256);
    }

    private static int countEchoes(Pair pair) throws IOException {
        int right = 0;
        for (int value = 0; value < 256; value++) {
            right += pair.ask(value) == value ? 1 : 0;
        }
        return right;
    }
}
