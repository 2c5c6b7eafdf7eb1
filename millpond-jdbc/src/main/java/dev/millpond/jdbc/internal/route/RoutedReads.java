package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.internal.driver.Lender;
import dev.millpond.jdbc.internal.driver.Parameter;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.lane.Reputation;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.io.InputStream;
import java.io.Reader;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** {@code read} on a server that has lanes: it goes where the {@link Router} sends it, and is mapped holding nothing. */
public final class RoutedReads implements Reads {
    /** With a batch before them, a read runs three times at most. */
    private static final int RUNS_ALONE = 2;

    /** Beyond so many bytes of large results in mappers' hands, each further one keeps its connection meanwhile. */
    private static final long MAPPED_BYTES =
            Math.min(32 << 20, Runtime.getRuntime().maxMemory() / 16);

    private final Router router;
    private final Database main;
    private final Lanes lanes;
    private final Standby standby;
    private final AtomicLong mappedBytes = new AtomicLong();

    /** Serves until the first login. */
    private final SqlClassifier uninformed;

    /** Opens no connection until a read needs one. */
    public RoutedReads(Router router, Lanes lanes) {
        this.router = router;
        this.main = router.database;
        this.lanes = lanes;
        this.standby = new Standby(router, lanes.database);
        this.uninformed = new SqlClassifier(main.login.profile().syntax());
        main.pool.addListener(standby);
        lanes.database.pool.addListener(standby);
    }

    @Override
    public <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException {
        var call = new Call(sql, parameters, timeout);
        try {
            return call.run(mapper, single);
        } catch (TimeoutException e) {
            throw call.isLate() ? Reads.late(main, timeout, sql, null) : standby.timedOut();
        } catch (SQLTransientConnectionException e) {
            throw call.isLate() ? Reads.late(main, timeout, sql, e) : e;
        } finally {
            if (call.loan instanceof Borrowed unused) {
                standby.release(unused);
            }
        }
    }

    @Override
    public void close() {
        standby.turnAllAway(null);
    }

    private SqlTraits classify(String sql) throws SQLException {
        SqlTraits traits =
                Objects.requireNonNullElse(main.classifier(), uninformed).classify(sql);
        // A lane's connection accepts several statements, which would give injected SQL a way to undo read-only mode.
        if (traits.hasSeveralStatements()) {
            throw Reads.refusal(main, sql, "read takes one statement, and this text has several. Make a call for each");
        }
        Reads.refuseQuestionAboutEarlier(main, sql, traits);
        return traits;
    }

    /** For a question that a mapper's metadata has to ask. */
    private void lend(Lender.Question question) throws SQLException {
        try {
            Borrowed loan = Objects.requireNonNull(standby.take(true, null, router.connectionTimeout(), false));
            try {
                loan.session().apply(State.PRISTINE);
                question.ask(loan.session().raw);
            } finally {
                standby.release(loan);
            }
        } catch (TimeoutException e) {
            throw standby.timedOut();
        }
    }

    /** One caller's read. */
    private final class Call {
        private final long started = System.nanoTime();
        private final long timeout;
        private final SqlTraits traits;
        private final Request request;
        private final Reputation reputation;
        private final boolean hasStream;

        /** A connection that no {@link LoneRead} answers for yet. Any step until then may throw an error. */
        private @Nullable Borrowed loan;

        Call(String sql, @Nullable Object[] values, long timeout) throws SQLException {
            this.timeout = timeout;
            this.traits = classify(sql);
            this.reputation = router.reputation(sql);
            var parameters = new ArrayList<Parameter<PreparedStatement>>(values.length);
            long size = sql.length();
            boolean anyStream = false;
            boolean anyFloat = false;
            for (Object value : values) {
                parameters.add((statement, index) -> statement.setObject(index, value));
                size += Parameter.sizeOf(value);
                anyFloat |= value instanceof Float || value instanceof Double;
                anyStream |= value instanceof InputStream || value instanceof Reader;
            }
            this.hasStream = anyStream;
            this.request = new Request(sql, traits.end(), true, parameters, size, anyFloat);
        }

