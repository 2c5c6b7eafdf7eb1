package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.Syntax.H2;
import static dev.millpond.jdbc.internal.sql.Syntax.MYSQL;
import static dev.millpond.jdbc.internal.sql.Syntax.POSTGRESQL;
import static dev.millpond.jdbc.internal.sql.Syntax.SQLITE;
import static dev.millpond.jdbc.internal.sql.Syntax.UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;

class SqlClassifierTest {
    /** Each line is one text, with a pilcrow for a line break. Those that start with "no:" must lack the trait. */
    private static void check(Syntax syntax, Predicate<SqlTraits> trait, String lines) {
        var classifier = new SqlClassifier(syntax);
        var wrong = new ArrayList<String>();
        for (String line : lines.lines().toList()) {
            boolean expected = !line.startsWith("no: ");
            String sql = (expected ? line : line.substring(4)).replace('¶', '\n');
            if (trait.test(classifier.classify(sql)) != expected) {
                wrong.add(line + " -> " + classifier.classify(sql));
            }
        }
        assertThat(wrong).isEmpty();
    }

    @Test
    void aLimitOnALocksWaitCountsOnlyInALoneStatement() {
        check(MYSQL, SqlTraits::limitsLockWait, """
                SELECT a FROM t FOR UPDATE WAIT 5
                select a from t lock in share mode nowait;
                no: SELECT a FROM t FOR UPDATE
                no: UPDATE wait SET nowait = 1
                no: SELECT a FROM t FOR UPDATE NOWAIT; INSERT INTO t VALUES (1)
                """);
        check(POSTGRESQL, SqlTraits::limitsLockWait, "no: SELECT a FROM t FOR UPDATE NOWAIT");
    }

    @Test
    void postgresqlSessionStateIsSeenInEverySpelling() {
        check(POSTGRESQL, SqlTraits::changesSession, """
                sEt statement_timeout = 1
                /* a /* nested */ comment */ SET ROLE admin
                -- x¶SET search_path TO a
                SET local.tenant = 1
                SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY
                SET LOCAL search_path = 'pg_temp'
                RESET ALL
                WITH a AS (SELECT 1) UPDATE pg_catalog.pg_settings SET setting = '1'
                SELECT 1; SET a.b = 1
                SELECT $x$ ' $x$; LISTEN a
                SELECT E'\\''; LISTEN a
                SELECT E'a'¶'\\''; LISTEN a; --'
                SELECT '\\'; LISTEN a; --'
                SELECT '\\''; LISTEN a; --'
                SELECT a$b$; LISTEN a; SELECT c$b$
                SELECT 1 # 2; LISTEN a
                SELECT set_config('a.b', 'c', false)
                SELECT set_config('a.b', 'c', ?)
                SELECT set_config('a.b', 'c', not true)
                SELECT set_config('a.b', set_config('c.d', 'e', false), true)
                SELECT pg_catalog . "set_config" /**/ ('a.b', 'c', false)
                SELECT U&"pg\\005Fadvisory_lock"(1)
                SELECT pg_try_advisory_lock(id) FROM t
                CREATE TEMP TABLE t (a int)
                create or replace temporary view v as select 1
                CREATE TABLE "pg_temp".t (a int)
                SELECT 1 INTO TEMP t
                SELECT 1into local temporary table t
                EXPLAIN (ANALYZE) CREATE TEMP TABLE t AS SELECT 1
                EXPLAIN ANALYZE SELECT mine(a) FROM t
                PREPARE p AS SELECT 1
                DECLARE c CURSOR WITH HOLD FOR SELECT 1
                CALL p()
                DO $$ BEGIN END $$
                {call p(?)}
                { ? = call f() }
                SELECT mine()
                SELECT mine(a) FROM t
                SELECT a, mine(a) FROM t
                SELECT app.lower(a) FROM t
                SELECT "LOWER"(a) FROM t
                SELECT * FROM a, mine(b) AS (c int)
                SELECT DISTINCT ON (a) mine(a) FROM t
                SELECT a AT TIME ZONE mine(b) FROM t
                SELECT a::timestamp with time zone, mine(a) FROM t
                SELECT x[1:mine(a)] FROM t
                SELECT {fn mine(a)} FROM t
                WITH a AS (SELECT 1) SELECT b, mine(b) FROM a
                WITH a AS (SELECT 1) DELETE FROM t RETURNING b, mine(b)
                INSERT INTO t (a) VALUES (mine(b))
                CREATE TABLE t AS SELECT mine(a) FROM u
                ALTER TABLE t ADD c int DEFAULT mine()
                SELECT 'unclosed
                SELECT 1 /* unclosed
                FROBNICATE
                """);
    }

