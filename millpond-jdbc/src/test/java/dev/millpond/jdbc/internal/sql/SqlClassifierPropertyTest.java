package dev.millpond.jdbc.internal.sql;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Locale;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SqlClassifierPropertyTest {
    private static final List<String> PIECES =
            List.of(("' \" ` [ ] $ $$ $a$ \\ /* */ /*! /*M!1 -- # // \n \r \0 ; ( ) { } ? @"
                            + " @@ : = . , E' U&\" \\00 1 1e 0x é \ud83d \u00a0 select set with as into temp explain begin for"
                            + " value next pragma statement set_config( nextval( currval( password f( true")
                    .split(" "));

    private static final List<String> CLEAN = List.of(
            "SELECT a , lower ( b ) FROM t WHERE c IN ( ? , 'x;y' )",
            "INSERT INTO t ( a ) VALUES ( ? )",
            "UPDATE t SET a = 'SET' WHERE b = ?",
            "WITH c ( n ) AS ( SELECT 1 ) SELECT n FROM c",
            "COMMIT");

    private static final List<String> DIRTY = List.of(
            "SET a = 1",
            "CREATE TEMPORARY TABLE t ( a int )",
            "CALL p ( )",
            "SELECT get_lock ( 'a' , 1 )",
            "SELECT a FROM t WHERE pg_try_advisory_lock ( a )",
            "PREPARE p AS SELECT 1");

    private final Random random = new Random(7);

    private String pick(List<String> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    @ParameterizedTest
    @EnumSource
    void anyTextHasAConsistentAnswer(Syntax syntax) {
        var classifier = new SqlClassifier(syntax);
        for (int i = 0; i < 10_000; i++) {
            var text = new StringBuilder(random.nextBoolean() ? "select " : "");
            for (int n = random.nextInt(12); n > 0; n--) {
                text.append(pick(PIECES)).append(random.nextBoolean() ? " " : "");
            }
            String sql = text.toString();
            SqlTraits traits = classifier.classify(sql);
            boolean consistent = (traits.changesSession() || !traits.survivesReset())
                    && (traits.writes() || !traits.changesSession())
                    && !(traits.sharesBatch() && (traits.writes() || traits.end() > sql.length()))
                    && classifier.withoutValues(sql).length() <= 210;
            assertThat(consistent).as(sql).isTrue();
        }
    }

    @ParameterizedTest
    @EnumSource
    void caseCommentsAndNeighboursChangeNothing(Syntax syntax) {
        var classifier = new SqlClassifier(syntax);
        for (int i = 0; i < 1_000; i++) {
            int count = 1 + random.nextInt(4);
            int dirty = random.nextBoolean() ? random.nextInt(count) : -1;
            var sql = new StringBuilder();
            for (int n = 0; n < count; n++) {
                for (String token : pick(n == dirty ? DIRTY : CLEAN).split(" ", -1)) {
                    sql.append(random.nextBoolean() ? token.toLowerCase(Locale.ROOT) : token.toUpperCase(Locale.ROOT));
                    sql.append(pick(List.of(" ", "\t", "\r\n", "/**/", "/* ';SET a */", "-- \";SET a\n")));
                }
                sql.append(';');
            }
            SqlTraits traits = classifier.classify(sql.toString());
            assertThat(traits.changesSession()).as("%s", sql).isEqualTo(dirty >= 0);
            assertThat(traits.hasSeveralStatements()).as("%s", sql).isEqualTo(count > 1);
        }
    }

    /** Quadratic work on any of these would take hours, so the suite's timeout is the check. */
    @Test
    void tenMegabytesOfAnyShapeAreRead() {
        var postgresql = new SqlClassifier(Syntax.POSTGRESQL);
        for (String unit : List.of("(((((((( ", "/* ", "$aaaaaaab", "f(a), ", "E'a'        ", "aaaaaaaa.", "1")) {
            String sql = "LISTEN a; SELECT $aaaaaaaa$ $aaaaaaaa$ " + unit.repeat(10_000_000 / unit.length());
            assertThat(postgresql.classify(sql).changesSession()).isTrue();
        }
        var mysql = new SqlClassifier(Syntax.MYSQL);
        String insert = "INSERT INTO t VALUES " + "('it\\'s a long value, a very long value'),".repeat(250_000) + "(1)";
        assertThat(mysql.classify(insert).setsInsertId()).isTrue();
        assertThat(mysql.withoutValues(insert)).isEqualTo("INSERT INTO t VALUES (? ...");
        assertThat(mysql.classify("/*!1 */ ".repeat(1_250_000) + "USE a").changesSession())
                .isTrue();
    }

    @Test
    void tenThousandTextsStayCached() {
        var classifier = new SqlClassifier(Syntax.POSTGRESQL);
        var first = new SqlTraits[10_000];
        for (int i = 0; i < first.length; i++) {
            first[i] = classifier.classify("SELECT a FROM t WHERE b = " + i);
        }
        int hits = 0;
        for (int i = 0; i < first.length; i++) {
            hits += classifier.classify("SELECT a FROM t WHERE b = " + i).equals(first[i]) ? 1 : 0;
        }
        assertThat(hits).isGreaterThan(9_700);
    }

    @Test
    void theCacheIsBoundedInEntriesAndCharacters() {
        assertThat(survivors(new TextCache<>(64, 1_000_000), 10)).isBetween(32, 64);
        assertThat(survivors(new TextCache<>(4_096, 10_000), 1_000)).isBetween(1, 10);
        assertThat(survivors(new TextCache<>(4_096, Long.MAX_VALUE), TextCache.LONGEST_TEXT))
                .isZero();
    }

    private static int survivors(TextCache<Integer> cache, int length) {
        String padding = "x".repeat(length);
        for (int i = 0; i < 500; i++) {
            cache.put(i + padding, i);
        }
        int survivors = 0;
        for (int i = 0; i < 500; i++) {
            Integer value = cache.get(i + padding);
            assertThat(value).isIn(i, null);
            survivors += value == null ? 0 : 1;
        }
        return survivors;
    }
}
