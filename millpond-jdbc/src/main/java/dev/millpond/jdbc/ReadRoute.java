package dev.millpond.jdbc;

/**
 * How a read reached the server: in a batch, or else why not.
 *
 * {@snippet :
 * long batched = db.readRoutes().get(ReadRoute.BATCHED);
 * }
 */
public enum ReadRoute {
    /** It shared a round trip on a read connection. */
    BATCHED,
    /** A connection was free, so there was nothing to wait for. */
    FREE_CONNECTION,
    /** Its transaction had begun, or its connection was pinned or had a result open. */
    OWN_CONNECTION,
    /** It locks, may have an effect, depends on its session or transaction, or names something not yet looked up. */
    NOT_PLAIN,
    /** Its connection or statement has settings or parameters that a batch cannot honour. */
    OWN_SETTINGS,
    /** Its text has not run before, or was slow, large or failing when it last did. */
    NOT_KNOWN_QUICK,
    /** No read connection was open or to be had, or their queue was the longer wait. */
    NO_READ_CONNECTION,
    /** Its batch gave it no rows, so it ran again by itself. */
    RAN_AGAIN
}