    @Test
    void ordinaryPostgresqlIsClean() {
        check(POSTGRESQL, traits -> !traits.changesSession(), """
                SELECT ? + ?
                (SELECT 1) UNION (SELECT 2) EXCEPT ALL (SELECT 3);
                select u1_0.id,count(*) from users u1_0 where u1_0.name like ? escape '\\' and u1_0.id in (?,?)
                select a from t order by (a) offset (?) rows fetch first (?) rows only for no key update
                insert into "public"."book" ("id", "title") values (?, cast(? as varchar(20))) returning "id"
                insert into temp (a) values (1) on conflict (a) do update set (a, b) = (1, 2)
                merge into t using (values (1)) s(a) on (t.a = s.a) when not matched then insert (a) values (s.a)
                with recursive a(n) as (select 1), "b"("m") as materialized (select 2) select * from a, b
                insert into t with a(n) as (select 1), b(m) as (select 2) select * from a, b
                select * from unnest(?) with ordinality u(a, n) join t x(b) using (a), lateral (select 1) as y(c)
                select sum(a) filter (where b) over (partition by c), mode() within group (order by a) from t
                select a::numeric(10,2), b::geometry(point), c::character varying(3), array(select 1) from t
                select 'SET a; pg_advisory_lock(1)', "set", $$;LISTEN a$$, temp -- ;SET a = 1
                select {fn ucase(a)}, {d '2020-01-01'}, pg_catalog.lower(a), j ?? 'k' from t
                UPDATE t SET role = 1 WHERE a = ANY (?)
                SET LOCAL statement_timeout = 1
                SET LOCAL app.tenant = 1
                SET TRANSACTION READ ONLY
                SELECT set_config('a.b', concat(?, 'x'), TRUE)
                SELECT pg_advisory_xact_lock(1), nextval('s')
                BEGIN; LOCK TABLE t; SAVEPOINT a; ROLLBACK TO a; COMMIT
                DECLARE c CURSOR WITHOUT HOLD FOR SELECT 1
                CREATE TABLE IF NOT EXISTS t (a int REFERENCES u (id), temp int, CHECK (a > 0), PRIMARY KEY (a))
                CREATE INDEX i ON t USING btree (a)
                ALTER TABLE t ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (b)
                COPY t (a) FROM STDIN WITH (FORMAT csv)
                EXPLAIN (ANALYZE, BUFFERS) SELECT 1
                SHOW search_path
                SELECT json_scalar(1), json_serialize(a RETURNING text) FROM t
                MERGE INTO t USING u ON a = b WHEN MATCHED THEN DELETE RETURNING WITH (OLD AS o) merge_action(), o.a
                -- nothing
                """);
    }

