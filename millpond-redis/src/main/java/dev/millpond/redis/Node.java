package dev.millpond.redis;

import dev.millpond.pool.Pool;
import dev.millpond.pool.internal.Background;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * The connections to one server, or to whichever server is a Sentinel group's primary. Shared and exclusive
 * connections have a pool each, so blocked callers cannot hold up ordinary commands.
 */
final class Node {
    /** How long a borrowed connection may outlast its client. */
    static final Duration GRACE = Duration.ofMinutes(1);

    /** Writing to a real replica must not turn into a storm of logins. */
    private static final long RECONNECT_PACE_NANOS = Duration.ofMillis(100).toNanos();

    private static final Duration LOADING_PAUSE = Duration.ofMillis(50);
    private static final long LOADING_LATELY_NANOS = Duration.ofSeconds(1).toNanos();

    final Settings settings;
    final WirePool shared;
    final WirePool exclusive;
    final ReplicaWait replicaWait = new ReplicaWait();

    private final Consumer<JedisException> onFailure;
    private final Background background;
    private final Pipeliner pipeliner;
    private final AtomicLong lastReconnect = new AtomicLong(System.nanoTime() - RECONNECT_PACE_NANOS);
    private volatile boolean reachable = true;
    private volatile boolean departed;
    /** When borrowers lose their connections. Null until the client is closed. */
    private volatile @Nullable Long graceEnd;
    /** When the server last said, and not through a script, that it is loading its data. */
    private volatile long loadingAt = System.nanoTime() - LOADING_LATELY_NANOS;

    /** {@code onFailure} hears of failures that do not pass through the router: to connect, and on exclusive connections. */
    Node(
            String name,
            Supplier<Address> address,
            Settings settings,
            Background background,
            Consumer<JedisException> onFailure) {
        this.settings = settings;
        this.onFailure = onFailure;
        this.background = background;
        var connector = new Connector(settings.config(), settings.protocol());
        exclusive = new WirePool(
                name + "-exclusive",
                address,
                settings,
                Pool.builder(() -> open(() -> connector.openForBorrower(address.get(), this::examine)))
                        .maximumSize(settings.maximumSize())
                        .borrowTimeout(settings.borrowTimeout()),
                true);
        shared = new WirePool(
                name + "-shared",
                address,
                settings,
                Pool.builder(() -> open(() -> connector.open(address.get(), replicaWait::meet)))
                        .maximumSize(Pipeliner.connections(settings)),
                false);
        pipeliner = new Pipeliner(shared, settings, background);
    }

    private Wire open(Callable<Wire> opener) throws Exception {
        try {
            Wire wire = opener.call().serve(this::reconnect);
            reachable = true;
            return wire;
        } catch (IOException | JedisConnectionException e) {
            reachable = false;
            onFailure.accept(new JedisConnectionException(e));
            throw e;
        }
    }

    /** False from a failure to connect until the next success. */
    boolean isReachable() {
        return reachable;
    }

    /** A transaction or pipeline cannot be sent again, so its borrower waits until the server has loaded its data. */
    private void examine(Wire wire) {
        if (wire.ask(Protocol.Command.PING) instanceof JedisDataException error && isLoading(error)) {
            throw error;
        }
        wire.identify();
        replicaWait.meet(wire);
    }

    /** Runs a command on the kind of connection that it needs, waiting up to the timeout for a server that is loading. */
    <T> T execute(CommandObject<T> command, boolean asking) {
        Long firstRefusal = null;
        while (true) {
            try {
                return executeOnce(command, asking);
            } catch (JedisDataException e) {
                if (!isLoading(e) || !believesLoading(command.getArguments())) {
                    throw e;
                }
                firstRefusal = firstRefusal == null ? System.nanoTime() : firstRefusal;
                if (System.nanoTime() - firstRefusal >= settings.timeout().toNanos()) {
                    throw CommandNotRunException.unreachable(
                            shared.name() + " was still loading its data after "
                                    + settings.timeout().toMillis() + " ms. Try later, or raise timeout.",
                            e);
                }
                Interrupts.pause(LOADING_PAUSE);
            }
        }
    }

    private <T> T executeOnce(CommandObject<T> command, boolean asking) {
        if (exclusive.isClosed()) {
            throw exclusive.refusal();
        }
        CommandArguments arguments = command.getArguments();
        CommandKind kind = CommandKind.of(arguments);
        // A hook may do anything with the connection, so it needs one of its own, as a blocking command does.
        return switch (kind == CommandKind.ORDINARY && Hooks.anyOn(command) ? CommandKind.BLOCKING : kind) {
            case ORDINARY -> {
                var call = new Call(arguments, Thread.currentThread().isVirtual());
                call.asking = asking;
                call.hasSmallReply = CommandKind.hasSmallReply(command);
                Object reply = pipeliner.run(call);
                replicaWait.answered(call);
                yield command.getBuilder().build(reply);
            }
            case BLOCKING -> runAlone(asking ? withAsking(command) : command);
            case IMPORT -> runOnWire(asking ? withAsking(command) : command);
            case WAIT -> replicaWait.run(this, command);
            default -> throw kind.refusal(arguments);
        };
    }

    private <T> T runAlone(CommandObject<T> command) {
        LeasedConnection connection = borrow(settings.protocol(), () -> null);
        try (connection) {
            return connection.executeCommand(command);
        } catch (JedisException e) {
            throw connection.writes > 0 ? afterHook(e) : e;
        }
    }

    /** An error that invites another try would have the hook's write repeated. */
    static JedisException afterHook(JedisException e) {
        return e instanceof CommandNotRunException || isLoading(e) || ClusterRouter.isPassing(e)
                ? new OutcomeUnknownException("a write in the command's hook", "what followed it was refused", e)
                : e;
    }

