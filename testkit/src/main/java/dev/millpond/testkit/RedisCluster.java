package dev.millpond.testkit;

import java.util.ArrayList;
import java.util.List;

/**
 * A Redis Cluster of three primaries, which share the slots evenly and in order.
 *
 * {@snippet :
 * try (var cluster = RedisCluster.start()) {
 *     connect(cluster.node(0).port());
 *     cluster.reshard(0, 1, 100);
 * }
 * }
 */
public final class RedisCluster implements AutoCloseable {
    private static final int SIZE = 3;
    private static final int SLOTS = 16_384;

    private final List<RedisServer> nodes = new ArrayList<>();

    private RedisCluster() {}

    /** Starts the nodes, and waits until each of them serves. */
    public static RedisCluster start() {
        var cluster = new RedisCluster();
        try {
            for (int i = 0; i < SIZE; i++) {
                cluster.addNode(i);
            }
            for (RedisServer node : cluster.nodes) {
                Unchecked.await(
                        "the cluster to form", () -> node.cli("CLUSTER", "INFO").contains("cluster_state:ok"));
            }
            return cluster;
        } catch (RuntimeException e) {
            cluster.close();
            throw e;
        }
    }

    /** Node 0, 1 or 2. */
    public RedisServer node(int index) {
        return nodes.get(index);
    }

    /** Moves the lowest slots of one node to another, with their keys, as an operator would with redis-cli. */
    public void reshard(int from, int to, int slots) {
        RedisServer source = node(from);
        // redis-cli refuses to start while the nodes disagree, as they briefly do after an earlier move.
        Unchecked.await(
                "the nodes to agree",
                () -> nodes.stream().map(RedisCluster::slotOwners).distinct().count() == 1);
        source.cli(
                "--cluster",
                "reshard",
                source.host() + ":" + source.port(),
                "--cluster-from",
                source.cli("CLUSTER", "MYID"),
                "--cluster-to",
                node(to).cli("CLUSTER", "MYID"),
                "--cluster-slots",
                String.valueOf(slots),
                "--cluster-yes");
    }

    @Override
    public void close() {
        nodes.forEach(RedisServer::close);
    }

    private static String slotOwners(RedisServer node) {
        return node.cli("CLUSTER", "SLOTS");
    }

    private void addNode(int index) {
        String busPort = String.valueOf(Host.freePort());
        var node = RedisServer.start("--cluster-enabled", "yes", "--cluster-port", busPort);
        nodes.add(node);
        node.cli("CLUSTER", "SET-CONFIG-EPOCH", String.valueOf(index + 1));
        node.cli(
                "CLUSTER",
                "ADDSLOTSRANGE",
                String.valueOf(index * SLOTS / SIZE),
                String.valueOf((index + 1) * SLOTS / SIZE - 1));
        for (RedisServer earlier : nodes.subList(0, index)) {
            earlier.cli("CLUSTER", "MEET", node.host(), String.valueOf(node.port()), busPort);
        }
    }
}
