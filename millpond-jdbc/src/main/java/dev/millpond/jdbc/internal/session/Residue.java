package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.ReplacementReason;
import dev.millpond.jdbc.ResetReason;
import dev.millpond.jdbc.SessionReset;
import dev.millpond.jdbc.internal.driver.Cleaner;
import dev.millpond.jdbc.internal.driver.Cleaner.Prepared;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What a holder has left in a session that JDBC's setters do not cover, and its removal. Constants given to variables
 * are left to {@link Variables}. Anything more calls for a reset, or where there is none, for a new connection.
 */
final class Residue {
    private static final int MOST_PROVISIONAL = 32;
    /** What {@link Cleaner#resetsJdbcSettings} speaks of. */
    private static final Set<Setting<?>> RESET =
            Set.of(Setting.ISOLATION, Setting.READ_ONLY, Setting.CATALOG, Setting.SCHEMA);

    /** What no holder can change without sending something. */
    private static final Set<Setting<?>> ON_SERVER = Set.of(Setting.ISOLATION, Setting.CATALOG, Setting.SCHEMA);

    private static final Pattern DROPS_PREPARED = Pattern.compile("(?i)deallocate|discard");
    private static final Pattern MAKES_OBJECTS = Pattern.compile("(?i)\\b(temp|temporary|prepare)\\b");
    private static final Pattern RELEASES_LOCK = Pattern.compile("(?i)unlock|release_");

    private final Database database;
    private final Dialect dialect;
    private final Cleaner cleaner;
    private final SqlClassifier classifier;
    private final @Nullable String initSql;
    private final @Nullable SqlTraits init;
    private final boolean resets;
    private final boolean resetsAlways;
    private final boolean undoesByName;
    /** With no reset and no catalog to ask, every procedure call would otherwise cost a login. */
    private final boolean ignoresSuspicion;

    private final LoginSettings loginSettings = new LoginSettings();

    final Variables variables;

    /** The holder has, or may have, state here that JDBC cannot restore. */
    boolean dirty;
    /** The holder has the driver's own objects, and could do anything unseen. */
    boolean unwrapped;
    /** It is dirty with more than variables, and so may have begun a transaction or changed auto-commit unseen. */
    boolean mayHaveTransaction;
    /** Settings that a rollback may have undone. */
    boolean settingsUncertain;

    /** Whether it may have sent something through them. */
    private boolean sentUnseen;

    /** Why a reset is due, or null if undoing the variables is enough. */
    private @Nullable ResetReason due;
    /** Why the session must not serve another borrower. */
    private @Nullable ReplacementReason spoiled;

    private @Nullable String blamed;
    private @Nullable String lockTakenBy;
    private Prepared prepared = Prepared.UNTOUCHED;
    /** Whether the running statement only assigns variables, which explains the server's report of a change. */
    private boolean assigning;
    /** Whether the server may report it though it leaves nothing: MySQL a {@code BEGIN}, MariaDB a {@code NOWAIT}. */
    private boolean falselyReported;

    /** Whether variables may differ from the login's though no reset is due. */
    private boolean mayHaveSetMore;
    /** Texts whose effects are not known yet, to tell afterwards which is to blame. */
    private final Set<String> provisional = new HashSet<>();

    /** Finishes the login: notes what a reset must restore, and runs the init SQL. */
    Residue(Database database, Dialect dialect, SqlClassifier classifier) throws SQLException {
        Options options = database.options;
        this.database = database;
        this.dialect = dialect;
        this.classifier = classifier;
        this.cleaner = dialect.cleaner();
        this.variables = new Variables(dialect, database.ledger);
        this.initSql = options.initSql();
        this.init = initSql == null ? null : classifier.classify(initSql);
        // A private database can be reset only by closing it, which would destroy the data.
        this.resets = options.sessionReset() != SessionReset.NEVER
                && !database.login.profile().isPrivate(dialect.embeddedUrl());
        this.resetsAlways = resets && options.sessionReset() == SessionReset.ALWAYS;
        // Rows that a holder puts in the init SQL's temporary tables go only with a reset. And undoing a search path
        // drops its prepared statements, which only a reset makes again.
        this.undoesByName = resets
                && !resetsAlways
                && (initSql == null || !MAKES_OBJECTS.matcher(initSql).find());
        this.ignoresSuspicion = dialect.syntax() != Syntax.POSTGRESQL && dialect.syntax() != Syntax.MYSQL;
        ask(() -> cleaner.noteLogin(database.login.mayRunSql()));
        if (initSql != null) {
            dialect.execute(initSql);
        }
        boolean initMayChange = init != null && (init.changesSession() || !init.sharesBatch());
        if (initMayChange) {
            ask(cleaner::noteInitSql);
        }
        if (initMayChange || cleaner.loginSetsAnything()) {
            loginSettings.ask(dialect, options);
        }
    }

