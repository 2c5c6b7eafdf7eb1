package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.ALONE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PROVISIONAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SESSION_EFFECTS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.UNSEEN;
import static dev.millpond.jdbc.internal.sql.SqlTraits.UNSEEN_RELATION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The names that have been looked up since the catalog last changed, and the effects that follow. Thread-safe. */
final class Entries {
    /** Beyond this many names the next check starts afresh, which keeps only those still in use. */
    static final int MOST_NAMES = 8192;

    /** A name with more definitions than this is taken to exist once for each tenant. */
    private static final int MANY_DEFINITIONS = 32;

    /**
     * What one definition does itself, and what it goes on to use.
     *
     * @param owners the {@linkplain Name#isOwners schemas of its owner}, if it runs with that one's rights
     */
    private record Step(
            Set<Use> uses,
            long traits,
            List<Reference> references,
            boolean passesWrites,
            @Nullable String owners) {
        Step(Set<Use> uses, long traits) {
            this(uses, traits, List.of(), false, null);
        }
    }

    private record Entry(List<Step> steps, long stamp) {
        static final Entry NOTHING = new Entry(List.of(), 0);
    }

    /** @param usable the schemas that the code before it may use, whose rights it inherits */
    private record Visit(Reference reference, boolean vouched, String usable) {}

    private final Functions functions;
    private final Trust trust;
    private final long base;
    private final boolean readable;
    private final Map<Name, Entry> entries = new ConcurrentHashMap<>();
    /** What was known before the change: the best guess for a name until it is looked up again. */
    private final Map<Name, Entry> earlier;

    private final Map<Reference, Long> settled = new ConcurrentHashMap<>();
    private final AtomicBoolean renewed = new AtomicBoolean();

    Entries(Functions functions, Trust trust, boolean readable) {
        this(functions, trust, 0, readable, Map.of());
    }

    private Entries(Functions functions, Trust trust, long base, boolean readable, Map<Name, Entry> earlier) {
        this.functions = functions;
        this.trust = trust;
        this.base = base;
        this.readable = readable;
        this.earlier = earlier;
    }

    /** @param base the catalog's stamp for no names */
    Entries renewed(long base, boolean readable) {
        // Only once: a check that ends late would bring back answers that have since been found wrong.
        if (!renewed.getAndSet(true)) {
            trust.keep(settled);
        }
        if (entries.isEmpty()) {
            return new Entries(functions, trust, base, readable, earlier);
        }
        var known = new HashMap<>(earlier.size() < MOST_NAMES ? earlier : Map.of());
        known.putAll(entries);
        return new Entries(functions, trust, base, readable, known);
    }

    /** One that knows nothing yet, and whose answers count for nobody else. */
    Entries blank() {
        return new Entries(functions, new Trust(() -> {}), true);
    }

    boolean isReadable() {
        return readable;
    }

    boolean isVouched(String name) {
        return functions.isVouched(name);
    }

    int size() {
        return entries.size();
    }

    /** Adds the names to a list, and returns the stamp that they have if nothing has changed. */
    long expectedStamp(List<Name> names) {
        long stamp = base;
        for (var entry : entries.entrySet()) {
            names.add(entry.getKey());
            stamp += entry.getValue().stamp;
        }
        return stamp;
    }

    /** The traits of everything that these lead to. {@code missing} is told each name that has yet to be looked up. */
    long effects(Collection<Reference> references, Consumer<Name> missing) {
        long all = 0;
        for (Reference reference : references) {
            Long known = settled.get(reference);
            long found = known != null ? known : follow(reference, missing);
            if (known == null && (found & PROVISIONAL) == 0 && readable) {
                trust.compare(reference, found);
                settled.put(reference, found);
            }
            all |= found;
        }
        return all;
    }

