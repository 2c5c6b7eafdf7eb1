package dev.millpond.jdbc.internal.driver;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Sees that a session has changed, and makes it as good as new. This class is the behaviour for a database that offers
 * neither; each known one overrides what it can do better.
 */
public class Cleaner {
    Cleaner() {}

    /** Notes what {@link #reset} must restore. Called once, before the init SQL. */
    public void noteLoginState() throws SQLException {}

    /** Whether {@link #reset} provably gives a session as good as a new one. */
    public boolean canReset() {
        return false;
    }

    /** Called outside a transaction, with auto-commit on. */
    public void reset(boolean dropPrepared) throws SQLException {
        throw new SQLException("This database has no way to reset a session.");
    }

    /**
     * A cheaper {@link #reset} for a session in which only settings changed. Returns false if there is none.
     *
     * @param variables the settings that changed, where the classifier names them
     */
    public boolean resetSettings(Set<String> variables) throws SQLException {
        return false;
    }

    /** Whether the server has reported a change to the session, since the last call of this method. */
    public boolean takeChangeReport() {
        return false;
    }

    /** Whether the driver runs this statement in a way that the server reports as a change, though none lasts. */
    public boolean causesChangeReport(@Nullable Statement statement) {
        return false;
    }

    /** Whether the server's report on this statement may come late, or be mistaken for the driver's doing. */
    public final boolean mayHideChangeReport(@Nullable Statement statement) {
        try {
            return statement == null || statement.getFetchSize() != 0 || causesChangeReport(statement);
        } catch (SQLException e) {
            return true;
        }
    }

    /** Makes {@code LAST_INSERT_ID()} and its kin answer as in a new session, if that can be done. */
    public boolean clearInsertIds() throws SQLException {
        return false;
    }

    /** False if asking for the last id would quietly give the answer of a session that has made none. */
    public boolean hasInsertId() throws SQLException {
        return true;
    }
}
