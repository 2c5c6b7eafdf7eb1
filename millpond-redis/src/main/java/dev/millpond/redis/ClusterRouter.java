package dev.millpond.redis;

import static dev.millpond.redis.CommandKind.FLAGS;

import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisAskDataException;
import redis.clients.jedis.exceptions.JedisClusterException;
import redis.clients.jedis.exceptions.JedisClusterOperationException;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisMovedDataException;
import redis.clients.jedis.exceptions.JedisRedirectionException;
import redis.clients.jedis.executors.aggregators.MultiNodeResultAggregator;
import redis.clients.jedis.util.JedisClusterCRC16;

/**
 * Routes commands by slot. It stands in for Jedis's cluster executor, which resends after any connection error: here a
 * write goes out again only when it is known not to have run.
 */
final class ClusterRouter extends Router {
    private static final int MAXIMUM_REDIRECTS = 16;
    /** How many timeouts a command keeps trying for after its first setback, to ride out a failover. */
    private static final int PATIENCE = 4;

    /** As in Jedis. The read may itself be what breaks the connection, and with it other callers' writes. */
    private static final int MAXIMUM_RESENDS = 4;

    private static final Duration RETRY_PAUSE = Duration.ofMillis(20);

    private final Map<HostAndPort, Node> nodes = new ConcurrentHashMap<>();
    private final SlotMap slots;
    /** The client until it is closed, and each pipeline with commands to send. The last to let go closes the nodes. */
    private final AtomicInteger holders = new AtomicInteger(1);

    private volatile boolean closed;

