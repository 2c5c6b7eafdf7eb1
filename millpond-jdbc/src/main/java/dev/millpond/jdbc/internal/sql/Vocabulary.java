package dev.millpond.jdbc.internal.sql;

import java.util.Arrays;
import java.util.Set;

/** The word lists. A word missing from any but the first costs a needless reset, never a leak. */
final class Vocabulary {
    /** Keywords that an expression can follow. After any other word, {@code name(column)} is an alias, not a call. */
    static final Set<String> BEFORE_EXPRESSION = words("""
            all and any asymmetric between binary both by call case content default distinct distinctrow div do
            document else elseif escape first fn for from groups having high_priority if ilike in interval is join key
            lateral leading like limit mod next not of offset oj on or overlaps passing path placing range ref regexp
            return returning rlike rows select separator set similar some sql_big_result sql_buffer_result sql_cache
            sql_calc_found_rows sql_no_cache sql_small_result straight_join symmetric tablesample then timestamp to
            trailing transaction until using value variadic version when where while xor zone
            """);

    /** Other keywords and type names that a parenthesis can follow. */
    static final Set<String> BEFORE_PARENTHESIS = words("""
            against array as bernoulli bigint bit bpchar char character columns conflict cube datetime dec decimal
            double enum except exists explain filter float group grouping index insert int integer intersect
            match materialized mediumint nchar numeric nvarchar only operator over partition precision repeatable
            rollup row sets smallint system table time timestamptz timetz tinyint union values varbinary varbit
            varchar varying vector
            """);

    /** Harmless on PostgreSQL and on MySQL. */
    static final Set<String> COMMON_FUNCTIONS = words("""
            abs acos ascii asin atan atan2 avg bit_and bit_count bit_length bit_or bit_xor cast ceil ceiling char_length
            character_length coalesce concat concat_ws convert cos cot count cume_dist current_date current_time
            current_timestamp date degrees dense_rank exp extract first_value floor format greatest json_array
            json_arrayagg json_object json_objectagg json_table json_value lag last_value lead least left length ln
            localtime localtimestamp log log10 lower lpad ltrim max min mod now nth_value ntile nullif octet_length
            percent_rank pi position pow power radians rank regexp_instr regexp_replace regexp_substr repeat replace
            reverse right round row_number rpad rtrim second sign sin sqrt stddev stddev_pop stddev_samp substr
            substring sum tan trim upper var_pop var_samp variance version
            """);

