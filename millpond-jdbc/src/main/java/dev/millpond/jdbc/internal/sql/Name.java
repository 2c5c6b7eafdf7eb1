package dev.millpond.jdbc.internal.sql;

/**
 * Something to look up in a server's catalog.
 *
 * @param schema a schema or database, {@link #USABLE}, {@link #ANY} or {@linkplain #isOwners an owner's}
 * @param text as the catalog spells it
 */
public record Name(Kind kind, String schema, String text) {
    /** Every schema that the pool's user may use. No search path is followed, since borrowers change it. */
    public static final String USABLE = "";

    /** Every schema. */
    public static final String ANY = "*";

    /** Which part of the catalog holds it. */
    public enum Kind {
        RELATION,
        /** On PostgreSQL also a type or an operator, which stand for the functions behind them. */
        ROUTINE,
        /** One of MySQL's settings. In a routine, an assignment to one looks like that to a local variable. */
        SETTING
    }

    /** Whether it names one schema. */
    public boolean isQualified() {
        return !schema.equals(USABLE) && !schema.equals(ANY) && !isOwners(schema);
    }

    /** Whether MariaDB has a built-in of this name for its sequences. On MySQL such a function is a user's. */
    public static boolean isMariaDbSequenceFunction(String name) {
        return name.equalsIgnoreCase("nextval") || name.equalsIgnoreCase("setval") || name.equalsIgnoreCase("lastval");
    }

    /** A star and a role's number stand for the schemas that it may use, for code that runs with its owner's rights. */
    static boolean isOwners(String schema) {
        return schema.startsWith(ANY) && schema.matches("[*][0-9]{1,10}");
    }
}
