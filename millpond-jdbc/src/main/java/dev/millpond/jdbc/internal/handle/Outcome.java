package dev.millpond.jdbc.internal.handle;

import java.sql.SQLWarning;
import org.jspecify.annotations.Nullable;

/** What a statement's last execution has left for its caller. A superclass, so that a statement stays one object. */
abstract class Outcome extends Child {
    /** Open result sets, as a linked list. */
    @Nullable
    ResultSetHandle results;
    /** Whether the last execution has results or keys that the caller has not yet asked for. */
    boolean unfetched;
    /** Whether more than one result may follow from the last execution. */
    boolean manyResults;

    /** The last execution's result, if a lane gave it and the caller has not moved past it. */
    @Nullable
    ResultSetHandle batched;

    /** Whether the last execution may have left generated keys. */
    boolean hadKeys;

    // Kept for a caller who asks after the session has gone to others.
    boolean executed;
    long keptUpdateCount = -1;

    @Nullable
    SQLWarning keptWarnings;

    /** Once another physical statement has taken its place. */
    @Nullable
    Stranded stranded;

    Outcome(Link link) {
        super(link);
    }

    final void resultClosed(ResultSetHandle result) {
        if (results == result) {
            results = result.sibling;
        }
        for (ResultSetHandle open = results; open != null; open = open.sibling) {
            if (open.sibling == result) {
                open.sibling = result.sibling;
            }
        }
    }

    /** The driver closes them when their statement runs again or is closed. */
    final void forgetResults() {
        for (ResultSetHandle open = results; open != null; open = open.sibling) {
            open.closed = true;
        }
        results = null;
        batched = null;
        stranded = null;
        unfetched = false;
    }

    /** The physical statement had no part in this execution, so what it has to give is an earlier one's. */
    final void ranElsewhere() {
        forgetResults();
        executed = false;
        hadKeys = false;
        manyResults = false;
        keptUpdateCount = -1;
        keptWarnings = null;
    }
}