    static boolean isLoading(JedisException failure) {
        return Wire.isError(failure, "LOADING ");
    }

    /** A script can end in any error after it has written, so its word alone does not show that it was refused. */
    private boolean believesLoading(CommandArguments refused) {
        if (CommandKind.isScript(refused)) {
            if (System.nanoTime() - loadingAt < LOADING_LATELY_NANOS) {
                return true;
            }
            try {
                Interrupts.finish(() -> pipeliner.run(new Call(new CommandArguments(Protocol.Command.PING), false)));
                return false;
            } catch (JedisException e) {
                if (!isLoading(e)) {
                    return false;
                }
            }
        }
        loadingAt = System.nanoTime();
        return true;
    }

    /** Ends the blocking command of that connection, and says whether it had one. It is sent to no other server. */
    boolean unblock(Wire blocked) {
        var command = new CommandArguments(Protocol.Command.CLIENT)
                .add("UNBLOCK")
                .add(blocked.id())
                .add("ERROR");
        var call = new Call(command, false);
        call.onlyOn = Objects.requireNonNull(blocked.serverId());
        call.hasSmallReply = true;
        return Long.valueOf(1).equals(pipeliner.run(call));
    }

    /** Hears of a failure or an error reply on an exclusive connection. */
    void failed(JedisException failure) {
        if (isLoading(failure)) {
            evict(List.of(exclusive.pool)); // Their successors wait for the data.
        }
        onFailure.accept(failure);
    }

    /** Lends an exclusive connection. A subscription that loses it asks {@code reroute} where to go; null means nowhere. */
    LeasedConnection borrow(RedisProtocol protocol, Supplier<@Nullable Node> reroute) {
        return borrow(protocol, reroute, null);
    }

    /** The same, but it waits only so long, with null for the pool's own timeout. */
    LeasedConnection borrow(RedisProtocol protocol, Supplier<@Nullable Node> reroute, @Nullable Duration patience) {
        WireLoan loan;
        try {
            loan = patience == null ? exclusive.borrow() : exclusive.borrowLive(patience);
        } catch (JedisException e) {
            failed(e);
            throw e;
        }
        try {
            return new LeasedConnection(this, loan, protocol, reroute);
        } catch (Error e) {
            loan.end(true, null);
            throw e;
        }
    }

    /** Jedis remembers prepared field sets in the Connection, so it must see the one that outlives the call. */
    private <T> T runOnWire(CommandObject<T> command) {
        if (Interrupts.isCancelled()) {
            throw CommandNotRunException.interrupted();
        }
        WireLoan loan = exclusive.borrowLive(settings.borrowTimeout());
        Wire wire = loan.wire();
        boolean sound = false;
        try {
            wire.owesWrite = true;
            wire.speak(settings.protocol());
            wire.sentOnlyImports = true;
            T result = wire.executeCommand(command);
            sound = true;
            replicaWait.wrote(wire);
            return result;
        } catch (JedisDataException e) {
            sound = true;
            throw wire.sentOnlyImports ? e : afterHook(e);
        } catch (RuntimeException | Error e) {
            throw wire.lost("HIMPORT", e);
        } finally {
            // The caller's own hook may have changed the session.
            sound &= wire.sentOnlyImports;
            wire.sentOnlyImports = false;
            loan.end(sound, null);
        }
    }

    private static <T> CommandObject<T> withAsking(CommandObject<T> command) {
        return command.withPreProcessHook(connection -> connection.executeCommand(Protocol.Command.ASKING));
    }

    /** Replaces every connection: the server behind them is frozen or demoted, and the address may lead elsewhere now. */
    void reconnect() {
        evict(pools());
    }

    private void evict(List<Pool<?>> stale) {
        long now = System.nanoTime();
        long last = lastReconnect.get();
        if (now - last >= RECONNECT_PACE_NANOS && lastReconnect.compareAndSet(last, now)) {
            stale.forEach(Pool::evictAll);
        }
    }

    List<Pool<?>> pools() {
        return List.of(shared.pool, exclusive.pool);
    }

    /** Closes a node that its cluster no longer lists. */
    void depart() {
        departed = true;
        close(() -> {});
    }

    boolean hasDeparted() {
        return departed;
    }

    /** Has subscriptions and long waits end by themselves. Calling it again extends nothing. */
    void beginGrace() {
        if (graceEnd == null) {
            graceEnd = System.nanoTime() + GRACE.toNanos();
        }
    }

    boolean isClosing() {
        return graceEnd != null;
    }

    /** How much longer a borrower may keep its connection, which is {@code Long.MAX_VALUE} while the client is open. */
    long graceMillisLeft() {
        Long end = graceEnd;
        return end == null ? Long.MAX_VALUE : Math.max(0, TimeUnit.NANOSECONDS.toMillis(end - System.nanoTime()));
    }

    /**
     * Refuses new work, and closes the pools: now if nothing is borrowed, and otherwise in the background. Jedis neither
     * waits for borrowers nor cuts them off, and its users count on both. The closing thread may be a borrower itself.
     */
    void close(Runnable afterwards) {
        beginGrace();
        if (exclusive.stopLending()) {
            background.execute(() -> closePools(Duration.ofMillis(graceMillisLeft()), afterwards));
        } else {
            closePools(Duration.ZERO, afterwards);
        }
    }

    private void closePools(Duration grace, Runnable afterwards) {
        exclusive.pool.close(grace);
        shared.pool.close(settings.timeout()); // Last, since calling off a blocked borrower needs it.
        afterwards.run();
    }
}
