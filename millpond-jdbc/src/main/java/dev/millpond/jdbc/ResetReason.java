package dev.millpond.jdbc;

/** Why a session was cleaned between two borrowers. Each time costs a round trip. */
public enum ResetReason {
    /** A borrower gave constants to variables, and the next did not begin by setting the same ones. */
    SETTINGS,
    /** SQL changed the session in some other way, itself or through a trigger, view or routine. */
    SESSION_STATE,
    /** SQL ran code that the pool cannot see into. */
    OPAQUE_SQL,
    /** The server reported a change that no SQL explains. */
    SERVER_REPORT,
    /** The borrower may have reached the server through one of the driver's own objects. */
    UNWRAPPED,
    /** {@link SessionReset#ALWAYS} is set. */
    ALWAYS
}
