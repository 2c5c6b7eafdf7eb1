package dev.millpond.jdbc.internal.sql;

/** Whose rules for comments, quoting and statements apply. {@code MYSQL} covers MariaDB. */
public enum Syntax {
    POSTGRESQL,
    MYSQL,
    H2,
    SQLITE,
    UNKNOWN
}
