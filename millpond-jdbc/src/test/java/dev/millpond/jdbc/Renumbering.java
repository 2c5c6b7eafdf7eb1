package dev.millpond.jdbc;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Passes MySQL's protocol on, but like a real proxy greets each client with a thread id of its own. */
final class Renumbering implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 10, InetAddress.getLoopbackAddress());

    Renumbering(int serverPort) throws IOException {
        start(() -> {
            while (!listener.isClosed()) {
                Socket client = listener.accept();
                var server = new Socket(InetAddress.getLoopbackAddress(), serverPort);
                start(() -> pass(client, server));
                start(() -> {
                    client.getOutputStream().write(renumberedStart(server.getInputStream()));
                    pass(server, client);
                });
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    /** The id follows the packet's header, the protocol's number and the server's version. */
    private static byte[] renumberedStart(InputStream greeting) throws IOException {
        var start = new ByteArrayOutputStream();
        start.write(greeting.readNBytes(5));
        for (int next = 1; next > 0; ) {
            next = greeting.read();
            start.write(next);
        }
        byte[] id = greeting.readNBytes(4);
        id[3] = 1;
        start.write(id);
        return start.toByteArray();
    }

    private static void pass(Socket from, Socket to) throws IOException {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            from.getInputStream().transferTo(to.getOutputStream());
        }
    }

    private interface Work {
        void run() throws IOException;
    }

    private static void start(Work work) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                work.run();
            } catch (IOException ignored) {
                // One end has closed.
            }
        });
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
