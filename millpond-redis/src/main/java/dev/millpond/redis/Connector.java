package dev.millpond.redis;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.security.GeneralSecurityException;
import java.util.Objects;
import javax.net.ssl.HostnameVerifier;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisProtocolNotSupportedException;
import redis.clients.jedis.util.IOUtils;

/** Opens connections: the socket, TLS, and then Jedis's own handshake for login, protocol, name and database. */
final class Connector {
    private final JedisClientConfig config;
    private final @Nullable SSLSocketFactory tls;
    private final @Nullable SSLParameters tlsParameters;

    @SuppressWarnings("deprecation") // Existing configurations still set the factory and parameters directly.
    Connector(JedisClientConfig config, RedisProtocol protocol) {
        // RESP2 is what a server starts with. Asking for it would need HELLO, which old servers and proxies lack.
        this.config = DefaultJedisClientConfig.builder()
                .from(config)
                .protocol(protocol == RedisProtocol.RESP3 ? protocol : null)
                .autoNegotiateProtocol(false)
                .build();
        if (config.getSslOptions() != null) {
            try {
                tls = config.getSslOptions().createSslContext().getSocketFactory();
            } catch (IOException | GeneralSecurityException e) {
                throw new IllegalArgumentException("The SslOptions cannot be loaded: " + e, e);
            }
            tlsParameters = config.getSslOptions().getSslParameters();
        } else if (config.isSsl()) {
            tls = Objects.requireNonNullElseGet(
                    config.getSslSocketFactory(), () -> (SSLSocketFactory) SSLSocketFactory.getDefault());
            tlsParameters = config.getSslParameters();
        } else {
            tls = null;
            tlsParameters = null;
        }
    }

    /** Opens a connection that calls {@code onStale} when it finds that its server is frozen or was demoted. */
    Wire open(Address address, Runnable onStale) throws IOException {
        WatchedSocket socket = switch (address) {
            case Address.Unix unix -> connect(unix);
            case Address.Tcp tcp -> connect(mapped(tcp));
        };
        try {
            socket.setSoTimeout(config.getSocketTimeoutMillis());
            Socket stream =
                    tls != null && address instanceof Address.Tcp tcp ? secure(tls, socket, mapped(tcp)) : socket;
            var wire = new Wire(address, socket, stream, onStale);
            wire.logIn(config);
            return wire;
        } catch (IOException | RuntimeException | Error e) {
            IOUtils.closeQuietly(socket);
            if (e instanceof JedisProtocolNotSupportedException) {
                // Without its cause, in which a server that does not know HELLO quotes the password.
                throw new JedisDataException(address + " does not speak RESP3. Set protocol to RESP2.");
            }
            throw e;
        }
    }

    private HostAndPort mapped(Address.Tcp address) {
        var mapper = config.getHostAndPortMapper();
        HostAndPort mapped = mapper == null ? null : mapper.getHostAndPort(address.hostAndPort());
        return mapped == null ? address.hostAndPort() : mapped;
    }

    private WatchedSocket connect(Address.Unix unix) throws IOException {
        var socket = WatchedSocket.unix(unix.path());
        socket.connect(UnixDomainSocketAddress.of(unix.path()), config.getConnectionTimeoutMillis());
        return socket;
    }

    /** Tries each address of the host in turn. */
    private WatchedSocket connect(HostAndPort server) throws IOException {
        IOException failure = new UnknownHostException(server.getHost());
        for (InetAddress host : InetAddress.getAllByName(server.getHost())) {
            var socket = new WatchedSocket();
            try {
                socket.setTcpNoDelay(true);
                keepAlive(socket);
                socket.connect(new InetSocketAddress(host, server.getPort()), config.getConnectionTimeoutMillis());
                return socket;
            } catch (IOException e) {
                IOUtils.closeQuietly(socket);
                failure = e;
            }
        }
        throw failure;
    }

    /** A pop with no limit hears nothing while all is well, so only TCP can notice that the path to its server died. */
    private static void keepAlive(WatchedSocket socket) throws IOException {
        socket.setKeepAlive(true);
        if (socket.supportedOptions().contains(ExtendedSocketOptions.TCP_KEEPIDLE)) {
            socket.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, 10);
            socket.setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, 3);
            socket.setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, 3);
        }
    }

    private Socket secure(SSLSocketFactory factory, Socket plain, HostAndPort server) throws IOException {
        var socket = (SSLSocket) factory.createSocket(plain, server.getHost(), server.getPort(), true);
        if (tlsParameters != null) {
            socket.setSSLParameters(tlsParameters);
        }
        HostnameVerifier verifier = config.getHostnameVerifier();
        // SslOptions carry a verification mode of their own, and a verifier takes over the check.
        if (config.getSslOptions() == null && verifier == null) {
            SSLParameters parameters = socket.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            socket.setSSLParameters(parameters);
        }
        socket.startHandshake();
        if (verifier != null && !verifier.verify(server.getHost(), socket.getSession())) {
            throw new SSLPeerUnverifiedException("The hostname verifier rejected " + server.getHost());
        }
        return socket;
    }
}
