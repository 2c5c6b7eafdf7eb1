package dev.millpond.jdbc.internal.socket;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Properties;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;

/** The factory for PostgreSQL's and MariaDB's drivers. */
public final class WatchedSocketFactory extends SocketFactory {
    private final @Nullable String unixSocket;

    /** Called by MariaDB's driver. */
    public WatchedSocketFactory() {
        unixSocket = null;
    }

    /** Called by PostgreSQL's driver, which keeps the factory for its cancel requests. */
    public WatchedSocketFactory(Properties properties) {
        unixSocket = properties.getProperty(Sockets.UNIX_SOCKET);
    }

    @Override
    public Socket createSocket() throws IOException {
        return Sockets.open(unixSocket);
    }

    @Override
    public Socket createSocket(String host, int port) throws IOException {
        return connect(new InetSocketAddress(host, port), null);
    }

    @Override
    public Socket createSocket(InetAddress host, int port) throws IOException {
        return connect(new InetSocketAddress(host, port), null);
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localHost, int localPort) throws IOException {
        return connect(new InetSocketAddress(host, port), new InetSocketAddress(localHost, localPort));
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) throws IOException {
        return connect(new InetSocketAddress(host, port), new InetSocketAddress(localHost, localPort));
    }

    private Socket connect(InetSocketAddress remote, @Nullable InetSocketAddress local) throws IOException {
        Socket socket = createSocket();
        socket.bind(local);
        socket.connect(remote);
        return socket;
    }
}
