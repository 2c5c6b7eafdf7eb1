package dev.millpond.bench;

/** Sets up one library and times it. It runs in a JVM of its own, which exits when it returns. */
@FunctionalInterface
public interface Contender {
    /** Runs the workload; {@code trial} has the servers' addresses and the means of timing. */
    Measurement measure(Trial trial) throws Exception;
}
