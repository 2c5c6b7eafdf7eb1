package dev.millpond.jdbc.internal.route;

import java.util.function.LongSupplier;

/**
 * The settings that reads go by.
 *
 * @param connectionTimeout in nanoseconds, as it stands: it can change while the pool runs
 */
public record Limits(int readConnections, int maximumWaiters, LongSupplier connectionTimeout) {}
