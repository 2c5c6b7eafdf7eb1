package dev.millpond.net;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link Server}; see {@link Server#builder()}. Each {@code bind} call adds an address. With none,
 * the server listens on a free TCP port of 127.0.0.1.
 */
public final class ServerBuilder {
    private static final String LOOPBACK = "127.0.0.1";
    private static final int LARGEST_BUFFER = 1 << 29;

    private final List<Endpoint> endpoints = new ArrayList<>();
    private int workers = 1024;
    private int ioThreads = Math.max(1, Runtime.getRuntime().availableProcessors() / 2);
    private Dispatch dispatch = Dispatch.BY_CONNECTION;
    private Framing framing = Framing.none();
    private @Nullable Function<ByteBufAllocator, SSLEngine> tls;
    private int maximumConnections = 100_000;
    private int sendBuffer = 8 << 20;
    private int datagramBuffer = 16 << 20;
    private long idleTimeoutNanos;
    private long sendTimeoutNanos = Duration.ofSeconds(30).toNanos();
    private @Nullable IntFunction<?> workerState;
    private @Nullable ConnectionHandler onConnect;
    private @Nullable MessageHandler onReceive;
    private @Nullable ConnectionHandler onClose;

    ServerBuilder() {}

    /** Listens for TCP on 127.0.0.1. */
    public ServerBuilder bind(int port) {
        return bind(LOOPBACK, port);
    }

    /** Listens for TCP. Port 0 takes a free one, and host {@code "0.0.0.0"} means every interface. */
    public ServerBuilder bind(String host, int port) {
        endpoints.add(Endpoint.tcp(host, port));
        return this;
    }

    /** Listens for UDP. Each datagram is one message, whatever the framing, and only {@code onReceive} runs. */
    public ServerBuilder bindUdp(String host, int port) {
        endpoints.add(Endpoint.udp(host, port));
        return this;
    }

    /** Listens on a Unix stream socket. Replaces a socket file that nobody listens on, and removes it on closing. */
    public ServerBuilder bindUnix(Path path) {
        endpoints.add(Endpoint.unix(path));
        return this;
    }

    /** How many handlers can run at once; 1,024 by default. A worker's thread starts with its first message. */
    public ServerBuilder workers(int count) {
        workers = Checks.between("workers", count, 1, 1_000_000);
        return this;
    }

    /** How many threads read and write sockets; half the processors by default. */
    public ServerBuilder ioThreads(int count) {
        ioThreads = Checks.between("ioThreads", count, 1, 1024);
        return this;
    }

    /** Which worker gets a message; {@link Dispatch#BY_CONNECTION} by default. */
    public ServerBuilder dispatch(Dispatch mode) {
        dispatch = Objects.requireNonNull(mode, "dispatch");
        return this;
    }

    /** How the input is cut into messages; {@link Framing#none()} by default. */
    public ServerBuilder framing(Framing format) {
        framing = Objects.requireNonNull(format, "framing");
        return this;
    }

    /** Serves TLS with this context's key. {@code onConnect} runs after the handshake, which may take 10 seconds. */
    public ServerBuilder tls(SSLContext context) {
        Objects.requireNonNull(context, "context");
        tls = _ -> {
            SSLEngine engine = context.createSSLEngine();
            engine.setUseClientMode(false);
            return engine;
        };
        return this;
    }

    /** Serves TLS from PEM files, which are read now: the certificate chain and its unencrypted PKCS #8 key. */
    public ServerBuilder tls(Path certificateChain, Path privateKey) {
        try {
            tls = SslContextBuilder.forServer(certificateChain.toFile(), privateKey.toFile())
                    .sslProvider(SslProvider.JDK)
                    .build()::newEngine;
        } catch (SSLException e) {
            throw new UncheckedIOException("Cannot serve TLS with " + certificateChain + " and " + privateKey, e);
        }
        return this;
    }

    /** Connections beyond this many are closed at once and counted; 100,000 by default. */
    public ServerBuilder maximumConnections(int count) {
        maximumConnections = Checks.between("maximumConnections", count, 1, Integer.MAX_VALUE);
        return this;
    }

    /**
     * How many unsent bytes a connection may have before {@code send} waits; 8 MiB by default. From an eighth of it,
     * the connection's next messages wait instead of being handled.
     */
    public ServerBuilder sendBuffer(int bytes) {
        sendBuffer = Checks.between("sendBuffer", bytes, 1, LARGEST_BUFFER);
        return this;
    }

    /** How many bytes of datagrams may wait for handlers before more are dropped and counted; 16 MiB by default. */
    public ServerBuilder datagramBuffer(int bytes) {
        datagramBuffer = Checks.between("datagramBuffer", bytes, 1024, LARGEST_BUFFER);
        return this;
    }

    /** Closes a connection that has sent nothing for this long since its last handler ended. Off by default. */
    public ServerBuilder idleTimeout(Duration timeout) {
        idleTimeoutNanos = Checks.positiveNanos("idleTimeout", timeout);
        return this;
    }

    /** Aborts a connection whose output has not moved for this long; 30 seconds by default. */
    public ServerBuilder sendTimeout(Duration timeout) {
        sendTimeoutNanos = Checks.positiveNanos("sendTimeout", timeout);
        return this;
    }

    /** Makes a {@linkplain Worker#state worker's state} from its id. An {@link AutoCloseable} closes with the server. */
    public ServerBuilder workerState(IntFunction<?> factory) {
        workerState = Objects.requireNonNull(factory, "workerState");
        return this;
    }

    /** Runs before a connection's first message is handled. */
    public ServerBuilder onConnect(ConnectionHandler handler) {
        onConnect = Objects.requireNonNull(handler, "onConnect");
        return this;
    }

    /** Runs for each message. */
    public ServerBuilder onReceive(MessageHandler handler) {
        onReceive = Objects.requireNonNull(handler, "onReceive");
        return this;
    }

    /** Runs after a connection's last message is handled, whoever closed it and why. It can no longer send. */
    public ServerBuilder onClose(ConnectionHandler handler) {
        onClose = Objects.requireNonNull(handler, "onClose");
        return this;
    }

    /**
     * Binds the addresses and returns the running server.
     *
     * @throws UncheckedIOException if an address cannot be bound
     */
    public Server start() {
        if (onReceive == null) {
            throw new IllegalStateException("The server has nothing to do with messages; set onReceive");
        }
        if (tls != null && endpoints.stream().anyMatch(Endpoint::isDatagram)) {
            throw new IllegalStateException("TLS does not cover UDP; give the UDP address a server of its own");
        }
        var settings = new Settings(
                workers,
                ioThreads,
                dispatch,
                framing,
                tls,
                maximumConnections,
                sendBuffer,
                datagramBuffer,
                idleTimeoutNanos,
                sendTimeoutNanos,
                workerState,
                onConnect,
                onReceive,
                onClose);
        return Server.start(settings, endpoints.isEmpty() ? List.of(Endpoint.tcp(LOOPBACK, 0)) : endpoints);
    }
}
