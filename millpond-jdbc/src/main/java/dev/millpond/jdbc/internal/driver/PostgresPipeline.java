package dev.millpond.jdbc.internal.driver;

import java.nio.IntBuffer;
import java.sql.Array;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.Field;
import org.postgresql.core.Oid;
import org.postgresql.core.ParameterList;
import org.postgresql.core.Query;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.ResultCursor;
import org.postgresql.core.ResultHandlerBase;
import org.postgresql.core.Tuple;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgResultSet;
import org.postgresql.jdbc.PreferQueryMode;
import org.postgresql.util.PSQLException;
import org.postgresql.util.PSQLState;

/**
 * Batches through pgjdbc. Its public API takes several statements only as one text, which it prepares as a whole and
 * whose results it drops if any of them fails. So a batch is put together beneath that API, from queries that are each
 * prepared once: any mix of texts reuses its plans, and an error costs only the reads from its own on.
 *
 * <p>A batch is one implicit transaction. Its first statement sets the time limit and read-only mode for that
 * transaction alone, which leaves nothing on a session behind PgBouncer.
 */
final class PostgresPipeline extends Pipeline {
    private static final int KEPT_PLANS = 256;
    private static final String LIMITS = "SELECT pg_catalog.set_config('statement_timeout', '" + LIMIT_MILLIS
            + "', true), pg_catalog.set_config('transaction_read_only', 'on', true)";

    /** The driver prepares a text anew for other types, which it cannot do while a copy is under way. */
    private record Key(String sql, boolean unprepared, IntBuffer types) {}

    private static final class Plan {
        final Query query;
        /**
         * The driver has the server describe a prepared query with a parameter of no type, and from then on waits for
         * its reply in the middle of a batch. Such a query is therefore never prepared.
         */
        final boolean unprepared;

        boolean sent;
        Field[] driversColumns = {};
        Field[] columns = {};

        Plan(Query query, boolean unprepared) {
            this.query = query;
            this.unprepared = unprepared;
        }
    }

    private record Part(Plan plan, ParameterList parameters) {}

    private final Dialect dialect;
    private final BaseConnection driver;
    private final BaseStatement resultMaker;
    private final LinkedHashMap<Key, Plan> plans = new LinkedHashMap<>(16, 0.75f, true);
    private @Nullable Part limits;
    private boolean wasReadOnly;

    PostgresPipeline(Dialect dialect, BaseConnection driver) throws SQLException {
        this.dialect = dialect;
        this.driver = driver;
        this.resultMaker = (BaseStatement) driver.createStatement();
    }

    @Override
    public boolean openLane() throws SQLException {
        Query query = driver.getQueryExecutor().createQuery(LIMITS, false, true).query;
        limits = new Part(new Plan(query, false), query.createParameterList());
        // In that mode each statement would be a transaction of its own, with no limit.
        return driver.getPreferQueryMode() != PreferQueryMode.SIMPLE;
    }

    @Override
    public Outcome run(List<Request> requests) throws SQLException {
        var parts = new ArrayList<Part>(requests.size() + 1);
        parts.add(Objects.requireNonNull(limits));
        boolean anyUnprepared = false;
        boolean anyToPrepare = false;
        var binders = new HashMap<String, PreparedStatement>();
        try {
            for (Request request : requests) {
                Part part = bind(request, binders);
                // One flag says for a whole batch whether to prepare what is not prepared yet.
                if (part == null || (part.plan.unprepared ? anyToPrepare : !part.plan.sent && anyUnprepared)) {
                    break;
                }
                anyUnprepared |= part.plan.unprepared;
                anyToPrepare |= !part.plan.unprepared && !part.plan.sent;
                part.plan.sent = true;
                parts.add(part);
            }
        } finally {
            for (PreparedStatement binder : binders.values()) {
                binder.close();
            }
        }
        return parts.size() == 1 ? Outcome.allAlone(1, null, false) : send(parts, anyUnprepared);
    }

    /** Has the driver encode the parameters. Null if it refuses one, which the caller is to hear from it directly. */
    private @Nullable Part bind(Request request, Map<String, PreparedStatement> binders) throws SQLException {
        PreparedStatement binder = binders.get(request.sql());
        if (binder == null) {
            binder = driver.prepareStatement(request.sql());
            binders.put(request.sql(), binder);
        }
        try {
            request.bind(binder, 0);
        } catch (SQLException | RuntimeException refused) {
            return null;
        }
        ParameterList parameters = PostgresInternals.parameters(binder).copy();
        int[] types = parameters.getTypeOIDs();
        boolean unprepared = !request.prepared() || driver.getPrepareThreshold() == 0;
        for (int type : types) {
            unprepared |= type == Oid.UNSPECIFIED;
        }
        Plan plan = plans.get(new Key(request.sql(), unprepared, IntBuffer.wrap(types)));
        if (plan == null) {
            plan = new Plan(driver.getQueryExecutor().createQuery(request.sql(), true, true).query, unprepared);
            plans.put(new Key(request.sql(), unprepared, IntBuffer.wrap(types.clone())), plan);
            if (plans.size() > KEPT_PLANS) {
                plans.pollFirstEntry().getValue().query.close();
            }
        }
        return plan.query.getSubqueries() == null ? new Part(plan, parameters) : null;
    }

