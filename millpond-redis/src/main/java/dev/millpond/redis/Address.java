package dev.millpond.redis;

import java.nio.file.Path;
import redis.clients.jedis.HostAndPort;

/** Where a server listens. */
sealed interface Address {
    record Tcp(HostAndPort hostAndPort) implements Address {
        @Override
        public String toString() {
            return hostAndPort.toString();
        }
    }

    record Unix(Path path) implements Address {
        @Override
        public String toString() {
            return path.toString();
        }
    }
}
