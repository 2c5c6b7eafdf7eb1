package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.ASKS_LOCKS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DEPENDS_ON_SESSION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DIRTY;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LEAVES_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LOCAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PERMANENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_FOUND_ROWS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_OUT_PARAMETERS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SESSION_LOCK;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.TRANSACTION_LOCK;
import static dev.millpond.jdbc.internal.sql.SqlTraits.TRANSACTION_TIME;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;

import java.util.Collection;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What calling a function does, judged by its name. */
record Functions(Syntax syntax, Set<String> vouched) {

    /** A schema before a name is dropped, since the catalog is asked for names in every schema. */
    static Functions of(Syntax syntax, Collection<String> harmlessRoutines) {
        return new Functions(
                syntax,
                harmlessRoutines.stream()
                        .map(name ->
                                name.replaceAll(".*\\.|[\"`]|\\(.*", "").strip().toLowerCase(Locale.ROOT))
                        .collect(Collectors.toUnmodifiableSet()));
    }

    /** The traits of a function that is known to have an effect, or zero. */
    long effect(String name) {
        return switch (name) {
            case "nextval", "setval" -> WRITES | SETS_ID;
            case "currval",
                    "lastval",
                    "last_insert_id",
                    "last_insert_rowid",
                    "scope_identity",
                    "identity",
                    "identity_val_local" -> READS_ID;
            case "row_count" -> READS_ROW_COUNT;
            case "found_rows" -> READS_FOUND_ROWS;
            case "changes" -> syntax == Syntax.SQLITE ? READS_FOUND_ROWS : 0;
            // A running total, of which a caller takes the difference.
            case "total_changes" -> syntax == Syntax.SQLITE ? LEAVES_ROW_COUNT : 0;
            case "pg_advisory_lock",
                    "pg_advisory_lock_shared",
                    "pg_try_advisory_lock",
                    "pg_try_advisory_lock_shared",
                    "get_lock" -> DIRTY | SESSION_LOCK;
            case "set_config",
                    "pg_advisory_unlock",
                    "pg_advisory_unlock_shared",
                    "pg_advisory_unlock_all",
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
                    "pg_try_advisory_xact_lock_shared" -> LOCAL | TRANSACTION_LOCK;
            case "txid_current", "pg_current_xact_id" -> WRITES | DEPENDS_ON_SESSION;
            case "pg_notify",
                    "pg_cancel_backend",
                    "pg_terminate_backend",
                    "lo_create",
                    "lo_creat",
                    "lo_from_bytea",
                    "lo_put",
                    "lo_unlink" -> WRITES;
            default -> syntax == Syntax.POSTGRESQL ? postgresql(name) : syntax == Syntax.MYSQL ? mysql(name) : 0;
        };
    }

    /** MySQL has no sequences, so users write these functions. MariaDB's own take a bare name, and lack currval. */
    boolean imitatesSequence(String name, Token argument) {
        return syntax == Syntax.MYSQL
                && (name.equals("currval")
                        || ((name.equals("nextval") || name.equals("setval")) && !argument.isName()));
    }

    private static long postgresql(String name) {
        return switch (name) {
            case "now", "transaction_timestamp" -> TRANSACTION_TIME;
            case "pg_lock_status" -> ASKS_LOCKS | DEPENDS_ON_SESSION;
            case "pg_export_snapshot" -> LOCAL | DEPENDS_ON_SESSION;
            case "pg_backend_pid",
                    "current_query",
                    "inet_client_port",
                    "mxid_age",
                    "pg_current_snapshot",
                    "pg_current_xact_id_if_assigned",
                    "pg_xact_status",
                    "pg_show_all_settings",
                    "pg_listening_channels",
                    "pg_my_temp_schema" -> DEPENDS_ON_SESSION;
            default ->
                name.startsWith("txid_") || name.startsWith("pg_snapshot_")
                        ? DEPENDS_ON_SESSION
                        : !name.startsWith("pg_stat_")
                                ? 0
                                : name.contains("reset") ? WRITES | DEPENDS_ON_SESSION : DEPENDS_ON_SESSION;
        };
    }

