package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.ALONE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DIRTY;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PERMANENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_LAST_STATEMENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;

import java.util.Set;

/** What calling a function does, judged by its name. */
record Functions(Syntax syntax, Set<String> trusted) {

    /** The traits of a function that is known to have an effect, or zero. */
    int effect(String name) {
        return switch (name) {
            case "nextval", "setval" -> WRITES | SETS_ID;
            case "currval",
                    "lastval",
                    "last_insert_id",
                    "last_insert_rowid",
                    "scope_identity",
                    "identity",
                    "identity_val_local" -> READS_ID;
            case "found_rows", "row_count" -> READS_LAST_STATEMENT;
            case "changes", "total_changes" -> syntax == Syntax.SQLITE ? READS_LAST_STATEMENT : 0;
            case "set_config",
                    "pg_advisory_lock",
                    "pg_advisory_lock_shared",
                    "pg_try_advisory_lock",
                    "pg_try_advisory_lock_shared",
                    "pg_advisory_unlock",
                    "pg_advisory_unlock_shared",
                    "pg_advisory_unlock_all",
                    "get_lock",
                    "release_lock",
                    "release_all_locks",
                    "link_schema" -> DIRTY;
            case "setseed",
                    "dblink_connect",
                    "dblink_connect_u",
                    "pg_backup_start",
                    "pg_start_backup",
                    "pg_replication_origin_session_setup",
                    "pg_create_logical_replication_slot",
                    "pg_create_physical_replication_slot",
                    "load_extension" -> PERMANENT;
            case "pg_advisory_xact_lock",
                    "pg_advisory_xact_lock_shared",
                    "pg_try_advisory_xact_lock",
                    "pg_try_advisory_xact_lock_shared",
                    "pg_notify",
                    "txid_current",
                    "pg_current_xact_id",
                    "pg_cancel_backend",
                    "pg_terminate_backend",
                    "lo_create",
                    "lo_creat",
                    "lo_from_bytea",
                    "lo_put",
                    "lo_unlink" -> WRITES;
            // In a batch these would show other callers' text.
            case "current_query", "pg_stat_get_activity" -> ALONE;
            default -> 0;
        };
    }

    /** The traits of any other function. {@code builtIn} is false when its schema rules that out. */
    int other(String name, boolean builtIn) {
        Set<String> harmless = switch (syntax) {
            case POSTGRESQL -> Vocabulary.POSTGRESQL_FUNCTIONS;
            case MYSQL -> Vocabulary.MYSQL_FUNCTIONS;
            case H2, SQLITE, UNKNOWN -> null;
        };
        if (harmless == null || trusted.contains(name)) {
            return 0;
        }
        return builtIn && (Vocabulary.COMMON_FUNCTIONS.contains(name) || harmless.contains(name)) ? 0 : OPAQUE;
    }
}
