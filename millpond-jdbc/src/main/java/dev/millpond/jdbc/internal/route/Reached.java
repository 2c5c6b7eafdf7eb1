package dev.millpond.jdbc.internal.route;

import org.jspecify.annotations.Nullable;

/**
 * The server that a pool's logins reach, which is the one that takes its writes.
 *
 * @param server null while the logins so far leave that open
 * @param began when the first login to it began, as {@link System#nanoTime}
 * @param former the server before it, if that is known
 */
record Reached(
        @Nullable String server,
        long began,
        long ended,
        @Nullable String former) {
    boolean is(String identity) {
        return identity.equals(server);
    }

    /**
     * Logins that overlap may have reached their servers in either order. Then one to the former server is late. With no
     * former server to go by, only a later login can tell.
     */
    Reached after(String other, long otherBegan, long otherEnded) {
        boolean overlaps = otherBegan - ended < 0;
        if (is(other)) {
            return this;
        }
        if (overlaps && former == null) {
            return server == null ? this : new Reached(null, otherBegan, otherEnded, null);
        }
        boolean late = overlaps && (other.equals(former) || otherBegan - began < 0);
        return late ? this : new Reached(other, otherBegan, otherEnded, server);
    }
}
