package dev.millpond.jdbc.internal.driver;

import java.sql.SQLException;

/**
 * Asks one connection's server for its role and its position. This class is for a database of which neither is known.
 * No question needs more rights than an ordinary user has, and a server that keeps no position answers with an error.
 */
public class Replication {
    Replication() {}

    /** Whether the server is a replica, as far as it can tell. Asked now and then, and before the first position. */
    public boolean isReplica() throws SQLException {
        return true;
    }

    /** A position that holds every commit that the server acknowledged before this call. */
    public Position committed() throws SQLException {
        throw new SQLException("Positions are known only for PostgreSQL, MariaDB and MySQL, with their own drivers.");
    }

    /** A position whose commits any later query on the server sees. */
    public Position applied() throws SQLException {
        return committed();
    }
}
