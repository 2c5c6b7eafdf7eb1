package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.MillpondConfig;
import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.jdbc.internal.sql.TextCache;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The caller's side of a pipelined read: checks the text, waits for the rows and maps them. Thread-safe. */
public final class PipelinedReads implements Reads {
    private static final int KNOWN_QUERIES = 16 * 1024;
    private static final int KNOWN_CHARACTERS = 4 * 1024 * 1024;

    private final String name;
    private final Database database;
    private final Lanes lanes;
    private final TextCache<Query> queries = new TextCache<>(KNOWN_QUERIES, KNOWN_CHARACTERS);

    /** Serves until the first login has told which of the server's functions are harmless. */
    private final SqlClassifier classifier;

    /**
     * Opens no connection and starts no lane until the first read.
     *
     * @param database the lanes' own sessions, each set up by {@link ReadSession#attach}
     * @param main the sessions that callers borrow
     */
    public PipelinedReads(MillpondConfig config, Syntax syntax, Database database, Database main) {
        var sessions = new Sessions(database, main);
        database.pool.addListener(sessions);
        this.name = main.options.poolName();
        this.database = database;
        this.classifier = new SqlClassifier(syntax);
        this.lanes = new Lanes(name, sessions, config);
    }

    @Override
    public <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException {
        var read = new Read(query(sql), parameters, timeout);
        if (!read.caller.isInterrupted()) {
            lanes.submit(read);
        }
        try (Rows rows = await(read)) {
            List<T> values = Row.map(rows.results(), mapper, single);
            read.query.returned(values.size());
            return values;
        }
    }

    @Override
    public void close(Duration grace) {
        database.close(grace);
        lanes.close();
    }

    private Query query(String sql) throws SQLException {
        Query query = queries.get(sql);
        if (query == null) {
            SqlClassifier informed = database.classifier();
            SqlTraits traits = (informed == null ? classifier : informed).classify(sql);
            // A lane's session accepts several statements, which would give injected SQL a way to undo read-only mode.
            if (traits.hasSeveralStatements()) {
                throw refusal(sql, "read takes one statement, and this text has several. Make a call for each");
            }
            if (traits.readsInsertId() || traits.readsLastStatement()) {
                throw refusal(sql, "read has no earlier statement to ask about. Run both on one borrowed connection");
            }
            query = new Query(sql, traits);
            if (informed != null || !traits.changesSession()) {
                queries.put(sql, query);
            }
        }
        return query;
    }

    private SQLException refusal(String sql, String reason) {
        return new SQLFeatureNotSupportedException(
                name + ": " + reason + ": " + classifier.withoutValues(sql), "0A000");
    }

    private Rows await(Read read) throws SQLException {
        Object outcome;
        while ((outcome = read.outcome()) == null) {
            long left = read.timeout == 0 ? Long.MAX_VALUE : read.timeout - (System.nanoTime() - read.started);
            boolean interrupted = read.caller.isInterrupted();
            if (interrupted || left <= 0) {
                if (read.abandon()) {
                    lanes.withdraw(read);
                    throw gaveUp(read, interrupted);
                }
            } else if (read.timeout == 0) {
                LockSupport.park(this);
            } else {
                LockSupport.parkNanos(this, left);
            }
        }
        return switch (outcome) {
            case Rows rows -> rows;
            // The driver's own exception, so that its type survives, but with the stack of the caller, not of a lane.
            case SQLException failure -> throw (SQLException) failure.fillInStackTrace();
            case RuntimeException failure -> throw failure;
            default -> throw (Error) outcome;
        };
    }

    private SQLException gaveUp(Read read, boolean interrupted) {
        String sql = classifier.withoutValues(read.query.sql);
        return interrupted
                ? Database.toSql(new InterruptedException(name + ": interrupted during a read: " + sql))
                : Reads.late(name, read.timeout, sql);
    }
}
