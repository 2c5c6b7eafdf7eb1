package dev.millpond.redis;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandFlagsRegistry.RequestPolicy;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.CommandObjects;
import redis.clients.jedis.Connection;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Response;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisRedirectionException;

/**
 * An explicit pipeline over a cluster. Unlike Jedis's, it follows redirections and reports a lost connection. It holds
 * one connection at a time, and only during {@link #sync}, so pipelines cannot deadlock on the nodes' pools.
 */
final class ClusterPipeline extends AbstractPipeline {
    private record Entry(CommandArguments command, Response<?> response) {}

    private final ClusterRouter router;
    private List<Entry> entries = new ArrayList<>();
    /** Whether the present sync has sent anything that may write. */
    private boolean sent;

    private boolean closed;

    ClusterPipeline(ClusterRouter router, CommandObjects commandObjects) {
        super(commandObjects);
        this.router = router;
    }

    @Override
    protected <T> Response<T> appendCommand(CommandObject<T> command) {
        if (closed) {
            throw new IllegalStateException("This pipeline is closed, and nothing was sent");
        }
        CommandArguments arguments = command.getArguments();
        if (arguments.isKeyless() && CommandKind.FLAGS.getRequestPolicy(arguments) != RequestPolicy.DEFAULT) {
            throw new UnsupportedOperationException(CommandKind.word(arguments, 0)
                    + " concerns several nodes. Call it on the client, outside the pipeline.");
        }
        var unused = router.target(arguments); // Refuses keys of several slots now, and not at sync.
        var response = new Response<>(command.getBuilder());
        if (entries.isEmpty()) {
            router.hold();
        }
        entries.add(new Entry(arguments, response));
        return response;
    }

    @Override
    public void sync() {
        List<Entry> all = entries;
        if (!all.isEmpty()) {
            entries = new ArrayList<>();
            try {
                send(all);
            } finally {
                router.letGo();
            }
        }
    }

    private void send(List<Entry> all) {
        Map<HostAndPort, List<Entry>> byNode = new LinkedHashMap<>();
        // The slot map may change meanwhile. One look per slot keeps the commands of a key in order.
        Map<Object, HostAndPort> bySlot = new HashMap<>();
        for (Entry entry : all) {
            HostAndPort target =
                    bySlot.computeIfAbsent(entry.command.getKeyHashSlots(), slots -> router.target(entry.command));
            byNode.computeIfAbsent(target, node -> new ArrayList<>()).add(entry);
        }
        sent = false;
        List<JedisException> failures = new ArrayList<>();
        for (var batch : byNode.entrySet()) {
            syncNode(batch.getKey(), batch.getValue(), failures);
            if (!sent && !failures.isEmpty() && Interrupts.caused(failures.getLast())) {
                break; // Cancelled with nothing written, so nothing is left half done.
            }
        }
        if (!failures.isEmpty()) {
            throw report(failures);
        }
    }

    private JedisException report(List<JedisException> failures) {
        JedisException first = failures.getFirst();
        JedisException thrown = sent && first instanceof CommandNotRunException
                ? new OutcomeUnknownException("part of the pipeline", "another part failed", first)
                : first;
        failures.stream().skip(1).forEach(thrown::addSuppressed);
        return thrown;
    }

    private void syncNode(HostAndPort target, List<Entry> batch, List<JedisException> failures) {
        boolean blocks = batch.stream().anyMatch(entry -> CommandKind.of(entry.command) != CommandKind.ORDINARY);
        boolean writes = batch.stream().anyMatch(entry -> CommandKind.mayWrite(entry.command));
        Duration patience = patienceAfter(failures);
        List<Object> replies;
        try {
            replies = ClusterRouter.runPart(sent && !blocks, () -> exchange(target, batch, patience));
        } catch (JedisException e) {
            sent |= writes && !(e instanceof CommandNotRunException);
            failures.add(e);
            return;
        }
        sent |= writes;
        // A later command must not overtake one that failed, nor wait out the same dead node again.
        Set<HostAndPort> lost = new HashSet<>();
        for (int i = 0; i < batch.size(); i++) {
            Entry entry = batch.get(i);
            Object reply = replies.get(i);
            if (reply instanceof JedisRedirectionException redirection && !lost.contains(redirection.getTargetNode())) {
                try {
                    reply = reroute(entry.command);
                } catch (JedisException e) {
                    lost.add(redirection.getTargetNode());
                    failures.add(e);
                    continue;
                }
            }
            entry.response.set(reply);
        }
    }

    /**
     * Only one node is given the whole borrow timeout. The rest still get time to connect, which a common deadline would
     * deny to the healthy ones.
     */
    private @Nullable Duration patienceAfter(List<JedisException> failures) {
        return failures.stream().anyMatch(WirePool::isTimeout)
                ? Collections.min(List.of(router.settings.timeout(), router.settings.borrowTimeout()))
                : null;
    }

    private List<Object> exchange(HostAndPort target, List<Entry> batch, @Nullable Duration patience) {
        try (Connection connection = router.node(target).borrow(router.settings.protocol(), () -> null, patience)) {
            batch.forEach(entry -> connection.sendCommand(entry.command));
            return connection.getMany(batch.size());
        }
    }

    private Object reroute(CommandArguments command) {
        try {
            return ClusterRouter.runPart(
                    sent && CommandKind.of(command) == CommandKind.ORDINARY,
                    () -> router.route(new CommandObject<>(command, BuilderFactory.RAW_OBJECT)));
        } catch (JedisDataException error) {
            return error;
        }
    }

    @Override
    public void close() {
        closed = true;
        sync();
    }
}
