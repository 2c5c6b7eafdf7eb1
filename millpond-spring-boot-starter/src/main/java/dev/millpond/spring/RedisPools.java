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
        pool.onClose(() -> remove(pool));
        watchers.forEach(watcher -> watcher.accept(pool));
    }

    private synchronized void remove(Pool<?> pool) {
        pools.remove(pool);
    }

    /** A name for the next client, since pools with the same name cannot both have meters. */
    synchronized String freeName() {
        String name = "redis";
        for (int number = 2; isTaken(name); number++) {
            name = "redis-" + number;
        }
        return name;
    }

    /** A client's shared pool is the last to close. */
    private boolean isTaken(String name) {
        return pools.stream().anyMatch(pool -> pool.name().equals(name + "-shared"));
    }

    synchronized void forEach(Consumer<? super Pool<?>> watcher) {
        watchers.add(watcher);
        List.copyOf(pools).forEach(watcher); // A watcher may find one closed, which removes it.
    }
}
