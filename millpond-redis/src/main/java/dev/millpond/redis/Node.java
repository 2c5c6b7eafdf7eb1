package dev.millpond.redis;

import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * The connections to one server, or to whichever server is a Sentinel group's primary. Shared and exclusive
 * connections have a pool each, so blocked callers cannot hold up ordinary commands.
 */
final class Node implements AutoCloseable {
    /** Writing to a real replica must not turn into a storm of logins. */
    private static final long RECONNECT_PACE_NANOS = Duration.ofMillis(100).toNanos();

    final Settings settings;
    final WirePool shared;
    final WirePool exclusive;
    /** Hears of the failures of exclusive connections, which do not pass through the router. */
    final Consumer<JedisException> onFailure;

    private final Pipeliner pipeliner;
    private final AtomicLong lastReconnect = new AtomicLong(System.nanoTime() - RECONNECT_PACE_NANOS);

    Node(String name, Supplier<Address> address, Settings settings, Consumer<JedisException> onFailure) {
        this.settings = settings;
        this.onFailure = onFailure;
        var sharedConnector = new Connector(settings.config(), settings.protocol());
        var exclusiveConnector = new Connector(settings.config(), RedisProtocol.RESP2);
        shared = new WirePool(
                name + "-shared",
                address,
                settings,
                Pool.builder(() -> sharedConnector.open(address.get(), this::reconnect))
                        .maximumSize(settings.lanes() + Pipeliner.LONE_CALLERS),
                _ -> {});
        exclusive = new WirePool(
                name + "-exclusive",
                address,
                settings,
                Pool.builder(() -> identified(exclusiveConnector.open(address.get(), this::reconnect)))
                        .maximumSize(settings.maximumSize())
                        .borrowTimeout(settings.borrowTimeout()),
                settings.poolTuning());
        pipeliner = new Pipeliner(shared, settings);
    }

    private static Wire identified(Wire wire) {
        try {
            wire.identify();
            return wire;
        } catch (RuntimeException e) {
            wire.close();
            throw e;
        }
    }

    /** Runs a command on the kind of connection that it needs. */
    <T> T execute(CommandObject<T> command, boolean asking) {
        CommandArguments arguments = command.getArguments();
        CommandKind kind = CommandKind.of(arguments);
        switch (kind) {
            case ORDINARY -> {
                return command.getBuilder().build(pipeliner.call(arguments, asking));
            }
            case BLOCKING -> {
                try (Connection connection = borrow(settings.protocol(), () -> null)) {
                    return connection.executeCommand(asking ? withAsking(command) : command);
                }
            }
            case IMPORT -> {
                return runOnWire(asking ? withAsking(command) : command);
            }
            default -> throw kind.refusal(arguments);
        }
    }

    /** Runs an ordinary command. */
    @Nullable
    Object call(CommandArguments command) {
        return pipeliner.call(command, false);
    }

    /** Lends an exclusive connection. A subscription that loses it asks {@code reroute} where to go; null means nowhere. */
    LeasedConnection borrow(RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        try {
            return new LeasedConnection(this, protocol, reroute);
        } catch (JedisException e) {
            onFailure.accept(e);
            throw e;
        }
    }

    /** Jedis remembers prepared field sets in the Connection, so it must see the one that outlives the call. */
    private <T> T runOnWire(CommandObject<T> command) {
        try (Lease<Wire> lease = exclusive.borrowLive(settings.borrowTimeout())) {
            Wire wire = lease.value();
            try {
                wire.speak(settings.protocol());
                return wire.executeCommand(command);
            } catch (JedisDataException e) {
                throw e;
            } catch (RuntimeException | Error e) {
                lease.discard();
                throw wire.lost("HIMPORT", e);
            }
        }
    }

    private static <T> CommandObject<T> withAsking(CommandObject<T> command) {
        return command.withPreProcessHook(connection -> connection.executeCommand(Protocol.Command.ASKING));
    }

    /** Replaces every connection: the server behind them is frozen or demoted, and the address may lead elsewhere now. */
    private void reconnect() {
        long now = System.nanoTime();
        long last = lastReconnect.get();
        if (now - last >= RECONNECT_PACE_NANOS && lastReconnect.compareAndSet(last, now)) {
            pools().forEach(Pool::evictAll);
        }
    }

    List<Pool<?>> pools() {
        return List.of(shared.pool, exclusive.pool);
    }

    @Override
    public void close() {
        exclusive.pool.close(Duration.ZERO);
        shared.pool.close(settings.timeout());
    }
}
