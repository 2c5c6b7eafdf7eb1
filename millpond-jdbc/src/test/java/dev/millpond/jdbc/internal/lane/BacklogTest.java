package dev.millpond.jdbc.internal.lane;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class BacklogTest {
    private final SqlClassifier classifier = new SqlClassifier(Syntax.POSTGRESQL);
    private final Backlog backlog = new Backlog();

    private Query query(String sql) {
        return new Query(sql, classifier.classify(sql));
    }

    private void add(int count, Query query, Object... parameters) {
        for (int i = 0; i < count; i++) {
            backlog.add(new Read(query, parameters, 0));
        }
    }

    /** The sizes of the batches, negative for those that are not kept prepared. */
    private List<Integer> drain(boolean slowLaneFree) {
        var sizes = new ArrayList<Integer>();
        for (Batch batch = backlog.take(slowLaneFree, true, false);
                batch != null;
                batch = backlog.take(slowLaneFree, true, false)) {
            sizes.add(batch.recurs() ? batch.size() : -batch.size());
        }
        return sizes;
    }

    @Test
    void commonTextsGoInPowersOfTwoAndRareOnesTogether() {
        add(1, query("SELECT 1"));
        add(80, query("SELECT ?"), 1);
        add(2, query("SELECT 2"));
        assertThat(drain(true)).containsExactly(-3, 64, 16);
    }

    @Test
    void whatTheClassifierCannotClearGoesAlone() {
        add(1, query("SELECT 1"));
        for (String sql :
                List.of("SELECT pg_advisory_lock(1)", "SELECT 1 FOR SHARE", "SELECT '", "SELECT /*", "SELECT ?")) {
            add(1, query(sql));
        }
        add(1, query("SELECT ?"), new Object());
        add(1, query("SELECT ?"), "x".repeat(Read.BATCH_WEIGHT));
        add(1, query("SELECT 2"));
        assertThat(drain(true)).containsExactly(-2, 1, 1, 1, 1, 1, 1, 1);
    }

    @Test
    void aBatchIsLimitedInCharactersAndExpectedTime() {
        add(8, query("SELECT ?"), "x".repeat(7_000));
        assertThat(drain(true)).containsExactly(4, 4);
        Query costly = query("SELECT 1");
        costly.overran(Query.SLOW_NANOS / 2);
        add(8, costly);
        assertThat(drain(true)).containsExactly(4, 4);
    }

    @Test
    void largeAndFailingQueriesGoAloneUntilTheyBehave() {
        Query query = query("SELECT 1");
        for (Runnable lesson : List.<Runnable>of(() -> query.returned(5_000), query::failed)) {
            lesson.run();
            add(4, query);
            assertThat(drain(false)).containsExactly(1, 1, 1, 1);
            query.returned(1);
            add(4, query);
            assertThat(drain(false)).containsExactly(4);
        }
    }

    @Test
    void slowReadsWaitForASlowLaneAndQuickOnesPass() {
        Query slow = query("SELECT 1");
        add(3, slow);
        add(4, query("SELECT 2"));
        slow.ranAlone(10 * Query.SLOW_NANOS);
        assertThat(drain(false)).containsExactly(4);
        assertThat(drain(true)).containsExactly(1, 1, 1);
    }

    @Test
    void aSlowBatchDoesNotMakeItsMembersSlow() {
        Query innocent = query("SELECT 1");
        for (int i = 0; i < 100; i++) {
            innocent.ranInBatch(100 * Query.SLOW_NANOS);
        }
        assertThat(innocent.isSlow()).isFalse();
    }
}
