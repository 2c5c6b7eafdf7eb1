package dev.millpond.pool;

import java.util.function.DoubleSupplier;

/**
 * A level that a pool's owner knows, published for whatever monitors the pool.
 *
 * {@snippet :
 * Pool.builder(Parser::new)
 *         .gauges(List.of(new PoolGauge("parser.cached", "Grammars in the cache", cache::size)));
 * }
 *
 * @param name lower-case words joined by dots, which end in the unit if there is one
 */
public record PoolGauge(String name, String description, DoubleSupplier value) {}
