package dev.millpond.jdbc;

/** When state that was changed through SQL is cleared. Settings made through JDBC never reach the next borrower. */
public enum SessionReset {
    /** When the SQL, or a report from the server, shows that the session may have changed. The default. */
    DETECTED,
    /** After every borrow that used the connection. */
    ALWAYS,
    /** Never: the next borrower inherits it. */
    NEVER
}
