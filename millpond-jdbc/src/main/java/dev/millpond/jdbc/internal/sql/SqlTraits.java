package dev.millpond.jdbc.internal.sql;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;

/** What a text of SQL may do. Each trait holds if it holds for any statement of the text. Immutable. */
public final class SqlTraits {
    static final long CHANGES_SESSION = 1;
    static final long SURVIVES_RESET = 1L << 1;
    static final long PREPARES = 1L << 2;
    static final long CONTROLS_TRANSACTION = 1L << 3;
    static final long WRITES = 1L << 4;
    static final long SETS_ID = 1L << 5;
    static final long READS_ID = 1L << 6;
    static final long READS_ROW_COUNT = 1L << 7;
    static final long LEAVES_ROW_COUNT = 1L << 8;

    /** Harmless in itself, but not safe to join to other callers' statements. */
    static final long ALONE = 1L << 9;

    static final long SEVERAL = 1L << 10;

    /** Changes more of the session than its ordinary settings. */
    static final long BEYOND_SETTINGS = 1L << 11;

    /** The change to the session is there to be read, and not only suspected. */
    static final long PLAIN = 1L << 12;

    static final long LOCAL_STATE = 1L << 13;
    static final long SESSION_LOCK = 1L << 14;
    static final long DEPENDS_ON_SESSION = 1L << 15;
    static final long TRANSACTION_TIME = 1L << 16;
    static final long CHANGES_DEFINITIONS = 1L << 17;
    static final long OTHER_VERB = 1L << 18;

    /** The catalog has yet to answer for it, or to confirm an old answer. */
    static final long PROVISIONAL = 1L << 19;

    /** Calls a routine that has never been looked up. */
    static final long UNSEEN = 1L << 20;

    /** DDL that may change what other statements do. */
    static final long REDEFINES = 1L << 21;

    /** DDL for a routine, a trigger, a view or their kin. */
    static final long DEFINES_CODE = 1L << 22;

    static final long TRANSACTION_LOCK = 1L << 23;
    /** Sets the last id by hand, or asks for an id after something of its own that may not have drawn one. */
    static final long HANDLES_ID = 1L << 24;
    /** Names the user variables in which MySQL's driver passes OUT parameters, or lists them all. */
    static final long READS_OUT_PARAMETERS = 1L << 25;
    /** DDL after which the catalog may no longer show what an earlier statement ran. */
    static final long REMOVES = 1L << 26;
    /** What the server treats as DDL, beside that which changes definitions. */
    static final long OTHER_DDL = 1L << 27;
    /** Uses a table or a view that has never been looked up. */
    static final long UNSEEN_RELATION = 1L << 28;
    /** May commit an open transaction in passing, as BEGIN and unseen code can on MySQL. */
    static final long MAY_COMMIT = 1L << 29;
    /** Runs code that asks for {@code ROW_COUNT()} before it has written anything. */
    static final long CODE_READS_ROW_COUNT = 1L << 30;
    /** Replaces what {@code FOUND_ROWS()} gives. On SQLite that is {@code changes()}, which only a write replaces. */
    static final long FINDS_ROWS = 1L << 31;

    static final long READS_FOUND_ROWS = 1L << 32;
    /** Asks for the warnings of a statement before this text. */
    static final long READS_WARNINGS = 1L << 33;
    /** Asks for warnings at all. On MariaDB they outlast statements that use no table. */
    static final long SHOWS_WARNINGS = 1L << 34;
    /** Keeps a question for an id in a definition, such as a default or a view. */
    static final long STORES_QUESTION = 1L << 35;

    static final long SETS_TRANSACTION = 1L << 36;
    static final long LOCKS_TABLE = 1L << 37;
    static final long ASKS_LOCKS = 1L << 38;
    static final long LIMITS_LOCK_WAIT = 1L << 39;
    /** See {@link Generators}. */
    static final long GENERATES_IDS = 1L << 40;
    /** Reads what a replica lacks, or has its own of: sequences, unlogged tables, the log's position, statistics. */
    static final long UNREPLICATED = 1L << 41;

    static final long READS_LAST_STATEMENT = READS_ROW_COUNT | READS_FOUND_ROWS | READS_WARNINGS;

    /** What fires event triggers on PostgreSQL, and commits on most other servers. */
    static final long DDL = CHANGES_DEFINITIONS | OTHER_DDL;

