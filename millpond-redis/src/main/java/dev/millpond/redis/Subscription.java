package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Keeps a subscription alive beneath Jedis's listener loop, which sees one unbroken stream of messages. The listener's
 * thread reads and reconnects; any thread may send.
 */
final class Subscription {
    private static final System.Logger LOG = System.getLogger(Subscription.class.getName());
    private static final String HEARTBEAT = "millpond-heartbeat";
    private static final Duration RETRY_PAUSE = Duration.ofMillis(100);

    /** A channel or pattern, one byte to a char. The family is the prefix of its commands: "", "p" or "s". */
    private record Topic(String family, String name) {}

    private record Outage(Instant from, Throwable cause, Set<Topic> unconfirmed) {}

    private final LeasedConnection connection;
    private final Settings settings;
    private final boolean restorable;

    /** What has been asked for. Guarded by this, as is writing to the wire. */
    private final Set<Topic> wanted = new LinkedHashSet<>();

    private String lastFamily = "";
    /** Null during an outage. Changed only by the listener's thread, and under the lock. */
    private @Nullable Wire wire;

    // The rest belongs to the listener's thread.
    private final Set<Topic> confirmed = new LinkedHashSet<>();
    private final Queue<List<?>> madeUp = new ArrayDeque<>();
    private boolean heartbeatOwed;
    private boolean ended;
    private long lastHeardMillis = System.currentTimeMillis();
    private @Nullable Outage outage;

    /** A subscription is restorable unless its borrower has changed the connection, by logging in as another, say. */
    Subscription(LeasedConnection connection, Wire wire, Settings settings, boolean restorable) {
        this.connection = connection;
        this.wire = wire;
        this.settings = settings;
        this.restorable = restorable;
    }

    /** Records a change and sends it. If that fails, the new connection will get it. */
    synchronized void send(CommandArguments command, CommandKind kind) {
        if (kind == CommandKind.SUBSCRIBE || kind == CommandKind.UNSUBSCRIBE) {
            String family = family(CommandKind.word(command, 0).toLowerCase(Locale.ROOT));
            lastFamily = family;
            if (kind == CommandKind.UNSUBSCRIBE && command.size() == 1) {
                wanted.removeIf(topic -> topic.family.equals(family));
            }
            for (int i = 1; i < command.size(); i++) {
                var topic = new Topic(family, new String(command.get(i).getRaw(), ISO_8859_1));
                var _ = kind == CommandKind.SUBSCRIBE ? wanted.add(topic) : wanted.remove(topic);
            }
        }
        write(command);
    }

    private synchronized void write(CommandArguments command) {
        if (wire != null) {
            try {
                wire.sendCommand(command);
                wire.flush();
            } catch (JedisConnectionException e) {
                wire.disconnect(); // The listener's thread takes it from there.
            }
        }
    }

    /** The next thing for the listener, however many connections that takes. */
    @Nullable
    Object next() {
        while (true) {
            if (!madeUp.isEmpty()) {
                return note(madeUp.remove());
            }
            try {
                Object reply = read();
                if (!isHeartbeat(reply)) {
                    note(reply);
                    if (ended) {
                        awaitHeartbeat();
                    }
                    return reply;
                }
                heartbeatOwed = false;
            } catch (JedisConnectionException e) {
                restore(e);
            }
        }
    }

    /** Whether the last reply left nothing subscribed, which is where Jedis's loop stops. */
    boolean hasEnded() {
        return ended;
    }

    private @Nullable Object read() {
        Wire current = Objects.requireNonNull(wire);
        while (!current.awaitReply((int) (heartbeatOwed ? settings.timeout() : settings.heartbeat()).toMillis())) {
            if (heartbeatOwed || Thread.currentThread().isInterrupted()) {
                throw new JedisConnectionException(current.address + " did not answer a heartbeat");
            }
            heartbeatOwed = true;
            write(new CommandArguments(Command.PING).add(HEARTBEAT));
        }
        Object reply = current.read();
        lastHeardMillis = System.currentTimeMillis();
        if (isHeartbeat(reply) && !connection.isOnPrimary()) {
            throw new JedisConnectionException(current.address + " is no longer the primary");
        }
        return reply;
    }

    /** The borrower may go on to other commands, which must not get the heartbeat's reply. */
    private void awaitHeartbeat() {
        try {
            if (heartbeatOwed && !isHeartbeat(Objects.requireNonNull(wire).read())) {
                connection.disconnect();
            }
        } catch (JedisConnectionException e) {
            connection.disconnect();
        }
    }

