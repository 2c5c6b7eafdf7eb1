package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.FallbackReason;
import dev.millpond.jdbc.internal.driver.Dialect.Lobs;
import dev.millpond.jdbc.internal.route.EarlyLookup;
import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Decides, before each statement, which server a connection is on. Each server has {@link Handles} of its own, so a
 * connection moves by giving up its session and changing that one field. All else then follows as it does after a
 * reconnect. Between calls, a connection with no session is on the primary.
 *
 * <p>A replica can fall behind at any moment, so it gets only plain reads, which leave nothing in the session that the
 * next statement could miss. Then a connection can always leave, unless its transaction has a snapshot; and that needs
 * nothing fresher. What the caller may still be reading stays behind on a {@link FormerSession}.
 */
final class Placement {
    /** A text that ends a transaction, or else begins one. */
    private static final Pattern BOUNDARY = Pattern.compile("(?is)(?:\\s|/\\*.*?\\*/|(?:--|#).*?\\n)*+"
            + "(?:(?<end>commit|end|abort|rollback(?!\\s+(?:\\w+\\s+)?to\\b))|begin|start)\\b");

    private final Replicas replicas;
    private final Handles primary;
    private final List<Handles> onReplicas;

    Placement(Replicas replicas, Handles primary) {
        this.replicas = replicas;
        this.primary = primary;
        this.onReplicas = replicas.all().stream()
                .map(replica -> new Handles(primary, this, replica))
                .toList();
    }

    /** Runs a statement on the server where it belongs. */
    <R extends @Nullable Object> R run(StatementLink<?> statement, String sql, boolean query, Sockets.DriverCall<R> run)
            throws SQLException {
        R result = placeAndRun(statement, sql, query, run);
        Link link = statement.link;
        if (link.handles == primary
                && link.session instanceof Session held
                && held.dialect.streamsResults()
                && mayStream(statement.physical)
                && mayWrite(held.classifier.classify(sql))) {
            // Rows are read without the lock, so no call of the pool's marks the moment of its commit.
            link.history().streamsWrite = true;
            replicas.writesUnseen(new Streaming(link));
        }
        return result;
    }

    private static boolean mayStream(@Nullable Statement physical) {
        try {
            return physical != null && physical.getFetchSize() != 0;
        } catch (SQLException unknown) {
            return true;
        }
    }

    private static boolean mayWrite(SqlTraits traits) {
        return traits.writes() || traits.isProvisional();
    }

    private <R extends @Nullable Object> R placeAndRun(
            StatementLink<?> statement, String sql, boolean query, Sockets.DriverCall<R> run) throws SQLException {
        Link link = statement.link;
        if ((!link.readOnlyWanted() && link.handles == primary)
                || !(primary.database.classifier() instanceof SqlClassifier classifier)) {
            return run.call();
        }
        SqlTraits traits = classifier.classify(sql);
        link.checkOpen();
        // It asks about what the session has just run.
        if (traits.readsLastStatement() && link.session != null && !traits.writes()) {
            if (link.handles.replica instanceof Replica held && traits.namesObjects() && !keepsSnapshot(link)) {
                awaitFresh(link, held);
            }
            return run.call();
        }
        statement.forgetResults();
        statement.settle();
        if (traits.controlsTransaction() && endsSnapshot(link, sql)) {
            // It has only read. The statement runs on the primary, so no next snapshot can begin here unchecked.
            link.rollback();
        }
        if (link.handles != primary) {
            // The replica may be behind by now, and its session is in the caller's use.
            traits = EarlyLookup.judge(primary.database, sql, traits);
            if (!canLeaveReplica(link)) {
                traits = EarlyLookup.judgeFor(link.handles.database, sql, traits);
            }
        }
        boolean judged = link.handles == primary || !traits.isProvisional();
        place(link, query && judged && isPlain(traits) && statement.kind != Results.UPDATABLE, sql, traits);
        if (!(link.handles.replica instanceof Replica replica)) {
            return run.call();
        }
        // A failure takes the transaction's open results with it.
        boolean unseen = canLeaveReplica(link)
                && !(link.session instanceof Session held && held.inTransaction() && link.holdingChildren > 0);
        boolean readOutside = link.has(Link.READ_OUTSIDE);
        long began = System.nanoTime();
        replica.countRead();
        try {
            return run.call();
        } catch (SQLException e) {
            if (!unseen || link.isClosed() || !replica.mayRunElsewhere(e, began)) {
                throw e;
            }
            // The transaction has had only plain reads, and no snapshot that outlasts one.
            DeferredBegin.forgetReads(link);
            link.mark(Link.READ_OUTSIDE, readOutside);
            link.history().transactionLost = false;
            leaveReplica(link);
            if (link.handles != primary) {
                throw e;
            }
            replicas.fellBack(FallbackReason.FAILED);
            return run.call();
        }
    }