    /** What a routine that the user vouches for does not have. */
    static final long SESSION_EFFECTS =
            CHANGES_SESSION | SURVIVES_RESET | PREPARES | BEYOND_SETTINGS | PLAIN | SESSION_LOCK;

    /** True of a text, but not of a statement that merely leads to it. */
    private static final long OF_THE_TEXT = ALONE
            | SEVERAL
            | OTHER_VERB
            | READS_LAST_STATEMENT
            | FINDS_ROWS
            | SHOWS_WARNINGS
            | STORES_QUESTION
            | SETS_TRANSACTION
            | LOCKS_TABLE
            | LIMITS_LOCK_WAIT
            | GENERATES_IDS;

    static final long LOCAL = LOCAL_STATE | WRITES;
    static final long SETTING = CHANGES_SESSION | PLAIN | WRITES;
    static final long DIRTY = SETTING | BEYOND_SETTINGS;
    static final long PERMANENT = DIRTY | SURVIVES_RESET;

    /** Code that cannot be seen, or text that is not understood. */
    static final long OPAQUE = CHANGES_SESSION | BEYOND_SETTINGS | WRITES | PREPARES | SETS_ID | MAY_COMMIT;

    private final long bits;
    private final int parameters;
    private final int end;
    private final boolean namesRelation;

    private final Set<String> variables;

    private final List<Reference> references;

    SqlTraits(long bits, int parameters, int end, List<Reference> references) {
        this(bits, parameters, end, references, Set.of());
    }

    private SqlTraits(long bits, int parameters, int end, List<Reference> references, Set<String> variables) {
        this.references = references;
        this.variables = variables;
        this.bits = bits;
        this.parameters = parameters;
        this.end = end;
        boolean any = false;
        for (Reference reference : references) {
            any |= reference.name().kind() == Name.Kind.RELATION;
        }
        this.namesRelation = any;
    }

    /** These traits, no longer provisional, with the effects that one lookup has found. */
    public SqlTraits judged(SqlTraits effects) {
        return changed(effects.bits, PROVISIONAL | UNSEEN_RELATION);
    }

    SqlTraits changed(long added, long removed) {
        return new SqlTraits((bits & ~removed) | added, parameters, end, references, variables);
    }

    /** Whether it leaves state beyond the transaction, or is not recognised. */
    public boolean changesSession() {
        return (bits & CHANGES_SESSION) != 0;
    }

    /** Whether a change to the session is only suspected, because of a verb or a routine that cannot be seen into. */
    public boolean isOpaque() {
        return (bits & (CHANGES_SESSION | PLAIN)) == CHANGES_SESSION;
    }

    /** Whether it sets something, or takes a lock by name, that lasts until the transaction ends. */
    public boolean setsLocalState() {
        return (bits & LOCAL_STATE) != 0;
    }

    /** Whether it takes a lock that outlasts the transaction. */
    public boolean takesSessionLock() {
        return (bits & SESSION_LOCK) != 0;
    }

    /** Whether it takes a lock by name, for however long, or asks who has one. Each server has locks of its own. */
    public boolean usesNamedLock() {
        return (bits & (SESSION_LOCK | TRANSACTION_LOCK | ASKS_LOCKS)) != 0;
    }

    /** Whether it reads something that replication does not copy exactly. */
    public boolean readsUnreplicated() {
        return (bits & UNREPLICATED) != 0;
    }

    /** Whether no replica may run it. */
    public boolean needsPrimary() {
        return writes() || usesNamedLock() || readsUnreplicated();
    }

    /** Whether it names a table, a view or a user's routine. */
    public boolean namesObjects() {
        return !references.isEmpty();
    }

    /** Whether it reads, writes or locks a table or a view. */
    public boolean usesRelation() {
        return namesRelation && !changesDefinitions();
    }

    /** The tables and views that it names, without their schemas. */
    public List<String> relations() {
        return references.stream()
                .map(Reference::name)
                .filter(name -> name.kind() == Name.Kind.RELATION)
                .map(Name::text)
                .toList();
    }

    /** Whether its answer depends on which transaction or backend runs it, other than through the time. */
    public boolean dependsOnSession() {
        return (bits & DEPENDS_ON_SESSION) != 0;
    }

    /** Whether it asks when its transaction began, as PostgreSQL's {@code now()} does. */
    public boolean usesTransactionTime() {
        return (bits & TRANSACTION_TIME) != 0;
    }