    private boolean isHeartbeat(@Nullable Object reply) {
        return heartbeatOwed
                && (Wire.isText(reply, HEARTBEAT)
                        || (reply instanceof List<?> list && list.size() == 2 && Wire.isText(list.get(1), HEARTBEAT))
                        // A user who may not PING gets an error, which shows just as well that the server is there.
                        || (reply instanceof JedisException error
                                && String.valueOf(error.getMessage()).contains("'ping'")));
    }

    /** Keeps track of what the server has confirmed. */
    private @Nullable Object note(@Nullable Object reply) {
        if (reply instanceof List<?> list
                && list.size() == 3
                && list.get(2) instanceof Long count
                && list.get(0) instanceof byte[] raw) {
            String type = new String(raw, ISO_8859_1);
            var topic = new Topic(family(type), list.get(1) instanceof byte[] name ? new String(name, ISO_8859_1) : "");
            var _ = type.endsWith("unsubscribe") ? confirmed.remove(topic) : confirmed.add(topic);
            ended = count == 0;
            if (outage != null && outage.unconfirmed.remove(topic) && outage.unconfirmed.isEmpty()) {
                report(outage);
            }
        }
        return reply;
    }

    private void report(Outage over) {
        outage = null;
        List<String> names = confirmed.stream()
                .map(topic -> new String(bytes(topic.name), UTF_8))
                .toList();
        try {
            settings.gapListener().accept(new SubscriptionGap(names, over.from, Instant.now(), over.cause));
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The onSubscriptionGap listener failed", e);
        }
    }

    private void restore(JedisConnectionException cause) {
        Objects.requireNonNull(wire).disconnect(); // Frees a sender that is stuck in a write, and so the lock.
        synchronized (this) {
            wire = null;
        }
        heartbeatOwed = false;
        if (outage == null) {
            outage = new Outage(Instant.ofEpochMilli(lastHeardMillis), cause, new LinkedHashSet<>());
        } else {
            LockSupport.parkNanos(RETRY_PAUSE.toNanos());
        }
        Set<Topic> unconfirmed = outage.unconfirmed;
        while (true) {
            if (Thread.currentThread().isInterrupted()) {
                throw new JedisConnectionException("The subscription ended, because " + Wire.INTERRUPTED);
            }
            if (!restorable || !connection.isWanted()) {
                throw new JedisConnectionException(
                        restorable
                                ? "The subscription ended, because its connection or client was closed"
                                : "The subscription cannot be restored, because its connection had state of its own",
                        cause);
            }
            if (endIfUnwanted()) {
                return;
            }
            try {
                resubscribe(connection.reconnect(cause), unconfirmed);
                return;
            } catch (JedisException e) {
                LOG.log(Level.DEBUG, "Cannot resubscribe yet", e);
                LockSupport.parkNanos(RETRY_PAUSE.toNanos());
            }
        }
    }

    /** Ends a subscription that was given up during the outage, as the server would have. */
    private synchronized boolean endIfUnwanted() {
        if (!wanted.isEmpty()) {
            return false;
        }
        confirmDepartures();
        return true;
    }

    private synchronized void resubscribe(Wire fresh, Set<Topic> unconfirmed) {
        wire = fresh;
        confirmDepartures();
        unconfirmed.clear();
        unconfirmed.addAll(wanted);
        for (Topic topic : wanted) {
            write(new CommandArguments(() -> bytes(topic.family + "subscribe")).add(bytes(topic.name)));
        }
    }

    /** Makes up the confirmations of unsubscribing that the old connection never gave. */
    private void confirmDepartures() {
        List<Topic> gone =
                confirmed.stream().filter(topic -> !wanted.contains(topic)).toList();
        long remaining = wanted.size() + (long) gone.size();
        for (Topic topic : gone) {
            madeUp.add(List.of(bytes(topic.family + "unsubscribe"), bytes(topic.name), --remaining));
        }
        if (gone.isEmpty() && wanted.isEmpty()) {
            madeUp.add(Arrays.asList(bytes(lastFamily + "unsubscribe"), null, 0L));
        }
    }

    private static String family(String command) {
        return command.substring(
                0, command.length() - (command.endsWith("unsubscribe") ? "unsubscribe" : "subscribe").length());
    }

    private static byte[] bytes(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
