package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Isolation behind a proxy such as PgBouncer, which may give each transaction another of the server's sessions. A level
 * set for the session would land on one of those, and stay there for the proxy's other clients. So it is never sent, and
 * each transaction names its own.
 */
final class ProxiedIsolation {
    /** Some other statements, such as VACUUM, refuse to run inside a transaction. Isolation means nothing to them. */
    private static final Pattern RUNS_QUERIES = Pattern.compile("\\{|(show|call|do|execute|explain|copy|refresh)\\b");

    private final Dialect dialect;
    private final @Nullable Integer poolsLevel;
    private final @Nullable Integer serversLevel;

    ProxiedIsolation(Dialect dialect, @Nullable Integer poolsLevel, @Nullable Integer serversLevel) {
        this.dialect = dialect;
        this.poolsLevel = poolsLevel;
        this.serversLevel = serversLevel;
    }

    /** Call outside a transaction, before something that begins one because auto-commit is off. */
    void begin(State state) throws SQLException {
        if (clause(state) instanceof String clause) {
            dialect.execute("SET TRANSACTION " + clause);
        }
    }

    /** Runs a statement that finds no transaction open. */
    <R> R run(State state, Statement statement, String sql, SqlTraits traits, Sockets.DriverCall<R> call)
            throws SQLException {
        String clause = clause(state);
        if (clause == null || !state.autoCommit()) {
            begin(state);
            return call.call();
        }
        String text = sql.strip().toLowerCase(Locale.ROOT);
        if (traits.hasSeveralStatements() && (text.startsWith("begin") || text.startsWith("start"))) {
            // The text's own BEGIN then only warns, and any level that it names still counts.
            dialect.execute("BEGIN " + clause);
            return call.call();
        }
        if (traits.controlsTransaction()) {
            R result = call.call();
            if (!traits.hasSeveralStatements()
                    && !text.contains("isolation")
                    && dialect.transaction() == Dialect.Transaction.OPEN) {
                dialect.execute("SET TRANSACTION " + clause);
            }
            return result;
        }
        boolean isolated =
                traits.isDataStatement() || RUNS_QUERIES.matcher(text).lookingAt();
        if (!isolated || Objects.equals(level(state), serversLevel)) {
            return call.call();
        }
        try {
            return runAlone(clause, statement, call);
        } catch (SQLException e) {
            // A procedure that commits cannot run inside a transaction. All that it did has been rolled back.
            if ("2D000".equals(e.getSQLState()) && dialect.transaction() != Dialect.Transaction.OPEN) {
                return call.call();
            }
            throw e;
        }
    }

    private <R> R runAlone(String clause, Statement statement, Sockets.DriverCall<R> call) throws SQLException {
        // Under auto-commit the driver would have fetched all rows, and the commit ends a cursor.
        int fetchSize = statement.getFetchSize();
        statement.setFetchSize(0);
        dialect.execute("BEGIN " + clause);
        R result;
        try {
            result = call.call();
        } catch (SQLException e) {
            try {
                dialect.rollbackSql();
            } catch (SQLException lost) {
                e.addSuppressed(lost);
            }
            throw e;
        } finally {
            if (!statement.isClosed()) {
                statement.setFetchSize(fetchSize);
            }
        }
        dialect.execute("COMMIT");
        return result;
    }

    private @Nullable Integer level(State state) {
        Integer level = state.get(Setting.ISOLATION);
        return level != null ? level : poolsLevel;
    }

    private @Nullable String clause(State state) {
        Integer level = level(state);
        return level == null
                ? null
                : switch (level) {
                    case Connection.TRANSACTION_READ_UNCOMMITTED -> "ISOLATION LEVEL READ UNCOMMITTED";
                    case Connection.TRANSACTION_READ_COMMITTED -> "ISOLATION LEVEL READ COMMITTED";
                    case Connection.TRANSACTION_REPEATABLE_READ -> "ISOLATION LEVEL REPEATABLE READ";
                    default -> "ISOLATION LEVEL SERIALIZABLE";
                };
    }
}
