package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.io.OutputStream;
import java.net.SocketException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class BackPressureTest extends Fixture {
    private static final int MIB = 1 << 20;

    /** More than the kernel's buffers hold. */
    private static final int PLENTY = 64 * MIB;

    private static long drain(Peer peer) throws IOException {
        return peer.socket.getInputStream().transferTo(OutputStream.nullOutputStream());
    }

    @ParameterizedTest
    @MethodSource("workerModes")
    void aSlowHandlerStopsTheReadingAndLosesNothing(Dispatch mode) throws Exception {
        var gate = new CountDownLatch(1);
        var handled = new AtomicInteger();
        Server server = start(echo(mode).onReceive((_, _) -> {
            gate.await();
            handled.incrementAndGet();
        }));
        Peer peer = connect(server);
        Future<?> flood = inBackground(() -> {
            peer.write(("x".repeat(1023) + "\n").repeat(4096));
            return null;
        });
        assertThat(settled(() -> server.stats().bytesReceived())).isLessThan(MIB);
        gate.countDown();
        flood.get();
        eventually(() -> handled.get() == 4096);
    }

    @Test
    void aFloodOfEmptyMessagesIsBoundedToo() throws Exception {
        var gate = new CountDownLatch(1);
        Server server = start(echo().onReceive((connection, _) -> {
            gate.await();
            connection.abort();
        }));
        Peer peer = connect(server);
        var _ = inBackground(() -> catchThrowable(() -> peer.write("\n".repeat(MIB))));
        assertThat(settled(() -> server.stats().messages())).isLessThan(100_000);
        gate.countDown();
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void aSlowReaderPausesOnlyItsOwnRequests(Dispatch mode) throws Exception {
        byte[] reply = new byte[32 << 10];
        var handled = new AtomicLong();
        Server server = start(echo(mode).workers(1).ioThreads(1).onReceive((connection, message) -> {
            handled.incrementAndGet();
            connection.send(message.length == 0 ? reply : "served\n".getBytes(UTF_8));
        }));
        Peer slow = connect(server);
        slow.write("\n".repeat(PLENTY / reply.length));
        slow.socket.shutdownOutput();
        assertThat(settled(handled::get) * reply.length).isLessThan(PLENTY / 2);
        assertThat(connect(server).ask("me")).isEqualTo("served");
        assertThat(drain(slow)).isEqualTo(PLENTY);
    }

    @ParameterizedTest
    @MethodSource("spreadingModes")
    void streamingHandlersWaitForTheReaderAndStayInOrder(Dispatch mode) throws Exception {
        int piece = 64 << 10;
        int pieces = 64;
        var sent = new AtomicLong();
        Peer peer = connect(start(echo(mode).sendBuffer(MIB / 4).onReceive((connection, message) -> {
            byte[] bytes = new byte[piece];
            Arrays.fill(bytes, message[0]);
            for (int i = 0; i < pieces; i++) {
                connection.send(bytes);
                sent.addAndGet(piece);
            }
        })));
        peer.write("0\n1\n2\n3\n4\n5\n6\n7\n");
        assertThat(settled(sent::get)).isLessThan(16 * MIB);
        for (char request = '0'; request <= '7'; request++) {
            byte[] expected = new byte[piece * pieces];
            Arrays.fill(expected, (byte) request);
            assertThat(Arrays.mismatch(peer.socket.getInputStream().readNBytes(expected.length), expected))
                    .isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void smallAndLargeSendsAreCopiedAndKeepTheirOrder(Dispatch mode) throws Exception {
        byte[] all = new byte[MIB];
        var random = new Random(1);
        random.nextBytes(all);
        Peer peer = connect(start(echo(mode).onReceive((connection, _) -> {
            for (int from = 0, to; from < all.length; from = to) {
                to = Math.min(all.length, from + random.nextInt(1 << random.nextInt(18)));
                byte[] part = Arrays.copyOfRange(all, from, to);
                connection.send(part);
                Arrays.fill(part, (byte) 0);
            }
        })));
        peer.write("\n");
        assertThat(Arrays.mismatch(peer.socket.getInputStream().readNBytes(all.length), all))
                .isEqualTo(-1);
    }

    @Test
    void aClientThatNeverReadsIsAbortedAndItsWorkerFreed() throws Exception {
        var freed = new CountDownLatch(1);
        Server server = start(echo().sendTimeout(Duration.ofMillis(100)).onReceive((connection, _) -> {
            byte[] bytes = new byte[MIB];
            while (connection.send(bytes)) {}
            freed.countDown();
        }));
        connect(server).write("\n");
        freed.await();
        eventually(() -> server.stats().connections() == 0);
        assertThat(server.stats().slowReaders()).isOne();
        assertThat(log.getFirst().getMessage()).contains("sendTimeout of 100 ms");
    }

    @Test
    void anInlineHandlerCannotWaitSoOverflowAborts() throws Exception {
        Server server = start(echo().dispatch(Dispatch.INLINE).sendBuffer(MIB).onReceive((connection, _) -> {
            while (connection.send(new byte[MIB])) {}
        }));
        Peer peer = connect(server);
        peer.write("\n");
        assertThatThrownBy(() -> drain(peer)).isInstanceOf(SocketException.class);
        assertThat(log).anyMatch(entry -> entry.getMessage().contains("raise sendBuffer"));
    }

    @Test
    void anInterruptedSenderAbortsRatherThanLeaveAGap() throws Exception {
        var sender = new CompletableFuture<Thread>();
        var stillInterrupted = new CompletableFuture<Boolean>();
        Peer peer = connect(start(echo().sendBuffer(MIB).onReceive((connection, _) -> {
            sender.complete(Thread.currentThread());
            while (connection.send(new byte[MIB])) {}
            stillInterrupted.complete(Thread.currentThread().isInterrupted());
        })));
        peer.write("\n");
        sender.get().interrupt();
        assertThat(stillInterrupted.get()).isTrue();
        assertThatThrownBy(() -> drain(peer)).isInstanceOf(SocketException.class);
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void closeDeliversEverythingEvenWhileTheClientKeepsSending(Dispatch mode) throws Exception {
        Peer peer = connect(start(echo(mode).onReceive((connection, _) -> {
            connection.send(new byte[6 * MIB]);
            connection.close();
        })));
        peer.write("\n");
        long received = 0;
        byte[] buffer = new byte[64 << 10];
        for (int count; (count = peer.socket.getInputStream().read(buffer)) >= 0; received += count) {
            peer.write("more");
        }
        assertThat(received).isEqualTo(6 * MIB);
    }
}
