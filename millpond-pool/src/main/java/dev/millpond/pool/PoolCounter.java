package dev.millpond.pool;

import java.util.function.LongSupplier;

/**
 * A count that a pool's owner keeps, published for whatever monitors the pool.
 *
 * {@snippet :
 * var misses = new LongAdder();
 * Pool.builder(Parser::new)
 *         .counters(List.of(new PoolCounter("parser.misses", "Cache misses", "evicted", misses::sum)));
 * }
 *
 * @param name lower-case words joined by dots
 * @param reason tells apart the counters of one name
 * @param count only ever grows
 */
public record PoolCounter(String name, String description, String reason, LongSupplier count) {}
