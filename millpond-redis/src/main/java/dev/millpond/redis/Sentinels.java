package dev.millpond.redis;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Follows a Sentinel group's primary. Jedis's own listener keeps a thread for each Sentinel, which an error ends for
 * good and a silent connection leaves deaf. Here a timer looks at the sockets, and a task reads what has arrived.
 */
final class Sentinels implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(Sentinels.class.getName());
    private static final long LOOK_NANOS = Duration.ofMillis(50).toNanos();
    private static final long RETRY_NANOS = Duration.ofSeconds(1).toNanos();

    private final String group;
    private final long heartbeatNanos;
    private final Connector connector;
    private final Background background;
    private final Timer timer;
    private final List<Listener> listeners;

    private volatile @Nullable Address primary;
    private volatile Runnable onSwitch = () -> {};
    private volatile boolean closed;

    /** Asks one Sentinel after another until one names the primary. */
    Sentinels(
            String group, Set<HostAndPort> hosts, JedisClientConfig config, Duration heartbeat, Background background) {
        this.group = group;
        this.heartbeatNanos = heartbeat.toNanos();
        this.connector =
                new Connector(config, Objects.requireNonNullElse(config.getRedisProtocol(), RedisProtocol.RESP2));
        this.background = background;
        this.listeners = hosts.stream().map(Listener::new).toList();
        this.timer = background.timer(this::look);
        try {
            findPrimary();
        } catch (RuntimeException | Error e) {
            close();
            throw e;
        }
        timer.runWithin(0);
    }

    private void findPrimary() {
        Exception failure = null;
        boolean answered = false;
        for (Listener listener : listeners) {
            try {
                listener.subscribe();
                answered = true;
            } catch (IOException | JedisException e) {
                listener.hangUp();
                failure = e;
            }
            if (primary != null) {
                return;
            }
        }
        throw answered
                ? new JedisException("No Sentinel that answered watches the group " + group + ". Check its name.")
                : new JedisConnectionException("No Sentinel could be asked for the primary of " + group, failure);
    }

    Address primary() {
        return Objects.requireNonNull(primary);
    }

    void onSwitch(Runnable action) {
        onSwitch = action;
    }

    private void look() {
        timer.runWithin(LOOK_NANOS);
        for (Listener listener : listeners) {
            if (listener.isDue()) {
                background.execute(listener::listen);
            }
        }
    }

    private void setPrimary(String host, String port) {
        var named = new Address.Tcp(new HostAndPort(host, Integer.parseInt(port)));
        if (!named.equals(primary)) {
            primary = named;
            onSwitch.run();
        }
    }

    @Override
    public void close() {
        closed = true;
        listeners.forEach(Listener::hangUp);
    }

    /** The subscription to one Sentinel. */
    private final class Listener {
        private final Address address;
        private final AtomicBoolean listening = new AtomicBoolean();
        private volatile @Nullable Wire wire;
        private volatile long dueAt = System.nanoTime();
        private boolean warned;

        Listener(HostAndPort host) {
            this.address = new Address.Tcp(host);
        }

        boolean isDue() {
            return !listening.get()
                    && (System.nanoTime() - dueAt >= 0 || (wire instanceof Wire open && !open.isQuiet()));
        }

        void listen() {
            if (closed || !listening.compareAndSet(false, true)) {
                return;
            }
            try {
                if (wire instanceof Wire open) {
                    catchUp(open);
                } else {
                    subscribe();
                }
                warned = false;
            } catch (IOException | RuntimeException | Error e) {
                dueAt = System.nanoTime() + RETRY_NANOS;
                hangUp();
                LOG.log(warned || closed ? Level.DEBUG : Level.WARNING, "Lost the Sentinel at " + address + ": " + e);
                warned = true;
            } finally {
                listening.set(false);
                if (closed) {
                    hangUp();
                }
            }
        }

        /** Both commands go in one write, so no failover can fall between them. */
        void subscribe() throws IOException {
            Wire fresh = connector.open(address);
            wire = fresh;
            fresh.sendCommand(Command.SENTINEL, "GET-MASTER-ADDR-BY-NAME", group);
            fresh.sendCommand(Command.SUBSCRIBE, "+switch-master");
            List<String> named = fresh.getMultiBulkReply();
            if (named != null && named.size() == 2) {
                setPrimary(named.get(0), named.get(1));
            }
            if (fresh.read() instanceof JedisDataException refusal) {
                throw refusal;
            }
            dueAt = System.nanoTime() + heartbeatNanos;
        }

        /** The reply to a PING marks the end of the messages, and shows that the Sentinel is still there. */
        private void catchUp(Wire open) {
            open.sendCommand(Command.PING);
            open.flush();
            while (open.read() instanceof List<?> message && Wire.isText(message.getFirst(), "message")) {
                // The group, the old host and port, and the new ones.
                String[] words = BuilderFactory.STRING.build(message.get(2)).split(" ", -1);
                if (words.length == 5 && words[0].equals(group)) {
                    setPrimary(words[3], words[4]);
                }
            }
            dueAt = System.nanoTime() + heartbeatNanos;
        }

        void hangUp() {
            Wire open = wire;
            wire = null;
            if (open != null) {
                open.disconnect();
            }
        }
    }
}
