package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.ResetReason;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The variables that holders have given constants to, as in {@code SET app.tenant = 'a'}.
 *
 * <p>They stay when the holder goes, as leftovers. If the next one begins by assigning the same variables, there is
 * nothing to undo. Whatever else it sends is preceded by {@link #undoLeftovers}.
 *
 * <p>On PostgreSQL a rollback undoes a {@code SET}, which would bring the leftover back. So an assignment that would
 * begin a transaction is sent ahead of it, and a rollback turns the holder's own value into a leftover instead.
 */
final class Variables {
    /** Inside a transaction, PostgreSQL lets no procedure commit. */
    private static final Pattern STAYS_IN_TRANSACTION = Pattern.compile(
            "[\\s{]*+(savepoint|release|begin|start|call|rollback\\s++((work|transaction)\\s++)?to)\\b[^;]*+[\\s;]*+",
            Pattern.CASE_INSENSITIVE);

    private static final Pattern COMMIT =
            Pattern.compile("\\s*(commit|end)(\\s+(work|transaction))?[\\s;]*", Pattern.CASE_INSENSITIVE);

    private final Dialect dialect;
    private final Ledger ledger;

    /** By the present holder. */
    final Set<String> assigned = new HashSet<>();

    @Nullable
    String assignedBy;

    private final Set<String> leftovers = new HashSet<>();
    /** Sent ahead of the holder's present transaction. */
    private final Set<String> ahead = new HashSet<>();

    /** The variables that the driver has set for calls, each with the number of the borrower whose value it holds. */
    private final Map<String, Long> outParameters = new HashMap<>();

    /** Read before every call, so kept out of the set. */
    boolean hasLeftovers;

    boolean hasAhead;

    Variables(Dialect dialect, Ledger ledger) {
        this.dialect = dialect;
        this.ledger = ledger;
    }

    /** Notes an assignment before it is sent. Returns false if it takes a reset to undo. */
    boolean assign(String sql, SqlTraits traits, boolean asAtLogin) {
        try {
            if (!dialect.cleaner().canUndo(traits.variables(), asAtLogin)) {
                return false;
            }
        } catch (SQLException e) {
            // If the session is lost, the statement itself is about to say so.
            return false;
        }
        assigned.addAll(traits.variables());
        assignedBy = sql;
        return true;
    }

    /** Whether the statement does nothing but overwrite leftovers. */
    boolean areOverwrittenBy(SqlTraits traits) {
        return !traits.variables().isEmpty() && leftovers.containsAll(traits.variables());
    }

    /** Sends a statement that {@linkplain #areOverwrittenBy overwrites leftovers}. */
    <R> R overwrite(SqlTraits traits, boolean autoCommit, Cancellation cancellation, Sockets.DriverCall<R> send)
            throws SQLException {
        boolean goesAhead = !autoCommit && dialect.settingsJoinTransaction();
        try {
            R result = goesAhead ? withAutoCommit(send) : send.call();
            leftovers.removeAll(traits.variables());
            hasLeftovers = !leftovers.isEmpty();
            if (goesAhead) {
                ahead.addAll(traits.variables());
                hasAhead = true;
            }
            return result;
        } catch (SQLException e) {
            if (cancellation.requested || dialect.isFatal(e) || dialect.raw.isClosed()) {
                throw e;
            }
            // A leftover may be to blame, and a failure has to abort the transaction. Constants can be assigned twice.
            undoLeftovers();
            return send.call();
        }
    }

    private <R> R withAutoCommit(Sockets.DriverCall<R> send) throws SQLException {
        dialect.raw.setAutoCommit(true);
        try {
            return send.call();
        } finally {
            if (!dialect.raw.isClosed()) {
                dialect.raw.setAutoCommit(false);
            }
        }
    }

    /** Notes a statement that is about to begin, end or subdivide the transaction. */
    void noteControl(String sql) {
        boolean commits = COMMIT.matcher(sql).matches();
        if (commits ? dialect.isAborted() : Transactions.isRollback(sql)) {
            transactionEnded(false);
        } else if (!commits) {
            noteUnfollowed(sql);
        }
    }

    /** In doubt the holder keeps its value, since the login's may give more rights. */
    void noteUnfollowed(String sql) {
        if (hasAhead && !STAYS_IN_TRANSACTION.matcher(sql).matches()) {
            transactionEnded(true);
        }
    }

    /** A commit that fails has rolled back. */
    void noteAnswer(@Nullable String sql, boolean succeeded) {
        if (hasAhead && sql != null && COMMIT.matcher(sql).matches()) {
            transactionEnded(succeeded);
        }
    }

    void transactionEnded(boolean committed) {
        if (hasAhead) {
            hasLeftovers |= !committed && leftovers.addAll(ahead);
            ahead.clear();
            hasAhead = false;
        }
    }

    /** MySQL's catalog shows only what the present role may use, which is what the holder has used. */
    boolean revealCatalog() {
        return dialect.syntax() == Syntax.MYSQL && leftovers.contains("role");
    }

    /** If this fails, the leftovers remain. */
    void undoLeftovers() throws SQLException {
        if (hasLeftovers) {
            dialect.cleaner().undo(leftovers);
            dialect.cleaner().forgetChangeReport();
            ledger.reset(ResetReason.SETTINGS, assignedBy);
            leftovers.clear();
            hasLeftovers = false;
        }
    }

    void noteCall(Statement call, long borrower) {
        for (String name : dialect.cleaner().outParameters(call)) {
            outParameters.put(name, borrower);
        }
    }

    /** They stay until something may read them, so that a call costs no more than it must. */
    void emptyOutParameters(long borrower) throws SQLException {
        if (outParameters.isEmpty()) {
            return;
        }
        var others = new HashMap<>(outParameters);
        others.values().removeIf(owner -> owner == borrower);
        if (!others.isEmpty()) {
            dialect.cleaner().empty(others.keySet());
            dialect.cleaner().forgetChangeReport();
            outParameters.keySet().removeAll(others.keySet());
        }
    }

    /** Whether a JDBC setter has set one of these too, which then neither has the login's value nor should get it. */
    static boolean clash(Set<String> names, State actual) {
        return (names.contains("search_path") && isSet(actual, Setting.SCHEMA))
                || (names.contains("application_name") && isSet(actual, Setting.CLIENT_INFO));
    }

    private static boolean isSet(State state, Setting<?> setting) {
        return state.get(setting) != null || state.isUnknown(setting);
    }

    /** Whether going from one state to the other sends what a leftover could affect, or be affected by. */
    static boolean mayClash(State from, State to) {
        return differ(from, to, Setting.SCHEMA)
                || differ(from, to, Setting.CATALOG)
                || differ(from, to, Setting.CLIENT_INFO);
    }

    private static boolean differ(State from, State to, Setting<?> setting) {
        return from.isUnknown(setting) || !Objects.equals(from.get(setting), to.get(setting));
    }

    void leave() {
        transactionEnded(true);
        leftovers.addAll(assigned);
        hasLeftovers = !leftovers.isEmpty();
        assigned.clear();
    }

    void wiped() {
        outParameters.clear();
        leftovers.clear();
        hasLeftovers = false;
    }
}
