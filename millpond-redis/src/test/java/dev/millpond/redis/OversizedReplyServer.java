package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** Echoes each command's last argument, but answers one with a length that no JVM can allocate. Redis never would. */
final class OversizedReplyServer implements AutoCloseable {
    static final String POISON = "poison";

    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

    OversizedReplyServer() throws IOException {
        Thread.startVirtualThread(() -> {
            try {
                while (true) {
                    Socket client = listener.accept();
                    Thread.startVirtualThread(() -> serve(client));
                }
            } catch (IOException closed) {
                // The test is over.
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    private static void serve(Socket client) {
        try (client) {
            client.setTcpNoDelay(true);
            var requests = new ReplyReader(client.getInputStream());
            while (true) {
                String text = new String((byte[]) ((List<?>) requests.next()).getLast(), US_ASCII);
                String reply = text.equals(POISON) ? "$" + Integer.MAX_VALUE + "\r\n+stray\r\n" : "+" + text + "\r\n";
                client.getOutputStream().write(reply.getBytes(US_ASCII));
            }
        } catch (IOException | JedisConnectionException hungUp) {
            // The client has discarded this connection.
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