    @Test
    void mysqlSessionStateIsSeenInEverySpelling() {
        check(MYSQL, SqlTraits::changesSession, """
                SET @a = 1
                SET LOCAL sql_mode = ''
                SET TRANSACTION READ ONLY
                # x¶use other
                /* not /* nested */ USE other
                /*!40101 SET NAMES latin1 */
                /*M!100100 SET @a = 1 */
                /*!99999 SELECT */ SET @a = 1
                /*!99999 SELECT */ /*!40101 SET @a = 1 */
                SELECT 1 /*! , @a := 1 */
                SELECT 1--1, @`a`:=2
                SELECT 1 INTO @a
                SELECT 1e1into@a
                SELECT "\\""; USE a; -- "
                SELECT '\\'', "\\"; USE a; -- "
                SELECT '\\'; USE a; -- '
                SELECT `GET_LOCK` ('a', 0)
                DO GET_LOCK('a', 0)
                SELECT SQL_NO_CACHE mine(a) FROM t
                SELECT shop.concat(a) FROM t
                LOCK TABLES t WRITE
                FLUSH TABLES WITH READ LOCK
                CREATE OR REPLACE TEMPORARY TABLE t (a int)
                LOAD DATA INFILE 'f' INTO TABLE t (@a) SET b = @a
                HANDLER t OPEN
                XA START 'x'
                BEGIN NOT ATOMIC SELECT 1; END
                EXECUTE IMMEDIATE 'SET @a = 1'
                SET STATEMENT max_statement_time = 1 FOR SET @a = 1
                no: SET STATEMENT max_statement_time = 1 FOR SELECT 1
                no: SELECT @a, @@version, 'it\\'s', "GET_LOCK(" # ;USE a
                no: SELECT /*!40001 SQL_NO_CACHE */ a FROM t USE INDEX (i) WHERE MATCH (a) AGAINST (?)
                no: insert into `shop`.`t` (`a`) values (?) as n(b) on duplicate key update a = values(a)
                no: SELECT /*+ SET_VAR(sort_buffer_size = 16M) */ ST_Latitude(p), JSON_STORAGE_SIZE(j), FORMAT_BYTES(1) FROM t
                no: insert into 2fa () values ()
                no: replace t (a) value (if(?, ifnull(?, 1), date_add(now(6), interval (1) day)))
                no: select group_concat(distinct a order by a separator ','), cast(a as decimal(9,2)) from t
                no: START TRANSACTION; CREATE TABLE t (a int(11), KEY k (a(3))); COMMIT
                """);
    }

    @Test
    void otherDatabasesHaveTheirOwnRules() {
        check(H2, SqlTraits::changesSession, """
                // x¶SET SCHEMA a
                SELECT SET(@a, 1)
                SELECT @a := 1
                CREATE MEMORY LOCAL TEMPORARY TABLE t (a int)
                SELECT [']; SET @a = 1; --']
                CALL p()
                no: call next value for s
                no: SELECT anything(a), ARRAY[1], $$;SET @a = 1$$ FROM t
                """);
        check(SQLITE, SqlTraits::changesSession, """
                PRAGMA foreign_keys = ON
                PRAGMA main.cache_size(10)
                ATTACH 'f' AS f
                CREATE TABLE [temp].t (a)
                SELECT load_extension('x')
                no: PRAGMA foreign_keys
                no: PRAGMA table_info(t)
                no: BEGIN IMMEDIATE; INSERT OR REPLACE INTO [a;b] VALUES (@a); END
                """);
        check(UNKNOWN, SqlTraits::changesSession, """
                SELECT a INTO #t FROM u
                SELECT 1 SET NOCOUNT ON
                ALTER SESSION SET a = 1
                BEGIN p(); END;
                SET LOCAL a = 1
                no: UPDATE t SET a = anything(?)
                """);
    }

