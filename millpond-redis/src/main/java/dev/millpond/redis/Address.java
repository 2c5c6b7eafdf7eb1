package dev.millpond.redis;

import java.nio.file.Path;
import redis.clients.jedis.HostAndPort;

/**
 * Where a server listens. Tcp spells out its equality, since the JDK's own version leaves a soft reference to
 * the class of a component, which would keep a closed application's class loader.
 */
sealed interface Address {
    record Tcp(HostAndPort hostAndPort) implements Address {
        @Override
        public String toString() {
            return hostAndPort.toString();
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Tcp tcp && hostAndPort.equals(tcp.hostAndPort);
        }

        @Override
        public int hashCode() {
            return hostAndPort.hashCode();
        }
    }

    record Unix(Path path) implements Address {
        @Override
        public String toString() {
            return path.toString();
        }
    }
}
