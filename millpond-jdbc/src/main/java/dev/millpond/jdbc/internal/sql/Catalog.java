package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PROVISIONAL;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/**
 * What a server's triggers, views and routines add to the statements that use them. Thread-safe, and without locks.
 *
 * <p>It has no connection and no thread. A statement whose names are not known runs at once, with provisional traits,
 * and its session looks them up before it serves anyone else (see {@link Unjudged}). So it works in a pool of one or
 * with every session held, costs no login, and asks nothing while the pool is idle.
 *
 * <p>Names are looked up as they are used, so cost and memory follow the application and not the schema. Reading all
 * that has effects at once was rejected: MariaDB lists triggers and views only by visiting every table.
 *
 * <p>A check compares a stamp of the known names with the server's, and starts afresh if they differ. It falls due a
 * little before what is known expires, so that a busy pool never sees provisional traits for an unchanged schema.
 */
final class Catalog {
    private static final long DUE = TimeUnit.SECONDS.toNanos(7);
    private static final long EXPIRES = TimeUnit.MILLISECONDS.toNanos(9_500);
    private static final long SLOW = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long RETRIES = TimeUnit.MINUTES.toNanos(1);

    /**
     * @param checked when the last check began, or DDL outdated it
     * @param checks how many have passed since the server last counted a change, or 0 if it never has
     */
    private record State(Entries entries, boolean expired, long checked, int checks) {}

    private record Answer(long asked, int changes) {}

    /** Counts the starts and ends of DDL that removes something. */
    final AtomicInteger removals = new AtomicInteger();

    private final AtomicInteger changes = new AtomicInteger();
    private final Stamps stamps = new Stamps();
    private final AtomicReference<State> state;
    private final AtomicReference<@Nullable Long> checkingSince = new AtomicReference<>();
    private final AtomicInteger version = new AtomicInteger();
    private final AtomicBoolean due = new AtomicBoolean();
    private final AtomicBoolean warned = new AtomicBoolean();
    private final AtomicBoolean askedAboutTriggers = new AtomicBoolean();
    private final @Nullable Timer timer;
    private final Consumer<String> warn;
    private volatile boolean countsChanges;
    private volatile @Nullable Answer noEventTriggers;

    /** Without a background, it is never read. */
    Catalog(Functions functions, @Nullable Background background, Consumer<String> warn, Runnable onOutdated) {
        boolean readable = background != null;
        var entries = new Entries(functions, new Trust(onOutdated), readable);
        this.state = new AtomicReference<>(new State(entries, readable, 0, 0));
        this.warn = warn;
        this.timer = background == null ? null : background.timer(this::age);
    }

    /** Changes whenever {@link #effects} may answer differently. Read it first. */
    int version() {
        return version.get();
    }

    long effects(Collection<Reference> references) {
        State now = state.get();
        return now.entries.effects(references, unused -> {}) | (now.expired ? PROVISIONAL : 0);
    }

    boolean isDue() {
        return due.get();
    }

    /** Returns whether this caller is the one to make the check that is due. */
    boolean claimCheck() {
        return due.get() && due.compareAndSet(true, false);
    }

    /** Notes DDL that has run through the pool. A count may already have shown it, when it began. */
    void changed() {
        changes.incrementAndGet();
        expire();
    }

    private void expire() {
        long now = System.nanoTime();
        state.updateAndGet(old -> !old.entries.isReadable()
                ? old
                : new State(countsChanges ? old.entries.renewed(0, true) : old.entries, true, now, 0));
        version.incrementAndGet();
    }

    /**
     * The effects of these references, with whatever that needs looked up. A failure gives the cautious answer.
     *
     * @param hasSeen whether the reader's server shows so many changes. What one that lags says is not kept.
     */
    long judge(Collection<Reference> references, boolean check, @Nullable CatalogReader reader, IntPredicate hasSeen) {
        State before = state.get();
        int changesBefore = changes.get();
        if (!before.entries.isReadable() && !before.expired) {
            return effects(references);
        }
        if (reader == null) {
            return giveUp(references, "it does not know this driver");
        }
        try {
            Entries entries = !hasSeen.test(changesBefore)
                    ? before.entries.blank()
                    : check || before.expired ? confirm(before, reader) : before.entries;
            while (true) {
                var missing = new LinkedHashSet<Name>();
                long effects = entries.effects(references, missing::add);
                if (missing.isEmpty()) {
                    return effects;
                }
                lookUp(List.copyOf(missing), entries, reader, changesBefore);
            }
        } catch (SQLException e) {
            return !reader.isPassing(e) ? giveUp(references, e.toString()) : references.isEmpty() ? 0 : OPAQUE;
        } catch (RuntimeException e) {
            return giveUp(references, e.toString());
        }
    }

    /** False only if the server has said so lately, with no DDL through the pool since. */
    boolean mayHaveEventTriggers() {
        return !(noEventTriggers instanceof Answer none
                && none.changes == changes.get()
                && System.nanoTime() - none.asked < EXPIRES);
    }

