package dev.millpond.redis;

import static java.util.Objects.requireNonNull;

import dev.millpond.pool.PoolBuilder;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.DefaultRedisCredentials;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisCredentials;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Configures a {@link MillpondRedis}. Where two calls set the same thing, the later one wins.
 *
 * {@snippet :
 * MillpondRedis redis = MillpondRedis.builder()
 *         .server("cache.internal", 6379)
 *         .user("shop", password)
 *         .tls()
 *         .timeout(Duration.ofSeconds(1))
 *         .build();
 * }
 */
public final class MillpondRedisBuilder {
    private static final AtomicInteger unnamed = new AtomicInteger();

    private final DefaultJedisClientConfig.Builder config = DefaultJedisClientConfig.builder();
    private Function<Settings, MillpondRedis> topology =
            standalone(new Address.Tcp(new HostAndPort(Protocol.DEFAULT_HOST, Protocol.DEFAULT_PORT)));
    private @Nullable String name;
    private int lanes = 4;
    private int maximumPending = 1_000_000;
    private int maximumSize = 64;
    private Duration borrowTimeout = Duration.ofSeconds(10);
    private Duration heartbeat = Duration.ofSeconds(5);
    private Consumer<PoolBuilder<?>> poolTuning = pool -> {};
    private Consumer<SubscriptionGap> gapListener = MillpondRedisBuilder::logGap;

    MillpondRedisBuilder() {}

    /**
     * Takes the server, and any login, database and protocol, from {@code
     * redis://[[user]:password@]host[:port][/database]}, {@code rediss://...} for TLS, or {@code
     * unix://[[user]:password@]/path}. Any of them may end in {@code ?protocol=2} or {@code ?db=3}. Options that
     * other clients know are ignored, with a warning.
     */
    public MillpondRedisBuilder uri(String uri) {
        RedisUri.apply(uri, this);
        return this;
    }

    /** Uses one server, by TCP. */
    public MillpondRedisBuilder server(String host, int port) {
        check(!host.isBlank(), "host must not be blank");
        check(port >= 1 && port <= 65_535, "port must be from 1 to 65535, not " + port);
        topology = standalone(new Address.Tcp(new HostAndPort(host, port)));
        return this;
    }

    /** Uses one server, by its Unix socket. */
    public MillpondRedisBuilder unixSocket(Path path) {
        topology = standalone(new Address.Unix(requireNonNull(path, "path")));
        return this;
    }

    /**
     * Uses the primary that these Sentinels name for the group. They share the TLS settings and timeouts, but not the
     * login or the address mapper.
     */
    public MillpondRedisBuilder sentinel(String group, Set<HostAndPort> sentinels) {
        return sentinel(
                group,
                sentinels,
                settings -> DefaultJedisClientConfig.builder()
                        .from(settings.config())
                        .credentials(new DefaultRedisCredentials(null, (char[]) null))
                        .database(0)
                        .hostAndPortMapper(null) // As in Jedis, it is for the addresses that the Sentinels name.
                        .serverDefaultProtocol()
                        .build());
    }

    /** As {@link #sentinel(String, Set)}, with a login or other settings for the connections to the Sentinels. */
    public MillpondRedisBuilder sentinel(String group, Set<HostAndPort> sentinels, JedisClientConfig sentinelConfig) {
        requireNonNull(sentinelConfig, "sentinelConfig");
        return sentinel(group, sentinels, (Settings settings) -> sentinelConfig);
    }

    private MillpondRedisBuilder sentinel(
            String group, Set<HostAndPort> sentinels, Function<Settings, JedisClientConfig> configure) {
        check(!group.isBlank(), "group must not be blank");
        check(!sentinels.isEmpty(), "sentinels must not be empty");
        Set<HostAndPort> copy = Set.copyOf(sentinels);
        topology =
                settings -> new MillpondRedis(SingleRouter.sentinel(group, copy, configure.apply(settings), settings));
        return this;
    }

