package dev.millpond.jdbc;

import org.jspecify.annotations.Nullable;

/**
 * A user name and password, for {@link MillpondConfig#setCredentialsProvider}. Either may be null, and is then left to
 * the URL.
 */
public record Credentials(
        @Nullable String username, @Nullable String password) {
    /** Leaves out the password. */
    @Override
    public String toString() {
        return "Credentials of " + username;
    }
}
