package dev.millpond.redis;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Consumer;
import javax.net.ssl.HostnameVerifier;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.ClientSetInfoConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisProtocolNotSupportedException;
import redis.clients.jedis.util.IOUtils;

/** Opens connections: the socket, TLS, and then Jedis's own handshake for login, protocol, name and database. */
final class Connector {
    /** After this long, a server that needed the plain handshake is offered the full one again. */
    private static final long PLAIN_NANOS = Duration.ofMinutes(10).toNanos();

    private final RedisProtocol protocol;
    private final JedisClientConfig config;
    /** Sends only what the user asked for, for proxies such as twemproxy that hang up on any command new to them. */
    private final JedisClientConfig plainConfig;

    private final @Nullable SSLSocketFactory tls;
    private final @Nullable SSLParameters tlsParameters;
    private volatile long plainUntil = System.nanoTime();

    /** RESP3 is only tried for, unless the configuration itself names it. */
    @SuppressWarnings("deprecation") // Existing configurations still set the factory and parameters directly.
    Connector(JedisClientConfig config, RedisProtocol protocol) {
        this.protocol = protocol;
        // RESP2 is what a server starts with. Asking for it would need HELLO, which old servers and proxies lack.
        var handshake = DefaultJedisClientConfig.builder()
                .from(config)
                .protocol(config.getRedisProtocol() == RedisProtocol.RESP3 ? protocol : null);
        this.config =
                handshake.autoNegotiateProtocol(protocol == RedisProtocol.RESP3).build();
        this.plainConfig = handshake
                .autoNegotiateProtocol(false)
                .clientSetInfoConfig(ClientSetInfoConfig.DISABLED)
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

    Wire open(Address address) throws IOException {
        return open(address, wire -> {});
    }

    /** Opens a connection and asks it the given questions, which a proxy may not take. */
    Wire open(Address address, Consumer<Wire> questions) throws IOException {
        if (System.nanoTime() - plainUntil < 0) {
            return openPlain(address);
        }
        try {
            return open(address, config, questions);
        } catch (JedisException e) {
            if (!isRefusal(e)) {
                throw e;
            }
        }
        // A server that is restarting hangs up too. Only a proxy does so both before and after it has answered.
        Wire plain = openPlain(address);
        boolean kept = false;
        try {
            return open(address, config, questions);
        } catch (JedisException e) {
            kept = isRefusal(e) && plain.isQuiet();
            if (!kept) {
                throw e;
            }
            plainUntil = System.nanoTime() + PLAIN_NANOS;
            return plain;
        } finally {
            if (!kept) {
                plain.disconnect();
            }
        }
    }

    /**
     * As {@link #open(Address, Consumer)}, but a server that wants a password where none is configured still gives a
     * connection, for a borrower who logs in by itself.
     */
    Wire openForBorrower(Address address, Consumer<Wire> questions) throws IOException {
        try {
            return open(address, questions);
        } catch (JedisAccessControlException e) {
            if (!Wire.isError(e, "NOAUTH")) {
                throw e;
            }
            Wire wire = open(address, plainConfig, questions); // Without HELLO, which needs the login.
            wire.lacksLogin = true;
            return wire;
        }
    }

    private Wire openPlain(Address address) throws IOException {
        return open(address, plainConfig, wire -> wire.ask(Protocol.Command.PING));
    }

    /** Whether the peer hung up, or turned HELLO down in words that Jedis does not know. */
    private boolean isRefusal(JedisException failure) {
        return failure instanceof JedisProtocolNotSupportedException
                ? config.getRedisProtocol() == null
                : failure instanceof JedisConnectionException
                        && !(failure.getCause() instanceof InterruptedIOException);
    }

    private Wire open(Address address, JedisClientConfig handshake, Consumer<Wire> questions) throws IOException {
        WatchedSocket socket = switch (address) {
            case Address.Unix unix -> connect(unix);
            case Address.Tcp tcp -> connect(mapped(tcp));
        };
        try {
            socket.setSoTimeout(config.getSocketTimeoutMillis());
            Socket stream =
                    tls != null && address instanceof Address.Tcp tcp ? secure(tls, socket, mapped(tcp)) : socket;
            var wire = new Wire(address, socket, stream);
            wire.logIn(handshake, protocol);
            questions.accept(wire);
            if (tls != null && wire.bytesRead() == 0) {
                // TLS 1.3 sends session tickets after its handshake. Unread, they would pass for a server's farewell.
                wire.ask(Protocol.Command.PING);
            }
            return wire;
        } catch (IOException | RuntimeException | Error e) {
            IOUtils.closeQuietly(socket);
            if (e instanceof JedisProtocolNotSupportedException
                    || (e.getClass() == JedisDataException.class
                            && String.valueOf(e.getMessage())
                                    .toUpperCase(Locale.ROOT)
                                    .contains("HELLO"))) {
                // Without its cause, in which a server that does not know HELLO quotes the password.
                throw new JedisProtocolNotSupportedException(address + " does not speak RESP3. Set protocol to RESP2.");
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