    /** Before the driver runs a query of its own, for metadata. */
    void beforeQuery(Link link) throws SQLException {
        if (link.handles.replica instanceof Replica held && !keepsSnapshot(link)) {
            stayIfFresh(link, held);
        }
    }

    /** Before a call other than a statement, which may begin a transaction and take its snapshot. */
    void beforeSetting(Link link) throws SQLException {
        if (link.session instanceof Session held
                && !link.wanted.autoCommit()
                && held.dialect.settingsJoinTransaction()
                && isolation(link) > Connection.TRANSACTION_READ_COMMITTED) {
            beforeQuery(link);
        }
    }

    /** Before something that ties the connection to its session. */
    void preferPrimary(Link link) throws SQLException {
        if (link.handles != primary && !link.closed && canLeaveReplica(link)) {
            leaveReplica(link);
        }
    }

    /** As {@link #preferPrimary}, and also out of a transaction that has no snapshot yet. Only the server can tell that. */
    void seekPrimary(Link link) throws SQLException {
        preferPrimary(link);
        if (link.handles != primary && !link.closed && !isDirty(link) && isEmpty(link)) {
            leaveReplica(link);
        }
    }

    private void place(Link link, boolean plain, String sql, SqlTraits traits) throws SQLException {
        // SHOW and EXPLAIN describe their server, and PostgreSQL's SHOW begins a transaction but takes no snapshot.
        boolean fits = plain
                && traits.isDataStatement()
                && link.readOnlyWanted()
                && !DeferredBegin.hasFailedRead(link)
                && servesIsolation(link);
        if (link.handles.replica instanceof Replica held && link.session != null) {
            if (!fits) {
                seekPrimary(link);
            }
            if (link.handles == primary) {
                fellBack(link);
                return;
            }
            if (!plain) {
                refuseUnlessHarmless(link, held, traits);
            }
            if (!keepsSnapshot(link) || mayLackSnapshot(link)) {
                stayIfFresh(link, held);
            }
            if (plain && link.historyIfAny() instanceof History history) {
                history.awaitsSnapshot = false;
            }
            return;
        }
        preferPrimary(link);
        if (link.session != null && link.session.inTransaction()) {
            return;
        }
        if (!fits || !canLeavePrimary(link)) {
            fellBack(link);
        } else if (replicas.choose() instanceof Replica chosen) {
            SqlTraits judged = EarlyLookup.judge(chosen.router.database, sql, traits);
            if (isPlain(judged) && !judged.isProvisional() && link.leaveSession()) {
                link.handles = onReplicas.get(chosen.index);
            } else {
                fellBack(link);
            }
        }
    }

    private void fellBack(Link link) {
        if (link.readOnlyWanted()) {
            replicas.fellBack(FallbackReason.STATEMENT);
        }
    }

    private void stayIfFresh(Link link, Replica held) throws SQLException {
        if (isOn(link, held) && replicas.keeps(held) && isOn(link, held)) {
            return;
        }
        seekPrimary(link);
        if (link.handles == primary) {
            replicas.left(held);
        } else if (!keepsSnapshot(link) || awaitsSnapshot(link) || (isDirty(link) && isEmpty(link))) {
            awaitFresh(link, held);
        }
    }

