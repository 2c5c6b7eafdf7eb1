package dev.millpond.jdbc.internal.sql;

import java.sql.SQLException;
import java.util.Collection;
import java.util.List;

/** Asks one connection about its server's catalog. Call outside a transaction; none is left open. */
public interface CatalogReader {
    /** The definitions of these names. A name with nothing attached has none. */
    List<Definition> lookUp(List<Name> names) throws SQLException;

    /**
     * A number that changes when the definitions of these names do: the sum of their stamps, or else, where the server
     * {@linkplain #countsChanges counts changes}, that count.
     */
    long stamp(Collection<Name> names) throws SQLException;

    /** A number that changes when any definition does. It costs by the size of the catalog, and not by the names. */
    default long wholeStamp() throws SQLException {
        return stamp(List.of());
    }

    /** Whether the server runs users' code for DDL. */
    default boolean hasEventTriggers() throws SQLException {
        return false;
    }

    /** Whether the stamp counts the DDL statements that the server has begun, finished or not. */
    boolean countsChanges();

    /** Whether a failure says nothing of the next attempt. */
    boolean isPassing(SQLException failure);

    /** Whether the server leaves out triggers that the user may not change, without a word. */
    boolean hidesTriggers() throws SQLException;
}
