package dev.millpond.jdbc;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A random chain of routines, triggers, views and the like, which ends in one statement. In the templates {@code $f} is
 * the function that the link must reach, {@code $n} is the link's own name and {@code $s} is a body's statements.
 */
final class Chain {
    /** Definitions, then {@code =>}, then the statements that set them off. Each list is divided by {@code |}. */
    private static final List<String> POSTGRESQL_LINKS = """
            CREATE VIEW $n AS SELECT $f() AS x => SELECT x FROM $n
            CREATE VIEW "$n A" AS SELECT $f() AS x => SELECT v.x FROM (VALUES (1)) a JOIN (VALUES (2)) b ON true, "$n A" v
            $table | CREATE FUNCTION $n_of($n) RETURNS int RETURN $f() => SELECT t.$n_of FROM $n t
            CREATE FUNCTION $n(int) RETURNS int RETURN $f() => SELECT (1).$n
            CREATE PROCEDURE $n() LANGUAGE sql AS 'SELECT $f()' => CALL $n()
            CREATE FUNCTION $n(a int = $f()) RETURNS int LANGUAGE sql AS 'SELECT a' => SELECT $n()
            CREATE FUNCTION $n() RETURNS int STABLE SECURITY DEFINER BEGIN ATOMIC SELECT $f(); END => SELECT $n()
            CREATE FUNCTION reverse(a int) RETURNS int RETURN $f() => ONCE SELECT reverse(1)
            $table | $trigger | CREATE TRIGGER t AFTER INSERT ON $n EXECUTE FUNCTION $n_t() => INSERT INTO $n VALUES (2)
            $table | $trigger | CREATE TRIGGER t AFTER TRUNCATE ON $n EXECUTE FUNCTION $n_t() => TRUNCATE $n
            $table | $trigger | CREATE TRIGGER t AFTER UPDATE ON $n EXECUTE FUNCTION $n_t() | CREATE VIEW $n_v AS TABLE $n => UPDATE $n_v SET a = 1
            $table | $trigger | CREATE TRIGGER t AFTER DELETE ON $n EXECUTE FUNCTION $n_t() => WITH d AS (DELETE FROM ONLY $n RETURNING a) SELECT count(*) FROM d
            $table | $trigger | CREATE TRIGGER t AFTER UPDATE ON $n EXECUTE FUNCTION $n_t() | CREATE UNIQUE INDEX ON $n (a) => INSERT INTO $n VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 1
            $table | CREATE TRIGGER t BEFORE UPDATE ON $n FOR EACH ROW WHEN ($f() > 0) EXECUTE FUNCTION suppress_redundant_updates_trigger() => UPDATE $n SET a = 1
            CREATE TABLE $n_p (a int PRIMARY KEY) | CREATE TABLE $n (a int REFERENCES $n_p ON DELETE CASCADE) | $trigger | CREATE TRIGGER t AFTER DELETE ON $n EXECUTE FUNCTION $n_t() => INSERT INTO $n_p VALUES (1) | DELETE FROM $n_p
            CREATE TABLE $n_p (a int PRIMARY KEY) | CREATE TABLE $n (a int REFERENCES $n_p ON DELETE SET NULL) | $trigger | CREATE TRIGGER t AFTER UPDATE ON $n EXECUTE FUNCTION $n_t() => INSERT INTO $n_p VALUES (1) | DELETE FROM $n_p
            CREATE TABLE $n_p (a int PRIMARY KEY) | CREATE TABLE $n (a int REFERENCES $n_p) | $trigger | CREATE TRIGGER t AFTER TRUNCATE ON $n EXECUTE FUNCTION $n_t() => TRUNCATE $n_p CASCADE
            CREATE TABLE $n_p (a int) PARTITION BY LIST (a) | CREATE TABLE $n PARTITION OF $n_p DEFAULT | $trigger | CREATE TRIGGER t AFTER INSERT ON $n FOR EACH ROW EXECUTE FUNCTION $n_t() => INSERT INTO $n_p VALUES (1)
            $table | CREATE TABLE $n_log (a int) | CREATE RULE r AS ON UPDATE TO $n DO ALSO (NOTIFY x; INSERT INTO $n_log VALUES ($f())) => UPDATE $n SET a = 1
            $table | ALTER TABLE $n ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY | CREATE POLICY p ON $n USING ($f() > 0) => SELECT max(a) FROM $n
            CREATE TABLE $n (a int DEFAULT $f()) => INSERT INTO $n DEFAULT VALUES
            CREATE TABLE $n (a int CHECK ($f() > 0)) => INSERT INTO $n VALUES (1)
            CREATE FUNCTION $n_i(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $f(); END' | CREATE TABLE $n (a int) | CREATE INDEX ON $n ($n_i(a)) => INSERT INTO $n VALUES (1)
            CREATE DOMAIN $n_d AS int CHECK ($f() > 0) | CREATE DOMAIN $n_e AS $n_d | CREATE TABLE $n (a $n_e[]) => INSERT INTO $n VALUES (ARRAY[1])
            CREATE DOMAIN $n AS int CHECK ($f() > 0) => SELECT CAST(1 AS $n)
            CREATE TYPE $n AS ENUM ('a') | CREATE FUNCTION $n_c(int) RETURNS $n RETURN CASE WHEN $f() > 0 THEN 'a'::$n END | CREATE CAST (int AS $n) WITH FUNCTION $n_c => SELECT length(1::$n::text)
            CREATE FUNCTION $n(int, int) RETURNS int RETURN $f() | CREATE OPERATOR <+> (FUNCTION = $n, LEFTARG = int, RIGHTARG = int) => ONCE SELECT 1 <+> 2
            CREATE FUNCTION $n_s(int, int) RETURNS int RETURN $f() | CREATE AGGREGATE $n(int) (SFUNC = $n_s, STYPE = int) => SELECT $n(1)
            """.replace("$table", "CREATE TABLE $n AS SELECT 1 AS a")
            .replace(
                    "$trigger",
                    "CREATE FUNCTION $n_t() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM $f(); RETURN NEW; END'")
            .lines()
            .toList();

