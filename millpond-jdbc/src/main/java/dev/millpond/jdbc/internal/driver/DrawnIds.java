package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.IdCalls;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a session remembers for {@code LAST_INSERT_ID()}, {@code currval} and their kin. This class is the behaviour for
 * a database where the pool cannot reach that. No method opens a transaction.
 */
public class DrawnIds {
    static final DrawnIds NONE = new DrawnIds(Syntax.UNKNOWN);

    /** The key of the id drawn last. Other keys name sequences. */
    static final String LAST = "";

    static final int MOST_CACHED = 64;

    /** Only this answer is kept: if it goes out of date, nothing of a borrower's own is wiped. */
    private final Set<String> tablesThatDraw = new HashSet<>();

    private final Syntax syntax;

    DrawnIds(Syntax syntax) {
        this.syntax = syntax;
    }

    /** Whether it is certain that these texts drew nothing. */
    public final boolean noneDrawnBy(Collection<String> texts) throws SQLException {
        for (String text : texts) {
            String table = canMove() ? IdCalls.plainTarget(syntax, text) : null;
            if (table == null || tablesThatDraw.contains(table)) {
                return false;
            }
            if (mayDraw(table)) {
                if (tablesThatDraw.size() == MOST_CACHED) {
                    tablesThatDraw.clear();
                }
                tablesThatDraw.add(table);
                return false;
            }
        }
        return true;
    }

    /** Whether adding a row to the table, named as in SQL, may draw an id. */
    boolean mayDraw(String table) throws SQLException {
        return true;
    }

    /** Makes the session answer as a new one does. Returns false if that cannot be done. */
    public boolean clear() throws SQLException {
        return false;
    }

    /** As {@link #clear}, unless that would throw away values that a sequence has set aside for this session. */
    public boolean clearIfFree() throws SQLException {
        return clear();
    }

    public boolean survivesReset() {
        return false;
    }

    /** False if asking for the last id would quietly give the answer of a session that has drawn none. */
    public boolean hasAny() throws SQLException {
        return true;
    }

    /** Whether ids can be taken to another session. */
    public boolean canMove() {
        return false;
    }

    /** Adds to {@code ids} what these texts have drawn. Returns whether the session was cleared as well. */
    public boolean save(Collection<String> drawnBy, Map<String, String> ids) throws SQLException {
        return false;
    }

    /** Returns the text that, on this session, gives {@code sql} the saved ids. Null if there is none. */
    public @Nullable String restore(String sql, Map<String, String> ids) throws SQLException {
        return null;
    }
}
