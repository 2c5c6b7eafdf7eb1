package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.JedisPubSubBase;
import redis.clients.jedis.JedisShardedPubSubBase;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisRedirectionException;

/**
 * Keeps a subscription alive beneath Jedis's listener loop, which sees one unbroken stream of messages. The listener's
 * thread reads and reconnects; any thread may send.
 */
final class Subscription {
    private static final System.Logger LOG = System.getLogger(Subscription.class.getName());
    private static final String HEARTBEAT = "millpond-heartbeat";
    private static final Duration RETRY_PAUSE = Duration.ofMillis(100);
    private static final int MAXIMUM_REDIRECTS = 100;
    private static final String SHARD = "s";
    private static final List<String> UNWELL = List.of("BUSY ", "LOADING ", "MASTERDOWN ", "MISCONF ");

    /** A channel or pattern, one byte to a char. The family is the prefix of its commands: "", "p" or "s". */
    private record Topic(String family, String name) {}

    private record Outage(Instant from, Throwable cause, Set<Topic> unconfirmed, boolean isGap) {}

    /** The thread that reads. */
    final Thread listener = Thread.currentThread();

    private final HeldWire connection;
    private final Settings settings;
    private final boolean restorable;

    /** Guards the next four fields, and writing to the wire. A monitor would pin a blocked writer on Java 21. */
    private final ReentrantLock lock = new ReentrantLock();
    /** What has been asked for. */
    private final Set<Topic> wanted = new LinkedHashSet<>();
    /** The shard channels that we have left and the server has yet to confirm, each with how often. */
    private final Map<Topic, Integer> leaving = new HashMap<>();

    private String lastFamily = "";
    /** Null during an outage. Changed only by the listener's thread, and under the lock. */
    private @Nullable Wire wire;

    // The rest belongs to the listener's thread.
    private final Set<Topic> confirmed = new LinkedHashSet<>();
    private final Queue<List<?>> madeUp = new ArrayDeque<>();
    private boolean heartbeatOwed;
    private boolean ended;
    private int redirects;
    private long lastHeardMillis = System.currentTimeMillis();
    private @Nullable Outage outage;

    /** A subscription is restorable unless its borrower has changed the connection, as by a login, or knows its id. */
    Subscription(HeldWire connection, boolean restorable) {
        this.connection = connection;
        this.wire = connection.wire;
        this.settings = connection.node.settings;
        this.restorable = restorable;
    }

    /**
     * Whether the command that this thread is sending comes from a listener's own unsubscribe method, which reads no
     * reply. A raw command, whose sender does, reaches the connection in just the same way.
     */
    static boolean isListenersCall() {
        return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
                .walk(frames -> frames.anyMatch(frame -> frame.getMethodName().endsWith("unsubscribe")
                        && (frame.getDeclaringClass() == JedisPubSubBase.class
                                || frame.getDeclaringClass() == JedisShardedPubSubBase.class)));
    }

    /** Records a change and sends it. If that fails, the new connection will get it. */
    void send(CommandArguments command, CommandKind kind) {
        locked(() -> {
            if (kind == CommandKind.SUBSCRIBE || kind == CommandKind.UNSUBSCRIBE) {
                recordChange(command, kind == CommandKind.SUBSCRIBE);
            } else if (!CommandKind.word(command, 0).equals("PING")) {
                throw new IllegalStateException("This connection is subscribed, and nothing was sent. Borrow another.");
            }
            write(command);
        });
    }

    private void recordChange(CommandArguments command, boolean subscribes) {
        String family = family(CommandKind.word(command, 0).toLowerCase(Locale.ROOT));
        lastFamily = family;
        List<Topic> topics = new ArrayList<>();
        for (int i = 1; i < command.size(); i++) {
            topics.add(new Topic(family, new String(command.get(i).getRaw(), ISO_8859_1)));
        }
        if (subscribes) {
            wanted.addAll(topics);
            return;
        }
        if (topics.isEmpty()) {
            wanted.stream().filter(topic -> topic.family.equals(family)).forEach(topics::add);
        }
        for (Topic topic : topics) {
            wanted.remove(topic);
            if (family.equals(SHARD)) {
                leaving.merge(topic, 1, Integer::sum);
            }
        }
    }

