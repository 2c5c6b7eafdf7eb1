package dev.millpond.jdbc.internal.driver;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.client.Completion;

/**
 * Batches through MariaDB Connector/J. Left to itself it drops all results when one statement fails, and keeps only the
 * last one's count of warnings. So a batch opens with a result that streams, after which the driver lets the rest be
 * read into a list of the pool's own.
 */
final class MariaDbDriverPipeline extends MySqlPipeline {
    /** The comment overrides {@code useServerPrepStmts}. */
    private static final String OPENING = "/*client prepare*/SELECT 1;";

    private static final int MORE_RESULTS = 8;

    private final org.mariadb.jdbc.Connection driver;

    MariaDbDriverPipeline(MySqlDialect dialect, org.mariadb.jdbc.Connection driver) {
        super(dialect);
        this.driver = driver;
    }

    @Override
    Outcome send(String text, List<Request> requests) throws SQLException {
        var results = new Results();
        SQLException failure = null;
        try (PreparedStatement statement = driver.prepareStatement(OPENING + text)) {
            try {
                bind(statement, requests);
                statement.setFetchSize(1);
                ResultSet opening = statement.executeQuery();
                if (!opening.next() || opening.next()) {
                    throw new SQLException("A batch did not open with its one row.", "08000");
                }
            } catch (SQLException e) {
                return Outcome.allAlone(requests.size(), e, false);
            }
            try {
                driver.getClient()
                        .readStreamingResults(
                                results, 0, 0, ResultSet.CONCUR_READ_ONLY, ResultSet.TYPE_FORWARD_ONLY, false);
            } catch (SQLException e) {
                failure = e;
                // An error has no status, so the driver would go on waiting for results.
                driver.getContext().setServerStatus(dialect.status() & ~MORE_RESULTS);
            }
        }
        if (failure == null ? results.size() != requests.size() : results.size() >= requests.size()) {
            return Outcome.allAlone(requests.size(), failure, false);
        }
        var replies = new ArrayList<@Nullable Reply>(requests.size());
        for (int i = 0; i < results.size(); i++) {
            // The text of a warning is gone by now.
            boolean whole = !results.warned.get(i) && results.get(i) instanceof ResultSet;
            replies.add(whole ? reply(requests.get(i), (ResultSet) results.get(i)) : null);
        }
        if (failure != null) {
            replies.add(null);
        }
        return new Outcome(replies, failure, failure != null && overran(failure));
    }

    private final class Results extends AbstractList<Completion> {
        private final List<Completion> all = new ArrayList<>();
        final BitSet warned = new BitSet();

        @Override
        public boolean add(Completion result) {
            warned.set(all.size(), driver.getContext().getWarning() > 0);
            return all.add(result);
        }

        @Override
        public Completion get(int index) {
            return all.get(index);
        }

        @Override
        public int size() {
            return all.size();
        }
    }

    @Override
    boolean preparesOnServer() {
        return driver.getContext().getConf().useServerPrepStmts();
    }

    @Override
    public ResultSet detach(Statement statement, ResultSet rows) throws SQLException {
        ResultSet own = rows.unwrap(ResultSet.class);
        statement.getMoreResults(Statement.KEEP_CURRENT_RESULT);
        return own;
    }

    @Override
    public SQLException cancelled() {
        return new SQLTimeoutException("Query execution was interrupted", "70100", MySqlDialect.QUERY_INTERRUPTED);
    }
}