    ClusterRouter(Set<HostAndPort> seeds, Settings settings) {
        super(settings);
        try {
            slots = new SlotMap(seeds, settings, background, this::retire);
        } catch (RuntimeException | Error e) {
            background.close();
            throw e;
        }
        try {
            slots.primaries().forEach(this::node);
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    @Override
    public <T> T executeCommand(CommandObject<T> command) {
        requireOpen();
        CommandArguments arguments = command.getArguments();
        if (arguments.isKeyless() && CommandKind.of(arguments) == CommandKind.ORDINARY) {
            switch (FLAGS.getRequestPolicy(arguments)) {
                case ALL_SHARDS -> {
                    return broadcast(command, slots.primaries());
                }
                case ALL_NODES -> {
                    return broadcast(command, slots.members());
                }
                default -> {}
            }
        }
        return route(command);
    }

    <T> T route(CommandObject<T> command) {
        JedisRedirectionException redirect = null;
        int redirects = 0;
        int resends = 0;
        Long firstSetback = null;
        while (true) {
            HostAndPort target = redirect != null ? redirect.getTargetNode() : target(command.getArguments());
            try {
                return node(target).execute(command, redirect instanceof JedisAskDataException);
            } catch (JedisException e) {
                redirect = e instanceof JedisRedirectionException redirection ? redirection : null;
                learnFrom(e);
                if (redirect != null && ++redirects <= MAXIMUM_REDIRECTS) {
                    continue;
                }
                firstSetback = firstSetback == null ? System.nanoTime() : firstSetback;
                if (closed
                        || !(isPassing(e) || (isLostRead(command, e) && ++resends <= MAXIMUM_RESENDS))
                        || System.nanoTime() - firstSetback
                                > PATIENCE * settings.timeout().toNanos()) {
                    throw e;
                }
                redirect = null;
                redirects = 0;
                Interrupts.pause(RETRY_PAUSE);
            }
        }
    }

    /** Whether the command certainly did not run, for a reason that goes away when the cluster settles. */
    static boolean isPassing(JedisException e) {
        return (e instanceof CommandNotRunException notRun && notRun.unreachable)
                || e instanceof JedisRedirectionException
                || isClusterDown(e)
                || String.valueOf(e.getMessage()).startsWith("TRYAGAIN Multiple keys request");
    }

    /** Running a read twice does no harm, and lets its caller ride out a failover. */
    private static boolean isLostRead(CommandObject<?> command, JedisException e) {
        return e instanceof OutcomeUnknownException
                && !CommandKind.mayWrite(command.getArguments())
                && !Hooks.anyOn(command)
                && !Interrupts.caused(e);
    }

    private static boolean isClusterDown(JedisException e) {
        return e instanceof JedisClusterException
                && String.valueOf(e.getMessage()).startsWith("CLUSTERDOWN");
    }

    /** Updates the slot map if this failure suggests that it is out of date. */
    private void learnFrom(JedisException e) {
        if (e instanceof JedisMovedDataException moved) {
            slots.moved(moved.getSlot(), moved.getTargetNode());
        } else if (e instanceof JedisConnectionException || isClusterDown(e)) {
            slots.refreshSoon();
        }
    }

    HostAndPort target(CommandArguments command) {
        if (command.isKeyless()) {
            return anyPrimary();
        }
        Set<Integer> keySlots = command.getKeyHashSlots();
        if (keySlots.size() > 1) {
            throw new JedisClusterOperationException("The keys of this " + CommandKind.word(command, 0) + " are in "
                    + keySlots.size() + " slots. Give them a common {hash tag}.");
        }
        return slots.owner(keySlots.iterator().next());
    }

    private <T> T broadcast(CommandObject<T> command, List<HostAndPort> targets) {
        var results = new MultiNodeResultAggregator<T>(FLAGS.getResponsePolicy(command.getArguments()));
        boolean begun = false;
        for (HostAndPort target : targets) {
            try {
                results.addSuccess(target, runPart(begun, () -> node(target).execute(command, false)));
                begun = CommandKind.mayWrite(command.getArguments());
            } catch (JedisException e) {
                if (Interrupts.caused(e)) {
                    throw e;
                }
                begun |= e instanceof JedisConnectionException
                        && !(e instanceof CommandNotRunException)
                        && CommandKind.mayWrite(command.getArguments());
                slots.refreshSoon();
                results.addError(target, e);
            }
        }
        return results.getResult();
    }

    /** Once an earlier part has written, a cancellation no longer stops the rest. */
    static <T extends @Nullable Object> T runPart(boolean begun, Supplier<T> part) {
        return begun ? Interrupts.finish(part) : part.get();
    }

    /** Runs the parts of a command whose keys span slots, up to the first that fails, and joins their replies. */
    <T> T executeParts(List<CommandObject<T>> parts) {
        requireOpen();
        if (parts.isEmpty()) {
            throw new IllegalArgumentException("The command needs at least one key");
        }
        var results = new MultiNodeResultAggregator<T>(
                FLAGS.getResponsePolicy(parts.getFirst().getArguments()));
        results.addSuccess(route(parts.getFirst()));
        for (CommandObject<T> part : parts.subList(1, parts.size())) {
            boolean writes = CommandKind.mayWrite(part.getArguments());
            try {
                results.addSuccess(runPart(writes, () -> route(part)));
            } catch (CommandNotRunException e) {
                if (!writes) {
                    throw e;
                }
                throw new OutcomeUnknownException(
                        "part of the " + CommandKind.word(part.getArguments(), 0), "a later slot failed", e);
            }
        }
        return results.getResult();
    }

    @Override
    LeasedConnection borrow(byte @Nullable [] key, RedisProtocol protocol) {
        requireOpen();
        Supplier<HostAndPort> choice = () -> key == null ? anyPrimary() : slots.owner(JedisClusterCRC16.getSlot(key));
        Supplier<@Nullable Node> reroute = () -> closed ? null : node(choice.get());
        HostAndPort chosen = choice.get();
        if (key != null) {
            return node(chosen).borrow(protocol, reroute);
        }
        // The first choice may turn out to be down, so it does not get the whole wait.
        Duration first = Collections.min(
                List.of(settings.timeout(), settings.borrowTimeout().dividedBy(2)));
        try {
            return node(chosen).borrow(protocol, reroute, first);
        } catch (CommandNotRunException e) {
            if (!WirePool.isTimeout(e)) {
                throw e;
            }
            // A silent node still counts as reachable until the attempt to connect has timed out too.
            return node(insteadOf(chosen))
                    .borrow(protocol, reroute, settings.borrowTimeout().minus(first));
        }
    }

    /** For what any node can serve. It passes over those that are known to be down, unless all are. */
    private HostAndPort anyPrimary() {
        HostAndPort chosen = slots.anyPrimary();
        return isReachable(chosen) ? chosen : insteadOf(chosen);
    }

    private HostAndPort insteadOf(HostAndPort doubted) {
        return slots.primaries().stream()
                .filter(other -> !other.equals(doubted) && isReachable(other))
                .findAny()
                .orElse(doubted);
    }

    private boolean isReachable(HostAndPort address) {
        Node node = nodes.get(address);
        return node == null || node.isReachable();
    }

    Node node(HostAndPort address) {
        Node node = nodes.get(address);
        return node != null ? node : addNode(address);
    }

    private synchronized Node addNode(HostAndPort address) {
        requireOpen();
        Node node = nodes.get(address);
        if (node == null) {
            var tcp = new Address.Tcp(address);
            node = new Node(settings.name() + "-" + address, () -> tcp, settings, background, this::learnFrom);
            nodes.put(address, node);
            announce(node);
        }
        return node;
    }

    void retire(HostAndPort address) {
        Node node = nodes.remove(address);
        if (node != null) {
            background.execute(node::depart);
        }
    }

    @Override
    Collection<Node> primaries() {
        return slots.primaries().stream().map(this::node).toList();
    }

    @Override
    Collection<Node> nodes() {
        return nodes.values();
    }

    private void requireOpen() {
        if (closed) {
            throw new CommandNotRunException(settings.name() + " is closed", null);
        }
    }

    /** A pipeline borrows only while it syncs, so this is how it gets a borrower's grace. */
    void hold() {
        requireOpen();
        holders.incrementAndGet();
    }

    void letGo() {
        if (holders.decrementAndGet() == 0) {
            closeNodes();
        }
    }

    @Override
    public void close() {
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
        }
        slots.close();
        nodes().forEach(Node::beginGrace); // A pipeline may keep them open, but only for itself.
        background.schedule(Node.GRACE.toNanos(), () -> background.execute(this::closeNodes));
        letGo();
    }
}
