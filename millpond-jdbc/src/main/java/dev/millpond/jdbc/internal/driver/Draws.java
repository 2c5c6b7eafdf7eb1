package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.driver.DrawnIds.Column;
import dev.millpond.jdbc.internal.driver.DrawnIds.Held;
import dev.millpond.jdbc.internal.sql.IdCalls;
import dev.millpond.jdbc.internal.sql.IdCalls.Insert;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.math.BigInteger;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What one caller has run that may have drawn ids, to tell its values from those that earlier callers left in the same
 * session. Gathering this sends nothing. A value is the caller's own if it has changed since the caller began, if a reply
 * named it, or if a text cannot have succeeded without drawing it. After a routine or a trigger, with no earlier value to
 * compare, it is taken to be.
 */
public final class Draws {
    private static final int MOST_TEXTS = 16;
    private static final int MOST_REPLIES = 32;

    /** Who drew a value. */
    public enum Whose {
        OWN,
        OTHERS,
        UNKNOWN
    }

    private static final class Runs {
        /** Those whose reply did not say what they drew. */
        long untold;

        boolean succeeded;
        boolean changedRows;
    }

    /** The values from before the caller's first certain draw, as far as they were noted. */
    public final Map<String, String> earlier = new HashMap<>();

    /** Whether the clearing had to be left out. That can recur, so a routine or a trigger is not taken to have drawn. */
    public boolean strict;

    /** The empty text stands for those that were not seen, or were too many. */
    private final Map<String, Runs> runs = new HashMap<>();

    private final Set<Long> replies = new HashSet<>();
    private @Nullable Long lastReply;
    private boolean lastIsOwn;

    /** A live view. */
    public Set<String> texts() {
        return runs.keySet();
    }

    public void sending(String sql) {
        runs.computeIfAbsent(runs.size() < MOST_TEXTS || runs.containsKey(sql) ? sql : "", unused -> new Runs())
                .untold++;
    }

    /** Notes a success. Only the reply to a {@code single} run of one data statement tells all that it drew. */
    public void succeeded(Collection<String> texts, boolean single, Statement statement, DrawnIds ids) {
        boolean changedRows = false;
        Long id = null;
        try {
            changedRows = single && statement.getUpdateCount() > 0;
            id = ids.idInReply(statement);
        } catch (SQLException closed) {
            // That leaves the text to go by.
        }
        boolean told = id != null && replies.size() < MOST_REPLIES;
        lastReply = id != null && id != 0 ? id : lastReply;
        if (told) {
            replies.add(id);
        }
        for (String text : texts) {
            if (runs.get(text) instanceof Runs those) {
                those.succeeded = true;
                those.changedRows |= changedRows;
                those.untold -= told && single ? 1 : 0;
            }
        }
    }

    /** Notes that one run of one data statement has failed. MySQL leaves the last id undefined then. */
    public void failed(String text, DrawnIds ids) {
        if (ids.syntax == Syntax.MYSQL && runs.get(text) instanceof Runs those) {
            those.untold--;
        }
    }

    /** Whose the session's last id is. One that has none counts as the caller's. */
    public Whose last(DrawnIds ids) throws SQLException {
        // A session that is never cleared is asked for each caller, so the text, which costs no round trip, comes
        // first.
        lastIsOwn = lastIsOwn || (earlier.containsKey(DrawnIds.LAST) && mustHaveDrawn(DrawnIds.LAST, ids));
        Held held = lastIsOwn ? null : ids.read(DrawnIds.LAST);
        Whose whose = whose(held, ids);
        if (held != null && whose == Whose.UNKNOWN) {
            // A routine that runs next has drawn only if this changes.
            earlier.putIfAbsent(DrawnIds.LAST, held.value());
        }
        lastIsOwn = whose == Whose.OWN;
        return whose;
    }

    /** The same for a sequence, named as in SQL. */
    public Whose sequence(String name, DrawnIds ids) throws SQLException {
        return name.isEmpty() ? Whose.UNKNOWN : whose(ids.read(name), ids);
    }

    /**
     * Adds to {@code ids} those of the values that are the caller's own, where it has no later one. Returns false if the
     * last id may be.
     */
    public boolean addOwn(Map<String, String> values, Map<String, String> ids, DrawnIds catalog) throws SQLException {
        boolean known = true;
        for (var value : values.entrySet()) {
            Whose whose = ids.containsKey(value.getKey())
                    ? Whose.OTHERS
                    : whose(new Held(value.getKey(), value.getValue()), catalog);
            if (whose == Whose.OWN) {
                ids.put(value.getKey(), value.getValue());
            }
            known &= whose != Whose.UNKNOWN || !value.getKey().equals(DrawnIds.LAST);
        }
        return known;
    }

    private Whose whose(@Nullable Held held, DrawnIds ids) throws SQLException {
        if (held == null || held.value().isEmpty()) {
            return Whose.OWN;
        }
        boolean last = held.key().equals(DrawnIds.LAST);
        String before = earlier.get(held.key());
        if ((before != null && !before.equals(held.value()))
                || (last && wasInReply(held.value()))
                || mustHaveDrawn(held.key(), ids)) {
            return Whose.OWN;
        }
        // The last id may come from any sequence, and so be the same again.
        boolean certain = last
                ? runs.entrySet().stream().allMatch(run -> run.getValue().untold <= 0 || ids.keepsLast(run.getKey()))
                : before != null || runs.isEmpty();
        if (certain) {
            return Whose.OTHERS;
        }
        return before == null && !strict && hasRunHiddenCode(ids) ? Whose.OWN : Whose.UNKNOWN;
    }

    /** A caller that asks after a routine or a trigger has almost always drawn there, and its work may be committed. */
    private boolean hasRunHiddenCode(DrawnIds ids) throws SQLException {
        for (String sql : runs.keySet()) {
            boolean hidden = IdCalls.insert(ids.syntax, sql) instanceof Insert insert
                    ? ids.hasTriggers(insert.table())
                    : IdCalls.sequencesDrawn(ids.syntax, sql, true).isEmpty();
            if (hidden) {
                return true;
            }
        }
        return false;
    }

    private boolean wasInReply(String value) {
        // MySQL's ids are unsigned.
        Long id = new BigInteger(value).longValue();
        return replies.contains(id) || id.equals(lastReply);
    }

    private boolean mustHaveDrawn(String key, DrawnIds ids) throws SQLException {
        for (var run : runs.entrySet()) {
            if (run.getValue().succeeded && draws(run.getKey(), run.getValue().changedRows, key, ids)) {
                return true;
            }
        }
        return false;
    }

    private static boolean draws(String sql, boolean changedRows, String key, DrawnIds ids) throws SQLException {
        for (String sequence : IdCalls.sequencesDrawn(ids.syntax, sql, changedRows)) {
            boolean drawn = key.equals(DrawnIds.LAST)
                    ? ids.syntax == Syntax.POSTGRESQL
                    : !sequence.isEmpty()
                            && ids.read(sequence) instanceof Held held
                            && held.key().equals(key);
            if (drawn) {
                return true;
            }
        }
        if (IdCalls.insert(ids.syntax, sql) instanceof Insert insert && (changedRows || insert.defaults() != null)) {
            String table = insert.table();
            for (Column column :
                    key.equals(DrawnIds.LAST) ? ids.recentDrawingColumns(table) : ids.drawingColumns(table)) {
                if (column.key().equals(key) && insert.leavesOut(column.name(), column.position())) {
                    return true;
                }
            }
        }
        return false;
    }
}