    @Test
    void onOtherServersOnlyPlainChangesAreCertain() {
        String suspected = """
                no: {call p()}
                no: BEGIN p(); x := 1; END;
                no: EXEC p 1
                no: SET NOCOUNT ON
                no: LOCK TABLE t IN EXCLUSIVE MODE
                no: SELECT a FROM t OPTION (USE HINT('x'))
                no: SELECT sid, serial# FROM v$session
                ALTER SESSION SET a = 1
                CREATE LOCAL TEMPORARY TABLE t (a int)
                """;
        Predicate<SqlTraits> plain = traits -> traits.changesSession() && !traits.isOpaque();
        check(H2, plain, suspected + "SET SCHEMA a\nSET TRANSACTION ISOLATION LEVEL SERIALIZABLE");
        check(SQLITE, plain, suspected);
        check(UNKNOWN, plain, suspected + """
                SET SCHEMA a
                SET ROLE a
                SET NOCOUNT ON SET LANGUAGE German
                SET TRANSACTION ISOLATION LEVEL SNAPSHOT
                USE other
                SELECT a INTO #t FROM u
                EXEC sp_set_session_context 'tenant', 1
                no: DECLARE @a int; SET @a = 1; SELECT @a
                no: ALTER TABLE t ALTER COLUMN a SET DEFAULT 1
                """);
    }

    @Test
    void whatBelongsToATransactionOrABackendIsToldApart() {
        check(POSTGRESQL, SqlTraits::setsLocalState, """
                SET LOCAL ROLE a
                SELECT set_config('a.b', 'c', true)
                SELECT pg_advisory_xact_lock(1)
                no: SELECT pg_advisory_lock(1)
                """);
        check(
                POSTGRESQL,
                SqlTraits::takesSessionLock,
                "SELECT pg_try_advisory_lock(1)\nno: SELECT pg_advisory_unlock(1)");
        check(MYSQL, SqlTraits::takesSessionLock, "SELECT GET_LOCK('a', 0)\nLOCK TABLES t READ\nno: UNLOCK TABLES");
        check(POSTGRESQL, SqlTraits::dependsOnSession, """
                SELECT pg_backend_pid()
                SELECT txid_current_snapshot()
                SELECT * FROM pg_catalog.pg_locks
                SELECT * FROM pg_stat_user_tables
                SELECT current_setting('transaction_isolation')
                SELECT current_setting(?)
                no: SELECT current_setting('app.tenant', true), now()
                """);
        check(MYSQL, SqlTraits::dependsOnSession, """
                SELECT CONNECTION_ID()
                SELECT @@time_zone
                SELECT SLEEP(1)
                no: SELECT NOW()
                """);
        check(POSTGRESQL, traits -> traits.usesTransactionTime() && traits.sharesBatch(), """
                SELECT now()
                SELECT CURRENT_TIMESTAMP(3)
                SELECT current_date
                SELECT 'now'::timestamptz
                no: SELECT clock_timestamp()
                """);
    }

    @Test
    void whatAReplicaLacksIsToldApart() {
        check(POSTGRESQL, SqlTraits::readsUnreplicated, """
                SELECT * FROM pg_catalog.pg_sequences
                SELECT * FROM pg_statio_user_tables
                SELECT pg_walfile_name(?)
                no: SELECT * FROM pg_stats, pg_sequence, processlist
                no: SELECT pg_is_in_recovery(), pg_last_wal_replay_lsn()
                """);
        check(POSTGRESQL, SqlTraits::sharesBatch, "SELECT * FROM pg_catalog.pg_sequences");
        check(MYSQL, SqlTraits::readsUnreplicated, """
                SELECT * FROM `information_schema`.`PROCESSLIST`
                SELECT * FROM information_schema.innodb_trx
                SELECT * FROM performance_schema.threads
                no: SELECT * FROM performance_schema.session_variables
                no: SELECT @@performance_schema FROM processlist, information_schema.tables
                """);
    }

    @Test
    void verbsTellDataFromDefinitions() {
        check(POSTGRESQL, SqlTraits::isDataStatement, """
                (SELECT 1); DELETE FROM t
                no: SELECT 1; COMMIT
                no: EXPLAIN SELECT 1
                no: -- nothing
                """);
        check(MYSQL, SqlTraits::changesDefinitions, "RENAME TABLE a TO b\nDROP VIEW v\nno: SHOW CREATE TABLE t");
    }

