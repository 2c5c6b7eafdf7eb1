package dev.millpond.jdbc.sql;

/** Whose rules for comments, quoting and statements apply. {@code MYSQL} covers MariaDB. */
public enum Syntax {
    POSTGRESQL,
    MYSQL,
    H2,
    SQLITE,
    UNKNOWN
}
