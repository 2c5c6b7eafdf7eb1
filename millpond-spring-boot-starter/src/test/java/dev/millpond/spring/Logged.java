package dev.millpond.spring;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Collects what Millpond logs until it is closed. */
public final class Logged extends Handler implements AutoCloseable {
    private final Logger logger = Logger.getLogger("dev.millpond");
    private final List<LogRecord> records = new CopyOnWriteArrayList<>();

    public Logged() {
        logger.setLevel(Level.INFO);
        logger.setUseParentHandlers(false);
        logger.addHandler(this);
    }

    public List<String> warnings() {
        return records.stream()
                .filter(record -> record.getLevel().equals(Level.WARNING))
                .map(LogRecord::getMessage)
                .toList();
    }

    /** The lines about what the starter left alone, since the last call. */
    public List<String> leftAlone() {
        List<String> lines = records.stream()
                .map(LogRecord::getMessage)
                .filter(line -> line.startsWith("Millpond leaves"))
                .toList();
        records.clear();
        return lines;
    }

    @Override
    public void publish(LogRecord record) {
        records.add(record);
    }

    @Override
    public void flush() {}

    @Override
    public void close() {
        logger.removeHandler(this);
        logger.setUseParentHandlers(true);
        logger.setLevel(null);
    }
}