    private static long mysql(String name) {
        return switch (name) {
            case "is_free_lock", "is_used_lock" -> ASKS_LOCKS;
            case "connection_id", "ps_current_thread_id" -> DEPENDS_ON_SESSION;
            // A time limit on the server ends these early, with a result and no error.
            case "sleep",
                    "benchmark",
                    "master_pos_wait",
                    "master_gtid_wait",
                    "source_pos_wait",
                    "wait_for_executed_gtid_set" -> DEPENDS_ON_SESSION;
            default -> 0;
        };
    }

    /** The traits of a name that needs no parentheses: a system view, or a keyword that stands for a value. */
    long mention(Token name) {
        return switch (name.name()) {
            case "current_timestamp", "current_date", "current_time", "localtimestamp", "localtime" ->
                syntax == Syntax.POSTGRESQL && name.kind() == Lexer.Kind.WORD ? TRANSACTION_TIME : 0;
            case "pg_locks" -> ASKS_LOCKS | DEPENDS_ON_SESSION;
            case "pg_settings",
                    "pg_cursors",
                    "pg_prepared_statements",
                    "pg_backend_memory_contexts",
                    "processlist",
                    "performance_schema",
                    "session_status",
                    "session_variables",
                    "innodb_trx" -> DEPENDS_ON_SESSION;
            case "user_variables", "user_variables_by_thread" -> DEPENDS_ON_SESSION | READS_OUT_PARAMETERS;
            // On SQL Server and Oracle, these are how a session is changed.
            case "sp_set_session_context", "sp_setapprole", "sp_getapplock", "dbms_session" ->
                syntax == Syntax.UNKNOWN ? DIRTY : 0;
            default ->
                name.name().startsWith("pg_stat_") || name.name().startsWith("pg_statio_")
                        ? DEPENDS_ON_SESSION
                        : isOutParameter(name) ? READS_OUT_PARAMETERS : 0;
        };
    }

    /** Whether a name is that of a system view or function whose answer on a replica is not the primary's. */
    boolean isUnreplicated(Token qualifier, String name) {
        if (syntax == Syntax.POSTGRESQL) {
            return name.startsWith("pg_")
                    && (Vocabulary.UNREPLICATED.contains(name)
                            || name.startsWith("pg_stat_")
                            || name.startsWith("pg_statio_"));
        }
        // With their schemas only, since a user's table may have any of these names.
        return syntax == Syntax.MYSQL
                && switch (qualifier.name()) {
                    case "information_schema" ->
                        name.equals("processlist") || name.equals("global_status") || name.startsWith("innodb_");
                    case "performance_schema" -> !name.startsWith("session_") && !name.endsWith("_variables");
                    default -> false;
                };
    }

    /** A variable's name may be quoted as a string. */
    boolean isOutParameter(Token token) {
        String prefix = "com_mysql_jdbc_outparam_";
        return syntax == Syntax.MYSQL
                && token.name().regionMatches(true, token.isName() ? 0 : 1, prefix, 0, prefix.length());
    }

    /** How the catalog is to be asked about any other function, or null if there is no need. */
    @Nullable
    Use use(Token qualifier, String name) {
        boolean builtIn = !qualifier.isName()
                || (syntax == Syntax.POSTGRESQL && qualifier.name().equals("pg_catalog"));
        if (syntax != Syntax.POSTGRESQL && syntax != Syntax.MYSQL) {
            return null;
        }
        if (builtIn && isHarmless(name)) {
            // Only PostgreSQL lets a user's function take a built-in's place.
            boolean certain = syntax == Syntax.MYSQL
                    || qualifier.isName()
                    || name.startsWith("pg_")
                    || name.startsWith("current_");
            return certain ? null : Use.LIKELY_BUILT_IN;
        }
        return builtIn && syntax == Syntax.MYSQL && isOnSomeMysqlServers(name) ? Use.LIKELY_BUILT_IN : Use.CALL;
    }

    private static boolean isOnSomeMysqlServers(String name) {
        return Vocabulary.SOME_MYSQL_FUNCTIONS.contains(name)
                || name.startsWith("st_")
                || name.startsWith("json_")
                || name.startsWith("mbr");
    }

    boolean isHarmless(String name) {
        return Vocabulary.COMMON_FUNCTIONS.contains(name)
                || (syntax == Syntax.MYSQL ? Vocabulary.MYSQL_FUNCTIONS : Vocabulary.POSTGRESQL_FUNCTIONS)
                        .contains(name);
    }

    boolean isVouched(String name) {
        return !vouched.isEmpty() && vouched.contains(name.toLowerCase(Locale.ROOT));
    }
}
