package dev.millpond.jdbc.internal.sql;

/** What a statement does with a name. */
public enum Use {
    READ,
    INSERT,
    UPDATE,
    DELETE,
    TRUNCATE,
    /** Of a routine that may do anything, unless the catalog shows otherwise. */
    CALL,
    /** Of what looks like a harmless built-in, unless the catalog shows otherwise. */
    LIKELY_BUILT_IN,
    ASSIGN
}
