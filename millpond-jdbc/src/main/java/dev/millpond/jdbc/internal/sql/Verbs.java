package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.ALONE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.CHANGES_DEFINITIONS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.CONTROLS_TRANSACTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DEPENDS_ON_SESSION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DIRTY;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LOCAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LOCKS_TABLE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.MAY_COMMIT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OTHER_DDL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PERMANENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PREPARES;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SESSION_LOCK;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_TRANSACTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETTING;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;

import java.util.Set;

/** What a statement does, judged by its first two tokens. */
final class Verbs {
    private static final long TRANSACTION = CONTROLS_TRANSACTION | WRITES;
    private static final long BEGIN = TRANSACTION | MAY_COMMIT | SETS_TRANSACTION;

    private static final Set<String> AFTER_BEGIN =
            Vocabulary.words("; work transaction tran isolation read deferrable deferred immediate exclusive");

    private static final Set<String> DATA =
            Vocabulary.words("select with values table insert replace upsert update delete merge");

    /** After SET on other servers, these last for a transaction, belong to the database, or begin every script. */
    private static final Set<String> INCIDENTAL_SETTINGS = Vocabulary.words("""
            ansi_nulls ansi_padding ansi_warnings arithabort concat_null_yields_null constraint constraints database
            files local nocount quoted_identifier statistics table transaction xact_abort
            """);

    private Verbs() {}

    static boolean isData(String verb) {
        return DATA.contains(verb);
    }

    /** Whether DDL may change what other statements do. Most of it only makes or drops a table. */
    static boolean redefines(String verb, String second) {
        return switch (verb) {
            case "create", "alter", "rename" -> !second.equals("session");
            case "drop" -> !second.equals("table") && !second.equals("temporary") && !second.equals("prepare");
            default -> false;
        };
    }

    /** Whether DDL drops or replaces what other statements may have run, or gives it another name. */
    static boolean removes(String verb, String second) {
        return switch (verb) {
            case "create" -> second.equals("or");
            case "rename" -> true;
            case "drop" -> !second.equals("index") && !second.equals("temporary") && !second.equals("prepare");
            default -> false;
        };
    }

    /** What a SET does on a server whose settings are not known one by one. */
    static long setting(String name) {
        return INCIDENTAL_SETTINGS.contains(name) ? OPAQUE : DIRTY;
    }

    /** The traits of a statement. {@code second} is a word, a symbol, {@code ;} at the end, or else empty. */
    static long traits(Syntax syntax, String verb, String second) {
        return switch (verb) {
            case "select", "with", "values", "table" -> 0;
            case "show" -> DEPENDS_ON_SESSION;
            case "explain", "describe", "desc" -> ALONE;
            case "insert", "replace", "merge", "upsert" -> WRITES | SETS_ID;
            case "update", "delete" -> WRITES;
            case "truncate", "analyze" -> syntax == Syntax.POSTGRESQL ? WRITES : WRITES | OTHER_DDL;
            case "comment", "grant", "revoke" -> WRITES | OTHER_DDL;
            case "create", "drop", "rename" -> WRITES | CHANGES_DEFINITIONS;
            case "alter" -> second.equals("session") ? DIRTY : WRITES | CHANGES_DEFINITIONS;
            case "commit", "rollback", "savepoint", "release" -> TRANSACTION;
            case "start" -> second.equals("transaction") ? BEGIN : OPAQUE;
            // Anything else after BEGIN opens a block of procedural code.
            case "begin" -> AFTER_BEGIN.contains(second) ? BEGIN : OPAQUE | CONTROLS_TRANSACTION;
            case "prepare" -> second.equals("transaction") ? TRANSACTION | DIRTY | PREPARES : DIRTY | PREPARES;
            case "deallocate", "discard" -> DIRTY | PREPARES;
            default ->
                switch (syntax) {
                    case POSTGRESQL -> postgresql(verb, second);
                    case MYSQL -> mysql(verb, second);
                    case H2 -> h2(verb, second);
                    case SQLITE -> sqlite(verb);
                    case UNKNOWN -> unknown(verb, second);
                };
        };
    }

    private static long postgresql(String verb, String second) {
        return switch (verb) {
            case "end", "abort" -> TRANSACTION;
            case "set" ->
                switch (second) {
                    case "local", "transaction", "constraints" -> LOCAL;
                    // These change the role, or may be another spelling of something that does.
                    case "role", "session", "session_authorization", "u", "" -> DIRTY;
                    default -> SETTING;
                };
            case "reset", "listen", "unlisten" -> DIRTY;
            case "load" -> PERMANENT;
            case "call" -> WRITES;
            case "copy" -> WRITES | SETS_ID;
            // Table locks and cursors end with the transaction.
            case "lock" -> LOCAL | LOCKS_TABLE;
            case "declare" -> LOCAL;
            case "fetch", "move", "close", "notify" -> WRITES;
            case "vacuum", "analyse", "cluster", "checkpoint", "reassign" -> WRITES;
            case "reindex", "refresh" -> WRITES | OTHER_DDL;
            default -> OPAQUE;
        };
    }

    private static long mysql(String verb, String second) {
        return switch (verb) {
            case "set" -> second.equals("resource") ? PERMANENT : DIRTY;
            case "use", "handler" -> DIRTY;
            case "unlock", "flush" -> DIRTY | OTHER_DDL;
            case "lock" -> SESSION_LOCK | OTHER_DDL | (second.equals("instance") ? PERMANENT : DIRTY);
            case "backup" -> PERMANENT;
            // ROLLBACK does not end an XA transaction.
            case "xa" -> TRANSACTION | DIRTY;
            case "get" -> DIRTY;
            case "load" -> second.equals("data") || second.equals("xml") ? WRITES | SETS_ID : OPAQUE;
            case "call", "do", "checksum" -> WRITES;
            case "optimize", "repair", "check" -> WRITES | OTHER_DDL;
            default -> OPAQUE;
        };
    }

    private static long h2(String verb, String second) {
        return switch (verb) {
            case "call" -> WRITES;
            // H2 keeps the level of SET TRANSACTION for the session.
            case "set" -> second.equals("transaction") ? DIRTY : setting(second);
            case "use" -> DIRTY;
            case "checkpoint" -> WRITES;
            default -> OPAQUE;
        };
    }

    private static long unknown(String verb, String second) {
        return switch (verb) {
            case "use", "setuser", "reset", "listen", "attach", "database" -> OPAQUE | DIRTY;
            case "call" -> WRITES;
            case "exec", "execute" -> second.equals("as") ? OPAQUE | DIRTY : OPAQUE;
            default -> OPAQUE;
        };
    }

    private static long sqlite(String verb) {
        return switch (verb) {
            case "end" -> TRANSACTION;
            case "attach", "detach" -> DIRTY;
            case "pragma", "vacuum", "reindex" -> WRITES;
            default -> OPAQUE;
        };
    }
}
