package dev.millpond.pool;

import org.jspecify.annotations.Nullable;

/** Work on a resource that gives a result, such as {@code socket -> socket.getInputStream().read()}. */
@FunctionalInterface
public interface Task<T, R extends @Nullable Object, E extends Exception> {
    /** Does the work. */
    R apply(T resource) throws E;
}