    private static Predicate<SqlTraits> uses(Use use, String name) {
        return traits -> traits.references().stream()
                .anyMatch(found -> found.use() == use && found.name().text().equals(name));
    }

    @Test
    void theTableOfALoadIsLookedUp() {
        check(MYSQL, uses(Use.INSERT, "t"), """
                LOAD DATA LOCAL INFILE 'f' INTO TABLE t (a, b)
                LOAD DATA INFILE 'f' REPLACE INTO TABLE shop.t (a)
                LOAD DATA INFILE 'f' INTO TABLE t FIELDS TERMINATED BY ',' (a, b)
                """);
    }

    @Test
    void theTableOfAWriteInsideACopyIsLookedUp() {
        check(POSTGRESQL, uses(Use.UPDATE, "t"), "COPY (UPDATE t SET a = 1 RETURNING a) TO STDOUT");
        check(POSTGRESQL, uses(Use.DELETE, "t"), "COPY (DELETE FROM t RETURNING a) TO STDOUT");
    }

    @Test
    void theTableOfAWriteWithItsOwnSettingsIsLookedUp() {
        check(MYSQL, uses(Use.UPDATE, "t"), """
                SET STATEMENT max_statement_time = 1 FOR UPDATE t SET a = 1
                no: SET STATEMENT max_statement_time = 1 FOR SELECT a FROM t FOR UPDATE
                """);
        check(MYSQL, uses(Use.INSERT, "t"), "SET STATEMENT unique_checks = 0 FOR LOAD DATA INFILE 'f' INTO TABLE t");
    }

    @Test
    void aRoutineThatUsesATemporaryTableIsStillANewDefinition() {
        check(MYSQL, traits -> traits.has(SqlTraits.REDEFINES) && traits.has(SqlTraits.DEFINES_CODE), """
                CREATE OR REPLACE DEFINER = a PROCEDURE p() BEGIN DROP TEMPORARY TABLE IF EXISTS t; END
                CREATE PROCEDURE p() CREATE TEMPORARY TABLE t (a int)
                no: CREATE TEMPORARY TABLE t (view int)
                """);
        check(POSTGRESQL, traits -> traits.has(SqlTraits.REDEFINES), "no: CREATE TEMP VIEW v AS SELECT 1");
    }

    @Test
    void vouchedRoutinesAreCleanUnlessKnownToHaveAnEffect() {
        var classifier =
                new SqlClassifier(POSTGRESQL, Set.of("app.Mine", "pg_advisory_lock"), null, unused -> {}, () -> {});
        SqlTraits mine = classifier.classify("SELECT MINE(1), app.mine(2)");
        assertThat(mine.changesSession()).isFalse();
        assertThat(mine.sharesBatch()).isFalse();
        assertThat(new SqlClassifier(UNKNOWN, Set.of("mine"), null, unused -> {}, () -> {})
                        .classify("{? = call app.mine(?)}")
                        .changesSession())
                .isFalse();
        assertThat(classifier.classify("SELECT pg_advisory_lock(1)").changesSession())
                .isTrue();
    }

    @Test
    void someStateOutlivesAReset() {
        check(POSTGRESQL, SqlTraits::survivesReset, """
                LOAD 'auto_explain'
                SELECT public.dblink_connect('a', 'b')
                SELECT setseed(0.5)
                SET SEED TO 0.5
                SELECT set_config('seed', '0.5', true)
                SET LOCAL seed = 0.5
                no: SET app.seed = 1
                no: SET search_path = seed
                no: SET ROLE admin
                """);
        check(MYSQL, SqlTraits::survivesReset, """
                no: SET ROLE admin
                SET @a = 1, ROLE admin
                SET ROLE admin, @tenant = 7
                no: SET ROLE admin, 'clerk'@'%'
                COMMIT RELEASE
                no: SET @role = 1
                no: SET @r = (SELECT role FROM users WHERE id = ?)
                no: USE other
                no: CALL p()
                """);
    }

