package dev.millpond.pool;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;

/** What is logged about one pool, until this is closed. */
final class Warnings extends Handler implements AutoCloseable {
    final List<LogRecord> records = new CopyOnWriteArrayList<>();
    private final String pool;

    Warnings(String pool) {
        this.pool = pool;
        PoolFixture.LOG.addHandler(this);
    }

    List<String> messages() {
        return records.stream().map(LogRecord::getMessage).toList();
    }

    @Override
    public void publish(LogRecord record) {
        if (record.getMessage().contains(pool)) {
            records.add(record);
        }
    }

    @Override
    public void flush() {}

    @Override
    public void close() {
        PoolFixture.LOG.removeHandler(this);
    }
}
