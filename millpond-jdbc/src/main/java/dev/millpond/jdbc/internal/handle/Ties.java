package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What keeps a connection on the server where it is, and what it cannot run while a replica has it. See {@link Placement}. */
final class Ties {
    /** A text that ends a transaction, or else begins one. */
    private static final Pattern BOUNDARY = Pattern.compile("(?is)(?:\\s|/\\*.*?\\*/|(?:--|#).*?\\n)*+"
            + "(?:(?<end>commit|end|abort|rollback(?!\\s+(?:\\w+\\s+)?to\\b))|begin|start)\\b"
            + "(?<chain>.*\\bchain\\b)?");

    private Ties() {}

    /** On MySQL, beginning a transaction commits the one that is open. */
    static boolean endsSnapshot(Link link, String sql) {
        if (link.handles.replica == null
                || !keepsSnapshot(link)
                || !(link.session instanceof Session held)
                || held.isDirty()) {
            return false;
        }
        Matcher boundary = BOUNDARY.matcher(sql);
        return boundary.lookingAt() && (boundary.group("end") != null || held.dialect.syntax() == Syntax.MYSQL);
    }

    /** Whether it ends the transaction and begins the next, so that the pool never sees the session without one. */
    static boolean beginsAnew(Link link, String sql) {
        Matcher boundary = BOUNDARY.matcher(sql);
        return boundary.lookingAt()
                && (boundary.group("end") != null
                        ? boundary.group("chain") != null
                        : link.session instanceof Session held && held.dialect.syntax() == Syntax.MYSQL);
    }

    /** A transaction counts as open after SQL has ended it in a changed session, and before it has touched a table. */
    static boolean mayLackSnapshot(Link link) {
        return (link.session instanceof Session held && held.transactionMayBeEmpty()) || awaitsSnapshot(link);
    }

    static boolean awaitsSnapshot(Link link) {
        return link.historyIfAny() instanceof History history && (history.awaitsSnapshot || history.hidesSnapshot);
    }

    static boolean isEmpty(Link link) throws SQLException {
        if (!(link.session instanceof Session held)) {
            return false;
        }
        long stamp = held.lastStamp();
        try {
            return held.transactionIsEmpty();
        } catch (SQLException e) {
            throw link.failed(e);
        } finally {
            if (held.lastStamp() != stamp) {
                link.mark(Link.OWNS_FOUND_ROWS, false);
            }
        }
    }

    static boolean isDirty(Link link) {
        return link.session instanceof Session held && held.isDirty();
    }

    /**
     * The server refuses writes, so what only may write is left to it. But a lock on a replica excludes nobody, MySQL's
     * locking reads pass the snapshot by, and a text of several statements could take a new snapshot.
     */
    static void refuseUnlessHarmless(Link link, Replica held, SqlTraits traits) throws SQLException {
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

    /** Call before the level changes. On MariaDB and MySQL, a transaction that is open keeps the one that it has. */
    static void keepIsolation(Link link) {
        if (link.handles.replica != null && link.session instanceof Session held && held.inTransaction()) {
            link.history().isolation = isolation(link);
        }
    }

    static void forgetEndedTransaction(Link link) {
        if (link.historyIfAny() instanceof History history
                && (history.isolation != null || history.hidesSnapshot)
                && !(link.session instanceof Session held && held.inTransaction())) {
            history.isolation = null;
            history.hidesSnapshot = false;
        }
    }

    static int isolation(Link link) {
        if (link.historyIfAny() instanceof History history && history.isolation instanceof Integer kept) {
            return kept;
        }
        Integer level = link.wanted.get(Setting.ISOLATION);
        level = level != null ? level : link.handles.database.initial(Setting.ISOLATION);
        return level != null ? level : Connection.TRANSACTION_REPEATABLE_READ;
    }

    /** A transaction that has failed sees nothing newer either. */
    static boolean keepsSnapshot(Link link) {
        return link.session instanceof Session held
                && held.inTransaction()
                && (isolation(link) > Connection.TRANSACTION_READ_COMMITTED || held.dialect.isAborted());
    }

    static boolean canLeaveReplica(Link link) {
        return !(isDirty(link) || keepsSnapshot(link));
    }

    static boolean canLeavePrimary(Link link) {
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
}