    boolean initMayDraw() {
        return init != null && (init.setsInsertId() || init.isProvisional());
    }

    private interface Question {
        void ask() throws SQLException;
    }

    private void ask(Question question) throws SQLException {
        try {
            if (resets) {
                question.ask();
            }
        } catch (SQLException e) {
            if (dialect.isFatal(e) || dialect.raw.isClosed()) {
                throw e;
            }
            cleaner.giveUp("the server refused a question about the session (state " + e.getSQLState() + ")");
        } catch (RuntimeException | LinkageError e) {
            cleaner.giveUp("the driver is not as the pool expects (" + e + ")");
        }
    }

    /** Notes what a statement may do, before it is sent. */
    void note(String sql, SqlTraits traits, State actual) {
        if (traits.sharesBatch() && !falselyReported) {
            return;
        }
        falselyReported = traits.onlyControlsTransaction() || traits.limitsLockWait();
        if (traits.changesSession()) {
            mayHaveSetMore |= Variables.clash(traits.variables(), actual);
            noteChange(sql, traits, false);
        } else if (dirty && traits.changesDefinitions() && variables.assigned.contains("search_path")) {
            // With pg_temp first on the path, a plain CREATE TABLE is temporary.
            resetFor(ResetReason.SESSION_STATE, sql);
        } else if (runsEventTriggers(traits)) {
            resetFor(ResetReason.OPAQUE_SQL, sql);
        }
        mayHaveSetMore |= traits.setsLocalState() || traits.isProvisional();
        if (traits.isProvisional() && provisional.size() < MOST_PROVISIONAL) {
            provisional.add(sql);
        }
    }

    private boolean runsEventTriggers(SqlTraits traits) {
        return traits.firesEventTriggers() && cleaner.ddlRunsCode();
    }

    /** Notes what the catalog has since told of the holder's statements. Returns whether they may have left anything. */
    boolean noteJudged(SqlTraits effects) {
        if (effects.changesSession()) {
            for (String sql : provisional) {
                SqlTraits traits = classifier.classify(sql);
                if (traits.changesSession()) {
                    noteChange(sql, traits, true);
                }
            }
            noteChange(blamed == null ? "" : blamed, effects, true);
        }
        if (runsEventTriggers(effects)) {
            resetFor(ResetReason.OPAQUE_SQL, null);
        }
        provisional.clear();
        return effects.changesSession() || runsEventTriggers(effects);
    }

    private void noteChange(String sql, SqlTraits traits, boolean judged) {
        dirty = true;
        assigning = !judged && !traits.variables().isEmpty();
        if (assigning && due == null && undoesByName && variables.assign(sql, traits, !mayHaveSetMore)) {
            return;
        }
        mayHaveTransaction = true;
        if (traits.survivesReset() && resets) {
            spoiled = ReplacementReason.LASTING_CHANGE;
            blamed = sql;
        }
        if (!traits.isOpaque()) {
            resetFor(ResetReason.SESSION_STATE, sql);
        } else if (!ignoresSuspicion) {
            resetFor(ResetReason.OPAQUE_SQL, sql);
        }
        if (traits.preparesStatements() && prepared != Prepared.DROPPED) {
            prepared = DROPS_PREPARED.matcher(sql).find() ? Prepared.DROPPED : Prepared.ADDED;
        }
        if (traits.takesSessionLock()) {
            lockTakenBy = lockTakenBy == null ? sql : lockTakenBy;
        } else if (lockTakenBy != null && !judged && RELEASES_LOCK.matcher(sql).find()) {
            lockTakenBy = null;
        }
    }

