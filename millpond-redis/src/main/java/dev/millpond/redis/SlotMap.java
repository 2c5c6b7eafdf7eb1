package dev.millpond.redis;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisClusterOperationException;
import redis.clients.jedis.providers.ClusterConnectionProvider;

/** Which cluster node holds each slot. Jedis discovers that, in the background so that no caller waits for it. */
final class SlotMap implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(SlotMap.class.getName());
    private static final long PACE_NANOS = Duration.ofMillis(100).toNanos();

    private final ClusterConnectionProvider discovery;
    private final Consumer<HostAndPort> onDeparture;
    private final AtomicReferenceArray<@Nullable HostAndPort> owners =
            new AtomicReferenceArray<>(Protocol.CLUSTER_HASHSLOTS);
    private final AtomicBoolean refreshing = new AtomicBoolean();
    private final Timer timer;

    private volatile long refreshedAt = System.nanoTime() - PACE_NANOS;
    private volatile boolean closed;
    private volatile List<HostAndPort> primaries = List.of();
    private volatile List<HostAndPort> members = List.of();

    SlotMap(Set<HostAndPort> seeds, Settings settings, Background background, Consumer<HostAndPort> onDeparture) {
        this.discovery = new ClusterConnectionProvider(seeds, settings.config(), Router.unusedPool());
        this.onDeparture = onDeparture;
        this.timer = background.timer(() -> background.execute(this::refresh));
        copyFromDiscovery();
    }

    /** The slot's owner or, if it has none, a node that can say so. */
    HostAndPort owner(int slot) {
        HostAndPort owner = owners.get(slot);
        return owner != null ? owner : anyPrimary();
    }

    HostAndPort anyPrimary() {
        List<HostAndPort> all = primaries;
        return all.get(ThreadLocalRandom.current().nextInt(all.size()));
    }

    List<HostAndPort> primaries() {
        return primaries;
    }

    /** Primaries and replicas. */
    List<HostAndPort> members() {
        return members;
    }

    /** Takes a MOVED reply at its word. Slots seldom move alone, so it also asks about the others. */
    void moved(int slot, HostAndPort owner) {
        owners.set(slot, owner);
        refreshSoon();
    }

    void refreshSoon() {
        timer.runWithin(refreshedAt + PACE_NANOS - System.nanoTime());
    }

    private void refresh() {
        if (!refreshing.compareAndSet(false, true)) {
            timer.runWithin(PACE_NANOS); // The one under way may have asked too early.
            return;
        }
        try {
            discovery.renewSlotCache();
            List<HostAndPort> before = members;
            copyFromDiscovery();
            if (!closed) { // Closing empties Jedis's list of nodes.
                before.stream().filter(member -> !members.contains(member)).forEach(onDeparture);
            }
        } catch (RuntimeException e) {
            LOG.log(closed ? Level.DEBUG : Level.WARNING, "Cannot refresh the cluster's slots", e);
        } finally {
            refreshedAt = System.nanoTime();
            refreshing.set(false);
        }
    }

    private void copyFromDiscovery() {
        Set<HostAndPort> found = new HashSet<>();
        for (int slot = 0; slot < owners.length(); slot++) {
            HostAndPort owner = discovery.getNode(slot);
            if (owner != null) {
                owners.set(slot, owner);
                found.add(owner);
            }
        }
        if (found.isEmpty()) {
            throw new JedisClusterOperationException("No node of the cluster holds a slot");
        }
        primaries = List.copyOf(found);
        members = discovery.getNodes().keySet().stream().map(HostAndPort::from).toList();
    }

    @Override
    public void close() {
        closed = true;
        discovery.close();
    }
}
