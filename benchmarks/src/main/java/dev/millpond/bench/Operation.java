package dev.millpond.bench;

/** One unit of timed work. It should check its own result and throw if that is wrong. */
@FunctionalInterface
public interface Operation {
    /** Does the work as caller number {@code caller}, counted from 0. */
    void run(int caller) throws Exception;
}
