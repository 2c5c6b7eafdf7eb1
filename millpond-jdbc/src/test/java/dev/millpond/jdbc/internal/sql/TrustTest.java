package dev.millpond.jdbc.internal.sql;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class TrustTest {
    private static final String HARMLESS = "SELECT 1";
    private static final String LOCKS = "SELECT pg_advisory_lock(1)";

    private final AtomicInteger reports = new AtomicInteger();
    private final Entries first =
            new Entries(Functions.of(Syntax.POSTGRESQL, List.of()), new Trust(reports::incrementAndGet), true);

    private static Entries read(Entries entries, String view, String text) {
        var name = new Name(Name.Kind.RELATION, Name.USABLE, view);
        entries.add(List.of(name), List.of(new Definition(name, Set.of(Use.READ), Definition.Form.VIEW, "", text, 1)));
        entries.effects(List.of(new Reference(Use.READ, name)), unused -> {});
        return entries;
    }

    @Test
    void aMigrationIsReportedOnceHoweverManyViewsItChangesAndSessionsSeeIt() {
        read(read(first, "a", HARMLESS), "b", HARMLESS);

        Entries second = read(read(first.renewed(0, true), "a", LOCKS), "b", LOCKS);
        read(first.renewed(0, true), "a", LOCKS);
        read(second.renewed(0, true), "a", LOCKS);

        assertThat(reports).hasValue(1);
    }

    @Test
    void aViewThatRestedThroughARenewalIsStillCompared() {
        read(first, "a", HARMLESS);

        read(first.renewed(0, true).renewed(0, true), "a", LOCKS);

        assertThat(reports).hasValue(1);
    }

    @Test
    void whatAlwaysChangedTheSessionOrIsNewOrComesFromALaggingServerIsNotReported() {
        read(read(first, "a", LOCKS), "b", HARMLESS);

        Entries second = read(read(first.renewed(0, true), "a", LOCKS), "new", LOCKS);
        read(second.blank(), "b", LOCKS);

        assertThat(reports).hasValue(0);
    }
}
