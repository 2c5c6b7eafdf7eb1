package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.route.Reads;
import dev.millpond.jdbc.internal.route.Row;
import dev.millpond.jdbc.internal.session.Cancellation;
import dev.millpond.jdbc.internal.session.Session;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** {@code read} as an ordinary query on a borrowed connection, for databases that have no lanes. */
public record PooledReads(Handles handles) implements Reads {
    @Override
    public <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException {
        long started = System.nanoTime();
        try (var connection = new ConnectionHandle(handles)) {
            // Held throughout, so that the session stays this read's for as long as a cancel may come.
            connection.lock();
            try {
                ResultSet results;
                try {
                    connection.attach(timeout == 0 ? null : Duration.ofNanos(timeout));
                    Reads.refuseQuestionAboutEarlier(handles.database, sql, connection.classify(sql));
                    results = query(connection, sql, parameters, timeout == 0 ? 0 : started + timeout);
                } catch (SQLException e) {
                    boolean late = timeout != 0 && System.nanoTime() - started >= timeout;
                    throw late ? Reads.late(handles.database, timeout, sql, e) : e;
                }
                return Row.map(results, connection.session().dialect, connection::lend, mapper, single);
            } finally {
                connection.release();
            }
        }
    }

    /** JDBC's own timeout is in whole seconds, and SQLite applies it only to locks. */
    private static ResultSet query(Link connection, String sql, @Nullable Object[] parameters, long due)
            throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int i = 0; i < parameters.length; i++) {
            statement.setObject(i + 1, parameters[i]);
        }
        if (due == 0) {
            return statement.executeQuery();
        }
        Session session = connection.ready();
        Cancellation.Deadline deadline = session.cancellation.after(due - System.nanoTime());
        try {
            return statement.executeQuery();
        } finally {
            if (deadline.end() == Cancellation.Phase.CUT) {
                session.spoil();
            }
        }
    }
}
