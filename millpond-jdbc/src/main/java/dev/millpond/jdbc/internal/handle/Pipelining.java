package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.lane.Read;
import dev.millpond.jdbc.internal.lane.Reputation;
import dev.millpond.jdbc.internal.lane.Rows;
import dev.millpond.jdbc.internal.route.EarlyLookup;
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
        ReadRoute bar = bar(statement, traits);
        // What execute() runs need not be a read at all.
        if (bar != null && !traits.setsInsertId() && traits.isDataStatement()) {
            router.count(bar);
        }
        return bar == null;
    }

    private @Nullable ReadRoute bar(ExecutingStatement<?> statement, SqlTraits traits) {
        Link link = statement.link;
        if (!traits.sharesBatch() || (traits.usesTransactionTime() && !link.wanted.autoCommit())) {
            return ReadRoute.NOT_PLAIN;
        }
        if (!link.wanted.autoCommit() && !mayDeferBegin(link)) {
            return ReadRoute.OWN_CONNECTION;
        }
        if (!statement.hasPlainResults()) {
            return ReadRoute.OWN_SETTINGS;
        }
        return needsItsSession(link) ? ReadRoute.OWN_CONNECTION : null;
    }

    private static boolean needsItsSession(Link link) {
        return link.session instanceof Session held && (held.inTransaction() || held.isDirty());
    }

    /** Whether the connection has a transaction that a read need not begin. */
    boolean readsOutside(Link link) {
        return !link.wanted.autoCommit() && mayDeferBegin(link) && !needsItsSession(link);
    }

    /** A session for the driver's own queries, while the connection {@linkplain #readsOutside reads outside}. */
    Session readyOutside(Link link) throws SQLException {
        awaitSession(link);
        return link.ready(link.wanted.with(Setting.AUTO_COMMIT, true), true);
    }

    /** Whether the connection's transaction would take a session at its first statement, whatever that is. */
    boolean beginsAtOnce(Link link) {
        return known == null ? router.database.login.profile().syntax() == Syntax.MYSQL : !defersBegin(link);
    }

    private boolean mayDeferBegin(Link link) {
        return defersBegin(link) && !(link.historyIfAny() instanceof History history && history.readFailed);
    }

    private boolean defersBegin(Link link) {
        Integer level = link.wanted.get(Setting.ISOLATION);
        level = level != null ? level : router.database.initial(Setting.ISOLATION);
        return defersBegin && Objects.equals(level, Connection.TRANSACTION_READ_COMMITTED);
    }

    /**
     * Call before a read of a transaction takes a session in any other way. Returns whether it had to wait for one.
     * See {@link Reservation}.
     */
    private boolean awaitSession(Link link) throws SQLException {
        if (link.isAttached() || !readsOutside(link)) {
            return false;
        }
        link.checkOpen();
        Losses.checkNothingLost(link);
        if (link.attachIfFree()) {
            return false;
        }
        link.attachBriefly(Duration.ofNanos(router.connectionTimeout()));
        return true;
    }

    /**
     * The traits of a query with new names. Those are looked up first if it has to wait: it would begin its transaction
     * otherwise, and might keep the spare from the holder of a lock.
     */
    SqlTraits judgeAfterWait(ExecutingStatement<?> statement, String sql, SqlTraits traits) throws SQLException {
        Link link = statement.link;
        if (bar(statement, traits.ifNamesAreHarmless()) != null || !awaitSession(link)) {
            return traits;
        }
        Session held = link.session();
        try {
            return EarlyLookup.judgeOn(held, sql, false);
        } catch (SQLException e) {
            link.swap(held, e, held.isLostBy(e, true));
            return traits;
        }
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
            awaitSession(link);
            return null;
        }
        long started = System.nanoTime();
        long patience = router.connectionTimeout();
        var read = new Read(request, reputation, false);
        statement.waiting = read;
        try {
            Rows rows = router.batch(read, patience);
            if (rows == null) {
                var left = Duration.ofNanos(read.isDone() ? patience - (System.nanoTime() - started) : patience);
                if (link.wanted.autoCommit()) {
                    link.attach(left);
                } else {
                    link.attachBriefly(left);
                }
            }
            return rows;
        } catch (TimeoutException e) {
            throw router.timedOut("Raise maximumPoolSize, readConnections or connectionTimeout.", null);
        } catch (CancellationException e) {
            DeferredBegin.noteRead(link, true);
            throw Objects.requireNonNull(known).cancelled();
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
                DeferredBegin.noteRead(link, true);
            }
            throw e;
        }
        long elapsed = System.nanoTime() - started;
        DeferredBegin.noteRead(link, false);
        long bytes = session.bytesReceived() - bytesBefore;
        if (bytesBefore < 0 && pipeline != null) {
            ResultSet rows = result instanceof ResultSet given ? given : statement.getResultSet();
            bytes = rows == null ? 0 : pipeline.sizeOf(rows);
        }
        router.ranAlone(reputation, elapsed, bytes);
        return result;
    }
}
