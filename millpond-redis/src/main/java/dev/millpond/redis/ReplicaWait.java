package dev.millpond.redis;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.exceptions.JedisDataException;

/**
 * Runs a WAIT that was sent on the client, whose caller wrote on some other connection.
 *
 * <p>WAIT waits for the place in the replication stream that its own connection last reached. So an exclusive connection
 * first moves to the end of the stream, which lies behind every write that has been answered. SPUBLISH does that: it is
 * replicated, changes no data and reaches no pattern's subscribers. Before Redis 7, which lacks it, any command does.
 *
 * <p>The borrow rides out a failover, and the new primary's replicas say nothing about a write to the old. So a WAIT
 * fails if its server is not the one that the last WAIT found, or else the client's first connection.
 */
final class ReplicaWait {
    private static final String CHANNEL = "millpond:wait";

    /** Only a WAIT that reports the change replaces it, so that no other new connection can hide one. */
    private final AtomicReference<@Nullable String> server = new AtomicReference<>();

    /** Hears of each new connection before it can carry a write. */
    void meet(Wire wire) {
        if (server.get() == null) {
            wire.askServerId();
            server.compareAndSet(null, wire.serverId());
        }
    }

    <T> T run(Node node, CommandObject<T> wait) {
        CommandArguments arguments = wait.getArguments();
        if (!CommandKind.word(arguments, 0).equals("WAIT")) {
            throw CommandKind.WAIT.refusal(arguments); // WAITAOF needs a write that reaches the file.
        }
        String known = server.get();
        try (var connection = node.borrow(node.settings.protocol(), () -> null, node.settings.borrowTimeout())) {
            // A cluster does not replicate what is published.
            if (!connection.wire().isStandalone() || !reachEndOfStream(connection)) {
                throw CommandKind.WAIT.refusal(arguments);
            }
            String found = connection.wire().serverId();
            if (known != null && !known.equals(found)) {
                server.set(found);
                throw new OutcomeUnknownException(
                        "a write before WAIT", "its server may since have restarted or been replaced", null);
            }
            return connection.executeCommand(wait);
        }
    }

    private static boolean reachEndOfStream(LeasedConnection connection) {
        if (connection.wire().predatesRedis7()) {
            return connection.ping();
        }
        try {
            connection.executeCommand(
                    new CommandArguments(Command.SPUBLISH).add(CHANNEL).add(""));
            return true;
        } catch (JedisDataException e) {
            if (Wire.isError(e, "NOPERM") || Wire.isError(e, "ERR unknown command")) {
                return false;
            }
            throw e;
        }
    }
}