    static final Set<String> POSTGRESQL_FUNCTIONS = words("""
            age array_agg array_append array_cat array_dims array_fill array_length array_lower array_ndims
            array_position array_positions array_prepend array_remove array_replace array_sample array_shuffle
            array_to_json array_to_string array_upper bool bool_and bool_or btrim cardinality cbrt chr clock_timestamp
            col_description convert_from convert_to corr covar_pop covar_samp crypt current_database current_schema
            current_schemas current_setting date_bin date_part date_trunc daterange decode digest div encode every
            float4 float8 format_type gcd gen_random_bytes gen_random_uuid gen_salt generate_series generate_subscripts
            get_bit get_byte has_schema_privilege has_table_privilege hashtext hashtextextended hmac host
            inet_client_addr inet_server_addr inet_server_port initcap int2 int4 int4range int8 int8range isempty
            isfinite json json_agg json_array_elements json_array_elements_text json_array_length json_build_array
            json_build_object json_each json_each_text json_exists json_extract_path json_extract_path_text
            json_object_agg json_object_keys json_populate_record json_populate_recordset json_query json_scalar
            json_serialize json_strip_nulls json_to_record json_to_recordset json_typeof jsonb_agg jsonb_array_elements
            jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
            jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_extract_path jsonb_extract_path_text jsonb_insert
            jsonb_object jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_match jsonb_path_query
            jsonb_path_query_array jsonb_path_query_first jsonb_populate_record jsonb_populate_recordset jsonb_pretty
            jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof justify_days justify_hours
            justify_interval lcm lo_get make_date make_interval make_time make_timestamp make_timestamptz md5
            merge_action moddatetime mode normalize num_nonnulls num_nulls numrange obj_description overlay
            percentile_cont percentile_disc pg_backend_pid pg_blocking_pids pg_column_size pg_current_wal_flush_lsn
            pg_current_wal_insert_lsn pg_current_wal_lsn pg_database_size pg_get_constraintdef pg_get_expr
            pg_get_indexdef pg_get_serial_sequence pg_indexes_size pg_is_in_recovery pg_is_wal_replay_paused
            pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_partition_ancestors
            pg_partition_tree pg_postmaster_start_time pg_relation_size pg_sequence_last_value pg_size_pretty pg_sleep
            pg_sleep_for pg_sleep_until pg_table_is_visible pg_table_size pg_tablespace_size pg_total_relation_size
            pg_typeof pgp_pub_encrypt pgp_pub_encrypt_bytea pgp_sym_encrypt pgp_sym_encrypt_bytea phraseto_tsquery
            plainto_tsquery point quote_ident quote_literal quote_nullable random random_normal regexp_count regexp_like
            regexp_match regexp_matches regexp_split_to_array regexp_split_to_table row_to_json scale set_bit set_byte
            setweight sha224 sha256 sha384 sha512 split_part starts_with statement_timestamp string_agg string_to_array
            string_to_table strpos suppress_redundant_updates_trigger text timeofday timezone to_char to_date to_hex
            to_json to_jsonb to_number to_regclass to_timestamp to_tsquery to_tsvector transaction_timestamp translate
            treat trim_array trim_scale trunc ts_headline ts_rank ts_rank_cd tsrange tstzrange tsvector_update_trigger
            tsvector_update_trigger_column unique_key_recheck unnest uuid_generate_v1 uuid_generate_v1mc
            uuid_generate_v4 uuidv4 uuidv7 websearch_to_tsquery width_bucket xmlagg xmlattributes xmlconcat xmlelement
            xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable xpath
            """);

    /** These include the names of JDBC's {@code {fn ...}} escapes. */
    static final Set<String> MYSQL_FUNCTIONS = words("""
            adddate addtime aes_decrypt aes_encrypt benchmark bin charset coercibility collation compress connection_id
            conv convert_tz crc32 curdate current_role current_user curtime database date_add date_format date_sub
            datediff day dayname dayofmonth dayofweek dayofyear elt export_set extractvalue field find_in_set
            from_base64 from_days from_unixtime geometrycollection get_format group_concat hex hour ifnull inet6_aton
            inet6_ntoa inet_aton inet_ntoa instr is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6 isnull json_array_append
            json_array_insert json_contains json_contains_path json_depth json_extract json_insert json_keys json_length
            json_merge json_merge_patch json_merge_preserve json_overlaps json_pretty json_quote json_remove
            json_replace json_search json_set json_type json_unquote json_valid last_day lcase linestring load_file
            locate log2 make_set makedate maketime mbrcontains mbrintersects mbrwithin microsecond mid minute month
            monthname multilinestring multipoint multipolygon name_const oct ord period_add period_diff polygon quarter
            quote rand random_bytes schema sec_to_time session_user sha2 sleep soundex space st_area st_asbinary
            st_asgeojson st_astext st_aswkb st_aswkt st_buffer st_centroid st_contains st_crosses st_disjoint
            st_distance st_distance_sphere st_envelope st_equals st_geomfromgeojson st_geomfromtext st_geomfromwkb
            st_intersects st_length st_overlaps st_pointfromtext st_srid st_touches st_within st_x st_y std str_to_date
            strcmp subdate substring_index subtime sysdate system_user time_format time_to_sec timediff timestampadd
            timestampdiff to_base64 to_days to_seconds truncate ucase uncompress uncompressed_length unhex
            unix_timestamp updatexml user utc_date utc_time utc_timestamp uuid uuid_short week weekday weekofyear
            weight_string year yearweek
            """);

