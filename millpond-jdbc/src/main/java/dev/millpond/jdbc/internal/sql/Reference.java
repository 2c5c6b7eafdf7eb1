package dev.millpond.jdbc.internal.sql;

/** One use of a name, whose effects only the catalog can tell. */
record Reference(Use use, Name name) {
    Reference in(String schema) {
        return new Reference(use, new Name(name.kind(), schema, name.text()));
    }
}