    void resetFor(ResetReason reason, @Nullable String sql) {
        dirty = true;
        mayHaveTransaction = true;
        if (due == null) {
            due = reason;
            blamed = spoiled == null ? sql : blamed;
        }
    }

    /** Takes the server's word that something has changed, which could be anything. */
    void takeReport(@Nullable String sql) {
        if (cleaner.takeChangeReport(variables.assigned)) {
            resetFor(ResetReason.SERVER_REPORT, sql);
        }
    }

    /** As {@link #takeReport}, for one that came with the reply to a statement. */
    void takeStatementsReport(@Nullable Statement statement, @Nullable String sql) {
        boolean explained = falselyReported || (assigning && cleaner.reportsAssignments());
        if (assigning || falselyReported) {
            assigning = falselyReported = false;
        }
        if (cleaner.takeChangeReport(variables.assigned) && !explained && !cleaner.causesChangeReport(statement)) {
            resetFor(ResetReason.SERVER_REPORT, sql);
        }
    }

    /** The server may not know the variable, and would then refuse to undo it as well. */
    void noteFailure(@Nullable String sql) {
        if (assigning) {
            resetFor(ResetReason.SESSION_STATE, sql);
        }
    }

    @Nullable
    String changedBy() {
        return variables.assigned.isEmpty() ? blamed : variables.assignedBy;
    }

    /** Unless the holder {@code mayHaveSent} anything unseen, only the driver itself can have changed. */
    void noteUnwrapped(boolean mayHaveSent) {
        variables.noteUnfollowed("");
        dirty = true;
        mayHaveTransaction = true;
        mayHaveSetMore = true;
        unwrapped = true;
        sentUnseen |= mayHaveSent;
        if (mayHaveSent && !ignoresSuspicion) {
            resetFor(ResetReason.UNWRAPPED, null);
            prepared = prepared == Prepared.UNTOUCHED ? Prepared.ADDED : prepared;
        }
    }

    boolean isOnlyUnwrapped() {
        return unwrapped && !sentUnseen && due == null && variables.assigned.isEmpty();
    }

    void restoreDriver() throws SQLException {
        if (resets) {
            cleaner.restoreDriver();
        }
    }

    void spoil() {
        spoiled = spoiled == null ? ReplacementReason.UNFINISHED : spoiled;
    }

    boolean isSpoiled() {
        return spoiled != null;
    }

    /** Whether {@link #leave} is all that is needed before the next borrower. */
    boolean isEmpty() {
        return !(dirty || spoiled != null || settingsUncertain || resetsAlways);
    }

    /**
     * Whether anything has to be sent before the session goes back to the pool.
     *
     * @throws SQLException if only a new connection will do
     */
    boolean needsReset(State actual) throws SQLException {
        if (resetsAlways) {
            resetFor(ResetReason.ALWAYS, null);
        } else if (Variables.clash(variables.assigned, actual)) {
            resetFor(ResetReason.SETTINGS, variables.assignedBy);
        }
        if (spoiled != null) {
            boolean lasting = spoiled == ReplacementReason.LASTING_CHANGE;
            throw replace(spoiled, lasting ? "the server's reset does not undo it." : null);
        }
        if (!resets || due == null) {
            // Behind a proxy the next statement may reach another of the server's sessions.
            return !variables.assigned.isEmpty() && dialect.server().proxied();
        }
        String obstacle = dialect.isOutdated() ? "a wrapper has changed the connection beneath it" : cleaner.obstacle();
        if (obstacle != null) {
            if (lockTakenBy != null) {
                database.ledger.lockLeft(lockTakenBy);
            }
            throw replace(ReplacementReason.NO_RESET, obstacle + ".");
        }
        return true;
    }

    SQLException unfinished() {
        return replace(ReplacementReason.UNFINISHED, null);
    }