    /** Uses the Redis Cluster that these nodes belong to. */
    public MillpondRedisBuilder cluster(Set<HostAndPort> seeds) {
        check(!seeds.isEmpty(), "seeds must not be empty");
        Set<HostAndPort> copy = Set.copyOf(seeds);
        topology = settings -> {
            check(settings.config().getDatabase() == 0, "database must be 0 on a cluster");
            return new ClusterRedis(new ClusterRouter(copy, settings));
        };
        return this;
    }

    /**
     * Takes over a Jedis configuration: login, database, client name, timeouts, protocol, TLS, address mapping, key
     * prefix, JSON mapper and search dialect. It replaces all of those, so call it first.
     */
    public MillpondRedisBuilder clientConfig(JedisClientConfig jedisConfig) {
        check(
                jedisConfig.getAuthXManager() == null,
                "An AuthXManager is not supported. Supply its tokens through credentials().");
        config.from(jedisConfig);
        return this;
    }

    /** Logs in as the default user. */
    public MillpondRedisBuilder password(String password) {
        config.credentials(new DefaultRedisCredentials(null, requireNonNull(password, "password")));
        return this;
    }

    /** Logs in as an ACL user. */
    public MillpondRedisBuilder user(String user, String password) {
        config.credentials(
                new DefaultRedisCredentials(requireNonNull(user, "user"), requireNonNull(password, "password")));
        return this;
    }

    /** Asks the supplier for the login of each new connection, so that credentials can rotate. */
    public MillpondRedisBuilder credentials(Supplier<RedisCredentials> supplier) {
        config.credentialsProvider(requireNonNull(supplier, "supplier"));
        return this;
    }

    /** The database index. The default is 0. */
    public MillpondRedisBuilder database(int index) {
        check(index >= 0, "database must not be negative, but is " + index);
        config.database(index);
        return this;
    }

    /** The name that {@code CLIENT LIST} shows for each connection. */
    public MillpondRedisBuilder clientName(String clientName) {
        check(clientName.matches("[!-~]+"), "clientName must be printable ASCII without spaces");
        config.clientName(clientName);
        return this;
    }

    /** The default is RESP3 where the server has it. A {@link BorrowedJedis} speaks RESP2 either way. */
    public MillpondRedisBuilder protocol(RedisProtocol protocol) {
        config.protocol(requireNonNull(protocol, "protocol"));
        return this;
    }

    /** Uses TLS, trusting what the JVM trusts. The certificate must name the host. */
    public MillpondRedisBuilder tls() {
        config.ssl(true);
        return this;
    }

    /** Uses TLS with this context's trust and keys. The certificate must name the host. */
    @SuppressWarnings("deprecation") // Its successor, SslOptions, cannot take a ready context.
    public MillpondRedisBuilder tls(SSLContext context) {
        config.ssl(true).sslOptions(null).sslSocketFactory(context.getSocketFactory());
        return this;
    }

    /** How long a command waits while the server answers nothing. The default is 2 seconds. */
    public MillpondRedisBuilder timeout(Duration timeout) {
        config.socketTimeoutMillis(millis("timeout", timeout));
        return this;
    }

    /** How long a TCP connection may take to open. The default is 2 seconds. */
    public MillpondRedisBuilder connectTimeout(Duration timeout) {
        config.connectionTimeoutMillis(millis("connectTimeout", timeout));
        return this;
    }

    /** The most exclusive connections to each server. The default is 64. */
    public MillpondRedisBuilder maximumSize(int connections) {
        maximumSize = positive("maximumSize", connections);
        return this;
    }

    /** How long a caller waits for an exclusive connection. The default is 10 seconds. */
    public MillpondRedisBuilder borrowTimeout(Duration timeout) {
        borrowTimeout = Duration.ofMillis(millis("borrowTimeout", timeout));
        return this;
    }