    private long follow(Reference start, Consumer<Name> missing) {
        long all = 0;
        var seen = new HashSet<Visit>();
        var pending = new ArrayDeque<>(List.of(new Visit(start, false, Name.USABLE)));
        for (Visit visit; (visit = pending.poll()) != null; ) {
            Use use = visit.reference.use();
            Name name = visit.reference.name();
            boolean vouched = visit.vouched || (name.kind() == Name.Kind.ROUTINE && functions.isVouched(name.text()));
            Entry entry = entries.get(name);
            long found = 0;
            if (entry == null) {
                entry = earlier.get(name);
                found = !readable ? unread(use) : entry == null ? unseen(use) : 0;
                if (readable) {
                    found |= PROVISIONAL;
                    missing.accept(name);
                }
            }
            for (Step step : entry == null ? List.<Step>of() : entry.steps) {
                if (!step.uses.contains(use)) {
                    continue;
                }
                found |= step.traits;
                String usable = step.owners != null ? step.owners : visit.usable;
                for (Reference written : step.references) {
                    Reference reference = written.name().schema().equals(Name.USABLE) ? written.in(usable) : written;
                    boolean passes = step.passesWrites && reference.use() == Use.READ;
                    var onward = new Visit(passes ? new Reference(use, reference.name()) : reference, vouched, usable);
                    if (seen.add(onward)) {
                        pending.add(onward);
                    }
                }
            }
            all |= vouched ? found & ~SESSION_EFFECTS : found;
        }
        return all;
    }

    /** What a use counts as until its name has been looked up for the first time. */
    private static long unseen(Use use) {
        return switch (use) {
            case CALL -> UNSEEN | WRITES | SETS_ID;
            case LIKELY_BUILT_IN, ASSIGN -> 0;
            case READ, INSERT, UPDATE, DELETE, TRUNCATE -> UNSEEN_RELATION;
        };
    }

    /** What a use counts as where there is no catalog to ask. */
    private static long unread(Use use) {
        return switch (use) {
            case CALL, ASSIGN -> OPAQUE;
            case LIKELY_BUILT_IN -> 0;
            case READ, INSERT, UPDATE, DELETE, TRUNCATE -> ALONE;
        };
    }

    /** Records the answer to a look-up. */
    void add(List<Name> names, List<Definition> definitions) {
        var byName = new HashMap<Name, List<Definition>>();
        for (Definition definition : definitions) {
            byName.computeIfAbsent(definition.of(), unused -> new ArrayList<>()).add(definition);
        }
        for (Name name : names) {
            List<Definition> own = byName.get(name);
            entries.putIfAbsent(name, own != null ? entry(own) : undefined(name));
        }
    }

    /** MySQL lists neither loadable functions nor the routines that only a definer may run. */
    private Entry undefined(Name name) {
        return name.kind() == Name.Kind.ROUTINE && functions.syntax() == Syntax.MYSQL
                ? new Entry(List.of(new Step(EnumSet.of(Use.CALL), OPAQUE)), 0)
                : Entry.NOTHING;
    }

    private Entry entry(List<Definition> definitions) {
        var steps = new HashSet<Step>();
        long stamp = 0;
        for (Definition definition : definitions) {
            stamp += definition.stamp();
            Step step = step(definition, definitions.size() > MANY_DEFINITIONS);
            if (step.traits != 0 || !step.references.isEmpty()) {
                steps.add(step);
            }
        }
        return steps.isEmpty() && stamp == 0 ? Entry.NOTHING : new Entry(List.copyOf(steps), stamp);
    }

    private Step step(Definition definition, boolean anySchema) {
        String text = definition.text();
        Definition.Form form = definition.form();
        if (form == Definition.Form.FOREIGN || form == Definition.Form.HIDDEN) {
            boolean harmless = form == Definition.Form.FOREIGN && functions.isHarmless(text);
            long traits = harmless ? 0 : functions.isVouched(text) ? OPAQUE & ~SESSION_EFFECTS : OPAQUE;
            return new Step(definition.uses(), traits);
        }
        SqlTraits traits = Readings.ofDefinition(text, form == Definition.Form.PROCEDURAL, functions);
        var references = new ArrayList<Reference>();
        for (Reference reference : traits.references()) {
            boolean stays = reference.name().kind() == Name.Kind.SETTING
                    || reference.name().schema().equals(Name.ANY)
                    || (reference.name().isQualified() && !anySchema);
            references.add(stays ? reference : reference.in(anySchema ? Name.ANY : definition.schema()));
        }
        return new Step(
                definition.uses(),
                traits.effects(),
                List.copyOf(references),
                form == Definition.Form.VIEW,
                Name.isOwners(definition.schema()) ? definition.schema() : null);
    }
}
