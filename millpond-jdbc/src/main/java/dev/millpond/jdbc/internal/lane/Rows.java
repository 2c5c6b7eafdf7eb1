package dev.millpond.jdbc.internal.lane;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One caller's result, which the driver has read in full.
 *
 * @param readers how many results of the statement are still open. Running it again would close them.
 */
record Rows(ResultSet results, AtomicInteger readers) implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(Rows.class.getName());

    @Override
    public void close() {
        try {
            results.close();
        } catch (SQLException e) {
            LOG.log(System.Logger.Level.DEBUG, "Could not close the result of a read", e);
        } finally {
            readers.decrementAndGet();
        }
    }
}
