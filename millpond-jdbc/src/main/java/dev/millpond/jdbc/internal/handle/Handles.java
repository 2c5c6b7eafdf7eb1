package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Database;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;

/** Hands out the logical connections of one pool, and keeps what they learn together. */
public final class Handles {
    public final Database database;
    final boolean sharing;
    /** Whether the application asks for insert ids in SQL. Only then do they need keeping apart. */
    volatile boolean readsInsertIds;

    private final AtomicLongArray pins = new AtomicLongArray(PinReason.values().length);

    public Handles(Database database, boolean sharing) {
        this.database = database;
        this.sharing = sharing;
    }

    public Connection open() throws SQLException {
        var handle = new ConnectionHandle(this);
        if (!sharing) {
            handle.attachFirst();
        } else if (database.pool.isClosed()) {
            throw Errors.poolClosed(database.pool.name());
        }
        return handle;
    }

    /** A connection that has its session at once, also with sharing on. */
    public Connection open(Duration timeout) throws SQLException {
        var handle = new ConnectionHandle(this);
        handle.attach(timeout);
        return handle;
    }

    @SuppressWarnings("EnumOrdinal")
    public Map<PinReason, Long> pins() {
        var counts = new EnumMap<PinReason, Long>(PinReason.class);
        for (PinReason reason : PinReason.values()) {
            counts.put(reason, pins.get(reason.ordinal()));
        }
        return Collections.unmodifiableMap(counts);
    }

    @SuppressWarnings("EnumOrdinal")
    void countPin(PinReason reason) {
        pins.incrementAndGet(reason.ordinal());
    }
}