    /** Ask again after a wait, which another server may have ended by taking the address over. */
    private static boolean isOn(Link link, Replica replica) {
        return link.session == null || replica.isServerOf(link.session);
    }

    private void awaitFresh(Link link, Replica held) throws SQLException {
        if (!(isOn(link, held) && replicas.insistOn(held) && isOn(link, held))) {
            link.checkOpen();
            throw new SQLTransientException(
                    "Replica " + held.name() + " lacks a commit that this read has to see, and this connection cannot"
                            + " leave it, as the read relies on its session. Close the connection and borrow another.",
                    "40001");
        }
    }

    private static boolean isPlain(SqlTraits traits) {
        return !traits.needsPrimary()
                && !traits.changesSession()
                && !traits.controlsTransaction()
                && !traits.hasSeveralStatements()
                && !traits.readsInsertId()
                && !traits.leavesRowCount();
    }

    /** On MySQL, beginning a transaction commits the one that is open. */
    private static boolean endsSnapshot(Link link, String sql) {
        if (link.handles.replica == null
                || !keepsSnapshot(link)
                || !(link.session instanceof Session held)
                || held.isDirty()) {
            return false;
        }
        Matcher boundary = BOUNDARY.matcher(sql);
        return boundary.lookingAt() && (boundary.group("end") != null || held.dialect.syntax() == Syntax.MYSQL);
    }

    /** A transaction counts as open after SQL has ended it in a changed session, and before it has touched a table. */
    private static boolean mayLackSnapshot(Link link) {
        return (link.session instanceof Session held && held.transactionMayBeEmpty()) || awaitsSnapshot(link);
    }

    private static boolean awaitsSnapshot(Link link) {
        return link.historyIfAny() instanceof History history && history.awaitsSnapshot;
    }

    private static boolean isEmpty(Link link) throws SQLException {
        try {
            return link.session instanceof Session held && held.transactionIsEmpty();
        } catch (SQLException e) {
            throw link.failed(e);
        }
    }

    private static boolean isDirty(Link link) {
        return link.session instanceof Session held && held.isDirty();
    }

    /**
     * The server refuses writes, so what only may write is left to it. But a lock on a replica excludes nobody, MySQL's
     * locking reads pass the snapshot by, and a text of several statements could take a new snapshot.
     */
    private static void refuseUnlessHarmless(Link link, Replica held, SqlTraits traits) throws SQLException {
        Session session = Objects.requireNonNull(link.session);
        if (traits.isProvisional() && !traits.writes()) {
            throw new SQLTransientException(
                    "No connection was free to look up the names in this statement, which may hide a lock, and its"
                            + " connection cannot leave replica " + held.name() + ". Run the transaction again.",
                    "40001");
        }
        boolean locksRows = session.dialect.syntax() != Syntax.POSTGRESQL
                && traits.writes()
                && traits.isDataStatement()
                && !traits.isProvisional()
                && !traits.changesSession();
        boolean mayBeginAnew = traits.controlsTransaction() && traits.hasSeveralStatements();
        if (!link.readOnlyWanted() && session.isDirty()) {
            String sql = session.changedBy();
            throw new SQLException(
                    "This connection is no longer read-only, but cannot leave replica " + held.name() + ": "
                            + (sql == null
                                    ? "a call such as setSchema or unwrap"
                                    : "\"" + session.classifier.withoutValues(sql) + "\"")
                            + " may have changed its session there, in a read-only transaction that had a snapshot to"
                            + " keep. Do that before the transaction's first query, run the transaction under READ"
                            + " COMMITTED, or write on another connection (in Spring, turn open-in-view off).",
                    "25006");
        }
        if (traits.readsUnreplicated()) {
            throw new SQLException(
                    "This statement reads what only the primary has, such as a sequence, an unlogged table or"
                            + " statistics, but its connection is bound to replica " + held.name() + " by a snapshot or"
                            + " by a change to its session. Run it first in its transaction, or under READ COMMITTED.",
                    "0A000");
        }
        if (traits.usesNamedLock() || !link.readOnlyWanted() || locksRows || mayBeginAnew) {
            throw new SQLException(
                    "This statement may write, use a lock or end the transaction, but its connection is bound to replica "
                            + held.name()
                            + " by a read-only transaction or by a change to its session. Run it in a transaction that"
                            + " is not read-only from its start.",
                    "25006");
        }
    }

