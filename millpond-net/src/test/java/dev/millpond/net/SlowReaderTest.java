package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.coroutine.Co;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Clients that do not read hold up nobody, and cannot use up the server's memory. */
class SlowReaderTest extends Fixture {
    private static final int MIB = 1 << 20;
    private static final Duration ENDLESS = Duration.ofDays(1);

    private Peer connectDeaf(int port) throws IOException {
        var socket = new Socket();
        socket.setReceiveBufferSize(4096);
        socket.connect(new InetSocketAddress(InetAddress.ofLiteral(HOST), port));
        return closing(new Peer(socket));
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @MethodSource("mainModes")
    void aBroadcastSkipsAClientThatIsFullAndLeavesItOpenWithWholeFrames(Dispatch mode) throws Exception {
        Server server = start(echo(mode).sendBuffer(MIB).sendTimeout(ENDLESS).onReceive((sender, message) -> {
            long reached = sender.server().connections().stream()
                    .filter(each -> !each.equals(sender) && each.trySendFrame(message))
                    .count();
            sender.trySendFrame("" + reached);
        }));
        Peer deaf = connectDeaf(server.port());
        Peer listener = connect(server);
        Peer speaker = connect(server);
        eventually(() -> server.connections().size() == 3);
        String line = "x".repeat(100_000);
        int delivered = -1;
        String reached;
        do {
            reached = speaker.ask(line);
            assertThat(listener.read()).isEqualTo(line);
            delivered++;
        } while (reached.equals("2"));
        assertThat(reached).isEqualTo("1");
        deaf.socket.shutdownOutput();
        assertThat(deaf.readToEnd()).hasSize(delivered).containsOnly(line);
        assertThat(server.stats().slowReaders()).isZero();
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @MethodSource("mainModes")
    void theReadersThatHaveStoodStillLongestGoFirst(Dispatch mode) throws Exception {
        var dropped = new CopyOnWriteArrayList<Long>();
        byte[] reply = new byte[12 * MIB]; // The kernel takes up to 4 MiB of it.
        Server server = start(echo(mode)
                .ioThreads(1)
                .totalSendBuffer(64 * MIB)
                .onReceive((connection, message) -> connection.sendFrame(message.length == 0 ? reply : message))
                .onClose(connection -> {
                    if (connection.closeReason().orElseThrow() == CloseReason.SLOW_READER) {
                        dropped.add(connection.id());
                    }
                }));
        for (int i = 0; i < 10; i++) {
            Peer deaf = connectDeaf(server.port());
            deaf.write("\n");
            assertThat(deaf.socket.getInputStream().read()).isZero();
        }
        assertThat(connect(server).ask("newcomer")).isEqualTo("newcomer");
        var seen = new CopyOnWriteArrayList<Long>();
        eventually(() -> {
            seen.clear();
            seen.addAll(dropped);
            return seen.size() >= 4 && seen.size() == server.stats().slowReaders();
        });
        assertThat(seen)
                .hasSizeLessThan(9)
                .containsExactlyInAnyOrderElementsOf(
                        LongStream.rangeClosed(1, seen.size()).boxed().toList());
        assertThat(log).anyMatch(entry -> entry.getMessage().contains("totalSendBuffer of " + 64 * MIB));
    }

    /** Takes the whole reply at some 16 MB a second, and signals when it has taken more than a kernel holds. */
    private Future<?> readSteadily(Server server, int length, Semaphore underWay) {
        return inBackground(() -> {
            Peer peer = connectDeaf(server.port());
            peer.socket.setReceiveBufferSize(MIB / 4);
            peer.write("\n");
            InputStream in = peer.socket.getInputStream();
            for (int piece = 1; piece <= length / (MIB / 4); piece++) {
                in.skipNBytes(MIB / 4);
                if (piece == 20) {
                    underWay.release();
                }
                Thread.sleep(15);
            }
            return null;
        });
    }

    /** The kernel calls a socket writable only once a third of its buffer is free, which here takes two timeouts. */
    @Test
    @Execution(CONCURRENT)
    void aClientThatReadsSlowlyButSteadilyIsNotTakenForStalled() throws Exception {
        byte[] reply = new byte[8 * MIB];
        Server server =
                start(plain().sendTimeout(Duration.ofSeconds(1)).onReceive((connection, _) -> connection.send(reply)));
        Peer peer = connect(server);
        peer.write("\n");
        InputStream in = peer.socket.getInputStream();
        for (int i = 0; i < 32; i++) {
            in.skipNBytes(MIB / 32);
            Thread.sleep(50);
        }
        in.skipNBytes(reply.length - MIB);
        assertThat(server.stats().slowReaders()).isZero();
    }

    @Test
    @Execution(CONCURRENT)
    void largeRepliesToClientsThatReadTakeTurnsAndNobodyIsAborted() throws Exception {
        byte[] reply = new byte[12 * MIB];
        Server server = start(plain().totalSendBuffer(24 * MIB).onReceive((connection, _) -> connection.send(reply)));
        var readers = new ArrayList<Future<?>>();
        for (int i = 0; i < 4; i++) {
            readers.add(readSteadily(server, reply.length, new Semaphore(0)));
        }
        for (Future<?> reader : readers) {
            reader.get();
        }
        assertThat(server.stats().slowReaders()).isZero();
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @MethodSource("mainModes")
    void aClientThatReadsOutlastsLaterOnesThatDoNot(Dispatch mode) throws Exception {
        byte[] large = new byte[40 * MIB];
        byte[] small = new byte[12 * MIB];
        Server server = start(echo(mode)
                .totalSendBuffer(40 * MIB)
                .onReceive((connection, message) -> connection.send(message.length == 0 ? large : small)));
        var underWay = new Semaphore(0);
        Future<?> reader = readSteadily(server, large.length, underWay);
        eventually(() -> reader.isDone() || underWay.tryAcquire());
        for (int i = 0; i < 5; i++) {
            connectDeaf(server.port()).write("deaf\n");
        }
        reader.get();
        eventually(() -> server.stats().slowReaders() > 0);
    }

    @Test
    @Execution(CONCURRENT)
    void aReplyThatWaitsForAnEarlierHandlerIsNotDroppedForOthers() throws Exception {
        var gate = new CountDownLatch(1);
        var held = new CountDownLatch(1);
        String reply = "x".repeat(10_000);
        Server server = start(echo().dispatch(Dispatch.IDLE_WORKER)
                .totalSendBuffer(2 * MIB)
                .onReceive((connection, message) -> {
                    switch (text(message)) {
                        case "slow" -> gate.await();
                        case "deaf" -> connection.send(new byte[12 * MIB]);
                        default -> {
                            connection.sendFrame(reply);
                            held.countDown();
                        }
                    }
                }));
        closing(gate::countDown);
        Peer patient = connect(server);
        patient.write("slow\nquick\n");
        held.await();
        connectDeaf(server.port()).write("deaf\n");
        eventually(() -> server.stats().slowReaders() > 0);
        gate.countDown();
        assertThat(patient.read()).isEqualTo(reply);
    }

    @Test
    @Execution(CONCURRENT)
    void streamsToClientsThatReadAreSlowedAndNotAborted() {
        Server server = start(plain().totalSendBuffer(8 * MIB).onReceive((connection, _) -> {
            byte[] piece = new byte[32 << 10];
            for (int i = 0; i < 512; i++) {
                connection.send(piece);
            }
            connection.close();
        }));
        List<Long> received = Co.map(IntStream.range(0, 8).boxed().toList(), _ -> {
            try (Peer peer = connectDeaf(server.port())) {
                peer.socket.setReceiveBufferSize(MIB);
                peer.write("\n");
                return peer.socket.getInputStream().transferTo(OutputStream.nullOutputStream());
            }
        });
        assertThat(received).containsOnly(16L * MIB);
    }

    @Test
    @Execution(CONCURRENT)
    void repliesHeldBehindASlowRequestCountAndAreFreed() throws Exception {
        var gate = new CountDownLatch(1);
        String reply = "x".repeat(MIB);
        Server server = start(
                echo().dispatch(Dispatch.IDLE_WORKER).totalSendBuffer(2 * MIB).onReceive((connection, message) -> {
                    if (message.length > 0) {
                        gate.await();
                    }
                    connection.sendFrame(reply);
                }));
        connect(server).write("slow\n\n\n");
        eventually(() -> server.stats().slowReaders() == 1);
        assertThat(connect(server).ask("")).isEqualTo(reply);
        gate.countDown();
    }

    /** Answers with a MiB for each byte of the message, on default settings, until its input ends. */
    public static void main(String[] args) throws IOException {
        try (Server server = Server.builder()
                .framing(Framing.delimiter("\n"))
                .onReceive((connection, message) -> connection.sendFrame(new byte[message.length * MIB]))
                .start()) {
            System.out.println(server.port());
            System.in.transferTo(OutputStream.nullOutputStream());
            System.out.println(server.stats().handlerFailures() + " failures");
            server.close(Duration.ZERO);
        }
    }

    @Test
    @Execution(CONCURRENT)
    void byDefaultAskingForMoreThanAllMemoryLocksNobodyOut() throws Exception {
        Process server = java(SlowReaderTest.class, "-Xmx512m", "-XX:MaxDirectMemorySize=96m")
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        closing(server::destroyForcibly);
        int port = Integer.parseInt(server.inputReader(UTF_8).readLine());
        var flood = new ArrayList<Peer>();
        for (int i = 0; i < 60; i++) {
            flood.add(connectDeaf(port));
            flood.getLast().write("8 MiB...\n");
        }
        for (Peer deaf : flood) {
            assertThat(deaf.socket.getInputStream().read()).isZero();
        }
        assertThat(closing(new Peer(new Socket(InetAddress.ofLiteral(HOST), port)))
                        .ask("1"))
                .hasSize(MIB);
        server.getOutputStream().close();
        assertThat(server.inputReader(UTF_8).readLine()).isEqualTo("0 failures");
    }
}
