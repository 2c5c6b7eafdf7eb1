package dev.millpond.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(value = OS.LINUX, disabledReason = "The relay's timer is Linux's")
class DelayRelayTest {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final Duration ROUND_TRIP = Duration.ofNanos(500_000);

    @Test
    void noReplyIsEarlyAndMoreThanTheSocketsHoldArrivesWholeBeforeTheClose() throws IOException {
        try (var listener = new ServerSocket(0, 1, LOOPBACK);
                var relay = DelayRelay.start(listener.getLocalPort(), ROUND_TRIP);
                var client = new Socket(LOOPBACK, relay.port())) {
            byte[] bytes = new byte[32 << 20];
            new Random(1).nextBytes(bytes);
            try (Socket server = listener.accept()) {
                for (int i = 0; i < 200; i++) {
                    client.getOutputStream().write(i);
                    int request = server.getInputStream().read();
                    long start = System.nanoTime();
                    server.getOutputStream().write(request);
                    assertThat(client.getInputStream().read()).isEqualTo(i);
                    assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(ROUND_TRIP.toNanos());
                }
                client.getOutputStream().write(bytes);
                server.getOutputStream().write(server.getInputStream().readNBytes(bytes.length));
            }
            assertThat(client.getInputStream().readAllBytes()).isEqualTo(bytes);
        }
    }
}
