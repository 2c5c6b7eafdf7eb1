package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Sees that a session has changed, and makes it as good as new. This class is the behaviour for a database that offers
 * neither; each known one overrides what it can do better.
 *
 * <p>There are two ways back. {@link #undo} gives named variables the values that they had at login, and touches nothing
 * else. {@link #reset} is for changes that have no name: it wipes the session and restores what the login had set, so
 * it is refused where that cannot be listed.
 */
public class Cleaner {
    /** How much of a session's prepared statements a reset has to look at. */
    public enum Prepared {
        UNTOUCHED,
        /** SQL may have made some of its own. */
        ADDED,
        /** SQL may have dropped the driver's. */
        DROPPED
    }

    /** Logs in once more, in the same way as for this session. */
    public interface Relogin {
        Connection connect() throws SQLException;
    }

    /** Why {@link #reset} would not give a new login's state, or null if it would. */
    @Nullable
    String obstacle = "the database or its driver has no way to reset a session";

    /** Whether the login or the init SQL may have set any variable, so that its value has to be asked for. */
    boolean loginSetsAnything;

    boolean ddlRunsCode;

    /** For each variable that can be undone, its value at login as SQL. */
    final Map<String, String> atLogin = new HashMap<>();

    Cleaner() {}

    /**
     * Notes what must be restored. Called once, before the init SQL, and only if sessions are ever cleaned.
     *
     * @param mayHaveRunSql whether the connection came through code of the user's
     */
    public void noteLogin(boolean mayHaveRunSql) throws SQLException {}

    /** Whether the server had triggers on DDL at the login. */
    public final boolean ddlRunsCode() {
        return ddlRunsCode;
    }

    /** Called once, after init SQL that changes the session. */
    public void noteInitSql() throws SQLException {
        loginSetsAnything = true;
        atLogin.clear();
    }

    public final boolean loginSetsAnything() {
        return loginSetsAnything;
    }

    /** Whether it is certain that the session still had {@link Dialect#DEFAULT_SCHEMA} once it was set up. */
    public boolean beganInDefaultSchema() {
        return false;
    }

    /** Gives up resetting, because the server refused a question. */
    public final void giveUp(String why) {
        obstacle = why;
        loginSetsAnything = true;
    }

    public final @Nullable String obstacle() {
        return obstacle;
    }

    /** Whether the user's code sets, at each login, what a reset would lose unseen. Called after a reset. */
    public boolean loginHidesState(Relogin relogin) throws SQLException {
        return false;
    }

    /**
     * Gets ready to undo assignments that are about to be made. Returns false if it cannot.
     *
     * @param asAtLogin whether variables not seen before still have the login's values
     */
    public final boolean canUndo(Set<String> variables, boolean asAtLogin) throws SQLException {
        for (String name : variables) {
            if (!atLogin.containsKey(name)) {
                String value = asAtLogin || !loginSetsAnything ? loginValue(name) : null;
                if (value == null) {
                    return false;
                }
                atLogin.put(name, value);
            }
        }
        return true;
    }

    /** What {@link #undo} is to give the variable, or null if it cannot be undone. Opens no transaction. */
    @Nullable
    String loginValue(String name) throws SQLException {
        return null;
    }

    /** Undoes what {@link #canUndo} has accepted. Opens no transaction. */
    public void undo(Set<String> variables) throws SQLException {
        throw new SQLException("This database has no way to undo a setting.");
    }

    /**
     * Wipes the session, and runs the init SQL. Called outside a transaction, with auto-commit on.
     *
     * @param onlySets whether the init SQL only changes settings
     */
    public void reset(Prepared prepared, @Nullable String initSql, boolean onlySets) throws SQLException {
        throw new SQLException("This database has no way to reset a session.");
    }

    /** Whether {@link #restoreDriver} is all that an unwrapped connection needs if nothing was sent through it. */
    public boolean restoresDriver() {
        return false;
    }

    /** Puts back the options that only the driver's own interface can change. Sends nothing. */
    public void restoreDriver() throws SQLException {}

    /** Whether {@link #reset} restores the isolation, read-only mode, catalog and schema, in the driver's record too. */
    public boolean resetsJdbcSettings() {
        return false;
    }

    /** The variables, as SQL, that the driver itself sets to run this call. */
    public List<String> outParameters(Statement call) {
        return List.of();
    }

    /** Empties variables that {@link #outParameters} has named. */
    public void empty(Collection<String> variables) throws SQLException {}

    public DrawnIds drawnIds() {
        return DrawnIds.NONE;
    }

    /** Whether the session still holds a lock that this SQL took. May release it. */
    public boolean holdsLock(String takenBy) throws SQLException {
        return false;
    }

    /**
     * Whether the server has reported a change to the session since it was last asked.
     *
     * @param assigned variables that are known to have changed
     */
    public boolean takeChangeReport(Set<String> assigned) {
        return false;
    }

    /** Drops the report of what the pool itself has just changed. */
    public void forgetChangeReport() {
        takeChangeReport(Set.of());
    }

    /** Whether the server reports every assignment as a change, without saying of what. */
    public boolean reportsAssignments() {
        return false;
    }

    /** Whether the driver runs this statement in a way that the server reports as a change, though none lasts. */
    public boolean causesChangeReport(@Nullable Statement statement) {
        return false;
    }
}
