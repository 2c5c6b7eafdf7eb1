package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLSyntaxErrorException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A read-only connection and the statements that it keeps. Used by one thread at a time.
 *
 * <p>Callers map their results after the session has moved on, and running or closing a statement closes its results.
 * So a statement is left alone until its last reader is done, and the next batch with the same text takes another copy.
 */
public final class ReadSession {
    /** The most queries in kept statements. PostgreSQL prepares each query of a batch separately. */
    static final int PREPARED_QUERIES = 512;

    private static final int KEPT_CHARACTERS = 1024 * 1024;

    private record Key(String sql, int size, int copy) {}

    private record Prepared(PreparedStatement statement, AtomicInteger readers) {}

    final Distance distance;

    /** Whether it can take more than one read at a time. */
    final boolean joins;

    private final Session session;
    private final Connection connection;
    private final Driver driver;
    private final LinkedHashMap<Key, Prepared> kept = new LinkedHashMap<>(64, 0.75f, true);
    private int keptQueries;
    private int keptCharacters;

    /** Statements to close once their readers are done. */
    private final List<Prepared> retired = new ArrayList<>();

    /** Whether each call needs a read-only transaction, because the session as a whole cannot be read-only. */
    private boolean inTransactions;

    private boolean interrupted;

    private ReadSession(Session session, boolean mayJoin) throws SQLException {
        this.session = session;
        this.connection = session.raw;
        this.driver = Driver.of(session);
        this.joins = mayJoin && acceptsSeveralStatements();
        makeReadOnly();
        this.distance = new Distance(connection);
    }

    /** Makes a new session fit for a lane. Without {@code mayJoin}, every read on it goes alone. */
    public static void attach(Session session, boolean mayJoin) throws SQLException {
        session.attachment = new ReadSession(session, mayJoin);
    }

    static ReadSession of(Session session) {
        return (ReadSession) Objects.requireNonNull(session.attachment);
    }

    /** The URL, or the user's own {@code DataSource}, has the last word on {@code allowMultiQueries}. */
    private boolean acceptsSeveralStatements() throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return statement.execute("SELECT 1; SELECT 2") && statement.getMoreResults();
        } catch (SQLSyntaxErrorException e) {
            return false;
        }
    }

    private void makeReadOnly() throws SQLException {
        inTransactions = !driver.makeReadOnly(session);
        session.dialect.cleaner().takeChangeReport();
    }

    /** Restores what a reset of the session has undone. */
    void afterReset() throws SQLException {
        makeReadOnly();
        if (driver != Driver.POSTGRESQL) {
            // Those that the server had prepared are gone, and these drivers do not prepare them again.
            trim(0);
        }
    }

    /** Whether a round trip of its own costs a prepared query less than being planned again in a mixed batch. */
    boolean prefersPlans() {
        return driver == Driver.POSTGRESQL && distance.isNear();
    }

    /** Runs a batch and returns a result for each of its reads. */
    List<Rows> run(Batch batch) throws SQLException {
        interrupted = false;
        closeRetired();
        Prepared prepared = statementFor(batch);
        PreparedStatement statement = prepared.statement();
        Query first = batch.first().query;
        List<Rows> results = List.of();
        session.begin(statement, first.sql, first.traits, false);
        try {
            if (inTransactions) {
                connection.setAutoCommit(false);
            }
            results = execute(prepared, batch);
        } finally {
            interrupted = session.end(!results.isEmpty());
            if (!connection.isClosed()) {
                // A later caller who passes too few parameters must not inherit these.
                statement.clearParameters();
                if (inTransactions) {
                    connection.rollback();
                    connection.setAutoCommit(true);
                }
            }
        }
        if (results.size() != batch.size()) {
            throw new SQLException("A batch of " + batch.size() + " reads gave " + results.size() + " results");
        }
        prepared.readers().set(results.size());
        return results;
    }

    /** Whether an interrupt of the calling thread asked the server to stop the last batch. */
    boolean wasInterrupted() {
        return interrupted;
    }

    private List<Rows> execute(Prepared prepared, Batch batch) throws SQLException {
        PreparedStatement statement = prepared.statement();
        int index = 0;
        for (Read read : batch.reads()) {
            for (Object parameter : read.parameters) {
                statement.setObject(++index, parameter);
            }
        }
        var results = new ArrayList<Rows>(batch.size());
        ResultSet next =
                batch.size() == 1 ? statement.executeQuery() : statement.execute() ? statement.getResultSet() : null;
        while (next != null) {
            results.add(rows(next, prepared));
            // Moving past the last result too keeps an idle statement from holding its rows.
            boolean more = statement.getMoreResults(driver.afterDetaching());
            next = more && batch.size() > 1 ? statement.getResultSet() : null;
        }
        return results;
    }

    private Rows rows(ResultSet results, Prepared prepared) throws SQLException {
        return new Rows(driver.detach(connection, results), prepared.readers());
    }

    private Prepared statementFor(Batch batch) throws SQLException {
        String sql = batch.first().query.sql;
        if (!batch.recurs() || sql.length() > Read.BATCH_WEIGHT) {
            Prepared once = prepare(batch);
            retired.add(once);
            return once;
        }
        for (int copy = 0; ; copy++) {
            var key = new Key(sql, batch.size(), copy);
            Prepared prepared = kept.get(key);
            if (prepared == null) {
                prepared = prepare(batch);
                keep(key, prepared);
            }
            if (prepared.readers().get() == 0) {
                return prepared;
            }
        }
    }

    private Prepared prepare(Batch batch) throws SQLException {
        PreparedStatement statement = driver.prepare(connection, batch);
        statement.setFetchSize(0); // A default from the URL would leave rows on the wire.
        return new Prepared(statement, new AtomicInteger());
    }

    private void keep(Key key, Prepared prepared) {
        kept.put(key, prepared);
        keptQueries += key.size();
        keptCharacters += key.size() * key.sql().length();
        trim(PREPARED_QUERIES);
    }

    private void trim(int queries) {
        while (keptQueries > queries || keptCharacters > KEPT_CHARACTERS) {
            var eldest = kept.pollFirstEntry();
            keptQueries -= eldest.getKey().size();
            keptCharacters -= eldest.getKey().size() * eldest.getKey().sql().length();
            retired.add(eldest.getValue());
        }
    }

    private void closeRetired() throws SQLException {
        for (Iterator<Prepared> each = retired.iterator(); each.hasNext(); ) {
            Prepared prepared = each.next();
            if (prepared.readers().get() == 0) {
                each.remove();
                prepared.statement().close();
            }
        }
    }
}