    @Test
    void preparedStatementsAndTransactionsAreNoticed() {
        check(POSTGRESQL, SqlTraits::preparesStatements, """
                PREPARE p AS SELECT 1
                DEALLOCATE ALL
                DISCARD ALL
                DO $$ $$
                CALL p()
                no: SET a.b = 1
                no: SELECT pg_advisory_lock(1)
                """);
        check(MYSQL, SqlTraits::controlsTransaction, """
                begin
                START TRANSACTION READ ONLY
                SELECT 1; COMMIT
                RELEASE SAVEPOINT a
                XA START 'x'
                SET @@session.autocommit = 0
                no: SELECT 'commit', CASE WHEN 1 THEN 2 END
                """);
    }

    @Test
    void onlyPlainReadsDoNotWrite() {
        check(POSTGRESQL, SqlTraits::writes, """
                WITH d AS (DELETE FROM t RETURNING a) SELECT * FROM d
                WITH a AS (SELECT 1) UPDATE t SET a = 1
                SELECT a FROM t FOR UPDATE
                SELECT a FROM t FOR KEY SHARE
                SELECT a INTO u FROM t
                SELECT nextval('s')
                EXPLAIN ANALYZE DELETE FROM t
                no: SELECT replace(a, 'b', 'c'), t.update, share FROM t
                no: TABLE t
                no: SHOW ALL
                """);
    }

    @Test
    void insertIdsAreFollowedThroughTheText() {
        check(MYSQL, SqlTraits::setsInsertId, """
                REPLACE INTO t VALUES (1)
                LOAD DATA INFILE 'f' INTO TABLE t
                UPDATE t SET a = LAST_INSERT_ID(a + 1)
                SELECT NEXT VALUE FOR s
                CALL p()
                no: UPDATE t SET a = replace(a, 'b', 'c')
                no: SELECT LAST_INSERT_ID()
                """);
        check(MYSQL, SqlTraits::readsInsertId, """
                SELECT last_insert_id ( )
                SELECT @@IDENTITY
                SELECT @@session.last_insert_id
                SELECT PREVIOUS VALUE FOR s
                INSERT INTO child VALUES (LAST_INSERT_ID())
                CALL p(); SELECT LAST_INSERT_ID()
                no: INSERT INTO t VALUES (1); SELECT LAST_INSERT_ID()
                no: SELECT identity FROM t
                """);
        check(POSTGRESQL, SqlTraits::readsInsertId, """
                SELECT lastval()
                SELECT nextval('a'), currval('b')
                no: SELECT nextval('a'), currval('a'), lastval()
                no: CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY (START WITH 5))
                """);
        check(SQLITE, SqlTraits::readsInsertId, "SELECT last_insert_rowid()");
    }

    @Test
    void anInsertInsideAnotherStatementOfARoutineDrawsAnId() {
        var functions = Functions.of(POSTGRESQL, Set.of());
        for (String statement : Set.of(
                "RETURN QUERY INSERT INTO t (a) VALUES (1) RETURNING id",
                "FOR r IN INSERT INTO t (a) VALUES (1) RETURNING id LOOP NULL; END LOOP")) {
            SqlTraits traits = Readings.ofDefinition("BEGIN " + statement + "; END", true, functions);
            assertThat(traits.setsInsertId()).as(statement).isTrue();
        }
    }

