package dev.millpond.coroutine;

/** Code that returns nothing and may throw anything: the body of a coroutine, or a clean-up. */
@FunctionalInterface
public interface Task {
    /** Does the work. */
    void run() throws Exception;
}
