package dev.millpond.jdbc.internal.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.pool.internal.Background;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** What other sessions do while one waits for the server to check the catalog. */
class SlowCheckTest {
    private static final String QUERY = "SELECT taken FROM hidden";

    private final AtomicInteger checks = new AtomicInteger();
    private final AtomicLong changes = new AtomicLong();
    private Duration pause = Duration.ZERO;
    private volatile List<Name> followed = List.of();
    private final CompletableFuture<Long> firstStamp = new CompletableFuture<>();

    private final CatalogReader reader = new CatalogReader() {
        @Override
        public List<Definition> lookUp(List<Name> names) {
            String view = "SELECT pg_advisory_lock(1)";
            return List.of(new Definition(names.getFirst(), Set.of(Use.READ), Definition.Form.VIEW, "", view, 0));
        }

        @Override
        public long stamp(Collection<Name> names) {
            followed = List.copyOf(names);
            return checks.incrementAndGet() == 1
                    ? firstStamp.join()
                    : new CompletableFuture<Long>()
                            .completeOnTimeout(changes.get(), pause.toMillis(), TimeUnit.MILLISECONDS)
                            .join();
        }

        @Override
        public long wholeStamp() {
            return changes.get();
        }

        @Override
        public boolean countsChanges() {
            return false;
        }

        @Override
        public boolean isPassing(SQLException failure) {
            return false;
        }

        @Override
        public boolean hidesTriggers() {
            return false;
        }
    };

    private SqlTraits run(SqlClassifier classifier, String sql) {
        Unjudged session = classifier.newUnjudged();
        session.note(classifier.classify(sql));
        return session.judge(reader, count -> true);
    }

    @Test
    void slowNamesAreFollowedOnlyWhenTheCatalogHasChanged() throws SQLException {
        var stamps = new Stamps();
        var entries = new Entries(Functions.of(Syntax.POSTGRESQL, List.of()), new Trust(() -> {}), true);
        var names = List.of(new Name(Name.Kind.RELATION, Name.USABLE, "hidden"));
        checks.set(1);
        pause = Duration.ofMillis(110);
        for (int i = 0; i < 6; i++) {
            assertThat(stamps.of(names, 0, entries, reader)).isZero();
        }
        assertThat(checks).hasValue(3);

        changes.incrementAndGet();
        assertThat(stamps.of(names, 0, entries, reader)).isOne();
    }

    @Test
    void aNameThatWasLookedUpDuringACheckIsFollowedByTheNext() throws SQLException {
        var stamps = new Stamps();
        var entries = new Entries(Functions.of(Syntax.POSTGRESQL, List.of()), new Trust(() -> {}), true);
        var known = new Name(Name.Kind.RELATION, Name.USABLE, "hidden");
        checks.set(1);
        pause = Duration.ofMillis(110);
        for (int i = 0; i < 2; i++) {
            assertThat(stamps.of(List.of(known), 0, entries, reader)).isZero();
        }

        // Its answer, with the stamp 5, is older than DDL that the last check's whole stamp already had in it.
        var late = new Name(Name.Kind.RELATION, Name.USABLE, "late");
        assertThat(stamps.of(List.of(known, late), 5, entries, reader)).isZero();
        assertThat(followed).containsExactly(late);
    }

    @Test
    void othersLookUpOnlyTheirOwnNamesAndTheirDefinitionsOutdateIt() {
        try (var background = new Background("slow-check")) {
            var classifier = new SqlClassifier(Syntax.POSTGRESQL, List.of(), background, unused -> {}, () -> {});
            var slow = new CompletableFuture<SqlTraits>();
            Thread.startVirtualThread(() -> slow.complete(run(classifier, QUERY)));
            await().during(Duration.ofMillis(700)).atMost(Duration.ofMinutes(1)).until(() -> checks.get() == 1);

            assertThat(run(classifier, QUERY).takesSessionLock()).isTrue();
            run(classifier, "CREATE VIEW other AS SELECT 1");
            assertThat(checks).hasValue(1);

            firstStamp.complete(0L);
            assertThat(slow.join().takesSessionLock()).isTrue();
            assertThat(classifier.classify(QUERY).isProvisional()).isTrue();
            run(classifier, QUERY);
            assertThat(classifier.classify(QUERY).isProvisional()).isFalse();
        }
    }
}
