package dev.millpond.pool;

/** Something done to a resource, such as {@code Socket::close}. */
@FunctionalInterface
public interface Action<T> {
    /** Acts on the resource. */
    void run(T resource) throws Exception;
}
