package dev.millpond.redis;

import java.util.Objects;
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
 * fails unless its server took all of {@linkplain RecentWrites its thread's writes}. Only a client that has sent a WAIT
 * pays for noting those. For a thread with no note, it fails if any connection has found another server since the last
 * such WAIT.
 */
final class ReplicaWait {
    private static final String CHANNEL = "millpond:wait";

    /** Equal to no server's id. */
    private static final String UNKNOWN = "";

    private final ThreadLocal<RecentWrites> writes = ThreadLocal.withInitial(() -> new RecentWrites(System.nanoTime()));

    /** The server of every connection opened since a thread with no note was told of a change. Null before the first. */
    private final AtomicReference<@Nullable String> soleServer = new AtomicReference<>();

    private volatile boolean inUse;

    /** Hears of each new connection before it can carry a write. */
    void meet(Wire wire) {
        wire.askServerId();
        if (wire.serverId() instanceof String id) {
            soleServer.updateAndGet(sole -> sole == null || sole.equals(id) ? id : UNKNOWN);
        }
    }

    /** Call on the caller's thread, once its command has been answered on a shared connection. */
    void answered(Call call) {
        if (inUse && call.sentOn() instanceof Wire wire && CommandKind.mayWrite(call.command())) {
            wrote(wire);
        }
    }

    /** Call on the caller's thread, once its write has been answered. */
    void wrote(Wire wire) {
        if (inUse) {
            writes.get().wrote(serverOf(wire), System.nanoTime());
        }
    }

    <T> T run(Node node, CommandObject<T> wait) {
        CommandArguments arguments = wait.getArguments();
        if (!CommandKind.word(arguments, 0).equals("WAIT")) {
            throw CommandKind.WAIT.refusal(arguments); // WAITAOF needs a write that reaches the file.
        }
        inUse = true;
        RecentWrites own = writes.get();
        boolean scattered = own.areScattered(System.nanoTime());
        String noted = own.server;
        String expected = noted != null ? noted : soleServer.get();
        own.server = expected; // For a retry, in case the borrow fails and another thread is told first.
        try (var connection = node.borrow(node.settings.protocol(), () -> null, node.settings.borrowTimeout())) {
            Wire wire = connection.wire();
            if (wire.serverId() == null) {
                connection.ping(); // It may have been opened during a slow script, and throws while that lasts.
                meet(wire);
            }
            // A cluster does not replicate what is published.
            if (!wire.isStandalone() || !reachEndOfStream(connection)) {
                throw CommandKind.WAIT.refusal(arguments);
            }
            own.server = serverOf(wire);
            boolean moved = expected != null && !expected.equals(serverOf(wire));
            if (moved && noted == null) {
                soleServer.set(wire.serverId());
            }
            if (moved || scattered) {
                own.settled(System.nanoTime());
                node.reconnect(); // Both servers may be alive, with a repeated write going to the other again.
                throw new OutcomeUnknownException(
                        "a write before WAIT", "its server may since have restarted or been replaced", null);
            }
            T reply = connection.executeCommand(wait);
            if (reply instanceof Long replicas && replicas >= Long.parseLong(CommandKind.word(arguments, 1))) {
                own.settled(System.nanoTime());
            }
            return reply;
        }
    }

    private static String serverOf(Wire wire) {
        return Objects.requireNonNullElse(wire.serverId(), UNKNOWN);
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