        boolean isLate() {
            return timeout != 0 && System.nanoTime() - started >= timeout;
        }

        private long patience() {
            long wait = router.connectionTimeout();
            return (timeout == 0 ? wait : Math.min(wait, timeout)) - (System.nanoTime() - started);
        }

        <T extends @Nullable Object> List<T> run(RowMapper<T> mapper, boolean single)
                throws SQLException, TimeoutException {
            if (Thread.interrupted()) {
                throw Database.toSql(new InterruptedException("The thread is interrupted, so the read was not sent."));
            }
            // What may change a session stays off those that others borrow, as reads do off those that are never reset.
            boolean anySession = !traits.writes() && main.options.sessionReset() != SessionReset.NEVER;
            // With one parameter too few or too many, every later caller in a batch would get its neighbour's.
            boolean plain = traits.sharesBatch() && request.parameters().size() == traits.parameters();
            var free = new Borrowed(main);
            if (anySession && (!plain || router.prefersSession(reputation)) && free.takeIdle(timeout != 0)) {
                loan = free;
            }
            if (loan != null || !plain) {
                router.count(plain ? ReadRoute.FREE_CONNECTION : ReadRoute.NOT_PLAIN);
            }
            for (Read last = null; plain && loan == null; ) {
                var read = new Read(request, reputation, last != null);
                read.counted = last == null ? null : last.counted;
                if (router.batch(read, patience()) instanceof Rows rows) {
                    if (last != null) {
                        standby.passedTrial();
                    }
                    return map(rows.results(), rows.from(), mapper, single);
                }
                if (anySession && free.takeIdle(true)) {
                    loan = free;
                    break;
                }
                boolean mayBatch = !read.wasSent() && read.counted != ReadRoute.OWN_SETTINGS;
                loan = standby.take(anySession, mayBatch ? reputation : null, patience(), timeout != 0);
                last = read;
            }
            return runAlone(anySession, mapper, single);
        }

        private <T extends @Nullable Object> List<T> runAlone(boolean anySession, RowMapper<T> mapper, boolean single)
                throws SQLException, TimeoutException {
            int runs = 0;
            while (true) {
                loan = loan != null ? loan : standby.take(anySession, null, patience(), timeout != 0);
                Borrowed taken = Objects.requireNonNull(loan);
                try (var alone = new LoneRead(taken, standby)) {
                    loan = null;
                    // A ping tells a farewell from a notice. A read that can go again finds out by failing.
                    boolean repeatable = !traits.writes() && !hasStream;
                    boolean current = taken.database == main || lanes.isCurrent(taken.session());
                    if (!alone.run(request, current, !repeatable, timeLeft())) {
                        if (alone.wasSent() && (!repeatable || ++runs == RUNS_ALONE)) {
                            throw alone.loss(repeatable);
                        }
                        if (patience() <= 0) {
                            throw new TimeoutException();
                        }
                        continue;
                    }
                    return mapAlone(alone, mapper, single);
                } catch (LoneRead.Failed e) {
                    router.failedAlone(reputation);
                    throw e.late ? Reads.late(main, timeout, request.sql(), e.failure) : e.failure;
                }
            }
        }

        private long timeLeft() {
            return timeout == 0 ? 0 : Math.max(1, timeout - (System.nanoTime() - started));
        }

        private <T extends @Nullable Object> List<T> mapAlone(LoneRead alone, RowMapper<T> mapper, boolean single)
                throws SQLException {
            Session from = alone.session();
            long bytes = router.ranAlone(reputation, alone.elapsed, alone.bytes) ? alone.bytes : 0;
            boolean affordable = bytes == 0 || mappedBytes.addAndGet(bytes) <= MAPPED_BYTES;
            try {
                return map(affordable ? alone.detach() : alone.rows(), from, mapper, single);
            } finally {
                if (bytes != 0) {
                    mappedBytes.addAndGet(-bytes);
                }
            }
        }

        private <T extends @Nullable Object> List<T> map(
                ResultSet results, Session from, RowMapper<T> mapper, boolean single) throws SQLException {
            return Row.map(results, from.dialect, RoutedReads.this::lend, mapper, single);
        }
    }
}
