package dev.millpond.spring;

import dev.millpond.pool.Pool;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Brings the Redis pools and their watchers together: Spring may make either first. */
final class RedisPools {
    private final List<Pool<?>> pools = new ArrayList<>();
    private final List<Consumer<? super Pool<?>>> watchers = new ArrayList<>();

    synchronized void add(Pool<?> pool) {
        pools.add(pool);
        watchers.forEach(watcher -> watcher.accept(pool));
    }

    synchronized void forEach(Consumer<? super Pool<?>> watcher) {
        watchers.add(watcher);
        pools.forEach(watcher);
    }
}
