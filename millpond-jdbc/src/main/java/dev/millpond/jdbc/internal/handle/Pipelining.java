package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.lane.Reputation;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.route.Router;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.pool.internal.Classes;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Takes a connection's plain reads off its session: to a lane if no session is free, and out of a transaction that has
 * {@linkplain DeferredBegin not had to begin yet}.
 */
final class Pipelining {
    static {
        Classes.initialize(Lanes.class, Reputation.class);
    }

    private final Router router;

    /** Answers of the driver's that are the same on every session, by the name of their method. */
    private final Map<String, Object> constants = new ConcurrentHashMap<>();

    /** Of the first session that had one. */
    private volatile @Nullable Pipeline known;

    private volatile boolean defersBegin;

    Pipelining(Router router) {
        this.router = router;
    }

    boolean hasLanes() {
        return router.hasLanes();
    }

    @SuppressWarnings("unchecked") // One name is always asked in the same way.
    <R> R constant(String name, Sockets.DriverCall<R> ask) throws SQLException {
        R answer = (R) constants.get(name);
        if (answer == null) {
            answer = ask.call();
            constants.put(name, answer);
        }
        return answer;
    }

    /** Whether an execution is a plain read that may run outside the connection's transaction, if that has one. */
    boolean admits(ExecutingStatement<?> statement, SqlTraits traits) {
        if (known == null) {
            return false;
        }
        Link link = statement.link;
        ReadRoute bar;
        if (!traits.sharesBatch() || (traits.usesTransactionTime() && !link.wanted.autoCommit())) {
            bar = ReadRoute.NOT_PLAIN;
        } else if (!link.wanted.autoCommit() && !mayDeferBegin(link)) {
            bar = ReadRoute.OWN_CONNECTION;
        } else if (!statement.hasPlainResults()) {
            bar = ReadRoute.OWN_SETTINGS;
        } else if (link.session instanceof Session held && (held.inTransaction() || held.isDirty())) {
            bar = ReadRoute.OWN_CONNECTION;
        } else {
            return true;
        }
        // What execute() runs need not be a read at all.
        if (!traits.setsInsertId() && traits.isDataStatement()) {
            router.count(bar);
        }
        return false;
    }

    /** Whether the connection's transaction would take a session at its first statement, whatever that is. */
    boolean beginsAtOnce(Link link) {
        return known == null ? router.database.login.profile().syntax() == Syntax.MYSQL : !defersBegin(link);
    }

    private boolean mayDeferBegin(Link link) {
        return defersBegin(link) && !(link.historyIfAny() instanceof History history && history.failedRead != null);
    }

    private boolean defersBegin(Link link) {
        Integer level = link.wanted.get(Setting.ISOLATION);
        level = level != null ? level : router.database.initial(Setting.ISOLATION);
        return defersBegin && Objects.equals(level, Connection.TRANSACTION_READ_COMMITTED);
    }

    boolean isReady() {
        return known != null;
    }

    /** Learns what sessions can do from the first that a statement meets. */
    void meet(Session session) throws SQLException {
        if (known == null && session.dialect.pipeline() instanceof Pipeline pipeline) {
            defersBegin = pipeline.defersBegin();
            known = pipeline;
        }
    }

    /** Has a lane answer an admitted read. Null if the read is to run on a session, which the link then has. */
    @Nullable
    Rows batch(ExecutingStatement<?> statement, String sql, SqlTraits traits) throws SQLException {
        Link link = statement.link;
        if (!link.wanted.autoCommit()) {
            Reservation.take(link);
        }
        if (link.session != null) {
            router.count(ReadRoute.OWN_CONNECTION);
            return null;
        }
        link.checkOpen();
        Losses.checkNothingLost(link);
        if (Losses.mayHaveLostState(link)) {
            router.count(ReadRoute.OWN_CONNECTION);
            return null;
        }
        Reputation reputation = router.reputation(sql);
        if (router.prefersSession(reputation) && link.attachIfFree()) {
            router.count(ReadRoute.FREE_CONNECTION);
            return null;
        }
        Request request = hasLanesState(link.wanted) ? statement.request(sql, traits) : null;
        if (request == null) {
            router.count(ReadRoute.OWN_SETTINGS);
            return null;
        }
        long started = System.nanoTime();
        long patience = router.connectionTimeout();
        var read = new Read(request, reputation, false);
        statement.waiting = read;
        try {
            Rows rows = router.batch(read, patience);
            if (rows == null) {
                link.attach(read.isDone() ? Duration.ofNanos(patience - (System.nanoTime() - started)) : null);
            }
            return rows;
        } catch (TimeoutException e) {
            throw router.timedOut("Raise maximumPoolSize, readConnections or connectionTimeout.", null);
        } catch (CancellationException e) {
            throw DeferredBegin.noteFailedRead(
                    link, Objects.requireNonNull(known).cancelled());
        } finally {
            statement.waiting = null;
        }
    }

    private boolean hasLanesState(State wanted) {
        Integer level = wanted.get(Setting.ISOLATION);
        return !wanted.affectsReads() && (level == null || level.equals(router.database.initial(Setting.ISOLATION)));
    }

    /** Runs an admitted read on a session, and learns from it. */
    <S extends Statement, R> R measure(Link link, Session session, String sql, S statement, Query<S, R> call)
            throws SQLException {
        Reputation reputation = router.reputation(sql);
        Pipeline pipeline = session.dialect.pipeline();
        long bytesBefore = session.bytesReceived();
        long started = System.nanoTime();
        R result;
        try {
            result = call.run(statement);
        } catch (SQLException e) {
            router.failedAlone(reputation);
            if (pipeline != null && pipeline.abortsTransaction(e)) {
                DeferredBegin.noteFailedRead(link, e);
            }
            throw e;
        }
        long elapsed = System.nanoTime() - started;
        DeferredBegin.noteRead(link);
        long bytes = session.bytesReceived() - bytesBefore;
        if (bytesBefore < 0 && pipeline != null) {
            ResultSet rows = result instanceof ResultSet given ? given : statement.getResultSet();
            bytes = rows == null ? 0 : pipeline.sizeOf(rows);
        }
        router.ranAlone(reputation, elapsed, bytes);
        return result;
    }
}