    private static final List<String> MYSQL_LINKS = """
            CREATE VIEW $n AS SELECT $f() AS x => SELECT x FROM $n
            CREATE VIEW `$n A` AS SELECT $f() AS x => SELECT v.x FROM (SELECT 1) a JOIN (SELECT 2) b ON true, `$n A` v
            CREATE PROCEDURE $n(OUT a int) SET a = $f() | CREATE PROCEDURE $n_p() BEGIN DECLARE b int; CALL $n(b); END => CALL $n_p
            CREATE PROCEDURE $n() DO $f() => CALL $n()
            $table | CREATE TRIGGER $n BEFORE INSERT ON $n FOR EACH ROW SET NEW.a = $f() => INSERT IGNORE $n (a) VALUES (2)
            $table | CREATE TRIGGER $n AFTER UPDATE ON $n FOR EACH ROW DO $f() | CREATE VIEW $n_v AS SELECT a FROM $n => UPDATE $n_v SET a = a + 1
            $table | CREATE TRIGGER $n AFTER UPDATE ON $n FOR EACH ROW DO $f() => UPDATE (SELECT 1 AS b) one JOIN $n SET a = a + b
            $table | CREATE TRIGGER $n AFTER UPDATE ON $n FOR EACH ROW DO $f() => INSERT INTO $n VALUES (1, 1) ON DUPLICATE KEY UPDATE a = a + 1
            $table | CREATE TRIGGER $n AFTER DELETE ON $n FOR EACH ROW DO $f() => REPLACE INTO $n VALUES (1, 1)
            $table | CREATE TRIGGER $n AFTER DELETE ON $n FOR EACH ROW DO $f() => INSERT INTO $n (a) VALUES (1) | DELETE FROM $n
            """.replace(
            "$table", "CREATE TABLE $n (id int UNIQUE, a int) | INSERT INTO $n VALUES (1, 1)").lines().toList();

    private static final List<String> POSTGRESQL_BODIES = """
            BEGIN $s RETURN 1; END
            <<outside>> DECLARE i numeric(5, 2) := 1; BEGIN IF i = (CASE WHEN true THEN 2 END) THEN NULL; ELSIF (i = 1) THEN $s END IF; RETURN i; END outside
            DECLARE r record; BEGIN FOR r IN SELECT 1 AS i LOOP $s END LOOP; SELECT 1 INTO STRICT r; RETURN 1; END
            DECLARE i int; BEGIN RAISE 'no; SET i = %', 1; EXCEPTION WHEN others THEN $s GET DIAGNOSTICS i = ROW_COUNT; RETURN 1; END
            DECLARE i int[] = '{0}'; BEGIN WHILE i[1] < 1 LOOP CASE i[1] WHEN 5 THEN EXIT; ELSE $s END CASE; i[1] = 1; END LOOP; RETURN 1; END
            """.lines().toList();

