package dev.millpond.jdbc;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Collects what one pool logs, which it names for the purpose. */
final class Warnings extends Handler implements AutoCloseable {
    private static final Logger LOGGER = Logger.getLogger("dev.millpond.jdbc");

    final List<String> lines = new CopyOnWriteArrayList<>();
    private final String name;

    Warnings(MillpondDataSource pool) {
        name = "watched-" + System.identityHashCode(pool);
        pool.setPoolName(name);
        LOGGER.addHandler(this);
    }

    @Override
    public void publish(LogRecord entry) {
        if (entry.getMessage().contains(name + " ")) {
            lines.add(entry.getMessage());
        }
    }

    @Override
    public void flush() {}

    @Override
    public void close() {
        LOGGER.removeHandler(this);
    }
}
