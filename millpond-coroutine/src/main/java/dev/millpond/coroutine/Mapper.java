package dev.millpond.coroutine;

import org.jspecify.annotations.Nullable;

/** A function that may block and may throw anything, for {@link Co#map} and the cases of a select. */
@FunctionalInterface
public interface Mapper<T extends @Nullable Object, R extends @Nullable Object> {
    /** Turns one item into its result. */
    R apply(T item) throws Exception;
}
