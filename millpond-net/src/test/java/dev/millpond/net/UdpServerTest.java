package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.coroutine.Co;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.SocketAddress;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class UdpServerTest extends Fixture {
    private SocketAddress target;

    private static ServerBuilder udp() {
        return echo().bindUdp(HOST, 0);
    }

    private DatagramSocket from(String address, Server server) throws IOException {
        var socket = closing(new DatagramSocket(0, InetAddress.ofLiteral(address)));
        target = server.addresses().getFirst();
        socket.setSoTimeout((int) PATIENCE.toMillis());
        return socket;
    }

    private void send(DatagramSocket socket, String text) throws IOException {
        socket.send(new DatagramPacket(text.getBytes(UTF_8), text.length(), target));
    }

    private static String receive(DatagramSocket socket) throws IOException {
        var packet = new DatagramPacket(new byte[65_536], 65_536);
        socket.receive(packet);
        return new String(packet.getData(), 0, packet.getLength(), UTF_8);
    }

    private String ask(DatagramSocket socket, String text) throws IOException {
        send(socket, text);
        return receive(socket);
    }

    private Server tellsWorker(Dispatch mode) {
        return start(udp().dispatch(mode)
                .onReceive((source, _) -> source.send("" + Worker.current().id())));
    }

    @ParameterizedTest
    @MethodSource("allModes")
    void aDatagramIsOneMessageOfAnySize(Dispatch mode) throws Exception {
        DatagramSocket socket = from(HOST, start(udp().dispatch(mode)));
        for (String message : List.of("a\nb", "", "x".repeat(65_507))) {
            assertThat(ask(socket, message)).isEqualTo(message);
        }
    }

    @Test
    void aSourceHasNothingToBindAttachToOrClose() throws Exception {
        Server server = start(udp().onReceive((source, _) -> {
            source.close();
            source.send(catchThrowable(() -> source.bind(1)).getClass().getSimpleName() + " "
                    + catchThrowable(() -> source.attach("state")).getClass().getSimpleName());
        }));
        assertThat(ask(from(HOST, server), "a"))
                .isEqualTo("UnsupportedOperationException UnsupportedOperationException");
    }

    static Stream<ServerBuilder> serialServers() {
        return Stream.of(plain(), echo());
    }

    static Stream<Dispatch> fixedModes() {
        return Stream.of(Dispatch.BY_CONNECTION, Dispatch.BY_IP, Dispatch.BY_UID);
    }

    @ParameterizedTest
    @MethodSource("fixedModes")
    void fixedModesGoBySourceAddress(Dispatch mode) throws Exception {
        Server server = tellsWorker(mode);
        for (int last : new int[] {1, 2, 3, 4, 1, 1}) {
            assertThat(ask(from("127.0.0." + last, server), "?")).isEqualTo("" + last % 4);
        }
    }

    @Test
    void theOtherModesSpreadOneSource() throws Exception {
        for (Dispatch mode : List.of(Dispatch.ROUND_ROBIN, Dispatch.IDLE_WORKER)) {
            DatagramSocket socket = from(HOST, tellsWorker(mode));
            var seen = new HashSet<String>();
            eventually(() -> seen.add(ask(socket, "?")) && seen.size() == 4);
        }
    }

    @Test
    void byDefaultASourceKeepsItsOrderAndWaitsForNoOther() throws Exception {
        var gate = new CountDownLatch(1);
        Server server = start(plain().bindUdp(HOST, 0).onReceive((source, message) -> {
            Co.defer(() -> source.send(message));
            if (text(message).equals("slow")) {
                gate.await();
            }
        }));
        DatagramSocket first = from(HOST, server);
        send(first, "slow");
        send(first, "next");
        assertThat(ask(from("127.0.4.1", server), "me")).isEqualTo("me"); // 1,024 addresses away.
        gate.countDown();
        assertThat(List.of(receive(first), receive(first))).containsExactly("slow", "next");
    }

    @ParameterizedTest
    @MethodSource("serialServers")
    void overloadDropsAndCountsAndSparesOtherSources(ServerBuilder builder) throws Exception {
        var gate = new CountDownLatch(1);
        var handled = new AtomicLong();
        Server server = start(builder.bindUdp(HOST, 0).datagramBuffer(4096).onReceive((source, message) -> {
            if (message.length == 100) {
                gate.await();
                handled.incrementAndGet();
            } else {
                source.send(message);
            }
        }));
        DatagramSocket flooder = from(HOST, server);
        for (int i = 0; i < 50; i++) {
            send(flooder, "x".repeat(100));
        }
        assertThat(ask(from("127.0.0.2", server), "me")).isEqualTo("me");
        gate.countDown();
        server.close();
        assertThat(handled.get()).isBetween(1L, 20L);
        assertThat(server.stats().droppedDatagrams()).isEqualTo(50 - handled.get());
    }

    @Test
    void aFailedHandlerOrAnOversizedDatagramHarmsNoOther() throws Exception {
        Server server = start(udp().framing(Framing.none().maximumLength(10)).onReceive((source, message) -> {
            source.send(message.length == 1 ? new byte[70_000] : message);
        }));
        DatagramSocket socket = from(HOST, server);
        send(socket, "!");
        send(socket, "far too long");
        assertThat(ask(socket, "fine")).isEqualTo("fine");
        assertThat(server.stats().droppedDatagrams()).isOne();
        assertThat(log.getFirst().getThrown()).hasMessageContaining("datagram's length");
    }

    @Test
    void closingWaitsForTheReply() throws Exception {
        var gate = new CountDownLatch(1);
        Server server = start(udp().onReceive((source, message) -> {
            gate.await();
            source.send(message);
        }));
        DatagramSocket socket = from(HOST, server);
        send(socket, "last");
        eventually(() -> server.stats().messages() == 1);
        Future<?> closing = inBackground(Executors.callable(() -> server.close(PATIENCE)));
        eventually(() -> {
            send(socket, "late"); // Dropped once the server has stopped reading.
            return server.stats().droppedDatagrams() > 0;
        });
        gate.countDown();
        closing.get();
        assertThat(receive(socket)).isEqualTo("last");
    }
}
