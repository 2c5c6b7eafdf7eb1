package dev.millpond.jdbc.internal.handle;

import java.sql.ResultSet;

/** What kind of results a statement was made for. */
enum Results {
    /** Forward-only and read-only, as a batch gives them. */
    PLAIN,
    UPDATABLE,
    SPECIAL;

    static Results of(int type, int concurrency) {
        if (concurrency == ResultSet.CONCUR_UPDATABLE) {
            return UPDATABLE;
        }
        return type == ResultSet.TYPE_FORWARD_ONLY && concurrency == ResultSet.CONCUR_READ_ONLY ? PLAIN : SPECIAL;
    }

    static Results of(int type, int concurrency, int unusedHoldability) {
        return of(type, concurrency) == UPDATABLE ? UPDATABLE : SPECIAL;
    }
}
