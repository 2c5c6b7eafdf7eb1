package dev.millpond.testkit;

import java.util.List;

/**
 * One Sentinel that watches a primary and its replica, and fails over within a second or two.
 *
 * {@snippet :
 * try (var sentinel = RedisSentinel.start()) {
 *     connect(RedisSentinel.GROUP, sentinel.port());
 *     sentinel.primary().kill();
 * }
 * }
 */
public final class RedisSentinel implements AutoCloseable {
    /** The name under which the Sentinel knows the primary. */
    public static final String GROUP = "pond";

    private final RedisServer primary = RedisServer.start("--repl-diskless-sync-delay", "0");
    private final RedisServer replica =
            RedisServer.start("--replicaof", primary.host(), String.valueOf(primary.port()));
    private final Watcher watcher = new Watcher();

    private RedisSentinel() {}

    /** Starts the three processes, and waits until a failover could succeed. */
    public static RedisSentinel start() {
        var group = new RedisSentinel();
        try {
            // A Sentinel asks for the replicas at once, and then only every ten seconds.
            Unchecked.await(
                    "the replica to sync",
                    () -> group.replica.cli("INFO", "replication").contains("link_status:up"));
            group.watcher.launch(() -> group.watcher.write("sentinel.conf", group.configuration()));
            Unchecked.await(
                    "the Sentinel to see the replica",
                    () -> group.watcher.replicas().contains("master-link-status\nok"));
            return group;
        } catch (RuntimeException e) {
            group.close();
            throw e;
        }
    }

    /** Always 127.0.0.1. */
    public String host() {
        return watcher.host();
    }

    /** The Sentinel's own port. */
    public int port() {
        return watcher.port();
    }

    /** The server that starts as the primary. */
    public RedisServer primary() {
        return primary;
    }

    /** The server that starts as the replica. */
    public RedisServer replica() {
        return replica;
    }

    @Override
    public void close() {
        List.of(watcher, replica, primary).forEach(ServerProcess::close);
    }

    private String configuration() {
        return String.join(
                "\n",
                "bind " + host(),
                "port " + port(),
                "sentinel monitor " + GROUP + " " + primary.host() + " " + primary.port() + " 1",
                "sentinel down-after-milliseconds " + GROUP + " 1000",
                "sentinel failover-timeout " + GROUP + " 5000");
    }

    private static final class Watcher extends ServerProcess {
        Watcher() {
            super("sentinel");
        }

        String replicas() {
            String cli = Host.program("redis-cli", "redis-server");
            return runTool(List.of(cli, "-h", host(), "-p", String.valueOf(port()), "SENTINEL", "REPLICAS", GROUP));
        }

        @Override
        List<String> command() {
            return List.of(Host.program("redis-server", "redis-server"), file("sentinel.conf"), "--sentinel");
        }

        @Override
        String readyMessage() {
            return "+monitor master";
        }
    }
}
