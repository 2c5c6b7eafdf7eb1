package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.coroutine.Co;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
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
        eventually(() -> dropped.size() >= 4 && dropped.size() == server.stats().slowReaders());
        assertThat(dropped)
                .hasSizeLessThan(9)
                .containsExactlyInAnyOrderElementsOf(
                        LongStream.rangeClosed(1, dropped.size()).boxed().toList());
        assertThat(log.getFirst().getMessage()).contains("totalSendBuffer");
    }

    @Test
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
    void byDefaultAskingForMoreThanAllMemoryLocksNobodyOut() throws Exception {
        Process server = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx512m",
                        "-XX:MaxDirectMemorySize=96m",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        SlowReaderTest.class.getName())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        closing(server::destroyForcibly);
        int port = Integer.parseInt(server.inputReader(UTF_8).readLine());
        for (int i = 0; i < 60; i++) {
            Peer deaf = connectDeaf(port);
            deaf.write("8 MiB...\n");
            assertThat(deaf.socket.getInputStream().read()).isZero();
        }
        assertThat(closing(new Peer(new Socket(InetAddress.ofLiteral(HOST), port)))
                        .ask("1"))
                .hasSize(MIB);
        server.getOutputStream().close();
        assertThat(server.inputReader(UTF_8).readLine()).isEqualTo("0 failures");
    }
}