    SQLException undoFailed(SQLException failure) {
        resetFailed(failure);
        return new SessionState.Unrestorable("The session cannot be rid of an earlier borrower's settings.");
    }

    /** Without the server's message, which may quote a value. */
    private SQLException resetFailed(SQLException failure) {
        return replace(
                ReplacementReason.RESET_FAILED,
                "the reset failed (state " + failure.getSQLState() + ", error " + failure.getErrorCode() + ").");
    }

    private SQLException replace(ReplacementReason reason, @Nullable String why) {
        String advice = due == ResetReason.OPAQUE_SQL
                ? " If the routines that it calls leave nothing behind, name them in harmlessRoutines."
                : "";
        database.ledger.replaced(reason, blamed, why == null ? null : why + advice);
        return new SQLException("The session cannot be made as good as new.");
    }

    /** The state without the settings that the holder may have changed behind JDBC's back. */
    State keepWhatIsCertain(State recorded) {
        State known = recorded;
        boolean resetComes = resets && due != null && cleaner.resetsJdbcSettings();
        for (Setting<?> setting : Setting.ALL) {
            boolean exposed = unwrapped
                    && setting != Setting.AUTO_COMMIT
                    && (sentUnseen || !ON_SERVER.contains(setting))
                    && !(resetComes && RESET.contains(setting));
            if (exposed || (settingsUncertain && isUndoable(setting))) {
                known = known.unknown(setting);
            }
        }
        unwrapped = false;
        sentUnseen = false;
        settingsUncertain = false;
        return known;
    }

    static boolean isUndoable(Setting<?> setting) {
        return setting == Setting.SCHEMA || setting == Setting.CLIENT_INFO;
    }

    /** The holder has gone. */
    void leave() {
        if (assigning || mayHaveSetMore) {
            assigning = mayHaveSetMore = false;
        }
        if (dirty) {
            dirty = false;
            mayHaveTransaction = false;
            variables.leave();
            due = resets ? due : null;
        }
    }

    /** Does what {@link #needsReset} found due. Returns whether the session has forgotten its insert ids. */
    boolean reset(SessionState state, boolean hasIds) throws SQLException {
        ResetReason reason = due;
        if (reason == null) {
            variables.undoLeftovers();
            return false;
        }
        try {
            wipe(state);
        } catch (SQLException e) {
            if (dialect.isFatal(e) || dialect.raw.isClosed()) {
                throw e;
            }
            throw resetFailed(e);
        }
        if (database.loginHidesState(cleaner)) {
            throw replace(
                    ReplacementReason.NO_RESET,
                    "the DataSource runs SQL at login, whose effects a reset could lose. Move that to"
                            + " connectionInitSql.");
        }
        database.ledger.reset(reason, blamed);
        due = null;
        blamed = null;
        lockTakenBy = null;
        prepared = Prepared.UNTOUCHED;
        // Otherwise they go only when a borrower asks, since the values that sequences have cached go with them.
        return !cleaner.drawnIds().survivesReset()
                || (resetsAlways && hasIds && cleaner.drawnIds().clear());
    }

    private void wipe(SessionState state) throws SQLException {
        // A wrapper keeps its own record of these settings, which only the setters reach.
        if (cleaner.resetsJdbcSettings() && !dialect.isWrapped()) {
            for (Setting<?> setting : RESET) {
                // Changing the database first is the cheaper way.
                state.actual = setting == Setting.CATALOG ? state.actual : state.actual.with(setting, null);
            }
        }
        state.apply(State.PRISTINE);
        if (lockTakenBy != null && database.ledger.wantsToKnowOfLock(lockTakenBy) && cleaner.holdsLock(lockTakenBy)) {
            database.ledger.lockLeft(lockTakenBy);
        }
        boolean initPrepares = init != null && init.preparesStatements();
        boolean initOnlySets =
                init != null && init.changesSession() && init.changesOnlySettings() && !init.controlsTransaction();
        cleaner.reset(initPrepares ? Prepared.DROPPED : prepared, initSql, initOnlySets);
        loginSettings.tellDriver();
        cleaner.forgetChangeReport();
        variables.wiped();
    }
}
