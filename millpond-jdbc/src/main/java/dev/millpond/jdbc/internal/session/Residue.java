package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a holder has left in a session that JDBC's setters do not cover, and its removal. */
final class Residue {
    private static final int MOST_VARIABLES = 64;

    private final Dialect dialect;
    private final @Nullable String initSql;
    private final boolean initSqlPrepares;
    private final boolean initSqlOnlySets;
    private final boolean resets;
    private final boolean resetsAlways;
    private final boolean resettable;

    boolean dirty;
    /** The holder has the driver's own objects, and could do anything unseen. */
    boolean unwrapped;
    /** Settings that a rollback may have undone. */
    boolean settingsUncertain;
    /** The session must not serve another borrower. */
    boolean spoiled;

    private boolean hasPrepared;
    /** Whether the session may be dirty with more than plain settings. */
    private boolean beyondSettings;
    /** The variables that the holder has assigned by name. */
    private final Set<String> variables = new HashSet<>();
    /** Whether the running statement only assigns them, which explains the server's report of a change. */
    private boolean assigning;

    /** Finishes the login: notes what a reset must restore, and runs the init SQL. */
    Residue(Dialect dialect, SqlClassifier classifier, Options options, boolean privateDatabase) throws SQLException {
        this.dialect = dialect;
        this.initSql = options.initSql();
        this.initSqlPrepares = initSql != null && classifier.classify(initSql).preparesStatements();
        this.initSqlOnlySets = initSql == null || classifier.classify(initSql).changesOnlySettings();
        // Such a session can be reset only by closing it, which would destroy the data.
        this.resets = options.sessionReset() != SessionReset.NEVER && !privateDatabase;
        this.resetsAlways = resets && options.sessionReset() == SessionReset.ALWAYS;
        runInitSql();
        this.resettable = dialect.cleaner().canReset();
    }

    void note(SqlTraits traits) {
        if (hasVariables() && traits.hasSeveralStatements()) {
            noteUnreported();
        }
        if (traits.changesSession()) {
            assigning = !traits.variables().isEmpty();
            dirty = true;
            beyondSettings |= !traits.changesOnlySettings() || variables.size() > MOST_VARIABLES;
            if (!beyondSettings) {
                variables.addAll(traits.variables());
            }
            hasPrepared |= traits.preparesStatements();
            spoiled |= traits.survivesReset() && resets;
        }
    }

    /** Notes the server's word that something has changed, which could be anything. */
    void noteReport(boolean changed) {
        dirty |= changed;
        beyondSettings |= changed;
    }

    /** As {@link #noteReport}, for a report that came with the reply to a statement. */
    void noteStatementsReport(boolean changed) {
        if (assigning) {
            assigning = false;
            // A server that does not report an assignment reports nothing.
            beyondSettings |= !changed;
        } else if (changed) {
            noteReport(true);
        }
    }

    /** Notes a call that the server's reports do not cover. If a reset is due anyway, it had better be whole. */
    void noteUnreported() {
        beyondSettings = true;
    }

    boolean hasVariables() {
        return dirty && !variables.isEmpty();
    }

    void noteUnwrapped() {
        noteReport(true);
        unwrapped = true;
        hasPrepared = true;
    }

    boolean isEmpty() {
        return !(dirty || spoiled || settingsUncertain || resetsAlways);
    }

    /**
     * Whether a reset is due.
     *
     * @throws SQLException if only a new connection will do
     */
    boolean needsReset() throws SQLException {
        boolean due = resetsAlways || (resets && dirty);
        if (spoiled || (due && (!resettable || dialect.isOutdated()))) {
            throw new SQLException("The session cannot be made as good as new.");
        }
        return due;
    }

    /** The state without the settings that the holder may have changed behind JDBC's back. */
    State keepWhatIsCertain(State recorded) {
        State known = recorded;
        for (Setting<?> setting : Setting.ALL) {
            if (setting != Setting.AUTO_COMMIT && (unwrapped || (settingsUncertain && isUndoable(setting)))) {
                known = known.unknown(setting);
            }
        }
        assigning = false;
        unwrapped = false;
        settingsUncertain = false;
        return known;
    }

    static boolean isUndoable(Setting<?> setting) {
        return setting == Setting.SCHEMA || setting == Setting.CLIENT_INFO;
    }

    /** Call outside a transaction, with auto-commit on. Returns whether more than settings was cleared. */
    boolean reset() throws SQLException {
        boolean whole = beyondSettings
                || resetsAlways
                || !initSqlOnlySets
                || !dialect.cleaner().resetSettings(variables);
        if (whole) {
            dialect.cleaner().reset(hasPrepared || initSqlPrepares);
        }
        runInitSql();
        dialect.cleaner().takeChangeReport();
        dirty = false;
        hasPrepared = false;
        beyondSettings = false;
        variables.clear();
        return whole;
    }

    private void runInitSql() throws SQLException {
        if (initSql != null) {
            dialect.execute(initSql);
        }
    }
}
