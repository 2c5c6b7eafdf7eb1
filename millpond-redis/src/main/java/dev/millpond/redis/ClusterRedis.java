package dev.millpond.redis;

import java.util.List;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.AbstractTransaction;
import redis.clients.jedis.ClusterCommandObjects;
import redis.clients.jedis.CommandObjects;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.params.MSetExParams;

/** The calls that differ on a cluster, chiefly those that Jedis's cluster client splits by slot. */
final class ClusterRedis extends MillpondRedis {
    private final ClusterRouter cluster;
    private final ClusterCommandObjects commands = (ClusterCommandObjects) commandObjects;

    ClusterRedis(ClusterRouter cluster) {
        super(cluster);
        this.cluster = cluster;
    }

    @Override
    protected CommandObjects newCommandObjects(RedisProtocol protocol) {
        return new ClusterCommandObjects(protocol);
    }

    @Override
    public AbstractPipeline pipelined() {
        return new ClusterPipeline(cluster, commands);
    }

    @Override
    public AbstractTransaction transaction(boolean doMulti) {
        throw new UnsupportedOperationException(
                "On a cluster a transaction belongs to one slot. Use borrow(key), then multi().");
    }

    @Override
    public long del(String... keys) {
        return cluster.executeParts(commands.delMultiShard(keys));
    }

    @Override
    public long exists(String... keys) {
        return cluster.executeParts(commands.existsMultiShard(keys));
    }

    @Override
    public long touch(String... keys) {
        return cluster.executeParts(commands.touchMultiShard(keys));
    }

    @Override
    public long unlink(String... keys) {
        return cluster.executeParts(commands.unlinkMultiShard(keys));
    }

    @Override
    public List<String> mget(String... keys) {
        return cluster.executeParts(commands.mgetMultiShard(keys));
    }

    @Override
    public String mset(String... keysValues) {
        return cluster.executeParts(commands.msetMultiShard(keysValues));
    }

    @Override
    public boolean msetex(MSetExParams params, String... keysValues) {
        return cluster.executeParts(commands.msetexMultiShard(params, keysValues));
    }

    @Override
    public long del(byte[]... keys) {
        return cluster.executeParts(commands.delMultiShard(keys));
    }

    @Override
    public long exists(byte[]... keys) {
        return cluster.executeParts(commands.existsMultiShard(keys));
    }

    @Override
    public long touch(byte[]... keys) {
        return cluster.executeParts(commands.touchMultiShard(keys));
    }

    @Override
    public long unlink(byte[]... keys) {
        return cluster.executeParts(commands.unlinkMultiShard(keys));
    }

    @Override
    public List<byte[]> mget(byte[]... keys) {
        return cluster.executeParts(commands.mgetMultiShard(keys));
    }

    @Override
    public String mset(byte[]... keysValues) {
        return cluster.executeParts(commands.msetMultiShard(keysValues));
    }

    @Override
    public boolean msetex(MSetExParams params, byte[]... keysValues) {
        return cluster.executeParts(commands.msetexMultiShard(params, keysValues));
    }
}
