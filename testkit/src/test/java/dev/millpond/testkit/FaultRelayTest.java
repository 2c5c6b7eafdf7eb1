package dev.millpond.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class FaultRelayTest {
    @AutoClose
    private final RedisServer redis = RedisServer.start();

    @AutoClose
    private final FaultRelay relay = FaultRelay.to(redis);

    private record Client(Socket socket, BufferedReader replies) implements AutoCloseable {
        Client(Socket socket) throws IOException {
            this(socket, new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)));
        }

        String ask(String command) throws IOException {
            socket.getOutputStream().write((command + "\r\n").getBytes(UTF_8));
            return replies.readLine();
        }

        void hearsNothingAfter(String command) throws IOException {
            socket.setSoTimeout(50);
            assertThatThrownBy(() -> ask(command)).isInstanceOf(SocketTimeoutException.class);
            socket.setSoTimeout(0);
        }

        @Override
        public void close() throws IOException {
            socket.close();
        }
    }

    private Client connect() throws IOException {
        return new Client(new Socket(relay.address().getAddress(), relay.port()));
    }

    @Test
    void countsFlowsAndRoundTripsAndCutsAll() throws IOException {
        try (Client client = connect()) {
            assertThat(client.ask("INCR n")).isEqualTo(":1");
            assertThat(client.ask("INCR n")).isEqualTo(":2");
            assertThat(relay.roundTrips()).isEqualTo(2);
            assertThat(relay.openFlows()).isEqualTo(1);
            relay.cutAll();
            assertThat(client.replies.readLine()).isNull();
            assertThat(relay.openFlows()).isZero();
            assertThat(relay.acceptedFlows()).isEqualTo(1);
        }
    }

    @Test
    void aCutRequestTakesEffectAndItsReplyIsLost() throws IOException {
        relay.cutAfter("PING\r\nINCR"); // Spans two chunks.
        try (Client client = connect()) {
            assertThat(client.ask("PING")).isEqualTo("+PONG");
            assertThat(client.ask("INCR n")).isNull();
        }
        assertThat(relay.isCutPending()).isFalse();
        assertThat(redis.cli("GET", "n")).isEqualTo("1");
    }

    @Test
    void frozenFlowsHoldTheirBytesWhileNewOnesPass() throws IOException {
        try (Client old = connect()) {
            old.ask("PING");
            relay.freeze();
            old.hearsNothingAfter("INCR n");
            try (Client fresh = connect()) {
                assertThat(fresh.ask("INCR n")).isEqualTo(":1");
            }
            relay.thaw();
            assertThat(old.replies.readLine()).isEqualTo(":2");
        }
    }

    @Test
    void aSwallowedLoginStaysOpenUntilItsClientGivesUp() throws IOException {
        relay.swallowLogins(1);
        try (Client swallowed = connect();
                Client next = connect()) {
            swallowed.hearsNothingAfter("INCR n");
            assertThat(next.ask("INCR n")).isEqualTo(":1");
            assertThat(relay.openFlows()).isEqualTo(2);
        }
        Unchecked.await("the flows to close", () -> relay.openFlows() == 0);
    }

    @Test
    void delaysOfLoginsAndRepliesAddUp() throws IOException {
        relay.delayLogins(Duration.ofMillis(40));
        relay.delay(Duration.ofMillis(40));
        long start = System.nanoTime();
        try (Client client = connect()) {
            assertThat(client.ask("PING")).isEqualTo("+PONG");
        }
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(80));
    }

    @Test
    void newFlowsGoToTheNewTargetAlsoUnderTls() throws IOException {
        try (var secure = RedisServer.startWithTls();
                Client old = connect()) {
            old.ask("SET n 10");
            relay.switchTo(secure);
            var socket = (SSLSocket) Tls.clientContext().getSocketFactory().createSocket(relay.host(), relay.port());
            var verifyHost = new SSLParameters();
            verifyHost.setEndpointIdentificationAlgorithm("HTTPS");
            socket.setSSLParameters(verifyHost);
            try (var fresh = new Client(socket)) {
                assertThat(fresh.ask("INCR n")).isEqualTo(":1");
            }
            assertThat(old.ask("INCR n")).isEqualTo(":11");
        }
    }
}
