package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.DDL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DEFINES_CODE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PROVISIONAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.REDEFINES;
import static dev.millpond.jdbc.internal.sql.SqlTraits.REMOVES;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** What one session has run with provisional traits, and the DDL that makes others' so. Used by one thread at a time. */
public final class Unjudged {
    private final Catalog catalog;
    private Set<Reference> references = Set.of();
    private List<Reference> last = List.of();

    /** DDL has run that other sessions may not see yet. */
    private boolean uncommitted;

    /** The traits of statements that may fire event triggers: none, where the server has no such thing. */
    private final long firing;

    /** DDL may have fired one that is newer than the session, whose login has seen the others. */
    private boolean mayHaveFired;

    private boolean definedCode;
    private boolean usedNewCode;
    /** What ran may be gone from the catalog, or was too much to remember. */
    private boolean untraceable;

    private boolean checks;

    /** DDL that removes something has run, and may not have ended. */
    private boolean removing;
    /** The catalog's count of removals when the first of the references was noted, plus this session's own since. */
    private int removals;

    Unjudged(Catalog catalog, Syntax syntax) {
        this.catalog = catalog;
        this.firing = syntax == Syntax.POSTGRESQL ? DDL : 0;
    }

    /** Notes a statement before it is sent. */
    public void note(SqlTraits traits) {
        if (uncommitted || traits.has(PROVISIONAL | REDEFINES | REMOVES | firing)) {
            remember(traits);
        }
    }

    @SuppressWarnings("ReferenceEquality") // Saves the work when the same text runs again.
    private void remember(SqlTraits traits) {
        untraceable |= usedNewCode && traits.has(REDEFINES);
        // It may replace or drop code that has yet to be looked up, which an earlier statement or this text has run.
        untraceable |= traits.has(DEFINES_CODE | REMOVES)
                && (!references.isEmpty()
                        || (traits.hasSeveralStatements()
                                && !traits.references().isEmpty()));
        if (!traits.references().isEmpty() && (uncommitted || traits.has(PROVISIONAL))) {
            usedNewCode |= definedCode && !traits.has(REDEFINES);
            untraceable |= usedNewCode && uncommitted;
            if (traits.references() != last && !untraceable) {
                last = traits.references();
                if (references.isEmpty()) {
                    references = new HashSet<>();
                    removals = catalog.removals.get();
                }
                references.addAll(last);
                untraceable = references.size() > Entries.MOST_NAMES;
            }
        }
        // It may drop or disable an event trigger that earlier DDL has fired.
        untraceable |= mayHaveFired && traits.has(DEFINES_CODE) && traits.has(REMOVES);
        uncommitted |= traits.has(REDEFINES);
        // The reset that follows a temporary table leaves nothing to ask about.
        mayHaveFired |=
                traits.has(firing) && !traits.changesSession() && (uncommitted || catalog.mayHaveEventTriggers());
        definedCode |= traits.has(DEFINES_CODE);
        if (traits.has(REMOVES)) {
            removing = true;
            countRemoval();
        }
    }

    /** At both ends of the DDL, since another session's statement may run between them. */
    private void countRemoval() {
        catalog.removals.incrementAndGet();
        removals++;
    }

    /** Whether DDL has run whose end has not been {@linkplain #published published}. */
    public boolean hasDefinitionsToPublish() {
        return uncommitted || removing;
    }

    /** Tells the other sessions of any DDL. Call when no transaction is open, however it ended. */
    public void published() {
        if (removing) {
            removing = false;
            countRemoval();
        }
        if (uncommitted) {
            uncommitted = false;
            catalog.changed();
        }
    }

    /** Whether something that ran may have changed the session unnoticed. */
    public boolean isPending() {
        return untraceable || mayHaveFired || !references.isEmpty();
    }

    /** Whether {@link #judge} should run before the session is lent again, if only for the check that is due. */
    public boolean needsServer() {
        if (catalog.isDue() && !checks) {
            checks = catalog.claimCheck();
        }
        if (definedCode && !isPending() && !uncommitted) {
            definedCode = false;
        }
        return checks || uncommitted || isPending();
    }

    /**
     * Returns what the statements did beyond their text. The reader's connection, any of the pool's, must be free.
     *
     * @param hasSeen whether its server shows the pool's DDL up to that count
     */
    public SqlTraits judge(@Nullable CatalogReader reader, IntPredicate hasSeen) {
        published();
        long effects = catalog.judge(references, checks, reader, hasSeen);
        if (reader != null && (mayHaveFired || (effects & firing) != 0)) {
            effects |= catalog.judgeDdl(reader);
        }
        // Another session may have dropped what ran here.
        effects |= untraceable || (!references.isEmpty() && removals != catalog.removals.get()) ? OPAQUE : 0;
        if ((effects & REDEFINES) != 0) {
            catalog.changed();
        }
        return new SqlTraits(effects & ~(PROVISIONAL | REDEFINES | DEFINES_CODE | REMOVES), 0, 0, List.of());
    }

    /** Call once the judgement has been acted on. */
    public void forget() {
        references = Set.of();
        last = List.of();
        mayHaveFired = definedCode = usedNewCode = untraceable = checks = false;
    }
}
