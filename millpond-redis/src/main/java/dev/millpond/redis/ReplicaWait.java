package dev.millpond.redis;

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
 * replicated, changes no data and reaches no pattern's subscribers. Before Redis 7.2, any command does.
 */
final class ReplicaWait {
    private static final String CHANNEL = "millpond:wait";

    private ReplicaWait() {}

    /** {@code knownServer} is the server that the client was last seen to use, if any. */
    static <T> T run(Node node, CommandObject<T> wait, @Nullable String knownServer) {
        CommandArguments arguments = wait.getArguments();
        if (!CommandKind.word(arguments, 0).equals("WAIT")) {
            throw CommandKind.WAIT.refusal(arguments); // WAITAOF needs a write that reaches the file.
        }
        try (var connection = node.borrow(node.settings.protocol(), () -> null, node.settings.borrowTimeout())) {
            // A cluster does not replicate what is published.
            if (!connection.wire().isStandalone() || !reachEndOfStream(connection)) {
                throw CommandKind.WAIT.refusal(arguments);
            }
            // The borrow rides out a failover, and the new primary's replicas say nothing about a write to the old.
            if (knownServer != null && !knownServer.equals(connection.wire().serverId())) {
                throw new OutcomeUnknownException(
                        "the writes before WAIT", "their server may since have restarted or been replaced", null);
            }
            return connection.executeCommand(wait);
        }
    }

    private static boolean reachEndOfStream(LeasedConnection connection) {
        try {
            connection.executeCommand(
                    new CommandArguments(Command.SPUBLISH).add(CHANNEL).add(""));
            return true;
        } catch (JedisDataException e) {
            if (Wire.isError(e, "NOPERM")) {
                return false;
            }
            if (!Wire.isError(e, "ERR unknown command")) {
                throw e;
            }
            return connection.ping();
        }
    }
}