    private Outcome send(List<Part> parts, boolean unprepared) {
        var results = new Results();
        SQLException failure = null;
        try {
            PostgresInternals.executeTogether(
                    driver.getQueryExecutor(),
                    parts.stream().map(part -> part.plan.query).toList(),
                    parts.stream().map(Part::parameters).toList(),
                    results,
                    QueryExecutor.QUERY_SUPPRESS_BEGIN | (unprepared ? QueryExecutor.QUERY_ONESHOT : 0));
        } catch (SQLException e) {
            failure = e;
        }
        int answered = results.all.size();
        if (failure == null ? answered != parts.size() : answered == 0 || answered == parts.size()) {
            // No read is to blame, so none is to be trusted.
            return Outcome.allAlone(parts.size() - 1, failure, false);
        }
        var replies = new ArrayList<@Nullable Reply>(parts.size());
        for (int i = 1; i < answered; i++) {
            replies.add(reply(parts.get(i).plan, results.all.get(i)));
        }
        if (failure != null) {
            replies.add(null);
            // The plan may be what failed, as it does when its table has gained a column.
            Plan culprit = parts.get(answered).plan;
            if (String.valueOf(failure.getSQLState()).matches("0A000|26000|42P05")) {
                plans.values().remove(culprit);
                culprit.query.close();
            }
        }
        return new Outcome(replies, failure, failure != null && dialect.isCancellation(failure));
    }

    private @Nullable Reply reply(Plan plan, Result result) {
        try {
            if (!isCopyOf(plan, result.columns)) {
                plan.columns = copy(result.columns);
                plan.driversColumns = result.columns;
            }
            return hasCursor(plan.columns)
                    ? null
                    : new Reply(resultMaker.createDriverResultSet(plan.columns, result.rows), result.warnings);
        } catch (SQLException e) {
            return null;
        }
    }

    @SuppressWarnings("ReferenceEquality") // The driver keeps one array for as long as a query stays prepared.
    private static boolean isCopyOf(Plan plan, Field[] columns) {
        boolean same = plan.driversColumns == columns;
        for (int i = 0; same && i < columns.length; i++) {
            same = columns[i].getFormat() == plan.columns[i].getFormat();
        }
        return same;
    }

    /** The driver changes a query's columns to binary for its next run, under whoever still reads the last. */
    private Field[] copy(Field[] columns) throws SQLException {
        var copies = new Field[columns.length];
        for (int i = 0; i < copies.length; i++) {
            copies[i] = PostgresInternals.copy(columns[i]);
        }
        PostgresColumns.learnTypes(copies, driver);
        return copies;
    }

    /** The driver fetches from such a column's cursor when it is read. */
    private static boolean hasCursor(Field[] columns) {
        for (Field column : columns) {
            if (column.getOID() == Oid.REF_CURSOR) {
                return true;
            }
        }
        return false;
    }

    @SuppressWarnings("ArrayRecordComponent") // The driver's own array, whose identity counts.
    private record Result(
            Field[] columns, List<Tuple> rows, @Nullable SQLWarning warnings) {}

    private static final class Results extends ResultHandlerBase {
        final List<Result> all = new ArrayList<>();
        private @Nullable SQLWarning warnings;

        @Override
        public void handleWarning(SQLWarning warning) {
            if (warnings == null) {
                warnings = warning;
            } else {
                warnings.setNextWarning(warning);
            }
        }

        @Override
        public void handleResultRows(Query from, Field[] columns, List<Tuple> rows, @Nullable ResultCursor cursor) {
            all.add(new Result(columns, rows, warnings));
            warnings = null;
        }
    }

    // One read by itself.

    @Override
    public void beginAlone(boolean plain) throws SQLException {
        if (!plain) {
            wasReadOnly = driver.isReadOnly();
            dialect.raw.setAutoCommit(false);
            // Not through a wrapper, which might take it for a wish to go to a replica.
            driver.setReadOnly(true);
            if (!driver.hintReadOnly()) {
                dialect.execute("SET TRANSACTION READ ONLY");
            }
        }
    }

    @Override
    public void endAlone(boolean plain, boolean succeeded) throws SQLException {
        if (!plain) {
            if (succeeded) {
                dialect.raw.commit();
            } else {
                dialect.raw.rollback();
            }
            driver.setReadOnly(wasReadOnly);
            dialect.raw.setAutoCommit(true);
        }
    }

    @Override
    public @Nullable ResultSet detach(Statement statement, ResultSet rows) throws SQLException {
        PgResultSet own = rows.unwrap(PgResultSet.class);
        Field[] columns = PostgresInternals.columns(own);
        return hasCursor(columns)
                ? null
                : resultMaker.createDriverResultSet(copy(columns), PostgresInternals.rows(own));
    }

    @Override
    public ResultSet adopt(ResultSet rows) throws SQLException {
        PgResultSet own = rows.unwrap(PgResultSet.class);
        ResultSet adopted =
                resultMaker.createDriverResultSet(copy(PostgresInternals.columns(own)), PostgresInternals.rows(own));
        for (int row = own.isAfterLast() ? Integer.MAX_VALUE : own.getRow(); row > 0 && adopted.next(); ) {
            row--;
        }
        return adopted;
    }

    @Override
    public Array adopt(Array array) throws SQLException {
        return array instanceof PgArray own
                ? new PgArray(driver, PostgresInternals.typeOf(own), own.toString())
                : array;
    }

    @Override
    public long sizeOf(ResultSet rows) throws SQLException {
        long size = 0;
        for (Tuple row : PostgresInternals.rows(rows.unwrap(PgResultSet.class))) {
            size += row.length();
        }
        return size;
    }

    /** With a default fetch size, a transaction's results come through a cursor. */
    @Override
    public boolean defersBegin() {
        return driver.getDefaultFetchSize() == 0;
    }

    @Override
    public boolean abortsTransaction(SQLException failure) {
        return Failures.causes(failure)
                .anyMatch(cause -> cause instanceof PSQLException own && own.getServerErrorMessage() != null);
    }

    @Override
    public SQLException cancelled() {
        return new PSQLException("ERROR: canceling statement due to user request", PSQLState.QUERY_CANCELED);
    }
}
