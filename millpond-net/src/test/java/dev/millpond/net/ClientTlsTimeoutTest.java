package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.Tls;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLSocketFactory;
import org.junit.jupiter.api.Test;

class ClientTlsTimeoutTest extends Fixture {
    /** Once slowed, it writes a byte every two milliseconds until it is hurried. */
    private static final class TricklingSocket extends Socket {
        volatile CountDownLatch hurry = new CountDownLatch(0);

        @Override
        public OutputStream getOutputStream() throws IOException {
            return new FilterOutputStream(super.getOutputStream()) {
                @Override
                public void write(int oneByte) throws IOException {
                    try {
                        var _ = hurry.await(2, TimeUnit.MILLISECONDS);
                    } catch (InterruptedException e) {
                        throw new IOException(e);
                    }
                    out.write(oneByte);
                }
            };
        }
    }

    private ServerSocket listenerThatAccepts(Socket wire) throws IOException {
        return closing(new ServerSocket(0, 1, InetAddress.ofLiteral(HOST)) {
            @Override
            public Socket accept() throws IOException {
                implAccept(wire);
                return wire;
            }
        });
    }

    @Test
    void theConnectTimeoutBoundsAHandshakeThatTricklesIn() throws Exception {
        var wire = closing(new TricklingSocket());
        wire.hurry = new CountDownLatch(1);
        ServerSocket listener = listenerThatAccepts(wire);
        SSLSocketFactory server = Tls.serverContext().getSocketFactory();
        var _ = inBackground(() -> new Peer(server.createSocket(listener.accept(), null, true)).read());
        ClientBuilder builder = Client.tcp(HOST, listener.getLocalPort())
                .tls(Tls.clientContext())
                .connectTimeout(Duration.ofMillis(500));
        assertThatThrownBy(() -> closing(builder.connect()))
                .isInstanceOf(SocketTimeoutException.class)
                .hasMessageContaining("connectTimeout of 500 ms");
    }

    @Test
    void aRecordThatTricklesInTimesOutAndIsTakenUpAgain() throws Exception {
        var wire = closing(new TricklingSocket());
        ServerSocket listener = listenerThatAccepts(wire);
        String message = "x".repeat(4000);
        var _ = inBackground(() -> {
            var peer = new Peer(Tls.serverContext().getSocketFactory().createSocket(listener.accept(), null, true));
            peer.read();
            wire.hurry = new CountDownLatch(1);
            peer.write(message + "\n");
            return true;
        });
        Client client = closing(Client.tcp(HOST, listener.getLocalPort())
                .framing(LINES)
                .tls(Tls.clientContext())
                .connect());
        client.sendFrame("?");
        eventually(() -> wire.hurry.getCount() > 0);
        assertThatThrownBy(() -> client.receive(Duration.ofMillis(300))).isInstanceOf(SocketTimeoutException.class);
        wire.hurry.countDown();
        assertThat(text(client.receive())).isEqualTo(message);
    }
}