    /** What the server's event triggers add to DDL. */
    long judgeDdl(CatalogReader reader) {
        var answer = new Answer(System.nanoTime(), changes.get());
        try {
            if (reader.hasEventTriggers()) {
                return OPAQUE;
            }
        } catch (SQLException e) {
            if (reader.isPassing(e)) {
                return OPAQUE;
            }
        }
        noEventTriggers = answer;
        return 0;
    }

    /**
     * After DDL a check takes seconds where each name is in a thousand schemas. Sessions that joined in would leave the pool with
     * none to lend, so while one lasts that long, they look up only their own names.
     */
    private Entries confirm(State before, CatalogReader reader) throws SQLException {
        long now = System.nanoTime();
        Long earlier = checkingSince.compareAndExchange(null, now);
        if (earlier != null && now - earlier > SLOW && !reader.countsChanges()) {
            return before.entries.blank();
        }
        try {
            return check(before, reader);
        } finally {
            if (earlier == null) {
                checkingSince.set(null);
            }
        }
    }

    private Entries check(State before, CatalogReader reader) throws SQLException {
        long began = System.nanoTime();
        boolean counts = reader.countsChanges();
        countsChanges = counts;
        Entries entries = before.entries;
        var names = new ArrayList<Name>();
        long expected = entries.expectedStamp(names);
        boolean tooMany = names.size() > Entries.MOST_NAMES;
        long stamp = tooMany || counts ? reader.stamp(List.of()) : stamps.of(names, expected, entries, reader);
        boolean differs = stamp != expected;
        int checks = differs && !names.isEmpty() ? 1 : before.checks == 0 ? 0 : before.checks + 1;
        // DDL that was counted may have been waiting for a lock, so look again at ever longer intervals.
        if (differs || tooMany || !entries.isReadable() || (counts && Integer.bitCount(checks) == 1)) {
            entries = entries.renewed(counts ? stamp : 0, true);
        }
        // A slow check still counts if all that has happened meanwhile is that the last one expired.
        State now = state.get();
        if (now.checked == before.checked && state.compareAndSet(now, new State(entries, false, began, checks))) {
            due.set(false);
            version.incrementAndGet();
            age();
        }
        return entries;
    }

    private void lookUp(List<Name> names, Entries entries, CatalogReader reader, int changesBefore)
            throws SQLException {
        List<Definition> definitions = reader.lookUp(names);
        entries.add(names, definitions);
        // The answer may be older than DDL whose check has already passed without these names.
        if (changes.get() != changesBefore) {
            expire();
        }
        version.incrementAndGet();
        if (names.stream().anyMatch(name -> name.kind() == Name.Kind.RELATION) && !askedAboutTriggers.get()) {
            if (reader.hidesTriggers()) {
                warnOnce("cannot see triggers, since its user lacks the TRIGGER privilege. What a trigger leaves in a"
                        + " session is noticed only if the server reports it. Views and routines whose text the user"
                        + " may not read cost a reset unless they are in harmlessRoutines.");
            }
            askedAboutTriggers.set(true);
        }
        for (Definition definition : definitions) {
            if (definition.form() == Definition.Form.HIDDEN && !entries.isVouched(definition.text())) {
                warnOnce("may not read the text of " + definition.text() + ", so each use of it, or of another such"
                        + " view, trigger or routine, costs a reset. Let the user see it, or name it in"
                        + " harmlessRoutines.");
            }
        }
    }

    private long giveUp(Collection<Reference> references, String why) {
        long now = System.nanoTime();
        Entries entries = state.updateAndGet(old -> new State(old.entries.renewed(0, false), false, now, 0)).entries;
        version.incrementAndGet();
        age();
        warnOnce("cannot read the server's catalog. What a trigger or a view leaves in a session is noticed only if the"
                + " server reports it, every routine that is not in harmlessRoutines costs a reset, and reads of tables"
                + " are not batched. Cause: " + why);
        return entries.effects(references, unused -> {});
    }

    private void warnOnce(String message) {
        if (!warned.getAndSet(true)) {
            warn.accept(message);
        }
    }

    /** Moves on to due and then to expired, and sets the timer for the next of those. It does not block. */
    private void age() {
        State now = state.get();
        if (now.expired || timer == null) {
            return;
        }
        long age = System.nanoTime() - now.checked;
        long limit = now.entries.isReadable() ? EXPIRES : RETRIES;
        if (age >= limit) {
            due.set(false);
            if (state.compareAndSet(now, new State(now.entries, true, now.checked, now.checks))) {
                version.incrementAndGet();
            }
        } else if (age < DUE) {
            timer.runWithin(DUE - age);
        } else {
            due.set(now.entries.isReadable() && now.entries.size() > 0);
            timer.runWithin(limit - age);
        }
    }
}