    @Test
    void anIdGeneratorsSqlIsToldFromAnInsertThatDraws() {
        check(POSTGRESQL, SqlTraits::generatesIds, """
                select nextval('customer_seq')
                select * from information_schema.sequences
                no: INSERT INTO t VALUES (nextval('s'))
                no: CREATE TABLE t (id int DEFAULT nextval('s'))
                no: SELECT currval('s'), setval('s', 1)
                no: UPDATE t SET id = nextval('s')
                no: SELECT * FROM lab.sequences
                """);
        check(MYSQL, SqlTraits::generatesIds, """
                select next value for customer_seq
                SELECT JOB_NAME from BATCH_JOB_INSTANCE
                no: update ids set id = last_insert_id(id + 1)
                select table_name from information_schema.TABLES where table_type='SEQUENCE'
                no: select table_name from information_schema.TABLES where table_type='VIEW'
                """);
        check(UNKNOWN, SqlTraits::generatesIds, "select s.nextval from dual\nselect * from all_sequences");
        check(H2, SqlTraits::generatesIds, "call next value for s\nselect * from INFORMATION_SCHEMA.SEQUENCES");
    }

    @Test
    void functionsThatImitateSequencesOnMysqlAreLookedUp() {
        check(MYSQL, uses(Use.CALL, "nextval"), """
                SELECT nextval('orders')
                INSERT INTO t VALUES (nextval(?))
                no: SELECT NEXTVAL(orders)
                no: SELECT nextval(`shop`.`orders`)
                """);
        check(MYSQL, uses(Use.LIKELY_BUILT_IN, "nextval"), "SELECT nextval(name) FROM t\nSELECT nextval(\"orders\")");
        check(MYSQL, uses(Use.CALL, "setval"), "SELECT setval('orders', 1)\nno: SELECT SETVAL(orders, 1)");
        check(MYSQL, uses(Use.CALL, "currval"), "SELECT currval('orders')\nSELECT currval(name) FROM t");
        check(MYSQL, SqlTraits::readsInsertId, "SELECT orders.currval\nno: SELECT currval('orders')");
    }

    @Test
    void questionsAboutTheLastStatementAreNoticed() {
        check(MYSQL, SqlTraits::readsLastStatement, """
                SELECT FOUND_ROWS()
                SELECT ROW_COUNT()
                SHOW COUNT(*) WARNINGS
                SELECT @@warning_count
                GET DIAGNOSTICS @n = NUMBER
                SET @n = 1; SELECT ROW_COUNT()
                CREATE TABLE t AS SELECT ROW_COUNT()
                CREATE TABLE t AS SELECT CASE WHEN 1 THEN ROW_COUNT() END
                CREATE TABLE t AS SELECT begin, domain, event, ROW_COUNT() FROM u
                DELETE FROM t; SELECT FOUND_ROWS()
                CREATE VIEW v AS SELECT CASE WHEN 1 THEN 2 END; SELECT FOUND_ROWS()
                CREATE PROCEDURE p() BEGIN BEGIN END; IF 1 THEN SELECT 1; END IF; END; SELECT FOUND_ROWS()
                no: CREATE PROCEDURE p() BEGIN BEGIN DO 1; END; IF 1 THEN DO 1; END IF; SELECT FOUND_ROWS(); END
                no: SELECT a FROM t; SELECT FOUND_ROWS()
                SELECT @@session.error_count
                no: SELECT errors, row_count FROM t
                no: SET @error_count = 0
                no: SELECT @rowcount
                no: SHOW COLUMNS FROM errors
                no: CALL p(); SELECT ROW_COUNT()
                no: DELETE FROM t; SELECT ROW_COUNT()
                no: CREATE DEFINER = a PROCEDURE p() SELECT ROW_COUNT()
                no: CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO BEGIN DELETE FROM t; SELECT ROW_COUNT(); END
                """);
        check(UNKNOWN, SqlTraits::readsLastStatement, "SELECT @@ROWCOUNT\nno: DELETE FROM t SELECT @@ROWCOUNT");
        check(SQLITE, SqlTraits::readsLastStatement, "SELECT changes()");
        check(MYSQL, SqlTraits::leavesRowCount, "SELECT SQL_CALC_FOUND_ROWS a FROM t\nno: SELECT a FROM t");
    }

