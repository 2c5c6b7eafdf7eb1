package dev.millpond.jdbc;

/** Why a working connection was closed instead of being cleaned. Each time costs a login. */
public enum ReplacementReason {
    /** A reset was due, but the database, the driver or the way of logging in allows none that is exact. */
    NO_RESET,
    /** SQL changed something that the server's reset does not undo. */
    LASTING_CHANGE,
    /** The server refused the reset. */
    RESET_FAILED,
    /** The driver was left in the middle of a call, or threw something unforeseen. */
    UNFINISHED
}