    /** Sets more on each exclusive pool, such as its minimum, idle timeout or leak warning. */
    public MillpondRedisBuilder exclusivePool(Consumer<PoolBuilder<?>> tuning) {
        poolTuning = requireNonNull(tuning, "tuning");
        return this;
    }

    /** How many connections to each server carry batches for virtual threads. As many may serve platform threads, as many large values, and two more lone callers. The default is 4. */
    public MillpondRedisBuilder lanes(int count) {
        check(count >= 1 && count <= 1024, "lanes must be from 1 to 1024, not " + count);
        lanes = count;
        return this;
    }

    /** About how many ordinary commands may wait on each server before more are refused. The default is 1,000,000. */
    public MillpondRedisBuilder maximumPending(int commands) {
        maximumPending = positive("maximumPending", commands);
        return this;
    }

    /** How long a subscription may be silent before it is pinged. The default is 5 seconds. */
    public MillpondRedisBuilder heartbeat(Duration interval) {
        heartbeat = Duration.ofMillis(millis("heartbeat", interval));
        return this;
    }

    /** Called on a subscriber's thread after it has resubscribed. The default logs a warning. */
    public MillpondRedisBuilder onSubscriptionGap(Consumer<SubscriptionGap> listener) {
        gapListener = requireNonNull(listener, "listener");
        return this;
    }

    /** The start of the pools' names, in errors and statistics. The default is redis-1, redis-2 and so on. */
    public MillpondRedisBuilder name(String name) {
        check(!name.isBlank(), "name must not be blank");
        this.name = name;
        return this;
    }

    /** Makes the client. Sentinels and cluster nodes are asked for the topology now; all else connects on first use. */
    public MillpondRedis build() {
        JedisClientConfig given = config.build();
        check(
                given.getSocketTimeoutMillis() > 0,
                "timeout must be positive, or a frozen server would go unnoticed. Set timeout().");
        RedisProtocol protocol = given.getRedisProtocol();
        if (protocol == null) {
            protocol = given.isAutoNegotiateProtocol() ? RedisProtocol.RESP3 : RedisProtocol.RESP2;
        }
        var settings = new Settings(
                name != null ? name : "redis-" + unnamed.incrementAndGet(),
                given,
                protocol,
                lanes,
                maximumPending,
                maximumSize,
                borrowTimeout,
                heartbeat,
                poolTuning,
                gapListener);
        try {
            return topology.apply(settings);
        } catch (JedisException e) {
            if (Interrupts.isCancelled()) {
                throw CommandNotRunException.interrupted(); // Discovery hides why it failed.
            }
            throw e;
        }
    }

    private static Function<Settings, MillpondRedis> standalone(Address address) {
        return settings -> {
            boolean tls = settings.config().isSsl() || settings.config().getSslOptions() != null;
            check(!tls || address instanceof Address.Tcp, "Redis has no TLS on a Unix socket. Set one or the other.");
            return new MillpondRedis(SingleRouter.standalone(address, settings));
        };
    }

    private static void logGap(SubscriptionGap gap) {
        System.getLogger(MillpondRedis.class.getName())
                .log(
                        Level.WARNING,
                        () -> "Resubscribed to " + gap.channels() + ". Messages published from " + gap.from() + " to "
                                + gap.to() + " are lost. The cause: " + gap.cause());
    }

    private static int millis(String setting, Duration value) {
        check(
                value.compareTo(Duration.ofMillis(1)) >= 0 && value.compareTo(Duration.ofDays(24)) <= 0,
                setting + " must be from 1 ms to 24 days, not " + value);
        return (int) value.toMillis();
    }

    private static int positive(String setting, int value) {
        check(value >= 1, setting + " must be at least 1, not " + value);
        return value;
    }

    private static void check(boolean condition, String message) {
        if (!condition) {
            throw new IllegalArgumentException(message);
        }
    }
}