    @Test
    void aQuestionThatADefinitionKeepsIsNoticed() {
        check(POSTGRESQL, SqlTraits::storesQuestion, """
                ALTER TABLE t ADD n int DEFAULT currval('s')
                CREATE TABLE t (n int DEFAULT lastval()); SELECT lastval()
                CREATE VIEW v AS SELECT currval('s'); SELECT currval('s')
                CREATE MATERIALIZED VIEW v AS SELECT currval('s')
                no: CREATE TABLE t AS SELECT currval('s')
                no: CREATE TABLE t (n int DEFAULT 0); INSERT INTO u VALUES (currval('s'))
                no: CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY (START 2)); SELECT lastval()
                no: INSERT INTO t VALUES (DEFAULT, currval('s'))
                """);
    }

    @Test
    void whatMustPrecedeATransactionsFirstQueryIsNoticed() {
        check(POSTGRESQL, SqlTraits::setsTransaction, """
                SET TRANSACTION ISOLATION LEVEL SERIALIZABLE
                SET LOCAL transaction_isolation = 'serializable'
                BEGIN ISOLATION LEVEL SERIALIZABLE
                START TRANSACTION
                no: SET app.note = 'transaction'
                no: CALL close_transaction()
                """);
        check(POSTGRESQL, SqlTraits::locksTable, "LOCK t\nno: CALL p('lock')");
    }

    @Test
    void onlyOneCompleteQuerySharesABatch() {
        check(POSTGRESQL, SqlTraits::sharesBatch, """
                SELECT ? + ?
                /* traced */ SELECT ';' ;¶
                no: SELECT 1; -- done
                WITH a AS (SELECT 1) SELECT 2 -- done
                no: SELECT a FROM t
                no: SELECT 1; SELECT 2
                no: ;SELECT 1
                no: SELECT (1
                no: SELECT 1) + (2
                no: SELECT 'a
                no: SELECT '\\'
                no: SELECT $1
                no: SELECT 1 /*
                no: SELECT a FROM t FOR SHARE
                no: SELECT set_config('a.b', 'c', true)
                no: SELECT lastval()
                no: -- nothing
                """);
        SqlTraits traits = new SqlClassifier(POSTGRESQL).classify("SELECT ?, '?', j ?? ? /* ? */; -- ?");
        assertThat(traits.parameters()).isEqualTo(2);
        assertThat(traits.end()).isEqualTo("SELECT ?, '?', j ?? ? /* ? */".length());
    }

    @Test
    void messagesKeepTheShapeAndLoseTheValues() {
        assertThat(new SqlClassifier(POSTGRESQL).withoutValues("SELECT \"a\",\n 1.5 /* x */ FROM t WHERE password='y'"))
                .isEqualTo("SELECT \"a\", ? FROM t WHERE password=?");
        assertThat(new SqlClassifier(MYSQL).withoutValues("SELECT " + "a, ".repeat(500)))
                .hasSizeBetween(200, 210)
                .endsWith("...");
    }

    @Test
    void messagesNeverShowAPassword() {
        String texts = """
                ALTER USER a PASSWORD 'hunter2'
                CREATE USER a IDENTIFIED BY hunter2
                ALTER USER a PASSWORD "hunter2"
                SELECT 1; ALTER USER a PASSWORD hunter2
                UPDATE t SET a = 'hunter2
                UPDATE t SET a = "hunter2
                UPDATE t SET a = 'x, b = ' hunter2 '
                UPDATE t SET a = 'x\\' hunter2 \\'x'
                UPDATE t SET a = 'x\\', b = ' hunter2 \\'
                UPDATE t SET a = 'x'hunter2'x'
                SELECT 1 /* hunter2
                SELECT 1 /*! hunter2 */
                SELECT 1 -- hunter2
                PRAGMA key = hunter2
                """;
        for (Syntax syntax : Syntax.values()) {
            var classifier = new SqlClassifier(syntax);
            assertThat(texts.lines().map(classifier::withoutValues)).noneMatch(text -> text.contains("hunter2"));
        }
    }
}