    /** Harmless built-ins of MySQL or MariaDB, or of some versions. On the others they are names for users' functions. */
    static final Set<String> SOME_MYSQL_FUNCTIONS = words("""
            add_months any_value area asbinary astext aswkb aswkt bin_to_uuid binlog_gtid_pos boundary buffer centroid
            chr column_add column_check column_create column_delete column_exists column_get column_json column_list
            contains convexhull crc32c crosses decode decode_histogram decode_oracle des_decrypt des_encrypt dimension
            disjoint encode encrypt endpoint envelope equals exteriorring format_bytes format_pico_time from_vector
            geomcollection geometryn geometrytype geomfromtext geomfromwkb glength gtid_subset gtid_subtract icu_version
            interiorringn intersects is_uuid isclosed isempty issimple kdf lengthb linefromtext md5 median
            natural_sort_key numgeometries numinteriorrings numpoints nvl nvl2 old_password overlaps password
            percentile_cont percentile_disc point pointfromtext pointn polyfromtext ps_thread_id regexp_like
            roles_graphml sformat sha sha1 srid startpoint statement_digest statement_digest_text string_to_vector
            sys_guid to_char to_date to_number to_vector touches trunc uuid_to_bin uuid_v4 uuid_v7
            validate_password_strength vec_distance vec_distance_cosine vec_distance_euclidean vec_fromtext vec_totext
            vector_dim vector_to_string within
            """);

    /** What a standby refuses, or answers for itself. It has each sequence up to 32 values ahead. */
    static final Set<String> UNREPLICATED = words("""
            pg_blocking_pids pg_current_wal_flush_lsn pg_current_wal_insert_lsn pg_current_wal_lsn
            pg_get_replication_slots pg_get_sequence_data pg_prepared_xacts pg_replication_slots pg_sequence_last_value
            pg_sequences pg_walfile_name pg_walfile_name_offset
            """);

    /** SQLite pragmas whose argument names what to look at. */
    static final Set<String> QUERY_PRAGMAS = words("""
            foreign_key_check foreign_key_list index_info index_list index_xinfo integrity_check quick_check
            table_info table_list table_xinfo
            """);

    /** Verbs that can follow {@code EXPLAIN} and its options. */
    static final Set<String> EXPLAINED =
            words("create declare delete execute insert merge refresh replace select table update values with");

    /** Words between {@code CREATE} or {@code INTO} and {@code TEMPORARY}. */
    static final Set<String> BEFORE_TEMPORARY = words("cached create drop global into local memory private replace");

    /** Strings that PostgreSQL reads as the time of the transaction. */
    static final Set<String> MOMENTS = words("'now' 'today' 'tomorrow' 'yesterday' 'NOW' 'TODAY'");

    /** PostgreSQL's own operators. Any other may have a user's function behind it. */
    static final Set<String> OPERATORS = words("""
            = < > <= >= <> != + - * / % ^ || -> ->> #> #>> #- @> <@ && ~ ~* !~ !~* ~~ ~~* !~~ !~~* @@ @ => & | # << >>
            """);

    private static final Set<String> TYPES = words("""
            bool boolean bytea date float4 float8 inet int2 int4 int8 interval json jsonb name oid real regclass text
            timestamp uuid
            """);

    /** What follows USE inside a query. */
    static final Set<String> HINTS = words("hint index key plan");

    private Vocabulary() {}

    /** Whether it is one of PostgreSQL's common types, which have no constraints to run. */
    static boolean isType(String name) {
        return TYPES.contains(name) || BEFORE_PARENTHESIS.contains(name);
    }

    static Set<String> words(String list) {
        return Set.copyOf(Arrays.asList(list.strip().split("\\s+", -1)));
    }
}
