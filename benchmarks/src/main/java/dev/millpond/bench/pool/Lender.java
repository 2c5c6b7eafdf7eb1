package dev.millpond.bench.pool;

/** Any pool, as the workloads see it. A JVM only ever has one kind, so the calls are inlined. */
@FunctionalInterface
public interface Lender {
    /** Borrows a resource, runs {@code work} while holding it, and gives it back. Returns it for JMH to consume. */
    Object hold(Runnable work) throws Exception;
}