    /** Whether it creates, alters, renames or drops something. */
    public boolean changesDefinitions() {
        return (bits & CHANGES_DEFINITIONS) != 0;
    }

    /** Whether it would fire PostgreSQL's event triggers. */
    public boolean firesEventTriggers() {
        return (bits & DDL) != 0;
    }

    /** Whether it may commit without saying so, on a server whose DDL and procedures can. */
    public boolean mayCommitImplicitly() {
        return (bits & (DDL | MAY_COMMIT)) != 0 || (controlsTransaction() && !onlyControlsTransaction());
    }

    /** Whether every statement of it is a query, or inserts, updates, deletes, replaces or merges rows. */
    public boolean isDataStatement() {
        return (bits & OTHER_VERB) == 0;
    }

    /** Whether the catalog has yet to say what its tables and routines do. It then shares no batch. */
    public boolean isProvisional() {
        return (bits & PROVISIONAL) != 0;
    }

    /** Whether all that it changes in the session is its {@link #variables}, or what PostgreSQL's RESET ALL undoes. */
    public boolean changesOnlySettings() {
        return (bits & BEYOND_SETTINGS) == 0;
    }

    /** The MySQL variables that it gives constants to, if it does nothing else. */
    public Set<String> variables() {
        return variables;
    }

    /** Whether it changes something that the server's own session reset does not undo. */
    public boolean survivesReset() {
        return (bits & SURVIVES_RESET) != 0;
    }

    /** Whether it may create or drop SQL-level prepared statements. */
    public boolean preparesStatements() {
        return (bits & PREPARES) != 0;
    }

    /** Whether it begins, ends or subdivides a transaction in so many words. A procedure may do so unseen. */
    public boolean controlsTransaction() {
        return (bits & CONTROLS_TRANSACTION) != 0;
    }

    /** Whether it does that, or runs something unseen that may. */
    public boolean mayEndTransaction() {
        return (bits & (CONTROLS_TRANSACTION | CHANGES_SESSION)) != 0;
    }

    /** Whether it is one statement that controls the transaction and does nothing else. */
    public boolean onlyControlsTransaction() {
        return (bits & (CONTROLS_TRANSACTION | CHANGES_SESSION | SEVERAL)) == CONTROLS_TRANSACTION && !namesObjects();
    }

    /** Whether it is one statement, for MariaDB or MySQL, that locks rows with {@code WAIT n} or {@code NOWAIT}. */
    public boolean limitsLockWait() {
        return (bits & (LIMITS_LOCK_WAIT | SEVERAL)) == LIMITS_LOCK_WAIT;
    }

    /** Whether it is a query that shows the application to generate ids, as frameworks do under a lock. */
    public boolean generatesIds() {
        return (bits & GENERATES_IDS) != 0;
    }

    /** Whether it is anything but a plain read. Taking a lock counts. */
    public boolean writes() {
        return (bits & WRITES) != 0;
    }

    /** Whether it may set what {@code LAST_INSERT_ID()}, {@code currval} and their kin report. */
    public boolean setsInsertId() {
        return (bits & SETS_ID) != 0;
    }

    /** Whether it reads {@code LAST_INSERT_ID()}, {@code currval} or their kin before it has set them itself. */
    public boolean readsInsertId() {
        return (bits & READS_ID) != 0;
    }

    /** Whether it uses those itself, in a way that the pool cannot check beforehand. */
    public boolean handlesInsertId() {
        return (bits & HANDLES_ID) != 0;
    }

    /** Whether it calls a routine that has never been looked up. */
    public boolean callsUnseen() {
        return (bits & UNSEEN) != 0;
    }

    /** Whether it reads or changes the rows of a table or a view that has never been looked up. */
    public boolean usesUnseenRelation() {
        return (bits & UNSEEN_RELATION) != 0 && isDataStatement();
    }

    /** Whether it may read the user variables in which MySQL's driver passes {@code OUT} parameters. */
    public boolean mayReadOutParameters() {
        return (bits & (READS_OUT_PARAMETERS | UNSEEN | PREPARES)) != 0;
    }

    /** Whether it asks for the row count or the warnings of the statement before it. */
    public boolean readsLastStatement() {
        return (bits & READS_LAST_STATEMENT) != 0;
    }

    /** Whether it or its code may ask for those, so that no query of the pool's may come in between. */
    public boolean mustFollowLastStatement() {
        return (bits & (READS_LAST_STATEMENT | CODE_READS_ROW_COUNT)) != 0;
    }

