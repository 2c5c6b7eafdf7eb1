package dev.millpond.net;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.netty.util.internal.PlatformDependent;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link Server}; see {@link Server#builder()}. Each {@code bind} call adds an address. With none,
 * the server listens on a free TCP port of 127.0.0.1.
 */
public final class ServerBuilder {
    private static final String LOOPBACK = "127.0.0.1";
    private static final int LARGEST_BUFFER = 1 << 29;
    private static final long LARGEST_DEFAULT_TOTAL = 1 << 30;
    private static final long LEAST_TOTAL = 64 << 10;
    private static final int DEFAULT_WORKERS = 1024;

    private final List<Endpoint> endpoints = new ArrayList<>();
    private int workers; // 0 until set.
    private int ioThreads = Math.max(1, Runtime.getRuntime().availableProcessors() / 2);
    private Dispatch dispatch = Dispatch.BY_CONNECTION;
    private Framing framing = Framing.none();
    private @Nullable Function<ByteBufAllocator, SSLEngine> tls;
    private int maximumConnections = 100_000;
    private int sendBuffer = 8 << 20;
    private long totalSendBuffer = defaultTotalSendBuffer();
    private int datagramBuffer = 16 << 20;
    private long idleTimeoutNanos;
    private long sendTimeoutNanos = Duration.ofSeconds(30).toNanos();
    private @Nullable IntFunction<?> workerState;
    private @Nullable ConnectionHandler onConnect;
    private @Nullable MessageHandler onReceive;
    private @Nullable ConnectionHandler onClose;
    private @Nullable ServerHandler onStart;
    private @Nullable ServerHandler onStop;
    private @Nullable Duration sigtermGrace;

    ServerBuilder() {}

    /** Unsent output is partly on the heap and partly in direct memory, and may be all in either. */
    private static long defaultTotalSendBuffer() {
        long memory = Math.min(Runtime.getRuntime().maxMemory(), PlatformDependent.maxDirectMemory());
        return Math.min(memory / 4, LARGEST_DEFAULT_TOTAL);
    }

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

    /**
     * Runs handlers on this many {@link Worker}s, each one message at a time, so connections wait for each other. By
     * default there are none and no such limit; {@link #workerState}, or a {@link #dispatch} mode that chooses among
     * workers, makes it 1,024.
     */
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

    /**
     * Serves TLS from PEM files, which are read now: the certificate chain and its unencrypted PKCS #8 key.
     *
     * @throws IllegalArgumentException if a file cannot be used, or the key is not that of the chain's first certificate
     */
    public ServerBuilder tls(Path certificateChain, Path privateKey) {
        try {
            var identity = PemIdentity.read(certificateChain, privateKey);
            tls = SslContextBuilder.forServer(identity.key(), identity.chain())
                    .sslProvider(SslProvider.JDK)
                    .build()::newEngine;
        } catch (IOException | GeneralSecurityException e) {
            throw new IllegalArgumentException(
                    "Cannot serve TLS with " + certificateChain + " and " + privateKey + ": " + e.getMessage(), e);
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

    /**
     * How many unsent bytes all connections may have together. Near it, clients that do not keep up are aborted, the
     * slowest first; at it, {@code send} waits. By default a quarter of the JVM's heap or direct memory, whichever is
     * less, and at most 1 GiB.
     */
    public ServerBuilder totalSendBuffer(long bytes) {
        if (bytes < LEAST_TOTAL) {
            throw new IllegalArgumentException("totalSendBuffer must be at least " + LEAST_TOTAL + ", but is " + bytes);
        }
        totalSendBuffer = bytes;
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

    /** Like {@link #closeOnSigterm(Duration)}, with a grace period of 10 seconds. */
    public ServerBuilder closeOnSigterm() {
        return closeOnSigterm(Server.DEFAULT_GRACE);
    }

    /** {@linkplain Server#close(Duration) Closes} the server before the JVM exits: on SIGTERM, Ctrl-C or {@code exit}. */
    public ServerBuilder closeOnSigterm(Duration grace) {
        sigtermGrace = Objects.requireNonNull(grace, "grace");
        return this;
    }

    /**
     * Runs once the addresses are bound and before any client is served: the place to start timers and background
     * work. {@link #start} waits for it, and fails if it does.
     */
    public ServerBuilder onStart(ServerHandler handler) {
        onStart = Objects.requireNonNull(handler, "onStart");
        return this;
    }

    /** Runs when closing begins, while the clients are still served: the place to say goodbye and end endless work. */
    public ServerBuilder onStop(ServerHandler handler) {
        onStop = Objects.requireNonNull(handler, "onStop");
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
     * @throws IllegalStateException if {@code onStart} fails or is cancelled. Interrupting the caller cancels it, closes
     *     the server and leaves the interrupt status set.
     */
    public Server start() {
        if (onReceive == null) {
            throw new IllegalStateException("The server has nothing to do with messages; set onReceive");
        }
        if (tls != null && endpoints.stream().anyMatch(Endpoint::isDatagram)) {
            throw new IllegalStateException("TLS does not cover UDP; give the UDP address a server of its own");
        }
        boolean needsWorkers = workerState != null || dispatch.mode != Dispatch.Mode.BY_CONNECTION;
        var settings = new Settings(
                workers == 0 && needsWorkers ? DEFAULT_WORKERS : workers,
                ioThreads,
                dispatch,
                framing,
                tls,
                maximumConnections,
                sendBuffer,
                totalSendBuffer,
                datagramBuffer,
                idleTimeoutNanos,
                sendTimeoutNanos,
                sigtermGrace,
                workerState,
                onStart,
                onConnect,
                onReceive,
                onClose,
                onStop);
        return Server.start(settings, endpoints.isEmpty() ? List.of(Endpoint.tcp(LOOPBACK, 0)) : endpoints);
    }
}