    private void locked(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    /** Call under the lock. */
    private void write(CommandArguments command) {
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
        while (madeUp.isEmpty()) {
            JedisException setback;
            try {
                Object reply = read();
                if (isHeartbeat(reply)) {
                    heartbeatOwed = false;
                    continue;
                }
                setback = setbackIn(reply);
                if (setback == null) {
                    note(reply);
                    if (ended) {
                        awaitHeartbeat();
                    }
                    return reply;
                }
            } catch (JedisConnectionException e) {
                setback = e;
            }
            restore(setback);
        }
        return note(madeUp.remove());
    }

    /** Why this reply calls for subscribing again, perhaps elsewhere. Null if it is for the listener. */
    private @Nullable JedisException setbackIn(@Nullable Object reply) {
        if (reply instanceof JedisRedirectionException redirection) {
            // Later on, it is about a channel of another slot, which this connection can never have.
            return (outage != null || confirmed.isEmpty()) && ++redirects <= MAXIMUM_REDIRECTS ? redirection : null;
        }
        if (outage != null && (Wire.isError(reply, "CLUSTERDOWN") || isUnwell(reply))) {
            return (JedisDataException) reply;
        }
        if (reply instanceof List<?> list
                && list.size() == 3
                && Wire.isText(list.get(0), "sunsubscribe")
                && list.get(1) instanceof byte[] name
                && wasThrownOut(new Topic(SHARD, new String(name, ISO_8859_1)))) {
            return new JedisConnectionException("The slot of the shard channel has moved to another node");
        }
        return null;
    }

    /** A node that loses a slot ends the subscriptions to it, in the same words as if we had asked. */
    private boolean wasThrownOut(Topic topic) {
        lock.lock();
        try {
            boolean asked = leaving.containsKey(topic);
            leaving.computeIfPresent(topic, (left, times) -> times == 1 ? null : times - 1);
            return !asked && wanted.contains(topic);
        } finally {
            lock.unlock();
        }
    }

    /** Whether the last reply left nothing subscribed, which is where Jedis's loop stops. */
    boolean hasEnded() {
        return ended;
    }

    private @Nullable Object read() {
        Wire current = Objects.requireNonNull(wire);
        while (!awaitReply(current, heartbeatOwed ? settings.timeout() : settings.heartbeat())) {
            if (heartbeatOwed || Thread.currentThread().isInterrupted()) {
                throw new JedisConnectionException(current.address + " did not answer a heartbeat");
            }
            heartbeatOwed = true;
            locked(() -> write(new CommandArguments(Command.PING).add(HEARTBEAT)));
        }
        Object reply = current.read();
        lastHeardMillis = System.currentTimeMillis();
        if (isHeartbeat(reply) && !connection.isOnPrimary()) {
            throw new JedisConnectionException(current.address + " is no longer the primary");
        }
        return reply;
    }

    /** A subscription has no end of its own, so it ends with its client, unless its listener has just unsubscribed. */
    private boolean awaitReply(Wire current, Duration patience) {
        for (long left = patience.toMillis(); left > 0; left -= BlockingWait.LOOK_MILLIS) {
            if (connection.node.isClosing() && wantsAny()) {
                throw connection.node.exclusive.refusal();
            }
            if (current.awaitReply((int) Math.min(left, BlockingWait.LOOK_MILLIS))) {
                return true;
            }
            if (Thread.currentThread().isInterrupted()) {
                break;
            }
        }
        return false;
    }

    private boolean wantsAny() {
        lock.lock();
        try {
            return !wanted.isEmpty();
        } finally {
            lock.unlock();
        }
    }

    /** The borrower may go on to other commands, which must not get the heartbeat's reply. */
    private void awaitHeartbeat() {
        try {
            if (heartbeatOwed && !isHeartbeat(Objects.requireNonNull(wire).read())) {
                connection.cut();
            }
        } catch (JedisConnectionException e) {
            connection.cut();
        }
    }

    private boolean isHeartbeat(@Nullable Object reply) {
        return heartbeatOwed
                && (Wire.isText(reply, HEARTBEAT)
                        || (reply instanceof List<?> list && list.size() == 2 && Wire.isText(list.get(1), HEARTBEAT))
                        // An error shows just as well that the server is there, and it keeps its subscribers.
                        || isUnwell(reply)
                        || (reply instanceof JedisException error
                                && String.valueOf(error.getMessage()).contains("'ping'")));
    }

    /** Whether the server refuses commands for now, for a reason that has nothing to do with this client. */
    private static boolean isUnwell(@Nullable Object reply) {
        return reply instanceof JedisDataException && UNWELL.stream().anyMatch(code -> Wire.isError(reply, code));
    }

    /** Keeps track of what the server has confirmed. */
    private @Nullable Object note(@Nullable Object reply) {
        if (reply instanceof List<?> list
                && list.size() == 3
                && list.get(2) instanceof Long count
                && list.get(0) instanceof byte[] raw) {
            String type = new String(raw, ISO_8859_1);
            var topic = new Topic(family(type), list.get(1) instanceof byte[] name ? new String(name, ISO_8859_1) : "");
            if (type.endsWith("unsubscribe")) {
                confirmed.remove(topic);
            } else {
                confirmed.add(topic);
            }
            redirects = 0;
            ended = count == 0;
            if (outage != null && outage.unconfirmed.remove(topic) && outage.unconfirmed.isEmpty()) {
                report(outage);
            }
        }
        return reply;
    }

    private void report(Outage over) {
        outage = null;
        if (!over.isGap) {
            return;
        }
        List<String> names = confirmed.stream()
                .map(topic -> new String(bytes(topic.name), UTF_8))
                .toList();
        try {
            settings.gapListener().accept(new SubscriptionGap(names, over.from, Instant.now(), over.cause));
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The onSubscriptionGap listener failed", e);
        }
    }

    private void restore(JedisException cause) {
        Objects.requireNonNull(wire).disconnect(); // Frees a sender that is stuck in a write, and so the lock.
        locked(() -> {
            wire = null;
            leaving.clear();
        });
        heartbeatOwed = false;
        if (outage == null) {
            boolean isGap = !confirmed.isEmpty() || !(cause instanceof JedisRedirectionException);
            outage = new Outage(Instant.ofEpochMilli(lastHeardMillis), cause, new LinkedHashSet<>(), isGap);
        } else {
            LockSupport.parkNanos(RETRY_PAUSE.toNanos());
        }
        Set<Topic> unconfirmed = outage.unconfirmed;
        while (true) {
            if (Thread.currentThread().isInterrupted()) {
                throw new JedisConnectionException(
                        "The subscription ended, because " + Interrupts.REASON, Interrupts.cause());
            }
            if (!restorable || !connection.isWanted()) {
                throw new JedisConnectionException(
                        restorable
                                ? "The subscription ended, because its connection or client was closed"
                                : "The subscription cannot be restored, because its connection had state of its own"
                                        + " or was known by its id",
                        cause);
            }
            locked(this::endIfUnwanted);
            if (!madeUp.isEmpty()) {
                return;
            }
            try {
                Wire fresh = connection.reconnect(cause);
                if (confirmed.stream().anyMatch(topic -> topic.family.equals(SHARD)) && isClusterReplica(fresh)) {
                    throw new JedisConnectionException(fresh.address + " is no longer the primary");
                }
                locked(() -> resubscribe(fresh, unconfirmed));
                return;
            } catch (JedisException e) {
                LOG.log(Level.DEBUG, "Cannot resubscribe yet", e);
                LockSupport.parkNanos(RETRY_PAUSE.toNanos());
            }
        }
    }

    /** A demoted node takes subscriptions to its shard, but for a while its new primary passes no messages on to it. */
    private static boolean isClusterReplica(Wire wire) {
        if (wire.ask(Command.HELLO) instanceof List<?> reply) { // Every user may send it.
            Map<String, Object> facts = BuilderFactory.ENCODED_OBJECT_MAP.build(reply);
            return "cluster".equals(facts.get("mode")) && "replica".equals(facts.get("role"));
        }
        return false;
    }

    /** Ends a subscription that was given up during the outage, as the server would have. */
    private void endIfUnwanted() {
        if (wanted.isEmpty()) {
            confirmDepartures();
        }
    }

    private void resubscribe(Wire fresh, Set<Topic> unconfirmed) {
        leaving.clear();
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