    /** Whether it asks for {@code FOUND_ROWS()} or SQLite's {@code changes()}, before it has set that itself. */
    public boolean readsFoundRows() {
        return (bits & READS_FOUND_ROWS) != 0;
    }

    /** Whether it replaces what those give, as not every statement does. */
    public boolean findsRows() {
        return (bits & FINDS_ROWS) != 0;
    }

    /** Whether it asks for warnings, and for no count that a query of the pool's would replace. */
    public boolean onlyShowsWarnings() {
        return (bits & (SHOWS_WARNINGS | READS_ROW_COUNT | READS_FOUND_ROWS | CODE_READS_ROW_COUNT)) == SHOWS_WARNINGS;
    }

    /** Whether a question for an id in it is kept as it is written, so that no value may be put in its place. */
    public boolean storesQuestion() {
        return (bits & STORES_QUESTION) != 0;
    }

    /** Whether it may set the isolation level or another mode that a transaction takes only before its first query. */
    public boolean setsTransaction() {
        return (bits & SETS_TRANSACTION) != 0;
    }

    /** Whether it has PostgreSQL's {@code LOCK}, which is meant to come before the transaction's snapshot. */
    public boolean locksTable() {
        return (bits & LOCKS_TABLE) != 0;
    }

    /** Whether it counts rows for a later {@code FOUND_ROWS()}. */
    public boolean leavesRowCount() {
        return (bits & LEAVES_ROW_COUNT) != 0;
    }

    /** Whether the server may find more than one statement in it to run. */
    public boolean hasSeveralStatements() {
        return (bits & SEVERAL) != 0;
    }

    /**
     * Whether it is one complete query with none of the other traits, which means the same between other statements
     * as it does alone. It may still {@linkplain #usesTransactionTime use the transaction's time}.
     */
    public boolean sharesBatch() {
        return (bits & ~(TRANSACTION_TIME | FINDS_ROWS | UNREPLICATED)) == 0;
    }

    /** The number of {@code ?} placeholders. Exact when {@link #sharesBatch()}. */
    public int parameters() {
        return parameters;
    }

    /** The length of the text without its final semicolon. Exact when {@link #sharesBatch()}. */
    public int end() {
        return end;
    }

    /** The traits of a text that the server may read in either of two ways. */
    SqlTraits or(SqlTraits other) {
        long disagreement = parameters == other.parameters && end == other.end ? 0 : ALONE;
        var both = new LinkedHashSet<>(references);
        both.addAll(other.references);
        long all = bits | other.bits | disagreement;
        return variables.equals(other.variables)
                ? new SqlTraits(all, parameters, end, List.copyOf(both), variables)
                : new SqlTraits(all | BEYOND_SETTINGS, parameters, end, List.copyOf(both));
    }

    /** The traits of this text together with those of the code that it leads to. */
    SqlTraits with(long effects) {
        // Code that draws an id, or runs for a statement that does, is asking for that one.
        boolean asksForOwn = ((bits | effects) & SETS_ID) != 0 && (effects & READS_ID) != 0;
        long added = asksForOwn ? (effects & ~READS_ID) | HANDLES_ID : effects;
        // A procedure may commit.
        added |= (effects & UNSEEN) != 0 && !isDataStatement() ? CONTROLS_TRANSACTION : 0;
        return added == 0 ? this : new SqlTraits(bits | added, parameters, end, references);
    }

    /** What a statement takes on by leading to this text. */
    long effects() {
        return bits & ~OF_THE_TEXT;
    }

    boolean has(long anyOf) {
        return (bits & anyOf) != 0;
    }

    List<Reference> references() {
        return references;
    }

    /** The traits of a text that does no more than assign these, if there are any. */
    SqlTraits onlyAssigning(Set<String> names) {
        return names.isEmpty()
                ? this
                : new SqlTraits(bits & ~(BEYOND_SETTINGS | SURVIVES_RESET), parameters, end, List.of(), names);
    }

    @Override
    public String toString() {
        String[] names = {
            "changesSession",
            "survivesReset",
            "preparesStatements",
            "controlsTransaction",
            "writes",
            "setsInsertId",
            "readsInsertId",
            "readsRowCount",
            "leavesRowCount"
        };
        var text = new StringJoiner(" ");
        for (int i = 0; i < names.length; i++) {
            if ((bits & (1L << i)) != 0) {
                text.add(names[i]);
            }
        }
        return text.toString();
    }
}