    private boolean servesIsolation(Link link) {
        return primary.database.login.profile().replicaServes(isolation(link));
    }

    private static int isolation(Link link) {
        Integer level = link.wanted.get(Setting.ISOLATION);
        level = level != null ? level : link.handles.database.initial(Setting.ISOLATION);
        return level != null ? level : Connection.TRANSACTION_REPEATABLE_READ;
    }

    /** A transaction that has failed sees nothing newer either. */
    private static boolean keepsSnapshot(Link link) {
        return link.session instanceof Session held
                && held.inTransaction()
                && (isolation(link) > Connection.TRANSACTION_READ_COMMITTED || held.dialect.isAborted());
    }

    private static boolean canLeaveReplica(Link link) {
        return !(isDirty(link) || keepsSnapshot(link));
    }

    private static boolean canLeavePrimary(Link link) {
        if (link.historyIfAny() instanceof History history
                && (history.former != null
                        || history.transactionLost
                        || history.stateLost
                        || Losses.mayHaveLostState(link)
                        || (link.session != null && (history.pinned || history.insertIds.areInSession())))) {
            return false;
        }
        return link.session == null || !(link.session.isDirty() || link.holdingChildren > 0);
    }

    /** It stays after all if the catalog now shows that one of its reads changed the session. */
    private void leaveReplica(Link link) throws SQLException {
        if (link.session instanceof Session held && (link.holdingChildren > 0 || held.inTransaction())) {
            if (held.inTransaction() && held.dialect.lobs() == Lobs.IN_TRANSACTION) {
                // The caller's transaction goes on, and its LOBs with it, even if nothing begins one on the primary.
                DeferredBegin.noteRead(link, false);
            }
            link.leaveSessionBehind(held);
        }
        if (link.leaveSession()) {
            link.handles = primary;
        }
    }

    /** A replica's session has died with nothing in it. Nobody waits for another there. */
    void lostIdle(Link link, Replica replica) {
        replica.suspect();
        replicas.fellBack(FallbackReason.FAILED);
        link.handles = primary;
    }

    /** At the end of each call, before its caller learns the outcome. */
    void afterCall(Link link) {
        mayHaveCommitted(link);
        if (!link.isOutermost()) {
            return;
        }
        if (link.historyIfAny() instanceof History history && history.streamsWrite && link.holdingChildren == 0) {
            history.streamsWrite = false;
            replicas.writesSeen(new Streaming(link));
        }
        if (link.handles != primary
                && link.session instanceof Session held
                && held.isDirty()
                && !held.inTransaction()) {
            link.history().awaitsSnapshot = true;
        }
        Sharing.share(link);
        // At once when it stops being read-only, since what is bound for a write may not be kept for binding again.
        if (link.session == null || !link.readOnlyWanted()) {
            try {
                preferPrimary(link);
            } catch (SQLException e) {
                link.failed(e);
            }
        }
        if (link.former() instanceof FormerSession former
                && !former.isDirty()
                && link.holdingChildren == 0
                && !link.has(Link.READ_OUTSIDE)
                && !(link.session != null && link.session.inTransaction())) {
            link.history().former = null;
            former.release();
        }
    }

    void mayHaveCommitted(Link link) {
        if (link.handles == primary && link.session != null) {
            replicas.wrote();
        }
    }

    /** The caller has one of the driver's own objects. */
    void unwrapped(Link link) {
        if (link.handles == primary) {
            replicas.writesUnseen(new Unwrapped(link));
        }
    }

    // Records, so that one connection counts once for each reason. At the latest, each has finished when it is closed.

    private record Streaming(Link link) implements BooleanSupplier {
        @Override
        public boolean getAsBoolean() {
            return link.closed;
        }
    }

    private record Unwrapped(Link link) implements BooleanSupplier {
        @Override
        public boolean getAsBoolean() {
            return link.closed;
        }
    }
}
