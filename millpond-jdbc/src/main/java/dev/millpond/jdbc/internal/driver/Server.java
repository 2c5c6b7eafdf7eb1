package dev.millpond.jdbc.internal.driver;

/**
 * What a login has shown of its server.
 *
 * @param identity differs between servers, and between two runs of one; empty if it is not known
 * @param readOnly whether it refused writes at the login
 * @param proxied whether a proxy may give each transaction another of the server's sessions
 */
public record Server(String identity, int connectionLimit, boolean readOnly, boolean proxied) {
    static final Server UNKNOWN = new Server("", Integer.MAX_VALUE, false, false);
}
