package dev.millpond.bench.app;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/** Just enough HTTP for {@link WebShop}, so that the client takes little of the processor that it shares with it. */
final class WebClient {
    private final Deque<Socket> idle = new ConcurrentLinkedDeque<>();
    private final int port;

    WebClient(int port) {
        this.port = port;
    }

    /** Asks for a customer's page or, one time in ten, credits the customer. */
    void visit() throws IOException {
        int id = Shop.anyCustomer();
        String response = exchange((Shop.oneInTen() ? "POST" : "GET") + " /customers/" + id
                + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n");
        if (!response.startsWith("HTTP/1.1 200") || !response.contains("\"customer " + id + "\"")) {
            throw new IllegalStateException("Asked for customer " + id + " but got " + response);
        }
    }

    private String exchange(String request) throws IOException {
        Socket socket = idle.poll();
        if (socket == null) {
            socket = new Socket(InetAddress.getLoopbackAddress(), port);
            socket.setTcpNoDelay(true);
        }
        socket.getOutputStream().write(request.getBytes(ISO_8859_1));
        byte[] buffer = new byte[1024];
        var response = new StringBuilder();
        while (!isComplete(response.toString())) {
            int length = socket.getInputStream().read(buffer);
            if (length < 0) {
                throw new EOFException("The server hung up after " + response);
            }
            response.append(new String(buffer, 0, length, ISO_8859_1));
        }
        idle.push(socket);
        return response.toString();
    }

    /** Every body is one JSON object with none inside it, sent whole or in chunks. */
    private static boolean isComplete(String response) {
        return response.endsWith(response.contains("Transfer-Encoding: chunked") ? "\r\n0\r\n\r\n" : "}");
    }
}