    private static final List<String> MYSQL_BODIES = """
            BEGIN $s RETURN 1; END
            outside: BEGIN DECLARE i decimal(5, 2) DEFAULT 1; IF i = CASE WHEN true THEN 2 END THEN LEAVE outside; ELSEIF (i = 1) THEN $s END IF; RETURN i; END outside
            BEGIN DECLARE done int; DECLARE CONTINUE HANDLER FOR NOT FOUND, SQLSTATE '45000' BEGIN SET done = 1; $s END; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no'; RETURN done; END
            BEGIN DECLARE i, j int DEFAULT 0; WHILE i < 1 DO CASE i WHEN 5 THEN SET j = 2; ELSE $s END CASE; SET j = IF(i, 1, 2), i := 1; END WHILE; RETURN 1; END
            BEGIN DECLARE i int; DECLARE c CURSOR FOR SELECT 1; OPEN c; REPEAT FETCH c INTO i; $s UNTIL i = 1 END REPEAT; CLOSE c; SELECT 1 INTO i; RETURN i; END
            """.lines().toList();

    private static final List<String> POSTGRESQL_EFFECTS = List.of(
            "PERFORM set_config('app.mark', 'x', false)",
            "PERFORM pg_advisory_lock(pg_backend_pid())",
            "SET lock_timeout = 7777",
            "LISTEN news",
            "CREATE TEMP TABLE IF NOT EXISTS scratch (a int)",
            "EXECUTE 'SET app.mark' || ' = 1'");

    private static final List<String> POSTGRESQL_HARMLESS = List.of(
            "NULL",
            "PERFORM set_config('app.mark', 'x', true)",
            "PERFORM pg_advisory_xact_lock(pg_backend_pid()), now(), lower('SET a = 1')",
            "INSERT INTO item (n) VALUES (1)");

    private static final List<String> MYSQL_EFFECTS = List.of(
            "SET @mark = 'x'",
            "DO GET_LOCK(CONCAT('chain', CONNECTION_ID()), 0)",
            "SET lock_wait_timeout = 7777",
            "SET SESSION lock_wait_timeout = 7777",
            "BEGIN DECLARE z int; SELECT 1, 2 INTO z, @mark; END");

    private static final List<String> MYSQL_HARMLESS =
            List.of("DO 1", "DO CONCAT('SET @a = 1', NOW(), @mark)", "INSERT INTO item (n) VALUES (1)");

    final List<String> definitions = new ArrayList<>();
    List<String> statements;

    private final boolean postgres;
    private final Random random;
    private final String prefix;

    /** The last link is number {@code last}, so that a run of chains can cover every kind. */
    Chain(boolean postgres, Random random, String prefix, boolean hasEffect, int last) {
        this.postgres = postgres;
        this.random = random;
        this.prefix = prefix;
        List<String> links = links(postgres);
        statements = List.of(pick(
                hasEffect
                        ? (postgres ? POSTGRESQL_EFFECTS : MYSQL_EFFECTS)
                        : (postgres ? POSTGRESQL_HARMLESS : MYSQL_HARMLESS)));
        for (int depth = random.nextInt(4); depth > 0; depth--) {
            // An operator or a built-in's namesake has no name of its own, so it cannot come twice.
            add(pick(links.stream().filter(link -> !link.contains("ONCE")).toList()));
        }
        add(links.get(last));
    }

    static List<String> links(boolean postgres) {
        return postgres ? POSTGRESQL_LINKS : MYSQL_LINKS;
    }

    private void add(String link) {
        String function = prefix + "_f" + definitions.size();
        var inner = new StringBuilder();
        for (String statement : statements) {
            boolean query = statement.startsWith("SELECT") || statement.startsWith("WITH");
            inner.append(
                            !query
                                    ? statement
                                    : postgres
                                            ? "DECLARE q bigint; BEGIN " + statement + " INTO q; END"
                                            : "DO (" + statement + ")")
                    .append("; ");
        }
        String body = pick(postgres ? POSTGRESQL_BODIES : MYSQL_BODIES).replace("$s", inner);
        definitions.add("CREATE FUNCTION " + function + "() RETURNS int "
                + (postgres ? "LANGUAGE plpgsql AS $$" + body + "$$" : "READS SQL DATA " + body));
        String[] parts = link.replace("ONCE ", "")
                .replace("$f", function)
                .replace("$n", prefix + "_n" + definitions.size())
                .split(" => ", -1);
        definitions.addAll(List.of(parts[0].split(" \\| ", -1)));
        statements = List.of(parts[1].split(" \\| ", -1));
    }

    private String pick(List<String> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    @Override
    public String toString() {
        return String.join(";\n", definitions) + "\n" + statements;
    }
}
