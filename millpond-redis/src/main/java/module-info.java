import org.jspecify.annotations.NullMarked;

/** Jedis's API on pipelined and pooled connections. Start at {@link dev.millpond.redis.MillpondRedis}. */
@NullMarked
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"}) // Jedis has a module name but no descriptor.
module dev.millpond.redis {
    requires transitive dev.millpond.pool;
    requires transitive redis.clients.jedis;
    requires jdk.net;
    requires org.apache.commons.pool2;
    requires static org.jspecify;

    exports dev.millpond.redis;
}
