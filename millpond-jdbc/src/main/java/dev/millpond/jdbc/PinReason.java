package dev.millpond.jdbc;

/** Why a shared connection kept one physical connection until it was closed. */
public enum PinReason {
    /** SQL changed the session, or may have. */
    SESSION_STATE,
    /** The caller unwrapped one of the driver's objects. */
    UNWRAPPED,
    /** It inserted a row, in an application that asks for {@code LAST_INSERT_ID()}, {@code currval} or their kin. */
    INSERT_ID,
    /** It counted rows for a later {@code FOUND_ROWS()}, or asked for SQLite's {@code total_changes()}. */
    ROW_COUNT,
    /** It has a LOB that the driver reads through the connection. */
    LOB
}
