package dev.millpond.net;

import dev.millpond.pool.Action;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolBuilder;
import java.io.IOException;
import java.security.NoSuchAlgorithmException;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.Objects;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link Client}, from which to connect or to make a pool.
 *
 * {@snippet :
 * Pool<Client> pool = Client.tcp("127.0.0.1", 9501).framing(Framing.delimiter("\n")).pool().maximumSize(8).build();
 * String reply = pool.use(client -> client.request("hello"));
 * }
 */
public final class ClientBuilder {
    private final Endpoint endpoint;
    private final String host;
    private @Nullable String serverName;
    private Framing framing = Framing.none();
    private @Nullable SSLContext tls;
    private long connectTimeoutNanos = Duration.ofSeconds(10).toNanos();
    private long timeoutNanos = Duration.ofSeconds(60).toNanos();
    private Duration closeWait = Duration.ofSeconds(1);
    private @Nullable Action<Client> onConnect;

    ClientBuilder(Endpoint endpoint, String host) {
        this.endpoint = endpoint;
        this.host = host;
    }

    /** How messages are framed, both ways; {@link Framing#none()} by default. */
    public ClientBuilder framing(Framing format) {
        framing = Objects.requireNonNull(format, "framing");
        return this;
    }

    /** How long connecting and the whole TLS handshake may take together; 10 seconds by default. */
    public ClientBuilder connectTimeout(Duration timeout) {
        connectTimeoutNanos = Checks.positiveNanos("connectTimeout", timeout);
        return this;
    }

    /** How long a whole message may take to arrive, and a write may stall; 60 seconds by default. */
    public ClientBuilder timeout(Duration timeout) {
        timeoutNanos = Checks.positiveNanos("timeout", timeout);
        return this;
    }

    /** The longest that a close holds up its caller, or another coroutine's call. Only tests change it. */
    ClientBuilder closeWait(Duration wait) {
        closeWait = wait;
        return this;
    }

    /** Uses TLS, and verifies the server's name and its certificate against the JDK's trust store. */
    public ClientBuilder tls() {
        try {
            return tls(SSLContext.getDefault());
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("The JDK's default TLS context is misconfigured", e);
        }
    }

    /** Uses TLS with this context's trust and keys. The server's name is always verified. */
    public ClientBuilder tls(SSLContext context) {
        if (endpoint.isDatagram()) {
            throw new IllegalStateException("TLS does not cover UDP; use Client.tcp");
        }
        tls = Objects.requireNonNull(context, "context");
        return this;
    }

    /**
     * The name that the server's certificate must have; by default the host, or {@code localhost} on a Unix socket.
     * Without {@link #tls()}, it makes {@link #connect()} and {@link #pool()} throw {@link IllegalStateException}.
     */
    public ClientBuilder serverName(String name) {
        serverName = Objects.requireNonNull(name, "serverName");
        return this;
    }

    /**
     * Runs on each new connection before it is handed out: the place to read a greeting or to log in. It must receive
     * the reply to each message that it sends, or call {@link Client#markSettled()}; otherwise connecting fails.
     */
    public ClientBuilder onConnect(Action<Client> action) {
        onConnect = Objects.requireNonNull(action, "onConnect");
        return this;
    }

    /** Opens one connection. */
    public Client connect() throws IOException {
        return ClientConnection.open(settings(onConnect));
    }

    /**
     * A pool of these clients, to be sized and built. A client that comes back with a reply outstanding is closed. One
     * that the server dropped while it was idle reconnects before its first use. A certificate that does not verify
     * fails borrowers at once. Each loan gets a client of its own, which stops working when the lease ends. The
     * builder's {@code check}, {@code lendAs} and {@code reset} do this, so leave them as they are.
     */
    public PoolBuilder<Client> pool() {
        Action<Client> login = onConnect;
        ClientSettings settings = settings(login == null ? null : client -> client.lendTo(login));
        return Pool.<Client>builder(() -> {
                    Client client = ClientConnection.open(settings);
                    client.handOver();
                    return client;
                })
                .name(endpoint.toString())
                .openTimeout(Duration.ofNanos(connectTimeoutNanos))
                .check(Client::isQuiet)
                .lendAs(Client::lend)
                .reset(Client::handOver)
                .closeWith(Client::retire)
                .failFastOn(failure -> failure.getCause() instanceof CertificateException);
    }

    private ClientSettings settings(@Nullable Action<Client> login) {
        if (serverName != null && tls == null) {
            throw new IllegalStateException("serverName is " + serverName + ", but TLS is off, so " + endpoint
                    + " would get plain text; call tls(), or leave serverName out");
        }
        String name = serverName == null ? host : serverName;
        return new ClientSettings(endpoint, framing, tls, name, connectTimeoutNanos, timeoutNanos, closeWait, login);
    }
}
