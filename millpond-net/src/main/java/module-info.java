import org.jspecify.annotations.NullMarked;

/** A TCP, UDP and Unix-socket server with dispatch modes, and blocking-style clients. */
@NullMarked
module dev.millpond.net {
    requires transitive dev.millpond.pool;
    requires transitive dev.millpond.coroutine;
    requires io.netty.buffer;
    requires io.netty.codec;
    requires io.netty.common;
    requires io.netty.handler;
    requires io.netty.transport;
    requires static org.jspecify;

    exports dev.millpond.net;
}
