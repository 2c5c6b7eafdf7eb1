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
import java.util.List;
import java.util.Locale;
import java.util.Objects;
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
    final Commits commits;
    private final Replicas replicas;
    private final Handles primary;
    private final List<Handles> onReplicas;

    Placement(Replicas replicas, Handles primary) {
        this.replicas = replicas;
        this.commits = new Commits(replicas);
        this.primary = primary;
        this.onReplicas = replicas.all().stream()
                .map(replica -> new Handles(primary, this, replica))
                .toList();
    }

    /** Runs a statement on the server where it belongs. */
    <R extends @Nullable Object> R run(StatementLink<?> statement, String sql, boolean query, Sockets.DriverCall<R> run)
            throws SQLException {
        R result = placeAndRun(statement, sql, query, run);
        commits.afterStatement(statement, sql);
        return result;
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
            if (link.handles.replica instanceof Replica held && traits.namesObjects() && !Ties.keepsSnapshot(link)) {
                awaitFresh(link, held);
            }
            return run.call();
        }
        statement.forgetResults();
        statement.settle();
        if (traits.controlsTransaction() && Ties.endsSnapshot(link, sql)) {
            // It has only read. The statement runs on the primary, so no next snapshot can begin here unchecked.
            link.rollback();
        }
        if (link.handles != primary) {
            // The replica may be behind by now, and its session is in the caller's use.
            traits = EarlyLookup.judge(primary.database, sql, traits);
            if (!Ties.canLeaveReplica(link)) {
                traits = EarlyLookup.judgeFor(link.handles.database, sql, traits);
            }
        }
        boolean judged = link.handles == primary || !traits.isProvisional();
        place(link, query && judged && isPlain(traits) && isPlain(statement), sql, traits);
        if (!(link.handles.replica instanceof Replica replica)) {
            return run.call();
        }
        // A failure takes the transaction's open results with it.
        boolean unseen = Ties.canLeaveReplica(link)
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

    /** Before a query, which may be the driver's own, for metadata or a LOB. */
    void beforeQuery(Link link) throws SQLException {
        if (link.handles.replica instanceof Replica held && (!Ties.keepsSnapshot(link) || Ties.mayLackSnapshot(link))) {
            stayIfFresh(link, held);
        }
    }

    /** Before a call other than a statement, which may begin a transaction and take its snapshot. */
    void beforeSetting(Link link) throws SQLException {
        if (link.session instanceof Session held
                && !link.wanted.autoCommit()
                && held.dialect.settingsJoinTransaction()
                && Ties.isolation(link) > Connection.TRANSACTION_READ_COMMITTED) {
            beforeQuery(link);
        }
    }

    /** Before something that ties the connection to its session. */
    void preferPrimary(Link link) throws SQLException {
        if (link.handles != primary && !link.closed && Ties.canLeaveReplica(link)) {
            leaveReplica(link);
        }
    }

    /** As {@link #preferPrimary}, and also out of a transaction that has no snapshot yet. Only the server can tell that. */
    void seekPrimary(Link link) throws SQLException {
        preferPrimary(link);
        if (link.handles != primary && !link.closed && !Ties.isDirty(link) && Ties.isEmpty(link)) {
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
                Ties.refuseUnlessHarmless(link, held, traits);
            }
            beforeQuery(link);
            if (traits.controlsTransaction() && Ties.beginsAnew(link, sql)) {
                if (sql.toLowerCase(Locale.ROOT).contains("snapshot")) {
                    // WITH CONSISTENT SNAPSHOT takes it at once.
                    awaitFresh(link, held);
                }
                link.history().awaitsSnapshot = true;
                link.history().hidesSnapshot = primary.database.login.profile().syntax() == Syntax.MYSQL;
            }
            if (plain && traits.isDataStatement() && link.historyIfAny() instanceof History history) {
                history.awaitsSnapshot = false;
            }
            return;
        }
        preferPrimary(link);
        if (link.session != null && link.session.inTransaction()) {
            return;
        }
        if (!fits || !Ties.canLeavePrimary(link)) {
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
        } else if (!Ties.keepsSnapshot(link)
                || Ties.awaitsSnapshot(link)
                || (Ties.isDirty(link) && Ties.isEmpty(link))) {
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

    /** MySQL's driver changes the session to run a statement in the catalog that it was made in. */
    private static boolean isPlain(StatementLink<?> statement) {
        return statement.kind != Results.UPDATABLE
                && Objects.equals(statement.madeUnder.get(Setting.CATALOG), statement.link.wanted.get(Setting.CATALOG));
    }

    private boolean servesIsolation(Link link) {
        return primary.database.login.profile().replicaServes(Ties.isolation(link));
    }

    /** It stays after all if the catalog now shows that one of its reads changed the session. */
    private void leaveReplica(Link link) throws SQLException {
        if (link.session instanceof Session held && (link.holdingChildren > 0 || held.inTransaction())) {
            if (held.inTransaction() && held.dialect.lobs() == Lobs.IN_TRANSACTION) {
                // The caller's transaction goes on, and its LOBs with it, even if nothing begins one on the primary.
                DeferredBegin.noteRead(link);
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
        commits.mayHaveCommitted(link);
        if (!link.isOutermost()) {
            return;
        }
        commits.noteEndOfStream(link);
        Ties.forgetEndedTransaction(link);
        if (link.handles != primary
                && link.session instanceof Session held
                && held.isDirty()
                && !held.inTransaction()) {
            link.history().awaitsSnapshot = true;
        }
        Sharing.share(link);
        // At once when it stops being read-only, since what is bound for a write may not be kept for binding again.
        // And at a level that a standby refuses even for the driver's own queries.
        if (link.handles != primary && (link.session == null || !link.readOnlyWanted() || !servesIsolation(link))) {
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
}
